"""A real Slurm of two nodes, both of them this machine, from Debian's slurmctld, slurmd and slurm-client.

    python -m tests.services.slurm COMMAND [ARG...]

It needs root and authenticates nobody, so it runs the command in namespaces of its own, which have only loopback and
end every job with it.
"""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.studies import wait_for

INSIDE = "ORCH_TEST_SLURM"
_NODES = {"left": 6821, "right": 6822}


def _settings(folder):
    general = {
        "ClusterName": "test",
        "SlurmctldHost": "localhost(127.0.0.1)",
        "SlurmUser": "root",
        "AuthType": "auth/none",
        "CredType": "cred/none",
        "MailProg": "/bin/true",
        "ProctrackType": "proctrack/linuxproc",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU_Memory",
        "DefMemPerCPU": 100,
        "SlurmdParameters": "config_overrides",
        "AuthInfo": "cred_expire=10",  # a requeued job waits this long
        "StateSaveLocation": folder,
        "SlurmdSpoolDir": f"{folder}/%n",
        "SlurmctldPidFile": f"{folder}/slurmctld.pid",
        "SlurmdPidFile": f"{folder}/%n.pid",
    }
    nodes = [
        f"NodeName={name} NodeHostname=localhost NodeAddr=127.0.0.1 Port={port} CPUs=2 RealMemory=16000"
        for name, port in _NODES.items()
    ]
    lines = [*(f"{key}={value}" for key, value in general.items()), *nodes, "PartitionName=all Nodes=ALL Default=YES"]
    return "\n".join(lines) + "\n"


def _idle_nodes():
    listed = subprocess.run(["sinfo", "-h", "-t", "idle", "-o", "%D"], capture_output=True, text=True)
    return int(listed.stdout or 0)


def main():
    if INSIDE not in os.environ:
        namespaces = ["unshare", "--net", "--uts", "--pid", "--mount-proc", "--fork", "--kill-child"]
        # A shell is the first process there, since it reaps orphans.
        again = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-m", __spec__.name, *sys.argv[1:]]
        os.execvpe("unshare", [*namespaces, *again], os.environ | {INSIDE: "1"})
    socket.sethostname("localhost")
    # Slurm looks up no name while 127.0.0.1 is the only address, and its version of cgroups may not be the machine's.
    for command in (
        "ip link set lo up",
        "ip address add 127.0.0.2/8 dev lo label lo:2",
        "mount -t tmpfs none /sys/fs/cgroup",
    ):
        subprocess.run(command.split(), check=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        Path(folder, "slurm.conf").write_text(_settings(folder))
        os.environ.update(SLURM_CONF=f"{folder}/slurm.conf", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
        for daemon in (["slurmctld", "-c"], *(["slurmd", "-N", name] for name in _NODES)):
            subprocess.Popen([*daemon, "-D"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        wait_for(lambda: _idle_nodes() == len(_NODES), "Slurm's nodes", seconds=60)
        return subprocess.run(sys.argv[1:]).returncode


if __name__ == "__main__":
    sys.exit(main())
