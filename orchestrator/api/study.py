"""A study that has been started, wherever it runs. A detached one is asked on its cluster."""

import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from orchestrator.api.models import deployed_checkpoint, find_search, with_present_database
from orchestrator.cluster.jobs import JobRecord, detached_job
from orchestrator.cluster.slurm.queue import cancel, queued_jobs
from orchestrator.environment import environment_kept
from orchestrator.errors import NoSuchStudy
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError, suggest
from semparse_core.base.storage import Folder

if TYPE_CHECKING:
    import pyarrow as pa

    from orchestrator.store.status import StudyStatus
    from orchestrator.store.store import Store
    from semparse_core.parsing.parser import SemanticParser

_QUEUE_SECONDS = 10


def open_study(name: str) -> "Study":
    """Open a study of the workspace, finished or not. It starts no Ray, and runs none of the study's plug-ins."""
    study = Study(name, Workspace.from_environment())
    if not study._is_detached and not study._slurm_jobs:
        study._open_store()
    return study


class Study:
    """A study, as `run_study` and `open_study` return it. Every use reads its present state."""

    def __init__(self, name: str, workspace: Workspace) -> None:
        self.name = name
        self._workspace = workspace

    def __repr__(self) -> str:
        return f"Study({self.name!r})"

    @property
    def trials(self) -> "pa.Table":
        """A row for each trial, with its dev scores and a column for each searched key."""
        from orchestrator.report.arrow_tables import trials_table

        return trials_table(self.status())

    @property
    def results(self) -> "pa.Table":
        """A row for each complete final seed of each search's winner, with its scores on test."""
        from orchestrator.report.arrow_tables import results_table

        return results_table(self.status())

    def parser(
        self,
        search: str | None = None,
        *,
        device: str | None = None,
        plugins: Iterable[str | Path] = (),
        database: str | Path | None = None,
    ) -> "SemanticParser":
        """Load the champion of the search DATASET or DATASET/VARIANT. A study of one search need not name it."""
        from semparse_core.parsing.storing import load_stored, read_checkpoint

        searches = {found.label: found for found in self.status().searches}
        label = search or (next(iter(searches)) if len(searches) == 1 else "")
        if label not in searches:
            raise InputError(f"Name one of the searches of '{self.name}'. {suggest(label, searches)}")
        if not self._is_detached:
            found = find_search(self._workspace, f"{self.name}/{label}")
            stored = with_present_database(deployed_checkpoint(found), found)
        else:
            stored = read_checkpoint(self._checkpoint_on_cluster(label, searches[label].champion_checkpoint))
        return load_stored(stored, device, plugins, database)

    def status(self) -> "StudyStatus":
        """Return the state of every run. The attributes are the keys of `orch study status --json`."""
        from orchestrator.store.status import StudyStatus, read_status

        job = detached_job(self._workspace, self.name)
        active = job[0].is_active(job[1]) if job else bool(self._slurm_jobs)
        try:
            if job:
                found = StudyStatus.model_validate(job[0].call("status", name=self.name))
            else:
                found = read_status(self._workspace, self.name)
        except NoSuchStudy:
            if not active:
                raise
            found = StudyStatus(study=self.name, active=True, searches=[])  # it has not reached its first trial
        return found.model_copy(update={"active": found.active or active})

    def report(self, format: str = "html", tables: Sequence[str] = ()) -> str:
        """Return the text that `orch study report` writes. A page is logged to MLflow too."""
        from orchestrator.api.reports import make_report

        report = make_report(self._workspace, self.name, format, [tables] if isinstance(tables, str) else tables)
        if problem := report.log_to_mlflow():
            warnings.warn(f"The page is not in MLflow. {problem}", stacklevel=2)
        return report.text

    def logs(self, *, follow: bool = False, show: Callable[[str], object] = print) -> None:
        """Show each line of its progress messages. With `follow`, return only when the study has ended."""
        if job := detached_job(self._workspace, self.name):
            job[0].follow(job[1], show, wait=follow)
            return
        while self._slurm_jobs and not self._workspace.log_file(self.name).exists():
            if not follow:
                return
            time.sleep(_QUEUE_SECONDS)
        lock, path = self._open_store().lock(self.name), self._workspace.log_file(self.name)
        if not path.exists():
            raise InputError(
                f"'{self.name}' was not run from this workspace, so its log is on the machine that ran it."
            )
        with path.open(encoding="utf-8", errors="replace") as log:
            while True:
                goes_on = follow and (lock.is_held() or self._waits_in_slurm())
                for line in log.readlines():
                    show(line.removesuffix("\n"))
                if not goes_on:
                    return
                time.sleep(1)

    def stop(self) -> bool:
        """Stop the study, and wait until it has stopped. Returns False if it was not running."""
        from orchestrator.execution.stopping import request_stop

        job = detached_job(self._workspace, self.name)
        if job:
            return job[0].stop(job[1])
        in_slurm = self._slurm_jobs
        try:
            return request_stop(self._workspace, self.name) or bool(in_slurm)
        except NoSuchStudy:
            if not in_slurm:
                raise
            return True
        finally:
            cancel(self._slurm_jobs if in_slurm else [])  # one that waits, or is only starting

    def sync(self) -> bool:
        """Bring its copies in MLflow and Optuna up to date. Returns False if it is running, and so syncs by itself."""
        if job := detached_job(self._workspace, self.name):
            return job[0].call("sync", name=self.name)
        from orchestrator.tracking.sync import sync_now

        with environment_kept():
            return sync_now(self._workspace, self.name)

    @property
    def _is_detached(self) -> bool:
        return JobRecord.read(self._workspace.job_file(self.name)) is not None

    @property
    def _slurm_jobs(self) -> list[str]:
        return queued_jobs(self._workspace, self.name)

    def _waits_in_slurm(self) -> bool:
        """Whether the study has a job in Slurm. If so it sleeps, since every query burdens Slurm's controller."""
        if is_queued := bool(self._slurm_jobs):
            time.sleep(_QUEUE_SECONDS)
        return is_queued

    def _open_store(self) -> "Store":
        """Open the store, and raise NoSuchStudy unless it has this study."""
        from orchestrator.store.store import Store

        return Store.of_study(self._workspace, self.name)

    def _checkpoint_on_cluster(self, label: str, location: str | None) -> Folder:
        if location is None:
            raise InputError(f"{self.name}/{label} has no complete trial yet. See `orch study status {self.name}`.")
        if "://" not in location and not Path(location).exists():
            raise InputError(
                f"The champion is on the cluster's disk, at {location}. Copy that folder here for `load_parser`, "
                "or keep ORCH_STORAGE in a bucket."
            )
        return Folder.at(location)
