"""Which words go with which symbols, by IBM Model 1 (Brown et al. 1993)."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

_ROUNDS = 8
_WEAKEST = 0.004
_SMOOTHING = 0.5  # keeps a rare word from claiming whatever its few forms hold


def associations(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> dict[str, dict[str, float]]:
    """For each word, the share of its occurrences that account for each symbol. A pair is words and symbols."""
    counts = Counter(word for words, _ in pairs for word in words)
    words, symbols = ["", *counts], list(dict.fromkeys(symbol for _, listed in pairs for symbol in listed))
    word_ids, symbol_ids = ({name: id_ for id_, name in enumerate(names)} for names in (words, symbols))
    # A link is one word, or none, with one occurrence of a symbol in the same example.
    occurrences = [(["", *own], symbol) for own, listed in pairs for symbol in listed]
    links = [(word_ids[word], symbol_ids[symbol], at) for at, (own, symbol) in enumerate(occurrences) for word in own]
    if not links:
        return {}
    word_of, symbol_of, occurrence_of = np.array(links).T
    cells, cell_of = np.unique(word_of * len(symbols) + symbol_of, return_inverse=True)
    cell_words = cells // len(symbols)
    chances = np.ones(len(cells))
    for _ in range(_ROUNDS):
        shares = chances[cell_of] / np.bincount(occurrence_of, chances[cell_of])[occurrence_of]
        expected = np.bincount(cell_of, shares)
        chances = expected / (np.bincount(cell_words, expected)[cell_words] + _SMOOTHING)
    found: dict[str, dict[str, float]] = defaultdict(dict)
    for cell, total in zip(cells.tolist(), expected.tolist(), strict=True):
        word, symbol = words[cell // len(symbols)], symbols[cell % len(symbols)]
        if word and total / counts[word] >= _WEAKEST:
            found[word][symbol] = round(min(1.0, total / counts[word]), 4)
    return dict(found)
