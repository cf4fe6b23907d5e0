"""Checks the GPU path against the CPU's results, times it, measures its memory, and trains the paper's model.

    python -m tests.benchmarks.gpu [check] [families] [recipe] [time] [decode] [paper]

Needs semparse_core alone, and times Marian too where `transformers` is installed. Each result is printed and added to
--results as it comes, and one that fails does not stop the others.
"""

import argparse
import importlib.util
import io
import json
import sys
import traceback
from functools import partial
from itertools import product
from pathlib import Path

import torch

from semparse_core import Task
from semparse_core.base.config import DecodingConfig
from semparse_core.base.content import whole
from semparse_core.data.codec import END, Codec
from semparse_core.data.examples import pairs
from semparse_core.data.notation import learn_notation
from semparse_core.neural.batching import pack_batch
from semparse_core.neural.device_errors import require_device
from semparse_core.neural.hardware import describe_hardware
from semparse_core.parsing.rerankers.contract import RERANKERS
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.testing import saved_files
from tests.benchmarks.gpu_families import agrees_with_the_cpu
from tests.benchmarks.gpu_paper import PROFILES, train_papers_transformer
from tests.benchmarks.gpu_recipe import time_recipe
from tests.benchmarks.measuring import SCRATCH, corpus, medians_in_turns, seconds, shape
from tests.benchmarks.training import our_epoch, sorted_batches
from tests.support.families import VARIATIONS


def small_learner(examples, device, dropout=0.0, **training):
    model = {"width": 32, "blocks": 2, "heads": 4, "dropout": dropout, "copy": True}
    config = TrialConfig.model_validate(
        {"model": model, "training": {"learning_rate": 3e-3, "warmup_steps": 5, "max_epochs": 12, **training}}
    )
    return config, config.model.learner(Task(examples), config.training, 0, device)


def assert_close(got, expected, tolerance):
    torch.testing.assert_close(got, expected, rtol=tolerance, atol=tolerance, check_device=False)


def loss_and_gradients_agree(examples, device):
    results = []
    for where in (device, "cpu"):
        learner = small_learner(examples, where)[1]
        encoded = [(learner.codec.encode_question(q), learner.codec.encode_form(form)) for q, form in examples[:32]]
        loss = learner.network.loss(pack_batch(encoded, learner.device), 0.1) / 32
        results.append([loss, *torch.autograd.grad(loss, list(learner.network.parameters()))])
    assert_close(*results, 1e-3)


def graphed_training_follows_the_cpu(examples, device):
    """Every example is cut to one length and fits one batch, so that no shuffle can differ."""
    alike = [(question, " ".join(form.split()[:5])) for question, form in examples[:24]]
    reference = small_learner(alike, "cpu")[1]
    expected = [reference.train_epoch() for _ in range(12)]
    for execution, precision, tolerance in [
        ("eager", "float32", 0.01),
        ("graphed", "float32", 0.01),
        ("graphed", "bfloat16", 0.08),
    ]:
        learner = small_learner(alike, device, execution=execution, precision=precision)[1]
        assert_close([learner.train_epoch() for _ in range(12)], expected, tolerance)


def replays_draw_fresh_dropout_and_resume(examples, device):
    options = {"dropout": 0.3, "execution": "graphed", "learning_rate": 1e-12}
    learner = small_learner(examples[:1], device, **options)[1]
    assert len({round(learner.train_epoch(), 5) for _ in range(8)}) == 8
    snapshot, expected = io.BytesIO(whole(learner.snapshot())), learner.train_epoch()
    resumed = small_learner(examples[:1], device, **options)[1]
    resumed.restore(snapshot)
    assert_close(resumed.train_epoch(), expected, 1e-3)


def parses_agree(examples, device):
    config, learner = small_learner(examples[:90], "cpu", batch_size=8)
    for _ in range(12):
        learner.train_epoch()
    questions = [question for question, _ in examples[:64]]
    loaded = config.model.load(saved_files(learner).__getitem__, device)
    got, expected = (
        [found[0] for found in parser.parse(questions, DecodingConfig(), 1)] for parser in (loaded, learner)
    )
    assert [one.form for one in got] == [one.form for one in expected]
    assert_close([one.score for one in got], [one.score for one in expected], 1e-3)


CHECKS = [
    loss_and_gradients_agree,
    graphed_training_follows_the_cpu,
    replays_draw_fresh_dropout_and_resume,
    parses_agree,
]


def check(options):
    for one in CHECKS:
        yield one.__name__, partial(one, pairs(corpus("demo").train), options.device)


def families(options):
    for name in (*VARIATIONS, *RERANKERS):
        yield name, partial(agrees_with_the_cpu, name, options.device)


def recipe(options):
    for execution, runs in product(("eager", "graphed"), options.runs_per_card):
        yield f"{execution}, {runs} to a card", partial(time_recipe, options, execution, runs)


def time(options):
    yield f"width {options.width}", partial(time_papers_size, options)


def decode(options):
    yield f"width {options.width}", partial(measure_decoding, options)


def paper(options):
    changes = {key: json.loads(value) for key, value in (change.split("=") for change in options.set)}
    for seed in options.seeds:
        name = ", ".join([options.dataset, f"profile {options.profile}", *options.set, f"seed {seed}"])
        yield name, partial(train_papers_transformer, options.dataset, options.profile, seed, options.device, changes)


def time_papers_size(options):
    examples = pairs(corpus(options.dataset).train)
    codec = Codec.learn(examples, learn_notation(examples, "lambda"))
    batches = sorted_batches(examples, codec)
    configs = {way: shape(options.width, 0.4, precision="bfloat16", execution=way) for way in ("graphed", "eager")}
    epochs = {way: our_epoch(config, codec, batches, options.device) for way, config in configs.items()}
    if importlib.util.find_spec("transformers"):
        from tests.benchmarks.marian import marian_epoch

        epochs["transformers"] = marian_epoch(configs["eager"], codec, batches, options.device)
    # Warming up and capturing are charged to each, spread over the recipe's epochs.
    first = [medians_in_turns([epoch] * 4, rounds=1) for epoch in epochs.values()]
    steady = medians_in_turns(list(epochs.values()), rounds=5)
    times = {
        way: typical + max(0, sum(early) - 4 * typical) / options.epochs
        for way, typical, early in zip(epochs, steady, first, strict=True)
    }
    ratio = {"gpu_train_vs_transformers": times["transformers"] / times["graphed"]} if "transformers" in times else {}
    return {"seconds an epoch in bfloat16": times, **ratio}


def measure_decoding(options):
    """Decode a full batch with an untrained network, whose beams all run to the greatest length."""
    examples, config = pairs(corpus(options.dataset).train), shape(options.width)
    parser = config.model.load(
        saved_files(config.model.learner(Task(examples), config.training, 0, "cpu")).__getitem__, options.device
    )
    with torch.no_grad():
        parser.network.output.bias[END] = -100.0
    questions, decoding = [question for question, _ in examples[:128]], DecodingConfig(max_length=100)
    parser.parse(questions[:1], decoding, 1)
    if options.device != "cuda":
        return {"seconds": seconds(partial(parser.parse, questions, decoding, 1))}
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return {
        "seconds": seconds(partial(parser.parse, questions, decoding, 1)),
        "GiB of tensors": torch.cuda.max_memory_allocated() / 2**30,
        "GiB reserved": torch.cuda.max_memory_reserved() / 2**30,
    }


def run(options, parts):
    """Whether all went well."""
    is_well = True
    for part, name, work in ((own, *one) for own in parts for one in PARTS[own](options)):
        try:
            result = {"result": work() or "ok"}
        except Exception as error:
            traceback.print_exc()
            is_well, result = False, {"error": f"{type(error).__name__}: {error}"}
        line = json.dumps({"part": part, "name": name, **result}, default=str)
        print(line, flush=True)
        with options.results.open("a") as file:
            print(line, file=file)
    return is_well


PARTS = {"check": check, "families": families, "recipe": recipe, "time": time, "decode": decode, "paper": paper}

if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("parts", nargs="*", metavar="|".join(PARTS))
    arguments.add_argument("--dataset", default="geo_query_split", help="one of the paper's five, or demo")
    arguments.add_argument("--seeds", type=int, nargs="+", default=[1])
    arguments.add_argument("--profile", choices=PROFILES, default="gpu", help="of the study `paper`, for that part")
    arguments.add_argument("--set", nargs="+", default=[], metavar="KEY=JSON", help="changes to that profile")
    arguments.add_argument("--device", default="cuda", help="cpu tries the command itself, with a small --width")
    arguments.add_argument("--width", type=int, default=1024)
    arguments.add_argument("--epochs", type=int, default=720, help="over which `time` spreads the warm-up")
    arguments.add_argument("--runs-per-card", type=int, nargs="+", default=[1, 4, 8])
    arguments.add_argument("--results", type=Path, default=SCRATCH / "gpu.jsonl")
    chosen = arguments.parse_args()
    if chosen.device == "cuda" and not torch.cuda.is_available():
        sys.exit("This needs a CUDA device, and torch sees none.")
    require_device(chosen.device)  # as a worker does
    print(describe_hardware(chosen.device))
    chosen.results.parent.mkdir(parents=True, exist_ok=True)
    sys.exit(not run(chosen, chosen.parts or PARTS))
