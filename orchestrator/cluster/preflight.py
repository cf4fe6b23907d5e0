"""Checks each node's storage, packages and GPU before a study, which would otherwise hang or fail late."""

import os
import socket
import uuid
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from orchestrator.cluster.capacity import Shape
from orchestrator.cluster.node_types import node_kind
from orchestrator.cluster.nodes import ask_nodes, live_nodes
from orchestrator.errors import RunError, one_line
from orchestrator.provenance import CORE_DEPENDENCIES, package_versions
from orchestrator.workspace import Workspace
from semparse_core.base.storage import Folder


@dataclass
class Findings:
    passed: int = 0  # the number of nodes that answered
    warnings: list[str] = field(default_factory=list)


def check_nodes(workspace: Workspace, shape: Shape, packages: Collection[str], on_gpu: bool) -> Findings:
    """Probe each live node that could run a trial, whose family needs `packages`. Raises on what would stop a study."""
    import ray

    folder, name = Folder.at(workspace.storage.reveal()), f".probe-{uuid.uuid4().hex}"
    nodes = [node for node in live_nodes() if node_kind(node["Resources"], {}).slots(shape)]
    folder.write(name, b"probe")
    try:
        answers = ask_nodes(_probe, nodes, workspace.storage.reveal(), name, packages)
    finally:
        folder.delete(name)
    gpu_problems = ask_nodes(_any_gpu_problem, (node for node in nodes if on_gpu and node["Resources"].get("GPU")))
    problems, findings = [], Findings()
    for node in nodes:
        where, found = f"Node {node['NodeManagerAddress']} ({node['NodeID'][:8]})", answers[node["NodeID"]]
        gpu = gpu_problems.get(node["NodeID"])
        if isinstance(found, ray.exceptions.RayTaskError):
            problems.append(f"{where} cannot load orch: {one_line(found.cause)}. Install its dependencies there.")
            continue
        if isinstance(found, Exception):
            findings.warnings.append(f"{where} did not answer: {one_line(found)}")
            continue
        findings.passed += 1
        if found["storage"]:
            problems.append(
                f"{where} cannot see the storage {folder}: {found['storage']}. "
                "Set ORCH_STORAGE to a shared folder, s3:// or gs:// that every node can read and write."
            )
        if isinstance(gpu, Exception):
            findings.warnings.append(f"{where} could not try its GPU: {one_line(getattr(gpu, 'cause', gpu))}")
        elif gpu:
            problems.append(f"{where} has a GPU that trials cannot use. {gpu} Or train on CPUs, with --profile cpu.")
        fatal, minor = version_differences(package_versions(packages), found["versions"], packages)
        problems += [f"{where} {text}. Run the same image on every node." for text in fatal]
        findings.warnings += [f"{where} {text}." for text in minor]
    if problems:
        raise RunError("\n".join(problems))
    return findings


def untried_storage(storage: Folder) -> str:
    must = "have access to it" if storage.scheme else "mount that folder; if they do not, set ORCH_STORAGE to a bucket"
    return f"{storage} works from here, but no worker was up to try it. Workers must {must}"


def gpu_problem() -> str | None:
    from semparse_core.neural.device_errors import UnusableGpu, require_device

    try:
        require_device("cuda")
    except UnusableGpu as error:
        return str(error)
    return None


def version_differences(
    here: dict[str, str], there: dict[str, str], also_needed: Collection[str] = ()
) -> tuple[list[str], list[str]]:
    """Describe how a node's packages differ from the driver's: first the fatal differences, then the minor ones.

    Torch's releases must agree, or a trial that moves between nodes would not be comparable with the others.
    """
    fatal: list[str] = []
    minor: list[str] = []
    for package in (*CORE_DEPENDENCIES, *also_needed):
        ours, theirs = (versions[package].partition("+")[0] for versions in (here, there))
        if theirs == "missing":
            fatal.append(f"lacks {package}")
        elif ours not in (theirs, "missing"):
            serious = package == "torch" and ours.split(".")[:2] != theirs.split(".")[:2]
            (fatal if serious else minor).append(f"has {package} {theirs} where the driver has {ours}")
    return fatal, minor


def _probe(storage: str, name: str, packages: Collection[str]) -> dict[str, Any]:
    """On a node, read the driver's file from the storage, write another, and list the packages' versions."""
    problem = None
    try:
        folder = Folder.at(storage)
        folder.read(name)
        reply = f"{name}-{socket.gethostname()}-{os.getpid()}"
        folder.write(reply, b"")
        folder.delete(reply)
    except OSError as error:
        problem = "a file just written is not there" if isinstance(error, FileNotFoundError) else one_line(error)
    return {"storage": problem, "versions": package_versions(packages)}


def _any_gpu_problem() -> str | None:
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":  # Ray may hide the cards from a task that reserves none
        del os.environ["CUDA_VISIBLE_DEVICES"]
    return gpu_problem()
