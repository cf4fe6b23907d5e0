"""What the benchmarks share: the model's shape, the data, and timing in turns."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import torch

from semparse_core.corpora.loading import load_corpus
from semparse_core.parsing.trial_config import TrialConfig

SCRATCH = Path(".benchmarks").resolve()
BATCH_SIZE = 32


def shape(width, dropout=0.1, **training):
    """What Marian can be too: post-norm, 6+6 blocks, no copying."""
    model = {"width": width, "blocks": 6, "heads": 8, "feed_forward_ratio": 4, "dropout": dropout, "norm": "post"}
    return TrialConfig.model_validate({"model": model, "training": {"batch_size": BATCH_SIZE, **training}})


@cache
def corpus(name):
    return load_corpus(name, SCRATCH / "data")


def seconds(work):
    started = time.perf_counter()
    work()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter() - started


def medians_in_turns(contestants, rounds=3):
    """The first one's median time, and the others' by their median ratio to it within a round.

    They alternate, so that a slow spell of the machine falls on all of them.
    """
    timed = [[seconds(work) for work in contestants] for _ in range(rounds)]
    first = statistics.median(times[0] for times in timed)
    return [first * statistics.median(times[place] / times[0] for times in timed) for place in range(len(contestants))]


@cache
def compiling_seconds():
    """What a machine spends once, before its first trial."""
    program = (
        "import time; from semparse_core.neural.kernels.library import compiled_kernels; started = time.perf_counter();"
        "assert compiled_kernels(); print(time.perf_counter() - started)"
    )
    with tempfile.TemporaryDirectory() as empty:
        return float(
            subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"XDG_CACHE_HOME": empty})
        )
