"""Copies each search's trials into a study in Optuna's database, for Optuna Dashboard and Optuna's own tools.

orch never reads a result from there, so the database can be deleted, and the next sync makes it again.
"""

from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

import optuna
import sqlalchemy
from optuna.distributions import BaseDistribution
from optuna.storages import RDBStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState, create_trial

from orchestrator.sqlite_files import create_once, database_damage, set_aside, sqlite_path
from orchestrator.store.distributions import distribution
from orchestrator.store.locks import connect_arguments, database_url, study_lock
from orchestrator.store.migrations import FORMER_DEFINITION
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.study.space import covering
from orchestrator.workspace import Workspace

_UID = "orch.uid"  # an attribute of the study, which says which search it is a copy of
_STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
}


class OptunaCopy:
    """An open database. After any error, make a new one."""

    def __init__(self, workspace: Workspace) -> None:
        self._storage = _open_storage(workspace)
        self._synced: dict[str, object] = {}  # what each search was at its last sync, by its uid

    def sync(self, search: Search) -> None:
        state = (search.trials, search.definition.space, _study_attributes(search))
        if self._synced.get(search.definition.uid) == state:
            return
        study_id = self._study_id(search.optuna_name)
        attributes = {} if study_id is None else self._storage.get_study_user_attrs(study_id)
        if FORMER_DEFINITION in attributes:  # it is still the record of a search that an earlier release began
            return
        wanted = _optuna_trials(search)
        stored = [] if study_id is None else self._storage.get_all_trials(study_id, deepcopy=False)
        can_extend = len(stored) <= len(wanted) and all(map(_can_become, stored, wanted))
        if study_id is None or attributes.get(_UID) != search.definition.uid or not can_extend:
            study_id, stored, attributes = self._replace_study(search, study_id), [], {}
        for name, value in _study_attributes(search).items():
            if attributes.get(name) != value:
                self._storage.set_study_user_attr(study_id, name, value)
        for stored_trial, trial in zip(stored, wanted, strict=False):
            if not stored_trial.state.is_finished():
                self._update_trial(study_id, stored_trial, trial)
        for trial in wanted[len(stored) :]:
            self._storage.create_new_trial(study_id, trial)
        self._synced[search.definition.uid] = state

    def remove(self, study: str) -> None:
        """Delete the copies of all of a study's searches."""
        for found in self._storage.get_all_studies():
            if found.study_name.startswith(f"{study}/"):
                self._storage.delete_study(self._storage.get_study_id_from_name(found.study_name))

    def _study_id(self, name: str) -> int | None:
        with suppress(KeyError):
            return self._storage.get_study_id_from_name(name)
        return None

    def _replace_study(self, search: Search, study_id: int | None) -> int:
        if study_id is not None:
            self._storage.delete_study(study_id)
        objectives = search.definition.objectives
        directions = [StudyDirection.MAXIMIZE if goal.maximise else StudyDirection.MINIMIZE for goal in objectives]
        study_id = self._storage.create_new_study(directions, search.optuna_name)
        # As `Study.set_metric_names` stores them. The dashboard labels its axes with these.
        self._storage.set_study_system_attr(study_id, "study:metric_names", [goal.name for goal in objectives])
        return study_id

    def _update_trial(self, study_id: int, stored: FrozenTrial, trial: FrozenTrial) -> None:
        trial_id = self._storage.get_trial_id_from_study_id_trial_number(study_id, stored.number)
        for epoch, score in trial.intermediate_values.items():
            if stored.intermediate_values.get(epoch) != score:
                self._storage.set_trial_intermediate_value(trial_id, epoch, score)
        for name, value in trial.user_attrs.items():
            if stored.user_attrs.get(name) != value:
                self._storage.set_trial_user_attr(trial_id, name, value)
        if trial.state.is_finished():
            self._storage.set_trial_state_values(trial_id, trial.state, trial.values)


def remove_from_optuna(workspace: Workspace, study: str) -> None:
    path = sqlite_path(workspace.database)
    if path is None or path.exists():
        OptunaCopy(workspace).remove(study)


def _open_storage(workspace: Workspace) -> RDBStorage:
    """Open the database, and create it if need be. A damaged SQLite file is set aside first."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    url = database_url(workspace.database).render_as_string(hide_password=False)
    # With no pool, no connection outlives a file that was replaced or a server that was restarted.
    options = {"poolclass": sqlalchemy.NullPool, "connect_args": connect_arguments(workspace.database)}
    creating = study_lock(workspace, "", "schema")
    creating.acquire(120)
    try:
        if path := sqlite_path(workspace.database):
            if database_damage(path):
                set_aside(path)
            create_once(path, lambda fresh: RDBStorage(fresh).engine.dispose())
        return RDBStorage(url, options, skip_table_creation=path is not None)
    finally:
        creating.release()


def _study_attributes(search: Search) -> dict[str, object]:
    winner = search.best if search.winner_chosen else None
    return {
        _UID: search.definition.uid,
        "orch.winner": winner.number if winner else None,
        "orch.test_accuracies": [run.test["accuracy"] for run in search.finals if run.test],
    }


def _optuna_trials(search: Search) -> list[FrozenTrial]:
    """Return the search's trials as Optuna's. A failed trial fills any gap, so that the numbers agree."""
    by_number = {run.number: run for run in search.trials}
    # Optuna takes one set of choices for a key, so each has those of every trial, whatever the space was then.
    distributions = {
        key: distribution(covering(dimension, [run.params[key] for run in search.trials if key in run.params]))
        for key, dimension in search.definition.space.items()
    }
    return [
        _optuna_trial(search, by_number[number], distributions)
        if number in by_number
        else create_trial(state=TrialState.FAIL)
        for number in range(max(by_number, default=-1) + 1)
    ]


def _optuna_trial(search: Search, run: Run, distributions: Mapping[str, BaseDistribution]) -> FrozenTrial:
    scores = [run.dev_score(objective.name) for objective in search.definition.objectives]
    has_scores = run.state == "complete" or (run.state == "pruned" and None not in scores)
    trial = create_trial(
        state=_STATES[run.state],
        values=[score or 0.0 for score in scores] if has_scores else None,
        params=dict(run.params),
        distributions={key: distributions[key] for key in run.params},
        intermediate_values=dict(search.dev_curve(run)),
        user_attrs={"seed": run.seed, "epochs": run.epochs, "paused": run.paused, "reason": run.reason},
    )
    trial.datetime_start = datetime.fromtimestamp(run.started_ms / 1000)
    trial.datetime_complete = datetime.fromtimestamp(run.ended_ms / 1000) if run.ended_ms else None
    return trial


def _can_become(stored: FrozenTrial, wanted: FrozenTrial) -> bool:
    """Whether a stored trial can be brought up to date. Optuna fixes its settings, and all of an ended trial."""
    if (stored.params, stored.distributions) != (wanted.params, wanted.distributions):
        return False
    return not stored.state.is_finished() or (stored.state, stored.values) == (wanted.state, wanted.values)
