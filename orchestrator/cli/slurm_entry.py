"""The entry point of a Slurm job: a Ray over its nodes, `orch study run` on that, and a requeue near the time limit."""

import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.cluster.connection import AWAITED_NODES
from orchestrator.cluster.slurm import node
from orchestrator.cluster.slurm.queue import remember
from orchestrator.cluster.slurm.shared_locks import lock_held
from orchestrator.errors import NoSuchStudy
from orchestrator.search.notices import Notices
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError

_NO_PROGRESS = "The job saved no epoch within its time limit, so it is not requeued. Submit it with a longer --time."
_ENDING_SECONDS = 20


def run(study: str, arguments: list[str]) -> int:
    workspace, job, nodes = Workspace.from_environment(), os.environ["SLURM_JOB_ID"], os.environ["SLURM_JOB_NUM_NODES"]
    received: set[int] = set()
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda number, _: received.add(number))
    remember(workspace, study, job)
    # srun hands the environment to the other nodes, where only its owner can read it.
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32), **{AWAITED_NODES: nodes})
    for name in ("RAY_AUTH_TOKEN_PATH", "RAY_ADDRESS"):
        os.environ.pop(name, None)

    with lock_held(workspace) as lock, node.ray_node() as head, _workers(int(nodes) - 1, head, lock):
        work_before = _work_done(workspace, study)
        # A process of its own, since Tune would take the signal of the time limit for itself.
        driver = subprocess.Popen(
            [sys.executable, "-m", "orchestrator", "study", "run", *arguments, f"--address={head}"]
        )
        while driver.poll() is None and not received:
            time.sleep(0.2)
        driver.terminate()
        code = driver.wait()
    if received != {signal.SIGUSR1} or abs(code) % 128 != signal.SIGTERM:
        return code
    if _work_done(workspace, study) == work_before:
        notices = Notices(study)
        notices.send("has failed", _NO_PROGRESS)
        notices.finish(print)
        raise InputError(_NO_PROGRESS)
    print(f"Job {job} is near its time limit. It requeues itself, and will carry on from here.", flush=True)
    return subprocess.run(["scontrol", "requeue", job], check=False).returncode


@contextmanager
def _workers(count: int, head: str, lock: Path) -> Iterator[None]:
    if not count:
        yield
        return
    options = [f"--nodes={count}", f"--ntasks={count}", f"--exclude={os.environ['SLURMD_NODENAME']}", "--export=ALL"]
    options += [f"--cpus-per-task={os.environ.get('SLURM_CPUS_PER_TASK', 1)}"]
    step = subprocess.Popen(["srun", *options, sys.executable, "-m", node.__name__, head, lock], stdin=subprocess.PIPE)
    try:
        yield
    finally:
        with suppress(subprocess.TimeoutExpired):  # Slurm ends what is left of a job
            step.communicate(timeout=_ENDING_SECONDS)


def _work_done(workspace: Workspace, study: str) -> list[tuple[str, int]]:
    from orchestrator.ledger.status import read_status

    try:
        searches = read_status(workspace, study).searches
    except NoSuchStudy:
        return []
    runs = (run for search in searches for run in (*search.trials, *search.reruns, *search.final))
    return [(run.state, run.epochs) for run in runs if run.epochs]


if __name__ == "__main__":
    try:
        sys.exit(run(sys.argv[1], sys.argv[2:]))
    except InputError as error:
        sys.exit(f"Error: {error}")
