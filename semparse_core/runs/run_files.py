"""A trial's folder. `progress.json` is the commit: a file counts only once it is named there."""

import uuid
from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from semparse_core.base.checksums import Fingerprint, checked_json, read_checked_json
from semparse_core.base.content import Content
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder
from semparse_core.evaluation.metrics import ACCURACY
from semparse_core.parsing.ranking import Ranking
from semparse_core.runs.migrations import FORMAT_VERSION, current_progress

PREDICTIONS = "predictions.parquet"
TRACEBACK = "traceback.txt"
CONFIG = "config.json"
PROGRESS, PROGRESS_COPY = "progress.json", "progress.copy.json"
_OWNER = "owner"


def predictions_file(test_name: str) -> str:
    """Of a test set after the first."""
    return f"predictions-{test_name}.parquet"


class Epoch(BaseModel):
    number: int
    train_loss: float
    dev_accuracy: float | None = None
    timestamp_ms: int
    train_seconds: float
    dev_seconds: float = 0.0
    dev_metrics: dict[str, float] = {}  # those besides accuracy

    def dev_score(self, metric: str) -> float | None:
        return self.dev_accuracy if metric == ACCURACY else self.dev_metrics.get(metric)


class Progress(BaseModel):
    format_version: int = FORMAT_VERSION
    environment: dict[str, str] = {}
    history: list[Epoch] = []
    checkpoint: str | None = None  # the folder of the best epoch's weights
    resume_state: str | None = None
    epochs_since_state: int = 0  # the end of `history` that a resumed run trains again, to catch up
    trained: bool = False
    test: dict[str, float] | None = None  # on the first test set
    named_tests: dict[str, dict[str, float]] = {}  # on each, where a data set names them
    busy_seconds: float = 0.0  # training, scoring and saving
    paid_usd: float = 0.0  # to an endpoint
    epoch_metric: str = ACCURACY  # what chooses the best epoch
    maximise: bool = True
    saved: dict[str, Fingerprint] = {}  # the files that it names
    restarted_ms: int | None = None  # when it last began again from its first epoch, after damage
    fallback_checkpoints: list[str] = []  # whole checkpoints from before that, which stay until it is trained
    # At the best epoch. For each dev example, the gold form's rank or 0, and the first candidate's confidence.
    dev_ranks: list[int] = []
    dev_confidences: list[float] = []
    ranking: Ranking = Ranking()

    @property
    def best_epochs(self) -> list[Epoch]:
        """All that tie for the best dev score."""
        scores = {epoch.number: epoch.dev_score(self.epoch_metric) for epoch in self.history}
        known = [score for score in scores.values() if score is not None]
        if not known:
            return []
        best = max(known) if self.maximise else min(known)
        return [epoch for epoch in self.history if scores[epoch.number] == best]

    @property
    def best(self) -> Epoch | None:
        """Of equals the latest, whose learning rate has decayed furthest."""
        return next(reversed(self.best_epochs), None)


class Superseded(Exception):
    """Another attempt has taken over this trial."""


class RunFiles:
    def __init__(self, folder: Folder, attempt: str | None = None) -> None:
        self.folder = folder
        self.attempt = attempt
        self._written: dict[str, Fingerprint] = {}  # since the last commit

    def claim(self) -> str:
        """Start a new attempt. A worker that outlived its driver can commit nothing after this."""
        self.attempt = uuid.uuid4().hex[:8]
        self.folder.write(_OWNER, self.attempt.encode())
        return self.attempt

    def progress(self) -> Progress:
        """That of a run which has not started, if neither of its two copies can be read."""
        return self.read_progress(PROGRESS) or self.read_progress(PROGRESS_COPY) or Progress()

    def read_progress(self, name: str) -> Progress | None:
        """None if that copy is missing or damaged."""
        try:
            stored = read_checked_json(self.folder.read_if_present(name) or b"")
            if stored["format_version"] <= FORMAT_VERSION:
                return Progress.model_validate(current_progress(stored))
        except (ValueError, KeyError, TypeError):
            return None
        raise InputError(f"{self.folder} was written by a newer orch. Upgrade orch to open it.")

    def write(self, name: str, content: Content) -> None:
        self._check_owner()
        self._written[name] = self.folder.write(name, content)

    def commit(self, progress: Progress, files: Mapping[str, Content]) -> None:
        """Write `files`, then `progress`, then drop the weights that it no longer names."""
        for name, content in files.items():
            self.write(name, content)
        named = (progress.checkpoint, progress.resume_state)
        progress.saved = {
            name: saved
            for name, saved in (progress.saved | self._written).items()
            if name.partition("/")[0] in named or name.startswith(("predictions", CONFIG))
        }
        if progress.trained:
            progress.fallback_checkpoints = []
        self.write_progress(progress)
        present = self.folder.files()
        self._check_owner()
        self.drop_weights(present, keep=(*named, *progress.fallback_checkpoints))

    def write_progress(self, progress: Progress) -> None:
        """The copy first, so that falling back on it never takes back an epoch that was reported."""
        self._check_owner()
        content = checked_json(progress.model_dump(mode="json"))
        for name in (PROGRESS_COPY, PROGRESS):
            self.folder.write(name, content)
        self._written.clear()

    def drop_weights(self, present: Iterable[str], keep: Iterable[str | None] = ()) -> None:
        kept = set(keep)
        for name in present:
            weighty = name.startswith(("checkpoint-", "state-"))
            if name.endswith(".partial") or (weighty and name.partition("/")[0] not in kept):
                self.folder.delete(name)

    def _check_owner(self) -> None:
        if self.folder.read(_OWNER).decode(errors="replace") != self.attempt:
            raise Superseded(str(self.folder))
