"""The LSTM that trains with cell dropout, against torch's own."""

import pytest
import torch

from semparse_core import Task
from semparse_core.families.recurrent import cells
from semparse_core.neural.batching import pack_batch
from tests.support.toy import EXAMPLES, toy_recurrent


@pytest.mark.parametrize("family", ["seq2seq", "seq2tree", "coarse_to_fine", "asn"])
def test_a_cell_dropout_that_drops_nothing_gives_torchs_loss_and_gradients(family, monkeypatch):
    config = toy_recurrent(family, dropout=0.0, cell_dropout=0.5)
    learner = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")
    codec, network = learner.codec, learner.network
    encoded = [(codec.encode_question(question), codec.encode_form(form)) for question, form in EXAMPLES[:11]]
    batch = pack_batch(encoded, learner.device)

    def loss_and_gradients(training):
        loss = network.train(training).loss(batch, 0.1)
        return [loss, *torch.autograd.grad(loss, list(network.parameters()))]

    by_torch = loss_and_gradients(training=False)
    assert loss_and_gradients(training=True)[0] != by_torch[0]
    monkeypatch.setattr(cells, "dropout", lambda inputs, rate, training: inputs)
    torch.testing.assert_close(loss_and_gradients(training=True), by_torch, atol=1e-5, rtol=1e-4)
