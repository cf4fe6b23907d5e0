"""`orch study check --estimate`: what a study will take, from timing a few steps of each search."""

import os

from pydantic import BaseModel

from orchestrator.api.models import ModelFinder
from orchestrator.cluster.capacity import Capacity, NodeKind, Shape, choose_profile, local_capacity, trial_shape
from orchestrator.cost.model import CLOSING_SECONDS, STARTING_SECONDS, CostModel
from orchestrator.execution.budgeting import has_price
from orchestrator.execution.probe import GUESSED_GPU_SPEED_UP, probe_run_cost
from orchestrator.formatting import byte_size, counted, dollars, duration
from orchestrator.search.backlog import backlog_at_start
from orchestrator.search.definitions import study_inputs, wanted_definitions
from orchestrator.search.parents import Parents
from orchestrator.search.weights import most_paused_trials
from orchestrator.study.plan import Plan, SearchPlan
from orchestrator.study.planner import StudyPlanner
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError

_DATABASES_BYTES = 1_200_000  # Optuna's and MLflow's, when they are nearly empty
_RECORD_BYTES_PER_RUN = 40_000
_STATE_PER_WEIGHT = 3  # a run resumes from its latest weights, and two more numbers of Adam's for each


class Estimate(BaseModel):
    """What a study will take. Its fields are the keys of `--json`."""

    estimated_seconds: float
    runs_at_once: int
    core_hours: float
    gpu_hours: float
    disk_bytes: int
    usd: float | None  # None where nothing has a price
    guesses: list[str]  # what could not be timed here, as sentences

    def __str__(self) -> str:
        used = f"{self.gpu_hours:.2f} GPU-hours" if self.gpu_hours else f"{self.core_hours:.2f} core-hours"
        lines = [
            f"From its start, the study will take about {duration(self.estimated_seconds)}, with "
            f"{counted(self.runs_at_once, 'run')} at once.",
            f"It uses {used}, and up to {byte_size(self.disk_bytes)} of disk.",
            "For its cost in money, set resources.price_per_hour."
            if self.usd is None
            else f"It costs {dollars(self.usd)}.",
        ]
        return "\n".join([*lines, *self.guesses])


def estimate_study(study: StudyPlanner, workspace: Workspace) -> Estimate:
    """Probe each search, and ask the cost model for the work remaining of searches that have not begun."""
    guesses: list[str] = []
    plan, shape, slots = _plan_on_hardware(study, guesses)
    inputs = study_inputs(study, [], workspace.data_cache)
    with ModelFinder(workspace, study.file.folder) as finder:
        definitions = wanted_definitions([], plan, inputs, Parents(finder.checkpoint, guesses.append))

    costs, device = CostModel(shape, plan.resources), plan.resources.device_for(shape.gpus)
    backlogs, disk_bytes = [], _DATABASES_BYTES
    for search, definition in zip(plan.searches, definitions, strict=True):
        search_inputs = inputs[search.dataset]
        probe = costs.probes[definition.label] = probe_run_cost(search, definition, search_inputs, shape, device)
        backlog = backlog_at_start(definition, search, search_inputs.dataset)
        backlogs.append(backlog)
        disk_bytes += _peak_disk_bytes(search, probe.checkpoint_bytes, backlog.new_finals, slots)
        disk_bytes += sum(map(len, search_inputs.resources.values()))
    if any(probe.is_guess for probe in costs.probes.values()):
        guesses.append(
            f"There is no GPU here, so one is guessed to be {GUESSED_GPU_SPEED_UP} times as fast as {shape.cpus:g} of "
            "these cores. For a measured figure, run this command on a machine with that GPU."
        )

    cost = costs.remaining(backlogs, slots)
    assert cost is not None, "Every search has had a probe."
    return Estimate(
        estimated_seconds=round(STARTING_SECONDS + cost.seconds + CLOSING_SECONDS, 1),
        runs_at_once=slots,
        core_hours=round(cost.core_hours, 4),
        gpu_hours=round(cost.gpu_hours, 4),
        disk_bytes=disk_bytes,
        usd=round(cost.usd, 4) if has_price(plan) else None,
        guesses=guesses,
    )


def _plan_on_hardware(study: StudyPlanner, guesses: list[str]) -> tuple[Plan, Shape, int]:
    """Return the study's plan, what each run reserves, and how many run at once. Add any assumptions to `guesses`."""
    capacity = local_capacity()
    profile, _ = choose_profile(study.request.profile, capacity)
    plan = study.plan(profile)
    try:
        shape = trial_shape(plan, capacity)
    except InputError:  # it is meant for another machine
        capacity = Capacity("another machine", NodeKind(max(8, plan.resources.cpus), int(plan.uses_gpu)))
        shape = trial_shape(plan, capacity)
        guesses.append(f"This machine cannot run it, so one with {capacity.head.cpus:g} cores is assumed.")
    if os.environ.get("RAY_ADDRESS", "local") != "local":
        guesses.append("The cluster's nodes are guessed to be as fast as this machine, and its size is not known.")
    slots = capacity.slots(shape)
    return plan, shape, min(slots, plan.resources.max_concurrent_trials or slots)


def _peak_disk_bytes(search: SearchPlan, checkpoint_bytes: int, seeds: int, slots: int) -> int:
    """Return the most disk that a search uses at once, which is either during its trials or in its final stage."""
    state_bytes = _STATE_PER_WEIGHT * checkpoint_bytes
    resumable_bytes = checkpoint_bytes + state_bytes
    paused = most_paused_trials(resumable_bytes) if search.search.pruner == "pause" else 0
    during_trials = min(search.trials, slots + paused) * resumable_bytes

    final_checkpoints = 2 * seeds if search.final.ensemble else seeds
    mlflow_copies = final_checkpoints + 2  # it also has the winner and the registered model
    checkpoints = min(search.trials, search.search.keep_checkpoints) + final_checkpoints + mlflow_copies
    during_finals = checkpoints * checkpoint_bytes + min(slots, seeds) * state_bytes
    return max(during_trials, during_finals) + (search.trials + seeds) * _RECORD_BYTES_PER_RUN
