"""Learns which words go with which symbols, by IBM Model 1 (Brown et al. 1993)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Pair = tuple[Sequence[str], Sequence[str]]  # words and symbols
_Counts = tuple[Counter[str], Counter[str]]  # of one example's words and symbols

_ROUNDS = 8
_WEAKEST = 0.004  # the smallest share that is reported
_SMOOTHING = 0.5  # keeps a rare word from claiming whatever its few forms hold
_LINKS_AT_ONCE = 500_000


class _Links(NamedTuple):
    """The possible alignments in a batch of examples.

    Each different symbol of an example has a link to each different word of it, and one to the empty word.
    """

    keys: NDArray[np.int64]  # the different pairs of a word and a symbol
    key_of_link: NDArray[np.int32]
    uses_of_word: NDArray[np.int16]  # for each link, in its example
    uses_of_symbol: NDArray[np.int64]  # for each symbol of each example
    links_of_symbol: NDArray[np.int64]


def associations(pairs: Sequence[Pair]) -> dict[str, dict[str, float]]:
    """Return, for each word, the share of its occurrences that account for each symbol."""
    word_counts = Counter(word for words, _ in pairs for word in words)
    words = ["", *word_counts]
    symbols = list(dict.fromkeys(symbol for _, form_symbols in pairs for symbol in form_symbols))
    if not symbols:
        return {}
    word_ids = {word: id_ for id_, word in enumerate(words)}
    symbol_ids = {symbol: id_ for id_, symbol in enumerate(symbols)}
    batches = [_links(batch, word_ids, symbol_ids) for batch in _in_batches(pairs)]

    # The table of words by symbols is sparse. It has a cell for each pair that some example has.
    cells = np.unique(np.concatenate([batch.keys for batch in batches]))
    cells_of_batches = [np.searchsorted(cells, batch.keys) for batch in batches]
    word_of_cell, symbol_of_cell = np.divmod(cells, len(symbols))
    probabilities = np.ones(len(cells))
    for _ in range(_ROUNDS):
        expected = np.zeros(len(cells))
        for batch, batch_cells in zip(batches, cells_of_batches, strict=True):
            expected[batch_cells] += _expected_counts(batch, probabilities[batch_cells])
        probabilities = expected / (np.bincount(word_of_cell, expected)[word_of_cell] + _SMOOTHING)

    shares = expected / np.array([np.inf, *word_counts.values()])[word_of_cell]
    kept = shares >= _WEAKEST
    kept_cells = zip(word_of_cell[kept].tolist(), symbol_of_cell[kept].tolist(), shares[kept].tolist(), strict=True)
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for word, symbol, share in kept_cells:
        found[words[word]][symbols[symbol]] = round(min(1.0, share), 4)
    return dict(found)


def _expected_counts(links: _Links, probabilities: NDArray[np.float64]) -> NDArray[Any]:
    """Share each use of a symbol among its example's words, and add up the shares for each key. This is the E-step."""
    weights = probabilities[links.key_of_link] * links.uses_of_word
    first_links = links.links_of_symbol.cumsum() - links.links_of_symbol
    totals = np.add.reduceat(weights, first_links)
    shares = weights * (links.uses_of_symbol / totals).repeat(links.links_of_symbol)
    return np.bincount(links.key_of_link, shares)


def _in_batches(pairs: Sequence[Pair]) -> Iterator[list[_Counts]]:
    """Count each example's words and symbols, and yield the examples in batches, which bounds the memory in use."""
    batch, links = [], 0
    for words, symbols in pairs:
        if symbols:
            batch.append((Counter(["", *words]), Counter(symbols)))
            links += len(batch[-1][0]) * len(batch[-1][1])
        if links >= _LINKS_AT_ONCE:
            yield batch
            batch, links = [], 0
    if batch:
        yield batch


def _links(batch: list[_Counts], word_ids: dict[str, int], symbol_ids: dict[str, int]) -> _Links:
    word_rows = [(word_ids[word], uses) for words, _ in batch for word, uses in words.items()]
    symbol_rows = [(symbol_ids[symbol], uses) for _, symbols in batch for symbol, uses in symbols.items()]
    words, word_uses = np.array(word_rows).T
    symbols, symbol_uses = np.array(symbol_rows).T
    words_in_example, symbols_in_example = np.array([(len(words), len(symbols)) for words, symbols in batch]).T

    # A symbol's links stand together, in the order of its example's words.
    links_of_symbol = words_in_example.repeat(symbols_in_example)
    first_words = (words_in_example.cumsum() - words_in_example).repeat(symbols_in_example)
    first_links = links_of_symbol.cumsum() - links_of_symbol
    word_of_link = np.arange(links_of_symbol.sum()) + (first_words - first_links).repeat(links_of_symbol)
    link_keys = words[word_of_link] * len(symbol_ids) + symbols.repeat(links_of_symbol)
    keys, key_of_link = np.unique(link_keys, return_inverse=True)
    uses_of_word = word_uses[word_of_link].astype(np.int16)
    return _Links(keys, key_of_link.astype(np.int32), uses_of_word, symbol_uses, links_of_symbol)
