"""What can stand where: fillers that share some of their contexts are likely to share the others."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from random import Random
from typing import Any, Generic, TypeVar

import numpy as np

from semparse_core.augment.recombination.alignment import Floats

Filler = TypeVar("Filler", bound=Hashable)
Context = TypeVar("Context", bound=Hashable)

_BY_ANALOGY = 0.5  # the share of a filler's uses that go to the contexts of fillers like it
_DRAWN_AT_ONCE = 32


class Affinity(Generic[Filler, Context]):
    """Counts how often each filler is used in each context."""

    def __init__(self, uses: Sequence[tuple[Filler, Context]]) -> None:
        from scipy.sparse import coo_array  # slow to import

        self.fillers = list(dict.fromkeys(filler for filler, _ in uses))
        contexts = dict.fromkeys(context for _, context in uses)
        self._columns = {context: column for column, context in enumerate(contexts)}
        rows = {filler: row for row, filler in enumerate(self.fillers)}
        cells = [rows[filler] for filler, _ in uses], [self._columns[context] for _, context in uses]
        self._counts = coo_array((np.ones(len(uses)), cells)).tocsc()
        self.uses_of_fillers: Floats = self._counts.sum(axis=1)
        self._uses_of_contexts: Floats = self._counts.sum(axis=0)

    def uses_of(self, context: Context) -> float:
        return float(self._uses_of_contexts[self._columns[context]])

    def seen(self, context: Context) -> Floats:
        """Return for each filler the share of its uses that are in this context."""
        column, shares = self._columns[context], np.zeros(len(self.fillers))
        cells = slice(*self._counts.indptr[column : column + 2])
        shares[self._counts.indices[cells]] = self._counts.data[cells]
        return shares / self.uses_of_fillers

    def expected(self, context: Context) -> Floats:
        """Return for each filler the share of its uses that should go to this context.

        That is the share that was seen, smoothed with the shares of the fillers that have other contexts in common
        with it.
        """
        seen = self.seen(context)
        mean_by_context = self._by_context @ seen / self._uses_of_contexts
        by_analogy: Floats = self._counts @ mean_by_context / self.uses_of_fillers
        return (1 - _BY_ANALOGY) * seen + _BY_ANALOGY * by_analogy

    @cached_property
    def _by_context(self) -> Any:
        return self._counts.T


class Urns(Generic[Filler, Context]):
    """Draws fillers for contexts. It draws ahead, since keeping every context's weights would take much memory."""

    def __init__(self, fillers: Sequence[Filler], weights: Callable[[Context], Floats], generator: Random) -> None:
        self._fillers, self._weights = fillers, weights
        self._generator = np.random.default_rng(generator.getrandbits(64))
        self._drawn: dict[Context, list[Filler | None]] = {}

    def draw(self, context: Context) -> Filler | None:
        """Return a random filler for the context, or None if none fits it."""
        if not self._drawn.get(context):
            totals = self._weights(context).cumsum()
            rows = np.searchsorted(totals, self._generator.random(_DRAWN_AT_ONCE) * totals[-1], side="right")
            self._drawn[context] = [self._fillers[row] if totals[-1] else None for row in rows.tolist()]
        return self._drawn[context].pop()
