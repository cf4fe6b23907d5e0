"""The paper's Tables 4 and 5, with this study's figures beside the published ones."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.formatting import MISSING, deviation_percent, mean_percent, percent, with_remarks
from orchestrator.report import departures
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


def _table(title: str, corpora: Sequence[str], searches: Sequence[SearchStatus]) -> TextTable:
    systems = [system for system in SYSTEM_NAMES if any(published_accuracy(system, corpus) for corpus in corpora)]
    shown = [search for search in searches if search.system in systems and search.corpus in corpora]
    rows = [row for system in systems for row in _rows_of_system(system, corpora, shown)]
    notes = (
        "Ours is the mean over the final seeds, with their standard deviation and, in brackets, their number. "
        + departures.TOKEN_NOTE,
    )
    header = ("System", *(f"{corpus} {whose}" for corpus in corpora for whose in ("ours", "published")))
    whole = TextTable(title, (*header, departures.BRIEF_COLUMN, *departures.CSV_COLUMNS), rows, notes)
    return replace(whole.without(*departures.CSV_COLUMNS), for_csv=whole, caveats=tuple(departures.notes(shown)))


def _rows_of_system(system: str, corpora: Sequence[str], searches: Sequence[SearchStatus]) -> list[Row]:
    """Return the rows of each variant that ran this system, or one row of its published figures alone."""
    of_system = [search for search in searches if search.system == system]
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
        name = with_remarks(SYSTEM_NAMES[system], remarks)
        ours = {search.corpus: search for search in in_row}
        cells, token_cells = [], []
        for corpus in corpora:
            search = ours.get(corpus)
            cells += [_cell(search) if search else MISSING, percent(published_accuracy(system, corpus))]
            token_cells += [mean_percent(search.token_accuracies if search else []), ""]
        rows.append((name, *cells, *departures.row_cells(in_row)))
        if any(search.token_accuracies for search in in_row):
            rows.append((f"{name}, {departures.TOKEN_FOR_TOKEN}", *token_cells, *departures.row_cells([])))
    return rows


def _cell(search: SearchStatus) -> str:
    """Write a search's mean test accuracy, with its deviation and the number of seeds."""
    scores = search.test_accuracies
    spread = f" ± {deviation_percent(scores)}" if len(scores) > 1 else ""
    return f"{mean_percent(scores)}{spread} ({len(scores)})" if scores else "no result yet"
