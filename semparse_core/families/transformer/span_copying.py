"""What helps a Transformer to copy a name of several words, none of which it has seen."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from semparse_core.data.codec import CAPITALISED, IN_CAPITALS, SHAPES, UNKNOWN, Codec
from semparse_core.neural.packing import Packing

_TYPED_IN_LOWER_CASE = 0.15  # the share of training questions that are read as if they were


class SpanCopying(nn.Module):
    hiding_rates: Tensor

    def __init__(self, source_size: int, width: int) -> None:
        super().__init__()
        self.shapes = nn.Embedding(SHAPES, width)
        self.read = nn.Linear(width, width, bias=False)
        nn.init.normal_(self.shapes.weight, std=0.5)
        self.register_buffer("hiding_rates", torch.zeros(source_size), persistent=False)

    def hide_rare_words(self, codec: Codec, questions: Sequence[str]) -> None:
        """A word that training has once is hidden half the time, since new questions are full of its like."""
        counts = Counter(id_ // SHAPES for question in questions for id_ in codec.encode_question(question).ids)
        self.hiding_rates[list(counts)] = 1 / (1 + torch.tensor(list(counts.values())))

    def embedded_shapes(self, shapes: Tensor, packing: Packing) -> Tensor:
        if self.training:
            is_lowered = torch.rand(len(packing.mask), device=shapes.device) < _TYPED_IN_LOWER_CASE
            has_capitals = (shapes == CAPITALISED) | (shapes == IN_CAPITALS)
            shapes = shapes.masked_fill(is_lowered[packing.sequences] & has_capitals, 0)
        return self.shapes(shapes)


def copied_from(previous: Tensor, copy_ids: Tensor, readings: Tensor) -> Tensor:
    """The selective read of Gu et al. (2016): for each token, the encoder's reading of the word that it repeats.

    The arguments are [sequences, tokens], [sequences, words] and [sequences, words, width].
    """
    is_same = ((previous[:, :, None] == copy_ids[:, None]) & (copy_ids != UNKNOWN)[:, None]).to(readings.dtype)
    return (is_same / is_same.sum(dim=2, keepdim=True).clamp(min=1)) @ readings
