"""The entry point of a Slurm job: a Ray over its nodes, `orch study run` on that, and a requeue near the time limit."""

import os
import queue
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.cluster.slurm import node
from orchestrator.cluster.slurm.queue import remember
from orchestrator.cluster.slurm.shared_locks import lock_held
from orchestrator.errors import NoSuchStudy
from orchestrator.execution.notices import Notices
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError

_NO_PROGRESS = "The job saved no epoch within its time limit, so it is not requeued. Submit it with a longer --time."
_ENDING_SECONDS = 20
_JOINING_SECONDS = 600  # a shared file system may take minutes to load Python's packages on every node


def run(study: str, arguments: list[str]) -> int:
    """Run the study until it ends, or until Slurm warns of the time limit with SIGUSR1. Return the exit code."""
    workspace, job, nodes = Workspace.from_environment(), os.environ["SLURM_JOB_ID"], os.environ["SLURM_JOB_NUM_NODES"]
    received: set[int] = set()
    for number in (signal.SIGUSR1, signal.SIGTERM):
        signal.signal(number, lambda number, _: received.add(number))
    remember(workspace, study, job)
    # srun hands the environment to the other nodes, where only its owner can read it.
    os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
    for name in ("RAY_AUTH_TOKEN_PATH", "RAY_ADDRESS"):
        os.environ.pop(name, None)

    with (
        lock_held(workspace) as lock,
        node.ray_node() as head,
        _workers(int(nodes) - 1, head, lock, is_stopped=lambda: signal.SIGTERM in received),
    ):
        work_before = _work_done(workspace, study)
        # A process of its own, since Tune would take the signal of the time limit for itself.
        driver = subprocess.Popen(
            [sys.executable, "-m", "orchestrator", "study", "run", *arguments, f"--address={head}"]
        )
        while driver.poll() is None and not received:
            time.sleep(0.2)
        driver.terminate()
        code = driver.wait()
    was_stopped_for_time = received == {signal.SIGUSR1} and abs(code) % 128 == signal.SIGTERM
    if not was_stopped_for_time:
        return code
    if _work_done(workspace, study) == work_before:
        raise InputError(_NO_PROGRESS)
    print(f"Job {job} is near its time limit. It requeues itself, and will carry on from here.", flush=True)
    return subprocess.run(["scontrol", "requeue", job], check=False).returncode


@contextmanager
def _workers(count: int, head: str, lock: Path, is_stopped: Callable[[], bool]) -> Iterator[None]:
    """Start Ray on the job's other nodes, and wait until all have joined the head."""
    if not count:
        yield
        return
    print(f"Ray's head is at {head}. Waiting for the job's other nodes to join it.", flush=True)
    options = [f"--nodes={count}", f"--ntasks={count}", f"--exclude={os.environ['SLURMD_NODENAME']}", "--export=ALL"]
    options += [f"--cpus-per-task={os.environ.get('SLURM_CPUS_PER_TASK', 1)}"]
    command = ["srun", *options, sys.executable, "-m", node.__name__, head, str(lock)]
    step = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, errors="replace")
    assert step.stdin is not None and step.stdout is not None
    try:
        joined = _count_joining(step.stdout, count, is_stopped)
        if joined < count and not is_stopped():
            raise InputError(
                f"Only {joined} of the job's {count} other nodes joined Ray's head at {head}, so the job ends. "
                "Their errors are above. If they cannot reach that address, name their network with --interface."
            )
        yield
    finally:
        step.stdin.close()
        with suppress(subprocess.TimeoutExpired):  # Slurm ends what is left of a job
            step.wait(_ENDING_SECONDS)


def _count_joining(output: Iterable[str], count: int, is_stopped: Callable[[], bool]) -> int:
    """Count the nodes that say they have joined, until all have, one fails or the time is up."""
    answers: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def read_output() -> None:
        for line in output:
            if line.strip() in (node.JOINED, node.FAILED):
                answers.put(line.strip() == node.JOINED)
            else:
                print(line, end="", flush=True)
        answers.put(False)  # srun has ended

    threading.Thread(target=read_output, daemon=True).start()
    joined, deadline = 0, time.monotonic() + _JOINING_SECONDS
    while joined < count and time.monotonic() < deadline and not is_stopped():
        with suppress(queue.Empty):
            if not answers.get(timeout=0.2):
                break
            joined += 1
    return joined


def _work_done(workspace: Workspace, study: str) -> list[tuple[str, int]]:
    from orchestrator.store.status import read_status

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
        notices = Notices(sys.argv[1])
        notices.send("has failed", str(error))
        notices.finish(print)
        sys.exit(f"Error: {error}")
