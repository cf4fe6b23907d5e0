"""`orch study check --estimate`: what a study will take, from timing a few steps of each search."""

import os

from pydantic import BaseModel

from orchestrator.api.models import ModelFinder
from orchestrator.cluster.capacity import Capacity, NodeKind, choose_profile, local_capacity, trial_shape
from orchestrator.cost.budget import CLOSING_SECONDS, STARTING_SECONDS, slot_rates
from orchestrator.cost.timing import GUESSED_GPU_SPEED_UP, RunCost, timed_cost
from orchestrator.cost.work_left import planned_work, seconds_for, slot_seconds_held
from orchestrator.execution.placement import most_slots_of_a_run
from orchestrator.formatting import byte_size, counted, dollars, duration
from orchestrator.search.definitions import study_inputs, wanted_definitions
from orchestrator.search.parents import Parents
from orchestrator.search.pausing import most_paused
from orchestrator.study.plan import SearchPlan
from orchestrator.study.planner import StudyPlanner
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError

_LEDGER_AND_MLFLOW_BYTES, _BYTES_FOR_EACH_RUN = 1_200_000, 40_000


class Estimate(BaseModel):
    """Its fields are the keys of the JSON."""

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
    capacity, guesses = local_capacity(), []
    plan = study.plan(choose_profile(study.request.profile, capacity)[0])
    try:
        shape = trial_shape(plan, capacity)
    except InputError:  # it is meant for another machine
        capacity = Capacity("another machine", NodeKind(max(8, plan.resources.cpus), int(plan.uses_gpu)))
        shape = trial_shape(plan, capacity)
        guesses.append(f"This machine cannot run it, so one with {capacity.head.cpus:g} cores is assumed.")
    if os.environ.get("RAY_ADDRESS", "local") != "local":
        guesses.append("The cluster's nodes are guessed to be as fast as this machine, and its size is not known.")
    slots = min(capacity.slots(shape), plan.resources.max_concurrent_trials or capacity.slots(shape))
    inputs, device = study_inputs(study, [], workspace.data_cache), plan.resources.device_for(shape.gpus)
    with ModelFinder(workspace, study.file.folder) as finder:
        definitions = wanted_definitions([], plan, inputs, Parents(finder.checkpoint, guesses.append))
    works, disk, is_guess = [], _LEDGER_AND_MLFLOW_BYTES, False
    for search, definition in zip(plan.searches, definitions, strict=True):
        own = inputs[search.dataset]
        cost, seeds = timed_cost(search, definition, own, shape, device), search.seeds_for(own.dataset)
        works.append(planned_work(search, definition, cost, seeds))
        disk += _disk_bytes(search, cost, seeds, slots) + sum(map(len, own.resources.values()))
        is_guess |= cost.is_guess
    if is_guess:
        guesses.append(
            f"There is no GPU here, so one is guessed to be {GUESSED_GPU_SPEED_UP} times as fast as {shape.cpus:g} of "
            "these cores. For a measured figure, run this command on a machine with that GPU."
        )
    slot_seconds = slot_seconds_held(works, slots, most_slots_of_a_run(shape, plan.resources))
    rates = slot_rates(shape, plan.resources)
    has_price = rates["usd"] or any(search.first_config.model.has_price for search in plan.searches)
    return Estimate(
        estimated_seconds=round(STARTING_SECONDS + seconds_for(works, slots) + CLOSING_SECONDS, 1),
        runs_at_once=slots,
        core_hours=round(sum(work.slot_seconds for work in works) * shape.cpus / 3600, 4),
        gpu_hours=round(slot_seconds * rates["gpu_hours"], 4),
        disk_bytes=disk,
        usd=round(slot_seconds * rates["usd"] + sum(work.usd for work in works), 4) if has_price else None,
        guesses=guesses,
    )


def _disk_bytes(search: SearchPlan, cost: RunCost, seeds: int, slots: int) -> int:
    """At its fullest. MLflow has a copy of the winner, of each final seed, and of the registered model."""
    resumable = cost.checkpoint_bytes + cost.state_bytes
    unfinished = min(search.trials, slots + most_paused(resumable) * (search.search.pruner == "pause"))
    finals = seeds * (2 if search.final.ensemble else 1)
    kept = min(search.trials, search.search.keep_checkpoints) + 2 * finals + 2
    weights = max(unfinished * resumable, kept * cost.checkpoint_bytes + min(slots, seeds) * cost.state_bytes)
    return weights + (search.trials + seeds) * _BYTES_FOR_EACH_RUN
