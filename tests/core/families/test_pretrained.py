"""What is particular to pretrained models. The contract suite covers the rest."""

import json
from dataclasses import replace

import pytest
import safetensors.torch
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer

from semparse_core import Task
from semparse_core.base.errors import InputError
from semparse_core.data.notation import learn_notation
from semparse_core.families.hub import loading
from semparse_core.families.hub.loading import _harmless
from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.tokens import form_tokens
from semparse_core.neural.batching import pack_batch, pack_questions
from semparse_core.neural.static_batches import StaticBatches
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.testing import saved_files
from tests.support.tiny_models import write_tiny_model, write_tiny_t5
from tests.support.toy import EXAMPLES, toy_config

WRITERS = {"t5": write_tiny_t5, "gpt2": lambda folder: write_tiny_model(folder, "gpt2")}


def start(folder, examples=EXAMPLES, **model):
    settings = {
        "model": {"family": "pretrained", "pretrained": str(folder), **model},
        "training": {"learning_rate": 0.01},
    }
    config = TrialConfig.model_validate(settings)
    return config, config.model.learner(Task(examples), config.training, 0, "cpu")


def weights_of(learner):
    return {name: weights.detach().clone() for name, weights in learner.network.named_parameters()}


@pytest.mark.parametrize("kind", WRITERS)
def test_lora_trains_its_adapters_alone_and_its_checkpoint_holds_only_those(tmp_path, kind):
    config, learner = start(WRITERS[kind](tmp_path / kind), lora_rank=2)
    before = weights_of(learner)
    learner.train_epoch()
    changed = {name for name, weights in weights_of(learner).items() if not torch.equal(weights, before[name])}
    assert changed == {name for name in before if "lora" in name} != set()
    assert config.packages == ["peft", "transformers"]
    assert safetensors.torch.load(saved_files(learner)["weights.safetensors"]).keys() == changed
    decoding = config.decoding.model_copy(update={"max_length": 6})
    loaded = config.model.load(saved_files(learner).__getitem__, "cpu")
    ours, theirs = (one.parse(["count cats"], decoding, 2)[0] for one in (learner, loaded))
    assert [one.score for one in ours] == pytest.approx([one.score for one in theirs], abs=1e-4) != []


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("grammar", [False, True])
def test_only_the_grammar_keeps_the_subwords_of_a_poor_model_well_formed(tmp_path, kind, grammar):
    config, learner = start(WRITERS[kind](tmp_path), grammar=grammar)
    learner.train_epoch()
    forms = [
        one.form for found in learner.parse(["count each red yak", "is the cat"], config.decoding, 4) for one in found
    ]
    known = {token for example in EXAMPLES for text in example for token in form_tokens(text)} | {"yak"}
    assert (
        forms
        and all(LANGUAGES["lambda"].is_well_formed(form) and known.issuperset(form_tokens(form)) for form in forms)
        == grammar
    )


def test_a_token_that_the_tokeniser_would_lose_comes_back(tmp_path):
    form = "( < ( fare $0 ) 猫 symbol0 )"
    codec = start(write_tiny_t5(tmp_path), [("cheap", form)])[1].codec
    assert codec.decode_form(codec.encode_form(form)[:-1], codec.encode_question("cheap")) == form


@pytest.mark.parametrize("rate", [0.0, 0.1])
def test_an_encoder_is_frozen_or_tuned_and_counts_as_pretraining(tmp_path, rate):
    config = toy_config({"encoder": write_tiny_model(tmp_path, "bert"), "encoder_rate": rate})
    learner = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")
    name = "reader.model.encoder.layer.0.output.dense.weight"
    before = weights_of(learner)[name]
    learner.train_epoch()
    assert torch.equal(weights_of(learner)[name], before) == (rate == 0)
    assert (config.model.pretrained_model, config.packages) == (str(tmp_path), ["transformers"])


def test_an_encoder_reads_the_same_in_fixed_shapes(tmp_path):
    config = toy_config({"encoder": write_tiny_model(tmp_path, "bert")})
    learner, losses = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu"), []
    network, codec = learner.network.eval(), learner.codec
    encoded = [(codec.encode_question(question), codec.encode_form(form)) for question, form in EXAMPLES[::15]]
    StaticBatches(16, learner.device).run(encoded, 1, lambda batch: losses.append(network.loss(batch, 0.1)))
    torch.testing.assert_close(losses, [network.loss(pack_batch(encoded, learner.device), 0.1)], rtol=1e-4, atol=0)


def test_an_encoder_and_a_generator_each_name_the_others_place(tmp_path):
    config = toy_config({"encoder": write_tiny_t5(tmp_path)})
    with pytest.raises(InputError, match=r"model\.encoder .* the family `pretrained`"):
        config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors weights"):
        start(tmp_path)


def test_a_checkpoint_keeps_no_setting_that_could_name_code():
    settings = {
        "n_layer": 2,
        "rope": {"type": "linear", "factor": 2.0},
        "auto_map": {"AutoModel": "module.Class"},
        "attn_implementation": "flash",
        "nested": {"kernel": "someone/repository"},
    }
    assert json.dumps(_harmless(settings)) == '{"n_layer": 2, "rope": {"type": "linear", "factor": 2.0}}'


@pytest.fixture(scope="module")
def t5_codec(tmp_path_factory):
    return start(write_tiny_t5(tmp_path_factory.mktemp("t5")))[1].codec


@given(
    text=st.text("<>=(){}~$_:/ abZ09u\u00f8\u2264\u2265\u732b\\^", min_size=1, max_size=30)
    | st.sampled_from(["</s> <unk>", "_u60_ _u6<"])
)
@pytest.mark.parametrize("language", ["lambda", "sql"])
def test_any_form_survives_the_tokeniser_even_if_training_never_had_its_characters(t5_codec, language, text):
    form, known = (text, "( a )") if language == "lambda" else (f"SELECT '{text}'", "SELECT 'a'")
    codec = replace(t5_codec, notation=learn_notation([("question", known)], language))
    decoded = codec.decode_form(codec.encode_form(form, text)[:-1], codec.encode_question(text))
    assert LANGUAGES[language].tokens(decoded) == LANGUAGES[language].tokens(form)


def test_questions_that_differ_in_a_character_which_the_tokeniser_lacks_are_read_differently(t5_codec):
    assert t5_codec.encode_question("kg \u2264 3").ids != t5_codec.encode_question("kg \u2265 3").ids
    assert t5_codec._explained("\u2264") == "_u8804_ less-than or equal to"


def test_an_encoder_is_refused_as_a_generator_although_it_has_a_causal_class(tmp_path):
    write_tiny_model(tmp_path, "bert")
    shape = transformers.RobertaConfig(vocab_size=330, hidden_size=8, num_hidden_layers=1, num_attention_heads=1)
    transformers.RobertaForMaskedLM(shape).save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"does not write text.*model\.encoder"):
        start(tmp_path)


def test_a_tokeniser_that_is_python_code_is_refused_by_the_check(tmp_path):
    config, _ = start(write_tiny_t5(tmp_path))
    (tmp_path / "tokenizer.json").unlink()
    transformers.ByT5Tokenizer().save_pretrained(tmp_path)
    with pytest.raises(InputError, match="ByT5Tokenizer"):
        config.model.check_network(None, config.training)


def test_a_byte_level_encoder_gets_each_word_with_its_space(tmp_path):
    config = toy_config({"encoder": write_tiny_model(tmp_path, "bert")})
    codec = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu").codec
    assert (
        codec.encode_question("is the cat red").pieces
        == Tokenizer.from_file(f"{tmp_path}/tokenizer.json").encode(" is the cat red").ids
    )


@pytest.mark.parametrize("kind", ["gpt2", "bert"])
def test_input_beyond_the_models_positions_is_refused(tmp_path, kind):
    folder, long = write_tiny_model(tmp_path, kind), "qzj " * 400
    config = toy_config({"encoder": folder}) if kind == "bert" else start(folder)[0]
    learner = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")
    assert "subwords long" in config.model.problem_with(learner, long) and not config.model.problem_with(
        learner, "a cat"
    )
    with pytest.raises(InputError, match=r"Training \w+ 2, .* subwords long"):
        config.model.learner(Task([EXAMPLES[0], (long, "( a )")]), config.training, 0, "cpu")


def test_a_form_that_outgrows_the_models_positions_ends_without_a_crash(tmp_path):
    config, learner = start(write_tiny_model(tmp_path, "gpt2"))
    nearly_full = next(text for words in range(1024, 0, -1) if not learner.codec.problem_with(text := "cat " * words))
    assert len(learner.parse([nearly_full, "a cat"], config.decoding.model_copy(update={"max_length": 8}), 1)) == 2


def test_a_large_model_is_frozen_in_half_precision_under_adapters_in_full(tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "_LARGE_MODEL", 1000)
    config, learner = start(WRITERS["gpt2"](tmp_path), lora_rank=2)
    assert learner.train_epoch() > learner.train_epoch()
    for network in (learner.network, config.model.load(saved_files(learner).__getitem__, "cpu").network):
        types = {("lora" in name, weights.dtype) for name, weights in network.named_parameters()}
        assert types == {(True, torch.float32), (False, torch.bfloat16)}


@pytest.mark.parametrize(("kind", "rank"), [("gemma3", 0), ("gemma3", 2), ("llama4", 2), ("qwen3_5", 2), ("mamba", 2)])
def test_a_model_that_reads_images_or_is_hybrid_trains_with_its_dropout_and_knows_its_limit(tmp_path, kind, rank):
    config, learner = start(write_tiny_model(tmp_path, kind), EXAMPLES[:4], lora_rank=rank, dropout=0.25)
    assert learner.train_epoch() > 0
    files, asked = saved_files(learner), ([EXAMPLES[0][0]], config.decoding.model_copy(update={"max_length": 4}), 2)
    assert config.model.load(files.__getitem__, "cpu").parse(*asked) == learner.parse(*asked)
    shape = json.loads(files["codec.json"])["shape"]
    assert shape.get("text_config", shape).get("attention_dropout") == (None if kind == "mamba" else 0.25)
    problem = config.model.problem_with(learner, "zq " * 1500)
    assert problem is None if kind == "mamba" else "reads 2,048" in problem


@pytest.mark.parametrize("layers", [1, 3])
def test_a_frozen_encoder_reads_ahead_what_it_would_read_in_each_step(tmp_path, layers):
    config = toy_config({"encoder": write_tiny_model(tmp_path, "bert"), "encoder_rate": 0, "encoder_layers": layers})
    learner = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")
    reader, calls = learner.network.reader.train(), []
    questions = [learner.codec.encode_question(question) for question, _ in EXAMPLES[::7]]
    batch = pack_questions(questions, learner.device)
    in_the_step = reader(batch)
    reader.read_ahead(questions[:3], questions[2:])
    reader.model.register_forward_hook(lambda *_: calls.append(1))
    torch.testing.assert_close(reader(batch), in_the_step, rtol=0, atol=0.05)  # it may use bfloat16
    assert not calls
