"""Words how our systems differ from the published ones, for wherever their figures stand side by side.

A table's row gets a few words, a note under the table names each difference, and CSV gets three columns.
"""

from collections.abc import Callable, Sequence
from typing import Any

from orchestrator.formatting import counted, joined, with_remarks
from orchestrator.report.tables import Row
from orchestrator.store.status import SearchStatus
from semparse_core.corpora.published import SYSTEM_NAMES
from semparse_core.families.published import Difference

BRIEF_COLUMN = "How ours differs"
CSV_COLUMNS = ("Ours adds", "Ours scales down", "Ours changes")
TOKEN_FOR_TOKEN = "token for token"
TOKEN_NOTE = "Token for token, a form is right only if it is written as the gold one is, in the same order."
_ENSEMBLE = "an ensemble"
_LONGEST_IN_A_CELL = 24  # characters of an addition's name
_MOST_NAMED_DATASETS = 2
_Placed = dict[str, list[str]]  # phrases, by where they hold, such as "on geo". Those under "" hold everywhere


def in_brief(searches: Sequence[SearchStatus], ensemble: bool = False) -> str:
    """Say in a few words how one row's searches differ, as in "6 additions, scaled down"."""
    adds = list(dict.fromkeys(name for search in searches for name in search.departures.adds))
    if ensemble:
        adds.append(_ENSEMBLE)
    if len(adds) == 1 and len(adds[0]) <= _LONGEST_IN_A_CELL:
        words = [f"adds {adds[0]}"]
    else:
        words = [counted(len(adds), "addition") if adds else "no additions"]
    if not all(search.departures.published_system for search in searches):
        words = ["not a published system", *(words if adds else [])]
    if any(search.departures.scaled_down for search in searches):
        words.append("scaled down")
    elif not adds and any(search.departures.changed for search in searches):
        words.append("other settings")
    return ", ".join(words)


def csv_cells(searches: Sequence[SearchStatus], ensemble: bool = False) -> Row:
    """Return one row's cells under `CSV_COLUMNS`."""
    adds = _additions(searches)
    if ensemble:
        adds.setdefault("", []).append(_ENSEMBLE)
    changed = _with_values(searches, lambda search: search.departures.changed, "in place of")
    return tuple("; ".join(_listed(placed)) for placed in (adds, _scaled_down(searches), changed))


def row_cells(searches: Sequence[SearchStatus], ensemble: bool = False) -> Row:
    """Return one row's cells under `BRIEF_COLUMN` and `CSV_COLUMNS`. They are empty for a row without searches."""
    return (in_brief(searches, ensemble) if searches else "", *csv_cells(searches, ensemble))


def notes(searches: Sequence[SearchStatus]) -> list[str]:
    """Return a note for each variant that has run, which names all its differences."""
    variants: dict[tuple[str | None, str], list[SearchStatus]] = {}
    for search in searches:
        if search.trials or search.final:
            variants.setdefault((search.variant, search.system), []).append(search)
    firsts: dict[str | None, list[SearchStatus]] = {}  # by published system
    written = []
    for alike in variants.values():
        first = firsts.setdefault(alike[0].departures.published_system, alike)
        written.append(_note(alike, [] if first is alike else first))
    return written


def in_a_summary(leaders: Sequence[SearchStatus]) -> str:
    """Say what the leaders of several data sets add, and whether they are scaled down, without the values."""
    adds = _prose(_additions(leaders))
    systems = {search.departures.published_system for search in leaders}
    if None in systems:
        return f"Ours uses {adds}." if adds else "Ours is not a published system."
    names = joined([name for system, name in SYSTEM_NAMES.items() if system in systems])
    clauses = []
    if smaller := [search.dataset for search in leaders if search.departures.scaled_down]:
        clauses.append(f"is scaled down {_place(smaller, leaders)}".strip())
    elif any(search.departures.changed for search in leaders):
        clauses.append("has other settings")
    clauses.append(f"adds {adds or 'nothing'}")
    return f"Beside the published {names}, ours {' and '.join(clauses)}."


def _note(searches: Sequence[SearchStatus], earlier: Sequence[SearchStatus]) -> str:
    """Describe one variant's searches. What they share with those of an `earlier` variant is not spelt out again."""
    variant, published = searches[0].variant, searches[0].departures.published_system
    other = earlier[0].variant if earlier else None
    adds = _prose(_additions(searches))
    if other:
        adds = min(adds, _additions_beside(searches, earlier), key=len)
    if published:
        sentences = [f"Beside the published {SYSTEM_NAMES[published]}, {variant or 'ours'} adds {adds or 'nothing'}."]
    else:
        subject = f"The variant {variant}" if variant else "Ours"
        sentences = [f"{subject} is of the family {searches[0].system}, for which the paper has no figure."]
        sentences += [f"It uses {adds}."] if adds else []

    scaled_down, changed = _scaled_down(searches), _changed_names(searches)
    if other and scaled_down and (scaled_down, changed) == (_scaled_down(earlier), _changed_names(earlier)):
        return " ".join([*sentences, f"It is scaled down{' and changed' if changed else ''} as {other} is."])
    if scaled_down:
        sentences.append(f"It is scaled down: {_prose(scaled_down)}.")
    if changed:
        sentences.append(f"It changes the {joined(changed)}.")
    return " ".join(sentences)


def _additions_beside(searches: Sequence[SearchStatus], earlier: Sequence[SearchStatus]) -> str:
    """Name a variant's additions as "what base does, less copying, plus rerankers"."""
    ours, theirs = _listed(_additions(searches)), _listed(_additions(earlier))
    words = [f"what {earlier[0].variant} does"]
    if lacking := [phrase for phrase in theirs if phrase not in ours]:
        words.append(f"less {joined(lacking)}")
    if further := [phrase for phrase in ours if phrase not in theirs]:
        words.append(f"plus {joined(further)}")
    return ", ".join(words)


def _changed_names(searches: Sequence[SearchStatus]) -> list[str]:
    return list(dict.fromkeys(difference.name for search in searches for difference in search.departures.changed))


def _additions(searches: Sequence[SearchStatus]) -> _Placed:
    return _placed(searches, lambda search: search.departures.adds)


def _scaled_down(searches: Sequence[SearchStatus]) -> _Placed:
    return _with_values(searches, lambda search: search.departures.scaled_down, "of")


def _with_values(
    searches: Sequence[SearchStatus], differences: Callable[[SearchStatus], list[Difference]], link: str
) -> _Placed:
    """Describe each difference with our values and the published ones, as in "epochs 24 to 100 of 720"."""

    def described(name: str) -> str:
        ours: dict[str, list[Any]] = {}  # by the published value, which may depend on the data set
        for difference in (difference for search in searches for difference in differences(search)):
            if difference.name == name:
                ours.setdefault(_values([difference.published]), []).append(difference.ours)
        return f"{name} " + " or ".join(f"{_values(values)} {link} {published}" for published, values in ours.items())

    return _placed(searches, lambda search: [described(difference.name) for difference in differences(search)])


def _values(values: list[Any]) -> str:
    """Write numbers as their range, and other values one by one."""
    if all(isinstance(value, int | float) for value in values):
        return " to ".join(dict.fromkeys(map(str, (min(values), max(values)))))
    return " or ".join(dict.fromkeys("none" if value in (None, {}) else str(value) for value in values))


def _placed(searches: Sequence[SearchStatus], phrases: Callable[[SearchStatus], list[str]]) -> _Placed:
    """Group the searches' phrases by where they hold, beginning with those that hold for all."""
    datasets: dict[str, list[str]] = {}
    for search in searches:
        for phrase in phrases(search):
            datasets.setdefault(phrase, []).append(search.dataset)
    placed: _Placed = {}
    for phrase in sorted(datasets, key=lambda phrase: -len(datasets[phrase])):
        placed.setdefault(_place(datasets[phrase], searches), []).append(phrase)
    return placed


def _place(datasets: list[str], searches: Sequence[SearchStatus]) -> str:
    if len(datasets) == len(searches):
        return ""
    if len(datasets) > _MOST_NAMED_DATASETS:
        return f"on {len(datasets)} of the {len(searches)} data sets"
    return f"on {joined(datasets)}"


def _listed(placed: _Placed) -> list[str]:
    return [with_remarks(phrase, {place: place}) for place, phrases in placed.items() for phrase in phrases]


def _prose(placed: _Placed) -> str:
    """Join phrases as in "copying and the grammar; and rerankers on geo"."""
    return "; and ".join(f"{joined(phrases)} {place}".strip() for place, phrases in placed.items())
