"""Which words go with which symbols, by IBM Model 1 (Brown et al. 1993)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Pair = tuple[Sequence[str], Sequence[str]]  # words and symbols

_ROUNDS = 8
_WEAKEST = 0.004
_SMOOTHING = 0.5  # keeps a rare word from claiming whatever its few forms hold
_LINKS_AT_ONCE = 500_000


class _Links(NamedTuple):
    """Of some examples: each of their different symbols with each different word beside it, and with no word."""

    keys: NDArray[np.int64]  # the different pairs of a word and a symbol
    key_of_link: NDArray[np.int32]
    uses_of_word: NDArray[np.int16]  # for each link, in its example
    uses_of_symbol: NDArray[np.int64]  # for each symbol of each example
    links_of_symbol: NDArray[np.int64]


def associations(pairs: Sequence[Pair]) -> dict[str, dict[str, float]]:
    """For each word, the share of its occurrences that account for each symbol."""
    counts = Counter(word for words, _ in pairs for word in words)
    words, symbols = ["", *counts], list(dict.fromkeys(symbol for _, listed in pairs for symbol in listed))
    if not symbols:
        return {}
    word_ids, symbol_ids = ({name: id_ for id_, name in enumerate(names)} for names in (words, symbols))
    parts = [_links(part, word_ids, symbol_ids) for part in _in_parts(pairs)]
    cells = np.unique(np.concatenate([part.keys for part in parts]))
    cells_of_parts = [np.searchsorted(cells, part.keys) for part in parts]
    word_of, symbol_of = np.divmod(cells, len(symbols))
    chances = np.ones(len(cells))
    for _ in range(_ROUNDS):
        expected = np.zeros(len(cells))
        for part, own in zip(parts, cells_of_parts, strict=True):
            shares = chances[own][part.key_of_link] * part.uses_of_word
            totals = np.add.reduceat(shares, part.links_of_symbol.cumsum() - part.links_of_symbol)
            expected[own] += np.bincount(
                part.key_of_link, shares * (part.uses_of_symbol / totals).repeat(part.links_of_symbol)
            )
        chances = expected / (np.bincount(word_of, expected)[word_of] + _SMOOTHING)
    shares = expected / np.array([np.inf, *counts.values()])[word_of]
    kept, found = shares >= _WEAKEST, defaultdict[str, dict[str, float]](dict)
    for word, symbol, share in zip(
        word_of[kept].tolist(), symbol_of[kept].tolist(), shares[kept].tolist(), strict=True
    ):
        found[words[word]][symbols[symbol]] = round(min(1.0, share), 4)
    return dict(found)


def _in_parts(pairs: Sequence[Pair]) -> Iterator[list[tuple[Counter[str], Counter[str]]]]:
    part, links = [], 0
    for words, symbols in pairs:
        if symbols:
            part.append((Counter(["", *words]), Counter(symbols)))
            links += len(part[-1][0]) * len(part[-1][1])
        if links >= _LINKS_AT_ONCE:
            yield part
            part, links = [], 0
    if part:
        yield part


def _links(
    part: list[tuple[Counter[str], Counter[str]]], word_ids: dict[str, int], symbol_ids: dict[str, int]
) -> _Links:
    words, word_uses = np.array([(word_ids[word], uses) for own, _ in part for word, uses in own.items()]).T
    symbols, symbol_uses = np.array([(symbol_ids[one], uses) for _, own in part for one, uses in own.items()]).T
    word_counts, symbol_counts = np.array([(len(said), len(written)) for said, written in part]).T
    sizes, first_words = word_counts.repeat(symbol_counts), (word_counts.cumsum() - word_counts).repeat(symbol_counts)
    word_of_link = np.arange(sizes.sum()) + (first_words - (sizes.cumsum() - sizes)).repeat(sizes)
    keys, key_of_link = np.unique(words[word_of_link] * len(symbol_ids) + symbols.repeat(sizes), return_inverse=True)
    return _Links(keys, key_of_link.astype(np.int32), word_uses[word_of_link].astype(np.int16), symbol_uses, sizes)
