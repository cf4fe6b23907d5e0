"""Each family and reranker trains on the device, and what it saves gives the same results there as on the CPU."""

import importlib.util
import math
import tempfile
from pathlib import Path

import torch

from semparse_core import Task
from semparse_core.parsing.rerankers.contract import RERANKERS
from semparse_core.testing import saved_files
from tests.support.families import VARIATIONS, variation
from tests.support.toy import EXAMPLES, toy_config

_EPOCHS = 3


def agrees_with_the_cpu(name, device):
    if name in VARIATIONS and not VARIATIONS[name] and not importlib.util.find_spec("transformers"):
        return "skipped: it needs transformers"
    with tempfile.TemporaryDirectory() as folder:
        scores = (
            family_scores(variation(name, Path(folder)), device)
            if name in VARIATIONS
            else reranker_scores(name, device)
        )
    assert scores[0], "it gave no score"
    torch.testing.assert_close(*scores, rtol=2e-3, atol=2e-3)
    return None


def train(learner):
    assert all(math.isfinite(learner.train_epoch()) for _ in range(_EPOCHS))
    return saved_files(learner).__getitem__


def family_scores(config, device):
    """Of each question's best form. The forms themselves may differ where two are all but tied."""
    read_file = train(config.model.learner(Task(EXAMPLES), config.training, 0, device))
    questions, decoding = [question for question, _ in EXAMPLES[::9]], config.decoding
    parsers = (config.model.load(read_file, where) for where in (device, "cpu"))
    return [[one.score for found in parser.parse(questions, decoding, 1) for one in found] for parser in parsers]


def reranker_scores(name, device):
    config = toy_config()
    learner = RERANKERS[name].learner(Task(EXAMPLES), config.model, config.training, 0, device)
    read_file = train(learner) if learner.trains else saved_files(learner).__getitem__
    return [RERANKERS[name].load(read_file, where).scores(EXAMPLES[::9]) for where in (device, "cpu")]
