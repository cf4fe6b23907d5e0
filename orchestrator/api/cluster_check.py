"""`orch cluster check`: the checks that precede a study, on their own."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial

from orchestrator.api.models import ModelFinder
from orchestrator.api.running import add_study_to_job, parent_locator
from orchestrator.cluster.capacity import Capacity, Shape, choose_profile, local_capacity, trial_shape
from orchestrator.cluster.connection import existing_cluster, is_dashboard
from orchestrator.cluster.jobs import JobRecord, Jobs
from orchestrator.cluster.preflight import Findings, check_nodes, gpu_problem, untried_storage
from orchestrator.errors import RunError
from orchestrator.output_capture import output_sent_to
from orchestrator.search.definitions import study_inputs, wanted_definitions
from orchestrator.search.identity import resumed_plan
from orchestrator.search.parents import Parents
from orchestrator.search.plan_checks import check_hub_models
from orchestrator.sqlite_files import sqlite_path
from orchestrator.store.locks import check_database
from orchestrator.store.store import Store, open_storage
from orchestrator.study.planner import StudyPlanner
from orchestrator.tracking.reachability import check_tracking
from orchestrator.workspace import Workspace

_ONE_CPU = Shape(1, 0)


def check_cluster(
    workspace: Workspace, address: str | None, study: StudyPlanner | None, need_tracking: bool
) -> Iterator[str]:
    """Check the stores, the nodes and a study's fit, and yield a line for each check.

    A line starts with `ok`, or with `unknown` where the check could not be made. The first failure raises.
    """
    if address and is_dashboard(address):
        add_study = partial(add_study_to_job, study, workspace) if study else None
        yield from Jobs(JobRecord.new(address)).check(add_study, need_tracking)
        return
    storage = open_storage(workspace)
    store = Store(workspace)
    check_database(workspace)
    yield f"ok  database: {workspace.database}"
    with output_sent_to(workspace.ray_log_file(".check")), ExitStack() as cluster:
        capacity = cluster.enter_context(existing_cluster(address)).capacity() if address else local_capacity()
        plan, shape = None, _ONE_CPU
        warnings: list[str] = []
        if study:
            stored = store.searches(study.name)
            inputs = study_inputs(study, stored, workspace.data_cache)
            plan = resumed_plan(study, choose_profile(study.request.profile, capacity)[0], stored)
            shape = trial_shape(plan, capacity)
            for search in plan.searches:
                check_hub_models(search, warnings.append)
            with ModelFinder(workspace, study.file.folder) as finder:
                wanted_definitions(stored, plan, inputs, Parents(parent_locator(study, finder), warnings.append))
        nodes = _nodes_line(capacity, study.request.profile if study else None)
        on_gpu = plan.resources.device_for(shape.gpus) == "cuda" if plan else capacity.gpus > 0
        if address:
            findings = check_nodes(workspace, shape, plan.packages if plan else (), on_gpu)
        else:
            findings = Findings(passed=1)
            storage.write(".probe", b"")
            storage.delete(".probe")
            if problem := on_gpu and gpu_problem():
                raise RunError(f"This machine's GPU cannot be used. {problem}")
    yield nodes
    if findings.passed:
        yield f"ok  storage: {storage}"
    else:
        yield f"unknown  storage: {untried_storage(storage)}"
        yield f"unknown  workers: none was up to answer, so their packages{' and GPUs' if on_gpu else ''} are untried"
    yield from (f"warning: {warning}" for warning in (*findings.warnings, *warnings))
    if plan and capacity.scaling.unreadable and not capacity.live_slots(shape):
        yield f"unknown  study: {plan.name} will wait for a node with {shape}, which may never come"
    elif plan:
        slots = capacity.live_slots(shape) if capacity.scaling.unreadable else capacity.slots(shape)
        at_once = min(slots, plan.resources.max_concurrent_trials or slots)
        yield f"ok  study: {plan.name}, up to {at_once} trials at once, each with {shape}"
    yield _tracking_line(workspace, need_tracking)


def _nodes_line(capacity: Capacity, asked_profile: str | None) -> str:
    if capacity.scaling.unreadable:
        return f"unknown  nodes: {capacity.live_slots(_ONE_CPU)} CPUs are up, and {capacity.scaling.unreadable}"
    cpus, now = capacity.slots(_ONE_CPU), capacity.live_slots(_ONE_CPU)
    if not cpus:
        raise RunError(
            "No node of the cluster has a CPU for trials, and no autoscaler can start one. "
            "Start a worker, or give the autoscaler a node type with max_workers above 0."
        )
    profile, why = choose_profile(asked_profile, capacity)
    growth = f", by the autoscaler's settings ({now} CPUs are up)" if cpus > now else ""
    return f"ok  nodes: {cpus} CPUs and {capacity.gpus} GPUs at most{growth}; profile {profile}, as {why}"


def _tracking_line(workspace: Workspace, needed: bool) -> str:
    uri, problem = workspace.tracking_uri, check_tracking(workspace)
    if path := sqlite_path(uri):
        if not os.access(next(place for place in (path, *path.parents) if place.exists()), os.W_OK):
            problem = f"The tracking store {path} cannot be written."
    elif not uri.is_http:
        return f"unknown  tracking: {uri} is not tried until a study runs"
    if problem and needed:
        raise RunError(problem)
    return f"warning: {problem}" if problem else f"ok  tracking: {uri}"
