"""Which trial gets the next epochs: a new one, or one that was paused.

A trial may pause at its 1st, 2nd, 4th, 8th... dev score, which are its rungs. A fixed share of the trials that reach a
rung go on to the next, as in successive halving. They are chosen by forecast, and the rest can still be chosen later.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from orchestrator.search.forecast import Numbers, Observation, promise
from orchestrator.search.sampling import Params
from orchestrator.store.definition import Definition
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.study.plan import trial_config
from orchestrator.study.space import middle_point

FEWEST_FINISHERS = 2
_STEEPEST_THINNING = 1.6  # trials at a rung, for each that goes on
_FEWEST_TO_FORECAST, _MOST_TO_FORECAST = 4, 200  # trials
_RUNGS_REMEMBERED = 3  # of each
_PAUSED_BYTES, _FEWEST_PAUSED, _MOST_PAUSED = 8 * 2**30, 4, 200


def most_paused(bytes_of_each: int) -> int:
    """That one search keeps on disk."""
    return min(_MOST_PAUSED, max(_FEWEST_PAUSED, _PAUSED_BYTES // max(1, bytes_of_each)))


def can_stop_early(definition: Definition) -> bool:
    """A trial that trails on one objective may lead on the other, and a cost says nothing of how learning goes."""
    return len(definition.objectives) == 1 and not definition.objectives[0].is_cost


def scorings_of(definition: Definition) -> int:
    """Of a typical trial that runs to its end."""
    training = trial_config(definition.settings, middle_point(definition.space)).training
    return -(-training.max_epochs // training.eval_every)


class Ladder:
    """How many of a search's trials reach each rung."""

    def __init__(self, trials: int, scorings: int, finishers: int) -> None:
        self.top = _rung(scorings)
        self._scorings, self._finishers = scorings, max(FEWEST_FINISHERS, finishers)
        self.thinning = min(_STEEPEST_THINNING, max(1, trials / self._finishers) ** (1 / max(1, self.top)))

    def reaching(self, rung: int, trials: int) -> int:
        return min(trials, max(self._finishers, round(trials / self.thinning**rung)))

    def whole_runs(self, trials: int) -> float:
        """What that many trials cost."""
        ends = [0, *(min(2**rung, self._scorings) for rung in range(self.top + 1))]
        steps = (self.reaching(rung, trials) * (ends[rung + 1] - ends[rung]) for rung in range(self.top + 1))
        return sum(steps) / self._scorings


class Pausing:
    def __init__(self, search: Search, ladder: Ladder) -> None:
        self._search, self._ladder = search, ladder
        self._objective = search.definition.objectives[0]
        # Each trial's best merit so far, by the epochs that were scored.
        self._curves = {
            trial.number: {epoch: self._objective.merit(score) for epoch, score in search.dev_curve(trial).items()}
            for trial in search.trials
        }

    def reaches_a_rung(self, trial: Run) -> bool:
        """Takes note of its latest score. One that a resumed trial repeats is not new."""
        curve = self._curves.setdefault(trial.number, {})
        is_new = trial.epochs not in curve
        curve[trial.epochs] = trial.merit(self._objective)
        return is_new and len(curve).bit_count() == 1

    def next_to_resume(self, paused: Sequence[Run], has_new_trials: bool) -> Run | None:
        """None where a new trial should come first or, once there are no more, where none deserves more epochs."""
        for trials, _ in self._open_places(paused, has_new_trials):
            return self.by_promise(trials)[0]
        return None if has_new_trials else self._ahead_of_the_finished(paused)

    def count_to_resume(self, paused: Sequence[Run], has_new_trials: bool) -> int:
        """How many of the paused trials have earned a place on the next rung."""
        return sum(min(len(trials), places) for trials, places in self._open_places(paused, has_new_trials))

    def _open_places(self, paused: Sequence[Run], has_new_trials: bool) -> Iterator[tuple[list[Run], int]]:
        """For each rung that may promote a trial, in order of priority: its paused trials, and how many may go on."""
        waiting: dict[int, list[Run]] = {}
        for trial in paused:
            if not (has_new_trials and self._has_stalled(trial)):
                waiting.setdefault(_rung(len(self._merits(trial))), []).append(trial)
        reached = self._reached({trial.number for trial in paused})
        for rung in sorted(waiting, reverse=has_new_trials):
            if has_new_trials:
                places = int(reached[rung] / self._ladder.thinning)
            else:
                places = self._ladder.reaching(rung + 1, reached[0])
            if reached[rung + 1] < places:
                yield waiting[rung], places - reached[rung + 1]

    def by_promise(self, trials: Sequence[Run]) -> list[Run]:
        """The most promising first. While there is too little to forecast from, that is the best so far."""
        promised = self._promise([trial.params for trial in trials]) if len(trials) > 1 else None
        merits = [self._merits(trial)[-1] for trial in trials] if promised is None else promised
        return [trial for _, trial in sorted(zip(merits, trials, strict=True), key=lambda pair: -pair[0])]

    def most_promising(self, proposals: Sequence[Params]) -> Params:
        promised = self._promise(proposals)
        return proposals[0 if promised is None else int(promised.argmax())]

    def _ahead_of_the_finished(self, paused: Sequence[Run]) -> Run | None:
        """Only a complete trial can win, so the best score is never left in a paused one."""
        leader = max(paused, key=lambda trial: self._merits(trial)[-1], default=None)
        finished = [trial.merit(self._objective) for trial in self._search.ranking[:1]]
        return leader if leader and [self._merits(leader)[-1]] > finished else None

    def _reached(self, paused: set[int]) -> Counter[int]:
        """A trial that is under way counts at the rung that it is heading for."""
        reached: Counter[int] = Counter()
        for trial in self._search.trials:
            scorings = len(self._curves.get(trial.number, ()))
            is_under_way = trial.state == "running" and trial.number not in paused
            reached.update(range(_rung(scorings + is_under_way) + 1) if trial.state != "failed" else ())
        return reached

    def _promise(self, wanted: Sequence[Params]) -> Numbers | None:
        scored = [trial for trial in self._search.trials if self._curves.get(trial.number)]
        if len(scored) < _FEWEST_TO_FORECAST:
            return None
        scored.sort(key=lambda trial: (len(self._curves[trial.number]), trial.number), reverse=True)
        horizon, seen = min(self._ladder.top, _rung(len(self._merits(scored[0]))) + 1), []
        for trial in scored[:_MOST_TO_FORECAST]:
            merits = self._merits(trial)
            last = _rung(len(merits))
            for rung in range(last + 1)[-_RUNGS_REMEMBERED:]:
                seen.append(Observation(trial.params, rung, merits[: 2**rung][-1]))
            if last < horizon and (trial.state in ("complete", "failed") or self._has_stalled(trial)):
                seen.append(Observation(trial.params, horizon, merits[-1]))
        return promise(self._search.definition.space, seen, wanted, horizon)

    def _has_stalled(self, trial: Run) -> bool:
        """The later half of its epochs has gained nothing."""
        merits = self._merits(trial)
        return len(merits) > 1 and merits[-1] <= merits[len(merits) // 2 - 1]

    def _merits(self, trial: Run) -> list[float]:
        return [merit for _, merit in sorted(self._curves[trial.number].items())]


def _rung(scorings: int) -> int:
    """The first that is not before them."""
    return max(0, scorings - 1).bit_length()
