"""One Ray node of a Slurm job, with free ports, a folder of its own, and only what the job was given.

`ray start` would take well-known ports and leave its address where other Rays look. `ray symmetric-run` would end a
colleague's Ray on the same machine. So this starts a node as `ray.cluster_utils` does.
"""

import fcntl
import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.cluster.connection import (
    OBJECT_STORE_BYTES,
    check_reachable,
    prepare_ray,
    private_ray_folder,
    restore_home,
)
from orchestrator.cluster.slurm.queue import node_facts
from orchestrator.cluster.slurm.script import INTERFACE
from orchestrator.cluster.slurm.shared_locks import LOCK_REMEDY, can_take
from orchestrator.errors import RunError
from semparse_core.base.errors import InputError

JOINED, FAILED = "orch-node-joined", "orch-node-failed"  # a worker node prints one of these for the head to read
_SIOCGIFADDR = 0x8915  # asks for an interface's address: see netdevice(7)


def head_address() -> str | None:
    """Return the address at which the job's other nodes can reach this one, or None to leave it to Ray.

    Unless an interface is named, it is the one that leads to the other nodes. Ray would take that of the default
    route, which may be a public one, or else the host name's, which may be loopback.
    """
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        if interface := os.environ.get(INTERFACE):
            try:
                return socket.inet_ntoa(fcntl.ioctl(probe, _SIOCGIFADDR, interface.encode().ljust(256, b"\0"))[20:24])
            except OSError:
                names = ", ".join(name for _, name in socket.if_nameindex())
                raise InputError(
                    f"{socket.gethostname()} has no IPv4 address on '{interface}'. Give --interface one of {names}."
                ) from None
        for line in node_facts("%N %o", f"--nodes={os.environ['SLURM_JOB_NODELIST']}"):
            name, _, address = line.partition(" ")
            if name != os.environ["SLURMD_NODENAME"]:
                with suppress(OSError):
                    probe.connect((address, 9))  # this only looks up the route, and sends nothing
                    return probe.getsockname()[0]
    return None


@contextmanager
def ray_node(head: str | None = None) -> Iterator[str]:
    """Run a Ray node that joins `head`, or that is the head if none is given. Yield the head's address."""
    prepare_ray()
    from ray._private.node import Node
    from ray._private.parameter import RayParams
    from ray._private.services import get_node_ip_address

    with private_ray_folder() as scratch:
        settings = RayParams(
            gcs_address=head,
            node_ip_address=get_node_ip_address(head) if head else head_address() or get_node_ip_address(),
            temp_dir=scratch,
            num_cpus=int(os.environ.get("SLURM_CPUS_PER_TASK") or os.environ["SLURM_CPUS_ON_NODE"]),
            num_gpus=int(os.environ.get("SLURM_GPUS_ON_NODE", 0)),
            object_store_memory=OBJECT_STORE_BYTES,
            include_dashboard=False,
            min_worker_port=0,
            max_worker_port=0,
            dashboard_agent_listen_port=0,
            _system_config=None if head else {"enable_metrics_collection": False},
        )
        try:
            node = Node(settings, head=head is None, shutdown_at_exit=False, spawn_reaper=False)
        finally:
            restore_home()
        try:
            yield node.gcs_address
        finally:
            node.kill_all_processes(check_alive=False, allow_graceful=True)


def _reason_not_to_join(head: str, held_lock: Path) -> str | None:
    if held_lock.exists() and can_take(held_lock):
        return f"does not see the job's lock in {held_lock.parent}. {LOCK_REMEDY}"
    host, _, port = head.rpartition(":")
    try:
        check_reachable(host, int(port))
    except RunError:
        return f"cannot reach the job's head at {head}."
    return None


def serve_as_worker(head: str, held_lock: Path) -> None:
    if reason := _reason_not_to_join(head, held_lock):
        print(FAILED, flush=True)
        sys.exit(f"Error: {socket.gethostname()} {reason}")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ray_node(head):
        print(JOINED, flush=True)
        sys.stdin.read()  # which the job closes when the study has ended


if __name__ == "__main__":
    serve_as_worker(sys.argv[1], Path(sys.argv[2]))
