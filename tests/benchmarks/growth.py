"""How each step's time and memory grow with ten times the examples, the words or the length."""

import random
import subprocess
import sys

import torch

from semparse_core import Task
from semparse_core.augment.training_set import TrainingSet
from semparse_core.base.config import TrainingConfig
from semparse_core.data.examples import Dataset, from_pairs
from semparse_core.data.inspection import inspect_dataset
from semparse_core.neural.kernels.library import compiled_kernels
from semparse_core.parsing.rerankers.contract import RERANKERS
from semparse_core.parsing.trial_config import TrialConfig
from tests.benchmarks.measuring import seconds
from tests.benchmarks.memory import megabytes

# Examples, different values, and conditions in a query: at the small size, and what each case multiplies by ten.
_CASES = {
    "check": [((5000, 2000, 3), 0), ((500, 200, 3), 2)],
    "matching": [((3500, 2000, 3), 0), ((350, 2000, 6), 2)],
    "recombine": [((5000, 2000, 3), 0), ((350, 200, 6), 2)],
    "train": [((300, 200, 6), 0), ((1500, 2000, 6), 1), ((300, 200, 6), 2)],
}


def sql_pairs(count, values, conditions):
    generator, columns = random.Random(0), [f"{word}_{kind}" for word in "abcdef" for kind in ("name", "town", "code")]

    def pair():
        asked = generator.choice(columns)
        tests = [(generator.choice(columns), f"v{generator.randrange(values)}") for _ in range(conditions)]
        question = f"list the {asked} where " + " and ".join(f"{column} is {value}" for column, value in tests)
        return question, f"SELECT {asked} FROM t WHERE " + " AND ".join(f"{one} = '{value}'" for one, value in tests)

    return [pair() for _ in range(count)]


def work(step, examples):
    if step == "check":
        inspect_dataset(Dataset(from_pairs(examples), [], [], language="sql"))
    elif step == "matching":
        RERANKERS["matching"].learner(Task(examples, language="sql"), None, None, 0, "cpu")
    elif step == "recombine":
        TrainingSet(examples, "sql", TrainingConfig(recombine_words=0.5)).draw(0)
    else:
        model = {"width": 64, "blocks": 2, "heads": 4, "feed_forward_ratio": 2, "copy": True}
        config = TrialConfig.model_validate({"model": model})
        config.model.learner(Task(examples, language="sql"), config.training, 0, "cpu").train_epoch()


def measure(step, sizes):
    command = [sys.executable, "-m", "tests.benchmarks.growth", step, *map(str, sizes)]
    return [float(word) for word in subprocess.check_output(command, text=True).split()]


def run():
    for step, cases in _CASES.items():
        for small, grown in cases:
            large = [size * (10 if place == grown else 1) for place, size in enumerate(small)]
            (before, held_before), (after, held_after) = measure(step, small), measure(step, large)
            print(
                f"{step}, ten times the {('examples', 'words', 'length')[grown]} of {small[0]:,} SQL pairs: "
                f"{before:.1f} s to {after:.1f} s ({after / before:.1f} times), "
                f"{held_before:.0f} MB to {held_after:.0f} MB"
            )
    return {}


if __name__ == "__main__":
    torch.set_num_threads(1)
    compiled_kernels()
    work(sys.argv[1], sql_pairs(8, 8, 2))  # so that no import is timed
    pairs, held = sql_pairs(*map(int, sys.argv[2:])), megabytes("VmRSS")
    print(seconds(lambda: work(sys.argv[1], pairs)), megabytes("VmHWM") - held)
