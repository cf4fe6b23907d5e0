"""Reads a search's runs from their folders, and reads again only those that have changed.

A run takes two files, and each is a round trip on a bucket. So what was read is cached, in memory and in the search's
index.json. A cached run is used only while a listing shows both of its files unchanged.
"""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from orchestrator.store.records import WORKSPACE_VERSION, Run, progress_fields
from orchestrator.store.search_files import INDEX, RUN_KEY, RUN_RECORD
from semparse_core.base.checksums import checked_json, read_checked_json
from semparse_core.base.damage import read_record
from semparse_core.base.storage import Folder, Stamp
from semparse_core.runs.run_files import PROGRESS, Progress, RunFiles

LEFT_OUT = {"left_out": True}  # the run.json of a run whose record was lost, once the user has been told
READS_AT_ONCE = 32

Listing = Mapping[str, Stamp]  # the files of a search's folder


class StoredRun(BaseModel):
    """What a run's folder says."""

    run: Run | None  # None if its run.json is lost
    dev_curve: dict[int, float] = {}
    stamps: list[Stamp | None] = []  # of run.json and progress.json, from before they were read
    restorable: list[str] = []  # what is wrong with each record whose backup was read instead
    lost: str | None = None  # what is wrong with a record that has no whole backup, and what follows from that

    @property
    def can_be_cached(self) -> bool:
        """A run that is training may change twice within the second to which a bucket rounds its times."""
        is_training = self.run is not None and self.run.state == "running" and not self.run.paused
        return not (is_training or self.restorable or self.lost)


class _Index(BaseModel):
    format_version: int = WORKSPACE_VERSION
    runs: dict[str, StoredRun]


class RunReader:
    """Reads the runs of one search, and remembers them for the next reading."""

    def __init__(self, folder: Folder, objective: str, migrated: Mapping[str, dict[str, Any]] | None = None) -> None:
        """`migrated` stands in for each run.json of a search that an earlier release stored."""
        self._folder = folder
        self._objective = objective
        self._migrated = migrated
        self._cache: dict[str, StoredRun] = {}
        self._indexed: dict[str, StoredRun] = {}  # what index.json holds

    def read(self, listing: Listing) -> dict[str, StoredRun]:
        """Return every run, by its key."""
        if not self._cache and INDEX in listing and self._migrated is None:
            self._cache = self._indexed = self._read_index()
        keys = run_keys(listing) if self._migrated is None else self._migrated
        stamps = {key: [listing.get(f"{key}/{name}") for name in (RUN_RECORD, PROGRESS)] for key in keys}
        runs = {key: cached for key, cached in self._cache.items() if cached.stamps == stamps.get(key)}
        changed = [key for key in keys if key not in runs]
        with ThreadPoolExecutor(READS_AT_ONCE if self._folder.scheme else 1) as pool:
            for key, stored in zip(changed, pool.map(self._read_run, changed), strict=True):
                stored.stamps = stamps[key]
                runs[key] = stored
        self._cache = {key: stored for key, stored in runs.items() if stored.can_be_cached}
        return runs

    def save_index(self) -> None:
        """Write index.json, if the last `read` found anything new."""
        if self._cache != self._indexed and self._migrated is None:
            self._folder.write(INDEX, checked_json(_Index(runs=self._cache).model_dump(mode="json")))
            self._indexed = self._cache

    def _read_index(self) -> dict[str, StoredRun]:
        with suppress(ValueError):  # it is damaged, and the runs are read instead
            index = _Index.model_validate(read_checked_json(self._folder.read_if_present(INDEX) or b""))
            if index.format_version == WORKSPACE_VERSION:
                return index.runs
        return {}

    def _read_run(self, key: str) -> StoredRun:
        folder = self._folder / key
        record, record_damage = (
            read_record(folder, RUN_RECORD) if self._migrated is None else (self._migrated[key], None)
        )
        if record == LEFT_OUT:
            return StoredRun(run=None)
        if record is None:
            damage = record_damage or f"{folder}/{RUN_RECORD} is missing"
            return StoredRun(run=None, lost=f"{damage}, and its backup is lost too, so that run is left out")
        run = Run(**record)
        progress, progress_damage = RunFiles(folder).read_progress()
        if progress is None:
            return _without_results(run, progress_damage, folder)
        run = replace(run, **progress_fields(progress))
        if run.state == "running":  # its test scores count once the driver has seen them
            run = replace(run, test=None, named_tests={})
        return StoredRun(
            run=run,
            dev_curve=_dev_curve(progress, self._objective) if run.role == "trial" else {},
            restorable=[damage for damage in (record_damage, progress_damage) if damage],
        )


def run_keys(listing: Listing) -> list[str]:
    """Return the names of the runs' folders. One that has only half-written files is not a run yet."""
    folders = {name.partition("/")[0] for name in listing if "/" in name and not name.endswith(".partial")}
    return sorted(filter(RUN_KEY.fullmatch, folders))


def _without_results(run: Run, damage: str | None, folder: Folder) -> StoredRun:
    """Describe a run that has no progress to read. A complete one counts as running, so it is trained again."""
    if run.state != "complete":
        return StoredRun(run=run, restorable=[damage] if damage and run.state == "running" else [])
    reopened = replace(
        run, state="running", ended_ms=None, earlier_test_evaluations=run.earlier_test_evaluations + run.sees_test
    )
    damage = damage or f"{folder}/{PROGRESS} is missing"
    return StoredRun(run=reopened, lost=f"{damage}, and its backup is lost too, so that run has to be trained again")


def _dev_curve(progress: Progress, objective: str) -> dict[int, float]:
    """Return the objective's score at the best epoch so far, by the epoch of each evaluation."""
    curve = {}
    so_far = Progress(epoch_metric=progress.epoch_metric, maximise=progress.maximise)
    for epoch in progress.history:
        if epoch.dev_accuracy is None:
            continue
        so_far.history = [so_far.best, epoch] if so_far.best else [epoch]
        if best := so_far.best:
            curve[epoch.number] = best.dev_score(objective) or 0.0
    return curve
