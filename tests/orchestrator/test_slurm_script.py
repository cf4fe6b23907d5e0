import errno
import fcntl
import shlex
import subprocess

import pytest

from tests.support.commands import orch


def script(*options, expect=0):
    return orch("cluster", "slurm", "toy.yaml", *options, expect=expect)


def test_the_script_passes_on_what_was_asked_and_keeps_secrets_out(workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:hunter2@127.0.0.1:9")
    awkward = "--set=search.settings_from=a'b; $(c)"
    text = script("--nodes=3", "--partition=gpu", "--gpus=a100:2", "--time=1-02:00", "--budget=2d", awkward).stdout
    asked = {line.removeprefix("#SBATCH --") for line in text.splitlines()}
    assert {"nodes=3", "partition=gpu", "gpus-per-node=a100:2", "cpus-per-task=4", "time=1560", "requeue"} < asked
    assert shlex.split(text.splitlines()[-1])[-3:] == ["toy.yaml", awkward, "--budget=172800.000000s"]
    assert "hunter2" not in text and "MLFLOW_TRACKING_URI:?" in text
    subprocess.run(["bash", "-n"], input=text, text=True, check=True)


@pytest.mark.parametrize(
    ("time", "minutes"), [("90", 90), ("10:30", 11), ("02:00:00", 120), ("1-0", 1440), ("1h30m", 90)]
)
def test_a_time_is_read_as_sbatch_reads_it(workspace, time, minutes):
    assert f"#SBATCH --time={minutes}\n" in script("--time", time).stdout  # the formats are those of sbatch(1)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--partition=a\nrm x", "without spaces"),
        ("--time=30s", "at least 2m"),
        ("--gpus=many", "a100:2"),
        ("--profile=gpu", "can ever give"),
    ],
)
def test_what_could_never_run_is_refused_on_the_login_node(workspace, option, cause):
    assert cause in script(option, expect=2).stderr


def test_a_file_system_without_locks_gets_its_remedy(workspace, monkeypatch):
    def refuse(*_):  # as Lustre does with `noflock`, by the README of its client in Linux's drivers/staging
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "lockf", refuse)
    assert "set ORCH_DATABASE to a PostgreSQL" in script(expect=2).stderr
