"""Training speed beside Marian, and as a share of what the matrix products alone would take."""

import os
import subprocess
import sys
from functools import partial
from itertools import product

import torch

from semparse_core.data.codec import Codec
from semparse_core.data.examples import pairs
from semparse_core.data.notation import learn_notation
from semparse_core.families.transformer.with_kernels import KernelTransformer
from semparse_core.neural.batching import pack_batch
from semparse_core.neural.kernels import bindings
from semparse_core.neural.trainer import Trainer
from tests.benchmarks.measuring import BATCH_SIZE, compiling_seconds, corpus, medians_in_turns, seconds, shape

TRIAL_EPOCHS = {"geo_query_split": 70, "atis": 24}  # as in the built-in cpu profiles
_BATCHES, _ROUNDS = 2, 7
_WIDTHS = (64, 96, 128, 256)
# Our compiler, torch's own kernels, MKL and oneDNN.
_HELD_TO_AVX2 = {
    "CC": f"{os.environ.get('CC', 'cc')} -mno-avx512f",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}


def sorted_batches(examples, codec):
    """Sorted over the whole data set, which leaves the peer the least padding possible."""
    ordered = sorted(
        examples, key=lambda pair: (len(codec.encode_form(pair[1])), len(codec.encode_question(pair[0]).ids))
    )
    return [ordered[start : start + BATCH_SIZE] for start in range(0, len(ordered), BATCH_SIZE)]


def workload(name):
    """The codec, and whole batches from evenly spaced places in the order of length."""
    examples = pairs(corpus(name).train)
    codec = Codec.learn(examples, learn_notation(examples, "lambda"))
    batches = sorted_batches(examples, codec)[:-1]
    return codec, [batches[(2 * part + 1) * len(batches) // (2 * _BATCHES)] for part in range(_BATCHES)]


def our_epoch(config, codec, batches, device="cpu"):
    """Through the real trainer, so our time includes making the batches."""
    encoded = [
        (codec.encode_question(question), codec.encode_form(form)) for batch in batches for question, form in batch
    ]
    network = KernelTransformer(config.model, codec).to(device)
    return Trainer(network, encoded, config.training, torch.device(device)).train_epoch


def products_alone(config, codec, batches):
    """A function that does as many multiplications as the linear layers need, in one large, ideal shape.

    It takes the faster of torch's product and ours.
    """
    width, blocks = config.model.width, config.model.blocks
    source = sum(len(codec.encode_question(question).ids) for batch in batches for question, _ in batch)
    target = sum(len(codec.encode_form(form)) for batch in batches for _, form in batch)
    needed = 3 * (14 * blocks * width**2 * (source + target) + width * codec.target_size * target)
    left, right = torch.randn(512, 512), torch.randn(512, 512)
    multiply = min(
        torch.mm,
        lambda left, right: bindings.Linear.apply(left, right, None),
        key=lambda one: min(seconds(partial(one, left, right)) for _ in range(20)),
    )

    def work():
        for _ in range(round(needed / 512**3)):
            multiply(left, right)

    return work


def check_equal_losses(width, codec, batch):
    from tests.benchmarks.marian import marian_loss

    config = shape(width, dropout=0.0)
    network = KernelTransformer(config.model, codec)
    encoded = [(codec.encode_question(question), codec.encode_form(form)) for question, form in batch]
    ours = network.loss(pack_batch(encoded, torch.device("cpu")), config.training.label_smoothing)
    torch.testing.assert_close(ours, marian_loss(config, codec, network.state_dict(), batch), rtol=1e-4, atol=0)


def worst_ratios():
    """Against Marian, and at width 64 against the limit."""
    from tests.benchmarks.marian import marian_epoch

    print(f"compiling the kernels: {compiling_seconds():.2f} s, spread over one trial below")
    ratios, narrow = [], []
    for name, width in product(TRIAL_EPOCHS, _WIDTHS):
        config, (codec, batches) = shape(width), workload(name)
        check_equal_losses(width, codec, batches[0][:8])
        contestants = [make(config, codec, batches) for make in (our_epoch, marian_epoch, products_alone)]
        contestants.append(our_epoch(shape(width, precision="bfloat16"), codec, batches))
        per_epoch = len(corpus(name).train) / (_BATCHES * BATCH_SIZE)
        ours, peer, floor, rounded = (time * per_epoch for time in medians_in_turns(contestants, _ROUNDS))
        ours, rounded = (time + compiling_seconds() / TRIAL_EPOCHS[name] for time in (ours, rounded))
        ratios.append(peer / ours)
        narrow += [floor / ours] * (width == 64)
        print(
            f"train {name} width {width}: ours {ours:.2f} s an epoch ({rounded:.2f} in bfloat16), "
            f"transformers {peer:.2f} s, ratio {ratios[-1]:.2f}; "
            f"share of the matrix-multiply limit {floor / ours:.0%} against {floor / peer:.0%}"
        )
    return min(ratios), min(narrow)


def run():
    return dict(zip(("train_vs_transformers", "narrow_vs_limit"), worst_ratios(), strict=True))


def run_avx2():
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        print("AVX2 is not measured on its own: this processor has no AVX-512 to go without")
        return {}
    command = [sys.executable, "-m", "tests.benchmarks.training"]
    *lines, ratio = subprocess.check_output(command, env=os.environ | _HELD_TO_AVX2, text=True).splitlines()
    print(*(f"AVX2: {line}" for line in lines), sep="\n")
    return {"train_avx2_vs_transformers": float(ratio)}


if __name__ == "__main__":
    torch.set_num_threads(1)
    assert torch.backends.cpu.get_cpu_capability() == "AVX2"
    print(worst_ratios()[0])
