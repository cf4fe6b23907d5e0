"""Proposes the settings of new trials with Optuna's samplers, and stops poor trials with its pruners.

TPE starts from the balanced trials of opening.py. Optuna sees the search's history through a study in memory,
so it stores nothing. No settings are proposed twice.
"""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import optuna
from optuna.distributions import BaseDistribution
from optuna.pruners import BasePruner, HyperbandPruner, MedianPruner
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState, create_trial

from orchestrator.search.opening import Opening, disjoint_opening_count
from orchestrator.store.definition import Definition
from orchestrator.store.distributions import distribution
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.study.space import Dimension, Params, Range, Value, active, covering, grid, is_on_axis, space_size

_FEWEST_TRIALS_FOR_TPE = 6  # that have a score. Until then the opening goes on, however many trials are under way
_TPE_DRAWS = 3  # if all of these have been tried, the draws are random
_MOST_DRAWS = 200
_CANDIDATES = 16


def propose(
    search: Search, enqueued: Sequence[Params] = (), choose: Callable[[list[Params]], Params] | None = None
) -> Params | None:
    """Return settings that no trial has had, or None when the space is used up.

    As in Optuna, `enqueued` settings come first, and the keys that they lack are sampled. If the sampler is TPE,
    the opening design comes first, and after it `choose` picks from TPE's proposal and some random ones.
    """
    space, conditions = search.definition.space, search.definition.conditions
    tried = {_hashable(trial.params) for trial in search.trials}
    fixed = _next_enqueued(search, enqueued)
    is_tpe = search.definition.sampling.sampler == "tpe"
    if is_tpe and (params := _next_in_opening(search, fixed)) is not None:
        return params
    draws = _untried_draws(search, fixed, tried)
    if choose and is_tpe:
        candidates = list(islice(draws, _CANDIDATES))
        params = choose(candidates) if candidates else None
    else:
        params = next(draws, None)
    if params is not None or math.isinf(space_size(space, conditions)):
        return params
    return next((point for point in grid(space, conditions) if _hashable(point) not in tried), None)


def _next_enqueued(search: Search, enqueued: Sequence[Params]) -> Params:
    """Return the first enqueued settings that no trial has had, or an empty dict."""
    for settings in enqueued:
        params = active(settings, search.definition.conditions)
        if params and not any(params.items() <= trial.params.items() for trial in search.trials):
            return params
    return {}


def _next_in_opening(search: Search, fixed: Params) -> Params | None:
    """Return the opening design's next untried settings, or None once TPE can take over.

    Where the space holds several openings, the data sets of a study share it out. Each avoids the openings of those
    listed before it, which it works out from the seed, so that the order in which they run does not matter.
    """
    definition, tried = search.definition, [trial.params for trial in search.trials]
    space, conditions = definition.space, definition.conditions
    opening = Opening(space, conditions, tried)
    if opening.is_complete and sum(map(_teaches_tpe, search.trials)) >= _FEWEST_TRIALS_FOR_TPE:
        return None
    position, elsewhere = definition.sampling.position, list[Params]()
    for earlier in range(position - position % disjoint_opening_count(space, conditions), position):
        fraction: list[Params] = []
        while len(fraction) < opening.length and (params := _balanced(definition, earlier, fraction, elsewhere, {})):
            fraction.append(params)
        elsewhere += fraction
    return _balanced(definition, position, tried, elsewhere, fixed)


def _balanced(
    definition: Definition, position: int, tried: list[Params], elsewhere: list[Params], fixed: Params
) -> Params | None:
    """Return the best untried settings in the opening of the data set at that position."""
    space = definition.space
    rng = random.Random(f"{definition.sampling.seed}/{position}/{len(tried)}")
    for proposal in Opening(space, definition.conditions, tried, elsewhere).proposals(fixed, rng):
        params = {key: fixed.get(key, _rounded(proposal[key], space[key])) for key in space if key in proposal}
        if params not in tried:
            return params
    return None


def _untried_draws(search: Search, fixed: Params, tried: set[frozenset[tuple[str, Value]]]) -> Iterator[Params]:
    """Yield untried settings that include `fixed`: at most one from TPE, and then random ones."""
    definition = search.definition
    space, sampler = definition.space, definition.sampling.sampler
    if sampler == "grid" and not fixed:
        return
    study = _new_study(search)
    if sampler == "tpe":
        study.add_trials(_past_trials(search))
    # The seed includes the trial's number, so that a resumed search does not start its draws again.
    rng = random.Random(f"{definition.sampling.seed}/{definition.label}/{len(search.trials)}")
    tpe = TPESampler(seed=rng.getrandbits(32), n_startup_trials=_FEWEST_TRIALS_FOR_TPE, constant_liar=False)
    uniform = RandomSampler(seed=rng.getrandbits(32))
    distributions = {key: distribution(dimension) for key, dimension in space.items()}
    groups = _jointly_searched(definition)
    new_trial = create_trial(state=TrialState.RUNNING)
    tpe_draws = _TPE_DRAWS if sampler == "tpe" else 0

    for draw in range(_MOST_DRAWS):
        params: Params = {}
        for group in groups if draw < tpe_draws else ():
            params |= tpe.sample_relative(study, new_trial, group)
        for key in space:
            if key not in params:
                params[key] = uniform.sample_independent(study, new_trial, key, distributions[key])
        params = active({key: _rounded(params[key], space[key]) for key in space} | fixed, definition.conditions)
        if _hashable(params) not in tried:
            tpe_draws = 0
            yield params


def _jointly_searched(definition: Definition) -> list[dict[str, BaseDistribution]]:
    """Group the keys that vary by their conditions. TPE models a group from the trials that have all its keys."""
    groups: dict[str, dict[str, BaseDistribution]] = {}
    for key, dimension in definition.space.items():
        if not distribution(dimension).single():
            groups.setdefault(repr(definition.conditions.get(key)), {})[key] = distribution(dimension)
    return list(groups.values())


def _past_trials(search: Search) -> Iterator[FrozenTrial]:
    """Yield the trials that TPE learns from, in terms of the present space, which may have changed since they ran.

    A paused trial counts as pruned, so TPE ranks it by how far it got.
    """
    space, objectives = search.definition.space, search.definition.objectives
    for trial in filter(_teaches_tpe, search.trials):
        params = {key: value for key, value in trial.params.items() if is_on_axis(space[key], value)}
        yield create_trial(
            state=TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED,
            values=None if trial.paused else [trial.dev_score(objective.name) or 0.0 for objective in objectives],
            intermediate_values=dict(search.dev_curve(trial)),
            params=params,
            distributions={key: distribution(covering(space[key], [params[key]])) for key in params},
        )


def _teaches_tpe(trial: Run) -> bool:
    return trial.state in ("complete", "pruned") or trial.paused


class OptunaPruning:
    """Asks Optuna's median or Hyperband pruner whether a trial should stop."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._study = _new_study(search, _pruner(search.definition))
        self._trials: dict[int, optuna.Trial] = {}  # by number
        self._last_epoch: dict[int, int] = {}  # that Optuna has been told of, by the trial's number
        self._complete: set[int] = set()
        self._catch_up(is_replay=True)

    def should_prune(self, trial: Run) -> bool:
        self._catch_up()
        return self._trials[trial.number].should_prune()

    def _catch_up(self, is_replay: bool = False) -> None:
        """Tell Optuna of the trials, evaluations and results that it has not seen."""
        for trial in self._search.trials:
            if trial.number in self._complete:
                continue
            if trial.number not in self._trials:
                self._trials[trial.number] = self._study.ask()
            optuna_trial = self._trials[trial.number]
            for epoch, value in sorted(self._search.dev_curve(trial).items()):
                if epoch > self._last_epoch.get(trial.number, -1):
                    self._last_epoch[trial.number] = epoch
                    optuna_trial.report(value, epoch)
                    if is_replay and isinstance(self._study.pruner, HyperbandPruner):
                        optuna_trial.should_prune()  # Hyperband notes a trial's value at a rung only when it is asked
            if trial.state == "complete":
                self._complete.add(trial.number)
                self._study.tell(optuna_trial, trial.dev_score(self._search.definition.objectives[0].name) or 0.0)


def _pruner(definition: Definition) -> BasePruner:
    """Return the search's pruner. It spares the first epochs, whose scores are near zero whatever the settings."""
    fixed_epochs = definition.settings.get("training.max_epochs", 1)
    epochs = definition.space.get("training.max_epochs") or [fixed_epochs]
    most_epochs = int(epochs.max) if isinstance(epochs, Range) else max(int(str(choice)) for choice in epochs)
    most_epochs = max(most_epochs, fixed_epochs)  # a conditional key has both
    if definition.sampling.pruner == "hyperband":
        return HyperbandPruner(min_resource=max(1, most_epochs // 9), max_resource=most_epochs, reduction_factor=3)
    return MedianPruner(n_startup_trials=2, n_warmup_steps=most_epochs // 3)


def _new_study(search: Search, pruner: BasePruner | None = None) -> optuna.Study:
    """Return an empty study in memory. Hyperband deals trials into its brackets by a hash of the study's name."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(
        study_name=search.optuna_name,
        directions=["maximize" if objective.maximise else "minimize" for objective in search.definition.objectives],
        sampler=RandomSampler(),
        pruner=pruner,
    )


def _rounded(value: Value, dimension: Dimension) -> Value:
    """Round a sampled float to the digits that can matter: 0.3 rather than 0.30000000000000004."""
    if isinstance(dimension, list) or not isinstance(value, float):
        return value
    digits = 12 if dimension.step else 4
    rounded = float(f"{value:.{digits}g}")
    return float(min(max(rounded, dimension.min), dimension.max))


def _hashable(params: Params) -> frozenset[tuple[str, Value]]:
    return frozenset(params.items())
