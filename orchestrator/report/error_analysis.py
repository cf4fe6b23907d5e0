"""Error analysis of the final seeds on test: by slice, by kind of error, and example by example."""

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

_MAX_DIFFED = 100  # mistakes of one kind. A diff is slow, and the page shows no more


@dataclass(frozen=True)
class Mistake:
    """A test example that at least one final seed got wrong."""

    number: int  # its place in the test part, from 1
    question: str
    gold: str
    prediction: str  # the commonest wrong form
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
    """Return every test example that a seed got wrong, starting with those that the most seeds did."""
    predictions, ensemble = search.predictions, search.ensemble_predictions
    if predictions is None:
        return []
    found = []
    for row, (question, gold) in enumerate(predictions.examples):
        by_seed = zip(predictions.forms, predictions.correct, strict=True)
        wrong_forms = Counter(forms[row] for forms, correct in by_seed if not correct[row])
        if not wrong_forms:
            continue
        mistake = Mistake(
            number=row + 1,
            question=question,
            gold=gold,
            prediction=wrong_forms.most_common(1)[0][0],
            wrong_seeds=wrong_forms.total(),
            ensemble_right=bool(ensemble.correct[0, row]) if ensemble else None,
            language=search.language,
            training_tokens=predictions.training_tokens,
            gold_fails=row in predictions.failing_gold,
        )
        found.append(mistake)
    return sorted(found, key=lambda mistake: -mistake.wrong_seeds)


def by_kind(found: list[Mistake]) -> dict[str, list[Mistake]]:
    """Group mistakes by their kind, leaving out the kinds that have none."""
    groups = {kind: [mistake for mistake in found if mistake.kind == kind] for kind in KINDS}
    return {kind: _varied_first(group) for kind, group in groups.items() if group}


def _varied_first(found: list[Mistake]) -> list[Mistake]:
    """Put mistakes that repeat an earlier one's difference later, so that the first few show the most."""
    seen: Counter[tuple[str, ...]] = Counter()
    with_repeats = []
    for mistake in found[:_MAX_DIFFED]:
        difference = tuple(piece.text for piece in mistake.diff.gold if piece.differs)
        with_repeats.append((seen[difference], mistake))
        seen[difference] += 1
    with_repeats.sort(key=itemgetter(0))
    return [mistake for _, mistake in with_repeats] + found[_MAX_DIFFED:]


def _alternating_kinds(found: list[Mistake]) -> list[Mistake]:
    """Return the first mistake of each kind, then the second of each, and so on."""
    return [mistake for turn in zip_longest(*by_kind(found).values()) for mistake in turn if mistake]


def points_lost(search: SearchReportData) -> dict[str, float]:
    """Return, for each kind of error, the share of all the seeds' predictions that has it."""
    predictions = search.predictions
    if predictions is None:
        return {}
    wrong = Counter(
        (gold, forms[row], row in predictions.failing_gold)
        for forms, correct in zip(predictions.forms, predictions.correct, strict=True)
        for row, (_, gold) in enumerate(predictions.examples)
        if not correct[row]
    )
    lost = dict.fromkeys(KINDS, 0.0)
    for (gold, form, gold_fails), count in wrong.items():
        kind = error_kind(gold, form, predictions.training_tokens, search.language, gold_fails)
        lost[kind] += count / predictions.correct.size
    return lost


def errors_table(searches: list[SearchReportData], limit: int | None = None) -> TextTable:
    """List each search's mistakes. With a `limit` for each search, the kinds take turns."""
    rows: list[Row] = []
    total = 0
    for search in searches:
        found = mistakes(search)
        total += len(found)
        for mistake in _alternating_kinds(found)[:limit] if limit else found:
            figures = (str(mistake.number), str(mistake.wrong_seeds))
            rows.append((search.label, *figures, mistake.kind, mistake.question, mistake.gold, mistake.prediction))
    note = "Each row is a test example that a seed got wrong, with its commonest wrong prediction."
    cut = f" These are {len(rows)} of {total}; --table errors gives them all." if len(rows) < total else ""
    texts = ("Question", "Gold", "Prediction")
    return TextTable("Errors", ("Search", "Example", "Seeds wrong", "Kind", *texts), rows, (note + cut,), texts)


def causes_table(searches: list[SearchReportData]) -> TextTable:
    rows = [(search.label, *map(percent, points_lost(search).values())) for search in searches if search.predictions]
    meanings = " ".join(f"{kind.capitalize()}: {meaning}" for kind, meaning in KINDS.items())
    note = f"These are the points of test accuracy that each kind of error costs, over the final seeds. {meanings}"
    return TextTable("What the errors cost", ("Search", *map(str.capitalize, KINDS)), rows, (note,))


def slices_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for search in searches:
        if search.predictions is None:
            continue
        for name, examples in search.slices.items():
            mean, low, high = search.predictions.interval_of(examples)
            ensemble = search.ensemble_predictions
            ensemble_cell = percent(float(ensemble.correct[:, examples].mean())) if ensemble else MISSING
            rows.append((search.label, name, str(len(examples)), percent(mean), span(low, high), ensemble_cell))
    note = (
        "Test is the mean over the final seeds. Its interval covers other examples, but not other seeds. "
        "Slices overlap, and empty ones are left out. A form's length leaves out brackets. "
        "A form counts as seen if training has it in any order of conjuncts and with any variable names."
    )
    header = ("Search", "Slice", "Examples", "Test", "95% interval", "Ensemble")
    return TextTable("Test accuracy by slice", header, rows, (note,))
