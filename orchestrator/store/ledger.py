"""The ledger of trials: Optuna's database, with one Optuna study for each search."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager

import optuna
from optuna.storages import RDBStorage
from optuna.study import StudyDirection

from orchestrator.errors import NoSuchStudy, RunError
from orchestrator.sqlite_files import create_once, database_damage, sqlite_path
from orchestrator.store.definition import Definition
from orchestrator.store.definition_migration import current_definition
from orchestrator.store.locks import Lock, database_url
from orchestrator.store.search import DEFINITION, Search
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError, suggest
from semparse_core.base.storage import Folder


class Ledger:
    def __init__(self, workspace: Workspace) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.workspace = workspace
        url = database_url(workspace.database).render_as_string(hide_password=False)
        if path := sqlite_path(workspace.database):
            if damage := database_damage(path):
                raise RunError(f"The ledger {damage}. `orch study repair NAME` rebuilds it from the runs' folders.")
            create_once(path, lambda fresh: RDBStorage(fresh).engine.dispose())
            storage = RDBStorage(url, {"connect_args": {"timeout": 60}}, skip_table_creation=True)
        else:
            creating = self.lock("", "schema")
            creating.acquire(120)
            storage = RDBStorage(url, {"pool_pre_ping": True, "connect_args": {"connect_timeout": 10}})
            creating.release()
        self._storage = optuna.storages.get_storage(storage)  # adds a cache of finished trials

    @classmethod
    def if_present(cls, workspace: Workspace) -> "Ledger | None":
        """Creates no file."""
        path = sqlite_path(workspace.database)
        return cls(workspace) if path is None or path.exists() else None

    @classmethod
    def of_study(cls, workspace: Workspace, study: str) -> "Ledger":
        ledger = cls.if_present(workspace)
        known = ledger.studies() if ledger else []
        if ledger and study in known:
            return ledger
        hint = suggest(study, known) if known else "Run one with `orch study run`, or set ORCH_HOME."
        if study in workspace.studies() and (open_storage(workspace) / study).files():
            hint = f"Its files are in {workspace.storage}, so `orch study repair {shlex.quote(study)}` can restore it."
        raise NoSuchStudy(
            f"There is no study '{study}' in {sqlite_path(workspace.database) or workspace.database}. {hint}"
        )

    def studies(self) -> list[str]:
        return sorted({name.partition("/")[0] for name in self._names()})

    def lock(self, study: str, purpose: str = "driver") -> Lock:
        return study_lock(self.workspace, study, purpose)

    def study_folder(self, study: str) -> Folder:
        return open_storage(self.workspace) / study

    def searches(self, study: str) -> list[Search]:
        """The latest round of each."""
        found = filter(None, (self._open(name) for name in self._names() if name.startswith(study + "/")))
        latest: dict[str, Search] = {}
        for search in sorted(found, key=lambda search: search.definition.round):
            search.earlier, latest[search.definition.label] = latest.get(search.definition.label), search
        return list(latest.values())

    def rounds(self, study: str) -> list[Search]:
        """Every round of every search."""
        return [one for search in self.searches(study) for one in search.rounds]

    def create(self, definition: Definition) -> Search:
        """Replaces a search of the same name and round, with all its runs."""
        name = f"{definition.study}/{definition.label}" + (f"#{definition.round}" if definition.round > 1 else "")
        directions = [
            StudyDirection.MAXIMIZE if objective.maximise else StudyDirection.MINIMIZE
            for objective in definition.objectives
        ]
        if name in self._names():
            optuna.delete_study(storage=self._storage, study_name=name)
        study = optuna.create_study(storage=self._storage, study_name=name, directions=directions)
        study.set_user_attr(DEFINITION, definition.model_dump(mode="json"))
        return Search(study, definition, self.study_folder(definition.study), self._storage)

    def delete(self, study: str) -> None:
        for name in self._names():
            if name.startswith(study + "/"):
                optuna.delete_study(storage=self._storage, study_name=name)

    def _names(self) -> list[str]:
        return [study.study_name for study in self._storage.get_all_studies()]

    def _open(self, name: str) -> Search | None:
        study = optuna.load_study(storage=self._storage, study_name=name)
        stored = study.user_attrs.get(DEFINITION)
        if stored is None:  # its driver died between creating and defining it
            return None
        return Search(
            study,
            Definition.model_validate(current_definition(stored)),
            self.study_folder(stored["study"]),
            self._storage,
        )


def study_lock(workspace: Workspace, study: str, purpose: str = "driver") -> Lock:
    return Lock(workspace.database, f"orch/{study}/{purpose}")


@contextmanager
def holding_study(workspace: Workspace, study: str, remedy: str = "") -> Iterator[Lock]:
    """As the one process that may change it."""
    lock, name = study_lock(workspace, study), shlex.quote(study)
    if not lock.acquire(2):  # `orch study status` takes it for an instant
        raise InputError(
            f"The study '{study}' is already running. Follow it with `orch study status {name}`, "
            f"or end it with `orch study stop {name}`. {remedy}".rstrip()
        )
    try:
        yield lock
    finally:
        lock.release()


def open_storage(workspace: Workspace) -> Folder:
    try:
        return Folder.at(workspace.storage.reveal())
    except InputError as error:
        raise InputError(f"ORCH_STORAGE: {error}") from None
