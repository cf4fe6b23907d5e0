"""The table for a paper: systems by data sets."""

import re

from orchestrator.formatting import MISSING, deviation_percent, mean_percent, percent
from orchestrator.report.report_data import SearchReportData, by_dataset
from orchestrator.report.systems import LEVEL, System, other_systems, own_system, tested
from orchestrator.report.tables import TextTable


def grid_table(searches: list[SearchReportData]) -> TextTable:
    columns = {name: _systems(group) for name, group in by_dataset(searches).items()}
    cells: dict[str, dict[str, str]] = {}
    best = set()
    for dataset, systems in columns.items():
        leader = max((one for one in systems if one.test), key=lambda one: one.mean, default=None)
        found = tested([(leader, one) for one in systems if leader and one is not leader])
        beaten = {finding.second for finding in found if finding.is_clear}
        highest = percent(max((one.mean for one in systems), default=None))
        for one in systems:
            spread = f" ± {deviation_percent(one.scores)}" if len(one.scores) > 1 else ""
            cells.setdefault(one.name, {})[dataset] = (
                f"{mean_percent(one.scores)}{spread}{'†' if one in beaten else ''}"
            )
            best |= {(one.name, dataset)} if percent(one.mean) == highest else set()
    names = sorted(cells, key=lambda name: not name.endswith("(published)"))
    rows = [(name, *(cells[name].get(dataset, MISSING) for dataset in columns)) for name in names]
    seeds = sorted({len(search.status.test_accuracies) for search in searches} - {0})
    note = f"Mean ± standard deviation over {' or '.join(map(str, seeds))} seeds. " if seeds[-1:] > [1] else ""
    note += "The best is in bold."
    if any(cell.endswith("†") for row in rows for cell in row):
        note += f" † Worse than the best system that has predictions (paired, Holm-corrected p < {LEVEL})."
    study = re.sub(r"[^A-Za-z0-9]+", "-", searches[0].definition.study) if searches else "study"
    return TextTable(
        "Test accuracy (%)", ("System", *columns), rows, (note,), best=frozenset(best), label=f"tab:{study}-grid"
    )


def _systems(group: list[SearchReportData]) -> list[System]:
    dataset, paper = group[0].status.dataset, group[0].status.paper_accuracy
    systems = [System("Ferraro and Suominen 2020 (published)", dataset, [paper])] if paper else []
    systems += other_systems(group)
    for search in group:
        own, run, joined = own_system(search), search.status.ensemble, search.ensemble
        systems.append(own)
        if run and run.test_accuracy is not None:
            correct = joined.correct if joined else None
            systems.append(System(f"{own.name}, ensemble", dataset, [run.test_accuracy], correct, joined))
    return [one for one in systems if one.scores]
