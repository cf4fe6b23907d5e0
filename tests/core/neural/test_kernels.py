"""The compiled kernels against their torch twins."""

import copy
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from semparse_core.data.codec import END, Codec, EncodedQuestion
from semparse_core.data.notation import learn_notation
from semparse_core.families.transformer.family import TransformerFamily
from semparse_core.families.transformer.with_kernels import KernelTransformer
from semparse_core.neural.batching import pack_batch
from semparse_core.neural.kernels import bindings, library, spare_cores
from semparse_core.neural.kernels.blocks import Decoding
from semparse_core.neural.kernels.library import compiled_kernels
from semparse_core.neural.packing import Packing
from tests.support.toy import EXAMPLES

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
CODEC = Codec(list("abcdefg"), list("()cdefg"), 9, learn_notation(EXAMPLES, "lambda"))
CPU = torch.device("cpu")
transformers = st.builds(
    lambda heads, size, **rest: TransformerFamily(width=heads * size, heads=heads, blocks=2, dropout=0.0, **rest),
    heads=st.sampled_from([1, 2, 3, 18]),
    size=st.sampled_from([2, 4, 8, 16, 22]),
    feed_forward_ratio=st.integers(1, 3),
    norm=st.sampled_from(["pre", "post"]),
    positions=st.sampled_from(["absolute", "relative"]),
    copy=st.booleans(),
    tree_attention=st.booleans(),
)
lengths = st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=1, max_size=4)


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def random_batch(lengths):
    def ids(count):
        return torch.randint(2, 9, (count,)).tolist()

    return pack_batch([(EncodedQuestion([], ids(words), ids(words)), ids(tokens)) for words, tokens in lengths], CPU)


def random_transformer(config, codec=CODEC):
    torch.manual_seed(0)
    network = KernelTransformer(config, codec)
    for parameter in network.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)  # biases start at zero, which would hide them
    return network


def loss_and_gradient(network, batch):
    loss = network.loss(batch, 0.1)
    gradients = torch.autograd.grad(loss, list(network.parameters()))
    return [loss.double(), *(gradient.double() for gradient in gradients)]


class NearestKink(torch.overrides.TorchFunctionMode):
    """A ReLU's input within rounding of zero has one gradient in float32 and another in float64."""

    distance = float("inf")

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        if function is torch.nn.functional.relu:
            self.distance = min(self.distance, arguments[0].detach().abs().min().item())
        return function(*arguments, **(keywords or {}))


def assert_twins_agree(network, batch, tolerance=2e-3):
    """In float64 a network takes the torch path."""
    ours, twins = (loss_and_gradient(one, batch) for one in (network, copy.deepcopy(network).double()))
    for got, expected in zip(ours, twins, strict=True):
        assert (got - expected).norm() <= tolerance * expected.norm() + 1e-4


def test_they_compile():
    assert compiled_kernels() is not None


@settings(max_examples=60)
@given(st.tuples(*[st.sampled_from([1, 2, 5, 16, 33, 64, 96, 151, 600])] * 3), st.tuples(*[st.booleans()] * 4))
def test_products_of_any_shape_and_layout(shape, flags):
    (rows, depth, columns), (left_turned, right_turned, with_bias, bfloat16) = shape, flags
    # Sixteenths multiply exactly, in bfloat16 too.
    left, right, bias = (torch.randint(-8, 9, size) / 16 for size in [(rows, depth), (depth, columns), (columns,)])
    left, right = (
        one.T.contiguous().T if turned else one for one, turned in [(left, left_turned), (right, right_turned)]
    )
    got = bindings.product(left, right, bindings.Mode(bfloat16, 1 + rows % 2), bias if with_bias else None)
    assert torch.equal(got, left @ right + bias * with_bias)


@settings(max_examples=30)
@given(transformers, lengths)
def test_the_transformers_loss_and_gradients(config, lengths):
    network, batch = random_transformer(config), random_batch(lengths)
    with NearestKink() as kink:
        copy.deepcopy(network).double().loss(batch, 0.1)
    assume(kink.distance > 1e-6)
    assert_twins_agree(network, batch)


@pytest.mark.parametrize("copies", [False, True])
@pytest.mark.parametrize("tokens", [510, 1037])
def test_the_loss_among_many_tokens_at_each_step(copies, tokens):
    codec = replace(CODEC, target_tokens=list(map(str, range(tokens))))
    network = random_transformer(TransformerFamily(width=16, heads=2, blocks=1, dropout=0.0, copy=copies), codec)
    for lengths in ([(5, 9), (3, 2)], [(30, 40)] * 3, [(1, 1)]):
        assert_twins_agree(network, random_batch(lengths))
    assert network._spare_logits


def test_borrowed_cores_change_no_bit_of_the_result(threads, monkeypatch):
    config = TransformerFamily(width=64, heads=4, blocks=2, dropout=0.1, copy=True, tree_attention=True)
    results = []
    threads(1)
    for borrowed in (0, 1, 3):
        monkeypatch.setattr(spare_cores, "borrowed", borrowed)
        network = random_transformer(config)
        with bindings.on_spare_cores():
            assert bindings.current_mode().threads == 1 + borrowed
            results.append(loss_and_gradient(network, random_batch([(30, 40), (7, 90), (21, 33)])))
        assert bindings.current_mode().threads == 1
    assert all(torch.equal(one, other) for own in results[1:] for one, other in zip(results[0], own, strict=True))


def test_two_threads_and_bfloat16_agree_too(threads):
    network = random_transformer(TransformerFamily(width=64, heads=4, blocks=2, dropout=0.0))
    threads(2)
    assert_twins_agree(network, random_batch([(30, 40)] * 4))
    with bindings.bfloat16_products():
        assert_twins_agree(network, random_batch([(30, 40)] * 4), tolerance=0.15)


@settings(max_examples=15)
@given(transformers, lengths)
@torch.no_grad()
def test_decoding_from_the_cache(config, lengths):
    config = config.model_copy(update={"tree_attention": False})  # which decodes by torch
    network, questions = random_transformer(config).eval(), random_batch(lengths).questions
    states = [one.start_decoding(questions) for one in (network, copy.deepcopy(network).double())]
    assert type(states[0]) is not type(states[1])
    tokens = torch.full((len(lengths),), END)
    for step in range(35):
        ours, twin = (state.step(tokens).exp() for state in states)
        torch.testing.assert_close(ours, twin, atol=1e-4, rtol=1e-3)
        rows = torch.randint(len(tokens), (1 + step % 25,))
        tokens = torch.randint(1, 10, rows.shape)
        for state in states:
            state.reorder(rows)


def test_dropout_drops_its_share_afresh():
    torch.manual_seed(0)
    first, second = (bindings.dropout_mask(torch.empty(500, 64), 0.25) for _ in range(2))
    assert first.unique().tolist() == pytest.approx([0, 4 / 3])
    assert (first == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean().item() == pytest.approx(0.25**2, abs=0.01)
    assert ((first[1:] == 0) & (first[:-1] == 0)).float().mean().item() == pytest.approx(0.25**2, abs=0.01)


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_the_blocks_gradient_follows_their_dropout(norm):
    network = random_transformer(TransformerFamily(width=16, heads=2, blocks=1, dropout=0.4, norm=norm))
    batch, table = random_batch([(5, 7), (3, 4)]), network.source_embedding.table

    def loss(seed=0):
        torch.manual_seed(seed)
        return network.loss(batch, 0.0)

    (gradient,), before = torch.autograd.grad(loss(), table), loss().item()
    assert loss(seed=1).item() != before
    table.data += 1e-3 * gradient / gradient.norm()
    assert (loss().item() - before) / 1e-3 == pytest.approx(gradient.norm().item(), rel=0.05)


def product_of(**changed):
    inputs = {"left": torch.ones(3, 8), "right": torch.ones(8, 4), "bias": torch.ones(4)}
    return bindings.product(**inputs | changed, mode=bindings.current_mode())


def blocks_of(rows=5, source=(1, 3), rotations=None, decoding=False, weight=(8, 8), **changed):
    network = KernelTransformer(TransformerFamily(width=8, heads=2, blocks=1), CODEC)
    network.decoder[0].attention.out.weight.data = torch.ones(weight)
    blocks, source = replace(network.kernel_decoder, **changed), (torch.ones(4, 8), Packing.packed(source, CPU))
    if decoding:
        return Decoding(blocks, *source).step(torch.ones(rows, 8), torch.ones(rows, 8), None)
    return blocks.run((torch.ones(rows, 8),) * 2, Packing.packed([2, 3], CPU), rotations, 0.0, source)


@pytest.mark.parametrize(
    ("kernel", "wrong"),
    [
        (product_of, {"right": torch.ones(7, 4)}),
        (product_of, {"bias": torch.ones(3)}),
        (product_of, {"left": torch.ones(3, 8, dtype=torch.bfloat16)}),
        (product_of, {"left": torch.ones(3, 8, device="meta")}),
        (blocks_of, {"rows": 4}),
        (blocks_of, {"source": (1, 4)}),
        (blocks_of, {"source": (4,)}),
        (blocks_of, {"rotations": torch.ones(5, 4)}),
        (blocks_of, {"weight": (8, 4)}),
        (blocks_of, {"heads": 3}),
        (blocks_of, {"decoding": True}),
    ],
)
def test_no_kernel_takes_a_tensor_that_it_would_misread(kernel, wrong):
    kernel()
    with pytest.raises(ValueError, match="kernel"):
        kernel(**wrong)


def test_tensors_that_are_not_contiguous_give_the_same_result():
    inputs = {
        name: torch.randn(*shape, 2)[..., 0] for name, shape in [("left", (3, 8)), ("right", (8, 4)), ("bias", (4,))]
    }
    torch.testing.assert_close(product_of(**inputs), inputs["left"] @ inputs["right"] + inputs["bias"])


def test_a_build_is_kept_for_its_own_flags_and_a_damaged_one_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    compiler = ["cc", "-O0", "-shared", "-fPIC"]
    library._compile(compiler)
    (kept,) = tmp_path.glob("orch/*")
    size = kept.stat().st_size
    kept.write_bytes(b"cut short")
    library._compile(compiler)
    made = kept.stat()
    library._compile(compiler)
    library._compile([*compiler, "-DOTHER"])
    assert made.st_size == size and kept.stat().st_ino == made.st_ino and len(list(tmp_path.glob("orch/*"))) == 2


def test_training_works_without_a_compiler_and_says_so_once(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    program = (
        "from semparse_core import Task\n"
        "from tests.support.toy import *; from semparse_core.neural.hardware import describe_hardware\n"
        "config = toy_config(); learner = config.model.learner(Task(EXAMPLES), config.training, 0, 'cpu')\n"
        "losses = [learner.train_epoch() for _ in range(3)]\n"
        "print(describe_hardware('cpu')['kernels'], losses[2] < 0.8 * losses[0])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["torch", "True"]
    assert done.stderr.count("could not be built with no-such-compiler") == 1


@pytest.mark.parametrize(
    ("noexec", "used", "said"), [("tmp", "compiled", ""), ("cache", "compiled", ""), ("tmp cache", "torch", "noexec")]
)
def test_a_folder_that_may_run_no_code_is_passed_over_or_named(tmp_path, monkeypatch, noexec, used, said):
    if subprocess.run(["sh", "-c", "unshare --mount true"], capture_output=True).returncode:
        pytest.skip("needs the right to make a mount namespace")
    for variable, name in (("TMPDIR", "tmp"), ("XDG_CACHE_HOME", "cache")):
        (tmp_path / name).mkdir()
        monkeypatch.setenv(variable, str(tmp_path / name))
    program = (
        "from semparse_core.neural.kernels import library; library._FLAGS[0] = '-O0';"
        "print('compiled' if library.compiled_kernels() else 'torch')"
    )
    mounts = "".join(f"mount -t tmpfs -o noexec none {tmp_path / name} && " for name in noexec.split())
    command = ["unshare", "--mount", "sh", "-c", mounts + '"$@"', "sh", sys.executable, "-c", program]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.strip() == used
    assert said in done.stderr and "Install a C compiler" not in done.stderr
