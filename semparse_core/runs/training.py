"""One training run: epochs, dev scoring, early stopping and resuming. It knows neither Ray nor MLflow."""

import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from semparse_core.base.content import Content
from semparse_core.base.errors import StateDoesNotFit
from semparse_core.base.storage import parquet_bytes
from semparse_core.evaluation.metrics import ACCURACY, METRICS, Prediction
from semparse_core.evaluation.predictions import gold_rank, predictions_table
from semparse_core.parsing.manifest import DEV_PREDICTIONS
from semparse_core.parsing.ranking import Ranking, cross_fitted
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.runs.fold_learners import FoldLearners
from semparse_core.runs.run_files import Epoch, Progress, RunFiles
from semparse_core.runs.scoring import measure_run
from semparse_core.runs.trial_data import TrialData

_MOST_UNSAVED_SECONDS = 60
_MOST_SILENT_SECONDS = 5
_SECONDS_BETWEEN_SHOWINGS = 3
_MOST_SHARE_SAVING_STATE = 0.05  # of the run's time: a state of the paper's size is 3 GB


class Unsaved(Progress):
    """Epochs that a crash would take back, so nothing may be decided on them."""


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
    shows_unsaved: bool = False,
) -> Iterator[Progress]:
    """Train from wherever `files` left off, yielding after each save. To stop early, stop iterating.

    With `shows_unsaved`, it also yields an `Unsaved` every few seconds.
    """
    started = next_state_at = shown_at = time.perf_counter()
    progress = files.progress()
    if progress.history:
        yield progress  # the caller may have died before acting on this
    if progress.trained:
        return
    progress.epoch_metric, progress.maximise = scoring.epoch_metric, METRICS[scoring.epoch_metric].maximise
    learner = yield from _caught_up(partial(FoldLearners, config, seed, data, device), progress, files)

    while not progress.trained:
        epoch = _train_epoch(learner, progress)
        progress.trained = epoch.number == config.training.max_epochs
        scoring_is_due = progress.trained or epoch.number % config.training.eval_every == 0
        if not scoring_is_due and time.perf_counter() - started < _MOST_UNSAVED_SECONDS:
            if shows_unsaved and (now := time.perf_counter()) - shown_at > _SECONDS_BETWEEN_SHOWINGS:
                shown_at = now
                yield Unsaved(history=progress.history, busy_seconds=progress.busy_seconds + now - started)
            continue
        best_files: dict[str, Content] = {}
        ranking = data.ranking
        if scoring_is_due and data.dev is not None:
            scoring_from = time.perf_counter()
            predictions = learner.predict(data.dev)
            seconds = time.perf_counter() - scoring_from
            ranking, predictions = cross_fitted(predictions)
            names = (ACCURACY, *scoring.metrics)
            scores = measure_run(learner.parser, predictions, seconds, names, progress, learner.take_usage())
            epoch.dev_accuracy, epoch.dev_metrics = scores.pop(ACCURACY), scores
            epoch.dev_seconds = time.perf_counter() - scoring_from
            progress.trained |= epoch.number - progress.best_epochs[0].number >= config.training.patience
            if progress.best is epoch:
                best_files[DEV_PREDICTIONS] = parquet_bytes(predictions_table(predictions))
                _record_dev(progress, predictions, ranking)
        if progress.best is epoch or (progress.trained and data.dev is None):
            progress.checkpoint = f"checkpoint-{epoch.number}-{files.attempt}"
            best_files |= learner.checkpoint_files(ranking)
        if progress.trained:
            progress.resume_state, progress.epochs_since_state = None, 0
        elif (saving_from := time.perf_counter()) >= next_state_at:
            progress.resume_state, progress.epochs_since_state = f"state-{epoch.number}-{files.attempt}", 0
            files.write(progress.resume_state, learner.snapshot())
            next_state_at = saving_from + (time.perf_counter() - saving_from) / _MOST_SHARE_SAVING_STATE
        progress.busy_seconds += time.perf_counter() - started
        files.commit(progress, {f"{progress.checkpoint}/{name}": content for name, content in best_files.items()})
        yield progress
        started = shown_at = time.perf_counter()


def _record_dev(progress: Progress, predictions: Sequence[Prediction], ranking: Ranking) -> None:
    progress.dev_ranks, progress.ranking = list(map(gold_rank, predictions)), ranking
    firsts = ((one.candidates[0].confidence or 0.0) if one.candidates else 0.0 for one in predictions)
    progress.dev_confidences = [round(confidence, 4) for confidence in firsts] if ranking.calibration else []


def _caught_up(
    start: Callable[[], FoldLearners], progress: Progress, files: RunFiles
) -> Generator[Progress, None, FoldLearners]:
    """A learner at the end of `progress`, which is yielded unchanged now and then as a sign of life."""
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
