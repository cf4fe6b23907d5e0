"""Logs a study's report to each of its searches' runs.

It runs as a process of its own, since nothing else can cut short MLflow's retries on a database that is down.
"""

import os
import subprocess
import sys
import weakref
from contextlib import suppress

from orchestrator.errors import one_line
from orchestrator.garbage_collection import collect_seldom
from orchestrator.provenance import ROOT
from orchestrator.workspace import Workspace
from semparse_core.base.addresses import redacted

ARTIFACT = "report.html"
_MOST_SECONDS = 45


class PageLogger:
    """The process that logs a page. Start it before the page is made, so that it imports MLflow meanwhile."""

    def __init__(self, workspace: Workspace, study: str) -> None:
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, study],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": path, "ORCH_HOME": str(workspace.home)},
        )
        weakref.finalize(self, _end, self._process)

    def log(self, page: str, seconds: float = _MOST_SECONDS) -> str | None:
        """Log the page, and return what went wrong, if anything."""
        try:
            errors = self._process.communicate(page.encode(), seconds)[1]
        except subprocess.TimeoutExpired:
            _end(self._process)
            return f"It did not answer within {seconds:g} seconds."
        if self._process.returncode == 0:
            return None
        lines = errors.decode(errors="replace").splitlines()
        return redacted(lines[-1]) if lines else "The copying process died."


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


def _upload(study: str) -> str | None:
    from orchestrator.tracking.client import open_client

    if not (page := sys.stdin.buffer.read().decode()):
        return None
    workspace = Workspace.from_environment()
    client = open_client(workspace)
    experiment = client.get_experiment_by_name(workspace.experiment_name(study))
    searches = client.search_runs([experiment.experiment_id], "tags.`orch.role` = 'search'") if experiment else []
    for run in searches:
        client.log_text(run.info.run_id, page, ARTIFACT)
    return None if searches else f"Nor is the study: run `orch study sync {study}`, then report again."


if __name__ == "__main__":
    collect_seldom()
    try:
        sys.exit(_upload(sys.argv[1]))
    except Exception as error:
        sys.exit(one_line(error))
