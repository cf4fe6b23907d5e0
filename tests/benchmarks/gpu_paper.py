"""Trains the Transformer of the study `paper` without the orchestrator, for a machine that has no Ray."""

import tempfile

from semparse_core.base.config import nested
from semparse_core.base.storage import Folder
from semparse_core.corpora.published import published_accuracy
from semparse_core.data.splits import MIN_DEV_EXAMPLES
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.runs.run_files import RunFiles
from semparse_core.runs.scoring import score_tests
from semparse_core.runs.training import run_trial
from semparse_core.runs.trial_data import TrialData
from tests.benchmarks.measuring import corpus

# A test holds these to the study file, which cannot be read without the orchestrator's packages.
_SHORTER = {
    "model.feed_forward_ratio": 2,
    "training.warmup_steps": 400,
    "training.max_epochs": 150,
    "training.eval_every": 50,
}
_ON_A_GPU = {"training.precision": "bfloat16", "training.execution": "graphed"}
PROFILES = {
    "published": {"training.warmup_steps": 1000, "training.eval_every": 10},
    "gpu": _SHORTER | _ON_A_GPU,
    "cpu": _SHORTER | {"model.width": 256, "training.learning_rate": 1e-3},
}
_ATIS = {"model.heads": 16}
_PENALTY = {"decoding.length_penalty": 1.0}
_ATIS_BY_PROFILE = {
    "published": {},
    "gpu": {"training.batch_size": 128, "training.max_epochs": 50, "training.eval_every": 25} | _PENALTY,
    "cpu": {"training.max_epochs": 40, "training.eval_every": 20} | _PENALTY,
}


def papers_settings(dataset, profile):
    settings = {"training.patience": 120} | PROFILES[profile]
    return settings | _ATIS | _ATIS_BY_PROFILE[profile] if dataset.startswith("atis") else settings


def train_papers_transformer(dataset_name, profile, seed, device, changes):
    """Train one final seed, and score it on test. With too little dev to choose an epoch on, it keeps the last."""
    dataset = corpus(dataset_name)
    data = TrialData(dataset.train, dataset.dev if len(dataset.dev) >= MIN_DEV_EXAMPLES else None)
    settings = papers_settings(dataset_name, profile) | (_ON_A_GPU if device == "cuda" else {}) | changes
    with tempfile.TemporaryDirectory() as folder:
        files = RunFiles(Folder.at(folder))
        files.claim()
        *_, progress = run_trial(TrialConfig.model_validate(nested(settings)), seed, data, files, device)
        test = score_tests(dataset.tests, files, device).test
    kept = progress.best or progress.history[-1]
    return {
        "epoch": kept.number,
        "loss": kept.train_loss,
        "dev": kept.dev_accuracy,
        "test": test,
        "published": published_accuracy("transformer", dataset_name),
        "seconds of training": sum(epoch.train_seconds for epoch in progress.history),
    }
