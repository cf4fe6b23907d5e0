"""Dong and Lapata (2018): one decoder writes a sketch, and another, reading the sketch's encoding, its details."""

import numpy as np
import torch
from torch import Tensor, nn

from semparse_core.data.codec import END, Codec
from semparse_core.families.recurrent.chains import step_along, write_along
from semparse_core.families.recurrent.config import CoarseToFineConfig
from semparse_core.families.recurrent.parts import (
    Embedding,
    Encoder,
    Readout,
    cell_dropout,
    log_probabilities,
    summed_loss,
)
from semparse_core.families.recurrent.slots import Beams, SlotTable
from semparse_core.logic.layouts.layout import NOWHERE
from semparse_core.logic.layouts.sketch import SKETCH_FIELDS, SKETCHED
from semparse_core.neural.batching import Batch, Questions
from semparse_core.neural.network import Network
from semparse_core.neural.operations import apply_linear
from semparse_core.neural.packing import Packing, on_device


class Stage(nn.Module):
    """Its readout is also fed the state of the step that opened the enclosing bracket."""

    def __init__(self, size: int, config: CoarseToFineConfig) -> None:
        super().__init__()
        self.embedding = Embedding(size, config, config.decoder_dropout)
        self.decoder = nn.LSTM(config.embedding, config.hidden, batch_first=True)
        self.readout = Readout(size, config, *((3, 0) if config.parent_feeding == "mixed" else (2, 1)))


class CoarseToFine(Network):
    def __init__(self, config: CoarseToFineConfig, codec: Codec) -> None:
        super().__init__()
        self.config = config
        self.slots = SlotTable(config.layout, codec.target_tokens)
        self.encoder = Encoder(codec.source_size, config, nn.LSTM, both_ways=True)
        self.sketch_encoder = Encoder(codec.target_size, config, nn.LSTM, both_ways=True)
        self.sketch_input = nn.Linear(config.hidden, config.embedding)
        self.coarse, self.fine = (Stage(codec.target_size, config) for _ in range(2))

    def read_sketches(self, actions: Tensor, packing: Packing) -> Tensor:
        hidden = self.sketch_encoder.read_rows(actions, packing)[0]
        return packing.pad(apply_linear(self.sketch_input, hidden))

    def fine_inputs(
        self, previous: Tensor, sketches: Tensor, sequences: Tensor, anchors: Tensor, packing: Packing | None = None
    ) -> Tensor:
        table, drop = self.fine.embedding
        anchored = sketches.flatten(0, 1).index_select(0, sequences * sketches.shape[1] + anchors.clamp(min=0))
        if self.config.token_dropout is None:
            return drop(table(previous), packing).where(anchors[:, None] == NOWHERE, anchored)
        return drop(table(previous).where(anchors[:, None] == NOWHERE, anchored), packing)

    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        reading, plan, device = self.encoder.read(batch.questions), self.slots.of_batch(batch), batch.gold.device
        (sequences, positions), is_fine = batch.packing.host_rows(), plan.field >= len(SKETCH_FIELDS)
        first, second = np.flatnonzero(~is_fine), np.flatnonzero(is_fine)
        coarse, fine = (Packing.packed(np.bincount(sequences[rows]), device) for rows in (first, second))
        in_sketch, in_details, anchors = (on_device(rows, device) for rows in (first, second, plan.anchor[second]))
        sketches = self.read_sketches(batch.gold[in_sketch], coarse)
        logits = []
        for stage, rows, packing, inputs in (
            (self.coarse, first, coarse, self.coarse.embedding(batch.previous[in_sketch], coarse)),
            (
                self.fine,
                second,
                fine,
                self.fine_inputs(batch.previous[in_details], sketches, fine.sequences, anchors, fine),
            ),
        ):
            hidden = write_along(stage.decoder, inputs, packing, reading.state, cell_dropout(self.config, self))
            is_enclosed = plan.parent[rows] != NOWHERE
            parent_rows = (np.arange(len(rows)) - positions[rows] + plan.parent[rows]) * is_enclosed
            fed = hidden.index_select(0, on_device(parent_rows, device)) * on_device(is_enclosed[:, None], device)
            logits.append(stage.readout(hidden, reading.context(hidden, packing), fed))
        in_order = torch.cat(logits).index_select(0, on_device(np.concatenate([first, second]).argsort(), device))
        allowed = self.slots.allowed.index_select(0, on_device(plan.field, device))
        return summed_loss(in_order, allowed, batch.gold, label_smoothing, consistency)

    def start_decoding(self, questions: Questions) -> "CoarseToFineState":
        return CoarseToFineState(self, questions)


class CoarseToFineState:
    """Sketch and details are one sequence to the search, so beams in either stage compete."""

    def __init__(self, network: CoarseToFine, questions: Questions) -> None:
        self._network = network
        self._sketched = network.slots.actions.index(SKETCHED)
        self._memory = memory = network.encoder.read(questions).memory
        count = len(memory.mask)
        self._beams = Beams(network.slots, count)
        self._state = memory.state.clone()
        # [beams, 1 + steps, ...]. The first hidden state, all zeros, is the parent of what no bracket encloses.
        self._actions = torch.full((count, 0), END, device=memory.mask.device)
        self._hidden = torch.zeros_like(memory.values[:, :1])
        self._sketches = memory.values.new_zeros(count, 1, network.sketch_input.out_features)

    def step(self, tokens: Tensor) -> Tensor:
        network, slots = self._network, self._beams.step(tokens)
        beams, is_fine = torch.arange(len(tokens), device=tokens.device), slots.field >= len(SKETCH_FIELDS)
        self._actions = torch.cat([self._actions, tokens[:, None]], dim=1)
        self._start_details(beams[tokens == self._sketched])
        fed, hidden = self._hidden[beams, slots.parent + 1], torch.empty_like(self._hidden[:, :1])
        logits = hidden.new_empty(len(tokens), len(network.slots.actions))
        for stage, rows, inputs in (
            (network.coarse, beams[~is_fine], network.coarse.embedding(tokens)),
            (network.fine, beams[is_fine], network.fine_inputs(tokens, self._sketches, beams, slots.anchor)),
        ):
            if len(rows):
                new, self._state[:, rows] = step_along(stage.decoder, inputs[rows, None], self._state[:, rows])
                hidden[rows] = new
                logits[rows] = stage.readout(new, self._memory.take(rows).context(new), fed[rows, None])[:, 0]
        self._hidden = torch.cat([self._hidden, hidden], dim=1)
        return log_probabilities(logits, network.slots.allowed[slots.field])

    def reorder(self, rows: Tensor) -> None:
        self._beams.reorder(rows)
        self._memory, self._state = self._memory.take(rows), self._state[:, rows]
        self._actions, self._hidden, self._sketches = self._actions[rows], self._hidden[rows], self._sketches[rows]

    def _start_details(self, rows: Tensor) -> None:
        if len(rows):
            sketches = self._actions[rows, 1:]
            self._sketches = nn.functional.pad(self._sketches, (0, 0, 0, sketches.shape[1] - self._sketches.shape[1]))
            packing = Packing.packed([sketches.shape[1]] * len(rows), rows.device)
            self._sketches[rows] = self._network.read_sketches(sketches.flatten(), packing)
            self._state[:, rows] = self._memory.state[:, rows]
