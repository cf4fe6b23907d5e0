"""Evaluates a trained parser: on a run's test sets, or on a file outside any study."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from semparse_core.base.content import Content
from semparse_core.base.errors import InputError
from semparse_core.base.storage import parquet_bytes
from semparse_core.data.examples import Example, categories
from semparse_core.evaluation import metrics
from semparse_core.evaluation.metrics import Prediction
from semparse_core.evaluation.predictions import predictions_table, with_answers, with_gold_runs
from semparse_core.evaluation.slices import scores_by_slice
from semparse_core.evaluation.thresholds import without_doubtful
from semparse_core.families.contract import Usage
from semparse_core.logic.answer import Database
from semparse_core.parsing.checkpoint import StoredCheckpoint
from semparse_core.parsing.parser import SemanticParser
from semparse_core.parsing.storing import parser_from
from semparse_core.runs.run_files import PREDICTIONS, Progress, RunFiles, predictions_file


def score_tests(
    tests: Mapping[str, list[Example]],
    files: RunFiles,
    device: str = "cpu",
    further_metrics: Sequence[str] = (),
    database: Database | None = None,
) -> Progress:
    """Evaluate a trained run's saved checkpoint on each test set, unless that has been done.

    The first test set gives the run's test score. If it is the only one, its name may be empty.
    """
    progress = files.progress()
    if progress.test is not None:
        return progress
    started = time.perf_counter()
    written: dict[str, Content] = {}
    parser = parser_from([StoredCheckpoint.read(files.folder / str(progress.checkpoint))], device)
    for name, test in tests.items():
        predictions, seconds = _timed_predictions(parser, test, database)
        scores = _scores(parser, predictions, seconds, further_metrics, progress)
        table = with_gold_runs(predictions_table(predictions, categories(test)), predictions)
        written[predictions_file(name) if written else PREDICTIONS] = parquet_bytes(with_answers(table, predictions))
        progress.test = progress.test or scores
        if name:
            progress.named_tests[name] = scores
    progress.busy_seconds += time.perf_counter() - started
    files.commit(progress, written)
    return progress


def score_examples(
    parser: SemanticParser,
    examples: list[Example],
    further_metrics: Sequence[str],
    database: Database | None = None,
    min_confidence: float = 0.0,
) -> tuple[list[Prediction], dict[str, Any]]:
    """Evaluate a parser on examples outside any study. Return its predictions, and the scores by name.

    The scores count a question whose confidence is below `min_confidence` as having no parse. The predictions keep
    every candidate.
    """
    metrics.require_known(further_metrics)
    if metrics.TRAIN_SECONDS in further_metrics:
        raise InputError("A checkpoint does not record train_seconds. Leave it out, and see its study's status.")
    predictions, seconds = _timed_predictions(parser, examples, database)
    replies = [without_doubtful(prediction, min_confidence) for prediction in predictions]
    scores = _scores(parser, replies, seconds, further_metrics, None)
    return predictions, scores | scores_by_slice(categories(examples), replies, further_metrics)


def measure_run(
    parser: SemanticParser,
    predictions: Sequence[Prediction],
    seconds: float,
    names: Sequence[str],
    progress: Progress | None,
    usage: Usage,
) -> dict[str, float]:
    """Compute the named metrics, those of cost among them, and add what was paid to `progress`.

    `seconds` and `usage` are what the predictions took, and `progress` is that of the parser's training.
    """
    costs = {
        metrics.MS_PER_QUESTION: 1000 * (seconds + usage.saved_seconds) / len(predictions),
        metrics.TOKENS_PER_QUESTION: usage.tokens / len(predictions),
        metrics.USD_PER_QUESTION: usage.usd / len(predictions),
    }
    if progress:
        progress.paid_usd += usage.paid_usd
    if progress and progress.history:
        costs[metrics.TRAIN_SECONDS] = sum(epoch.train_seconds for epoch in progress.history)
    if metrics.PARAMETERS in names:
        costs[metrics.PARAMETERS] = parser.parameter_count
    return metrics.measure(metrics.with_companions(names), predictions, costs)


def _timed_predictions(
    parser: SemanticParser, examples: list[Example], database: Database | None
) -> tuple[list[Prediction], float]:
    started = time.perf_counter()
    return parser.predict(examples, database), time.perf_counter() - started


def _scores(
    parser: SemanticParser,
    predictions: Sequence[Prediction],
    seconds: float,
    further_metrics: Sequence[str],
    progress: Progress | None,
) -> dict[str, Any]:
    names = (*metrics.usual_metrics(parser.language), *further_metrics)
    scores = measure_run(parser, predictions, seconds, names, progress, parser.take_usage())
    return {"examples": len(predictions), **scores}
