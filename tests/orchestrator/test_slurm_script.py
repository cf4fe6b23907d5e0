import errno
import fcntl
import os
import shlex
import subprocess

import pytest

from orchestrator import InputError
from orchestrator.cli import slurm_entry
from orchestrator.cluster.slurm import node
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


@pytest.mark.parametrize(
    ("options", "node_mib", "memory"),
    [
        ((), None, "6144M"),
        (("--cpus=8",), "64000", "20480M"),
        (("--gpus=2", "--cpus=8"), "64000\n500000", "24576M"),  # the toy study puts two runs on a card
        (("--cpus=64",), "64000\n128000", "128000M"),
        (("--memory=3G",), "64000", "3G"),
        ((), "1", None),  # the default of RealMemory in slurm.conf(5), where a site does not count memory
    ],
)
def test_the_script_asks_for_the_memory_of_its_runs(workspace, tmp_path, monkeypatch, options, node_mib, memory):
    sinfo = tmp_path / "sinfo"  # with `--Node --format=%m`, sinfo(1) prints each node's memory in MiB
    sinfo.write_text(f"#!/bin/sh\necho '{node_mib}'\n" if node_mib else "#!/bin/sh\nexit 1\n")
    sinfo.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    asked = [line for line in script(*options).stdout.splitlines() if line.startswith("#SBATCH --mem")]
    assert asked == ([f"#SBATCH --mem={memory}"] if memory else [])


def test_the_heads_address_is_on_the_interface_that_was_named(workspace, monkeypatch):
    assert "export ORCH_INTERFACE=ib0\n" in script("--interface=ib0").stdout
    monkeypatch.setenv("ORCH_INTERFACE", "lo")
    assert node.head_address() == "127.0.0.1"
    monkeypatch.setenv("ORCH_INTERFACE", "nonesuch0")
    with pytest.raises(InputError, match=r"no IPv4 address on 'nonesuch0'.* lo"):
        node.head_address()


def test_a_job_whose_other_nodes_do_not_join_ends_with_the_cause(tmp_path, monkeypatch):
    srun = tmp_path / "srun"
    srun.write_text(f"#!/bin/sh\necho {node.JOINED}; exit 1\n")
    srun.chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SLURMD_NODENAME", "left")
    refusal = pytest.raises(InputError, match=r"Only 1 of the job's 2 other nodes.*127.0.0.1:9.*--interface")
    with refusal, slurm_entry._workers(2, "127.0.0.1:9", tmp_path, lambda: False):
        pass


def test_a_node_that_does_not_see_the_jobs_lock_refuses_to_join(tmp_path, capsys):
    (tmp_path / "lock").touch()  # nobody holds it, which is how it looks from another node under NFS's `nolock`
    with pytest.raises(SystemExit, match="SQLite is not safe there"):
        node.serve_as_worker("127.0.0.1:9", tmp_path / "lock")
    assert capsys.readouterr().out.strip() == node.FAILED
