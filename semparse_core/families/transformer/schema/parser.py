"""Puts the schema-reading Transformer together with its vocabulary and its pretrained encoder."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import torch

from semparse_core.augment.training_set import TrainingSet
from semparse_core.base.candidate import Candidate
from semparse_core.base.config import DecodingConfig, TrainingConfig
from semparse_core.base.content import Content
from semparse_core.data.codec import END, UNKNOWN
from semparse_core.families.contract import ReadFile, Task
from semparse_core.families.hub.names import require_extra
from semparse_core.families.sequence import CODEC, SequenceLearner, SequenceParser
from semparse_core.families.transformer.config import TransformerConfig
from semparse_core.families.transformer.schema.codec import ITEM_MARK, SchemaCodec
from semparse_core.families.transformer.schema.model import SchemaTransformer
from semparse_core.families.warm_start import parent_of, with_parent_weights
from semparse_core.neural.batching import EncodedExample
from semparse_core.neural.hardware import multiplies_in_bfloat16

if TYPE_CHECKING:
    from semparse_core.families.transformer.schema.frozen_encoder import FrozenEncoder


class SchemaParser(SequenceParser):
    codec: Any
    _rows_per_batch = 200  # a graph takes far more memory than a question alone

    @property
    def parameter_count(self) -> int:
        return super().parameter_count + (self.codec.encoder.model.num_parameters() if self.codec.encoder else 0)

    def parse_once(self, questions: Sequence[str], decoding: DecodingConfig, n_best: int) -> list[list[Candidate]]:
        self.codec.read_ahead(questions)
        return super().parse_once(questions, decoding, n_best)

    def save(self) -> dict[str, Content]:
        return super().save() | (self.codec.encoder.save() if self.codec.encoder else {})


class SchemaLearner(SequenceLearner, SchemaParser):
    def _encode(self, question: str, form: str) -> EncodedExample:
        return self.codec.encode_example(question, form)


def start_learning(
    config: TransformerConfig, task: Task, training: TrainingConfig, seed: int, device: str
) -> SchemaLearner:
    """Return a learner with a new network. One that has a parent takes over its vocabulary and encoder too."""
    parent = parent_of(config, task)
    inherited = _stored_codec(config, parent.read_file) if parent else None
    encoder = inherited.encoder if inherited else None
    if config.encoder and not inherited:
        encoder = _encoder_class().fetch(config.encoder, task.hub_revisions.get(config.encoder))
    codec = SchemaCodec.learn(task.examples, encoder, inherited)
    cpu = torch.device("cpu")  # where the pretrained encoder runs
    with torch.autocast("cpu", enabled=training.precision == "bfloat16" and multiplies_in_bfloat16(cpu)):
        codec.read_ahead([question for question, _ in task.examples])

    def build() -> SchemaTransformer:
        network = SchemaTransformer(config, codec)
        with_parent_weights(network, parent)
        if inherited:  # a new word or item starts as what the parent took it for
            words = network.source_embedding.table.detach()
            new_words = codec.source_words[len(inherited.source_words) :]
            words[inherited.source_size :] = words[
                [END if word.startswith(ITEM_MARK) else UNKNOWN for word in new_words]
            ]
        return network

    data = TrainingSet(task.examples, task.language, training)
    return SchemaLearner(build, cast(Any, codec), None, data, training, seed, device)


def load(config: TransformerConfig, read_file: ReadFile, device: str) -> SchemaParser:
    codec = _stored_codec(config, read_file)
    return SchemaParser.load(lambda: SchemaTransformer(config, codec), cast(Any, codec), None, read_file, device)


def _stored_codec(config: TransformerConfig, read_file: ReadFile) -> SchemaCodec:
    encoder = _encoder_class().load(read_file) if config.encoder else None
    return SchemaCodec(**json.loads(read_file(CODEC)), encoder=encoder)


def _encoder_class() -> type["FrozenEncoder"]:
    require_extra("model.encoder")
    from semparse_core.families.transformer.schema.frozen_encoder import FrozenEncoder

    return FrozenEncoder
