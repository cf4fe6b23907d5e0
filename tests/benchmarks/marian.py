"""The peer from `transformers`, given the same advantages: bucketing, a fused optimiser, fused attention."""

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from semparse_core.data.codec import END, UNKNOWN

transformers.logging.set_verbosity_error()


def marian(config, codec):
    model = config.model
    sides = {
        f"{side}_{name}": value
        for side in ("encoder", "decoder")
        for name, value in [
            ("layers", model.blocks),
            ("attention_heads", model.heads),
            ("ffn_dim", model.width * model.feed_forward_ratio),
        ]
    }
    return transformers.MarianMTModel(
        transformers.MarianConfig(
            vocab_size=codec.source_size,
            decoder_vocab_size=codec.target_size,
            d_model=model.width,
            dropout=model.dropout,
            activation_function="relu",
            scale_embedding=True,
            share_encoder_decoder_embeddings=False,
            tie_word_embeddings=False,
            max_position_embeddings=256,
            pad_token_id=UNKNOWN,
            eos_token_id=END,
            decoder_start_token_id=END,
            forced_eos_token_id=END,
            attn_implementation="sdpa",
            **sides,
        )
    )


def padded(sequences, value, device="cpu"):
    return pad_sequence([torch.tensor(sequence) for sequence in sequences], True, value).to(device)


def source_inputs(encoded_questions, device="cpu"):
    ids = padded([question.ids for question in encoded_questions], -1, device)
    return {"input_ids": ids.clamp(min=0), "attention_mask": (ids >= 0).long()}


def _as_tensors(codec, batch, device):
    questions, forms = [codec.encode_question(q) for q, _ in batch], [codec.encode_form(form) for _, form in batch]
    previous = padded([[END, *form[:-1]] for form in forms], UNKNOWN, device)
    return {**source_inputs(questions, device), "decoder_input_ids": previous}, padded(forms, -100, device)


def _with_weights(config, codec, weights):
    model = marian(config, codec).eval()
    missing, unexpected = model.load_state_dict(_renamed(weights, config.model.blocks), strict=False)
    assert not unexpected and all("embed_positions" in name for name in missing), (missing, unexpected)
    return model


def marian_loss(config, codec, weights, batch):
    inputs, gold = _as_tensors(codec, batch, "cpu")
    logits = _with_weights(config, codec, weights)(**inputs, use_cache=False).logits.flatten(0, 1)
    smoothing = config.training.label_smoothing
    return torch.nn.functional.cross_entropy(logits, gold.flatten(), label_smoothing=smoothing, reduction="sum")


def marian_epoch(config, codec, batches, device="cpu"):
    """A function that trains once on `batches`, which are made into tensors beforehand."""
    model, training = marian(config, codec).to(device).train(), config.training
    parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(parameters, training.learning_rate, (0.9, 0.98), weight_decay=0, fused=True)
    prepared = [_as_tensors(codec, batch, device) for batch in batches]

    def epoch():
        for inputs, gold in prepared:
            with torch.autocast(device, torch.bfloat16, enabled=training.precision == "bfloat16"):
                logits = model(**inputs, use_cache=False).logits
                loss = torch.nn.functional.cross_entropy(
                    logits.flatten(0, 1), gold.flatten(), label_smoothing=training.label_smoothing
                )
            loss.backward()
            torch.nn.utils.clip_grad_norm_(parameters, training.clip_norm, foreach=True)
            optimiser.step()
            optimiser.zero_grad()

    return epoch


def marian_decoder(config, codec, weights, beam_size, max_length):
    """A function from encoded questions to token ids, with our trained weights."""
    model = _with_weights(config, codec, weights)

    def decode(questions):
        rows = model.generate(
            **source_inputs(questions),
            num_beams=beam_size,
            max_new_tokens=max_length + 1,
            length_penalty=0.0,
            early_stopping=False,
            suppress_tokens=[UNKNOWN],
        )
        return [row[1 : [*row, END].index(END, 1)] for row in rows.tolist()]

    return decode


def _renamed(weights, blocks):
    renamed = {
        "model.encoder.embed_tokens.weight": weights["source_embedding.table"],
        "model.decoder.embed_tokens.weight": weights["target_embedding.table"],
        "lm_head.weight": weights["output.weight"],
        "final_logits_bias": weights["output.bias"][None],
    }
    shared = {
        "attention.into": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
        "attention.out": ["self_attn.out_proj"],
        "attention.norm": ["self_attn_layer_norm"],
        "feed_forward.into": ["fc1"],
        "feed_forward.out": ["fc2"],
        "feed_forward.norm": ["final_layer_norm"],
    }
    cross = {
        "question_attention.into": ["encoder_attn.q_proj"],
        "question_keys_values": ["encoder_attn.k_proj", "encoder_attn.v_proj"],
        "question_attention.out": ["encoder_attn.out_proj"],
        "question_attention.norm": ["encoder_attn_layer_norm"],
    }
    for side, names in {"encoder": shared, "decoder": shared | cross}.items():
        for block in range(blocks):
            for ours, theirs in names.items():
                for kind in ("weight", "bias"):
                    for name, part in zip(
                        theirs, weights[f"{side}.{block}.{ours}.{kind}"].chunk(len(theirs)), strict=True
                    ):
                        renamed[f"model.{side}.layers.{block}.{name}.{kind}"] = part
    return renamed
