"""A real Ray cluster on this machine: a head that runs no trials, and workers with a logical GPU each.

The test adds and kills the workers, or, with `autoscaling`, Ray's own autoscaler does.
"""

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
ROOT = Path(__file__).parents[2]


def launcher_config(port, worker_type):
    """Shaped like cluster/aws.yaml, with no commands to run on a new machine."""
    provider = {"type": "external", "module": "tests.support.local_cloud.LocalCloud", "head": f"127.0.0.1:{port}"}
    commands = ("initialization", "setup", "head_setup", "worker_setup", "head_start_ray", "worker_start_ray")
    return {
        "cluster_name": "local",
        "max_workers": worker_type["max_workers"],
        "idle_timeout_minutes": 0.25,
        "provider": {**provider, "disable_node_updaters": True, "disable_launch_config_check": True},
        "head_node_type": "head",
        "available_node_types": {
            "head": {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0},
            "worker": {"node_config": {}, "min_workers": 0, **worker_type},
        },
        **{"auth": {}, "file_mounts": {}, "cluster_synced_files": []},
        **{f"{name}_commands": [] for name in commands},
    }


def title(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline()).strip()


class RayCluster:
    """Lives in a process of its own, since Ray reads its settings when it is imported."""

    def __init__(self, folder, workers=2, autoscaling=None, **environment):
        """`autoscaling` holds the `resources`, `min_workers` and `max_workers` of one type of worker."""
        self.home = Path(folder) / "cluster-home"
        self.home.mkdir(parents=True)
        (port,) = free_ports(1)
        # `ray up` leaves its config here, as JSON (_set_up_config_for_head_node in autoscaler/_private/commands.py).
        # Without the file, the head asks which cloud it is on.
        config = launcher_config(port, autoscaling) if autoscaling else {}
        (self.home / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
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
        if autoscaling:
            settings |= {"RAY_CLOUD_INSTANCE_ID": "head", "AUTOSCALER_UPDATE_INTERVAL_S": "1", "PYTHONPATH": str(ROOT)}
        with (self.home / "log").open("w") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "tests.support.cluster", str(port)],
                env=os.environ | self.client_environment | settings | environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        self.address, self.dashboard = self._answer()
        for _ in range(0 if autoscaling else workers):
            self.add_node()

    def add_node(self, cpus=1, gpus=1):
        self._tell(f"add {cpus} {gpus}")

    def kill_node(self, worker):
        """The node that this worker runs on, without warning."""
        self._tell(f"kill {worker.ppid()}")
        with suppress(psutil.NoSuchProcess):
            worker.kill()

    def machines(self):
        """The autoscaler's workers."""
        started = psutil.Process(self._process.pid).children(recursive=True)
        return [process for process in started if "-m tests.support.local_cloud" in (title(process) or "")]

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


def serve(port):
    from ray.cluster_utils import Cluster

    small = {"object_store_memory": 100 * 2**20}
    dashboard, agent = free_ports(2)
    # A dead node is noticed in seconds rather than in a minute.
    health = {
        "health_check_initial_delay_ms": 1000,
        "health_check_period_ms": 1000,
        "health_check_failure_threshold": 5,
    }
    head = {"num_cpus": 0, "dashboard_port": dashboard, "dashboard_agent_listen_port": agent, "include_dashboard": True}
    config = Path.home() / "ray_bootstrap_config.yaml"
    if json.loads(config.read_text()):
        head["autoscaling_config"], health["enable_autoscaler_v2"] = str(config), True
    head |= {"gcs_server_port": port, "_system_config": health}
    cluster = Cluster(initialize_head=True, head_node_args={**head, **small})
    print("answer", json.dumps([cluster.address, f"http://127.0.0.1:{dashboard}"]), flush=True)
    by_raylet_pid = {}
    for command in sys.stdin:
        if command.startswith("add"):
            cpus, gpus = map(int, command.split()[1:])
            node = cluster.add_node(num_cpus=cpus, num_gpus=gpus, dashboard_agent_listen_port=free_ports(1)[0], **small)
            by_raylet_pid[node.all_processes["raylet"][0].process.pid] = node
        else:
            cluster.remove_node(by_raylet_pid.pop(int(command.split()[1])), allow_graceful=False)
        print("answer null", flush=True)


if __name__ == "__main__":
    serve(int(sys.argv[1]))
