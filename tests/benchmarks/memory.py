"""Peak memory beside the peers, and how time and memory grow with the data. Each figure has a process of its own."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import torch

from semparse_core import Task
from semparse_core.data.examples import pairs
from semparse_core.neural.kernels.library import compiled_kernels
from tests.benchmarks import decoding, training
from tests.benchmarks.measuring import corpus, seconds, shape


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def work(task, who):
    if task == "train":
        make = training.our_epoch if who == "ours" else importlib.import_module("tests.benchmarks.marian").marian_epoch
        make(shape(256), *training.workload("atis"))()
    elif task == "decode":
        decoding.decode_all(decoding.decoder(who, *decoding.trained("atis")), "atis")
    else:
        config = shape(32)
        config = config.model_copy(update={"model": config.model.model_copy(update={"blocks": 2})})
        config.model.learner(Task(pairs(corpus("atis").train) * int(who)), config.training, 0, "cpu").train_epoch()


def measure(task, who):
    """Seconds, the process's peak megabytes, and how many of those came after its imports."""
    output = subprocess.check_output([sys.executable, "-m", "tests.benchmarks.memory", task, who], text=True)
    return [float(word) for word in output.split()[-3:]]


def run():
    for task, contestants in {
        "train": ["ours", "transformers"],
        "decode": ["ours", "transformers", "ctranslate2"],
    }.items():
        figures = (
            "{} {:.0f} MB ({:.0f} above its imports)".format(who, *measure(task, who)[1:]) for who in contestants
        )
        print(f"peak memory, {task} atis: {', '.join(figures)}")
    small, large = measure("scale", "1"), measure("scale", "10")
    print(
        f"ten times atis: {large[0] / small[0]:.1f} times the time ({small[0]:.1f} s to {large[0]:.1f} s), "
        f"{large[2] / small[2]:.1f} times the memory above imports ({small[2]:.0f} MB to {large[2]:.0f} MB)"
    )
    return {}


if __name__ == "__main__":
    torch.set_num_threads(1)
    if sys.argv[2] == "transformers":
        importlib.import_module("transformers.models.marian.modeling_marian")
    elif sys.argv[2] == "ctranslate2":
        importlib.import_module("tests.benchmarks.translator")
    compiled_kernels()
    before = megabytes("VmRSS")
    taken = seconds(lambda: work(*sys.argv[1:]))
    print(taken, megabytes("VmHWM"), megabytes("VmHWM") - before)
