"""How a batch's tokens lie in the rows of one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor


def on_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Without waiting for the work that the device has queued."""
    return torch.from_numpy(np.ascontiguousarray(array)).to(device, non_blocking=True)


@dataclass(frozen=True)
class Packing:
    """Packed, there is a row for each real token and no padding. Padded, shapes do not depend on the data."""

    mask: Tensor  # [sequences, longest], true at real tokens
    positions: Tensor  # [rows]
    sequences: Tensor  # [rows], the sequence that each row belongs to
    slots: Tensor | None  # [rows], each row's place in the flattened mask; None when padded
    host_lengths: NDArray[np.int64]  # [sequences], to plan by without reading the device; empty when padded

    @classmethod
    def packed(cls, lengths: Sequence[int] | NDArray[np.int64], device: torch.device) -> "Packing":
        counts = np.array(lengths, np.int64)
        mask = np.arange(counts.max()) < counts[:, None]
        sequences, positions = mask.nonzero()
        tensors = [on_device(array, device) for array in (mask, positions, sequences, np.flatnonzero(mask))]
        return cls(tensors[0], tensors[1], tensors[2], tensors[3], counts)

    @classmethod
    def padded(cls, mask: Tensor) -> "Packing":
        rows = torch.arange(mask.numel(), device=mask.device)
        return cls(mask, rows % mask.shape[1], rows // mask.shape[1], None, np.empty(0, np.int64))

    @property
    def is_packed(self) -> bool:
        return self.slots is not None

    def host_rows(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """`sequences` and `positions`, on the host."""
        lengths = self.host_lengths
        sequences = np.repeat(np.arange(len(lengths)), lengths)
        return sequences, np.arange(len(sequences)) - (lengths.cumsum() - lengths)[sequences]

    def pad(self, rows: Tensor) -> Tensor:
        """[rows, ...] to [sequences, longest, ...]."""
        if self.slots is not None:
            rows = rows.new_zeros(self.mask.numel(), *rows.shape[1:]).index_copy_(0, self.slots, rows)
        return rows.unflatten(0, self.mask.shape)

    def unpad(self, padded: Tensor) -> Tensor:
        rows = padded.flatten(0, 1)
        return rows if self.slots is None else rows.index_select(0, self.slots)
