"""Decoders in which each step's state grows from that of its parent step."""

from abc import abstractmethod
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from semparse_core.data.codec import END, Codec
from semparse_core.families.recurrent.config import TopDownConfig
from semparse_core.families.recurrent.parts import (
    Embedding,
    Encoder,
    Memory,
    Reading,
    Readout,
    log_probabilities,
    summed_loss,
)
from semparse_core.families.recurrent.slots import Beams, SlotTable
from semparse_core.logic.layouts.layout import NOWHERE, Layout
from semparse_core.neural.batching import Batch, Questions
from semparse_core.neural.kernels.cells import Numbers
from semparse_core.neural.network import Network
from semparse_core.neural.packing import Packing, on_device


class Forest(NamedTuple):
    """A batch's steps. States are numbered: first each question's root, and then a state for each step."""

    questions: Numbers
    parents: Numbers
    earlier: Numbers  # the state of the step that was written just before
    fields: Numbers
    levels: Numbers

    def nearest(self, marked: Numbers) -> Numbers:
        """For each state, the nearest at or above it that is a root or a marked step's."""
        roots = self.questions[-1] + 1
        own = np.arange(roots + len(self.parents))
        found = np.concatenate([own[:roots], np.where(marked, own[roots:], self.parents)])
        while (found != found[found]).any():
            found = found[found]
        return found


class TopDown(Network):
    """A state is one row, whose first `hidden` columns attend to the question and choose the action.

    With sibling feeding a step is also fed the step written before it, and through that all of the form so far.
    """

    def __init__(self, config: TopDownConfig, codec: Codec, encoder: Encoder) -> None:
        super().__init__()
        self.config = config
        self.hidden = config.hidden
        self.encoder = encoder
        self.slots = SlotTable(cast(Layout, config.layout), codec.target_tokens)
        self.action_embedding = Embedding(codec.target_size, config, config.decoder_dropout)
        self.field_embedding = Embedding(len(self.slots.fields), config, config.decoder_dropout)
        self.readout = Readout(codec.target_size, config)
        if config.sibling_feeding:
            self.earlier_embedding = Embedding(codec.target_size, config, config.decoder_dropout)

    @abstractmethod
    def root(self, memory: Memory) -> Tensor: ...

    @abstractmethod
    def grow(self, parents: Tensor, earlier: Tensor, inputs: Tensor, fields: Tensor, memory: Memory) -> Tensor:
        """One step of decoding, with a row of `memory` for each. `earlier` has no columns without sibling feeding."""

    @abstractmethod
    def grow_all(self, forest: Forest, inputs: Tensor, reading: Reading) -> Tensor:
        """The hidden states that `grow` would give, for a whole batch."""

    def attention_loss(self, batch: Batch, reading: Reading, queries: Tensor) -> Tensor | float:
        return 0.0

    def embed(self, parent_actions: Tensor, earlier: Tensor, fields: Tensor, packing: Packing | None = None) -> Tensor:
        inputs = self.action_embedding(parent_actions, packing) + self.field_embedding(fields, packing)
        return inputs + self.earlier_embedding(earlier, packing) if self.config.sibling_feeding else inputs

    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        reading, plan, packing = self.encoder.read(batch.questions), self.slots.of_batch(batch), batch.packing
        (sequences, positions), roots, device = packing.host_rows(), len(packing.host_lengths), batch.gold.device
        own = roots + np.arange(len(sequences))
        parents = np.where(plan.parent == NOWHERE, sequences, own - positions + plan.parent)
        levels = positions if self.config.sibling_feeding else plan.depth
        forest = Forest(sequences, parents, np.where(positions == 0, sequences, own - 1), plan.field, levels)
        actions, fields = np.concatenate([[END] * roots, *batch.host_forms]), on_device(plan.field, device)
        inputs = self.embed(on_device(actions[parents], device), batch.previous, fields, packing)
        queries = self.grow_all(forest, inputs, reading)
        logits = self.readout(queries, reading.context(queries, packing))
        loss = summed_loss(logits, self.slots.allowed.index_select(0, fields), batch.gold, label_smoothing, consistency)
        return loss + self.attention_loss(batch, reading, queries)

    def start_decoding(self, questions: Questions) -> "TopDownState":
        return TopDownState(self, questions)


class TopDownState:
    """States are written once and never moved: a beam holds the number of its row at each step."""

    def __init__(self, network: TopDown, questions: Questions) -> None:
        self._network = network
        self._memory = network.encoder.read(questions).memory
        self._states = network.root(self._memory)
        self._stored = len(self._states)
        self._beams = Beams(network.slots, self._stored)
        self._questions = torch.arange(self._stored, device=self._states.device)
        # [beams, 1 + steps], with the root first
        self._rows = self._questions[:, None]
        self._actions = self._rows[:, :0]

    def step(self, tokens: Tensor) -> Tensor:
        network, slots = self._network, self._beams.step(tokens)
        self._actions = torch.cat([self._actions, tokens[:, None]], dim=1)
        rows, actions = (table.gather(1, slots.parent[:, None] + 1)[:, 0] for table in (self._rows, self._actions))
        inputs, memory = network.embed(actions, tokens, slots.field), self._memory.take(self._questions)
        earlier = self._states[self._rows[:, -1], : network.hidden * network.config.sibling_feeding]
        states = network.grow(self._states[rows], earlier, inputs, slots.field, memory)
        self._store(states)
        queries = states[:, : network.hidden]
        logits = network.readout(queries, memory.context(queries[:, None])[:, 0])
        return log_probabilities(logits, network.slots.allowed[slots.field])

    def reorder(self, rows: Tensor) -> None:
        self._beams.reorder(rows)
        self._questions, self._rows, self._actions = self._questions[rows], self._rows[rows], self._actions[rows]

    def _store(self, states: Tensor) -> None:
        start, self._stored = self._stored, self._stored + len(states)
        if self._stored > len(self._states):
            self._states = torch.cat([self._states, states.new_empty(self._stored, states.shape[1])])
        self._states[start : self._stored] = states
        self._rows = torch.cat([self._rows, torch.arange(start, self._stored, device=states.device)[:, None]], dim=1)
