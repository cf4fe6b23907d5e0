"""Studies that run as Ray jobs, and asking after them from the machine that sent them."""

import json
import logging
import os
import re
import shlex
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from orchestrator.cluster.bundle import bundle_code
from orchestrator.cluster.connection import IN_JOB, TOKEN_REMEDY, check_reachable, prepare_ray
from orchestrator.environment import environment_kept
from orchestrator.errors import ERRORS_BY_NAME, RunError, one_line
from orchestrator.study.planner import Request
from orchestrator.workspace import Workspace
from semparse_core.base.addresses import Address
from semparse_core.base.checksums import checked_json
from semparse_core.base.damage import file_damage
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder

CALL, REPLY = "call", "orch-reply "  # a job's log has Ray's own lines too, so the reply is one marked line
_FORMAT_VERSION = 1
FORWARDED = ("ORCH_STORAGE", "ORCH_DATABASE", "MLFLOW_TRACKING_URI", "ORCH_EXPERIMENT_FOLDER", "ORCH_MODEL_SCHEMA")
_RAY_LINE = re.compile(r"\d{4}-\d\d-\d\d \S+\s+INFO |Running entrypoint for job |" + REPLY)

_warn_once = cache(logging.getLogger(__name__).warning)

AddStudy = Callable[[Path], Request]  # puts a study in a job's folder, and returns the request that names it there


@dataclass(frozen=True)
class JobRecord:
    """The cluster that a study was sent to, with the settings of its stores, as the workspace remembers it."""

    address: Address
    settings: dict[str, str]
    job_id: str = ""

    @classmethod
    def new(cls, address: str) -> "JobRecord":
        # Ray shows a job's environment in its logs and dashboard, so passwords stay behind.
        settings = {name: str(Address(os.environ[name])) for name in FORWARDED if os.environ.get(name)}
        return cls(Address(address), settings)

    @classmethod
    def read(cls, path: Path) -> "JobRecord | None":
        """Read a record. Return None if there is none, or, with a warning, if it is damaged."""
        if not path.exists():
            return None
        if damage := file_damage(Folder.at(path.parent), path.name):
            _warn_once(
                f"Warning: {damage}, so the study's cluster is not known and the stores are read from here. "
                "To find the cluster again, repeat the study's `orch study run --detach`."
            )
            return None
        stored = json.loads(path.read_text())
        if stored["format_version"] > _FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer orch. Upgrade orch to open it.")
        with_password = Address(os.environ.get("RAY_ADDRESS", ""))
        address = with_password if str(with_password) == stored["address"] else Address(stored["address"])
        return cls(address, stored["settings"], stored["job_id"])

    def write(self, path: Path) -> None:
        stored = {"address": str(self.address), "settings": self.settings, "job_id": self.job_id}
        Folder.at(path.parent).write(path.name, checked_json({**stored, "format_version": _FORMAT_VERSION}))


class Jobs:
    """A client of one cluster's Jobs API."""

    def __init__(self, record: JobRecord) -> None:
        self._record = record
        url = urlsplit(record.address.reveal())
        if url.hostname and url.scheme.startswith("http"):
            check_reachable(url.hostname, url.port or (443 if url.scheme == "https" else 80))
        prepare_ray()
        from ray.job_submission import JobSubmissionClient

        with self._explained(), environment_kept():
            for name in ("RAY_ADDRESS", "RAY_API_SERVER_ADDRESS"):
                os.environ.pop(name, None)  # Ray's client would prefer them to the address that it is given
            self._client = JobSubmissionClient(record.address.reveal())

    def submit_study(self, name: str, add_study: AddStudy, workspace: Workspace, options: list[str]) -> tuple[str, str]:
        """Check a study on the cluster and submit it. Return the job's id and the check's output.

        The check comes first, so that nobody closes a laptop on a job that is bound to fail.
        """
        with self._explained():
            for job in self._client.list_jobs():
                if (job.metadata or {}).get("orch.study") == name and not job.status.is_terminal():
                    self._remember(workspace, name, job.submission_id)
                    raise InputError(
                        f"The study '{name}' is already running on this cluster. "
                        f"Follow it with `orch study logs {name} --follow`."
                    )
        with _bundle() as folder:
            request = add_study(folder)
            checked = self._call(folder, "check", {"request": asdict(request), "need_tracking": False})
            arguments = ["study", "run", *request.as_arguments(), "--address=auto", *options]
            job_id = self._submit(folder, arguments, {"orch.study": name})
        self._remember(workspace, name, job_id)
        return job_id, "".join(f"{line}\n" for line in checked)

    def check(self, add_study: AddStudy | None, need_tracking: bool) -> list[str]:
        with _bundle() as folder:
            request = asdict(add_study(folder)) if add_study else None
            return self._call(folder, "check", {"request": request, "need_tracking": need_tracking})

    def call(self, call: str, **arguments: Any) -> Any:
        """Make one of `api.remote_calls` on the head. An error there is raised here, with its type."""
        with _bundle() as folder:
            return self._call(folder, call, arguments)

    def follow(self, job_id: str, show: Callable[[str], object], wait: bool) -> int:
        """Show the job's log, to its end if `wait`, and return its exit code."""
        shown = 0
        while True:
            with self._explained():
                info = self._client.get_job_info(job_id)
                text = self._client.get_job_logs(job_id)
            lines = text.split("\n")[:-1]
            for line in lines[shown:]:
                if not _RAY_LINE.match(line):
                    show(line)
            shown = max(shown, len(lines))
            if info.status.is_terminal() or not wait:
                return _exit_code(info)
            time.sleep(1)

    def is_active(self, job_id: str) -> bool:
        with self._explained():
            return any(job.submission_id == job_id and not job.status.is_terminal() for job in self._client.list_jobs())

    def stop(self, job_id: str) -> bool:
        if not self.is_active(job_id):
            return False
        with self._explained():
            self._client.stop_job(job_id)
        self._wait(job_id)
        return True

    def _remember(self, workspace: Workspace, name: str, job_id: str) -> None:
        replace(self._record, job_id=job_id).write(workspace.job_file(name))

    def _submit(self, folder: Path, arguments: list[str], metadata: dict[str, str] | None = None) -> str:
        # Stopping sends SIGTERM, and by default SIGKILL 3 s later: too soon to close the MLflow runs.
        variables = {
            IN_JOB: json.dumps(self._record.settings),
            "RAY_JOB_STOP_WAIT_TIME_S": "60",
            "PYTHONUNBUFFERED": "1",
        }
        with self._explained():
            return self._client.submit_job(
                entrypoint=shlex.join(["exec", "python", "-m", "orchestrator.cli.job_entry", *arguments]),
                submission_id=f"orch-{uuid.uuid4().hex[:12]}",
                runtime_env={"working_dir": str(folder), "env_vars": variables},
                metadata=metadata,
            )

    def _wait(self, job_id: str) -> Any:
        with self._explained():
            while not (info := self._client.get_job_info(job_id)).status.is_terminal():
                time.sleep(0.2)
        return info

    def _call(self, folder: Path, call: str, arguments: dict[str, Any]) -> Any:
        job_id = self._submit(folder, [CALL, call, json.dumps(arguments)])
        info = self._wait(job_id)
        with self._explained():
            lines = self._client.get_job_logs(job_id).splitlines()
            self._client.delete_job(job_id)
        reply = next((json.loads(line.removeprefix(REPLY)) for line in reversed(lines) if line.startswith(REPLY)), None)
        if reply is None:  # it crashed, or could not start
            said = "\n".join(line for line in lines if line and not _RAY_LINE.match(line))
            raise RunError(f"On the cluster: {said or info.message}")
        if "error" in reply:
            raise ERRORS_BY_NAME[reply["error"]](f"On the cluster: {reply['message']}")
        return reply["result"]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        """Turn the errors of Ray's client into messages, and silence its log."""
        from ray.exceptions import AuthenticationError

        address = self._record.address
        logged_above = logging.root.manager.disable
        logging.disable(logging.WARNING)  # Ray's client tells of every upload
        try:
            yield
        except AuthenticationError:
            raise RunError(f"The cluster at {address} refused the token. {TOKEN_REMEDY}") from None
        except InputError:
            raise
        except (OSError, RuntimeError, ValueError) as error:
            raise RunError(f"The Ray Jobs API at {address} failed: {one_line(error)}") from None
        finally:
            logging.disable(logged_above)


@contextmanager
def _bundle() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="orch-job-") as folder:
        bundle_code(Path(folder))
        yield Path(folder)


def _exit_code(info: Any) -> int:
    return {"FAILED": info.driver_exit_code or 1, "STOPPED": 143}.get(info.status.value, 0)


def detached_job(workspace: Workspace, name: str) -> tuple[Jobs, str] | None:
    """Return the cluster and the job's id, if the study was last sent to a cluster from here."""
    record = JobRecord.read(workspace.job_file(name))
    if record is None:
        return None
    try:
        return Jobs(record), record.job_id
    except RunError as error:
        raise RunError(
            f"{error}\nIf its address needs a password, set RAY_ADDRESS. If the cluster is gone, "
            f"delete {workspace.job_file(name)} to use ORCH_DATABASE and ORCH_STORAGE from here."
        ) from None
