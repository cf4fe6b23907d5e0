"""The entry point of a Ray job: `orch` on the head, with the laptop's settings and the head's credentials."""

import json
import os
import sys
from pathlib import Path

from orchestrator.api.remote_calls import reply_to
from orchestrator.cli.main import main
from orchestrator.cluster.bundle import MIRROR, SECRET_RECEIVERS, STUDY_FILE
from orchestrator.cluster.connection import IN_JOB
from orchestrator.cluster.jobs import CALL, REPLY
from orchestrator.execution.notices import NOTIFY
from semparse_core.base.addresses import Address


def run() -> None:
    for name, value in json.loads(os.environ[IN_JOB]).items():
        if str(Address(os.environ.get(name, ""))) != value:  # else the head's is the same, with its password
            os.environ[name] = value
    if Path(SECRET_RECEIVERS).exists():
        os.environ[NOTIFY] = Path(SECRET_RECEIVERS).read_text(encoding="utf-8")
    # The working folder is deleted after the job, so the workspace must be elsewhere.
    home = Path(os.environ.get("ORCH_HOME") or "~/orch-runs").expanduser().resolve()
    os.environ.update(ORCH_HOME=str(home), ORCH_DATA_MIRROR=str(Path(MIRROR).resolve()))
    # Where nodes share Ray's folder, each one that joins deletes the working folder and unpacks it again.
    study_file = str(Path(STUDY_FILE).resolve())
    home.mkdir(parents=True, exist_ok=True)
    os.chdir(home)
    if sys.argv[1] != CALL:
        sys.argv = [study_file if argument == STUDY_FILE else argument for argument in sys.argv]
        main()
    arguments = json.loads(sys.argv[3])
    if arguments.get("request"):
        arguments["request"]["study"] = study_file
    print(f"\n{REPLY}{json.dumps(reply_to(sys.argv[2], arguments))}")


if __name__ == "__main__":
    run()
