"""Measures a run's pace on a GPU, in a process that ends with the measurement.

A process keeps its CUDA context for life. In a study's driver that would take memory from the trials, and on a card
in exclusive mode it would shut them out.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import torch

from semparse_core.base.errors import InputError, Unavailable
from semparse_core.base.plugins import load_plugin, packed_plugins
from semparse_core.data.examples import Example
from semparse_core.logic.languages import LANGUAGES
from semparse_core.neural.device_errors import require_device
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.runs.pace import Pace, measure_pace
from semparse_core.runs.trial_data import TrialData


def measure_pace_on_gpu(
    config: TrialConfig, data: TrialData, questions: list[Example], threads: int
) -> tuple[Pace, str]:
    """Return the pace and the device that it was measured on, which is the CPU where this machine has no GPU."""
    modules = [registry.module_of(name) for registry, name in config.registered_parts()]
    plugins = [
        (plugin.spec, plugin.folder) for plugin in packed_plugins([*modules, LANGUAGES.module_of(data.language)])
    ]
    with tempfile.TemporaryDirectory(prefix="orch-pace-") as folder:
        exchange = Path(folder, "exchange")  # only these two processes of ours ever write it
        exchange.write_bytes(pickle.dumps((plugins, config.model_dump(), data, questions, threads)))
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-m", __name__, str(exchange)]
        process = subprocess.run(
            command, env=environment, capture_output=True, text=True, errors="replace", check=False
        )
        if process.returncode:
            cause = process.stderr.strip().rpartition("\n")[2] or f"exit status {process.returncode}"
            raise InputError(f"A few steps of training could not be timed ({cause}). Run without a budget to see why.")
        result = pickle.loads(exchange.read_bytes())
    if isinstance(result, Exception):
        raise result
    return result


def _measure(exchange: Path) -> tuple[Pace, str]:
    plugins, settings, data, questions, threads = pickle.loads(exchange.read_bytes())
    for spec, folder in plugins:
        load_plugin(spec, folder)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    require_device(device)
    torch.set_num_threads(threads)
    return measure_pace(TrialConfig.model_validate(settings), data, questions, device), device


def _main(exchange: Path) -> None:
    """Replace the request in the file with the measurement, or with an error that is meant for the user."""
    try:
        exchange.write_bytes(pickle.dumps(_measure(exchange)))
    except (InputError, Unavailable) as error:
        exchange.write_bytes(pickle.dumps(error))


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
