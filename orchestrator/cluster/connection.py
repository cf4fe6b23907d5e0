"""Starting a private Ray on this machine, or joining a cluster."""

import logging
import os
import secrets
import site
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from orchestrator.cluster.capacity import Capacity
from orchestrator.cluster.nodes import ClusterNodes
from orchestrator.errors import RunError, one_line
from orchestrator.provenance import OWN_PACKAGES, ROOT
from semparse_core.base.addresses import Address
from semparse_core.base.errors import InputError

IN_JOB = "ORCH_IN_JOB"
TOKEN_REMEDY = "Put the cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token."
OBJECT_STORE_BYTES = 512 * 2**20
_QUIET = {"logging_level": logging.ERROR, "log_to_driver": False}


def is_dashboard(address: str) -> bool:
    return address.startswith(("http://", "https://"))


def prepare_ray() -> None:
    """Turn off Ray's usage reports and shorten its timeouts. Call it before importing Ray, which reads them once."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_py_gcs_connect_timeout_s", "5")
    os.environ.setdefault("RAY_NUM_REDIS_GET_RETRIES", "2")


@contextmanager
def local_cluster(capacity: Capacity) -> Iterator[None]:
    """Run a private Ray on this machine.

    It listens on loopback only, calls no outside host, and leaves the user's home as it is.
    """
    prepare_ray()
    os.environ.update(
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # the node's address is loopback, with no route look-up
        RAY_AUTH_TOKEN=_local_token(),  # or Ray would write one into the home folder
    )
    os.environ.pop("RAY_AUTH_TOKEN_PATH", None)
    import ray

    _refuse_second_connection()
    with private_ray_folder() as scratch:
        try:
            _start_ray(capacity, scratch)
            restore_home()
            yield
        finally:
            restore_home()
            ray.shutdown()


@contextmanager
def private_ray_folder() -> Iterator[str]:
    """Yield a temporary folder for one Ray node's files. It is also $HOME until `restore_home` is called."""
    os.environ.update(
        RAY_worker_niceness="0",  # at Ray's 15, workers starve beside any busy process
        ORCH_USER_HOME=str(Path.home()),
        PYTHONUSERBASE=site.getuserbase(),  # or another HOME would hide what `pip install --user` put there
    )
    # Ray's sockets lie under this folder, and a socket's path must be short.
    with tempfile.TemporaryDirectory(
        prefix="orch-", dir=os.environ.get("RAY_TMPDIR") or "/tmp", ignore_cleanup_errors=True
    ) as scratch:
        # Unless it finds this file in its home, Ray's head asks three clouds' metadata services where it is.
        Path(scratch, "ray_bootstrap_config.yaml").write_text("{}")
        os.environ["HOME"] = scratch
        yield scratch


def _start_ray(capacity: Capacity, scratch: str) -> None:
    import ray

    try:
        ray.init(
            address="local",
            num_cpus=int(capacity.head.cpus),
            num_gpus=capacity.gpus,
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            _temp_dir=scratch,
            _system_config={"enable_metrics_collection": False},
            **_QUIET,
        )
    except Exception as error:  # its start-up timeout is a plain Exception
        raise RunError(
            f"Ray could not start on this machine: {one_line(error)}\n"
            "Nothing is lost. If the machine is busy or short of memory, run the same command again when it is not."
        ) from None


@cache
def _local_token() -> str:
    """Return this process's token for its private Ray.

    Ray keeps the first token that a process shows it, so a script's later studies need the same one.
    """
    return secrets.token_hex(32)


def _refuse_second_connection() -> None:
    import ray

    if ray.is_initialized():
        raise InputError("This process is already connected to Ray. Call ray.shutdown() before running a study.")


def restore_home() -> None:
    """Set $HOME back to the user's, where the driver and each local worker look for cloud credentials."""
    if "ORCH_USER_HOME" in os.environ:
        os.environ["HOME"] = os.environ["ORCH_USER_HOME"]


@contextmanager
def existing_cluster(address: str) -> Iterator[ClusterNodes]:
    """Connect to a running cluster from one of its nodes, and send orch's code to its workers."""
    if "://" in address or "@" in address:
        raise InputError(
            f"--address {Address(address)}: give the dashboard as http://HOST:8265, "
            "or on a node of the cluster, `auto` or HOST:6379."
        )
    host, _, port = address.rpartition(":")
    if port.isdigit():
        check_reachable(host, int(port))
    prepare_ray()
    import ray

    _refuse_second_connection()
    runtime_env = None
    if IN_JOB not in os.environ:  # a job's working folder already carries the code to the workers
        runtime_env = {"py_modules": [str(ROOT / package) for package in OWN_PACKAGES], "excludes": ["__pycache__"]}
    try:
        ray.init(address=address, runtime_env=runtime_env, **_QUIET)
    except Exception as error:
        ray.shutdown()
        if any(isinstance(raised, ray.exceptions.AuthenticationError) for raised in (error, error.__context__)):
            raise RunError(f"The cluster at {address} refused the token. {TOKEN_REMEDY}") from None
        cause = " ".join(str(error).split())  # a mismatch of versions is told over several lines
        raise RunError(f"Could not join the cluster at {address}: {one_line(Exception(cause))}") from None
    try:
        yield ClusterNodes()
    finally:
        ray.shutdown()


def check_reachable(host: str, port: int) -> None:
    """Raise RunError unless something listens at the address. Ray itself would retry for minutes."""
    try:
        socket.create_connection((host.strip("[]"), port), timeout=5).close()
    except (OSError, OverflowError) as error:
        raise RunError(
            f"Nothing answers at {host}:{port} ({one_line(error)}). Is the cluster up, and its tunnel open?"
        ) from None
