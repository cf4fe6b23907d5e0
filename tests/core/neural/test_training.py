import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from semparse_core import Task
from semparse_core.base.config import TrainingConfig
from semparse_core.families.recurrent.config import DongLapataTraining
from semparse_core.neural.batching import IGNORED, bucketed_batches, pack_batch
from semparse_core.neural.network import disagreement
from semparse_core.neural.optimiser import FlatOptimiser, learning_rate
from semparse_core.neural.static_batches import StaticBatches
from tests.support.toy import EXAMPLES, toy_config

CPU = torch.device("cpu")


@given(st.lists(st.integers(1, 50), min_size=1, max_size=200), st.integers(1, 40), st.integers(1, 9))
def test_an_epoch_holds_each_example_once_in_the_planned_number_of_steps(lengths, batch_size, pool):
    batches = bucketed_batches(lengths, batch_size, pool)
    assert sorted(row for batch in batches for row in batch) == list(range(len(lengths)))
    assert max(map(len, batches)) <= batch_size
    assert len(batches) == -(-len(lengths) // batch_size)


def test_bucketing_puts_like_lengths_together():
    lengths = [5, 50] * 16
    assert all(len({lengths[row] for row in batch}) == 1 for batch in bucketed_batches(lengths, 8, 4))


@pytest.mark.parametrize(("decay", "late"), [("linear", 21 / 90), ("inverse_sqrt", (10 / 80) ** 0.5), ("none", 1)])
def test_warm_up_and_decay(decay, late):
    config = TrainingConfig(learning_rate=1.0, warmup_steps=10, decay=decay)
    assert [learning_rate(config, step, 100) for step in (5, 10, 80)] == pytest.approx([0.5, 1, late])


def test_exponential_decay_steps_down_after_each_epoch_from_the_given_one():
    settings = {"learning_rate": 1.0, "warmup_steps": 0, "decay": "exponential", "decay_rate": 0.5, "max_epochs": 7}
    at_once, later = TrainingConfig(**settings), DongLapataTraining(**settings)
    assert [learning_rate(at_once, step, 14) for step in range(1, 7)] == [1, 1, 0.5, 0.5, 0.25, 0.25]
    assert [learning_rate(later, step, 14) for step in range(9, 15)] == [1, 1, 0.5, 0.5, 0.25, 0.25]


def test_the_flat_rmsprop_equals_torchs():
    ours, theirs = (torch.nn.Linear(4, 3) for _ in range(2))
    theirs.load_state_dict(ours.state_dict())
    optimiser = FlatOptimiser(ours, TrainingConfig(optimiser="rmsprop"))
    optimiser.rate.fill_(0.01)
    reference = torch.optim.RMSprop(theirs.parameters(), lr=0.01, alpha=0.95)
    for inputs in torch.randn(5, 8, 4, generator=torch.Generator().manual_seed(0)):
        optimiser.step(ours(inputs).square().sum())
        reference.zero_grad()
        theirs(inputs).square().sum().backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_flat_optimiser_equals_clipped_adamw():
    torch.manual_seed(0)
    ours, theirs = (torch.nn.Linear(4, 3) for _ in range(2))
    theirs.load_state_dict(ours.state_dict())
    optimiser = FlatOptimiser(ours, TrainingConfig(weight_decay=0.1))
    optimiser.rate.fill_(0.01)
    reference = torch.optim.AdamW(theirs.parameters(), lr=0.01, betas=(0.9, 0.98), weight_decay=0.1)
    for scale in (100, 0.01, 3, 0.1):
        inputs = torch.randn(5, 4)
        optimiser.step(scale * ours(inputs).square().mean())
        reference.zero_grad()
        (scale * theirs(inputs).square().mean()).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


@pytest.mark.parametrize(("copy", "consistency"), [(False, 0.0), (True, 0.0), (True, 0.5)])
def test_fixed_shape_batches_give_the_loss_and_gradients_of_packed_ones(copy, consistency):
    config = toy_config({"dropout": 0.0, "copy": copy})
    learner = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")
    network, codec, copies, batches = learner.network, learner.codec, 2 if consistency else 1, []
    encoded = [(codec.encode_question(question), codec.encode_form(form)) for question, form in EXAMPLES[:13]]
    StaticBatches(16, CPU).run(encoded, copies, batches.append)
    assert batches[0].packing.mask.shape == (16 * copies, 24)
    assert (batches[0].gold != IGNORED).sum() == copies * sum(len(form) for _, form in encoded)

    padded, packed = (network.loss(one, 0.1, consistency) for one in (batches[0], pack_batch(encoded * copies, CPU)))
    torch.testing.assert_close(padded, packed)
    gradients = (torch.autograd.grad(loss, list(network.parameters())) for loss in (padded, packed))
    torch.testing.assert_close(*gradients, atol=2e-3, rtol=1e-3)


def test_padding_adds_no_disagreement():
    log_probabilities, gold = torch.randn(6, 4).log_softmax(dim=1), torch.tensor([2, 3, IGNORED] * 2)
    real = gold != IGNORED
    assert disagreement(log_probabilities, gold) == disagreement(log_probabilities[real], gold[real]) > 0


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_a_fixed_shape_step_never_reads_a_value_back_from_the_device(precision):
    """Meta tensors have no values, so anything that would make a GPU wait, or break a capture, raises."""
    config = toy_config({"copy": True, "word_dropout": 0.1})
    learner = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")
    encoded = [
        (learner.codec.encode_question(question), learner.codec.encode_form(form)) for question, form in EXAMPLES
    ]
    network, losses = learner.network.to("meta", getattr(torch, precision)), []
    static = StaticBatches(16, torch.device("meta"))
    static.run(encoded[:16], 2, lambda batch: losses.append(network.loss(batch, 0.1, 0.5)))
    assert all(gradient.is_meta for gradient in torch.autograd.grad(losses[0], list(network.parameters())))


def test_a_step_avoids_what_cuda_does_badly(monkeypatch):
    """On CUDA, torch.dot refuses over 2**31 elements, and cuDNN's attention builds a plan for each new shape."""
    config, dot, calls = toy_config(), torch.dot, []
    expected = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu").train_epoch()

    def watched_dot(one, other):
        calls.append((len(one), torch.backends.cuda.cudnn_sdp_enabled()))
        return dot(one, other)

    monkeypatch.setattr("semparse_core.neural.optimiser._LONGEST_DOT", 1000)
    monkeypatch.setattr(torch, "dot", watched_dot)
    assert config.model.learner(Task(EXAMPLES), config.training, 0, "cpu").train_epoch() == pytest.approx(
        expected, rel=1e-3
    )
    assert max(calls) == (1000, False) and torch.backends.cuda.cudnn_sdp_enabled()
