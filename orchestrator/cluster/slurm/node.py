"""One Ray node of a Slurm job, with free ports, a folder of its own, and only what the job was given.

`ray start` would take well-known ports and leave its address where other Rays look. `ray symmetric-run` would end a
colleague's Ray on the same machine. So this starts a node as `ray.cluster_utils` does.
"""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.cluster.connection import OBJECT_STORE_BYTES, prepare_ray, private_ray_folder, restore_home
from orchestrator.cluster.slurm.shared_locks import LOCK_REMEDY, can_take


@contextmanager
def ray_node(head: str | None = None) -> Iterator[str]:
    """Yields the head's address. Without one, it is the head."""
    prepare_ray()
    from ray._private.node import Node
    from ray._private.parameter import RayParams
    from ray._private.services import get_node_ip_address

    with private_ray_folder() as scratch:
        settings = RayParams(
            gcs_address=head,
            node_ip_address=get_node_ip_address(head) if head else get_node_ip_address(),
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


def serve_as_worker(head: str, held_lock: Path) -> None:
    if held_lock.exists() and can_take(held_lock):
        print(f"Warning: a lock in {held_lock.parent} is not seen by other nodes. {LOCK_REMEDY}", file=sys.stderr)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with ray_node(head):
        sys.stdin.read()  # which the job closes when the study has ended


if __name__ == "__main__":
    serve_as_worker(sys.argv[1], Path(sys.argv[2]))
