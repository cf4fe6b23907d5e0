"""Puts the Transformer together with its vocabulary and grammar."""

import json
from dataclasses import replace
from typing import Any

import torch

from semparse_core.augment.training_set import TrainingSet
from semparse_core.base.config import TrainingConfig
from semparse_core.data.codec import Codec
from semparse_core.data.notation import form_items, learn_notation, require_trees
from semparse_core.families.contract import ReadFile, Task
from semparse_core.families.hub.names import require_extra
from semparse_core.families.sequence import CODEC, GRAMMAR
from semparse_core.families.transformer.config import TransformerConfig
from semparse_core.families.transformer.model import Transformer
from semparse_core.families.transformer.scoring import TransformerLearner, TransformerParser
from semparse_core.families.transformer.with_kernels import KernelTransformer
from semparse_core.families.warm_start import parent_of, stored_codec, with_parent_weights
from semparse_core.logic.grammar import Grammar
from semparse_core.neural.network import Network


def start_learning(
    config: TransformerConfig,
    task: Task,
    training: TrainingConfig,
    seed: int,
    device: str,
    data: TrainingSet | None = None,
) -> TransformerLearner:
    """Learn the vocabulary and the grammar from the task, and return a learner with a new network."""
    if purpose := config.needs_trees():
        require_trees(task.examples, task.language, purpose)
    notation = learn_notation(task.examples, task.language, as_trees=purpose is not None)
    codec = Codec.learn(task.examples, notation, most_phrases=0 if purpose else config.phrases)
    data = data or TrainingSet(task.examples, task.language, training)
    codec = replace(codec, longest_form=codec.longest_form * data.growth)
    if parent := parent_of(config, task):
        codec = codec.after(Codec.from_json(stored_codec(parent)))
    codec = replace(codec, has_shapes=config.copies_spans)
    encoder = None
    if config.encoder:
        require_extra("model.encoder")
        from semparse_core.families.transformer.reader import fetch_encoder

        encoder, codec = fetch_encoder(config.encoder, task.hub_revisions.get(config.encoder), codec)
    grammar = None
    if config.grammar:
        grammar = notation.grammar([form_items(notation, *example) for example in task.examples])

    def build() -> Network:
        network = _network(config, codec, encoder)
        if network.spans:
            network.spans.fit_dropout_rates(codec, [question for question, _ in task.examples])
        return with_parent_weights(network, parent)

    return TransformerLearner(build, codec, grammar, data, training, seed, device)


def load(config: TransformerConfig, read_file: ReadFile, device: str) -> TransformerParser:
    stored = json.loads(read_file(CODEC))
    codec, encoder = Codec.from_json(stored), None
    if config.encoder:
        require_extra("model.encoder")
        from semparse_core.families.transformer.reader import stored_encoder

        with torch.random.fork_rng(devices=[]):
            encoder, codec = stored_encoder(stored)
    grammar = Grammar.from_json(json.loads(read_file(GRAMMAR))) if config.grammar else None
    return TransformerParser.load(lambda: _network(config, codec, encoder), codec, grammar, read_file, device)


def _network(config: TransformerConfig, codec: Codec, encoder: Any) -> Transformer:
    if encoder is None:
        return KernelTransformer(config, codec)
    from semparse_core.families.transformer.reader import PretrainedReader

    return KernelTransformer(config, codec, PretrainedReader(encoder, config.width, config.encoder_layers))
