"""Error analysis of the final seeds on test: by slice, by kind of error, by shape, and example by example."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from orchestrator.formatting import MISSING, percent, span
from orchestrator.report.report_data import Predictions, SearchReportData
from orchestrator.report.tables import Row, TextTable
from semparse_core.evaluation.calls import tallies
from semparse_core.evaluation.differences import FormDiff, diff_forms
from semparse_core.evaluation.error_kinds import error_kind, kinds_of
from semparse_core.evaluation.mistakes import Mistake, ShapeGroup, by_shape, first_mistakes
from semparse_core.logic.languages import JSON

SHAPE_NOTE = (
    "A shape is a gold form with its values taken out. Where a shape has errors and few training examples, add "
    "examples of it. Where it has many, look at how the wrong questions are worded. Synthetic pairs are not counted."
)


@dataclass(frozen=True)
class SeedsMistake(Mistake):
    """A test example that at least one final seed got wrong.

    Its prediction is the commonest wrong form, preferring those with a wrong answer. Its confidence is the mean over
    the seeds that gave that form.
    """

    wrong_seeds: int
    ensemble_right: bool | None
    language: str
    training_tokens: frozenset[str] | None

    @cached_property
    def kind(self) -> str:
        return error_kind(self.gold, self.prediction, self.training_tokens, self.language, self.gold_fails)

    @cached_property
    def diff(self) -> FormDiff:
        return diff_forms(self.gold, self.prediction, self.language)


def mistakes_by_shape(search: SearchReportData) -> list[ShapeGroup[SeedsMistake]]:
    """Return every test example that a seed got wrong, in groups by the shape of its gold form."""
    predictions = search.predictions
    if predictions is None:
        return []
    found = [_mistake(search, predictions, row) for row, right in enumerate(predictions.correct.T) if not right.all()]
    found.sort(key=lambda mistake: -mistake.wrong_seeds)  # which decides where confidences do not
    return by_shape(found, predictions.examples, search.language, predictions.shape_counts)


def _mistake(search: SearchReportData, predictions: Predictions, row: int) -> SeedsMistake:
    answers, ensemble = predictions.right_answers, search.ensemble_predictions
    wrong = [seed for seed, correct in enumerate(predictions.correct) if not correct[row]]
    misleading = [seed for seed in wrong if answers and not answers[seed][row]]
    forms = {seed: predictions.forms[seed][row] for seed in misleading or wrong}
    [(commonest, _)] = Counter(forms.values()).most_common(1)
    confidences = [predictions.confidences[seed][row] for seed, form in forms.items() if form == commonest]
    known = [confidence for confidence in confidences if confidence is not None]
    question, gold = predictions.examples[row]
    return SeedsMistake(
        number=row + 1,
        question=question,
        gold=gold,
        prediction=commonest,
        confidence=fmean(known) if known else None,
        answer_is_right=not misleading if answers else None,
        gold_fails=row in predictions.failing_gold,
        wrong_seeds=len(wrong),
        ensemble_right=bool(ensemble.correct[0, row]) if ensemble else None,
        language=search.language,
        training_tokens=predictions.training_tokens,
    )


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
    lost = dict.fromkeys(kinds_of([search.language]), 0.0)
    for (gold, form, gold_fails), count in wrong.items():
        kind = error_kind(gold, form, predictions.training_tokens, search.language, gold_fails)
        lost[kind] += count / predictions.correct.size
    return lost


def errors_table(searches: list[SearchReportData], limit: int | None = None) -> TextTable:
    """List each search's mistakes, shape by shape. With a `limit` for each search, the shapes take turns."""
    rows: list[Row] = []
    total = 0
    for search in searches:
        groups = mistakes_by_shape(search)
        total += sum(len(group.mistakes) for group in groups)
        for group in first_mistakes(groups, limit) if limit else groups:
            rows += [
                (search.label, *_mistake_cells(mistake), group.shape, _count(group.training_examples))
                for mistake in group.mistakes
            ]
    note = "Each row is a test example that a seed got wrong, with its commonest wrong prediction."
    cut = f" These are {len(rows)} of {total}; --table errors gives them all." if len(rows) < total else ""
    texts = ("Question", "Gold", "Prediction")
    header = ("Search", "Example", "Seeds wrong", "Kind", *texts, "Confidence", "Answer", "Shape", "Training examples")
    return TextTable("Errors", header, rows, (note + cut,), (*texts, "Shape"))


def _mistake_cells(mistake: SeedsMistake) -> Row:
    confidence = MISSING if mistake.confidence is None else f"{mistake.confidence:.2f}"
    answer = {True: "right", False: "wrong", None: MISSING}[mistake.answer_is_right]
    figures = (str(mistake.number), str(mistake.wrong_seeds))
    return (*figures, mistake.kind, mistake.question, mistake.gold, mistake.prediction, confidence, answer)


def shapes_table(searches: list[SearchReportData], limit: int | None = None) -> TextTable:
    """List the shapes that have errors, the worst first, and at most `limit` for each search."""
    rows: list[Row] = []
    total = 0
    for search in searches:
        groups = mistakes_by_shape(search)
        total += len(groups)
        has_answers = search.predictions and search.predictions.right_answers
        for group in groups[:limit]:
            counts = (group.training_examples, group.examples, len(group.mistakes))
            wrong_answers = group.misleading if has_answers else None
            rows.append((search.label, group.shape, *map(_count, (*counts, wrong_answers))))
    cut = f" These are {len(rows)} of {total}; --table shapes gives them all." if len(rows) < total else ""
    note = f"{SHAPE_NOTE} A test example counts as wrong if any final seed got it wrong.{cut}"
    header = ("Search", "Shape", "Training examples", "Test examples", "Wrong forms", "Wrong answers")
    return TextTable("Errors by shape", header, rows, (note,), ("Shape",))


def _count(number: int | None) -> str:
    return MISSING if number is None else str(number)


def causes_table(searches: list[SearchReportData]) -> TextTable:
    kinds = kinds_of(search.language for search in searches)
    lost = {search.label: points_lost(search) for search in searches if search.predictions}
    rows = [(label, *(percent(of[kind]) if kind in of else MISSING for kind in kinds)) for label, of in lost.items()]
    meanings = " ".join(f"{kind.capitalize()}: {meaning}" for kind, meaning in kinds.items())
    note = f"These are the points of test accuracy that each kind of error costs, over the final seeds. {meanings}"
    return TextTable("What the errors cost", ("Search", *map(str.capitalize, kinds)), rows, (note,))


def arguments_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for search in searches:
        if search.language == JSON and (predictions := search.predictions):
            golds = [gold for _, gold in predictions.examples]
            tools, arguments = tallies(pair for forms in predictions.forms for pair in zip(golds, forms, strict=True))
            rows += [
                (search.label, name, f"{examples / len(predictions.forms):.0f}", percent(right / examples))
                for name, (examples, right) in sorted([*tools.items(), *arguments.items()])
            ]
    note = (
        "Test is the mean over the final seeds. A tool is right if the prediction calls the gold form's tools. An "
        "argument counts wherever either form has it, and is wrong if its tool is."
    )
    header = ("Search", "Tool or argument", "Examples", "Test")
    return TextTable("Test accuracy by tool and argument", header, rows, (note,), ("Tool or argument",))


def slices_table(searches: list[SearchReportData]) -> TextTable:
    has_answers = any(search.predictions and search.predictions.right_answers for search in searches)
    rows: list[Row] = []
    for search in searches:
        if search.predictions is None:
            continue
        for name, examples in search.slices.items():
            mean, low, high = search.predictions.interval_of(examples)
            ensemble = search.ensemble_predictions
            ensemble_cell = percent(float(ensemble.correct[:, examples].mean())) if ensemble else MISSING
            row = (search.label, name, str(len(examples)), percent(mean), span(low, high), ensemble_cell)
            rows.append((*row, _right_answers(search.predictions, examples)) if has_answers else row)
    note = (
        "Test is the mean over the final seeds. Its interval covers other examples, but not other seeds. "
        "Slices overlap, and empty ones are left out. A form's length leaves out brackets. "
        "A form counts as seen if training has its shape: the same form with any values, in any order of conjuncts "
        "and with any variable names."
    )
    header = ("Search", "Slice", "Examples", "Test", "95% interval", "Ensemble")
    return TextTable("Test accuracy by slice", (*header, "Right answers") if has_answers else header, rows, (note,))


def _right_answers(predictions: Predictions, rows: list[int]) -> str:
    answers = [of_seed[row] for of_seed in predictions.right_answers for row in rows]
    return percent(fmean(answers)) if answers else MISSING
