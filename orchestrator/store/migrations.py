"""Converts the searches of workspace formats 1 to 4 to the present records.

Those formats kept a search's definition and runs in Optuna's database. From format 2 the folders have a copy of
them, which is used where the database has lost something. The conversion is in memory, so it works in a read-only
place. The next launch writes it to the folders, and the database is never read for that search again.
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy

from orchestrator.sqlite_files import database_damage, sqlite_path
from orchestrator.store.definition import Definition
from orchestrator.store.definition_migration import current_definition
from orchestrator.store.locks import database_engine, database_url
from orchestrator.store.records import RUN_RECORD_FIELDS, Choice, Run, SearchRecord, trial_seed
from orchestrator.store.run_reader import Listing, run_keys
from orchestrator.store.search_files import RUN_RECORD, SEARCH_RECORD
from semparse_core.base.addresses import Address
from semparse_core.base.damage import read_record, write_record
from semparse_core.base.storage import Folder
from semparse_core.parsing.migrations.settings import current_values

if TYPE_CHECKING:
    from optuna.trial import FrozenTrial

FORMER_DEFINITION = "orch.definition"  # the attribute of an Optuna study that is a search's record, and not a copy
_FOLLOW_UP_PREFIX = "orch.later."
_CHOICE_ATTRIBUTES = {
    "trials": "orch.settled",
    "rerun_winner": "orch.winner",
    "final_seeds": "orch.final_seeds",
    "promotion": "orch.handover",
}
_STATES = {"RUNNING": "running", "COMPLETE": "complete", "PRUNED": "pruned", "FAIL": "failed"}


@dataclass(frozen=True)
class FormerStudy:
    """An Optuna study that an earlier release made for a search."""

    study_id: int
    definition: dict[str, Any]


@dataclass(frozen=True)
class MigratedSearch:
    record: SearchRecord
    runs: dict[str, dict[str, Any]]  # each run.json, by the run's key

    def write(self, folder: Folder) -> None:
        """Store it in the present format. search.json goes last, so that this can be cut short and repeated."""
        for key, record in self.runs.items():
            write_record(folder / key, RUN_RECORD, record)
        write_record(folder, SEARCH_RECORD, self.record.model_dump(mode="json"))


def is_former_record(stored: Mapping[str, Any]) -> bool:
    """Whether a search.json is of formats 2 to 4, which have a version only within the definition."""
    return "format_version" not in stored


def migrated_search(
    database: Address, study: FormerStudy | None, folder: Folder, listing: Listing, copy: Mapping[str, Any] | None
) -> MigratedSearch | None:
    """Convert a search from its Optuna study and the `copy` in its search.json. None if it has neither."""
    stored_definition = study.definition if study else copy and copy["definition"]
    if not stored_definition:
        return None
    definition = Definition.model_validate(current_definition(stored_definition))
    listed, choice = _read_optuna_study(database, study, definition) if study else ([], {})
    runs = {run.key: run for run in listed}
    is_behind = study is None
    for key in run_keys(listing):
        stored_run, _ = read_record(folder / key, RUN_RECORD)
        if stored_run is None:
            continue
        run = current_run(stored_run, definition)
        is_behind |= key not in runs  # the database was put back from an older backup
        if key not in runs or (run.ended_ms or 0) >= (runs[key].ended_ms or runs[key].started_ms):
            runs[key] = run  # the copy has a checksum, which the database lacks
    if copy and is_behind:
        definition = Definition.model_validate(current_definition(copy["definition"]))
        choice = {**copy["choice"], "promotion": copy["choice"].get("handover")}
    record = SearchRecord(
        definition=definition,
        choice=Choice.model_validate(choice),
        position=definition.created_ms * 10**6 + (study.study_id if study else 0),
    )
    return MigratedSearch(record, {key: run.record() for key, run in runs.items()})


def former_studies(database: Address) -> dict[str, FormerStudy]:
    """Return the searches that have their record in the database, by their uids. A damaged database has none."""
    query = sqlalchemy.text("SELECT study_id, value_json FROM study_user_attributes WHERE key = :key")
    with _connection_if_used(database) as connection:
        rows = connection.execute(query, {"key": FORMER_DEFINITION}).all() if connection else []
    studies = [FormerStudy(study_id, json.loads(definition)) for study_id, definition in rows]
    return {study.definition["uid"]: study for study in studies}


def retire_former_study(database: Address, study: FormerStudy) -> None:
    """Make an Optuna study a mere copy, once its search's folder has the record."""
    statement = sqlalchemy.text("DELETE FROM study_user_attributes WHERE key = :key AND study_id = :study_id")
    with _connection_if_used(database) as connection:
        if connection:
            connection.execute(statement, {"key": FORMER_DEFINITION, "study_id": study.study_id})


def fetch_strayed_database(path: Path) -> None:
    """Bring home the database of a format 1 workspace whose name has %20 or ? in it.

    That release put the path in a URL unescaped, so its database lies in another folder.
    """
    strayed = sqlite_path(Address(f"sqlite:///{path}"))
    if strayed and not path.exists() and strayed.is_file() and (path.parent / "logs").is_dir():
        shutil.copyfile(strayed, path.with_suffix(".partial")).replace(path)


@contextmanager
def _connection_if_used(database: Address) -> Iterator[sqlalchemy.Connection | None]:
    """Connect to the database, if it is whole and Optuna has made its tables there."""
    path = sqlite_path(database)
    if path and (not path.exists() or database_damage(path)):
        yield None
        return
    with database_engine(database).connect() as connection:
        yield connection if sqlalchemy.inspect(connection).has_table("study_user_attributes") else None


def _read_optuna_study(database: Address, study: FormerStudy, definition: Definition) -> tuple[list[Run], dict]:
    """Return its runs, and the fields of its `Choice`."""
    from optuna.storages import RDBStorage

    url = database_url(database).render_as_string(hide_password=False)
    storage = RDBStorage(url, {"poolclass": sqlalchemy.NullPool}, skip_table_creation=True)
    attributes = storage.get_study_user_attrs(study.study_id)
    runs = [_trial_as_run(trial, definition) for trial in storage.get_all_trials(study.study_id, deepcopy=False)]
    runs += [current_run(attributes[name], definition) for name in attributes if name.startswith(_FOLLOW_UP_PREFIX)]
    return runs, {field: attributes[name] for field, name in _CHOICE_ATTRIBUTES.items() if name in attributes}


def _trial_as_run(trial: "FrozenTrial", definition: Definition) -> Run:
    attributes, has_ended = trial.user_attrs, trial.state.is_finished()
    stored = {
        "role": "trial",
        "number": trial.number,
        "seed": attributes.get("orch.seed") or trial_seed(definition.protocol["search.seed"], trial.number),
        "params": trial.params | attributes.get("orch.params", {}),
        "retry_of": attributes.get("orch.retry_of"),
        "state": _STATES[trial.state.name],
        "paused": not has_ended and bool(attributes.get("orch.paused")),
        "reason": attributes.get("orch.outcome", {}).get("reason") if has_ended else None,
        "started_ms": _milliseconds(trial.datetime_start),
        "ended_ms": _milliseconds(trial.datetime_complete) if has_ended else None,
    }
    return current_run(stored, definition)


def current_run(stored: Mapping[str, Any], definition: Definition) -> Run:
    """Convert a stored run. Its results are dropped, since its progress.json has them."""
    fields = {name: stored[name] for name in RUN_RECORD_FIELDS if name in stored}
    fields["params"] = current_values(stored["params"], definition.settings)
    fields.setdefault("earlier_test_evaluations", stored.get("earlier_scorings", 0))
    if stored["role"] == "ensemble" and "members" not in stored:
        fields |= {"seed": 0, "members": stored["seed"]}
    return Run(**fields)


def _milliseconds(moment: datetime | None) -> int:
    return int(moment.timestamp() * 1000) if moment else 0
