"""Asks Slurm about a study's jobs, and about its nodes."""

import getpass
import shutil
import subprocess

from orchestrator.cluster.slurm.script import job_name
from orchestrator.workspace import Workspace


def queued_jobs(workspace: Workspace, study: str) -> list[str]:
    """Return the ids of the study's waiting and running jobs.

    Another workspace may have a study of the same name, so only the jobs that `remember` noted count.
    """
    record = workspace.slurm_file(study)
    if not record.exists() or not shutil.which("squeue"):
        return []
    asked = ["squeue", "--noheader", "--format=%i\t%Z", f"--user={getpass.getuser()}", f"--name={job_name(study)}"]
    listed = subprocess.run(asked, capture_output=True, text=True, timeout=60, check=False).stdout
    ours = record.read_text(encoding="utf-8").splitlines()
    return [line.partition("\t")[0] for line in listed.splitlines() if set(line.split("\t")).intersection(ours)]


def node_facts(field: str, *selection: str) -> list[str]:
    """Return one of `sinfo`'s fields for each selected node, such as %m for its MiB. Empty if Slurm does not answer."""
    if not shutil.which("sinfo"):
        return []
    asked = ["sinfo", "--noheader", "--Node", f"--format={field}", *selection]
    return subprocess.run(asked, capture_output=True, text=True, timeout=60, check=False).stdout.splitlines()


def remember(workspace: Workspace, study: str, mark: str) -> None:
    """Note that a job is this study's. `mark` is its id or, before it has one, the folder that it is submitted from."""
    record = workspace.slurm_file(study)
    record.parent.mkdir(parents=True, exist_ok=True)
    with record.open("a", encoding="utf-8") as file:
        file.write(f"{mark}\n")


def cancel(jobs: list[str]) -> None:
    if jobs:
        subprocess.run(["scancel", *jobs], timeout=60, check=False)
