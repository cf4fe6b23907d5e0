import pytest
import torch
from torch import nn

from semparse_core import Task
from semparse_core.base.config import TrainingConfig
from semparse_core.neural import muon
from semparse_core.neural.optimiser import FlatOptimiser
from tests.support.toy import EXAMPLES, toy_config, toy_recurrent


class Stack(nn.Module):
    """Has two matrices of one shape, a wide one and a tall one, and an output layer."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.blocks = nn.ModuleList(nn.Linear(*shape) for shape in [(8, 8), (8, 8), (8, 24), (24, 8)])
        self.output = nn.Linear(8, 5)

    def loss(self, step):
        """Its gradients are random, and so of full rank."""
        generator = torch.Generator().manual_seed(step)
        return sum((weight * torch.randn(weight.shape, generator=generator)).sum() for weight in self.parameters())


@pytest.mark.parametrize("shape", [(3, 16, 16), (2, 8, 40), (2, 40, 8)])
@pytest.mark.parametrize("scale", [1e-6, 1e3])
def test_orthogonalising_keeps_the_singular_vectors_and_evens_out_the_values(shape, scale):
    generator = torch.Generator().manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(shape, generator=generator), full_matrices=False)
    values = scale * torch.logspace(-1, 0, min(shape[1:]))
    in_their_basis = left.mT @ muon.orthogonalised(left * values @ right) @ right.mT
    new_values = in_their_basis.diagonal(dim1=1, dim2=2)
    torch.testing.assert_close(in_their_basis, new_values.diag_embed(), atol=1e-3, rtol=0)
    assert new_values.min() > 0.6 and new_values.max() < 1.3


def test_a_matrix_without_a_gradient_takes_no_step():
    assert not muon.orthogonalised(torch.zeros(2, 4, 6)).any()


def test_the_steps_are_those_of_torchs_muon_with_adamw_for_the_rest():
    ours, theirs, start = Stack(), Stack(), Stack()
    optimiser = FlatOptimiser(ours, TrainingConfig(optimiser="muon", weight_decay=0.5))
    optimiser.rate.fill_(0.01)
    matrices = [block.weight for block in theirs.blocks]
    others = [*(block.bias for block in theirs.blocks), *theirs.output.parameters()]
    references = [
        torch.optim.Muon(matrices, 0.01, 0.5, muon._MOMENTUM, ns_steps=3, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, 0.01, (0.9, 0.98), weight_decay=0.5),
    ]
    for step in range(4):
        optimiser.step(ours.loss(step))
        theirs.zero_grad()
        theirs.loss(step).backward()
        nn.utils.clip_grad_norm_(theirs.parameters(), 1.0)
        for reference in references:
            reference.step()
    for got, expected, before in zip(ours.parameters(), theirs.parameters(), start.parameters(), strict=True):
        assert (got - expected).norm() < 0.05 * (expected - before).norm()  # torch's works in bfloat16


def trained_by_muon(config):
    network = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu").network
    matrices = muon.hidden_matrices(network)
    return {name for name, weight in network.named_parameters() if weight in matrices}


def test_muon_trains_the_hidden_matrices_and_nothing_that_has_a_row_for_each_token():
    names = trained_by_muon(toy_config({"blocks": 1, "copy": True}))
    assert len(names) == 4 + 7 and all(name.startswith(("encoder.0.", "decoder.0.")) for name in names)
    recurrent = {"encoder.layer.weight_ih_l0", "encoder.layer.weight_hh_l0", "cell.weight_ih", "cell.weight_hh"}
    assert trained_by_muon(toy_recurrent("seq2tree")) == recurrent
