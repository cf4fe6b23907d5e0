"""The GPU path: on a GPU where there is one, and otherwise as far as a CPU can follow it."""

import io
import json
from itertools import accumulate
from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import semparse_core
from semparse_core import Task
from semparse_core.base.content import whole
from semparse_core.base.errors import OutOfMemory
from semparse_core.families import sequence
from semparse_core.neural import device_errors
from semparse_core.neural.batching import pack_questions
from semparse_core.neural.network import Network
from semparse_core.testing import saved_files
from tests.benchmarks import gpu
from tests.support.families import VARIATIONS, variation
from tests.support.second_device import SECOND, SecondDevice, on_second
from tests.support.toy import EXAMPLES, SAMPLE_CHECKPOINT, toy_config

QUESTIONS = [question for question, _ in EXAMPLES]


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("check", gpu.CHECKS)
def test_cuda_agrees_with_the_cpu(check):
    check(EXAMPLES, "cuda")


@pytest.mark.parametrize("name", VARIATIONS)
def test_every_family_keeps_its_tensors_on_the_device_that_it_was_given(name, tmp_path):
    config = variation(name, tmp_path)
    decoding = config.decoding.model_copy(update={"max_length": 8})
    with SecondDevice():
        learner = config.model.learner(Task(EXAMPLES[:18]), config.training, 0, SECOND)
        learner.train_epoch()
        learner.restore(io.BytesIO(whole(learner.snapshot())))
        learner.train_epoch()
        loaded = config.model.load(saved_files(learner).__getitem__, SECOND)
        parses = learner.joined([loaded]).parse(QUESTIONS[:3], decoding, 2)
    assert len(parses) == 3
    assert all(on_second(weights) for parser in (learner, loaded) for weights in parser.network.parameters())


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(3),
        lambda there: torch.cat([there, torch.arange(3)]),
        lambda there: torch.ones(3)[there.long()],
        lambda there: there.masked_fill(torch.ones(3, dtype=torch.bool), 0),
        lambda there: there.new_zeros(3).__setitem__(slice(None), torch.ones(3)),
        lambda there: torch.nn.Linear(3, 3)(there),
        lambda there: there.cpu() * there,
        lambda there: (2 * there).numpy(),
    ],
)
def test_the_second_device_catches_a_tensor_left_behind(mistake):
    mistake(torch.ones(3))
    with SecondDevice(), pytest.raises((RuntimeError, TypeError), match="device"):
        mistake(torch.ones(3).to(SECOND))


@pytest.mark.skipif(torch.version.cuda is not None, reason="needs a CPU build of torch")
def test_a_cpu_build_that_is_asked_for_cuda_says_so():
    with pytest.raises(semparse_core.InputError, match="is a CPU build"):
        semparse_core.load_parser(SAMPLE_CHECKPOINT, device="cuda")


@pytest.mark.parametrize(
    ("message", "said"),
    [
        # From c10/cuda/CUDAFunctions.cpp in torch, and cudaErrorNoKernelImageForDevice in CUDA's runtime.
        ("The NVIDIA driver on your system is too old (found version 12040).", "needs driver 580 or newer"),
        ("Found no NVIDIA driver on your system.", "no NVIDIA driver"),
        ("CUDA error: no kernel image is available for execution on the device", "no code for this card"),
    ],
)
def test_a_build_that_does_not_fit_the_node_is_explained(message, said):
    assert said in device_errors.mismatch(message, "2.13.0", "13.0")
    assert device_errors.mismatch("CUDA error: uncorrectable ECC error encountered", "2.13.0", "13.0") is None


def exhaust_memory():
    torch.empty(2**50)


def test_decoding_shrinks_its_batch_until_it_fits(monkeypatch):
    parser, search, fitting = semparse_core.load_parser(SAMPLE_CHECKPOINT), sequence.beam_search, [20]
    expected, refused = [found[0].form for found in parser.parse(QUESTIONS)], []

    def in_little_memory(state, questions, **options):
        if questions > fitting[0]:
            refused.append(questions)
            exhaust_memory()
        return search(state, questions, **options)

    monkeypatch.setattr(sequence, "beam_search", in_little_memory)
    for _ in range(2):
        assert [found[0].form for found in parser.parse(QUESTIONS)] == expected
    assert refused == [90, 45, 22], "it remembers what fitted"
    fitting[0] = 0
    with pytest.raises(OutOfMemory, match=r"lower decoding\.beam_size"):
        parser.parse(QUESTIONS)


def test_running_out_of_memory_in_loading_is_not_blamed_on_the_checkpoint(monkeypatch):
    monkeypatch.setattr(Network, "load_weights", lambda *_: exhaust_memory())
    with pytest.raises(semparse_core.InputError, match=r"out of memory in loading .* not at fault"):
        semparse_core.load_parser(SAMPLE_CHECKPOINT)


def test_tf32_is_on_for_training_steps_alone():
    config, seen, before = toy_config(training={"precision": "tf32"}), set(), torch.backends.cuda.matmul.fp32_precision
    learner = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")
    learner.network.target_embedding.register_forward_hook(
        lambda *_: seen.add(torch.backends.cuda.matmul.fp32_precision)
    )
    learner.train_epoch()
    assert seen == {"tf32"} and torch.backends.cuda.matmul.fp32_precision == before != "tf32"


def test_the_benchmark_writes_each_result_and_goes_on_after_a_failure(tmp_path, monkeypatch):
    options = SimpleNamespace(device="cpu", results=tmp_path / "results.jsonl")
    names = ["no such family", "copying", "asn", "induced_grammar", "right_to_left"]
    monkeypatch.setattr(gpu, "VARIATIONS", names)
    monkeypatch.setattr(gpu, "RERANKERS", [])
    assert not gpu.run(options, ["families"])
    written = [json.loads(line) for line in options.results.read_text().splitlines()]
    assert [(one["name"], one.get("result")) for one in written] == list(zip(names, [None, *["ok"] * 4], strict=True))


class NewStorages(TorchDispatchMode):
    """Notes the size in bytes of each block of memory that an operation allocates."""

    def __init__(self):
        super().__init__()
        self.sizes = []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        result = operation(*arguments, **(keywords or {}))
        if isinstance(result, torch.Tensor) and not operation.is_view and not operation._schema.is_mutable:
            self.sizes.append(result.untyped_storage().nbytes())
        return result


def test_decoding_asks_for_few_sizes_of_memory():
    """CUDA's allocator keeps each block for later requests that fit in it (c10/cuda/CUDACachingAllocator.cpp)."""
    config = toy_config({"width": 64, "blocks": 1})
    learner = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")
    network, steps = learner.network.double().eval(), 100  # in float64 it decodes as it does on a GPU
    questions = pack_questions([learner.codec.encode_question(question) for question in QUESTIONS[:20]], "cpu")
    with torch.no_grad(), NewStorages() as storages:
        state = network.start_decoding(questions)
        for _ in range(steps):
            state.step(torch.full((20,), 3))
            state.reorder(torch.arange(20).flip(0))
    whole_cache = 20 * steps * 2 * 64 * 8
    record_sizes = set(accumulate(storages.sizes, max))  # no earlier block could hold these
    assert whole_cache <= sum(record_sizes) < 3 * whole_cache
