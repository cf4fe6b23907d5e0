"""What one run of a search costs, from timing a few steps on this machine."""

import math
from dataclasses import dataclass, replace

from orchestrator.cluster.capacity import Shape
from orchestrator.execution.staging import data_for
from orchestrator.store.definition import Definition
from orchestrator.study.inputs import Inputs
from orchestrator.study.plan import SearchPlan, trial_config
from orchestrator.study.space import middle_point
from semparse_core.data.lineage import Lineage

GUESSED_GPU_SPEED_UP = 10  # over the cores that a run has here
_STATE_FOR_EACH_WEIGHT = 3  # Adam keeps two more numbers


@dataclass(frozen=True)
class RunCost:
    trial_seconds: float
    final_seconds: float
    checkpoint_bytes: int = 0
    trial_usd: float = 0.0  # paid to an endpoint
    final_usd: float = 0.0
    is_guess: bool = False  # it is for a GPU, and was timed on a CPU

    @property
    def state_bytes(self) -> int:
        return _STATE_FOR_EACH_WEIGHT * self.checkpoint_bytes


def timed_cost(plan: SearchPlan, definition: Definition, inputs: Inputs, shape: Shape, device: str) -> RunCost:
    """Of the middle of the space. A warm start is timed without its parent, whose shape it shares."""
    import torch

    from semparse_core.runs.pace import measure_pace
    from semparse_core.runs.pace_process import measure_pace_on_gpu

    config = trial_config(plan.settings, middle_point(plan.space))
    if config.model.parent_model:
        config = config.model_copy(update={"model": config.model.model_copy(update={"start_from": None})})
    parts = data_for(definition, inputs.dataset, Lineage())
    data = inputs.trial_data([replace(example, fold=None) for example in parts.train])
    threads, is_guess = math.ceil(shape.cpus), False
    if device == "cuda" and config.uses_gpu:
        pace, timed_on = measure_pace_on_gpu(config, data, parts.dev, threads)
        is_guess = timed_on != device
    else:
        threads_before = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            pace = measure_pace(config, data, parts.dev, "cpu")
        finally:
            torch.set_num_threads(threads_before)

    training, speed_up = config.training, GUESSED_GPU_SPEED_UP if is_guess else 1
    train_seconds = training.max_epochs * pace.epoch_seconds / speed_up
    dev_questions = len(parts.dev) * math.ceil(training.max_epochs / training.eval_every)
    final_questions = sum(map(len, inputs.dataset.tests.values())) + dev_questions * definition.final_has_dev
    folds = plan.search.folds or 1
    # A fold lacks some of the user's examples, but has as many synthetic ones.
    fold_share = 1 if folds == 1 or training.synthetic_pairs else (folds - 1) / folds
    final_examples = len(parts.final_train) + len(inputs.dataset.dev) * plan.final.train_on_dev
    return RunCost(
        folds * (pace.start_seconds + fold_share * train_seconds) + dev_questions * pace.question_seconds / speed_up,
        pace.start_seconds
        + train_seconds * final_examples / len(parts.train)
        + final_questions * pace.question_seconds / speed_up,
        pace.checkpoint_bytes,
        dev_questions * pace.question_usd,
        final_questions * pace.question_usd,
        is_guess,
    )
