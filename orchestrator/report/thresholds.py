"""The table from which a user chooses a minimum confidence: how much is answered, and how much of that is right."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from orchestrator.formatting import percent
from orchestrator.report import dev_quality
from orchestrator.report.report_data import SearchReportData
from orchestrator.report.tables import Row, TextTable
from semparse_core.evaluation.thresholds import at_thresholds


class _Judged(NamedTuple):
    """The parses of one part of a data set, with a row for each run."""

    part: str
    right_by: str
    confidences: Sequence[Sequence[float | None]]
    are_right: Sequence[Sequence[bool]]


def thresholds_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for search in searches:
        if (judged := _judged(search)) is None:
            continue
        source = (judged.part, str(len(judged.confidences[0])), judged.right_by)
        for outcome in at_thresholds(list(chain(*judged.confidences)), list(chain(*judged.are_right))):
            figures = (f"{outcome.threshold:.2f}", percent(outcome.answered), percent(outcome.right))
            rows.append((search.label, *figures, *source))
    note = (
        "With --min-confidence at a threshold, the parser declines the questions whose confidence is lower. Answered "
        "is the share of the questions that remain, and Right is the share of those whose answer or form is right. "
        "The winner's runs are pooled. The figures hold for questions like these, so check a threshold with "
        "orch evaluate on questions that your users wrote."
    )
    header = ("Search", "Threshold", "Answered", "Right", "Part", "Examples", "Right by")
    return TextTable("How sure should the parser be before it answers?", header, rows, (note,))


def _judged(search: SearchReportData) -> _Judged | None:
    """Return the final seeds' parses of test, or else the winner's of dev, or None if neither has confidences."""
    test = search.predictions
    if test and any(confidence is not None for confidence in chain(*test.confidences)):
        right_by = "answer" if test.right_answers else "form"
        return _Judged("test", right_by, test.confidences, test.right_answers or test.correct.tolist())
    if runs := dev_quality.confidences(search):
        right_by = "answer" if search.objective.name == "answer_accuracy" else "form"
        return _Judged("dev", right_by, [confidences for confidences, _ in runs], [right for _, right in runs])
    return None
