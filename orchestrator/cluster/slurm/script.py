"""The batch script that `orch cluster slurm` prints."""

import math
import os
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.cluster.jobs import FORWARDED
from orchestrator.study.limits import read_duration
from orchestrator.workspace import Workspace
from semparse_core.base.addresses import Address
from semparse_core.base.errors import InputError

INTERFACE = "ORCH_INTERFACE"
_SLURM_TIME = re.compile(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?")
_SHORTEST_SECONDS = 120
_LONGEST_WARNING_SECONDS = 120


@dataclass(frozen=True)
class Allocation:
    """What a job asks of Slurm. The CPUs, GPUs and memory are those of each node."""

    nodes: int
    cpus: int
    gpus: str | None  # 2, or a100:2
    memory: str | None
    time: str
    partition: str | None
    account: str | None
    interface: str | None  # of the network over which the nodes talk


def batch_script(name: str, arguments: Sequence[str], allocation: Allocation, workspace: Workspace) -> str:
    """Return a script that runs `orch study run` with these arguments.

    Secrets stay out of it, since sbatch passes its own environment on to the job.
    """
    seconds = _seconds(allocation.time)
    options = {
        "job-name": job_name(name),
        "nodes": allocation.nodes,
        "ntasks-per-node": 1,
        "cpus-per-task": allocation.cpus,
        "gpus-per-node": allocation.gpus,
        "mem": allocation.memory,
        "partition": allocation.partition,
        "account": allocation.account,
        "time": math.ceil(seconds / 60),
        "signal": f"B:USR1@{int(min(_LONGEST_WARNING_SECONDS, seconds / 4))}",
        "output": f"{job_name(name)}-%j.log",
        "open-mode": "append",
    }
    for option, value in options.items():
        if value is not None and not re.fullmatch(r"[\w.,:@%+=-]+", str(value)):
            raise InputError(f"{value!r} is no value for Slurm's --{option}. Give it without spaces or quotes.")
    settings = {key: os.environ[key] for key in FORWARDED if os.environ.get(key)}
    exported = {key: value for key, value in settings.items() if str(Address(value)) == value}
    if allocation.interface:
        exported[INTERFACE] = allocation.interface
    lines = [
        "#!/usr/bin/env bash",
        *(f"#SBATCH --{option}={value}" for option, value in options.items() if value is not None),
        "#SBATCH --requeue",
        "# The job starts a Ray of its own on these nodes. Near its time limit it stops, and requeues itself.",
        "set -euo pipefail",
        shlex.join(["cd", str(Path.cwd())]),
        *(
            f"export {key}={shlex.quote(value)}"
            for key, value in {"ORCH_HOME": str(workspace.home), **exported}.items()
        ),
        *(f': "${{{key}:?has a password, so export it before sbatch}}"' for key in sorted(settings.keys() - exported)),
        shlex.join(["exec", sys.executable, "-m", "orchestrator.cli.slurm_entry", name, *arguments]),
    ]
    return "\n".join(lines)


def job_name(study: str) -> str:
    return f"orch-{study}"


def _seconds(time: str) -> float:
    """Read a time limit that is written as in 4h, or in any of Slurm's own ways."""
    if found := _SLURM_TIME.fullmatch(time.strip()):
        days, *parts = found.groups()
        numbers = [int(part) for part in parts if part is not None]
        units = (3600, 60, 1) if days is not None or len(numbers) == 3 else (60, 1)
        seconds: float = 86400 * int(days or 0) + sum(map(math.prod, zip(numbers, units, strict=False)))
    else:
        seconds = read_duration(time, "--time")
    if seconds < _SHORTEST_SECONDS:
        raise InputError(f"--time: '{time}' leaves no time to start Ray, train and stop. Give at least 2m.")
    return seconds
