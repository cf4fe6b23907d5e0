"""The table for a paper, which has a row for each system and a column for each test set."""

import re

from orchestrator.formatting import MISSING, deviation_percent, mean_percent, percent
from orchestrator.report.report_data import SearchReportData, by_test_set
from orchestrator.report.systems import SIGNIFICANCE_LEVEL, Finding, System, other_systems, paired_tests, system_of
from orchestrator.report.tables import TextTable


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
            spread = f" ± {deviation_percent(system.scores)}" if len(system.scores) > 1 else ""
            dagger = "†" if system in beaten else ""
            cells.setdefault(system.name, {})[column] = f"{mean_percent(system.scores)}{spread}{dagger}"
        if len(scored) > 1:  # a lone score has beaten nothing
            highest = percent(max(system.mean for system in scored))
            best |= {(system.name, column) for system in scored if percent(system.mean) == highest}
    names = sorted(cells, key=lambda name: not name.endswith("(published)"))  # published figures come first
    rows = [(name, *(cells[name].get(column, MISSING) for column in columns)) for name in names]
    study = re.sub(r"[^A-Za-z0-9]+", "-", searches[0].definition.study) if searches else "study"
    notes = _notes(searches, bool(best), defeats)
    return TextTable(
        "Test accuracy (%)", ("System", *columns), rows, notes, best=frozenset(best), label=f"tab:{study}-grid"
    )


def _clear_defeats(systems: list[System]) -> list[Finding]:
    """Return the findings in which the best system that has predictions clearly beats another."""
    leader = max((system for system in systems if system.test), key=lambda system: system.mean, default=None)
    found = paired_tests([(leader, system) for system in systems if leader and system is not leader])
    return [finding for finding in found if finding.is_clear]


def _notes(searches: list[SearchReportData], has_best: bool, defeats: list[Finding]) -> tuple[str, ...]:
    seeds = sorted({len(search.status.test_accuracies) for search in searches} - {0})
    several = [str(count) for count in seeds if count > 1]
    has_one_seed = any(min(len(finding.first.scores), len(finding.second.scores)) == 1 for finding in defeats)
    test = f"paired, Holm-corrected p < {SIGNIFICANCE_LEVEL}"
    applies = {
        f"Mean ± standard deviation over {' or '.join(several)} seeds.": several,
        "A figure of ours without a deviation is of one seed or of an ensemble.": 1 in seeds,
        "The best is in bold.": has_best,
        f"† Worse than the best system that has predictions ({test}).": defeats,
        "That test does not count the luck of a single seed.": has_one_seed,
    }
    note = " ".join(sentence for sentence, holds in applies.items() if holds)
    return (note,) if note else ()


def _systems(group: list[SearchReportData]) -> list[System]:
    """List a column's systems, with the variants that have no score yet."""
    test_set, paper = group[0].test_set, group[0].status.paper_accuracy
    systems = [System("Ferraro and Suominen 2020 (published)", test_set, [paper])] if paper else []
    systems += other_systems(group)
    for search in group:
        variant = system_of(search)
        systems.append(variant)
        run, predictions = search.status.ensemble, search.ensemble_predictions
        if run and run.test_accuracy is not None:
            correct = predictions.correct if predictions else None
            systems.append(System(f"{variant.name}, ensemble", test_set, [run.test_accuracy], correct, predictions))
    return systems
