"""Successive halving with pauses: which paused trial has earned more epochs.

A trial may pause at its 1st, 2nd, 4th, 8th... evaluation on dev. These are the rungs 0, 1, 2, 3... A fixed share of
the trials that reach a rung go on to the next. They are chosen by forecast, and the rest can still be chosen later.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from orchestrator.search.forecast import Numbers, Observation, optimistic_scores
from orchestrator.store.definition import Definition
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.study.plan import trial_config
from orchestrator.study.space import Params, middle_point

_FEWEST_FINISHERS = 2
_LARGEST_REDUCTION_FACTOR = 1.6
_FEWEST_TRIALS_TO_FORECAST_FROM, _MOST_TRIALS_TO_FORECAST_FROM = 4, 200
_RUNGS_TO_FORECAST_FROM = 3  # the latest of each trial


def rung_index(evaluations: int) -> int:
    """Return the smallest r with 2**r >= evaluations."""
    return max(0, evaluations - 1).bit_length()


class Ladder:
    """The plan of a search that pauses: how many of its trials reach each rung.

    `evaluations` is the number in a whole trial, and at least `finishers` trials are to run to their end.
    """

    def __init__(self, trials: int, evaluations: int, finishers: int) -> None:
        self._evaluations = evaluations
        self._finishers = max(_FEWEST_FINISHERS, finishers)
        self.top_rung = rung_index(evaluations)
        factor_for_finishers = max(1, trials / self._finishers) ** (1 / max(1, self.top_rung))
        # The number of trials at a rung for each that goes on to the next.
        self.reduction_factor = min(_LARGEST_REDUCTION_FACTOR, factor_for_finishers)

    @classmethod
    def of_search(cls, definition: Definition, trials: int, finishers: int) -> "Ladder":
        training = trial_config(definition.settings, middle_point(definition.space, definition.conditions)).training
        return cls(trials, math.ceil(training.max_epochs / training.eval_every), finishers)

    def reaching(self, rung: int, trials: int) -> int:
        """Return how many of that many trials reach the rung."""
        return min(trials, max(self._finishers, round(trials / self.reduction_factor**rung)))

    def whole_runs(self, trials: int) -> float:
        """Return the cost of that many trials, in runs that go on to their end."""
        total_evaluations = previous_end = 0
        for rung in range(self.top_rung + 1):
            end = min(2**rung, self._evaluations)
            total_evaluations += self.reaching(rung, trials) * (end - previous_end)
            previous_end = end
        return total_evaluations / self._evaluations


class Rungs:
    """Where a search's trials stand on its ladder. It reads the search afresh at each question, and changes nothing.

    `has_new_trials` says whether the search may still start trials. Until it may not, the ladder is filling.
    """

    def __init__(self, search: Search, ladder: Ladder) -> None:
        self._search = search
        self._ladder = ladder
        self._objective = search.definition.objectives[0]

    def next_to_resume(self, paused: Sequence[Run], has_new_trials: bool) -> Run | None:
        """Return the paused trial that should go on next, or None if none has earned a place yet."""
        for trials, _ in self._open_places(paused, has_new_trials):
            return self.by_promise(trials)[0]
        return None if has_new_trials else self._ahead_of_all_complete(paused)

    def count_to_resume(self, paused: Sequence[Run], has_new_trials: bool) -> int:
        """Return how many of the paused trials have earned a place on the next rung."""
        return sum(min(len(trials), places) for trials, places in self._open_places(paused, has_new_trials))

    def by_promise(self, trials: Sequence[Run]) -> list[Run]:
        """Sort trials by their forecast, the best first. With too little to forecast from, sort by their scores."""
        forecast = self._forecast([trial.params for trial in trials]) if len(trials) > 1 else None
        scores = [self._scores(trial)[-1] for trial in trials] if forecast is None else forecast
        order = sorted(range(len(trials)), key=lambda index: -scores[index])
        return [trials[index] for index in order]

    def most_promising(self, candidates: Sequence[Params]) -> Params:
        """Return the settings with the best forecast. With too little to forecast from, return the first."""
        forecast = self._forecast(candidates)
        return candidates[0 if forecast is None else int(forecast.argmax())]

    def _open_places(self, paused: Sequence[Run], has_new_trials: bool) -> Iterator[tuple[list[Run], int]]:
        """For each rung that a trial may leave, in order of priority, yield its paused trials and how many may go."""
        if not paused:
            return
        waiting_at: dict[int, list[Run]] = defaultdict(list)
        for trial in paused:
            if not (has_new_trials and self._has_plateaued(trial)):
                waiting_at[rung_index(self._evaluations(trial))].append(trial)
        reached = self._count_by_rung({trial.number for trial in paused})
        for rung in sorted(waiting_at, reverse=has_new_trials):
            if has_new_trials:
                places = int(reached[rung] / self._ladder.reduction_factor)
            else:
                places = self._ladder.reaching(rung + 1, reached[0])
            if reached[rung + 1] < places:
                yield waiting_at[rung], places - reached[rung + 1]

    def _count_by_rung(self, paused_numbers: set[int]) -> Counter[int]:
        """Count the trials that have reached each rung. One that is under way counts at the rung that it heads for."""
        reached: Counter[int] = Counter()
        for trial in self._search.trials:
            if trial.state != "failed":
                is_under_way = trial.state == "running" and trial.number not in paused_numbers
                last_rung = rung_index(self._evaluations(trial) + is_under_way)
                reached.update(range(last_rung + 1))
        return reached

    def _ahead_of_all_complete(self, paused: Sequence[Run]) -> Run | None:
        """Return the best paused trial if it beats every complete one. Only a complete trial can win the search."""
        leader = max(paused, key=lambda trial: self._scores(trial)[-1], default=None)
        ranking = self._search.ranking
        if leader and ranking and self._scores(leader)[-1] <= ranking[0].signed_score(self._objective):
            return None
        return leader

    def _forecast(self, candidates: Sequence[Params]) -> Numbers | None:
        """Forecast each candidate's score at one rung above the furthest trial, or return None if it is too early."""
        evaluated = [trial for trial in self._search.trials if self._evaluations(trial)]
        if len(evaluated) < _FEWEST_TRIALS_TO_FORECAST_FROM:
            return None
        evaluated.sort(key=lambda trial: (self._evaluations(trial), trial.number), reverse=True)
        horizon = min(self._ladder.top_rung, rung_index(self._evaluations(evaluated[0])) + 1)
        observations = []
        for trial in evaluated[:_MOST_TRIALS_TO_FORECAST_FROM]:
            scores = self._scores(trial)
            last_rung = rung_index(len(scores))
            for rung in range(last_rung + 1)[-_RUNGS_TO_FORECAST_FROM:]:
                observations.append(Observation(trial.params, rung, scores[: 2**rung][-1]))
            will_not_improve = trial.state in ("complete", "failed") or self._has_plateaued(trial)
            if will_not_improve and last_rung < horizon:
                observations.append(Observation(trial.params, horizon, scores[-1]))
        return optimistic_scores(self._search.definition.space, observations, candidates, horizon)

    def _has_plateaued(self, trial: Run) -> bool:
        """Whether the later half of the trial's evaluations has gained nothing."""
        scores = self._scores(trial)
        return len(scores) > 1 and scores[-1] <= scores[len(scores) // 2 - 1]

    def _evaluations(self, trial: Run) -> int:
        return len(self._search.dev_curve(trial))

    def _scores(self, trial: Run) -> list[float]:
        """Return the trial's best score so far at each evaluation, signed so that higher is better."""
        return [self._objective.signed_score(score) for _, score in sorted(self._search.dev_curve(trial).items())]
