"""`orch cluster slurm`: checks a study on the login node, fetches what it needs, and writes its batch script."""

import math
import re
from dataclasses import replace
from pathlib import Path

from orchestrator.cluster.capacity import Capacity, NodeKind, choose_profile, trial_shape
from orchestrator.cluster.slurm.queue import remember
from orchestrator.cluster.slurm.script import Allocation, batch_script
from orchestrator.cluster.slurm.shared_locks import lock_held
from orchestrator.search.notices import receivers
from orchestrator.search.plan_checks import configs_to_check
from orchestrator.study.inputs import load_inputs
from orchestrator.study.limits import LaunchOptions
from orchestrator.study.plan import Plan
from orchestrator.study.planner import StudyPlanner
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError

_MOST_CPUS_FOR_EACH_GPU = 4  # unless they are asked for


def slurm_script(study: StudyPlanner, workspace: Workspace, allocation: Allocation, options: LaunchOptions) -> str:
    """Without `allocation.cpus`, a node gets those of the runs that it can hold."""
    gpus = re.fullmatch(r"(?:[\w.-]+:)?([1-9]\d*)", allocation.gpus) if allocation.gpus else None
    if allocation.gpus and not gpus:
        raise InputError(f"--gpus: '{allocation.gpus}' is no number of GPUs for each node. Write 2, or a100:2.")
    count = int(gpus[1]) if gpus else 0
    roomy = Capacity("the job", NodeKind(allocation.cpus or 1024, count))
    plan = study.plan(choose_profile(study.request.profile, roomy)[0])
    shape = trial_shape(plan, roomy)
    for_each_gpu = max(shape.cpus, min(_MOST_CPUS_FOR_EACH_GPU, shape.cpus * shape.runs_per_card)) if shape.gpus else 0
    allocation = replace(allocation, cpus=allocation.cpus or math.ceil(count * for_each_gpu or shape.cpus))
    script = batch_script(study.name, [*study.request.as_arguments(), *options.as_arguments()], allocation, workspace)
    receivers()
    with lock_held(workspace):
        _fetch(study, plan, workspace)
    remember(workspace, study.name, str(Path.cwd()))
    return script


def _fetch(study: StudyPlanner, plan: Plan, workspace: Workspace) -> None:
    """So that the compute nodes need no internet."""
    load_inputs(study.datasets, workspace.data_cache, needed=study.needed_resources())
    configs = (config for search in plan.searches for config in configs_to_check(search))
    for name, key in {name: key for config in configs for key, name in config.model.hub_models.items()}.items():
        from semparse_core.families.hub.access import download

        download(key, name)
