"""A trial as Optuna stores it, and back."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from optuna.distributions import BaseDistribution, check_distribution_compatibility
from optuna.trial import FrozenTrial, TrialState, create_trial

from orchestrator.store.definition import Definition
from orchestrator.store.distributions import distribution
from orchestrator.store.records import Run, State, trial_seed
from orchestrator.study.space import covering
from semparse_core.evaluation.metrics import ACCURACY
from semparse_core.parsing.migrations.settings import with_current_keys

STATES: dict[State, TrialState] = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}
OUTCOME, PAUSED = "orch.outcome", "orch.paused"
_STATE_NAMES = {state: name for name, state in STATES.items()}
_OUTCOME_FIELDS = (
    "epochs",
    "best_epoch",
    "dev_accuracy",
    "dev_metrics",
    "train_loss",
    "reason",
    "busy_seconds",
    "paid_usd",
)
_PARAMS, _SEED, _RETRY_OF = "orch.params", "orch.seed", "orch.retry_of"


def as_trial(
    run: Run, definition: Definition, earlier: Sequence[FrozenTrial], scores_by_epoch: Mapping[int, float]
) -> FrozenTrial:
    """Optuna refuses a key whose choices or scale differ from an `earlier` trial's, so an attribute has them all."""
    distributions = {}
    for key, value in run.params.items():
        own = distribution(covering(definition.space[key], [value]))
        if _compatible(next((trial.distributions[key] for trial in earlier if key in trial.params), own), own):
            distributions[key] = own
    attributes: dict[str, Any] = {_PARAMS: run.params, _SEED: run.seed, _RETRY_OF: run.retry_of}
    trial = create_trial(
        state=STATES[run.state],
        values=objective_values(run, definition),
        params={key: run.params[key] for key in distributions},
        distributions=distributions,
        intermediate_values=dict(scores_by_epoch),
        user_attrs=attributes if run.state == "running" else attributes | {OUTCOME: outcome(run)},
    )
    trial.datetime_start = _moment(run.started_ms)
    trial.datetime_complete = None if run.state == "running" else _moment(run.ended_ms or run.started_ms)
    return trial


def as_run(trial: FrozenTrial, definition: Definition) -> Run:
    attributes = trial.user_attrs
    so_far: dict[str, Any] = {"epochs": trial.last_step or 0}
    if definition.objectives[0].name == ACCURACY:
        so_far["dev_accuracy"] = max(trial.intermediate_values.values(), default=None)
    if trial.state.is_finished():
        so_far |= {**attributes.get(OUTCOME, {}), "ended_ms": _ms(trial.datetime_complete)}
    elif paused_at := attributes.get(PAUSED):
        so_far |= {**paused_at, "paused": True}
    values = {
        **definition.protocol,
        **definition.former_values,
        **with_current_keys(trial.params | attributes.get(_PARAMS, {})),
    }
    return Run(
        "trial",
        trial.number,
        attributes.get(_SEED) or trial_seed(values["search.seed"], trial.number),
        {key: values[key] for key in definition.space},
        _ms(trial.datetime_start),
        _STATE_NAMES[trial.state],
        retry_of=attributes.get(_RETRY_OF),
        **so_far,
    )


def outcome(run: Run) -> dict[str, Any]:
    return {name: getattr(run, name) for name in _OUTCOME_FIELDS}


def objective_values(run: Run, definition: Definition) -> list[float] | None:
    if run.state in ("running", "failed"):
        return None
    return [run.dev_score(objective.name) or 0.0 for objective in definition.objectives]


def _compatible(first: BaseDistribution, second: BaseDistribution) -> bool:
    with suppress(ValueError):
        check_distribution_compatibility(first, second)
        return True
    return False


def _ms(moment: datetime | None) -> int:
    return int(moment.timestamp() * 1000) if moment else 0


def _moment(ms: int) -> datetime:
    return datetime.fromtimestamp((ms + 0.5) / 1000)  # the half keeps `_ms` from rounding down to the one before
