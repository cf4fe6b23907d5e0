"""Each system that has a test result, ours and others', and the paired tests between them."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from orchestrator.formatting import with_remarks
from orchestrator.report.report_data import Predictions, SearchReportData, by_test_set
from semparse_core.corpora.catalogue import Published, built_in
from semparse_core.evaluation.significance import Comparison, holm, paired_test

LEVEL = 0.05
LEVEL_GAP = 1e-4  # accuracies nearer than this are called level, since some sources round and some cut
_MOST_FOR_ALL_PAIRS = 4


@dataclass(frozen=True, eq=False)
class System:
    name: str
    test_set: str
    scores: list[float]  # on test, by seed
    correct: NDArray[np.bool_] | None = None  # None for a figure without predictions
    test: Predictions | None = None  # ours, which say what the examples are

    @property
    def mean(self) -> float:
        return statistics.mean(self.scores)


class Finding(NamedTuple):
    first: System
    second: System
    examples: int  # that both were scored on
    comparison: Comparison  # of the second, less the first
    corrected_p: float

    @property
    def is_clear(self) -> bool:
        return self.corrected_p < LEVEL


def own_system(search: SearchReportData) -> System:
    status, seeds = search.status, search.seeds
    name = with_remarks(status.variant or status.system, {"pretrained": status.pretrained})
    return System(name, search.test_set, status.test_accuracies, seeds.correct if seeds else None, seeds)


def other_systems(group: list[SearchReportData]) -> list[System]:
    """Those that the study file names for one test set."""
    found: dict[str, System] = {}
    for search in group:
        test_set, ours = search.test_set, search.seeds
        for other in search.definition.last_launch.other_results:
            if other.accuracy is not None:
                found[other.name] = System(f"{other.name} (published)", test_set, [other.accuracy])
            elif ours or other.name not in found:
                correct = np.array([[mark == "1" for mark in seed] for seed in other.correct])
                found[other.name] = System(other.name, test_set, correct.mean(axis=1).tolist(), correct, ours)
    return list(found.values())


def best_known(group: list[SearchReportData]) -> Published | None:
    """Return one test set's highest published figure, of those that orch knows and those that the study file names."""
    corpus = built_in(group[0].status.dataset, group[0].definition.data.language)
    return _highest([corpus.best_known if corpus else None, *_named_figures(group)])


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
    """Among many systems, correcting for every pair would leave no power, so each then meets only the first."""
    groups: dict[str, list[SearchReportData]] = {}
    for search in searches:
        groups.setdefault(search.paired_as or search.status.dataset, []).append(search)
    found = []
    for group in groups.values():
        others = [system for alike in by_test_set(group).values() for system in other_systems(alike)]
        systems = [one for one in (*map(own_system, group), *others) if one.test]
        is_few = len(systems) <= _MOST_FOR_ALL_PAIRS
        found += tested(list(combinations(systems, 2)) if is_few else [(systems[0], one) for one in systems[1:]])
    return found


def tested(pairs: Sequence[tuple[System, System]]) -> list[Finding]:
    """Each pair on the test examples that it shares, with Holm's correction over them all."""
    results = []
    for first, second in pairs:
        if first.test and second.test and first.correct is not None and second.correct is not None:
            ours, theirs = shared_rows(first.test, second.test)
            if ours:
                groups = [first.test.groups[row] for row in ours]
                comparison = paired_test(first.correct[:, ours], second.correct[:, theirs], groups=groups)
                results.append((first, second, len(ours), comparison))
    corrected = holm([comparison.p_value for *_, comparison in results])
    return [Finding(*result, p_value) for result, p_value in zip(results, corrected, strict=True)]


def shared_rows(first: Predictions, second: Predictions) -> tuple[list[int], list[int]]:
    """Where each has the examples that both have."""
    if first.examples == second.examples:
        return (rows := list(range(len(first.examples)))), rows
    ours, theirs = ({example: row for row, example in enumerate(one.examples)} for one in (first, second))
    shared = [example for example in ours if example in theirs]
    return [ours[example] for example in shared], [theirs[example] for example in shared]
