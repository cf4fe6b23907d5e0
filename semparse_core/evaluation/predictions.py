"""The table of a parser's predictions, as a run stores it."""

from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from semparse_core.base.candidate import Candidate
from semparse_core.data.examples import SLICE
from semparse_core.evaluation.matching import is_same_tree
from semparse_core.evaluation.metrics import (
    ACCURACY,
    METRICS,
    THE_THREE_ACCURACIES,
    Prediction,
    Score,
    answer_match,
    restored_gold,
)
from semparse_core.evaluation.thresholds import best_confidence
from semparse_core.sql.executor import SqlDatabase

ANSWER_IS_RIGHT = "answer_is_right"  # a column that only a test set with a database has
GOLD_RUNS = "gold_runs"  # a column that only a test set with a SQL database has
_SCHEMA = pa.schema(
    {
        "question": pa.string(),
        "gold": pa.string(),
        "prediction": pa.string(),
        "score": pa.float64(),
        "correct": pa.bool_(),
        "candidates": pa.list_(pa.struct({"form": pa.string(), "score": pa.float64()})),
        "confidence": pa.float64(),
    }
)


def predictions_table(predictions: Sequence[Prediction], categories: Sequence[str] | None = None) -> pa.Table:
    rows = [
        {
            "question": prediction.question,
            "gold": prediction.gold,
            "prediction": prediction.form,
            "score": prediction.candidates[0].score if prediction.candidates else None,
            "correct": is_same_tree(prediction.gold, prediction.form, prediction.language),
            "candidates": [{"form": candidate.form, "score": candidate.score} for candidate in prediction.candidates],
            "confidence": best_confidence(prediction),
        }
        for prediction in predictions
    ]
    table = pa.Table.from_pylist(rows, _SCHEMA)
    return table if categories is None else table.append_column(SLICE, pa.array(categories, pa.string()))


def with_answers(table: pa.Table, predictions: Sequence[Prediction]) -> pa.Table:
    """Add whether each prediction gives the gold answer, if there is a database to say."""
    if any(prediction.database is None for prediction in predictions):
        return table
    are_right = [bool(answer_match(prediction)) for prediction in predictions]
    return table.append_column(ANSWER_IS_RIGHT, pa.array(are_right, pa.bool_()))


def with_gold_runs(table: pa.Table, predictions: Sequence[Prediction]) -> pa.Table:
    """Add whether its SQL database accepts each gold query.

    The query runs on the schema without rows, so it takes no time, and a query that is merely slow is not blamed.
    """
    runs = [
        prediction.database.emptied().answer(restored_gold(prediction)) is not None
        for prediction in predictions
        if isinstance(prediction.database, SqlDatabase)
    ]
    return table.append_column(GOLD_RUNS, pa.array(runs)) if runs else table


def right_forms(prediction: Prediction, objective: str = ACCURACY) -> set[str]:
    """Return the candidates' forms that are right by the objective, or as trees if the objective is no accuracy.

    An empty gold answer would be matched by any nonsense, so there too only the gold's own tree is right.
    """
    forms = {candidate.form for candidate in prediction.candidates}
    as_trees = {form for form in forms if is_same_tree(prediction.gold, form, prediction.language)}
    if objective == "answer_accuracy" and prediction.database:
        if prediction.database.finds_nothing(restored_gold(prediction)):
            return as_trees
        score: Score = answer_match
        surely_right = as_trees
    elif objective in THE_THREE_ACCURACIES and objective != ACCURACY and (metric := METRICS[objective].score):
        score, surely_right = metric, set()
    else:
        return as_trees
    others = (replace(prediction, candidates=[Candidate(form, 0.0)]) for form in forms - surely_right)
    return surely_right | {alone.form for alone in others if score(alone)}


def gold_rank(prediction: Prediction, objective: str = ACCURACY) -> int:
    """Return the rank of the first right candidate, from 1, or 0 if none is right."""
    right = right_forms(prediction, objective)
    return next((rank for rank, candidate in enumerate(prediction.candidates, 1) if candidate.form in right), 0)
