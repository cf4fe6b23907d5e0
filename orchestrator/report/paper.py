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
    return len({search.system for search in searches if search.paper_accuracy} & SYSTEM_NAMES.keys()) > 1


def paper_tables(searches: Sequence[SearchStatus]) -> list[TextTable]:
    return [table_4(searches), table_5(searches)] if compares_systems(searches) else []


def _table(title: str, datasets: Sequence[str], searches: Sequence[SearchStatus]) -> TextTable:
    rows: list[Row] = []
    for system, name in SYSTEM_NAMES.items():
        published = [published_accuracy(system, dataset) for dataset in datasets]
        if not any(published):
            continue
        own = [search for search in searches if search.system == system and search.dataset in datasets]
        variants = list(dict.fromkeys(search.variant for search in own))
        for variant in variants or [None]:
            in_row = [search for search in own if search.variant == variant]
            ours = {search.dataset: _cell(search) for search in in_row}
            remarks = {
                str(variant): len(variants) > 1,
                "published only": not own,
                "ours pretrained": any(search.pretrained for search in in_row),
                "ours on part of train": any(search.train_fraction < 1 for search in in_row),
            }
            label = with_remarks(name, remarks)
            cells = zip((ours.get(dataset, MISSING) for dataset in datasets), map(percent, published), strict=True)
            rows.append((label, *(cell for pair in cells for cell in pair)))
    notes = ["Ours is the mean over the final seeds, with their standard deviation and, in brackets, their number."]
    if any(search.profile == "cpu" for search in searches):
        notes.append("Ours ran with the cpu profile, which the built-in studies scale down from the published sizes.")
    header = ("System", *(f"{dataset} {whose}" for dataset in datasets for whose in ("ours", "published")))
    return TextTable(title, header, rows, tuple(notes))


def _cell(search: SearchStatus) -> str:
    scores = search.test_accuracies
    spread = f" ± {deviation_percent(scores)}" if len(scores) > 1 else ""
    return f"{mean_percent(scores)}{spread} ({len(scores)})" if scores else "no result yet"
