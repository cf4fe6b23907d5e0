"""The systems that a report compares on test, and the paired significance tests between them.

A system is one of the study's variants, another parser's predictions, or a published figure.
"""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orchestrator.formatting import with_remarks
from orchestrator.report.report_data import Predictions, SearchReportData, by_test_set
from semparse_core.corpora.catalogue import Published, find_corpus
from semparse_core.evaluation.significance import Comparison, holm, paired_test

SIGNIFICANCE_LEVEL = 0.05
TIE_TOLERANCE = 1e-4  # accuracies nearer than this are called level, since some sources round and some cut
_MAX_FOR_ALL_PAIRS = 4  # systems. Among more, correcting for every pair would leave the tests no power


@dataclass(frozen=True, eq=False)
class System:
    name: str
    test_set: str
    scores: list[float]  # on test, by seed
    correct: NDArray[np.bool_] | None = None  # by seed and example. None for a figure without predictions
    test: Predictions | None = None  # the study's own predictions, which say what the test examples are

    @property
    def mean(self) -> float:
        return statistics.mean(self.scores)


class Finding(NamedTuple):
    """The result of a paired test between two systems."""

    first: System
    second: System
    examples: int  # the number that both were scored on
    comparison: Comparison  # the second's accuracy minus the first's
    corrected_p: float

    @property
    def is_clear(self) -> bool:
        return self.corrected_p < SIGNIFICANCE_LEVEL


def system_of(search: SearchReportData) -> System:
    """Return a search's final seeds as a system."""
    status, predictions = search.status, search.predictions
    name = with_remarks(status.variant or status.system, {"pretrained": status.pretrained})
    return System(
        name, search.test_set, status.test_accuracies, predictions.correct if predictions else None, predictions
    )


def other_systems(group: list[SearchReportData]) -> list[System]:
    """Return the systems that the study file's `compare_with` names for one test set."""
    systems: dict[str, System] = {}
    for search in group:
        test_set, predictions = search.test_set, search.predictions
        for other in search.definition.last_launch.other_results:
            if other.accuracy is not None:
                systems[other.name] = System(f"{other.name} (published)", test_set, [other.accuracy])
            elif predictions or other.name not in systems:
                correct = np.array([[mark == "1" for mark in seed] for seed in other.correct])
                systems[other.name] = System(other.name, test_set, correct.mean(axis=1).tolist(), correct, predictions)
    return list(systems.values())


def best_known(group: list[SearchReportData]) -> Published | None:
    """Return one test set's highest published figure, of those that orch knows and those that the study file names."""
    corpus = find_corpus(group[0].status.corpus or "")
    return _highest([corpus.best_known if corpus else None, *_named_figures(group)])


def beside_published(searches: list[SearchReportData]) -> list[SearchReportData]:
    """Return the searches whose test sets have a published figure."""
    groups = by_test_set(searches).values()
    compared = [
        group for group in groups if any(search.status.paper_accuracy or best_known([search]) for search in group)
    ]
    return [search for group in compared for search in group]


def published_rivals(group: list[SearchReportData]) -> list[Published]:
    """Return the figures that a summary mentions: the paper's and the study file's highest, or else the best known."""
    paper = group[0].status.paper_accuracy
    figures = [Published(paper, "the paper"), _highest(_named_figures(group))] if paper else [best_known(group)]
    return [figure for figure in figures if figure]


def _named_figures(group: list[SearchReportData]) -> list[Published]:
    others = (other for search in group for other in search.definition.last_launch.other_results)
    return [Published(other.accuracy, other.name) for other in others if other.accuracy is not None]


def _highest(figures: Sequence[Published | None]) -> Published | None:
    return max(filter(None, figures), key=lambda figure: figure.accuracy, default=None)


def findings(searches: list[SearchReportData]) -> list[Finding]:
    """Test each data set's systems against each other: every pair of a few, or else each against the first."""
    groups: dict[str, list[SearchReportData]] = {}
    for search in searches:
        groups.setdefault(search.paired_as or search.status.dataset, []).append(search)
    found = []
    for group in groups.values():
        others = [system for alike in by_test_set(group).values() for system in other_systems(alike)]
        systems = [system for system in (*map(system_of, group), *others) if system.test]
        if len(systems) <= _MAX_FOR_ALL_PAIRS:
            pairs = list(combinations(systems, 2))
        else:
            pairs = [(systems[0], system) for system in systems[1:]]
        found += paired_tests(pairs)
    return found


def paired_tests(pairs: Sequence[tuple[System, System]]) -> list[Finding]:
    """Test each pair on the test examples that it shares, with Holm's correction over all the pairs."""
    results = []
    for first, second in pairs:
        if first.test and second.test and first.correct is not None and second.correct is not None:
            first_rows, second_rows = shared_rows(first.test, second.test)
            if first_rows:
                groups = [first.test.groups[row] for row in first_rows]
                comparison = paired_test(first.correct[:, first_rows], second.correct[:, second_rows], groups=groups)
                results.append((first, second, len(first_rows), comparison))
    corrected = holm([comparison.p_value for *_, comparison in results])
    return [Finding(*result, p_value) for result, p_value in zip(results, corrected, strict=True)]


def shared_rows(first: Predictions, second: Predictions) -> tuple[list[int], list[int]]:
    """Return the rows of the examples that both have: first their rows in `first`, and then those in `second`."""
    if first.examples == second.examples:
        rows = list(range(len(first.examples)))
        return rows, rows
    first_rows = {example: row for row, example in enumerate(first.examples)}
    second_rows = {example: row for row, example in enumerate(second.examples)}
    shared = [example for example in first_rows if example in second_rows]
    return [first_rows[example] for example in shared], [second_rows[example] for example in shared]
