"""Times the gpu profile of `geo_query`, alone and with several runs to a card, each in a process of its own."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean

import torch

from semparse_core import Task
from semparse_core.data.examples import pairs
from semparse_core.parsing.trial_config import TrialConfig
from tests.benchmarks.measuring import corpus, seconds

# A test holds this to the study file, which cannot be read without the orchestrator's packages.
RECIPE = {
    "model": {
        **{"width": 128, "feed_forward_ratio": 2, "norm": "pre", "copy": True, "grammar": True, "word_dropout": 0.05},
        **{"blocks": 6, "heads": 4, "dropout": 0.1},
    },
    "training": {
        **{"learning_rate": 1.2e-3, "batch_size": 32, "precision": "tf32", "consistency": 0.5},
        **{"recombine_words": 0.5, "recombine_phrases": 0.1},
    },
}
_WARM_UP, _TIMED = 3, 4  # epochs


def time_recipe(options, execution, runs):
    examples, context = pairs(corpus(options.dataset).train), multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(runs, context) as processes:
        barrier = manager.Barrier(runs, timeout=300)
        started = [processes.submit(one_run, examples, options.device, execution, barrier) for _ in range(runs)]
        results = [one.result() for one in started]
    means = {name: fmean(result[name] for result in results) for name in results[0]}
    return {**means, "epochs a second on the card": runs / means["seconds an epoch"]}


def one_run(examples, device, execution, barrier):
    torch.set_num_threads(1)
    try:
        config = TrialConfig.model_validate(RECIPE | {"training": RECIPE["training"] | {"execution": execution}})
        learner = config.model.learner(Task(examples), config.training, 0, device)
        warming = seconds(lambda: [learner.train_epoch() for _ in range(_WARM_UP)])
    except BaseException:
        barrier.abort()
        raise
    barrier.wait()
    each = seconds(lambda: [learner.train_epoch() for _ in range(_TIMED)]) / _TIMED
    result = {"seconds an epoch": each, "seconds to warm up": warming - _WARM_UP * each}
    if device == "cuda":
        free, total = torch.cuda.mem_get_info()
        result |= {
            "GiB of a run's tensors": torch.cuda.max_memory_reserved() / 2**30,
            "GiB of the card": (total - free) / 2**30,
        }
    barrier.wait()  # so that none is timed after its neighbours have left
    return result
