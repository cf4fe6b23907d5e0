"""Seeds the cost model: times a few steps of a search on this machine, and scales them up to whole runs."""

import math
from dataclasses import replace

from orchestrator.cluster.capacity import Shape
from orchestrator.cost.model import RunCost
from orchestrator.search.definitions import data_for
from orchestrator.store.definition import Definition
from orchestrator.study.inputs import Inputs
from orchestrator.study.plan import SearchPlan, trial_config
from orchestrator.study.space import middle_point
from semparse_core.data.lineage import Lineage

GUESSED_GPU_SPEED_UP = 10  # over the cores that a run has here


def probe_run_cost(plan: SearchPlan, definition: Definition, inputs: Inputs, shape: Shape, device: str) -> RunCost:
    """Return the cost of a run whose settings are in the middle of the search's space.

    A warm start is timed without its parent, whose shape it shares.
    """
    import torch

    from semparse_core.runs.pace import measure_pace
    from semparse_core.runs.pace_process import measure_pace_on_gpu

    config = trial_config(plan.settings, middle_point(plan.space, plan.conditions))
    if config.model.parent_model:
        config = config.model_copy(update={"model": config.model.model_copy(update={"start_from": None})})
    parts = data_for(definition, inputs.dataset, Lineage())
    data = inputs.trial_data([replace(example, fold=None) for example in parts.train])
    threads, is_guess = math.ceil(shape.cpus), False
    if device == "cuda" and config.uses_gpu:
        pace, timed_on = measure_pace_on_gpu(config, data, parts.dev, threads)
        is_guess = timed_on != device
    else:
        data.index_values()  # a worker does this once for all its runs
        threads_before = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            pace = measure_pace(config, data, parts.dev, "cpu")
        finally:
            torch.set_num_threads(threads_before)

    training, speed_up = config.training, GUESSED_GPU_SPEED_UP if is_guess else 1
    train_seconds = training.max_epochs * pace.epoch_seconds / speed_up
    question_seconds = pace.question_seconds / speed_up

    dev_questions = len(parts.dev) * math.ceil(training.max_epochs / training.eval_every)
    folds = plan.search.folds or 1
    # A fold lacks some of the user's examples, but has as many synthetic ones.
    fold_share = 1 if folds == 1 or training.synthetic_pairs else (folds - 1) / folds
    trial_seconds = folds * (pace.start_seconds + fold_share * train_seconds) + dev_questions * question_seconds

    test_questions = sum(map(len, inputs.dataset.tests.values()))
    final_questions = test_questions + (dev_questions if definition.final_has_dev else 0)
    final_examples = len(parts.final_train) + (len(inputs.dataset.dev) if plan.final.train_on_dev else 0)
    final_train_seconds = train_seconds * final_examples / len(parts.train)
    return RunCost(
        trial_seconds=trial_seconds,
        final_seconds=pace.start_seconds + final_train_seconds + final_questions * question_seconds,
        usd_per_question=pace.question_usd,
        checkpoint_bytes=pace.checkpoint_bytes,
        is_guess=is_guess,
    )
