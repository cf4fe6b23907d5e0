"""What a worker saves in a run's folder.

`progress.json` is the only record of the run's results. A file counts only once it is named there.
"""

import uuid
from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from semparse_core.base.checksums import Fingerprint
from semparse_core.base.content import Content
from semparse_core.base.damage import read_record, write_record
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder
from semparse_core.evaluation.metrics import ACCURACY
from semparse_core.parsing.ranking import Ranking
from semparse_core.runs.migrations import FORMAT_VERSION, current_progress

PREDICTIONS = "predictions.parquet"
TRACEBACK = "traceback.txt"
CONFIG = "config.json"
PROGRESS = "progress.json"
_OWNER = "owner"


def predictions_file(test_name: str) -> str:
    """Return the file name for the predictions on a test set other than the first."""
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
    """A run's curve and scores so far, and the files that go with them."""

    format_version: int = FORMAT_VERSION
    environment: dict[str, str] = {}
    history: list[Epoch] = []
    checkpoint: str | None = None  # the folder of the best epoch's weights
    resume_state: str | None = None
    epochs_since_state: int = 0  # the end of `history` that a resumed run trains again, to catch up
    trained: bool = False
    test: dict[str, float] | None = None  # on the first test set
    named_tests: dict[str, dict[str, float]] = {}  # on each, where a data set names them
    busy_seconds: float = 0.0  # training, evaluating and saving
    paid_usd: float = 0.0  # to an endpoint
    epoch_metric: str = ACCURACY  # what chooses the best epoch
    maximise: bool = True
    saved: dict[str, Fingerprint] = {}  # the files that it names
    restarted_ms: int | None = None  # when it last began again from its first epoch, after damage
    # At the best epoch. For each dev example, the gold form's rank or 0, and the first candidate's confidence.
    dev_ranks: list[int] = []
    dev_confidences: list[float] = []
    ranking: Ranking = Ranking()

    @property
    def best_epochs(self) -> list[Epoch]:
        """The epochs that tie for the best dev score."""
        scores = {epoch.number: epoch.dev_score(self.epoch_metric) for epoch in self.history}
        known = [score for score in scores.values() if score is not None]
        if not known:
            return []
        best = max(known) if self.maximise else min(known)
        return [epoch for epoch in self.history if scores[epoch.number] == best]

    @property
    def best(self) -> Epoch | None:
        """The best epoch. Among equals it is the latest, whose learning rate has decayed furthest."""
        return next(reversed(self.best_epochs), None)


class Superseded(Exception):
    """Another attempt has taken over this run."""


class RunFiles:
    """Reads a run's folder, and writes it for the attempt that owns it."""

    def __init__(self, folder: Folder, attempt: str | None = None) -> None:
        self.folder = folder
        self.attempt = attempt
        self._written: dict[str, Fingerprint] = {}  # since the last commit

    def claim(self) -> str:
        """Start a new attempt, and return its token. The worker of an earlier attempt can write nothing after this."""
        self.attempt = uuid.uuid4().hex[:8]
        self.folder.write(_OWNER, self.attempt.encode())
        return self.attempt

    def progress(self) -> Progress:
        """Return what the run has committed. It is empty if the run has not started, or if its record is lost."""
        return self.read_progress()[0] or Progress()

    def read_progress(self) -> tuple[Progress | None, str | None]:
        """Return the run's progress if it can be read, and what is wrong with its file if anything is."""
        stored, damage = read_record(self.folder, PROGRESS)
        if stored is None:
            return None, damage
        if stored.get("format_version", 0) > FORMAT_VERSION:
            raise InputError(f"{self.folder} was written by a newer orch. Upgrade orch to open it.")
        try:
            progress = Progress.model_validate(current_progress(stored))
        except (ValueError, KeyError, TypeError):  # formats 1 and 2 have no checksum to catch this
            return None, f"{self.folder}/{PROGRESS} cannot be read"
        # The first commit of a run may be under way, with only the backup written.
        return progress, damage if progress.history or progress.trained else None

    def write(self, name: str, content: Content) -> None:
        """Write a file, which counts from the next commit."""
        self._check_owner()
        self._written[name] = self.folder.write(name, content)

    def commit(self, progress: Progress, files: Mapping[str, Content]) -> None:
        """Write `files`, then `progress`, and then delete the weights that it no longer names."""
        for name, content in files.items():
            self.write(name, content)
        named = (progress.checkpoint, progress.resume_state)
        progress.saved = {
            name: saved
            for name, saved in (progress.saved | self._written).items()
            if name.partition("/")[0] in named or name.startswith(("predictions", CONFIG))
        }
        self._check_owner()
        write_record(self.folder, PROGRESS, progress.model_dump(mode="json"))
        self._written.clear()
        present = self.folder.files()
        self._check_owner()
        self.drop_weights(present, keep=named)

    def drop_weights(self, present: Iterable[str], keep: Iterable[str | None] = ()) -> None:
        """Delete the checkpoints and resume states among the `present` files, and any half-written file."""
        kept = set(keep)
        for name in present:
            holds_weights = name.startswith(("checkpoint-", "state-"))
            if name.endswith(".partial") or (holds_weights and name.partition("/")[0] not in kept):
                self.folder.delete(name)

    def _check_owner(self) -> None:
        if self.folder.read(_OWNER).decode(errors="replace") != self.attempt:
            raise Superseded(str(self.folder))
