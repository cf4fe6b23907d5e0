"""Joins trained runs into an ensemble, which is a run that trains nothing."""

from collections.abc import Sequence
from dataclasses import replace

from semparse_core.base.storage import Folder
from semparse_core.evaluation.metrics import ACCURACY
from semparse_core.parsing.checkpoint import StoredCheckpoint, ensemble_files
from semparse_core.parsing.ranking import Ranking, cross_fitted
from semparse_core.parsing.storing import parser_from
from semparse_core.parsing.unanswerable import predict_unanswerable
from semparse_core.runs.run_files import Progress, RunFiles
from semparse_core.runs.trial_data import TrialData


def join_runs(
    checkpoints: Sequence[Folder], data: TrialData, files: RunFiles, device: str = "cpu", objective: str = ACCURACY
) -> Progress:
    """Make `files` a trained run whose checkpoint is the ensemble of these, unless that has been done.

    Its scores are not those of any member, so it learns its own ranking on dev. Without dev, it has no confidences.
    """
    progress = files.progress()
    if progress.trained:
        return progress
    members = [StoredCheckpoint.read(folder) for folder in checkpoints]
    ranking = Ranking(data.ranking.weights)
    if data.dev is not None:
        unranked = replace(parser_from(members, device), ranking=None)
        unanswerable = predict_unanswerable(unranked, data.dev, data.database)
        ranking, _ = cross_fitted(unranked.predict(data.dev, data.database), objective, unanswerable)
    progress.checkpoint, progress.trained = f"checkpoint-0-{files.attempt}", True
    joined = ensemble_files(members, ranking)
    files.commit(progress, {f"{progress.checkpoint}/{name}": content for name, content in joined.items()})
    return progress
