"""A plug-in's optimiser, under orch's schedule, clipping, rate factors and snapshots."""

import copy
import io

import pytest
import torch
from pydantic import ValidationError

from semparse_core import InputError, Task, TransformerFamily, TrialConfig
from semparse_core.base.config import TrainingConfig
from semparse_core.base.content import whole
from semparse_core.base.errors import StateDoesNotFit
from semparse_core.neural.torch_optimiser import TorchOptimiser
from semparse_core.testing import saved_files
from tests.support.toy import EXAMPLES


def learner_with(build, **training):
    class Family(TransformerFamily):
        def build_optimiser(self, network, training):
            return build(network, training.learning_rate)

    model = Family(width=8, blocks=1, heads=2, feed_forward_ratio=1, dropout=0.1)
    settings = {"learning_rate": 0.01, "warmup_steps": 2, "max_epochs": 3, "batch_size": 4, **training}
    config = TrialConfig(model=model, training=settings)
    return model.learner(Task(EXAMPLES[:8]), config.training, 0, "cpu")


def of_class(optimiser_class, **options):
    return lambda network, rate: optimiser_class(network.named_parameters(), lr=rate, **options)


def muon_and_adam(network, rate):
    matrices = [weight for weight in network.parameters() if weight.ndim == 2]
    others = [weight for weight in network.parameters() if weight.ndim != 2]
    return [torch.optim.Muon(matrices, lr=rate), torch.optim.Adam(others, lr=rate / 2)]


class Unusual(torch.optim.Optimizer):
    """Keeps state of the types that torch's own loading would change, and replaces its weights' storage."""

    def __init__(self, parameters, lr, note="text"):
        super().__init__(parameters, {"lr": lr, "note": note})

    def step(self):
        for group in self.param_groups:
            for weight in group["params"]:
                state = self.state[weight]
                rose = state.setdefault("rose", torch.zeros_like(weight, dtype=torch.bool))
                recent = state.setdefault("recent", [])
                recent.append(weight.grad + torch.randn_like(weight))
                weight.data = weight.data - group["lr"] * torch.where(rose, sum(recent[-2:]), weight.grad)
                state["rose"] = weight.grad > 0


BUILDERS = {
    **{name: of_class(getattr(torch.optim, name)) for name in ("Adafactor", "Adagrad", "ASGD", "NAdam", "Rprop")},
    "SGD": of_class(torch.optim.SGD, momentum=0.9),
    "two": muon_and_adam,
    "unusual": of_class(Unusual),
}


@pytest.mark.parametrize("name", BUILDERS)
def test_a_resumed_run_ends_as_an_unbroken_one(name):
    factors = {"encoder": 0.5}
    unbroken, resumed = (learner_with(BUILDERS[name], rate_factors=factors) for _ in range(2))
    untrained = saved_files(unbroken)
    unbroken.train_epoch()
    resumed.restore(io.BytesIO(whole(unbroken.snapshot())))
    assert [resumed.train_epoch() for _ in range(2)] == [unbroken.train_epoch() for _ in range(2)]
    assert saved_files(resumed) == saved_files(unbroken) != untrained


def test_the_schedule_clipping_and_rate_factors_apply_on_top_of_a_groups_own_rate():
    torch.manual_seed(0)
    ours = torch.nn.Sequential(*(torch.nn.Linear(3, 3) for _ in range(4)))
    theirs = copy.deepcopy(ours)
    theirs[3].requires_grad_(False)
    groups = [{"params": ours[:2].parameters()}, {"params": ours[2:].parameters(), "lr": 0.3}]
    config = TrainingConfig(learning_rate=0.1, rate_factors={"1": 0.5, "3": 0})
    optimiser = TorchOptimiser([torch.optim.SGD(groups, lr=0.1, momentum=0.9)], ours, config)
    reference = torch.optim.SGD([{"params": layer.parameters()} for layer in theirs[:3]], momentum=0.9)
    for share, scale in [(0.5, 100), (1, 0.01), (0.25, 30)]:
        inputs = torch.randn(5, 3)
        optimiser.rate.fill_(0.1 * share)
        optimiser.step(scale * ours(inputs).square().mean())
        for group, peak in zip(reference.param_groups, (0.1, 0.05, 0.3), strict=True):
            group["lr"] = peak * share
        reference.zero_grad()
        (scale * theirs(inputs).square().mean()).backward()
        torch.nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_state_of_another_optimiser_does_not_fit():
    snapshot = io.BytesIO(whole(learner_with(BUILDERS["SGD"]).snapshot()))
    with pytest.raises(StateDoesNotFit, match="SGD"):
        learner_with(BUILDERS["NAdam"]).restore(snapshot)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda network, rate: None, "returned None"),
        (lambda network, rate: torch.optim.SGD, "returned <class"),
        (lambda network, rate: muon_and_adam(network, rate)[0], r"into\.bias to no optimisers"),
        (lambda network, rate: [BUILDERS["SGD"](network, rate) for _ in range(2)], "to 2 optimisers"),
        (lambda network, rate: Unusual(network.parameters(), None), "no `lr`"),
        (of_class(Unusual, note=print), "without a pickle"),
        (of_class(torch.optim.LBFGS), "needs a closure"),
    ],
)
def test_a_mistake_is_explained(build, message):
    with pytest.raises(InputError, match=message):
        learner_with(build).snapshot()


def test_graphs_are_refused_before_any_training():
    with pytest.raises(ValidationError, match="graphed cannot capture the loss or the optimiser"):
        learner_with(BUILDERS["SGD"], execution="graphed")
