"""A real Ray cluster on this machine: a head that runs no trials, and workers with a logical GPU each."""

import json
import os
import secrets
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.services.servers import free_ports

# The process titles that Ray gives a trial's actor inside a step, and outside one.
BUSY, IDLE = "ray::ResourceTrainable.train", "ray::_Worker"


def title(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline()).strip()


class RayCluster:
    """Lives in a process of its own, since Ray reads its settings when it is imported."""

    def __init__(self, folder, workers=2, **environment):
        self.home = Path(folder) / "cluster-home"
        self.home.mkdir(parents=True)
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")  # or the head asks which cloud it is on
        self.scratch = tempfile.TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True)
        self.client_environment = {
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        settings = {
            "HOME": str(self.home),
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "RAY_TMPDIR": self.scratch.name,
            "RAY_worker_niceness": "0",
        }
        with (self.home / "log").open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "tests.support.cluster"],
                env=os.environ | self.client_environment | settings | environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.address, self.dashboard = self._answer()
        for _ in range(workers):
            self.add_node()

    def add_node(self):
        self._tell("add")

    def kill_node(self, worker):
        """The node that this worker runs on, without warning."""
        self._tell(f"kill {worker.ppid()}")
        with suppress(psutil.NoSuchProcess):
            worker.kill()

    def declare_gpu_workers(self):
        """Tell the head what an autoscaler does: that it could start two GPU workers."""
        self._tell("declare")

    def trial_workers(self):
        started = psutil.Process(self._process.pid).children(recursive=True)
        return [process for process in started if title(process) in (BUSY, IDLE)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        started = psutil.Process(self._process.pid).children(recursive=True)
        for process in [self._process, *started]:
            with suppress(psutil.Error):
                process.kill()
        self._process.communicate()
        self.scratch.cleanup()

    def _tell(self, command):
        print(command, file=self._process.stdin, flush=True)
        self._answer()

    def _answer(self):
        for line in self._process.stdout:
            if line.startswith("answer "):
                return json.loads(line.removeprefix("answer "))
        raise AssertionError((self.home / "log").read_text())


def serve():
    from ray._raylet import GcsClient
    from ray.cluster_utils import Cluster
    from ray.core.generated.autoscaler_pb2 import ClusterConfig, NodeGroupConfig

    small = {"object_store_memory": 100 * 2**20}
    dashboard, agent = free_ports(2)
    # A dead node is noticed in seconds rather than in a minute.
    health = {
        "health_check_initial_delay_ms": 1000,
        "health_check_period_ms": 1000,
        "health_check_failure_threshold": 5,
    }
    head = {"num_cpus": 0, "dashboard_port": dashboard, "dashboard_agent_listen_port": agent, "include_dashboard": True}
    cluster = Cluster(initialize_head=True, head_node_args={**head, **small, "_system_config": health})
    print("answer", json.dumps([cluster.address, f"http://127.0.0.1:{dashboard}"]), flush=True)
    by_raylet_pid = {}
    for command in sys.stdin:
        if command.strip() == "add":
            node = cluster.add_node(num_cpus=1, num_gpus=1, dashboard_agent_listen_port=free_ports(1)[0], **small)
            by_raylet_pid[node.all_processes["raylet"][0].process.pid] = node
        elif command.strip() == "declare":
            group = NodeGroupConfig(name="gpu", resources={"CPU": 1, "GPU": 1}, max_count=2)
            GcsClient(cluster.address).report_cluster_config(
                ClusterConfig(node_group_configs=[group]).SerializeToString()
            )
        else:
            cluster.remove_node(by_raylet_pid.pop(int(command.split()[1])), allow_graceful=False)
        print("answer null", flush=True)


if __name__ == "__main__":
    serve()
