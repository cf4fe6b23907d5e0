"""The parts that help a Transformer to copy a name of several words, none of which it has seen."""

from collections import Counter
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from semparse_core.data.codec import CAPITALISED, IN_CAPITALS, SHAPES, UNKNOWN, Codec
from semparse_core.neural.batching import Questions
from semparse_core.neural.packing import Packing

_LOWER_CASED_SHARE = 0.15  # of the training questions, which are read as if they were typed in lower case


class SpanCopying(nn.Module):
    """Tells the encoder each word's shape, such as its capitals, and the decoder which word it has just copied."""

    dropout_rates: Tensor  # for each word, on top of `model.word_dropout`

    def __init__(self, source_size: int, width: int) -> None:
        super().__init__()
        self.shapes = nn.Embedding(SHAPES, width)
        self.read = nn.Linear(width, width, bias=False)
        nn.init.normal_(self.shapes.weight, std=0.5)
        self.register_buffer("dropout_rates", torch.zeros(source_size), persistent=False)

    def fit_dropout_rates(self, codec: Codec, questions: Sequence[str]) -> None:
        """Make rare words drop out more often, since new questions are full of unseen ones.

        A word that occurs once is dropped half the time.
        """
        counts = Counter(id_ // SHAPES for question in questions for id_ in codec.encode_question(question).ids)
        self.dropout_rates[list(counts)] = 1 / (1 + torch.tensor(list(counts.values())))

    def embed_shapes(self, shapes: Tensor, packing: Packing) -> Tensor:
        if self.training:
            is_lower_cased = torch.rand(len(packing.mask), device=shapes.device) < _LOWER_CASED_SHARE
            has_capitals = (shapes == CAPITALISED) | (shapes == IN_CAPITALS)
            shapes = shapes.masked_fill(is_lower_cased[packing.sequences] & has_capitals, 0)
        return self.shapes(shapes)

    def copyable_words(self, questions: Questions, memory: Tensor) -> Tensor:
        """Return what the decoder is told of each word once it has copied it, as [questions, longest, width]."""
        return questions.packing.pad(self.read(memory))


def selective_read(previous: Tensor, copy_ids: Tensor, words: Tensor) -> Tensor:
    """Return, for each token, the mean vector of the question's words that it repeats (Gu et al. 2016).

    The arguments are [sequences, tokens], [sequences, words] and [sequences, words, width].
    """
    repeats = ((previous[:, :, None] == copy_ids[:, None]) & (copy_ids != UNKNOWN)[:, None]).to(words.dtype)
    return (repeats / repeats.sum(dim=2, keepdim=True).clamp(min=1)) @ words
