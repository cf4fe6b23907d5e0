"""Finds the studies and searches of a workspace in its storage."""

import re
import shlex
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from orchestrator.errors import NoSuchStudy
from orchestrator.sqlite_files import sqlite_path
from orchestrator.store import migrations
from orchestrator.store.definition import Definition
from orchestrator.store.definition_migration import current_definition
from orchestrator.store.locks import Lock, database_url, study_lock
from orchestrator.store.ownership import lies_within, mark, marked_uids
from orchestrator.store.records import WORKSPACE_VERSION, SearchRecord
from orchestrator.store.run_reader import READS_AT_ONCE, Listing, RunReader, run_keys
from orchestrator.store.search import Search
from orchestrator.store.search_files import RUN_RECORD, SEARCH_RECORD
from orchestrator.workspace import Workspace
from semparse_core.base.damage import Damaged, read_record, write_record
from semparse_core.base.errors import InputError, suggest
from semparse_core.base.storage import Folder, Stamp

_SEARCH_FILE = re.compile(r"(?P<label>[^/.][^/]*(?:/[^/]+)?)/(?P<uid>[\da-f]{8})/(?P<name>.+)")


@dataclass
class SearchFolder:
    """A search's folder, before its runs are read."""

    label: str
    uid: str
    folder: Folder
    listing: Listing
    record: SearchRecord | None = None  # None if it cannot be read
    damage: str | None = None  # of search.json
    migrated: migrations.MigratedSearch | None = None  # if an earlier release stored it
    is_own: bool = False  # otherwise it may be a colleague's

    def holds_search_of(self, study: str) -> bool:
        """Whether it has a search of this study, or the runs of one whose record is lost.

        A folder that was renamed by hand does not count, since its workers would write under the former name.
        """
        if self.record is None:
            return bool(run_keys(self.listing))
        return self.record.definition.path == f"{study}/{self.label}/{self.uid}"


class Store:
    """The studies of one workspace. Opening it creates no file, and contacts no server."""

    def __init__(self, workspace: Workspace) -> None:
        database_url(workspace.database)  # refuses a bad address
        self.workspace = workspace
        self._database_file = sqlite_path(workspace.database)  # None with PostgreSQL
        self._readers: dict[str, RunReader] = {}  # by the search's uid
        if self._database_file == workspace.home / "optuna.db":
            migrations.fetch_strayed_database(self._database_file)

    @classmethod
    def of_study(cls, workspace: Workspace, study: str) -> Self:
        """Open the store, and raise NoSuchStudy unless it has this study."""
        store = cls(workspace)
        if not store.has_study(study):
            raise store.no_such_study(study)
        return store

    @cached_property
    def storage(self) -> Folder:
        return open_storage(self.workspace)

    def study_folder(self, study: str) -> Folder:
        return self.storage / study

    def lock(self, study: str, purpose: str = "driver") -> Lock:
        return study_lock(self.workspace, study, purpose)

    def studies(self) -> list[str]:
        return sorted(filter(self.has_study, self.storage.subfolders()))

    def has_study(self, study: str) -> bool:
        return any(found.is_own for found in self.search_folders(study))

    def has_launched(self, study: str) -> bool:
        """Whether the workspace remembers running the study, wherever its folders now are."""
        if not _can_name_a_study(study):
            return False
        if self._database_file and marked_uids(self._database_file, study):
            return True
        former = migrations.former_studies(self.workspace.database)
        return any(former_study.definition["study"] == study for former_study in former.values())

    def no_such_study(self, study: str) -> NoSuchStudy:
        """Return the error for a study that the workspace lacks, with a hint."""
        if self.search_folders(study):
            return NoSuchStudy(
                f"There is no study '{study}' in this workspace. {self.storage} has one that was run from another. "
                f"If it is yours, `orch study repair {shlex.quote(study)}` takes it over."
            )
        if self.has_launched(study):
            return NoSuchStudy(self._files_are_elsewhere(study))
        known = self.studies()
        hint = suggest(study, known) if known else "Run one with `orch study run`, or set ORCH_HOME or ORCH_STORAGE."
        return NoSuchStudy(f"There is no study '{study}' in {self.storage}. {hint}")

    def searches(self, study: str) -> list[Search]:
        """Read the latest round of each of the study's searches, in the order in which they began."""
        folders = [found for found in self.search_folders(study) if found.is_own]
        _refuse_unreadable(folders)
        by_round: dict[tuple[int, str], Search] = {}
        for found in folders:
            if found.record is None:
                continue
            search = self._read(found, found.record)
            # Two have the same place only after a takeover. The one with results wins, and of equals the later.
            place = (search.definition.round, found.label)
            if place not in by_round or search.has_results or not by_round[place].has_results:
                by_round[place] = search
        latest: dict[str, Search] = {}
        for search in sorted(by_round.values(), key=lambda search: search.definition.round):
            search.earlier = latest.get(search.definition.label)
            latest[search.definition.label] = search
        return list(latest.values())

    def rounds(self, study: str) -> list[Search]:
        """Read every round of every search."""
        return [its_round for search in self.searches(study) for its_round in search.rounds]

    def save_indexes(self) -> None:
        """Cache the runs that have been read, each in its search's folder, so that the next reader is quick."""
        for reader in self._readers.values():
            reader.save_index()

    def create(self, definition: Definition) -> Search:
        """Begin a search. Those that its definition `replaces` are no longer listed."""
        folder = self.storage / definition.path
        record = SearchRecord(definition=definition, position=time.time_ns(), uses_postgresql=not self._database_file)
        write_record(folder, SEARCH_RECORD, record.model_dump(mode="json"))
        if self._database_file:
            mark(self._database_file, definition.study, definition.uid)
        return Search(folder, record)

    def prepare(self, study: str, take_over: bool = False) -> Iterator[str]:
        """Make a study ready to be changed, and yield any warnings. The caller must hold the study's lock.

        It stores in the present format the searches that an earlier release wrote. Searches that another workspace
        ran are left alone, unless they are to be taken over.
        """
        folders = self.search_folders(study)
        if not folders and self.has_launched(study):
            raise InputError(f"{self._files_are_elsewhere(study)} To start another, use --name.")
        former = migrations.former_studies(self.workspace.database)
        own_labels = {found.label for found in folders if found.is_own}
        for found in folders:
            if found.is_own:
                self._make_own(found)
                if found.uid in former:
                    migrations.retire_former_study(self.workspace.database, former[found.uid])
            elif not found.record or not run_keys(found.listing):
                continue
            elif take_over and not self._has_results(study, found.record.definition):
                self._make_own(found)
                yield f"{found.folder} was run from another workspace, and now belongs to this one too."
            elif not take_over and found.label not in own_labels:
                yield (
                    f"{found.folder} holds runs from another workspace. If they are yours, stop the study now "
                    f"and run `orch study repair {shlex.quote(study)}`, which takes them over."
                )

    def search_folders(self, study: str) -> list[SearchFolder]:
        """Find the folders of the study's searches, colleagues' too, in the order in which they began."""
        if not _can_name_a_study(study):
            return []
        listings: dict[tuple[str, str], dict[str, Stamp]] = defaultdict(dict)
        for path, stamp in self.study_folder(study).listing().items():
            if match := _SEARCH_FILE.fullmatch(path):
                listings[match["label"], match["uid"]][match["name"]] = stamp
        folders = [
            SearchFolder(label, uid, self.study_folder(study) / label / uid, listing)
            for (label, uid), listing in listings.items()
        ]
        self._read_records(folders, study)
        definitions = [found.record.definition for found in folders if found.record]
        replaced = {uid for definition in definitions for uid in definition.replaces}
        folders = [found for found in folders if found.uid not in replaced and found.holds_search_of(study)]
        return sorted(folders, key=lambda found: found.record.position if found.record else 0)

    def _read_records(self, folders: list[SearchFolder], study: str) -> None:
        """Fill in each folder's record, and whether it is this workspace's."""
        with ThreadPoolExecutor(READS_AT_ONCE) as pool:
            records = list(pool.map(lambda found: read_record(found.folder, SEARCH_RECORD), folders))
        is_private = lies_within(self.workspace, self.study_folder(study))
        marked = marked_uids(self._database_file, study) if self._database_file else set()
        former = None  # the database is asked only if some folder needs it
        for found, (stored, damage) in zip(folders, records, strict=True):
            found.damage = damage
            found.is_own = is_private or found.uid in marked
            if stored is not None and not migrations.is_former_record(stored):
                found.record = _search_record(stored, study)
                found.is_own |= found.record.uses_postgresql and not self._database_file
                continue
            former = migrations.former_studies(self.workspace.database) if former is None else former
            found.is_own |= found.uid in former
            found.migrated = migrations.migrated_search(
                self.workspace.database, former.get(found.uid), found.folder, found.listing, stored
            )
            if found.migrated:
                found.record, found.damage = found.migrated.record, None

    def _read(self, found: SearchFolder, record: SearchRecord) -> Search:
        objective = record.definition.objectives[0].name
        if found.migrated:
            reader = RunReader(found.folder, objective, found.migrated.runs)
        else:
            reader = self._readers.setdefault(found.uid, RunReader(found.folder, objective))
        search = Search(found.folder, record, reader.read(found.listing))
        if found.damage:
            search.restorable.append(found.damage)
        return search

    def _make_own(self, found: SearchFolder) -> None:
        if found.record is None:
            return
        needs_flag = not self._database_file and not found.record.uses_postgresql
        found.record.uses_postgresql |= needs_flag
        if self._database_file:
            mark(self._database_file, found.record.definition.study, found.uid)
        if found.migrated:
            found.migrated.write(found.folder)
        elif needs_flag:
            write_record(found.folder, SEARCH_RECORD, found.record.model_dump(mode="json"))

    def _files_are_elsewhere(self, study: str) -> str:
        return (
            f"This workspace has run '{study}', but its files are not in {self.study_folder(study)}. "
            f"Set ORCH_STORAGE to where they are, or forget it with `orch study delete {shlex.quote(study)}`."
        )

    def _has_results(self, study: str, definition: Definition) -> bool:
        """Whether the workspace has results of its own for this search's data set, variant and round."""
        return any(
            search.has_results
            for search in self.rounds(study)
            if (search.definition.label, search.definition.round) == (definition.label, definition.round)
        )


def open_storage(workspace: Workspace) -> Folder:
    try:
        return Folder.at(workspace.storage.reveal())
    except InputError as error:
        raise InputError(f"ORCH_STORAGE: {error}") from None


def read_searches(workspace: Workspace, study: str) -> list[Search]:
    """Read the latest round of each of a study's searches, and raise NoSuchStudy if it has none."""
    store = Store(workspace)
    searches = store.searches(study)
    if not searches:
        raise store.no_such_study(study)
    return searches


def _can_name_a_study(name: str) -> bool:
    """Whether a name is that of a folder directly in the storage, and not of a hidden one such as a cache."""
    return bool(name) and not name.startswith(".") and "/" not in name


def _search_record(stored: dict, study: str) -> SearchRecord:
    if stored["format_version"] > WORKSPACE_VERSION:
        raise InputError(f"The study '{study}' was written by a newer orch. Upgrade orch to open it.")
    return SearchRecord.model_validate({**stored, "definition": current_definition(stored["definition"])})


def _refuse_unreadable(folders: list[SearchFolder]) -> None:
    """Raise Damaged if a search's record is lost, since without it the study would seem to have other results."""
    readable_labels = {found.label for found in folders if found.record}
    for found in folders:
        # Format 1 left the folder of a search that it gave up, and that has no records at all.
        has_records = found.damage or any(name.endswith(f"/{RUN_RECORD}") for name in found.listing)
        if found.record is None and (has_records or found.label not in readable_labels):
            damage = found.damage or f"{found.folder}/{SEARCH_RECORD} is missing"
            raise Damaged(
                f"{damage}, and its backup is lost too. Put either file back, or move that folder out of the storage "
                "to run its search afresh. Its checkpoints still load by their folders."
            )
