"""Where the final seeds go wrong on test: by slice, and example by example."""

from collections import Counter
from dataclasses import dataclass

from orchestrator.formatting import MISSING, percent, span
from orchestrator.report.report_data import SearchReportData
from orchestrator.report.tables import Row, TextTable
from semparse_core.evaluation.differences import CAUSES, FormDiff, diff_forms, error_cause, error_kind


@dataclass(frozen=True)
class Mistake:
    number: int  # of the example in the test part, from 1
    question: str
    gold: str
    prediction: str  # the commonest wrong one
    wrong_seeds: int
    ensemble_right: bool | None
    language: str

    @property
    def kind(self) -> str:
        return error_kind(self.gold, self.prediction, self.language)

    @property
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
                Mistake(row + 1, question, gold, wrong.most_common(1)[0][0], wrong.total(), joined, search.language)
            )
    return sorted(found, key=lambda mistake: -mistake.wrong_seeds)


def errors_table(searches: list[SearchReportData], most: int | None = None) -> TextTable:
    found = {search.label: mistakes(search) for search in searches}
    rows: list[Row] = [
        (label, str(one.number), str(one.wrong_seeds), one.kind, one.question, one.gold, one.prediction)
        for label, listed in found.items()
        for one in listed[:most]
    ]
    total = sum(map(len, found.values()))
    note = "The test examples that most seeds got wrong come first, each with its commonest wrong prediction."
    cut = f" These are {len(rows)} of {total}; --table errors gives them all." if len(rows) < total else ""
    texts = ("Question", "Gold", "Prediction")
    return TextTable("Errors", ("Search", "Example", "Seeds wrong", "Kind", *texts), rows, (note + cut,), texts)


def causes_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for search in searches:
        if seeds := search.seeds:
            causes = Counter(
                error_cause(*example, form, seeds.training_tokens, search.language)
                for forms, correct in zip(seeds.forms, seeds.correct, strict=True)
                for example, form, is_right in zip(seeds.examples, forms, correct, strict=True)
                if not is_right
            )
            rows.append((search.label, *(percent(causes[cause] / seeds.correct.size) for cause in CAUSES)))
    note = (
        "Points of test accuracy, over the final seeds. An entity error differs from the gold form in constants alone, "
        "and a predicate error in symbols but not in shape. A gold defect has a token that neither training nor the "
        "question has, or a free variable, or differs only in the names of its variables."
    )
    return TextTable("What the errors cost", ("Search", *map(str.capitalize, CAUSES)), rows, (note,))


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
