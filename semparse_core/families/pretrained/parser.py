"""Puts a pretrained model together with its subwords and grammar. A checkpoint holds it whole, or its adapter."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import torch

from semparse_core.augment.training_set import TrainingSet
from semparse_core.base.config import TrainingConfig
from semparse_core.data.codec import EncodedQuestion
from semparse_core.data.notation import Notation, form_items, learn_notation, require_trees
from semparse_core.families.contract import ReadFile, Task
from semparse_core.families.hub.access import current_revision
from semparse_core.families.hub.loading import built, fetch_model, generator_kind, most_positions, shape_of, weight_type
from semparse_core.families.hub.suitability import PRETRAINED, generator_parts
from semparse_core.families.pretrained.codec import PieceCodec
from semparse_core.families.pretrained.config import PretrainedConfig
from semparse_core.families.pretrained.network import Pretrained
from semparse_core.families.pretrained.piece_grammar import PieceGrammarState
from semparse_core.families.sequence import CODEC, GRAMMAR, SequenceLearner, SequenceParser
from semparse_core.families.warm_start import parent_of, stored_codec, with_parent_weights
from semparse_core.logic.grammar import Grammar
from semparse_core.neural.beam_search import DecoderState
from semparse_core.neural.network import Network

_OWN_OUTPUT = "has_own_output_layer"
_NOT_FOR_TEXT = re.compile("vision|audio|multi_modal")  # in the names of the parts that read images or sound


class PieceParser(SequenceParser):
    def constrain(self, grammar: Grammar, state: DecoderState, questions: Sequence[EncodedQuestion]) -> DecoderState:
        return PieceGrammarState(state, grammar, cast(PieceCodec, self.codec), questions)


class PieceLearner(PieceParser, SequenceLearner):
    pass


def start_learning(
    config: PretrainedConfig, task: Task, training: TrainingConfig, seed: int, device: str
) -> PieceLearner:
    if config.grammar:
        require_trees(task.examples, task.language, "model.grammar")
    notation = learn_notation(task.examples, task.language, as_trees=config.grammar)
    parent, model = parent_of(config, task), None
    if parent:
        codec = replace(PieceCodec.from_json(stored_codec(parent)), target_tokens=[], longest_form=0, notation=notation)
        codec = replace(codec, shape=_with_dropouts(config, codec.shape))
    else:
        codec, model = _fetch(config, task.hub_revisions.get(config.pretrained), notation, device)
    codec = codec.learned(task.examples)
    codec.check_lengths(task.examples)
    grammar = None
    if config.grammar:
        grammar = notation.grammar([form_items(notation, *example) for example in task.examples])

    def build() -> Network:
        return with_parent_weights(_network(config, model or _base_model(config, codec, device), codec), parent)

    data = TrainingSet(task.examples, task.language, training)
    return PieceLearner(build, codec, grammar, data, training, seed, device)


def load(config: PretrainedConfig, read_file: ReadFile, device: str) -> SequenceParser:
    codec = PieceCodec.from_json(json.loads(read_file(CODEC)))
    grammar = Grammar.from_json(json.loads(read_file(GRAMMAR))) if config.grammar else None

    def build() -> Network:
        return _network(config, _base_model(config, codec, device), codec)

    return PieceParser.load(build, codec, grammar, read_file, device)


def _fetch(config: PretrainedConfig, revision: str | None, notation: Notation, device: str) -> tuple[PieceCodec, Any]:
    """Load the pretrained model, and return it with a codec that has no target tokens yet."""
    revision = revision or (current_revision(PRETRAINED, config.pretrained) if config.lora_rank else None)
    settings, tokeniser = generator_parts(config.pretrained, revision)
    for part in (settings, settings.get_text_config()):
        part.update(_dropouts(config, part.to_dict()))
    dtype = weight_type(settings, device) if config.lora_rank else torch.float32
    kind = generator_kind(settings.is_encoder_decoder)
    model = fetch_model(kind, PRETRAINED, config.pretrained, revision, settings, dtype)
    shape = {**shape_of(model), "is_encoder_decoder": settings.is_encoder_decoder, _OWN_OUTPUT: _has_own_output(model)}
    codec = PieceCodec(tokeniser.backend_tokenizer.to_str(), shape, tokeniser.eos_token_id, [], {}, 0, notation)
    return replace(codec, holds_model=not config.lora_rank, revision=revision), model


def _base_model(config: PretrainedConfig, codec: PieceCodec, device: str) -> Any:
    """Return the model that a checkpoint's weights go into. Under an adapter it has to be fetched again."""
    if codec.holds_model:
        return _with_random_weights(codec.shape)
    return _fetch(config, codec.revision, codec.notation, device)[1]


def _dropouts(config: PretrainedConfig, shape: dict[str, Any]) -> dict[str, float]:
    """Return the settings that put `model.dropout` in place of the model's rates, whose names vary by model."""
    names = (name for name, rate in shape.items() if re.search("dropout|pdrop", name) and isinstance(rate, float))
    return {} if config.dropout is None else dict.fromkeys(names, config.dropout)


def _with_dropouts(config: PretrainedConfig, shape: dict[str, Any]) -> dict[str, Any]:
    text = {"text_config": _with_dropouts(config, shape["text_config"])} if shape.get("text_config") else {}
    return shape | _dropouts(config, shape) | text


def _with_random_weights(shape: dict[str, Any]) -> Any:
    model = built(generator_kind(shape["is_encoder_decoder"]), shape)
    for name in shape.keys() & {"scale_decoder_outputs"}:  # T5 works it out again, from a key that it resets
        setattr(model.config, name, shape[name])
    if shape[_OWN_OUTPUT]:
        output = model.get_output_embeddings()
        output.weight = type(output.weight)(output.weight.detach().clone())
    return model


def _has_own_output(model: Any) -> bool:
    return model.get_output_embeddings().weight is not model.get_input_embeddings().weight


def _network(config: PretrainedConfig, model: Any, codec: PieceCodec) -> Pretrained:
    """Add any adapters to the model, freeze its parts that do not read text, and wrap it."""
    if config.lora_rank:
        import peft

        is_transposed = any(type(module).__name__ == "Conv1D" for module in model.modules())  # as GPT-2 has its layers
        rank = config.lora_rank
        adapter = peft.LoraConfig(
            r=rank,
            lora_alpha=2 * rank,
            target_modules="all-linear",
            exclude_modules=_unadaptable(model) or None,
            fan_in_fan_out=is_transposed,
        )
        model = peft.inject_adapter_in_model(adapter, model)
        for parameter in model.parameters():
            if parameter.requires_grad:  # adapters train in float32, even over a model in half precision
                parameter.data = parameter.data.float()
    for name, parameter in model.named_parameters():
        if _NOT_FOR_TEXT.search(name):
            parameter.requires_grad_(False)
    start_id = codec.shape.get("decoder_start_token_id") or 0
    return Pretrained(model, codec.end_id, start_id, most_positions(codec.shape), codec.holds_model)


def _unadaptable(model: Any) -> list[str]:
    """Return the linear layers that take no adapter.

    A router of experts returns a pair, and Mamba reads the weights of two of its layers without calling them.
    """
    is_mamba = model.config.model_type in ("mamba", "mamba2", "falcon_mamba", "falcon_h1", "nemotron_h")
    names = []
    for name, module in model.named_modules():
        is_router = type(module).__name__.endswith("Router")
        is_never_called = is_mamba and name.endswith(("out_proj", "dt_proj"))
        if isinstance(module, torch.nn.Linear) and (_NOT_FOR_TEXT.search(name) or is_router or is_never_called):
            names.append(name)
    return names
