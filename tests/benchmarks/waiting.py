"""The wait at the prompt, from a command's start to its exit."""

import os
import shutil
import subprocess
import sys
from functools import partial

from tests.benchmarks.measuring import SCRATCH, medians_in_turns

_HOME = SCRATCH / "waiting"
_QUESTION = "which rivers are in the largest state ?"


def command(*arguments):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    return subprocess.check_output(
        [sys.executable, *arguments], env=environment | {"ORCH_HOME": str(_HOME)}, text=True, stderr=subprocess.DEVNULL
    )


def run():
    orch = partial(command, "-m", "orchestrator")
    if not (_HOME / "exported").exists():
        shutil.rmtree(_HOME, ignore_errors=True)
        orch("study", "run", "demo")
        orch("export", "demo/demo", str(_HOME / "exported"))
    contestants = {
        "import torch": partial(command, "-c", "import torch"),
        "orch parse STUDY/DATASET": partial(orch, "parse", "demo/demo", _QUESTION),
        "orch parse FOLDER": partial(orch, "parse", str(_HOME / "exported"), _QUESTION),
    }
    _, by_name, by_folder = (work() for work in contestants.values())
    assert by_name == by_folder and by_name.strip()
    floor, *waits = medians_in_turns(list(contestants.values()), 7)
    print(", ".join(f"{name} {taken:.2f} s" for name, taken in zip(contestants, [floor, *waits], strict=True)))
    return {"first_answer_vs_import": floor / max(waits)}
