"""Dong and Lapata (2018): one decoder writes a sketch, and another, reading the sketch's encoding, its details."""

import numpy as np
import torch
from torch import Tensor, nn

from semparse_core.data.codec import END, Codec
from semparse_core.families.recurrent.cells import run_decoder, run_padded
from semparse_core.families.recurrent.config import CoarseToFineConfig
from semparse_core.families.recurrent.layers import (
    Embedding,
    Encoder,
    Memory,
    Readout,
    RecurrentNetwork,
    log_probabilities,
    recurrent_layer,
    summed_loss,
)
from semparse_core.families.recurrent.slots import BeamSlots, SlotTable
from semparse_core.logic.layouts.layout import NOWHERE
from semparse_core.logic.layouts.sketch import SKETCH_FIELDS, SKETCHED
from semparse_core.neural.batching import Batch, Questions
from semparse_core.neural.packing import Indices, Packing, on_device


class Stage(nn.Module):
    """One of the two decoders. Its readout is also fed the state of the step that opened the enclosing bracket."""

    def __init__(self, vocabulary_size: int, config: CoarseToFineConfig) -> None:
        super().__init__()
        self.embedding = Embedding(vocabulary_size, config, config.decoder_dropout)
        self.decoder = recurrent_layer(config)
        if config.parent_feeding == "mixed":
            self.readout = Readout(vocabulary_size, config, mixed=3)
        else:
            self.readout = Readout(vocabulary_size, config, mixed=2, bypassing=1)

    def forward(
        self, inputs: Tensor, packing: Packing, steps_to_parent: Indices, memory: Memory, state: Tensor
    ) -> Tensor:
        """Return the logits of each packed row. `steps_to_parent` is 0 for a row that no bracket encloses."""
        hidden = run_decoder(self.decoder, inputs, packing, state)
        parent_rows = on_device(np.arange(len(hidden)) - steps_to_parent, hidden.device)
        has_parent = on_device(steps_to_parent[:, None] > 0, hidden.device)
        parent_hidden = hidden.index_select(0, parent_rows) * has_parent
        return self.readout(hidden, memory.packed_context(hidden, packing), parent_hidden)


class CoarseToFine(RecurrentNetwork):
    """A form's actions are those of its sketch, followed by those of its details."""

    def __init__(self, config: CoarseToFineConfig, codec: Codec) -> None:
        super().__init__()
        self._drops_anchors = config.token_dropout is not None
        self.slots = SlotTable(config.layout, codec.target_tokens)
        self.encoder = Encoder(codec.source_size, config, bidirectional=True)
        self.sketch_encoder = Encoder(codec.target_size, config, bidirectional=True)
        self.sketch_input = nn.Linear(config.hidden, config.embedding)
        self.coarse = Stage(codec.target_size, config)
        self.fine = Stage(codec.target_size, config)

    def encode_sketches(self, actions: Tensor, packing: Packing) -> Tensor:
        """Return [sketches, longest, embedding] for the sketches' packed actions."""
        hidden, _ = self.sketch_encoder.encode_rows(actions, packing)
        return packing.pad(self.sketch_input(hidden))

    def fine_inputs(self, previous: Tensor, sketches: Tensor, sequences: Tensor, anchors: Tensor) -> Tensor:
        """Return the fine decoder's inputs: the sketch's encoding at a row's anchor, or else its previous action."""
        embedding, has_no_anchor = self.fine.embedding, anchors[:, None] == NOWHERE
        anchored = sketches.flatten(0, 1).index_select(0, sequences * sketches.shape[1] + anchors.clamp(min=0))
        if self._drops_anchors:
            return embedding.drop(torch.where(has_no_anchor, embedding.look_up(previous), anchored))
        return torch.where(has_no_anchor, embedding(previous), anchored)

    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        device = batch.gold.device
        memory, state = self.encoder(batch.questions)
        slots, _ = self.slots.of_batch(batch)
        sequences, positions = batch.packing.host_rows()
        steps_to_parent = np.where(slots.parent == NOWHERE, 0, positions - slots.parent)

        coarse_rows = np.flatnonzero(slots.field < len(SKETCH_FIELDS))
        coarse_packing = Packing.packed(np.bincount(sequences[coarse_rows]), device)
        coarse_index = on_device(coarse_rows, device)
        sketches = self.encode_sketches(batch.gold[coarse_index], coarse_packing)
        coarse_inputs = self.coarse.embedding(batch.previous[coarse_index])

        fine_rows = np.flatnonzero(slots.field >= len(SKETCH_FIELDS))
        fine_packing = Packing.packed(np.bincount(sequences[fine_rows]), device)
        previous, anchors = batch.previous[on_device(fine_rows, device)], on_device(slots.anchor[fine_rows], device)
        fine_inputs = self.fine_inputs(previous, sketches, fine_packing.sequences, anchors)

        coarse_logits = self.coarse(coarse_inputs, coarse_packing, steps_to_parent[coarse_rows], memory, state)
        fine_logits = self.fine(fine_inputs, fine_packing, steps_to_parent[fine_rows], memory, state)
        batch_order = on_device(np.concatenate([coarse_rows, fine_rows]).argsort(), device)
        logits = torch.cat([coarse_logits, fine_logits]).index_select(0, batch_order)
        return summed_loss(logits, self.slots.allowed_in(slots.field), batch.gold, label_smoothing, consistency)

    def start_decoding(self, questions: Questions) -> "CoarseToFineState":
        return CoarseToFineState(self, questions)


class CoarseToFineState:
    """The beams of a search. A sketch and its details are one sequence to it, so beams in either stage compete."""

    def __init__(self, network: CoarseToFine, questions: Questions) -> None:
        self._network = network
        self._sketch_end = network.slots.actions.index(SKETCHED)
        self._memory, self._encoder_state = network.encoder(questions)
        self._state = self._encoder_state.clone()
        values = self._memory.values
        self._slots = BeamSlots(network.slots, len(values))
        # Both are [beams, 1 + steps, ...]. The first hidden state is zeros, for steps that no bracket encloses.
        self._actions = torch.full((len(values), 0), END, device=values.device)
        self._hidden = torch.zeros_like(values[:, :1])
        self._sketches = values.new_zeros(len(values), 1, network.sketch_input.out_features)

    def step(self, tokens: Tensor) -> Tensor:
        network, slots, device = self._network, self._slots.step(tokens), tokens.device
        beams = torch.arange(len(tokens), device=device)
        self._actions = torch.cat([self._actions, tokens[:, None]], dim=1)
        self._start_details(beams[tokens == self._sketch_end])
        parent_hidden = self._hidden[beams, on_device(slots.parent + 1, device)]
        coarse_inputs = network.coarse.embedding(tokens)
        fine_inputs = network.fine_inputs(tokens, self._sketches, beams, on_device(slots.anchor, device))

        is_fine = slots.field >= len(SKETCH_FIELDS)
        hidden = torch.empty_like(self._hidden[:, :1])
        logits = hidden.new_empty(len(tokens), len(network.slots.actions))
        stages = [(network.coarse, coarse_inputs, ~is_fine), (network.fine, fine_inputs, is_fine)]
        for stage, inputs, is_in_stage in stages:
            if not is_in_stage.any():
                continue
            rows = on_device(np.flatnonzero(is_in_stage), device)
            outputs, self._state[:, rows] = run_padded(stage.decoder, inputs[rows, None], self._state[:, rows])
            hidden[rows] = outputs
            context = self._memory.take(rows).context(outputs)
            logits[rows] = stage.readout(outputs, context, parent_hidden[rows, None])[:, 0]
        self._hidden = torch.cat([self._hidden, hidden], dim=1)
        return log_probabilities(logits, network.slots.allowed_in(slots.field))

    def reorder(self, rows: Tensor) -> None:
        self._slots.reorder(rows)
        self._memory = self._memory.take(rows)
        self._encoder_state = self._encoder_state[:, rows]
        self._state = self._state[:, rows]
        self._actions = self._actions[rows]
        self._hidden = self._hidden[rows]
        self._sketches = self._sketches[rows]

    def _start_details(self, rows: Tensor) -> None:
        """Encode the sketches that these beams have just finished, and restart them from the encoder's state."""
        if not len(rows):
            return
        actions = self._actions[rows, 1:]
        length = actions.shape[1]
        self._sketches = nn.functional.pad(self._sketches, (0, 0, 0, length - self._sketches.shape[1]))
        packing = Packing.packed([length] * len(rows), rows.device)
        self._sketches[rows] = self._network.encode_sketches(actions.flatten(), packing)
        self._state[:, rows] = self._encoder_state[:, rows]
