"""Torch's recurrent layers, with dropout inside the LSTM's cell, and the functions that run them over packed rows.

A recurrent state is one tensor of [parts, sequences, hidden]. Its parts are the hidden state, and for an LSTM the cell.
"""

import warnings
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence, pack_padded_sequence, pad_packed_sequence

from semparse_core.neural.operations import dropout
from semparse_core.neural.packing import Packing

# The optimiser keeps all weights in one tensor, so cuDNN copies these at each call. They are small.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


def lstm_step(gates: Tensor, cell: Tensor, cell_dropout: float) -> tuple[Tensor, Tensor]:
    """Return an LSTM's next hidden state and cell, with dropout on what it adds to the cell (Semeniuta et al. 2016)."""
    input_gate, forget_gate, candidate, output_gate = gates.chunk(4, dim=1)
    added = dropout(input_gate.sigmoid() * candidate.tanh(), cell_dropout, training=True)
    cell = forget_gate.sigmoid() * cell + added
    return output_gate.sigmoid() * cell.tanh(), cell


class LstmCell(nn.LSTMCell):
    """One step of an LSTM. It is torch's own, except when it trains with cell dropout."""

    def __init__(self, input_size: int, hidden_size: int, cell_dropout: float) -> None:
        super().__init__(input_size, hidden_size)
        self.cell_dropout = cell_dropout

    def forward(self, inputs: Tensor, state: Any = None) -> tuple[Tensor, Tensor]:
        if not (self.training and self.cell_dropout):
            return super().forward(inputs, state)
        hidden, cell = state
        from_inputs = functional.linear(inputs, self.weight_ih, self.bias_ih)
        from_hidden = functional.linear(hidden, self.weight_hh, self.bias_hh)
        return lstm_step(from_inputs + from_hidden, cell, self.cell_dropout)


class Lstm(nn.LSTM):
    """One LSTM layer. It is torch's own, except when it trains with cell dropout, which needs a `PackedSequence`."""

    def __init__(self, input_size: int, hidden_size: int, cell_dropout: float, bidirectional: bool = False) -> None:
        super().__init__(input_size, hidden_size, batch_first=True, bidirectional=bidirectional)
        self.cell_dropout = cell_dropout

    @property
    def drops_in_cell(self) -> bool:
        return self.training and self.cell_dropout > 0

    def forward(self, inputs: Any, state: Any = None) -> Any:
        if not self.drops_in_cell:
            return super().forward(inputs, state)
        if state is None:
            zeros = inputs.data.new_zeros(len(self.all_weights), len(inputs.sorted_indices), self.hidden_size)
            state = (zeros, zeros)
        hidden, cell = self.permute_hidden(state, inputs.sorted_indices)
        directions = [self._run(inputs, side, hidden[side], cell[side]) for side in range(len(self.all_weights))]
        outputs, last_hidden, last_cell = zip(*directions, strict=True)
        last_state = self.permute_hidden((torch.stack(last_hidden), torch.stack(last_cell)), inputs.unsorted_indices)
        return inputs._replace(data=torch.cat(outputs, dim=1)), last_state

    def _run(self, inputs: PackedSequence, side: int, hidden: Tensor, cell: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Run forwards for side 0, or backwards for side 1. Return the outputs, the last hidden state and last cell."""
        input_weight, hidden_weight, input_bias, hidden_bias = self.all_weights[side]
        projected = functional.linear(inputs.data, input_weight, input_bias + hidden_bias)
        direction = -1 if side else 1
        outputs = []
        for from_inputs in projected.split(inputs.batch_sizes.tolist())[::direction]:
            active = len(from_inputs)  # the longest sequences come first, so these are the ones that have this step
            gates = from_inputs + functional.linear(hidden[:active], hidden_weight)
            new_hidden, new_cell = lstm_step(gates, cell[:active], self.cell_dropout)
            hidden = torch.cat([new_hidden, hidden[active:]])
            cell = torch.cat([new_cell, cell[active:]])
            outputs.append(new_hidden)
        return torch.cat(outputs[::direction]), hidden, cell


def run_padded(layer: nn.RNNBase, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """Run a one-way layer over [sequences, steps, width]. Return its outputs and its last state."""
    outputs, last_state = layer(inputs, _as_torch_state(state))
    return outputs, _from_torch_state(last_state)


def run_encoder(layer: nn.RNNBase, inputs: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
    """Run a layer over packed rows, from a state of zeros. Return each row's output, and each sequence's last state."""
    outputs, last_state = layer(_as_torch_sequences(inputs, packing))
    return _as_rows(outputs, packing), _from_torch_state(last_state)


def run_decoder(layer: nn.RNNBase, inputs: Tensor, packing: Packing, state: Tensor) -> Tensor:
    """Run a one-way layer over packed rows, from `state`. Return each row's output."""
    if isinstance(layer, Lstm) and layer.drops_in_cell:
        outputs, _ = layer(_as_torch_sequences(inputs, packing), _as_torch_state(state))
        return _as_rows(outputs, packing)
    # On a CPU only padded sequences get torch's fused LSTM, which saves more time than the padding costs.
    outputs, _ = run_padded(layer, packing.pad(inputs), state)
    return packing.unpad(outputs)


def _as_torch_sequences(rows: Tensor, packing: Packing) -> PackedSequence:
    lengths = torch.from_numpy(packing.host_lengths)
    return pack_padded_sequence(packing.pad(rows), lengths, batch_first=True, enforce_sorted=False)


def _as_rows(sequences: PackedSequence, packing: Packing) -> Tensor:
    padded, _ = pad_packed_sequence(sequences, batch_first=True)
    return packing.unpad(padded)


def _as_torch_state(state: Tensor) -> Tensor | tuple[Tensor, ...]:
    """Return the pair of tensors that torch's LSTM takes, or the single one that its GRU takes."""
    parts = state.contiguous().split(1)
    return parts if len(parts) > 1 else parts[0]


def _from_torch_state(state: Tensor | tuple[Tensor, ...]) -> Tensor:
    """Return a state as one tensor, with the two directions of a layer side by side."""
    parts = torch.stack(state) if isinstance(state, tuple) else state[None]  # [parts, directions, sequences, hidden]
    return parts.transpose(1, 2).flatten(2)
