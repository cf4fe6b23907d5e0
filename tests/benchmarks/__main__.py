"""`make bench`, or some parts of it: python -m tests.benchmarks train decode"""

import argparse

import torch

from semparse_core.neural.hardware import describe_hardware
from tests.benchmarks import decoding, growth, memory, recipes, study, training, waiting

PARTS = {
    "train": training.run,
    "avx2": training.run_avx2,
    "recipes": recipes.run,
    "decode": decoding.run,
    "wait": waiting.run,
    "growth": growth.run,
    "memory": memory.run,
    "study": study.run,
    "long": study.run_long,
}

arguments = argparse.ArgumentParser(description=__doc__)
arguments.add_argument("parts", nargs="*", metavar="|".join(PARTS))
torch.set_num_threads(1)  # a trial's share in the cpu profiles
print(describe_hardware("cpu"))
ratios = {}
for part in arguments.parse_args().parts or PARTS:
    ratios |= PARTS[part]()
for name, ratio in ratios.items():
    print(f"{name} {ratio:.2f}")
