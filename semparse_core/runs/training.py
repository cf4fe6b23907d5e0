"""The loop of one training run: epochs, evaluations on dev, early stopping and resuming."""

import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from semparse_core.base.content import Content
from semparse_core.base.errors import StateDoesNotFit
from semparse_core.base.storage import parquet_bytes
from semparse_core.data.examples import Example
from semparse_core.evaluation.metrics import ACCURACY, METRICS, Prediction
from semparse_core.evaluation.predictions import gold_rank, predictions_table
from semparse_core.neural.kernels import bypass
from semparse_core.parsing.manifest import DEV_PREDICTIONS
from semparse_core.parsing.ranking import Ranking, cross_fitted
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.runs.fold_learners import FoldLearners
from semparse_core.runs.run_files import Epoch, Progress, RunFiles
from semparse_core.runs.scoring import measure_run
from semparse_core.runs.trial_data import TrialData

_MOST_UNSAVED_SECONDS = 60
_MOST_SILENT_SECONDS = 5
_SECONDS_BETWEEN_UNSAVED_REPORTS = 3
_MOST_SHARE_SAVING_STATE = 0.05  # of the run's time: a state of the paper's size is 3 GB


class Unsaved(Progress):
    """Progress that has not been saved. A crash would take it back, so nothing may be decided on it."""


class Diverged(ArithmeticError):
    pass


@dataclass(frozen=True)
class DevEvaluation:
    """What to measure on dev."""

    metrics: tuple[str, ...] = ()  # besides accuracy
    epoch_metric: str = ACCURACY  # chooses the best epoch and when to stop, and says which candidates are right


_BY_ACCURACY = DevEvaluation()


def run_trial(
    config: TrialConfig,
    seed: int,
    data: TrialData,
    files: RunFiles,
    device: str = "cpu",
    evaluation: DevEvaluation = _BY_ACCURACY,
    shows_unsaved: bool = False,
) -> Iterator[Progress]:
    """Train from wherever `files` left off, yielding after each save. To stop early, stop iterating.

    With `shows_unsaved`, it also yields an `Unsaved` every few seconds.
    """
    saved_at = next_state_at = reported_at = time.perf_counter()
    progress = files.progress()
    if progress.history:
        yield progress  # the caller may have died before acting on this
    if progress.trained:
        return
    progress.epoch_metric, progress.maximise = evaluation.epoch_metric, METRICS[evaluation.epoch_metric].maximise
    learner = yield from _caught_up(partial(FoldLearners, config, seed, data, device), progress, files)

    while not progress.trained:
        epoch = _train_epoch(learner, progress)
        progress.trained = epoch.number == config.training.max_epochs
        evaluation_is_due = progress.trained or epoch.number % config.training.eval_every == 0
        now = time.perf_counter()
        if not evaluation_is_due and now - saved_at < _MOST_UNSAVED_SECONDS:
            if shows_unsaved and now - reported_at > _SECONDS_BETWEEN_UNSAVED_REPORTS:
                reported_at = now
                yield Unsaved(history=progress.history, busy_seconds=progress.busy_seconds + now - saved_at)
            continue

        checkpoint: dict[str, Content] = {}
        ranking = data.ranking
        if evaluation_is_due and data.dev is not None:
            ranking, predictions = _evaluate(learner, data.dev, evaluation, epoch, progress)
            progress.trained |= epoch.number - progress.best_epochs[0].number >= config.training.patience
            if progress.best is epoch:
                checkpoint[DEV_PREDICTIONS] = parquet_bytes(predictions_table(predictions))
                _record_best(progress, predictions, ranking)
        if progress.best is epoch or (progress.trained and data.dev is None):
            progress.checkpoint = f"checkpoint-{epoch.number}-{files.attempt}"
            checkpoint |= learner.checkpoint_files(ranking)

        if progress.trained:
            progress.resume_state, progress.epochs_since_state = None, 0
        elif (saving_from := time.perf_counter()) >= next_state_at:
            progress.resume_state, progress.epochs_since_state = f"state-{epoch.number}-{files.attempt}", 0
            files.write(progress.resume_state, learner.snapshot())
            next_state_at = saving_from + (time.perf_counter() - saving_from) / _MOST_SHARE_SAVING_STATE
        progress.busy_seconds += time.perf_counter() - saved_at
        files.commit(progress, {f"{progress.checkpoint}/{name}": content for name, content in checkpoint.items()})
        yield progress
        saved_at = reported_at = time.perf_counter()


def _evaluate(
    learner: FoldLearners, dev: list[Example], evaluation: DevEvaluation, epoch: Epoch, progress: Progress
) -> tuple[Ranking, list[Prediction]]:
    """Record the dev scores in `epoch`. Return the ranking that dev teaches, and the predictions ranked out of fold."""
    started = time.perf_counter()
    predictions = learner.predict(dev)
    parsing_seconds = time.perf_counter() - started
    ranking, predictions = cross_fitted(predictions, evaluation.epoch_metric, learner.predict_unanswerable(dev))
    names = (ACCURACY, *evaluation.metrics)
    scores = measure_run(learner.parser, predictions, parsing_seconds, names, progress, learner.take_usage())
    epoch.dev_accuracy = scores.pop(ACCURACY)
    epoch.dev_metrics = scores
    epoch.dev_seconds = time.perf_counter() - started
    return ranking, predictions


def _record_best(progress: Progress, predictions: Sequence[Prediction], ranking: Ranking) -> None:
    """Keep what is known of the best epoch's dev predictions in `progress`."""
    progress.dev_ranks = [gold_rank(prediction, progress.epoch_metric) for prediction in predictions]
    progress.ranking = ranking
    progress.dev_confidences = list(map(_best_confidence, predictions)) if ranking.calibration else []


def _best_confidence(prediction: Prediction) -> float:
    return round(prediction.candidates[0].confidence or 0.0, 4) if prediction.candidates else 0.0


def _caught_up(
    start: Callable[[], FoldLearners], progress: Progress, files: RunFiles
) -> Generator[Progress, None, FoldLearners]:
    """Return a learner that has trained as far as `progress` says, from its last saved state.

    While it repeats the epochs since that state, it yields `progress` unchanged now and then as a sign of life.
    """
    learner = start()
    if progress.resume_state:
        try:
            with files.folder.open(progress.resume_state) as state:
                learner.restore(state)
        except StateDoesNotFit:  # a release that builds another vocabulary saved it, so its epochs are trained again
            del learner
            learner, progress.resume_state, progress.epochs_since_state = start(), None, len(progress.history)
    yielded_at = time.perf_counter()
    for _ in range(progress.epochs_since_state):
        learner.train_epoch()  # their scores have been reported, and stand
        if time.perf_counter() - yielded_at > _MOST_SILENT_SECONDS:
            yield progress
            yielded_at = time.perf_counter()
    return learner


def _train_epoch(learner: FoldLearners, progress: Progress) -> Epoch:
    """Train an epoch, and add it to `progress`."""
    number, started = len(progress.history) + 1, time.perf_counter()
    with bypass.watching() as kernels_bypassed:
        loss = learner.train_epoch()
    if kernels_bypassed.is_set():
        progress.environment["hardware.kernels"] = bypass.RECORDED_AS
    if not math.isfinite(loss):
        raise Diverged(f"the loss became NaN in epoch {number}; try a lower training.learning_rate")
    seconds = time.perf_counter() - started
    epoch = Epoch(number=number, train_loss=loss, timestamp_ms=int(time.time() * 1000), train_seconds=seconds)
    progress.history.append(epoch)
    progress.epochs_since_state += 1
    return epoch
