"""Named metrics: a score for each prediction, averaged over the examples, or a cost of the whole run."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from semparse_core.base.candidate import Candidate
from semparse_core.base.errors import InputError
from semparse_core.base.plugins import is_built_in
from semparse_core.base.progress import with_progress
from semparse_core.base.registry import Registry
from semparse_core.evaluation.calls import Comparison, compare_calls
from semparse_core.evaluation.matching import is_same_tree, match
from semparse_core.logic.answer import Database
from semparse_core.logic.languages import JSON
from semparse_core.logic.markers import restore_constants

ACCURACY = "accuracy"
PARAMETERS, TRAIN_SECONDS, MS_PER_QUESTION = "parameters", "train_seconds", "ms_per_question"
TOKENS_PER_QUESTION, USD_PER_QUESTION = "tokens_per_question", "usd_per_question"
COSTS = (USD_PER_QUESTION, TOKENS_PER_QUESTION, MS_PER_QUESTION, TRAIN_SECONDS, PARAMETERS)
CALL_ACCURACIES = ("tool_accuracy", "argument_accuracy")
_ANSWER_METRICS = ("answer_accuracy", "gold_fails", "gold_is_empty")
_COLUMN_NAMES = ("examples", "dataset", "variant", "seed", "test_accuracy")


@dataclass(frozen=True)
class Prediction:
    """What a metric sees of one example."""

    question: str
    gold: str
    candidates: Sequence[Candidate]  # best first; there may be none
    entities: Mapping[str, str] = field(default_factory=dict)  # that the lexicon finds in the question, by marker
    language: str = "lambda"
    novelty: float = field(default=0.0, kw_only=True)  # the share of the question's words that training never had
    database: Database | None = field(default=None, kw_only=True, repr=False, compare=False)

    @property
    def form(self) -> str:
        """The best candidate's form, or an empty text if there is no candidate."""
        return self.candidates[0].form if self.candidates else ""


Score = Callable[[Prediction], float]


@dataclass(frozen=True)
class Metric:
    """A direction, and how to score one prediction."""

    maximise: bool
    score: Score | None  # None for a cost, which the trial measures itself
    applies: Callable[[Prediction], bool] = lambda _: True  # which predictions it is the mean over


METRICS: Registry[Metric] = Registry("metric")


def register_metric(name: str, *, maximise: bool = True) -> Callable[[Score], Score]:
    """Register the decorated function, which scores one `Prediction`, as a metric of this name."""

    def register(score: Score) -> Score:
        if name in _COLUMN_NAMES:
            raise ValueError(f"'{name}' names a column that stands beside the scores")
        METRICS.add(name, Metric(maximise, score), score.__module__)
        return score

    return register


def measure(names: Iterable[str], predictions: Sequence[Prediction], costs: Mapping[str, float]) -> dict[str, float]:
    """Return each metric's mean over the predictions. A cost comes from `costs`, and is left out if it is not there."""
    metrics = {name: METRICS[name] for name in names}
    scores: dict[str, list[float]] = {name: [] for name, metric in metrics.items() if metric.score}
    # This is the outer loop, so that a prediction's answers are still cached for the next metric.
    for prediction in with_progress(predictions, "Scoring the predictions"):
        for name, metric in metrics.items():
            if metric.score and metric.applies(prediction):
                scores[name].append(_checked(name, metric.score(prediction), prediction))
    results = {**costs, **{name: sum(values) / max(1, len(values)) for name, values in scores.items()}}
    return {name: results[name] for name in metrics if name in results}


def _checked(name: str, value: object, prediction: Prediction) -> float:
    number = value.item() if hasattr(value, "item") else value  # numpy's and torch's scalars
    if not isinstance(number, numbers.Real) or not math.isfinite(number):
        raise InputError(f"the metric {name} gave {value!r} for '{prediction.question}'; make it a finite number")
    return float(number)


@register_metric(ACCURACY)
def tree_match(prediction: Prediction) -> float:
    return is_same_tree(prediction.gold, prediction.form, prediction.language)


@register_metric("string_accuracy")
def string_match(prediction: Prediction) -> float:
    return match(prediction.gold, prediction.form, prediction.language).string


@register_metric("renamed_accuracy")
def renamed_match(prediction: Prediction) -> float:
    return match(prediction.gold, prediction.form, prediction.language).renamed


THE_THREE_ACCURACIES = (ACCURACY, "string_accuracy", "renamed_accuracy")
for _cost in COSTS:
    METRICS.add(_cost, Metric(maximise=False, score=None), __name__)
# Among the questions that have a parse. Recall is `accuracy`.
METRICS.add("precision", Metric(True, tree_match, lambda prediction: bool(prediction.candidates)), __name__)


def _comparison(prediction: Prediction) -> Comparison:
    if prediction.language != JSON:
        raise InputError(f"Tools and arguments are scored for json, and these forms are {prediction.language}.")
    return compare_calls(prediction.gold, prediction.form)


@register_metric("tool_accuracy")
def tool_match(prediction: Prediction) -> float:
    return _comparison(prediction).tools_are_right


def argument_match(prediction: Prediction) -> float:
    """Return the share that is right of the arguments that either form has."""
    return fmean(argument.error is None for argument in _comparison(prediction).arguments)


METRICS.add(
    "argument_accuracy", Metric(True, argument_match, lambda found: bool(_comparison(found).arguments)), __name__
)


def usual_metrics(language: str) -> tuple[str, ...]:
    """Return the metrics that every test and every evaluation of a file has."""
    return (*THE_THREE_ACCURACIES, *(CALL_ACCURACIES if language == JSON else ()))


def _database(prediction: Prediction) -> Database:
    if prediction.database is None:
        raise InputError("Answers need a database. Give the data set a `database`, or the command --database.")
    return prediction.database


def restored_gold(prediction: Prediction) -> str:
    """Return the gold form with constants in place of its markers."""
    return restore_constants(prediction.gold, prediction.entities, prediction.language)


@register_metric("answer_accuracy")
def answer_match(prediction: Prediction) -> float:
    form = restore_constants(prediction.form, prediction.entities, prediction.language)
    return _database(prediction).agrees(restored_gold(prediction), form)


@register_metric("gold_fails", maximise=False)
def gold_fails(prediction: Prediction) -> float:
    return _database(prediction).answer(restored_gold(prediction)) is None


@register_metric("gold_is_empty", maximise=False)
def gold_is_empty(prediction: Prediction) -> float:
    return _database(prediction).finds_nothing(restored_gold(prediction))


def require_known(names: Iterable[str]) -> None:
    for name in names:
        if name not in METRICS:
            raise InputError(METRICS.unknown(name))


def with_companions(names: Iterable[str]) -> list[str]:
    """Add the other answer metrics to a list that has any of them.

    Answer accuracy says little without how many gold forms fail, or are as empty as nonsense is.
    """
    listed = list(names)
    return list(dict.fromkeys([*listed, *(_ANSWER_METRICS if needs_database(listed) else ())]))


def needs_database(names: Iterable[str]) -> bool:
    return any(name in _ANSWER_METRICS and is_built_in(METRICS.module_of(name)) for name in names)
