"""Reads everything that a report is made from, so that building the tables and plots touches no storage."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from orchestrator.formatting import joined, with_remarks
from orchestrator.report.status_tables import not_run_sentence, which_test_set
from orchestrator.store.checked_files import checked_table
from orchestrator.store.definition import Definition
from orchestrator.store.records import Role, Run, run_key
from orchestrator.store.search import Search
from orchestrator.store.search_files import DEV, FINAL_TRAIN
from orchestrator.store.status import FinalStatus, SearchStatus, study_status
from orchestrator.store.store import Store
from orchestrator.study.objectives import Objective
from orchestrator.study.space import covering
from orchestrator.workspace import Workspace
from semparse_core.base.damage import Damaged
from semparse_core.corpora.loading import repaired_test_rows
from semparse_core.data.examples import SLICE, from_table, pairs
from semparse_core.data.splits import inseparable_rows
from semparse_core.evaluation.predictions import ANSWER_IS_RIGHT, GOLD_RUNS
from semparse_core.evaluation.shapes import shape_counts
from semparse_core.evaluation.significance import Interval, accuracy_interval
from semparse_core.evaluation.slices import Slices, category_slices, slices, template_groups
from semparse_core.logic.languages import BUILT_IN_LANGUAGES, LANGUAGES, base_language
from semparse_core.runs.run_files import PREDICTIONS, Progress

_Key = TypeVar("_Key")
_UNREADABLE_RUNS = "Some runs' files could not be read, so curves, intervals or errors are missing."
_UNREADABLE_TRAIN = "The training table could not be read, so slices are missing and intervals may be too narrow."
_PARALLEL_READS = 8  # each read is a round trip where the files are in a bucket


@dataclass(frozen=True)
class Predictions:
    """The test predictions of one or more runs. `forms`, `correct` and the like have a row for each run."""

    examples: list[tuple[str, str]]  # questions and their gold forms
    forms: list[list[str]]
    correct: NDArray[np.bool_]
    groups: Sequence[int]  # a number for each example. Examples that share one are not independent
    categories: list[str]  # from the user's `slice_column`, if any
    training_tokens: frozenset[str] | None  # every token of the training forms, or None where those cannot be read
    failing_gold: frozenset[int] = frozenset()  # the rows whose gold query the database refuses
    confidences: Sequence[Sequence[float | None]] = ()
    right_answers: Sequence[Sequence[bool]] = ()  # empty unless every run recorded them, which needs a database
    shape_counts: Mapping[str, int] = field(default_factory=dict)  # of the training examples, if they can be read

    @cached_property
    def interval(self) -> Interval:
        """The 95% interval of the accuracy, which covers other seeds and other examples."""
        return accuracy_interval(self.correct, groups=self.groups)

    def interval_of(self, rows: Sequence[int]) -> Interval:
        """Return the interval of the accuracy on some examples.

        It does not cover other seeds, since the spread of two or three on a small slice says next to nothing.
        """
        share_right = self.correct[:, list(rows)].mean(axis=0, keepdims=True)
        return accuracy_interval(share_right, groups=[self.groups[row] for row in rows])


@dataclass(frozen=True)
class SearchReportData:
    """What the report knows of one search."""

    status: SearchStatus
    definition: Definition
    winner_chosen: bool
    runs: list[Run]  # including those of earlier winners
    progress: dict[str, Progress]  # by run key
    predictions: Predictions | None  # of the final seeds
    ensemble_predictions: Predictions | None
    slices: Slices
    warnings: list[str]  # sentences on what could not be read
    dev_groups: Sequence[int] = ()  # as `Predictions.groups`, for the dev examples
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
        return self.status.test_hash or self.status.dataset, self.definition.data.language

    @property
    def is_finished(self) -> bool:
        return self.winner_chosen and not self.status.unfinished

    @property
    def language(self) -> str:
        return _shown_language(self.definition)

    @property
    def objective(self) -> Objective:
        """The first objective, which chooses the winner."""
        return self.definition.objectives[0]

    @property
    def chosen_number(self) -> int:
        """The winner's trial number, which its final runs also have. It is 0 where nothing was searched."""
        return self.status.best_trial or 0

    @property
    def scored_trials(self) -> list[Run]:
        """The trials that ended with a dev score. A pruned trial has the best score that it reached."""
        ended = (run for run in self.runs if run.role == "trial" and run.state in ("complete", "pruned"))
        return [run for run in ended if run.dev_accuracy is not None]

    @property
    def dev_scores(self) -> list[float]:
        """The dev accuracy of each run that the winner was chosen on."""
        return [run.dev_accuracy for run in self._deciding_runs if run.dev_accuracy is not None]

    @property
    def dev_runs(self) -> list[Progress]:
        """The runs that the winner was chosen on, where they recorded a result for each dev example."""
        return [self.progress[run.key] for run in self._deciding_runs if self.progress[run.key].dev_ranks]

    @property
    def calibrated_runs(self) -> list[Progress]:
        """The winner's runs that recorded a confidence for each dev example."""
        return [self.progress[run.key] for run in self._winners_runs if self.progress[run.key].dev_confidences]

    @property
    def origin(self) -> str:
        """The report's words for what the model knew before it was trained here."""
        if self.status.pretrained:
            return f"pretrained {self.status.pretrained}"
        # A plug-in may use a pretrained model without declaring it.
        return f"plug-in {self.status.system}" if self.definition.plugin_model else "from scratch"

    @property
    def dev_identity(self) -> tuple[object, ...]:
        """Equal for searches with the same dev examples."""
        hashes, split = self.definition.data.hashes, self.definition.split
        identity: list[object] = [hashes["dev"], split.held_out, split.folds]
        if split.held_out or split.folds:  # dev then takes examples from train
            identity.append(hashes["train"])
        if split.held_out:
            identity += [self.definition.sampling.seed, split.rule]
        return tuple(identity)

    @property
    def winner_settings(self) -> dict[str, Any]:
        return self.definition.settings | (self.status.winner.params if self.status.winner else {})

    @property
    def candidates_kept(self) -> int:
        """The most candidates that the winner gives for a question."""
        beam_size = self.winner_settings.get("decoding.beam_size")
        n_best = self.winner_settings.get("decoding.n_best") or beam_size or 1
        return min(n_best, beam_size or n_best)

    @property
    def _deciding_runs(self) -> list[Run]:
        """The runs that the winner was chosen on: its reruns, or else its trial, or else the final seeds."""
        for role in ("rerun", "trial", "final"):
            if runs := [run for run in self._winners_runs if run.role == role]:
                return runs
        return []

    @property
    def _winners_runs(self) -> list[Run]:
        """The winner's trial, its reruns and its final seeds, where they are complete."""
        complete = [run for run in self.runs if run.state == "complete"]
        return [run for run in complete if run.number == self.chosen_number and run.role != "ensemble"]


@dataclass(frozen=True)
class StudyReportData:
    """What the report knows of a study, or of several that are compared."""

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
        return [*warnings, *dict.fromkeys(warning for search in self.searches for warning in search.warnings)]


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
    """Return the searches, each with a remark that names its test set where its data set has several."""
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
    search_data = [
        _read_search(search, search_status, workspace.data_cache)
        for search, search_status in zip(searches, status.searches, strict=True)
    ]
    return StudyReportData(name, active, with_test_remarks(search_data), status.not_begun)


def _read_search(search: Search, status: SearchStatus, data_cache: Path) -> SearchReportData:
    with ThreadPoolExecutor(_PARALLEL_READS) as pool:
        progress_of_runs = pool.map(lambda run: search.files(run).progress(), search.runs.values())
        progress = dict(zip(search.runs, progress_of_runs, strict=True))
    runs = list(search.runs.values())

    def prediction_tables(role: Role, finals: list[FinalStatus]) -> list[pa.Table | None]:
        keys = (run_key(role, status.best_trial or 0, run.members or run.seed) for run in finals if run.predictions)
        return [_table(search, PREDICTIONS, search.runs[key]) for key in keys]

    train_table = _table(search, FINAL_TRAIN) if status.test_accuracies else None
    train = None if train_table is None else pairs(from_table(train_table))
    language = _shown_language(search.definition)
    predictions = _predictions(prediction_tables("final", status.final), train, language)
    ensemble_tables = prediction_tables("ensemble", [status.ensemble]) if status.ensemble else []

    warnings = list(status.damage)
    lacks_history = any(run.epochs and not progress[run.key].history for run in runs)
    if lacks_history or (status.test_accuracies and not predictions):
        warnings.append(_UNREADABLE_RUNS)
    test_slices: Slices = {}
    if predictions:
        repaired = repaired_test_rows(status.dataset, data_cache)
        test_slices = slices(predictions.examples, train, repaired or (), language)
        test_slices |= {f"category: {name}": rows for name, rows in category_slices(predictions.categories).items()}
        if train is None:
            warnings.append(_UNREADABLE_TRAIN)
        if repaired is None:
            warnings.append(f"The slice of repaired gold needs the corpus: run `orch data fetch {status.dataset}`.")

    return SearchReportData(
        status=status,
        definition=_with_explored_space(search.definition, runs),
        winner_chosen=search.winner_chosen,
        runs=runs,
        progress=progress,
        predictions=predictions,
        ensemble_predictions=_predictions(ensemble_tables, train, language),
        slices=test_slices,
        warnings=warnings,
        dev_groups=_dev_groups(search, language),
    )


def _with_explored_space(definition: Definition, runs: list[Run]) -> Definition:
    """Widen a search's space to every value that its runs have used, since the space may have been narrowed."""
    space = {
        key: covering(values, [run.params[key] for run in runs if key in run.params])
        for key, values in definition.space.items()
    }
    return definition.model_copy(update={"space": space})


def _dev_groups(search: Search, language: str) -> list[int]:
    """Return a number for each dev example, which is equal for examples that the split rule keeps together."""
    dev = _table(search, DEV)
    if dev is None:
        return []
    is_query_split = search.definition.split.rule == "query"
    groups = inseparable_rows(from_table(dev), "query" if is_query_split else "question", language)
    group_of_row = {row: number for number, rows in enumerate(groups) for row in rows}
    return [group_of_row[row] for row in sorted(group_of_row)]


def _predictions(
    stored: list[pa.Table | None], train: list[tuple[str, str]] | None, language: str
) -> Predictions | None:
    """Join the runs' tables of predictions.

    Return None unless all could be read, since an interval over some of the seeds would not belong to their mean.
    """
    tables = [table.to_pydict() for table in stored if table is not None]
    if not tables or len(tables) < len(stored):
        return None
    examples = list(zip(tables[0]["question"], tables[0]["gold"], strict=True))
    training_tokens = frozenset(token for _, form in train or () for token in LANGUAGES[language].tokens(form))
    has_answers = all(ANSWER_IS_RIGHT in table for table in tables)
    return Predictions(
        examples=examples,
        forms=[table["prediction"] for table in tables],
        correct=np.array([table["correct"] for table in tables], dtype=bool),
        groups=template_groups(examples, train, language) if train else range(len(examples)),
        categories=tables[0].get(SLICE, []),
        training_tokens=training_tokens if train else None,
        failing_gold=frozenset(row for row, runs in enumerate(tables[0].get(GOLD_RUNS, [])) if not runs),
        confidences=[table.get("confidence", [None] * len(examples)) for table in tables],
        right_answers=[table[ANSWER_IS_RIGHT] for table in tables] if has_answers else (),
        shape_counts=shape_counts(train or (), language),
    )


def _table(search: Search, name: str, run: Run | None = None) -> pa.Table | None:
    """Read a table of a search or of one of its runs, or return None where it is missing or damaged."""
    try:
        return checked_table(search, name, run)
    except Damaged:
        return None


def _shown_language(definition: Definition) -> str:
    """Return the language for slices and diffs. A report runs no plug-in, so a plug-in's forms are plain tokens."""
    language = definition.data.language
    return language if base_language(language) in BUILT_IN_LANGUAGES else "tokens"
