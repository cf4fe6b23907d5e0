"""The base of the decoders in which each step's state grows from the state of its parent step."""

from abc import abstractmethod
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from semparse_core.data.codec import END, Codec
from semparse_core.families.recurrent.config import TopDownConfig
from semparse_core.families.recurrent.layers import (
    Embedding,
    Encoder,
    Memory,
    Readout,
    RecurrentNetwork,
    log_probabilities,
    summed_loss,
)
from semparse_core.families.recurrent.slots import BeamSlots, SlotTable
from semparse_core.logic.layouts.layout import NOWHERE, Layout
from semparse_core.neural.batching import Batch, Questions
from semparse_core.neural.packing import Indices, on_device


class Steps(NamedTuple):
    """Decoder steps that do not depend on each other, one in each row."""

    parent_states: Tensor
    embedded: Tensor  # the actions and the field
    sibling_states: list[Tensor]  # with sibling feeding the previous step's hidden state, and otherwise empty
    fields: Indices
    questions: Tensor  # each step's row in the memory


class Forest(NamedTuple):
    """The steps of a batch. States are numbered with each question's root first, and then a state for each step."""

    questions: Indices
    parents: Indices  # the number of the parent's state
    previous: Indices  # the number of the state of the step that was written just before
    fields: Indices
    levels: Indices  # a step reads only states of lower levels


class TopDown(RecurrentNetwork):
    """A tree decoder. A subclass says what its states hold, and how one grows from its parent's.

    A state is one row, whose first `hidden` columns attend to the question and choose the action. With sibling feeding
    a step also reads the step that was written before it, and through that all of the form so far.
    """

    def __init__(self, config: TopDownConfig, codec: Codec, encoder: Encoder) -> None:
        super().__init__()
        self.hidden = config.hidden
        self.feeds_siblings = config.sibling_feeding
        self.encoder = encoder
        self.slots = SlotTable(cast(Layout, config.layout), codec.target_tokens)
        self.action_embedding = Embedding(codec.target_size, config, config.decoder_dropout)
        self.field_embedding = Embedding(len(self.slots.fields), config, config.decoder_dropout)
        self.readout = Readout(codec.target_size, config)
        if config.sibling_feeding:
            self.earlier_embedding = Embedding(codec.target_size, config, config.decoder_dropout)

    @abstractmethod
    def root_states(self, encoder_state: Tensor) -> Tensor:
        """Return the state that each question's tree grows from."""

    @abstractmethod
    def grow(self, steps: Steps, memory: Memory) -> Tensor:
        """Return the state of each step. Training and decoding both call this."""

    def attention_loss(self, batch: Batch, memory: Memory, queries: Tensor) -> Tensor | float:
        return 0.0

    def embed(self, parent_actions: Tensor, previous_actions: Tensor, fields: Indices) -> Tensor:
        inputs = self.action_embedding(parent_actions) + self.field_embedding(on_device(fields, parent_actions.device))
        if self.feeds_siblings:
            inputs = inputs + self.earlier_embedding(previous_actions)
        return inputs

    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        memory, encoder_state = self.encoder(batch.questions)
        forest = self._forest_of(batch)
        actions = np.concatenate([[END] * len(batch.host_forms), *batch.host_forms])  # by the number of the state
        parent_actions = on_device(actions[forest.parents], batch.gold.device)
        inputs = self.embed(parent_actions, batch.previous, forest.fields)
        queries = self._grow_forest(forest, self.root_states(encoder_state), inputs, memory)
        logits = self.readout(queries, memory.packed_context(queries, batch.packing))
        loss = summed_loss(logits, self.slots.allowed_in(forest.fields), batch.gold, label_smoothing, consistency)
        return loss + self.attention_loss(batch, memory, queries)

    def start_decoding(self, questions: Questions) -> "TopDownState":
        return TopDownState(self, questions)

    def _forest_of(self, batch: Batch) -> Forest:
        slots, depths = self.slots.of_batch(batch)
        questions, positions = batch.packing.host_rows()
        states = len(batch.host_forms) + np.arange(len(questions))
        parents = np.where(slots.parent == NOWHERE, questions, states - positions + slots.parent)
        previous = np.where(positions == 0, questions, states - 1)
        return Forest(questions, parents, previous, slots.field, positions if self.feeds_siblings else depths)

    def _grow_forest(self, forest: Forest, roots: Tensor, inputs: Tensor, memory: Memory) -> Tensor:
        """Grow all the trees together, a level at a time, and return each step's hidden state.

        `live` holds only the states that a later level reads. Each lookup in a table of all the states would have a
        gradient as large as that table.
        """
        device = inputs.device
        order = np.argsort(forest.levels, kind="stable")
        level_sizes = np.bincount(forest.levels)
        rows_by_level = np.split(order, level_sizes.cumsum()[:-1])
        inputs_by_level = inputs.index_select(0, on_device(order, device)).split(level_sizes.tolist())
        last_read_at = np.zeros(len(roots) + len(order), np.int64)
        np.maximum.at(last_read_at, forest.parents, forest.levels)

        live, live_numbers = roots, np.arange(len(roots))
        live_row_of = np.empty_like(last_read_at)
        hidden_by_level = []
        for level, (rows, level_inputs) in enumerate(zip(rows_by_level, inputs_by_level, strict=True)):
            live_row_of[live_numbers] = np.arange(len(live_numbers))
            parent_states = live.index_select(0, on_device(live_row_of[forest.parents[rows]], device))
            sibling_states = []
            if self.feeds_siblings:
                previous_states = live.index_select(0, on_device(live_row_of[forest.previous[rows]], device))
                sibling_states.append(previous_states[:, : self.hidden])
            questions = on_device(forest.questions[rows], device)
            states = self.grow(
                Steps(parent_states, level_inputs, sibling_states, forest.fields[rows], questions), memory
            )
            hidden_by_level.append(states[:, : self.hidden])

            kept = np.flatnonzero(last_read_at[live_numbers] > level)
            live = torch.cat([live.index_select(0, on_device(kept, device)), states]) if len(kept) else states
            live_numbers = np.concatenate([live_numbers[kept], len(roots) + rows])
        return torch.cat(hidden_by_level).index_select(0, on_device(order.argsort(), device))


class TopDownState:
    """The beams of a search. States are stored once and never moved, and each beam lists the rows of its steps."""

    def __init__(self, network: TopDown, questions: Questions) -> None:
        self._network = network
        self._memory, encoder_state = network.encoder(questions)
        self._states = network.root_states(encoder_state)
        self._stored = len(self._states)
        self._slots = BeamSlots(network.slots, self._stored)
        self._questions = torch.arange(self._stored, device=self._states.device)
        # Both are [beams, 1 + steps] while a step is computed, with the root first.
        self._state_rows = self._questions[:, None]
        self._actions = self._state_rows[:, :0]

    def step(self, tokens: Tensor) -> Tensor:
        network, slots = self._network, self._slots.step(tokens)
        self._actions = torch.cat([self._actions, tokens[:, None]], dim=1)
        parent_columns = on_device(slots.parent[:, None] + 1, tokens.device)
        parent_states = self._states[self._state_rows.gather(1, parent_columns)[:, 0]]
        inputs = network.embed(self._actions.gather(1, parent_columns)[:, 0], tokens, slots.field)
        sibling_states = [self._states[self._state_rows[:, -1], : network.hidden]] if network.feeds_siblings else []
        states = network.grow(Steps(parent_states, inputs, sibling_states, slots.field, self._questions), self._memory)
        self._store(states)
        queries = states[:, : network.hidden]
        logits = network.readout(queries, self._memory.take(self._questions).step_context(queries))
        return log_probabilities(logits, network.slots.allowed_in(slots.field))

    def reorder(self, rows: Tensor) -> None:
        self._slots.reorder(rows)
        self._questions = self._questions[rows]
        self._state_rows = self._state_rows[rows]
        self._actions = self._actions[rows]

    def _store(self, states: Tensor) -> None:
        start, end = self._stored, self._stored + len(states)
        if end > len(self._states):  # at least double the capacity
            self._states = torch.cat([self._states, states.new_empty(end, states.shape[1])])
        self._states[start:end] = states
        self._stored = end
        new_rows = torch.arange(start, end, device=states.device)
        self._state_rows = torch.cat([self._state_rows, new_rows[:, None]], dim=1)
