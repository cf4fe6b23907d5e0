"""Links words to symbols, by two hidden Markov models that learn to agree (Liang et al. 2006).

One model writes a question's words from its form's symbols, and the other writes the symbols from the words.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Pair = tuple[Sequence[str], Sequence[str]]  # words and symbols
Link = tuple[int, int]  # the places of a word and of a symbol
Floats = NDArray[np.floating]
Ids = NDArray[np.integer]
Flags = NDArray[np.bool_]

_ROUNDS, _ROUNDS_WITHOUT_ORDER = 9, 4
_UNLINKED = 0.3  # the chance that an item comes from nothing on the other side
_SMOOTHING = 0.3  # keeps a rare item from claiming whatever its few examples hold
_FARTHEST_JUMP = 5  # all longer ones count as one kind
_SAME_SPELLING, _SAME_STEM, _STEM_LETTERS = 100.0, 5.0, 4
_LEAST_AGREEMENT = 0.4  # between the two models, for a link
_LEAST_TELLING = 0.2  # how surely a word must foretell a symbol to be linked to it, unless they are spelt alike
_TELLING = 0.7  # a word that foretells a symbol so surely belongs to it, even if another word says it too
_SURE_SHARE = 0.85
_BATCH_SIZE = 256


@dataclass(frozen=True)
class _Batch:
    """Examples of about one length, padded with the id 0. A cell is a word and a symbol that share an example."""

    rows: list[int]
    words: Ids  # [examples, words]
    symbols: Ids  # [examples, symbols]
    cells: Ids  # [examples, words, symbols]: the id of each word's and symbol's cell


class _Direction:
    """One of the two models. It writes the items of one side, each from a state, which is an item of the other side."""

    def __init__(self, item_of_cell: Ids, state_of_cell: Ids, likeness: Floats) -> None:
        self._state_of_cell, self._likeness = state_of_cell, likeness
        items = int(item_of_cell.max()) + 1
        self._emissions, self._from_nothing = likeness / items, np.full(items, 1 / items, np.float32)
        self._jumps = np.ones(2 * _FARTHEST_JUMP + 1, np.float32)
        self._unlinked_counts, self._jump_counts = np.zeros(items), np.zeros(len(self._jumps))

    def posteriors(self, items: Ids, states: Ids, cells: Ids) -> Floats:
        """Return the chance of each link, as [examples, items, states], and add to the counts for `learn`.

        This is the forward-backward algorithm. An unlinked item keeps the state as it is.
        """
        # State 0 is the start, and emits nothing.
        emitted = np.pad(self._emissions[cells] * (1 - _UNLINKED), ((0, 0), (0, 0), (1, 0)))
        skipped = np.where(items > 0, self._from_nothing[items] * _UNLINKED, 1)[:, :, None]
        places = np.arange(emitted.shape[2])
        jump_kinds = np.clip(places[None] - places[:, None], -_FARTHEST_JUMP, _FARTHEST_JUMP) + _FARTHEST_JUMP
        moves = self._jumps[jump_kinds]
        totals = np.pad(states > 0, ((0, 0), (1, 0))) @ moves.T
        forward = np.zeros_like(totals)
        forward[:, 0] = 1
        leaving, linked, scales = [], np.empty_like(emitted), []
        for step in range(items.shape[1]):
            leaving.append(forward / totals)
            linked[:, step] = leaving[step] @ moves * emitted[:, step]
            forward = linked[:, step] + forward * skipped[:, step]
            scales.append(forward.sum(axis=1, keepdims=True))
            forward /= scales[step]
        backward, moved = np.ones_like(forward), np.zeros_like(moves)
        for step in reversed(range(items.shape[1])):
            backward /= scales[step]
            linked[:, step] *= backward
            arriving = emitted[:, step] * backward
            moved += leaving[step].T @ arriving
            backward = arriving @ moves.T / totals + backward * skipped[:, step]
        unlinked = (1 - linked.sum(axis=2)).clip(0) * (items > 0)
        self._unlinked_counts += np.bincount(items.ravel(), unlinked.ravel(), len(self._unlinked_counts))
        self._jump_counts += np.bincount(jump_kinds.ravel(), (moved * moves).ravel(), len(self._jumps))
        return linked[:, :, 1:]

    def learn(self, links_of_cell: Floats, with_order: bool) -> None:
        """Re-estimate the model from the expected links of each cell, which is the M step of EM."""
        totals = np.bincount(self._state_of_cell, links_of_cell)[self._state_of_cell] + _SMOOTHING
        self._emissions = ((links_of_cell + 1e-6) / totals * self._likeness).astype(np.float32)
        self._from_nothing = ((self._unlinked_counts + 1e-3) / (self._unlinked_counts.sum() + 1)).astype(np.float32)
        if with_order:
            self._jump_counts[[0, -1]] /= _FARTHEST_JUMP  # each stands for several lengths
            self._jumps = (self._jump_counts / (self._jump_counts.sum() + 1) + 0.02).astype(np.float32)
        self._unlinked_counts[:], self._jump_counts[:] = 0, 0


def align(pairs: Sequence[Pair], spelling: Callable[[str], str]) -> list[list[Link]]:
    """Return the links of each pair, of which no side may be empty.

    A word is likelier to go with a symbol whose `spelling` it is, or begins as.
    """
    words, symbols = (["", *dict.fromkeys(item for pair in pairs for item in pair[side])] for side in (0, 1))
    batches, word_of_cell, symbol_of_cell = _batches(pairs, words, symbols)
    spelt = [*words, *map(spelling, symbols)]
    foretells_symbol, foretells_word = _dependence(batches, word_of_cell, symbol_of_cell)
    # Without this, words and symbols that are merely common pair up.
    likeness = (np.maximum(foretells_symbol, foretells_word).clip(0.03) ** 2).astype(np.float32)
    for texts, factor in (([text[:_STEM_LETTERS] for text in spelt], _SAME_STEM), (spelt, _SAME_SPELLING)):
        numbers = {text: number for number, text in enumerate(texts)}
        kinds = np.array([numbers[text] for text in texts])
        likeness[kinds[word_of_cell] == kinds[len(words) + symbol_of_cell]] = factor
    likeness[(word_of_cell == 0) | (symbol_of_cell == 0)] = 0
    is_alike = likeness >= _SAME_STEM
    of_words = _Direction(word_of_cell, symbol_of_cell, likeness)
    of_symbols = _Direction(symbol_of_cell, word_of_cell, likeness)

    def agreement(batch: _Batch) -> Floats:
        from_symbols = of_words.posteriors(batch.words, batch.symbols, batch.cells)
        from_words = of_symbols.posteriors(batch.symbols, batch.words, batch.cells.transpose(0, 2, 1))
        agreed: Floats = np.sqrt(from_symbols * from_words.transpose(0, 2, 1))
        return agreed

    for number in range(1, _ROUNDS + 1):
        counts = np.zeros(len(likeness))
        for batch in batches:
            np.add.at(counts, batch.cells.ravel(), agreement(batch).ravel().astype(float))
        for direction in (of_words, of_symbols):
            direction.learn(counts, with_order=number >= _ROUNDS_WITHOUT_ORDER)
    links: list[list[Link]] = [[] for _ in pairs]
    for batch in batches:
        is_linked = _linked(agreement(batch), foretells_symbol[batch.cells], is_alike[batch.cells])
        for row, word, symbol in np.argwhere(is_linked).tolist():
            links[batch.rows[row]].append((word, symbol))
    return links


def _linked(agreement: Floats, telling: Floats, is_alike: Flags) -> Flags:
    """Decide which words and symbols are linked. Each array is [examples, words, symbols]."""
    is_linked = (agreement > _LEAST_AGREEMENT) & ((telling >= _LEAST_TELLING) | is_alike)
    # A word that is left without a link gets the one symbol that it surely foretells.
    is_surest = (telling >= _TELLING) & (telling == telling.max(axis=2, keepdims=True))
    has_one_surest = is_surest.sum(axis=2, keepdims=True) == 1
    linked: Flags = is_linked | (is_surest & has_one_surest & ~is_linked.any(axis=2, keepdims=True))
    return linked


def _dependence(batches: list[_Batch], word_of_cell: Ids, symbol_of_cell: Ids) -> tuple[Floats, Floats]:
    """Return for each cell how much of the doubt about its symbol the word removes, and the other way round."""

    def examples_with(ids: list[Ids]) -> Ids:
        """Count the examples that have each id."""
        ordered = [np.sort(of_batch.reshape(len(of_batch), -1)) for of_batch in ids]
        return np.bincount(np.concatenate([of_batch[np.diff(of_batch, prepend=-1) > 0] for of_batch in ordered]))

    total = sum(len(batch.rows) for batch in batches)
    both = examples_with([batch.cells for batch in batches]) * ((word_of_cell > 0) & (symbol_of_cell > 0))
    words = examples_with([batch.words for batch in batches])[word_of_cell]
    symbols = examples_with([batch.symbols for batch in batches])[symbol_of_cell]
    excess = both - words * symbols / total
    # What nearly every example has leaves little doubt, and removing that little says nothing.
    doubt_of_symbols, doubt_of_words = (1 - _SURE_SHARE * counts / total for counts in (symbols, words))
    return excess / ((words + 1) * doubt_of_symbols), excess / ((symbols + 1) * doubt_of_words)


def _batches(pairs: Sequence[Pair], words: list[str], symbols: list[str]) -> tuple[list[_Batch], Ids, Ids]:
    """Return the batches, and the word and the symbol of each cell."""
    word_ids, symbol_ids = ({name: id_ for id_, name in enumerate(names)} for names in (words, symbols))
    order = sorted(range(len(pairs)), key=lambda row: (len(pairs[row][1]) // 4, len(pairs[row][0])))
    padded = []
    for start in range(0, len(order), _BATCH_SIZE):
        rows = order[start : start + _BATCH_SIZE]
        said = _padded([[word_ids[word] for word in pairs[row][0]] for row in rows])
        written = _padded([[symbol_ids[symbol] for symbol in pairs[row][1]] for row in rows])
        keys, cells = np.unique(said[:, :, None] * len(symbols) + written[:, None], return_inverse=True)
        padded.append((rows, said, written, keys, cells.astype(np.int32).reshape(len(rows), said.shape[1], -1)))
    all_keys = np.unique(np.concatenate([keys for *_, keys, _ in padded]))
    batches = [
        _Batch(rows, said, written, np.searchsorted(all_keys, keys).astype(np.int32)[cells])
        for rows, said, written, keys, cells in padded
    ]
    return batches, all_keys // len(symbols), all_keys % len(symbols)


def _padded(sequences: list[list[int]]) -> Ids:
    longest = max(map(len, sequences))
    return np.array([[*sequence, *[0] * (longest - len(sequence))] for sequence in sequences], np.int64)
