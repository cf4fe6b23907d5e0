"""Whole studies of trivial trials, which cost only their orchestration."""

import json
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import platformdirs
import psutil

from tests.benchmarks.measuring import medians_in_turns
from tests.support.toy import EXAMPLES, write_tsv

TRIVIAL = {
    "datasets": [{"name": "trivial", "train": "train.tsv"}],
    "model": {"width": 8, "blocks": 1, "heads": 1},
    "training": {"max_epochs": 1},
    "decoding": {"beam_size": 1, "max_length": 4},
    "search": {"pruner": "none", "min_accuracy": 0, "space": {"model.dropout": {"min": 0.0, "max": 0.5}}},
    "final": {"seeds": 0},
}
OURS = ["orchestrator", "study", "run", "trivial.yaml", "--trials"]
PEER = ["tests.benchmarks.plain_tune"]


def launch(module, trials):
    """From an empty folder to the process's exit. Returns the seconds, the driver's peak MB, and the trials' span."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_tsv(folder / "train.tsv", EXAMPLES[:20])
        (folder / "trivial.yaml").write_text(json.dumps(TRIVIAL))
        (folder / "ray_bootstrap_config.yaml").write_text("{}")  # or the peer's Ray asks which cloud it is on
        environment = {
            "PATH": psutil.Process().environ()["PATH"],
            "HOME": name,
            "XDG_CACHE_HOME": str(platformdirs.user_cache_path()),  # both sides find the kernels built
            "PYTHONPATH": str(Path.cwd()),
            "RAY_worker_niceness": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "MLFLOW_DISABLE_TELEMETRY": "true",
        }
        started, peak = time.perf_counter(), 0
        with (folder / "output").open("w") as output:
            command = [sys.executable, "-m", *module, str(trials)]
            process = psutil.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, process.memory_info().rss)
                time.sleep(0.1)
        taken = time.perf_counter() - started
        assert process.returncode == 0, (folder / "output").read_text()
        saved = sorted(path.stat().st_mtime for path in folder.rglob("progress.json"))
        # From the tenth trial on, when both workers are up.
        return taken, peak / 2**20, (saved[-1] - saved[9]) / (len(saved) - 10) if saved else None


def run():
    ours, peer = medians_in_turns([lambda: launch(OURS, 24), lambda: launch(PEER, 24)])
    print(f"study of 24 trivial trials: ours {ours:.1f} s, plain Tune {peer:.1f} s")
    return {"study_vs_plain_tune": peer / ours}


def run_long():
    for trials in (50, 500):
        taken, peak, steady = launch(OURS, trials)
        print(
            f"{trials} trivial trials: {taken / trials:.3f} s each in all, "
            f"{steady:.3f} s each once started; driver {peak:.0f} MB"
        )
    return {}
