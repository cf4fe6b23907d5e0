"""Label smoothing where a layout allows only some of the vocabulary."""

import pytest
import torch

from semparse_core.families.recurrent.layers import summed_loss


@pytest.mark.parametrize("choices", [1, 2, 7, 100])
def test_a_wrong_token_is_taught_the_same_probability_however_few_are_allowed(choices):
    allowed = (torch.arange(101) > 0) & (torch.arange(101) <= choices)
    taught = torch.full((1, 101), 0.001)
    taught[0, 1] = 1 - 0.001 * (choices - 1)
    logits = taught.log().requires_grad_()
    summed_loss(logits, allowed[None], torch.tensor([1]), smoothing=0.1, consistency=0.0).backward()
    assert logits.grad.abs().max() < 1e-6
