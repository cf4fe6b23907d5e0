"""The opening design: a search's first trials, chosen so that each key's effect can be told from the others'.

Each key has a few levels, which are its values or equal slices of a long range. A new trial takes one of each key's
least used levels, so the counts stay within one of each other at any length. Among the many ways to do so, it takes
the one that leaves the keys least correlated at the opening's end. The rest of the opening is planned afresh from the
history for each trial, so nothing is stored, and the design makes up for trials that it did not choose.

A conditional key has no level in a trial that does not search it, so it is balanced among the trials that do.
"""

import math
import random
from bisect import bisect_right
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from orchestrator.study.space import (
    Conditions,
    Dimension,
    Params,
    Range,
    Space,
    Value,
    active,
    holds,
    parent_keys,
    size,
    space_size,
    value_at,
)

_FEWEST_TRIALS, _MOST_TRIALS = 6, 24
_SPARE_TRIALS = 2  # beyond one for each coefficient of a linear fit: one for its mean, and one for its error
_MOST_UNSLICED_VALUES = 12
_PLANS = 256  # the number of ways to finish the opening that are compared
_UNBALANCED_PLANS = 32  # of those, the ones that start anywhere, in case every balanced setting has been tried
_CURVATURE_WEIGHT = 0.5  # how much a number's levels count as mere categories, beside its linear trend
_EARLY_WEIGHT = 0.1  # how much the correlations count before the opening's end, where a short search stops
_OVERLAP_COST = 1e6  # above any similarity of two trials
_FEWEST_SLICES = 2
_MOST_DISJOINT_OPENINGS = 8  # in a grid that holds more, they seldom overlap anyway
_NO_LEVEL = -1

Plans = NDArray[np.int64]  # a level for each plan, trial and key


class Opening:
    """The opening design of a space, given the settings that trials have had so far, in any state.

    A failed trial counts as tried. Otherwise a value that always fails would be chosen again and again.
    The settings that other data sets try `elsewhere` are avoided, as far as the balance allows.
    """

    def __init__(
        self, space: Space, conditions: Conditions, tried: Sequence[Params], elsewhere: Sequence[Params] = ()
    ) -> None:
        self._space = space
        self._conditions = conditions
        self._tried = list({frozenset(params.items()): params for params in tried}.values())
        self.length = opening_length(space, conditions)
        self._levels: dict[str, _Levels] = {}  # of each key that varies, with the parents before their conditional keys
        for key in sorted(space, key=lambda key: len(conditions.get(key, {}))):
            if size(space[key]) > 1:
                self._levels[key] = _Levels(space[key], _level_count(key, space, conditions, self.length))
        self._history = self._as_levels(self._tried)
        self._elsewhere = self._as_levels(elsewhere)

    @property
    def is_complete(self) -> bool:
        """Whether it has had its length, and every level a trial. A space that is widened opens again.

        It does not wait without end for the levels of a conditional key, which few trials may search.
        """
        trials = len(self._tried)
        for (key, levels), column in zip(self._levels.items(), self._history.T, strict=True):
            is_awaited = key not in self._conditions or trials < _MOST_TRIALS
            if is_awaited and not set(column) >= set(range(levels.count)):
                return False
        return trials >= self.length

    def proposals(self, fixed: Params, rng: random.Random) -> Iterator[Params]:
        """Yield settings that include `fixed` for the next trial, the best first. Some may have been tried."""
        plans = self._plans(fixed, np.random.default_rng(rng.getrandbits(32)))
        next_trial = len(self._history)
        overlap = _matches(plans[:, next_trial:], self._elsewhere).sum(axis=1)
        # The last criterion decides first: balance, then no repeated setting, then no overlap, then correlation.
        ranking = np.lexsort((self._correlation(plans), overlap, _repeats(plans, next_trial), self._imbalance(plans)))
        only_values = {key: value_at(self._space[key], 0) for key in self._space if key not in self._levels}
        for plan in plans[ranking]:
            chosen = zip(self._levels.items(), plan[next_trial].tolist(), strict=True)
            drawn = {key: levels.draw(level, self._values_of(key), rng) for (key, levels), level in chosen}
            yield active(only_values | drawn | fixed, self._conditions)

    def _as_levels(self, trials: Sequence[Params]) -> NDArray[np.int64]:
        rows = [
            [levels.level_of(params[key]) if key in params else _NO_LEVEL for key, levels in self._levels.items()]
            for params in trials
        ]
        return np.array(rows, np.int64).reshape(len(rows), len(self._levels))

    def _values_of(self, key: str) -> list[Value]:
        return [params[key] for params in self._tried if key in params]

    def _is_searched(self, key: str, rows: NDArray[np.int64]) -> NDArray[np.bool_]:
        """For each row of levels, return whether its trial searches the key."""
        is_searched = np.ones(len(rows), bool)
        for parent, values in self._conditions.get(key, {}).items():
            wanted_levels = [self._levels[parent].level_of(value) for value in values]
            is_searched &= np.isin(rows[:, list(self._levels).index(parent)], wanted_levels)
        return is_searched

    def _plans(self, fixed: Params, rng: np.random.Generator) -> Plans:
        """Return many ways to go on from the history to the opening's end, or to its next multiple.

        Each key in turn takes the least used level that makes its trial least like the earlier ones. Noise, of
        which each plan has its own amount, makes the plans differ.
        """
        next_trial = len(self._history)
        most_trials = max(space_size(self._space, self._conditions), next_trial + 1)
        end = int(min((next_trial // self.length + 1) * self.length, most_trials))
        plans = np.full((_PLANS, end, len(self._levels)), _NO_LEVEL)
        plans[:, :next_trial] = self._history
        noise = rng.uniform(0.01, 2, (_PLANS, 1))
        for trial in range(next_trial, end):
            trial_similarity = np.ones((_PLANS, trial))  # to each earlier trial, in the keys that are chosen so far
            for column, (key, levels) in enumerate(self._levels.items()):
                earlier = plans[:, :trial, column]
                uses = earlier[:, :, None] == np.arange(levels.count)
                cost = np.einsum("pt,ptl->pl", trial_similarity, levels.similarity[earlier, :-1])
                cost += noise * rng.gumbel(size=cost.shape)
                if column == len(self._levels) - 1:  # the last key settles whether the trial is one from elsewhere
                    options = np.repeat(plans[:, trial, None], levels.count, axis=1)
                    options[:, :, column] = np.arange(levels.count)
                    cost += _OVERLAP_COST * _matches(options, self._elsewhere)
                counts = uses.sum(axis=1)
                cost[counts > counts.min(axis=1, keepdims=True)] = math.inf
                chosen = cost.argmin(axis=1)
                if trial == next_trial and key in fixed:
                    chosen[:] = levels.level_of(fixed[key])
                elif trial == next_trial:
                    chosen[:_UNBALANCED_PLANS] = rng.integers(levels.count, size=_UNBALANCED_PLANS)
                chosen[~self._is_searched(key, plans[:, trial])] = _NO_LEVEL
                plans[:, trial, column] = chosen
                trial_similarity += levels.similarity[earlier, chosen[:, None]]
        return plans

    def _imbalance(self, plans: Plans) -> NDArray[np.int64]:
        """For each plan, count how much more often its next trial's levels have been used than the least used."""
        imbalance = np.zeros(len(plans), np.int64)
        for column, levels in enumerate(self._levels.values()):
            counts = (self._history[:, column, None] == np.arange(levels.count)).sum(axis=0)
            imbalance += np.append(counts - counts.min(), 0)[plans[:, len(self._history), column]]
        return imbalance

    def _correlation(self, plans: Plans) -> NDArray[np.float64]:
        """For each plan, sum the squared covariances of all pairs of keys, and of each key with a constant.

        That equals a sum over pairs of trials, of the products of their similarities in the two keys.
        """
        trials = plans.shape[1]
        planned = np.arange(len(self._history), trials)  # pairs of earlier trials are the same in every plan
        trial_similarity = np.ones((len(plans), len(planned), trials))
        products = np.zeros_like(trial_similarity)
        for column, levels in enumerate(self._levels.values()):
            similarity = levels.similarity[plans[:, planned[0] :, None, column], plans[:, None, :, column]]
            products += trial_similarity * similarity
            trial_similarity += similarity
        trial, other = planned[:, None], np.arange(trials)
        # A pair of different trials counts twice, as (a, b) and (b, a), and a little more the earlier it is complete.
        weights = (other == trial) + 2 * (other < trial) * (1 + _EARLY_WEIGHT * (trials - 1 - trial) / trials)
        return (products * weights).sum(axis=(1, 2))


def opening_length(space: Space, conditions: Conditions) -> int:
    """Return the number of trials in the opening.

    It is enough to fit every key's effect and to try every value of a short list. It is a little longer if more
    keys' values then come out even.
    """
    varied = {key: dimension for key, dimension in space.items() if size(dimension) > 1}
    needs = [_FEWEST_TRIALS, sum(map(_coefficients, varied.values())) + _SPARE_TRIALS]
    counts = {key: int(size(varied[key])) for key in varied if not _is_sliced(key, space, conditions)}
    for count in set(counts.values()):
        # Such keys go through their values in step, and each pass fits count - 1 coefficients.
        coefficients = sum(_coefficients(varied[key]) for key in counts if counts[key] == count)
        needs.append(count * math.ceil(coefficients / (count - 1)))
    for key in varied.keys() & conditions.keys():
        needs.append(round(counts.get(key, _FEWEST_SLICES) / _searched_share(key, space, conditions)))

    shortest = min(max(needs), _MOST_TRIALS)
    lengths = range(shortest, min(shortest + _FEWEST_TRIALS, _MOST_TRIALS) + 1)
    most_even = max(lengths, key=lambda length: sum(length % count == 0 for count in counts.values()))
    return int(min(most_even, space_size(space, conditions)))


def disjoint_opening_count(space: Space, conditions: Conditions) -> int:
    """Return how many openings can share out the space between them, or 1 if it is too large for that to matter."""
    openings = space_size(space, conditions) / opening_length(space, conditions)
    return int(openings) if openings <= _MOST_DISJOINT_OPENINGS else 1


def _level_count(key: str, space: Space, conditions: Conditions, length: int) -> int:
    """Return the key's number of values, or if it is sliced, the number of the opening's trials that search it."""
    if not _is_sliced(key, space, conditions):
        return int(size(space[key]))
    slices = max(_FEWEST_SLICES, round(length * _searched_share(key, space, conditions)))
    return int(min(slices, size(space[key])))


def _searched_share(key: str, space: Space, conditions: Conditions) -> float:
    """Return the share of balanced trials that search the key."""
    return math.prod(len(values) / size(space[parent]) for parent, values in conditions.get(key, {}).items())


class _Levels:
    """The levels of one key: each of its values, or `count` slices of its numbers if it has more."""

    def __init__(self, dimension: Dimension, count: int) -> None:
        is_ordered = _is_ordered(dimension)
        self._dimension = sorted(dimension, key=_number) if is_ordered and isinstance(dimension, list) else dimension
        self.count = count
        self._edges = _edges(self._dimension, self.count)
        self.similarity = _similarity(self.count, is_ordered)

    def level_of(self, value: Value) -> int:
        dimension = self._dimension
        if not holds(dimension, value):
            return _NO_LEVEL
        if isinstance(dimension, list):
            place: float = dimension.index(value)
        elif math.isinf(size(dimension)):
            place = _number(value)
        else:
            place = round((_number(value) - dimension.min) / (dimension.step or 1))
        return min(bisect_right(self._edges, place), self.count) - 1

    def draw(self, level: int, taken: Sequence[Value], rng: random.Random) -> Value:
        """Return a value of the level, if possible one that is not `taken`."""
        level %= self.count
        dimension, low, high = self._dimension, self._edges[level], self._edges[level + 1]
        if isinstance(dimension, Range) and math.isinf(size(dimension)):
            return _between(low, high, rng.uniform(0.1, 0.9), dimension.log)  # so that rounding keeps it in its slice
        indices = range(int(low), int(high))
        values = [value_at(dimension, index) for index in rng.sample(indices, min(len(indices), len(taken) + 1))]
        return min(values, key=taken.count)


def _edges(dimension: Dimension, count: int) -> list[float]:
    """Return where each level starts and the last ends: as numbers in a continuous range, and otherwise as indices."""
    shares = [level / count for level in range(count + 1)]
    if isinstance(dimension, Range) and math.isinf(size(dimension)):
        return [dimension.min, *(_between(dimension.min, dimension.max, share, dimension.log) for share in shares[1:])]
    values = int(size(dimension))
    if isinstance(dimension, Range) and dimension.log and count < values:
        ideal = [_between(dimension.min, dimension.max + 1, share, log=True) - dimension.min for share in shares]
    else:
        ideal = [share * values for share in shares]
    edges: list[float] = [0]
    for edge in ideal[1:]:
        edges.append(max(round(edge), edges[-1] + 1))
    return edges


def _similarity(count: int, is_ordered: bool) -> NDArray[np.float64]:
    """Return how alike each two levels are, with a mean of zero. A last row and column of zeros stand for no level."""
    similarity = (count * np.eye(count) - 1) / (count - 1)
    if is_ordered:
        places = np.arange(count) - (count - 1) / 2
        trend = np.outer(places, places) / places.var()
        similarity = (trend + _CURVATURE_WEIGHT * similarity) / (1 + _CURVATURE_WEIGHT)
    return np.pad(similarity, (0, 1))


def _repeats(plans: Plans, next_trial: int) -> NDArray[np.int64]:
    """For each plan, count the planned trials that have all the levels of an earlier one."""
    is_same = (plans[:, next_trial:, None] == plans[:, None]).all(axis=-1)
    return (is_same.argmax(axis=-1) < np.arange(next_trial, plans.shape[1])).sum(axis=1)


def _matches(plans: Plans, others: NDArray[np.int64]) -> NDArray[np.bool_]:
    """For each trial of each plan, return whether it has all the levels of one of the `others`."""
    return np.asarray((plans[:, :, None] == others).all(axis=-1).any(axis=-1))


def _coefficients(dimension: Dimension) -> int:
    """Return how many numbers describe a key's effect: a slope, or a difference for each choice but the first."""
    return 1 if _is_ordered(dimension) else int(size(dimension)) - 1


def _is_ordered(dimension: Dimension) -> bool:
    return isinstance(dimension, Range) or all(isinstance(value, int | float) for value in dimension)


def _is_sliced(key: str, space: Space, conditions: Conditions) -> bool:
    """Whether the key has too many numbers to try each. A parent's level must tell its value, so it is never sliced."""
    is_long = _is_ordered(space[key]) and size(space[key]) > _MOST_UNSLICED_VALUES
    return is_long and key not in parent_keys(conditions)


def _between(low: float, high: float, share: float, log: bool) -> float:
    return low * (high / low) ** share if log else low + (high - low) * share


def _number(value: Value) -> float:
    assert isinstance(value, int | float)
    return value
