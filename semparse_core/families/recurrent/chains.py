"""An LSTM or a GRU along sequences."""

import warnings

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from semparse_core.neural.kernels import bindings, guard
from semparse_core.neural.kernels.cells import Kind
from semparse_core.neural.packing import Packing
from semparse_core.neural.recurrence import Steps, recur, require_plain

# The optimiser keeps all weights in one tensor, so cuDNN copies these at each call. They are small.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


def step_along(layer: nn.RNNBase, inputs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
    """Over [sequences, steps, width], from and to a state of [parts, sequences, hidden]."""
    parts = state.contiguous().split(1)
    outputs, last = layer(inputs, parts if len(parts) > 1 else parts[0])
    return outputs, torch.cat(last) if len(parts) > 1 else last


def write_along(layer: nn.RNNBase, inputs: Tensor, packing: Packing, state: Tensor, cell_dropout: float) -> Tensor:
    """The hidden state for each packed row."""
    if cell_dropout or _has_kernel(layer, inputs):
        return _by_waves(layer, inputs, packing, torch.cat(state.unbind(), dim=1), cell_dropout)[0]
    return packing.unpad(step_along(layer, packing.pad(inputs), state)[0])


def read_along(layer: nn.RNNBase, inputs: Tensor, packing: Packing, cell_dropout: float) -> tuple[Tensor, Tensor]:
    """From zeros: each packed row's hidden state, and the last state. Two directions lie side by side."""
    if cell_dropout or _has_kernel(layer, inputs):
        zeros = inputs.new_zeros(len(packing.host_lengths), 2 * layer.hidden_size)
        return _by_waves(layer, inputs, packing, zeros, cell_dropout)
    lengths = torch.from_numpy(packing.host_lengths)
    outputs, last = layer(pack_padded_sequence(packing.pad(inputs), lengths, True, False))
    parts = torch.stack(last) if isinstance(last, tuple) else last[None]
    return packing.unpad(pad_packed_sequence(outputs, True)[0]), parts.transpose(1, 2).flatten(2)


def _has_kernel(layer: nn.RNNBase, inputs: Tensor) -> bool:
    is_one_plain_layer = guard.is_plain(layer, nn.LSTM, nn.GRU) and layer.num_layers == 1
    return bindings.serves(inputs) and is_one_plain_layer and guard.is_as_tested(__name__)


def _by_waves(
    layer: nn.RNNBase, inputs: Tensor, packing: Packing, initial: Tensor, cell_dropout: float
) -> tuple[Tensor, Tensor]:
    require_plain(layer, nn.LSTM, nn.GRU)
    (sequences, positions), lengths, size = packing.host_rows(), packing.host_lengths, layer.hidden_size
    kind, parts = (Kind.LSTM, 2) if isinstance(layer, nn.LSTM) else (Kind.GRU, 1)
    groups, numbers, lasts = [], [], []
    for backwards, (input_weight, weight, input_bias, bias) in enumerate(layer.all_weights):
        own = len(lengths) + len(inputs) * backwards + np.arange(len(inputs))
        levels = lengths[sequences] - 1 - positions if backwards else positions
        reads = np.where(levels == 0, sequences, own + (1 if backwards else -1))[:, None]
        groups.append(Steps(kind, inputs, input_weight, input_bias, reads, [size], weight, bias, levels, cell_dropout))
        numbers.append(own)
        lasts.append(own[levels == lengths[sequences] - 1])
    states = recur(initial, groups)
    hidden = states.take(np.stack(numbers, axis=1).flatten(), size).view(len(inputs), -1)
    last = states.take(np.stack(lasts, axis=1).flatten(), parts * size).view(len(lengths), -1, parts, size)
    return hidden, last.permute(2, 0, 1, 3).flatten(2)


guard.watch(__name__)
