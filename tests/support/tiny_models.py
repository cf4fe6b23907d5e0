"""Models with random weights and small tokenisers, so that tests need no model hub."""

import string

NEWER_KINDS = ("gemma3", "llama4", "qwen3_5", "lfm2", "mamba")
NEWER_POSITIONS = 2048


def write_tiny_t5(folder, own_output=False, dropout=0.1):
    import torch
    from transformers import T5Config, T5ForConditionalGeneration, T5Tokenizer

    from tests.support.toy import EXAMPLES

    words = sorted({"\u2581" + word for question, _ in EXAMPLES for word in question.split()})
    pieces = ["<pad>", "</s>", "<unk>", "\u2581", *string.ascii_lowercase, *string.digits, *"()$_", *words]
    T5Tokenizer([(piece, -1.0) for piece in pieces], extra_ids=0).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 1, "num_heads": 4, "dropout_rate": dropout}
    model = T5ForConditionalGeneration(
        T5Config(vocab_size=len(pieces) + 3, tie_word_embeddings=not own_output, **shape)
    )
    if own_output:
        model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.shared.weight))
    model.save_pretrained(folder)
    return str(folder)


def write_tiny_model(folder, kind):
    """A `gpt2`, a `bert` or one of NEWER_KINDS, whose tokeniser has been trained on the toy corpus."""
    import torch
    import transformers
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

    from tests.support.toy import EXAMPLES

    tokeniser = Tokenizer(models.BPE())
    tokeniser.pre_tokenizer, tokeniser.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=330,
        special_tokens=["<end>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokeniser.train_from_iterator([f" {text}" for example in EXAMPLES for text in example], trainer)
    transformers.TokenizersBackend(tokenizer_object=tokeniser, eos_token="<end>").save_pretrained(folder)
    torch.manual_seed(0)
    shape = {
        "vocab_size": tokeniser.get_vocab_size(),
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "hidden_size": 32,
    }
    if kind == "gpt2":
        noise = dict.fromkeys(("resid_pdrop", "embd_pdrop", "attn_pdrop"), 0.01)
        config = transformers.GPT2Config(bos_token_id=0, eos_token_id=0, initializer_range=0.2, **shape, **noise)
        transformers.GPT2LMHeadModel(config).save_pretrained(folder)
    elif kind in NEWER_KINDS:
        _newer_model(kind, shape).save_pretrained(folder)
    else:
        transformers.BertModel(transformers.BertConfig(intermediate_size=64, **shape)).save_pretrained(folder)
    return str(folder)


def _newer_model(kind, shape):
    """The first three also read images, and the last three have recurrent or convolutional layers."""
    import transformers

    text = {**shape, "intermediate_size": 64, "num_key_value_heads": 2, "max_position_embeddings": NEWER_POSITIONS}
    text |= {"initializer_range": 0.2, "bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None}
    vision = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    vision |= {"image_size": 8, "patch_size": 4}
    if kind == "lfm2":
        return transformers.Lfm2ForCausalLM(transformers.Lfm2Config(layer_types=["conv", "full_attention"], **text))
    if kind == "mamba":
        own = {name: text[name] for name in ("vocab_size", "hidden_size", "num_hidden_layers", "initializer_range")}
        return transformers.MambaForCausalLM(transformers.MambaConfig(state_size=4, tie_word_embeddings=False, **own))
    text["head_dim"] = 8
    if kind == "gemma3":
        text |= {"sliding_window": 16, "layer_types": ["sliding_attention", "full_attention"]}
        config = transformers.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)
    elif kind == "llama4":
        text |= {"num_local_experts": 2, "intermediate_size_mlp": 64, "attention_chunk_size": 16}
        vision |= {"vision_output_dim": 16, "projector_input_dim": 16, "projector_output_dim": 16}
        config = transformers.Llama4Config(text_config=text, vision_config=vision)
    else:
        text |= {"layer_types": ["linear_attention", "full_attention"], "linear_key_head_dim": 8}
        text |= {"linear_value_head_dim": 8, "linear_num_key_heads": 2, "linear_num_value_heads": 2}
        vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
        config = transformers.Qwen3_5Config(text_config=text, vision_config=vision)
    return transformers.AutoModelForImageTextToText.from_config(config)
