"""What the trainer and the beam search need from a network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from types import MappingProxyType
from typing import ClassVar

import torch
from torch import Tensor, nn

from semparse_core.neural.batching import IGNORED, Batch, Questions
from semparse_core.neural.beam_search import DecoderState


class Network(nn.Module, ABC):
    uses_kernels: ClassVar[bool] = True  # for its large products on a CPU, where they then stand in for autocast
    rate_factors: Mapping[str, float] = MappingProxyType({})  # its own, under those of `training.rate_factors`

    @abstractmethod
    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        """Summed over the batch's real tokens. With `consistency`, the batch's second half repeats its first."""

    @abstractmethod
    def start_decoding(self, questions: Questions) -> DecoderState: ...

    def saved_weights(self) -> dict[str, Tensor]:
        """A shared tensor is listed once."""
        return dict(self.named_parameters())

    @torch.no_grad()
    def load_weights(self, weights: dict[str, Tensor]) -> None:
        parameters = self.saved_weights()
        if {name: one.shape for name, one in parameters.items()} != {name: one.shape for name, one in weights.items()}:
            raise ValueError("its weights do not fit its settings")
        for name, parameter in parameters.items():
            parameter.copy_(weights[name])


def disagreement(log_probabilities: Tensor, gold: Tensor) -> Tensor:
    """The sum of both KL divergences between the two halves of the rows, as in R-Drop (Liang et al. 2021)."""
    first, second = log_probabilities.chunk(2)
    each = ((first.exp() - second.exp()) * (first - second)).sum(dim=1)
    return each.masked_fill(gold[: len(each)] == IGNORED, 0.0).sum()
