"""One training run: epochs, dev scoring, early stopping and resuming. It knows neither Ray nor MLflow."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from semparse_core.answers import Database
from semparse_core.base.content import Content
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder, parquet_bytes
from semparse_core.data.examples import Example, categories, questions
from semparse_core.evaluation import metrics
from semparse_core.evaluation.judge import Judge, cross_judged
from semparse_core.evaluation.metrics import ACCURACY, METRICS, THE_THREE_ACCURACIES, Prediction
from semparse_core.evaluation.predictions import gold_rank, predictions_table
from semparse_core.evaluation.slices import accuracy_by_category
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.parsing.checkpoint import DEV_PREDICTIONS, ensemble_files
from semparse_core.parsing.parser import SemanticParser, read_checkpoint
from semparse_core.runs.fold_learners import FoldLearners, TrialData
from semparse_core.runs.run_files import PREDICTIONS, Epoch, Progress, RunFiles, predictions_file

_MOST_UNSAVED_SECONDS = 60
_MOST_SILENT_SECONDS = 5
_MOST_SHARE_SAVING_STATE = 0.05  # of the run's time: a state of the paper's size is 3 GB


class Diverged(ArithmeticError):
    pass


@dataclass(frozen=True)
class Scoring:
    metrics: tuple[str, ...] = ()  # besides accuracy
    epoch_metric: str = ACCURACY  # chooses the best epoch, and when to stop


_BY_ACCURACY = Scoring()


def run_trial(
    config: TrialConfig,
    seed: int,
    data: TrialData,
    files: RunFiles,
    device: str = "cpu",
    scoring: Scoring = _BY_ACCURACY,
) -> Iterator[Progress]:
    """Train from wherever `files` left off, yielding after each save. To stop early, stop iterating."""
    started = next_state_at = time.perf_counter()
    progress = files.progress()
    if progress.history:
        yield progress  # the caller may have died before acting on this
    if progress.trained:
        return
    progress.epoch_metric, progress.maximise = scoring.epoch_metric, METRICS[scoring.epoch_metric].maximise
    learner = FoldLearners(config, seed, data, device)
    yield from _catch_up(learner, progress, files)

    while not progress.trained:
        epoch = _train_epoch(learner, progress)
        progress.trained = epoch.number == config.training.max_epochs
        scoring_is_due = progress.trained or epoch.number % config.training.eval_every == 0
        if not scoring_is_due and time.perf_counter() - started < _MOST_UNSAVED_SECONDS:
            continue
        best_files: dict[str, Content] = {}
        judge = data.judge
        if scoring_is_due and data.dev is not None:
            scoring_from = time.perf_counter()
            predictions = learner.predict(data.dev)
            seconds = time.perf_counter() - scoring_from
            judge, predictions = cross_judged(predictions)
            scores = _measure(learner.parsers[0], predictions, seconds, (ACCURACY, *scoring.metrics), progress)
            epoch.dev_accuracy, epoch.dev_metrics = scores.pop(ACCURACY), scores
            epoch.dev_seconds = time.perf_counter() - scoring_from
            progress.trained |= epoch.number - progress.best_epochs[0].number >= config.training.patience
            if progress.best is epoch:
                best_files[DEV_PREDICTIONS] = parquet_bytes(predictions_table(predictions))
                _record_dev(progress, predictions, judge)
        if progress.best is epoch or (progress.trained and data.dev is None):
            progress.checkpoint = f"checkpoint-{epoch.number}-{files.attempt}"
            best_files |= learner.checkpoint_files(_worth_keeping(judge, config))
        if progress.trained:
            progress.resume_state, progress.epochs_since_state = None, 0
        elif (saving_from := time.perf_counter()) >= next_state_at:
            progress.resume_state, progress.epochs_since_state = f"state-{epoch.number}-{files.attempt}", 0
            files.write(progress.resume_state, learner.snapshot())
            next_state_at = saving_from + (time.perf_counter() - saving_from) / _MOST_SHARE_SAVING_STATE
        progress.busy_seconds += time.perf_counter() - started
        files.commit(progress, {f"{progress.checkpoint}/{name}": content for name, content in best_files.items()})
        yield progress
        started = time.perf_counter()


def join_runs(checkpoints: Sequence[Folder], files: RunFiles) -> Progress:
    """Make `files` a trained run whose checkpoint is the ensemble of these, unless that has been done."""
    progress = files.progress()
    if not progress.trained:
        joined = ensemble_files(checkpoints)
        progress.checkpoint, progress.trained = f"checkpoint-0-{files.attempt}", True
        files.commit(progress, {f"{progress.checkpoint}/{name}": content for name, content in joined.items()})
    return progress


def evaluate(
    parser: SemanticParser,
    examples: list[Example],
    anonymised: bool,
    names: Sequence[str],
    progress: Progress | None = None,
) -> tuple[list[Prediction], dict[str, float]]:
    """The predictions, and the metrics of these names. `progress` is that of the parser's training."""
    started = time.perf_counter()
    predictions = parser.predict(examples, anonymised)
    return predictions, _measure(parser, predictions, time.perf_counter() - started, names, progress)


def _measure(
    parser: SemanticParser,
    predictions: Sequence[Prediction],
    seconds: float,
    names: Sequence[str],
    progress: Progress | None,
) -> dict[str, float]:
    costs = {metrics.MS_PER_QUESTION: 1000 * seconds / len(predictions)}
    if progress and progress.history:
        costs[metrics.TRAIN_SECONDS] = sum(epoch.train_seconds for epoch in progress.history)
    if metrics.PARAMETERS in names:
        if not hasattr(parser.inner, "parameter_count"):
            raise InputError("the metric parameters needs a family whose parser has `parameter_count`; leave it out")
        costs[metrics.PARAMETERS] = parser.inner.parameter_count
    return metrics.measure(metrics.with_companions(names), predictions, costs)


def _record_dev(progress: Progress, predictions: Sequence[Prediction], judge: Judge) -> None:
    progress.dev_ranks, progress.judge = list(map(gold_rank, predictions)), judge.to_json()
    firsts = ((one.candidates[0].confidence or 0.0) if one.candidates else 0.0 for one in predictions)
    progress.dev_confidences = [round(confidence, 4) for confidence in firsts] if judge.calibration else []


def _worth_keeping(judge: Judge | None, config: TrialConfig) -> Judge | None:
    """A judge makes each parse look for several candidates, so one that has nothing to do is left out."""
    if judge and judge.calibration:
        return judge
    return Judge.unfitted() if getattr(config.model, "reranks", False) else None


def score_examples(
    parser: SemanticParser, examples: list[Example], anonymised: bool | None, further_metrics: Sequence[str]
) -> tuple[list[Prediction], dict[str, Any]]:
    """For a file outside any study. Where nothing says whether it is anonymised, its questions' markers do."""
    for name in further_metrics:
        if name not in METRICS:
            raise InputError(METRICS.unknown(name))
        if name == metrics.TRAIN_SECONDS:
            raise InputError("A checkpoint does not record train_seconds. Leave it out, and see its study's status.")
    if anonymised is None:
        anonymised = parser.anonymiser is not None and any(map(parser.anonymiser.has_markers, questions(examples)))
    predictions, scores = evaluate(parser, examples, anonymised, (*THE_THREE_ACCURACIES, *further_metrics))
    by_category = accuracy_by_category(categories(examples), map(metrics.tree_match, predictions))
    return predictions, {"examples": len(examples), **scores, **by_category}


def score_tests(
    tests: Mapping[str, list[Example]],
    files: RunFiles,
    device: str = "cpu",
    anonymised: bool = False,
    further_metrics: Sequence[str] = (),
    database: Database | None = None,
) -> Progress:
    """Score a trained run's saved checkpoint, unless that has been done. A lone test set's name may be empty."""
    progress = files.progress()
    if progress.test is not None:
        return progress
    started = time.perf_counter()
    written: dict[str, Content] = {}
    parser = replace(read_checkpoint(files.folder / str(progress.checkpoint), device), database=database)
    for name, test in tests.items():
        predictions, scores = evaluate(parser, test, anonymised, (*THE_THREE_ACCURACIES, *further_metrics), progress)
        scores = {"examples": len(test), **scores}
        written[predictions_file(name) if written else PREDICTIONS] = parquet_bytes(
            predictions_table(predictions, categories(test))
        )
        progress.test = progress.test or scores
        if name:
            progress.named_tests[name] = scores
    progress.busy_seconds += time.perf_counter() - started
    files.commit(progress, written)
    return progress


def _catch_up(learner: FoldLearners, progress: Progress, files: RunFiles) -> Iterator[Progress]:
    """Bring the learner to the end of `progress`, which is yielded unchanged now and then as a sign of life."""
    if progress.resume_state:
        with files.folder.open(progress.resume_state) as state:
            learner.restore(state)
    yielded_at = time.perf_counter()
    for _ in range(progress.epochs_since_state):
        learner.train_epoch()  # their scores have been reported, and stand
        if time.perf_counter() - yielded_at > _MOST_SILENT_SECONDS:
            yield progress
            yielded_at = time.perf_counter()


def _train_epoch(learner: FoldLearners, progress: Progress) -> Epoch:
    """Adds it to `progress`."""
    number, started = len(progress.history) + 1, time.perf_counter()
    loss = learner.train_epoch()
    if not math.isfinite(loss):
        raise Diverged(f"the loss became NaN in epoch {number}; try a lower training.learning_rate")
    seconds = time.perf_counter() - started
    epoch = Epoch(number=number, train_loss=loss, timestamp_ms=int(time.time() * 1000), train_seconds=seconds)
    progress.history.append(epoch)
    progress.epochs_since_state += 1
    return epoch
