"""The table for a paper, which has a row for each system and a column for each test set."""

import re
from dataclasses import replace

from orchestrator.formatting import MISSING, deviation_percent, mean_percent, percent
from orchestrator.report import departures
from orchestrator.report.report_data import SearchReportData, by_test_set
from orchestrator.report.results import results
from orchestrator.report.systems import (
    SIGNIFICANCE_LEVEL,
    Finding,
    System,
    beside_published,
    other_systems,
    paired_tests,
    system_of,
)
from orchestrator.report.tables import Row, TextTable


def grid_table(searches: list[SearchReportData]) -> TextTable:
    columns = {name: _systems(group) for name, group in by_test_set(searches).items()}
    cells: dict[str, dict[str, str]] = {}  # by system, and then by column
    best: set[tuple[str, str]] = set()
    defeats: list[Finding] = []
    for column, systems in columns.items():
        scored = [system for system in systems if system.scores]
        defeats += _clear_defeats(scored)
        beaten = {finding.second for finding in defeats}
        for system in systems:
            dagger = "†" if system in beaten else ""
            cells.setdefault(system.name, {})[column] = _cell(system.scores) + dagger
        if len(scored) > 1:  # a lone score has beaten nothing
            highest = percent(max(system.mean for system in scored))
            best |= {(system.name, column) for system in scored if percent(system.mean) == highest}
    names = sorted(cells, key=lambda name: not name.endswith("(published)"))  # published figures come first
    compared = [search for search in beside_published(searches) if search.status.test_accuracies]
    rows: list[Row] = []
    for name in names:
        ours = [result for result in results(compared) if result.scores and result.system_name == name]
        is_ensemble = any(result.members for result in ours)
        differences = departures.row_cells([result.search.status for result in ours], is_ensemble)
        rows.append((name, *(cells[name].get(column, MISSING) for column in columns), *differences))
        if tokens := {result.search.test_set: result.token_scores for result in ours if result.token_scores}:
            token_cells = (_cell(tokens.get(column, [])) for column in columns)
            rows.append((f"{name}, {departures.TOKEN_FOR_TOKEN}", *token_cells, *departures.row_cells([])))
    study = re.sub(r"[^A-Za-z0-9]+", "-", searches[0].definition.study) if searches else "study"
    header = ("System", *columns, departures.BRIEF_COLUMN, *departures.CSV_COLUMNS)
    notes = _notes(searches, bool(best), defeats)
    whole = TextTable("Test accuracy (%)", header, rows, notes, best=frozenset(best), label=f"tab:{study}-grid")
    if not compared:
        return whole.without(departures.BRIEF_COLUMN, *departures.CSV_COLUMNS)
    caveats = tuple(departures.notes([search.status for search in compared]))
    return replace(whole.without(*departures.CSV_COLUMNS), for_csv=whole, caveats=caveats)


def _cell(scores: list[float]) -> str:
    return mean_percent(scores) + (f" ± {deviation_percent(scores)}" if len(scores) > 1 else "")


def _clear_defeats(systems: list[System]) -> list[Finding]:
    """Return the findings in which the best system that has predictions clearly beats another."""
    leader = max((system for system in systems if system.test), key=lambda system: system.mean, default=None)
    found = paired_tests([(leader, system) for system in systems if leader and system is not leader])
    return [finding for finding in found if finding.is_clear]


def _notes(searches: list[SearchReportData], has_best: bool, defeats: list[Finding]) -> tuple[str, ...]:
    seeds = sorted({len(search.status.test_accuracies) for search in searches} - {0})
    several = [str(count) for count in seeds if count > 1]
    has_one_seed = any(min(len(finding.first.scores), len(finding.second.scores)) == 1 for finding in defeats)
    has_paper = any(search.status.paper_accuracy for search in searches)
    test = f"paired, Holm-corrected p < {SIGNIFICANCE_LEVEL}"
    applies = {
        f"Mean ± standard deviation over {' or '.join(several)} seeds.": several,
        "A figure of ours without a deviation is of one seed or of an ensemble.": 1 in seeds,
        "The best is in bold.": has_best,
        f"† Worse than the best system that has predictions ({test}).": defeats,
        "That test does not count the luck of a single seed.": has_one_seed,
        "The figure of Ferraro and Suominen is that of their Transformer.": has_paper,
        departures.TOKEN_NOTE: beside_published(searches),
    }
    note = " ".join(sentence for sentence, holds in applies.items() if holds)
    return (note,) if note else ()


def _systems(group: list[SearchReportData]) -> list[System]:
    """List a column's systems, with the variants that have no score yet."""
    test_set, paper = group[0].test_set, group[0].status.paper_accuracy
    systems = [System("Ferraro and Suominen 2020 (published)", test_set, [paper])] if paper else []
    systems += other_systems(group)
    for search in group:
        systems.append(system_of(search))
        predictions = search.ensemble_predictions
        for result in results([search]):
            if result.members and result.scores:
                correct = predictions.correct if predictions else None
                systems.append(System(result.system_name, test_set, result.scores, correct, predictions))
    return systems
