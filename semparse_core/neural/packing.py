"""How a batch's tokens lie in the rows of one matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Indices: TypeAlias = NDArray[np.int64]  # on the host


def on_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Copy an array to the device, without waiting for the work that is queued there."""
    return torch.from_numpy(np.ascontiguousarray(array)).to(device, non_blocking=True)


@dataclass(frozen=True)
class Packing:
    """Says which sequence and position each row of a [rows, ...] tensor belongs to.

    A packed batch has a row for each real token and no padding. A padded one has shapes that do not depend on the data.
    """

    mask: Tensor  # [sequences, longest], true at real tokens
    positions: Tensor  # [rows]
    sequences: Tensor  # [rows], the sequence that each row belongs to
    slots: Tensor | None  # [rows], each row's place in the flattened mask; None when padded
    host_lengths: Indices  # [sequences], to plan by without reading the device; empty when padded

    @classmethod
    def packed(cls, lengths: Sequence[int] | Indices, device: torch.device) -> "Packing":
        counts = np.array(lengths, np.int64)
        mask = np.arange(counts.max()) < counts[:, None]
        sequences, positions = mask.nonzero()
        return cls(
            mask=on_device(mask, device),
            positions=on_device(positions, device),
            sequences=on_device(sequences, device),
            slots=on_device(np.flatnonzero(mask), device),
            host_lengths=counts,
        )

    @classmethod
    def padded(cls, mask: Tensor) -> "Packing":
        rows = torch.arange(mask.numel(), device=mask.device)
        return cls(mask, rows % mask.shape[1], rows // mask.shape[1], None, np.empty(0, np.int64))

    @property
    def is_packed(self) -> bool:
        return self.slots is not None

    def host_rows(self) -> tuple[Indices, Indices]:
        """Return `sequences` and `positions` on the host."""
        lengths = self.host_lengths
        sequences = np.repeat(np.arange(len(lengths)), lengths)
        return sequences, np.arange(len(sequences)) - (lengths.cumsum() - lengths)[sequences]

    def pad(self, rows: Tensor) -> Tensor:
        """Turn [rows, ...] into [sequences, longest, ...]."""
        if self.slots is not None:
            rows = rows.new_zeros(self.mask.numel(), *rows.shape[1:]).index_copy_(0, self.slots, rows)
        return rows.unflatten(0, self.mask.shape)

    def unpad(self, padded: Tensor) -> Tensor:
        """Turn [sequences, longest, ...] into [rows, ...]."""
        rows = padded.flatten(0, 1)
        return rows if self.slots is None else rows.index_select(0, self.slots)
