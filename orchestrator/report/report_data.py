"""All that a report is made from, read once from the ledger and the runs' files."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orchestrator.formatting import joined, with_remarks
from orchestrator.report.status_tables import not_run_sentence, which_test_set
from orchestrator.store.checked_files import staged_files
from orchestrator.store.definition import Definition
from orchestrator.store.records import Role, Run, progress_fields, run_key
from orchestrator.store.search import Search
from orchestrator.store.search_files import DEV, FINAL_TRAIN
from orchestrator.store.status import FinalStatus, SearchStatus, study_status
from orchestrator.store.store import Store
from orchestrator.study.objectives import Objective
from orchestrator.study.space import covering
from orchestrator.workspace import Workspace
from semparse_core.base.checksums import Fingerprint
from semparse_core.base.damage import file_damage
from semparse_core.base.storage import Folder
from semparse_core.corpora.loading import repaired_test_rows
from semparse_core.data.examples import SLICE, from_table, pairs
from semparse_core.data.splits import inseparable_rows
from semparse_core.evaluation.predictions import GOLD_RUNS
from semparse_core.evaluation.significance import Interval, accuracy_interval
from semparse_core.evaluation.slices import Slices, category_slices, slices, template_groups
from semparse_core.logic.languages import BUILT_IN_LANGUAGES, LANGUAGES
from semparse_core.runs.run_files import PREDICTIONS, Progress

_Key = TypeVar("_Key")


@dataclass(frozen=True)
class Predictions:
    """On test, with a row for each run."""

    examples: list[tuple[str, str]]
    forms: list[list[str]]
    correct: NDArray[np.bool_]
    groups: Sequence[int]  # of examples that are not independent
    categories: list[str]  # from the user's `slice_column`, if any
    training_tokens: frozenset[str] | None  # of the training forms
    failing_gold: frozenset[int] = frozenset()  # the rows whose gold query the database refuses

    @cached_property
    def interval(self) -> Interval:
        return accuracy_interval(self.correct, groups=self.groups)

    def interval_of(self, rows: Sequence[int]) -> Interval:
        """Over other examples only. The spread of two or three seeds on a small slice says next to nothing."""
        share_right = self.correct[:, list(rows)].mean(axis=0, keepdims=True)
        return accuracy_interval(share_right, groups=[self.groups[row] for row in rows])


@dataclass(frozen=True)
class SearchReportData:
    status: SearchStatus
    definition: Definition
    winner_chosen: bool
    runs: list[Run]  # those of earlier winners too
    progress: dict[str, Progress]
    seeds: Predictions | None
    ensemble: Predictions | None
    slices: Slices
    gaps: list[str]  # what could not be read, as sentences
    dev_groups: Sequence[int] = ()  # of dev examples that are not independent
    paired_as: str | None = None  # where studies are compared: equal for searches that share test examples
    test_remark: str = ""  # which test examples it has, where its data set's searches differ in them

    @property
    def label(self) -> str:
        return self.status.label

    @property
    def test_set(self) -> str:
        """The name of its test examples. Only searches that share it are ranked together."""
        return with_remarks(self.status.dataset, {self.test_remark: self.test_remark})

    @property
    def test_identity(self) -> tuple[str, str]:
        """Equal for searches that are scored on the same test examples, in the same way."""
        return self.definition.data.hashes.get("test", self.status.dataset), self.definition.data.language

    @property
    def is_finished(self) -> bool:
        return self.winner_chosen and not self.status.unfinished

    @property
    def language(self) -> str:
        return _shown_language(self.definition)

    @property
    def objective(self) -> Objective:
        """The one that chooses the winner."""
        return self.definition.objectives[0]

    @property
    def chosen_number(self) -> int:
        """The number that the current final runs bear."""
        return self.status.best_trial or 0

    @property
    def scored_trials(self) -> list[Run]:
        """Those that ended with a score. A pruned trial has its peak until then."""
        ended = (run for run in self.runs if run.role == "trial" and run.state in ("complete", "pruned"))
        return [run for run in ended if run.dev_accuracy is not None]

    @property
    def dev_scores(self) -> list[float]:
        return [run.dev_accuracy for run in self._deciding_runs if run.dev_accuracy is not None]

    @property
    def dev_runs(self) -> list[Progress]:
        """Those that have recorded each dev example's result."""
        return [self.progress[run.key] for run in self._deciding_runs if self.progress[run.key].dev_ranks]

    @property
    def calibrated_runs(self) -> list[Progress]:
        """All of the winner's that have confidences on dev."""
        return [self.progress[run.key] for run in self._winners_runs if self.progress[run.key].dev_confidences]

    @property
    def origin(self) -> str:
        """What the model knew before it was trained here."""
        if self.status.pretrained:
            return f"pretrained {self.status.pretrained}"
        # Nothing says that a plug-in which declares no pretrained model has none.
        return f"plug-in {self.status.system}" if self.definition.plugin_model else "from scratch"

    @property
    def dev_identity(self) -> tuple[object, ...]:
        """Equal for searches with the same dev examples."""
        definition, protocol = self.definition, self.definition.protocol
        drawn = (definition.data.hashes["train"], protocol["search.seed"], definition.split.rule)
        return (
            definition.data.hashes["dev"],
            definition.split.held_out,
            definition.split.held_out and drawn,
            protocol.get("search.folds") and (protocol["search.folds"], definition.data.hashes["train"]),
        )

    @property
    def winner_settings(self) -> dict[str, Any]:
        return self.definition.settings | (self.status.winner.params if self.status.winner else {})

    @property
    def candidates_kept(self) -> int:
        values = self.winner_settings
        beam_size = values.get("decoding.beam_size")
        n_best = values.get("decoding.n_best") or beam_size or 1
        return min(n_best, beam_size or n_best)

    @property
    def _deciding_runs(self) -> list[Run]:
        """Those that chose the winner: its reruns, or else its trial. Where nothing was chosen, the final seeds."""
        by_role = ([run for run in self._winners_runs if run.role == role] for role in ("rerun", "trial", "final"))
        return next(filter(None, by_role), [])

    @property
    def _winners_runs(self) -> list[Run]:
        """The winner's trial, its reruns, and its final seeds."""
        own = (run for run in self.runs if run.number == self.chosen_number and run.role != "ensemble")
        return [run for run in own if run.state == "complete"]


@dataclass(frozen=True)
class StudyReportData:
    name: str
    active: bool
    searches: list[SearchReportData]
    not_begun: Sequence[str] = ()  # the labels of the study file's searches that no launch has chosen

    @property
    def statuses(self) -> list[SearchStatus]:
        return [search.status for search in self.searches]

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before trusting any figure."""
        warnings = []
        if self.active:
            warnings.append("The study is still running, so these figures will change.")
        elif not all(search.is_finished for search in self.searches):
            warnings.append("The study is unfinished. Run it again to finish the rest.")
        if not_run := [*(search.label for search in self.searches if not search.runs), *self.not_begun]:
            warnings.append(not_run_sentence(not_run))
        for dataset, group in by_dataset(self.searches).items():
            test_sets = by_test_set([search for search in group if search.status.test_accuracies])
            if len(test_sets) > 1:
                warnings.append(
                    f"The variants of {dataset} were tested on different examples, so the scores on "
                    f"{joined(list(test_sets))} do not compare. `orch study run --update` brings every variant to "
                    "the present data."
                )
        return [*warnings, *dict.fromkeys(gap for search in self.searches for gap in search.gaps)]


def by_dataset(searches: list[SearchReportData]) -> dict[str, list[SearchReportData]]:
    return _grouped(searches, lambda search: search.status.dataset)


def by_test_set(searches: list[SearchReportData]) -> dict[str, list[SearchReportData]]:
    """Group the searches whose test scores compare."""
    return _grouped(searches, lambda search: search.test_set)


def by_dev_set(searches: list[SearchReportData]) -> list[list[SearchReportData]]:
    """Group the searches whose dev scores compare, leaving out those that have none."""
    scored = [search for search in searches if search.dev_scores]
    return list(_grouped(scored, lambda search: (search.status.dataset, search.dev_identity)).values())


def with_test_remarks(searches: list[SearchReportData]) -> list[SearchReportData]:
    """Tell apart the test sets of each data set that has several."""
    statuses = [search.status for search in searches]
    return [replace(search, test_remark=which_test_set(search.status, statuses)) for search in searches]


def _grouped(
    searches: list[SearchReportData], key: Callable[[SearchReportData], _Key]
) -> dict[_Key, list[SearchReportData]]:
    groups: dict[_Key, list[SearchReportData]] = {}
    for search in searches:
        groups.setdefault(key(search), []).append(search)
    return groups


def read_report_data(workspace: Workspace, name: str) -> StudyReportData:
    store = Store.of_study(workspace, name)
    active = store.lock(name).is_held()
    searches = store.searches(name)
    status = study_status(name, searches, active)
    read = [_read_search(*both, workspace.data_cache) for both in zip(searches, status.searches, strict=True)]
    return StudyReportData(name, active, with_test_remarks(read), status.not_begun)


def _read_search(search: Search, status: SearchStatus, cache: Path) -> SearchReportData:
    with ThreadPoolExecutor(8) as pool:  # each is a round trip where the files are in a bucket
        each = pool.map(lambda run: search.files(run).progress(), search.runs.values())
        progress = dict(zip(search.runs, each, strict=True))
    runs = [
        replace(run, **progress_fields(progress[key])) if run.state == "running" else run
        for key, run in search.runs.items()
    ]

    def tables(role: Role, finals: list[FinalStatus]) -> list[pa.Table | None]:
        keys = (run_key(role, status.best_trial or 0, run.members or run.seed) for run in finals if run.predictions)
        return [_table(search.folder / key, PREDICTIONS, progress[key].saved) for key in keys]

    stored = _table(search.folder, FINAL_TRAIN, staged_files(search)) if status.test_accuracies else None
    train = None if stored is None else pairs(from_table(stored))
    language = _shown_language(search.definition)
    seeds = _predictions(tables("final", status.final), train, language)
    ensemble = _predictions(tables("ensemble", [status.ensemble] if status.ensemble else []), train, language)
    gaps, found = list(status.damage), {}
    if any(run.epochs and not progress[run.key].history for run in runs) or (status.test_accuracies and not seeds):
        gaps.append("Some runs' files could not be read, so curves, intervals or errors are missing. See ORCH_STORAGE.")
    if seeds:
        repaired = repaired_test_rows(status.dataset, cache)
        found = slices(seeds.examples, train, repaired or (), language)
        found |= {f"category: {name}": rows for name, rows in category_slices(seeds.categories).items()}
        if train is None:
            gaps.append("The training table could not be read, so slices are missing and intervals may be too narrow.")
        if repaired is None:
            gaps.append(f"The slice of repaired gold needs the corpus: run `orch data fetch {status.dataset}`.")
    space = {
        key: covering(values, [run.params[key] for run in runs]) for key, values in search.definition.space.items()
    }
    as_explored = search.definition.model_copy(update={"space": space})
    read = (runs, progress, seeds, ensemble, found, gaps, _dev_groups(search, language))
    return SearchReportData(status, as_explored, search.winner_chosen, *read)


def _dev_groups(search: Search, language: str) -> list[int]:
    dev, split = _table(search.folder, DEV, staged_files(search)), search.definition.split.rule
    groups = (
        [] if dev is None else inseparable_rows(from_table(dev), "query" if split == "query" else "question", language)
    )
    return [number for _, number in sorted((row, number) for number, rows in enumerate(groups) for row in rows)]


def _predictions(
    stored: list[pa.Table | None], train: list[tuple[str, str]] | None, language: str
) -> Predictions | None:
    """None unless all can be read, since an interval over some of the seeds would not belong to their mean."""
    tables = [table.to_pydict() for table in stored if table is not None]
    if not tables or len(tables) < len(stored):
        return None
    examples = list(zip(tables[0]["question"], tables[0]["gold"], strict=True))
    return Predictions(
        examples,
        [table["prediction"] for table in tables],
        np.array([table["correct"] for table in tables], dtype=bool),
        template_groups(examples, train, language) if train else range(len(examples)),
        tables[0].get(SLICE, []),
        frozenset(token for _, form in train for token in LANGUAGES[language].tokens(form)) if train else None,
        frozenset(row for row, runs in enumerate(tables[0].get(GOLD_RUNS, [])) if not runs),
    )


def _table(folder: Folder, name: str, saved: Mapping[str, Fingerprint]) -> pa.Table | None:
    return None if file_damage(folder, name, saved.get(name)) else folder.read_table(name)


def _shown_language(definition: Definition) -> str:
    """For slices and diffs. A report runs no plug-in, so a plug-in's forms are shown as plain tokens."""
    return definition.data.language if definition.data.language in BUILT_IN_LANGUAGES else "tokens"
