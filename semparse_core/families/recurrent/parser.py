"""Puts a recurrent network together with its vocabulary, which holds actions where the family has a layout."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from semparse_core.augment.training_set import TrainingSet
from semparse_core.base.config import TrainingConfig
from semparse_core.data.codec import END, Codec, EncodedQuestion
from semparse_core.data.notation import Notation, form_items, learn_notation, require_trees
from semparse_core.families.contract import ReadFile, Task
from semparse_core.families.recurrent.config import RecurrentConfig
from semparse_core.families.sequence import CODEC, SequenceLearner, SequenceParser, TokenCodec
from semparse_core.families.warm_start import parent_of, stored_codec, with_parent_weights
from semparse_core.logic.layouts.layout import Layout
from semparse_core.logic.tree import tree_tokens
from semparse_core.neural.network import Network

_INIT_RANGE = 0.08  # Dong and Lapata's


@dataclass(frozen=True)
class ActionCodec:
    """A codec that writes a form as its layout's actions, which are the target tokens of `inner`."""

    inner: Codec
    layout: Layout

    @property
    def longest_form(self) -> int:
        return self.inner.longest_form

    @property
    def target_tokens(self) -> list[str]:
        return self.inner.target_tokens

    @property
    def notation(self) -> Notation:
        return self.inner.notation

    def problem_with(self, question: str) -> str | None:
        return self.inner.problem_with(question)

    def encode_question(self, question: str) -> EncodedQuestion:
        return self.inner.encode_question(question)

    def encode_form(self, form: str, question: str = "") -> list[int]:
        return self.inner.encode_tokens(self.layout.actions(form_items(self.notation, question, form)))

    def decode_form(self, ids: Sequence[int], question: EncodedQuestion) -> str:
        items = self.layout.items([self.target_tokens[id_ - END - 1] for id_ in ids])
        return self.notation.form([token for item in items for token in tree_tokens(item)], question.text)

    def to_json(self) -> dict[str, Any]:
        return self.inner.to_json()


def start_learning(
    config: RecurrentConfig, task: Task, training: TrainingConfig, seed: int, device: str
) -> SequenceLearner:
    if config.layout:
        require_trees(task.examples, task.language, str(config.needs_trees()))
    notation = learn_notation(task.examples, task.language, as_trees=config.layout is not None)
    codec = Codec.learn(task.examples, notation, config.min_word_count)
    if config.layout:
        actions = [config.layout.actions(form_items(notation, *example)) for example in task.examples]
        codec = replace(codec, target_tokens=sorted(set().union(*actions)), longest_form=max(map(len, actions)))
    data = TrainingSet(task.examples, task.language, training)
    codec = replace(codec, longest_form=codec.longest_form * data.growth)
    if parent := parent_of(config, task):
        codec = codec.after(Codec.from_json(stored_codec(parent)))

    def build() -> Network:
        network = config.network(codec)
        for parameter in network.parameters():
            nn.init.uniform_(parameter, -_INIT_RANGE, _INIT_RANGE)
        return with_parent_weights(network, parent)

    return SequenceLearner(build, _with_layout(config, codec), None, data, training, seed, device)


def load(config: RecurrentConfig, read_file: ReadFile, device: str) -> SequenceParser:
    codec = Codec.from_json(json.loads(read_file(CODEC)))
    return SequenceParser.load(lambda: config.network(codec), _with_layout(config, codec), None, read_file, device)


def _with_layout(config: RecurrentConfig, codec: Codec) -> TokenCodec:
    return ActionCodec(codec, config.layout) if config.layout else codec
