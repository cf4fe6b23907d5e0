"""`orch evaluate`: scores one model on a file, or every final seed of a search with the report's interval."""

import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.api.models import ModelFinder, find_search, with_present_database
from orchestrator.store.checked_files import checked_checkpoint, checked_table
from orchestrator.store.search_files import FINAL_TRAIN
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError
from semparse_core.data.examples import Example, from_table, pairs
from semparse_core.data.lineage import Lineage
from semparse_core.evaluation.metrics import ACCURACY, Prediction, answer_match, gold_fails, tree_match
from semparse_core.evaluation.mistakes import Mistake, ShapeGroup, by_shape
from semparse_core.evaluation.significance import accuracy_interval
from semparse_core.evaluation.slices import template_groups
from semparse_core.evaluation.thresholds import (
    THRESHOLDS,
    AtThreshold,
    at_thresholds,
    best_confidence,
    without_doubtful,
)
from semparse_core.logic.answer import Database
from semparse_core.parsing.checkpoint import explaining_damage
from semparse_core.parsing.parser import SemanticParser
from semparse_core.parsing.storing import load_stored
from semparse_core.runs.scoring import score_examples


@dataclass(frozen=True)
class EvaluationRequest:
    """What to score a model on, and how."""

    examples: list[Example]
    language: str
    metrics: Sequence[str]
    answering: Database | None  # with one, a prediction is right if its answer is
    min_confidence: float | None  # below it, a question is declined


@dataclass(frozen=True)
class Evaluation:
    """The result of `orch evaluate`. That of several seeds has no replies and no mistakes."""

    request: EvaluationRequest
    scores: dict[str, Any]
    thresholds: list[AtThreshold]  # there are none where the model has no confidences
    replies: list[Prediction] = field(default_factory=list)  # without the candidates that were declined
    mistakes: list[ShapeGroup[Mistake]] | None = None

    @property
    def right_by(self) -> str:
        return "form" if self.request.answering is None else "answer"


def load_with_shapes(
    workspace: Workspace, model: str, plugins: Sequence[str], database_file: str | None
) -> tuple[SemanticParser, Mapping[str, int]]:
    """Load a MODEL, and its count of training examples by shape, which is empty if it did not record one."""
    with ModelFinder(workspace) as finder:
        stored = finder.stored(model)
        with explaining_damage(stored.folder):
            lineage = stored.lineage() or Lineage()
        return load_stored(stored, plugins=plugins, database=database_file), lineage.shape_counts


def score_model(parser: SemanticParser, shape_counts: Mapping[str, int], request: EvaluationRequest) -> Evaluation:
    predictions, replies, scores = _scored(parser, request)
    mistakes = [
        mistake
        for number, reply in enumerate(replies, 1)
        if (reply.candidates or not request.min_confidence) and (mistake := _mistake(number, reply))
    ]
    counts = shape_counts if request.language == parser.language else {}  # another language has other shapes
    groups = by_shape(mistakes, pairs(request.examples), request.language, counts)
    return Evaluation(request, scores, _thresholds(predictions, request), replies, groups)


def score_seeds(workspace: Workspace, model: str, database_file: str | None, request: EvaluationRequest) -> Evaluation:
    """Score each final seed. The scores are their means, with the further keys `seeds`, `sd` and `interval`."""
    try:
        latest = find_search(workspace, model)
    except InputError as error:
        raise InputError(f"--all-seeds needs MODEL to be STUDY/DATASET. {error}") from None
    search = latest.deployed[0] if latest.deployed else latest
    finals = [run for run in search.finals if run.state == "complete"]
    if not finals:
        raise InputError(f"{model} has no complete final seed yet. Leave out --all-seeds to score its best trial.")
    train_table = checked_table(search, FINAL_TRAIN)
    scores_by_seed, correct, pooled = [], [], []
    for folder in [checked_checkpoint(search, run) for run in finals]:
        parser = load_stored(with_present_database(folder, latest), database=database_file)
        predictions, replies, scores = _scored(parser, request)
        scores_by_seed.append(scores)
        correct.append(list(map(tree_match, replies)))
        pooled += predictions
    train = from_table(train_table)
    groups = template_groups(pairs(request.examples), pairs(train), request.language)
    _, low, high = accuracy_interval(correct, groups=groups)
    scores = {
        **_mean(scores_by_seed),
        "seeds": [{"seed": run.seed, **scores} for run, scores in zip(finals, scores_by_seed, strict=True)],
        "sd": statistics.stdev(scores[ACCURACY] for scores in scores_by_seed) if len(finals) > 1 else None,
        "interval": [low, high],
    }
    return Evaluation(request, scores, _thresholds(pooled, request))


def _scored(
    parser: SemanticParser, request: EvaluationRequest
) -> tuple[list[Prediction], list[Prediction], dict[str, Any]]:
    """Return the predictions, the same without the candidates that are declined, and the scores of those."""
    least = request.min_confidence or 0.0
    parser = parser.in_language(request.language)
    predictions, scores = score_examples(parser, request.examples, request.metrics, request.answering, least)
    return predictions, [without_doubtful(prediction, least) for prediction in predictions], scores


def _thresholds(predictions: Sequence[Prediction], request: EvaluationRequest) -> list[AtThreshold]:
    confidences = list(map(best_confidence, predictions))
    if all(confidence is None for confidence in confidences) and not request.min_confidence:
        return []
    is_right = tree_match if request.answering is None else answer_match
    are_right = [bool(is_right(prediction)) for prediction in predictions]
    return at_thresholds(confidences, are_right, [*THRESHOLDS, request.min_confidence or 0.0])


def _mistake(number: int, prediction: Prediction) -> Mistake | None:
    answer_is_right = None if prediction.database is None else bool(answer_match(prediction))
    if tree_match(prediction) and answer_is_right is not False:
        return None
    return Mistake(
        number=number,
        question=prediction.question,
        gold=prediction.gold,
        prediction=prediction.form,
        confidence=best_confidence(prediction),
        answer_is_right=answer_is_right,
        gold_fails=answer_is_right is False and bool(gold_fails(prediction)),
    )


def _mean(values: list[Any]) -> Any:
    """Return the mean of numbers, or of dicts key by key, to any depth. A count stays a whole number."""
    if isinstance(values[0], dict):
        return {key: _mean([value[key] for value in values]) for key in values[0]}
    return statistics.mean(values)
