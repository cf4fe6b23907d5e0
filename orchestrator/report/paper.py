"""The paper's Tables 4 and 5, with this study's figures beside the published ones."""

from collections.abc import Sequence

from orchestrator.formatting import MISSING, deviation_percent, mean_percent, percent, with_remarks
from orchestrator.report.tables import Row, TextTable
from orchestrator.store.status import SearchStatus
from semparse_core.corpora.published import SYSTEM_NAMES, TABLE_4, TABLE_5, published_accuracy


def table_4(searches: Sequence[SearchStatus]) -> TextTable:
    return _table("Table 4: test accuracy on the anonymised sets", TABLE_4, searches)


def table_5(searches: Sequence[SearchStatus]) -> TextTable:
    return _table("Table 5: test accuracy on the raw sets", TABLE_5, searches)


def compares_systems(searches: Sequence[SearchStatus]) -> bool:
    """Tell whether the study ran more than one of the paper's systems on the paper's data sets."""
    return len({search.system for search in searches if search.paper_accuracy} & SYSTEM_NAMES.keys()) > 1


def paper_tables(searches: Sequence[SearchStatus]) -> list[TextTable]:
    return [table_4(searches), table_5(searches)] if compares_systems(searches) else []


def _table(title: str, datasets: Sequence[str], searches: Sequence[SearchStatus]) -> TextTable:
    rows = [row for system in SYSTEM_NAMES for row in _rows_of_system(system, datasets, searches)]
    notes = ["Ours is the mean over the final seeds, with their standard deviation and, in brackets, their number."]
    if any(search.profile == "cpu" for search in searches):
        notes.append("Ours ran with the cpu profile, which the built-in studies scale down from the published sizes.")
    header = ("System", *(f"{dataset} {whose}" for dataset in datasets for whose in ("ours", "published")))
    return TextTable(title, header, rows, tuple(notes))


def _rows_of_system(system: str, datasets: Sequence[str], searches: Sequence[SearchStatus]) -> list[Row]:
    """Return a row for each variant that ran this system, or one row of its published figures alone."""
    published = {dataset: published_accuracy(system, dataset) for dataset in datasets}
    if not any(published.values()):
        return []
    of_system = [search for search in searches if search.system == system and search.dataset in datasets]
    variants = list(dict.fromkeys(search.variant for search in of_system))
    rows: list[Row] = []
    for variant in variants or [None]:
        in_row = [search for search in of_system if search.variant == variant]
        remarks = {
            str(variant): len(variants) > 1,
            "published only": not of_system,
            "ours pretrained": any(search.pretrained for search in in_row),
            "ours on part of train": any(search.train_fraction < 1 for search in in_row),
        }
        ours = {search.dataset: _cell(search) for search in in_row}
        cells = []
        for dataset in datasets:
            cells += [ours.get(dataset, MISSING), percent(published[dataset])]
        rows.append((with_remarks(SYSTEM_NAMES[system], remarks), *cells))
    return rows


def _cell(search: SearchStatus) -> str:
    """Write a search's mean test accuracy, with its deviation and the number of seeds."""
    scores = search.test_accuracies
    spread = f" ± {deviation_percent(scores)}" if len(scores) > 1 else ""
    return f"{mean_percent(scores)}{spread} ({len(scores)})" if scores else "no result yet"
