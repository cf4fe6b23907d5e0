"""`orch cluster slurm`: checks a study on the login node, fetches what it needs, and writes its batch script."""

import math
import re
from dataclasses import replace
from pathlib import Path

from orchestrator.cluster.capacity import Capacity, NodeKind, Shape, choose_profile, trial_shape
from orchestrator.cluster.slurm.queue import node_facts, remember
from orchestrator.cluster.slurm.script import Allocation, batch_script
from orchestrator.cluster.slurm.shared_locks import lock_held
from orchestrator.execution.notices import receivers
from orchestrator.search.plan_checks import configs_to_check
from orchestrator.study.inputs import load_inputs
from orchestrator.study.limits import LaunchOptions
from orchestrator.study.plan import Plan
from orchestrator.study.planner import StudyPlanner
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError

_MOST_CPUS_FOR_EACH_GPU = 4  # unless they are asked for
_GIB_FOR_RAY_AND_DRIVER = 4
_GIB_FOR_A_SMALL_RUN, _GIB_FOR_A_LARGE_RUN = 2, 5  # docs/cluster.md derives the second
_LARGE_WIDTH = 512


def slurm_script(study: StudyPlanner, workspace: Workspace, allocation: Allocation, options: LaunchOptions) -> str:
    """Return the batch script. Unless `allocation` says, a node gets the cores and the memory that its runs need."""
    gpus = re.fullmatch(r"(?:[\w.-]+:)?([1-9]\d*)", allocation.gpus) if allocation.gpus else None
    if allocation.gpus and not gpus:
        raise InputError(f"--gpus: '{allocation.gpus}' is no number of GPUs for each node. Write 2, or a100:2.")
    count = int(gpus[1]) if gpus else 0
    capacity = Capacity("the job", NodeKind(allocation.cpus or 1024, count))
    plan = study.plan(choose_profile(study.request.profile, capacity)[0])
    shape = trial_shape(plan, capacity)
    allocation = replace(allocation, cpus=allocation.cpus or _cpus(shape, count))
    runs_on_a_node = NodeKind(allocation.cpus, count).slots(shape)
    allocation = replace(allocation, memory=allocation.memory or _memory(plan, shape, runs_on_a_node, allocation))
    script = batch_script(study.name, [*study.request.as_arguments(), *options.as_arguments()], allocation, workspace)
    receivers()  # refuses a bad ORCH_NOTIFY now, and not after the wait in the queue
    with lock_held(workspace):
        _fetch(study, plan, workspace)
    remember(workspace, study.name, str(Path.cwd()))
    return script


def _cpus(shape: Shape, gpus: int) -> int:
    """Return the cores to ask for on each node: enough for one run, or for the runs that share its GPUs."""
    if not shape.gpus:
        return math.ceil(shape.cpus)
    cpus_per_gpu = max(shape.cpus, min(_MOST_CPUS_FOR_EACH_GPU, shape.cpus * shape.runs_per_card))
    return math.ceil(gpus * cpus_per_gpu)


def _memory(plan: Plan, shape: Shape, runs: int, allocation: Allocation) -> str | None:
    """Return the memory to ask for on each node, since a site's default may be a few hundred MiB for each core.

    It is never more than the partition's largest node has, and None where the site does not count memory.
    """
    models = [config.model for search in plan.searches for config in configs_to_check(search)]
    is_large = shape.gpus or any(model.hub_models or getattr(model, "width", 0) >= _LARGE_WIDTH for model in models)
    needed_mib = 1024 * (_GIB_FOR_RAY_AND_DRIVER + runs * (_GIB_FOR_A_LARGE_RUN if is_large else _GIB_FOR_A_SMALL_RUN))
    partition = [f"--partition={allocation.partition}"] if allocation.partition else []
    largest_mib = max((int(size) for size in node_facts("%m", *partition) if size.isdigit()), default=needed_mib)
    return f"{min(needed_mib, largest_mib)}M" if largest_mib > 1 else None


def _fetch(study: StudyPlanner, plan: Plan, workspace: Workspace) -> None:
    """Download the study's corpora and pretrained models, so that the compute nodes need no internet."""
    load_inputs(study.datasets, workspace.data_cache, needed=study.needed_resources())
    configs = (config for search in plan.searches for config in configs_to_check(search))
    for name, key in {name: key for config in configs for key, name in config.model.hub_models.items()}.items():
        from semparse_core.families.hub.access import download

        download(key, name)
