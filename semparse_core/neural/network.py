"""What the trainer and the beam search need from a network."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from types import MappingProxyType

import torch
from torch import Tensor, nn

from semparse_core.base.config import TrainingConfig
from semparse_core.data.codec import EncodedQuestion
from semparse_core.neural.batching import IGNORED, Batch, EncodedExample, Questions, pack_questions
from semparse_core.neural.beam_search import DecoderState
from semparse_core.neural.optimiser import FlatOptimiser, Optimiser

# The logit of a choice that is ruled out. It is finite, so that a row with no choice left has no NaN in its gradient.
MASKED = -1e9


class Network(nn.Module, ABC):
    # Multiples of the learning rate for its parts. `training.rate_factors` overrides them.
    rate_factors: Mapping[str, float] = MappingProxyType({})
    # Whether batches hold examples of similar length. That saves padding, but batches of mixed lengths learn faster.
    sorts_batches = False

    @abstractmethod
    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        """Return the loss, summed over the batch's real tokens.

        With `consistency`, the second half of the batch repeats the first, and their `disagreement` joins the loss.
        """

    @abstractmethod
    def start_decoding(self, questions: Questions) -> DecoderState:
        """Encode the questions, and return the state from which beam search starts."""

    def pack_questions(self, questions: Sequence[EncodedQuestion], device: torch.device) -> Questions:
        """Return a batch of questions as this network reads them."""
        return pack_questions(questions, device)

    def start_epoch(self, examples: Sequence[EncodedExample], drawn: Sequence[EncodedExample]) -> None:
        """Do the work that is quicker for a whole epoch at once. `drawn` is what the epoch trains on."""

    def length_to_sort_by(self, example: EncodedExample) -> int:
        return len(example[1])

    def in_bfloat16(self, device: torch.device) -> AbstractContextManager[object]:
        """Return the context in which the loss is computed when `training.precision` is bfloat16."""
        return torch.autocast(device.type, torch.bfloat16, cache_enabled=False)

    def optimiser(self, training: TrainingConfig, steps_taken: int) -> Optimiser:
        """Return a new optimiser for its weights."""
        return FlatOptimiser(self, training, steps_taken)

    def saved_weights(self) -> dict[str, Tensor]:
        """Return the weights to save, by name. A tied tensor appears once."""
        return dict(self.named_parameters()) | self.saved_buffers()

    def saved_buffers(self) -> dict[str, Tensor]:
        """Return the tensors that are saved with the weights, and in a snapshot, though no optimiser trains them."""
        return {}

    @torch.no_grad()
    def load_weights(self, weights: dict[str, Tensor]) -> None:
        parameters = self.saved_weights()
        needed, saved = _shapes(parameters), _shapes(weights)
        for name in sorted(needed.keys() | saved.keys()):
            if needed.get(name) != saved.get(name):
                raise ValueError(
                    f"its weights do not fit its settings, or a plug-in has changed since: {name} is "
                    f"{saved.get(name, 'missing')} in the file and {needed.get(name, 'missing')} in the network"
                )
        for name, parameter in parameters.items():
            parameter.copy_(weights[name])


def disagreement(log_probabilities: Tensor, gold: Tensor) -> Tensor:
    """Return the sum of both KL divergences between the two halves of the rows, as in R-Drop (Liang et al. 2021)."""
    first, second = log_probabilities.chunk(2)
    divergences = ((first.exp() - second.exp()) * (first - second)).sum(dim=1)
    return divergences.masked_fill(gold[: len(divergences)] == IGNORED, 0.0).sum()


def _shapes(tensors: Mapping[str, Tensor]) -> dict[str, list[int]]:
    return {name: list(tensor.shape) for name, tensor in tensors.items()}
