"""Where the final seeds go wrong on test: by slice, and example by example."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from operator import itemgetter

from orchestrator.formatting import MISSING, percent, span
from orchestrator.report.report_data import SearchReportData
from orchestrator.report.tables import Row, TextTable
from semparse_core.evaluation.differences import FormDiff, diff_forms
from semparse_core.evaluation.error_kinds import KINDS, error_kind

_MOST_COMPARED = 100  # of one kind


@dataclass(frozen=True)
class Mistake:
    number: int  # of the example in the test part, from 1
    question: str
    gold: str
    prediction: str  # the commonest wrong one
    wrong_seeds: int
    ensemble_right: bool | None
    language: str
    training_tokens: frozenset[str] | None
    gold_fails: bool

    @cached_property
    def kind(self) -> str:
        return error_kind(self.gold, self.prediction, self.training_tokens, self.language, self.gold_fails)

    @cached_property
    def diff(self) -> FormDiff:
        return diff_forms(self.gold, self.prediction, self.language)


def mistakes(search: SearchReportData) -> list[Mistake]:
    """Every example that a seed got wrong, first those that most did."""
    seeds, found = search.seeds, []
    if seeds is None:
        return []
    for row, (question, gold) in enumerate(seeds.examples):
        wrong = Counter(forms[row] for forms, right in zip(seeds.forms, seeds.correct, strict=True) if not right[row])
        if wrong:
            joined = bool(search.ensemble.correct[0, row]) if search.ensemble else None
            found.append(
                Mistake(
                    row + 1,
                    question,
                    gold,
                    wrong.most_common(1)[0][0],
                    wrong.total(),
                    joined,
                    search.language,
                    seeds.training_tokens,
                    row in seeds.failing_gold,
                )
            )
    return sorted(found, key=lambda mistake: -mistake.wrong_seeds)


def by_kind(found: list[Mistake]) -> dict[str, list[Mistake]]:
    """Within a kind, one of each difference comes before any that repeats it, so that the first few show the most."""
    kinds: dict[str, list[tuple[int, Mistake]]] = {kind: [] for kind in KINDS}
    seen: Counter[object] = Counter()
    for one in found:
        is_compared = len(kinds[one.kind]) < _MOST_COMPARED
        marked = tuple(piece.text for piece in one.diff.gold if piece.differs) if is_compared else None
        seen[one.kind, marked] += 1
        kinds[one.kind].append((seen[one.kind, marked] if is_compared else len(found), one))
    return {kind: [one for _, one in sorted(own, key=itemgetter(0))] for kind, own in kinds.items() if own}


def points_lost(search: SearchReportData) -> dict[str, float]:
    """The share of all the seeds' predictions that is wrong in each way."""
    seeds = search.seeds
    if seeds is None:
        return {}
    wrong = Counter(
        (gold, forms[row], row in seeds.failing_gold)
        for forms, correct in zip(seeds.forms, seeds.correct, strict=True)
        for row, (_, gold) in enumerate(seeds.examples)
        if not correct[row]
    )
    lost = dict.fromkeys(KINDS, 0.0)
    for (gold, form, gold_fails), count in wrong.items():
        lost[error_kind(gold, form, seeds.training_tokens, search.language, gold_fails)] += count / seeds.correct.size
    return lost


def errors_table(searches: list[SearchReportData], most: int | None = None) -> TextTable:
    found = {search.label: mistakes(search) for search in searches}
    if most:  # the first of each kind, then the second of each
        in_turn = {label: zip_longest(*by_kind(listed).values()) for label, listed in found.items()}
        found = {label: [one for turn in turns for one in turn if one] for label, turns in in_turn.items()}
    rows: list[Row] = [
        (label, str(one.number), str(one.wrong_seeds), one.kind, one.question, one.gold, one.prediction)
        for label, listed in found.items()
        for one in listed[:most]
    ]
    total = sum(map(len, found.values()))
    note = "Test examples that a seed got wrong, each with its commonest wrong prediction."
    cut = f" These are {len(rows)} of {total}; --table errors gives them all." if len(rows) < total else ""
    texts = ("Question", "Gold", "Prediction")
    return TextTable("Errors", ("Search", "Example", "Seeds wrong", "Kind", *texts), rows, (note + cut,), texts)


def causes_table(searches: list[SearchReportData]) -> TextTable:
    rows = [(search.label, *map(percent, points_lost(search).values())) for search in searches if search.seeds]
    meanings = " ".join(f"{kind.capitalize()}: {meaning}" for kind, meaning in KINDS.items())
    note = f"Points of test accuracy that each kind of error costs, over the final seeds. {meanings}"
    return TextTable("What the errors cost", ("Search", *map(str.capitalize, KINDS)), rows, (note,))


def slices_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for search in searches:
        if search.seeds is None:
            continue
        for name, members in search.slices.items():
            mean, low, high = search.seeds.interval_of(members)
            joined = percent(float(search.ensemble.correct[:, members].mean())) if search.ensemble else MISSING
            rows.append((search.label, name, str(len(members)), percent(mean), span(low, high), joined))
    note = (
        "Mean over the final seeds, with an interval that covers other examples but not other seeds. "
        "Slices overlap, and empty ones are left out. A form's length leaves out brackets; "
        "a form is seen if training has it in any order of conjuncts and with any variable names."
    )
    header = ("Search", "Slice", "Examples", "Test", "95% interval", "Ensemble")
    return TextTable("Test accuracy by slice", header, rows, (note,))
