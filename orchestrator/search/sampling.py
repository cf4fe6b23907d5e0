"""Optuna's samplers and pruners, set up so that no configuration is proposed twice."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice

import optuna
from optuna.pruners import BasePruner, HyperbandPruner, MedianPruner, NopPruner
from optuna.samplers import RandomSampler, TPESampler
from optuna.trial import TrialState, create_trial

from orchestrator.search.pausing import Pausing, can_stop_early
from orchestrator.store.definition import Definition
from orchestrator.store.distributions import distribution
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.study.space import Dimension, Range, Value, covering, is_on_axis, point_at, space_size

_MODEL_DRAWS = 3
_RANDOM_DRAWS = 200
_FORECAST_PROPOSALS = 16


def pruner(definition: Definition) -> BasePruner:
    if not can_stop_early(definition):
        return NopPruner()
    epochs = definition.space.get("training.max_epochs") or [definition.settings["training.max_epochs"]]
    most = int(epochs.max) if isinstance(epochs, Range) else max(int(str(choice)) for choice in epochs)
    # Early scores are near zero whatever the setting, so neither judges a trial on them.
    return {
        "hyperband": HyperbandPruner(min_resource=max(1, most // 9), max_resource=most, reduction_factor=3),
        "median": MedianPruner(n_startup_trials=2, n_warmup_steps=most // 3),
        "pause": NopPruner(),
        "none": NopPruner(),
    }[definition.protocol["search.pruner"]]


def propose(
    search: Search, enqueued: Sequence[dict[str, Value]] = (), pausing: Pausing | None = None
) -> dict[str, Value] | None:
    """An untried configuration, or None when the space is used up. Nothing is written to the ledger.

    As with Optuna's enqueued trials, those come first, and the keys that they lack are sampled.
    Where trials pause, TPE's proposal must promise more than some random ones.
    """
    tried = [run.params.items() for run in search.trials]
    fixed = next((one for one in enqueued if one and not any(one.items() <= params for params in tried)), {})
    space, taken = search.definition.space, {_identity(run.params) for run in search.trials}
    drawn = _untried_draws(search, fixed, taken)
    if pausing and search.definition.protocol["search.sampler"] == "tpe":
        proposals = list(islice(drawn, _FORECAST_PROPOSALS))
        drawn = iter([proposals[pausing.most_promising(proposals)]] if proposals else [])
    if (params := next(drawn, None)) is not None or math.isinf(space_size(space)):
        return params
    points = (point_at(space, index) for index in range(int(space_size(space))))
    return next((point for point in points if _identity(point) not in taken), None)


def _untried_draws(
    search: Search, fixed: dict[str, Value], taken: set[frozenset[tuple[str, Value]]]
) -> Iterator[dict[str, Value]]:
    """One of TPE's, unless it keeps to what has been tried, and then random ones."""
    definition = search.definition
    space, kind = definition.space, definition.protocol["search.sampler"]
    study = _past_trials(search, search.trials if kind == "tpe" else [])
    # Seeded by the trial's number, so that a reopened study does not start its draws again.
    rng = random.Random(f"{definition.protocol['search.seed']}/{definition.label}/{len(search.trials)}")
    distributions = {key: distribution(dimension) for key, dimension in space.items()}
    placeholder = create_trial(state=TrialState.RUNNING)
    modelled = TPESampler(seed=rng.getrandbits(32), n_startup_trials=6, constant_liar=False)
    uniform = RandomSampler(seed=rng.getrandbits(32))
    varied = {key: value for key, value in distributions.items() if not value.single()}
    model_draws = _MODEL_DRAWS if kind == "tpe" else 0

    for draw in range(0 if kind == "grid" and not fixed else _RANDOM_DRAWS):
        params = modelled.sample_relative(study, placeholder, varied) if draw < model_draws else {}
        for key, value in distributions.items():
            if key not in params:
                params[key] = uniform.sample_independent(study, placeholder, key, value)
        params = {key: _tidy(params[key], space[key]) for key in space} | fixed
        if _identity(params) not in taken:
            model_draws = 0
            yield params


def _past_trials(search: Search, trials: Sequence[Run]) -> optuna.Study:
    """The trials so far in terms of the present space, which may have changed since they ran."""
    space = search.definition.space
    study = optuna.create_study(
        directions=["maximize" if objective.maximise else "minimize" for objective in search.definition.objectives]
    )
    for run, stored in zip(trials, search.optuna_trials(), strict=False):
        if run.state in ("complete", "pruned") or run.paused:
            params = {key: value for key, value in run.params.items() if is_on_axis(space[key], value)}
            study.add_trial(
                create_trial(
                    state=TrialState.PRUNED if run.paused else stored.state,  # which TPE ranks by how far they got
                    values=stored.values,
                    intermediate_values=stored.intermediate_values,
                    params=params,
                    distributions={key: distribution(covering(space[key], [params[key]])) for key in params},
                )
            )
    return study


def _tidy(value: Value, dimension: Dimension) -> Value:
    """0.3 rather than 0.30000000000000004, and no more digits than can matter."""
    if isinstance(dimension, list) or not isinstance(value, float):
        return value
    return float(min(max(float(f"{value:.{12 if dimension.step else 4}g}"), dimension.min), dimension.max))


def _identity(params: dict[str, Value]) -> frozenset[tuple[str, Value]]:
    return frozenset(params.items())
