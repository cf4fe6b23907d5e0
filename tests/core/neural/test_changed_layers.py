"""A change to the Python layers takes effect on a CPU, where kernels could stand in for them."""

import copy
import io
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional

import semparse_core
from semparse_core import Task
from semparse_core.base.config import DecodingConfig
from semparse_core.base.content import whole
from semparse_core.families.recurrent import cells
from semparse_core.families.transformer import model
from semparse_core.families.transformer.with_kernels import KernelTransformer
from semparse_core.neural.batching import pack_batch
from semparse_core.neural.kernels import bindings, bypass, guard
from tests.support.toy import EXAMPLES, toy_config, toy_recurrent

pytestmark = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


def new_learner(config):
    return config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")


def loss_and_score(learner):
    """The training loss without dropout, and the score of one question's best parse."""
    codec, network = learner.codec, learner.network.eval()
    encoded = [(codec.encode_question(question), codec.encode_form(form)) for question, form in EXAMPLES[:12]]
    loss = network.loss(pack_batch(encoded, torch.device("cpu")), 0.1).item()
    (candidates,) = learner.parse([EXAMPLES[0][0]], DecodingConfig(max_length=6), 1)
    return loss, candidates[0].score if candidates else None


def halved(_module, _inputs, output):
    return tuple(part / 2 for part in output) if isinstance(output, tuple) else output / 2


class GeluSublayer(model.FeedForward):
    def forward(self, stream, mix=functional.gelu):
        return super().forward(stream, mix)


class CoolTransformer(KernelTransformer):
    def logits(self, hidden):
        return super().logits(hidden) / 2


def last_sublayer(network):
    return network.decoder[-1].feed_forward


def with_gelu_instance(network, patch):
    replacement = GeluSublayer(network.config)
    replacement.load_state_dict(last_sublayer(network).state_dict())
    network.decoder[-1].feed_forward = replacement


def with_global_hook(network, patch):
    def halve_norms(module, inputs, output):
        return output / 2 if isinstance(module, nn.LayerNorm) else None

    return nn.modules.module.register_module_forward_hook(halve_norms)


def with_reversed_attention(network, patch):
    attend = model.attend
    patch.setattr(model, "attend", lambda queries, *rest: attend(-queries, *rest))


CHANGES = {
    "a method of one layer": lambda network, patch: patch.setattr(
        last_sublayer(network), "forward", partial(last_sublayer(network).forward, mix=functional.gelu)
    ),
    "a method of the class": lambda network, patch: patch.setattr(
        model.Sublayer, "forward", lambda self, stream, mix=None: stream
    ),
    "a default argument": lambda network, patch: patch.setattr(
        model.FeedForward.forward, "__defaults__", (functional.gelu,)
    ),
    "a subclass of a layer": with_gelu_instance,
    "a subclass of the network": lambda network, patch: patch.setattr(network, "__class__", CoolTransformer),
    "a method of the network": lambda network, patch: patch.setattr(
        network, "logits", lambda hidden: network.output(hidden) / 2
    ),
    "another norm": lambda network, patch: patch.setattr(last_sublayer(network), "norm", nn.RMSNorm(32)),
    "a layer's setting": lambda network, patch: patch.setattr(last_sublayer(network).norm, "eps", 1.0),
    "a new weight": lambda network, patch: patch.setattr(
        last_sublayer(network).out, "weight", nn.Parameter(torch.eye(32, 64))
    ),
    "a block fewer": lambda network, patch: network.encoder.__delitem__(0),
    "a hook on a linear layer": lambda network, patch: last_sublayer(network).into.register_forward_hook(halved),
    "a hook on a sublayer": lambda network, patch: last_sublayer(network).register_forward_hook(halved),
    "a hook on a block": lambda network, patch: network.encoder[-1].register_forward_hook(halved),
    "a hook on the embedding": lambda network, patch: network.target_embedding.register_forward_hook(halved),
    "a hook on the output": lambda network, patch: network.output.register_forward_hook(halved),
    "a hook on every module": with_global_hook,
    "a function of the file": with_reversed_attention,
    "torch.relu": lambda network, patch: patch.setattr(torch, "relu", torch.tanh),
    "functional.relu": lambda network, patch: patch.setattr(functional, "relu", torch.tanh),
    "a method of torch's": lambda network, patch: patch.setattr(nn.LayerNorm, "forward", lambda self, rows: rows),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_transformer_trains_and_parses_as_it_does_without_kernels(change):
    learner = new_learner(toy_config({"width": 32, "feed_forward_ratio": 2}))
    with bypass.watching() as bypassed:
        before = loss_and_score(learner)
    assert not bypassed.is_set()
    with pytest.MonkeyPatch.context() as patch:
        hook = CHANGES[change](learner.network, patch)
        try:
            with bypass.watching() as bypassed:
                changed = loss_and_score(learner)
            patch.setattr(bindings, "compiled_kernels", lambda: None)
            in_torch = loss_and_score(learner)
        finally:
            if hook:
                hook.remove()
    assert bypassed.is_set()
    assert changed == pytest.approx(in_torch, rel=1e-5)
    assert all(new != pytest.approx(old, rel=1e-5) for new, old in zip(changed, before, strict=True))


@pytest.mark.parametrize("epochs_before", [0, 1])
def test_parameters_that_are_frozen_removed_or_added_after_the_learner_is_built_train_as_written(epochs_before):
    def changed_learner():
        learner = new_learner(toy_config())
        for _ in range(epochs_before):
            learner.train_epoch()
        learner.network.output.weight.requires_grad_(False)
        learner.network.encoder[0].attention.norm = nn.Identity()
        learner.network.decoder[0].feed_forward.out.bias = None
        learner.network.unused = nn.Parameter(torch.ones(3))
        last_sublayer(learner.network).norm = nn.RMSNorm(32)
        return learner

    learner, resumed = changed_learner(), changed_learner()
    frozen = learner.network.output.weight.clone()
    assert learner.train_epoch() > learner.train_epoch()
    assert torch.equal(learner.network.output.weight, frozen)
    assert not torch.equal(last_sublayer(learner.network).norm.weight, torch.ones(32))
    resumed.restore(io.BytesIO(whole(learner.snapshot())))
    assert resumed.train_epoch() == learner.train_epoch()


def test_a_class_that_was_swapped_only_while_the_network_was_built_counts():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(model, "FeedForward", GeluSublayer)
        learner = new_learner(toy_config())
    assert loss_and_score(learner)[0] != pytest.approx(loss_and_score(new_learner(toy_config()))[0], rel=1e-5)


def test_a_block_that_alone_is_set_to_evaluate_has_no_dropout():
    network = new_learner(toy_config({"dropout": 0.5})).network.train()
    for part in (network.source_embedding, network.target_embedding, network.encoder, network.decoder):
        part.eval()
    codec = new_learner(toy_config()).codec
    batch = pack_batch([(codec.encode_question(EXAMPLES[0][0]), codec.encode_form(EXAMPLES[0][1]))], "cpu")
    assert network.loss(batch, 0.0).item() == network.loss(batch, 0.0).item()


def test_an_unchanged_network_and_its_copy_keep_the_kernels(monkeypatch):
    called, kernels = set(), bindings.compiled_kernels()

    class Noting:
        def __getattr__(self, name):
            called.add(name)
            return getattr(kernels, name)

    monkeypatch.setattr(bindings, "compiled_kernels", Noting)
    learner = new_learner(toy_config())
    learner.train_epoch()
    for network in (learner.network, copy.deepcopy(learner.network)):
        called.clear()
        learner.network = network
        loss_and_score(learner)
        assert {"blocks_forward", "blocks_read"} <= called


def test_an_edit_to_the_models_file_takes_effect(tmp_path):
    package = Path(semparse_core.__file__).parent
    shutil.copytree(package, tmp_path / package.name, ignore=shutil.ignore_patterns("__pycache__"))
    edited = tmp_path / Path(model.__file__).relative_to(package.parent)
    edited.write_text(edited.read_text().replace("functional.relu", "functional.gelu"))
    program = (
        f"import sys; sys.path.append({str(package.parent)!r})\n"
        "from tests.core.neural.test_changed_layers import *\n"
        "print(loss_and_score(new_learner(toy_config()))[0])"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True, check=True)

    learner = new_learner(toy_config())
    for block in (*learner.network.encoder, *learner.network.decoder):
        block.feed_forward.__class__ = GeluSublayer
    assert float(done.stdout) == pytest.approx(loss_and_score(learner)[0], rel=1e-6)
    assert float(done.stdout) != pytest.approx(loss_and_score(new_learner(toy_config()))[0], rel=1e-5)
    assert done.stderr.count("layers have been changed") == 1


def negated(_module, inputs):
    rows = inputs[0]
    return (-rows if isinstance(rows, torch.Tensor) else rows._replace(data=-rows.data), *inputs[1:])


@pytest.mark.parametrize("part", ["encoder.layer", "decoder", "readout.layers.0"])
def test_a_hook_on_a_recurrent_network_takes_effect(part):
    learner = new_learner(toy_recurrent("bi_gru"))
    before = loss_and_score(learner)[0]
    learner.network.get_submodule(part).register_forward_pre_hook(negated)
    assert loss_and_score(learner)[0] != pytest.approx(before, rel=1e-6)


def test_a_changed_recurrent_step_takes_effect(monkeypatch):
    before, step = new_learner(toy_recurrent("seq2tree", cell_dropout=0.1)).train_epoch(), cells.lstm_step
    monkeypatch.setattr(cells, "lstm_step", lambda *inputs: tuple(part / 2 for part in step(*inputs)))
    assert new_learner(toy_recurrent("seq2tree", cell_dropout=0.1)).train_epoch() != pytest.approx(before, rel=1e-6)


@pytest.mark.parametrize("cell_dropout", [0.0, 0.1])
@pytest.mark.parametrize(
    ("family", "part"), [("seq2tree", "cell"), ("seq2tree", "encoder.layer"), ("asn", "vertical"), ("asn", "update")]
)
def test_a_hook_on_a_tree_decoder_takes_effect_in_training(family, part, cell_dropout):
    plain, hooked = (new_learner(toy_recurrent(family, cell_dropout=cell_dropout)) for _ in range(2))
    hooked.network.get_submodule(part).register_forward_pre_hook(negated)
    assert hooked.train_epoch() != pytest.approx(plain.train_epoch(), rel=1e-6)


def test_the_guard_knows_the_present_source():
    """After an edit, copy the new digest into guard.py. test_kernels.py then compares the kernels with that source."""
    assert model.__name__ in guard.TESTED_SOURCES
    assert {name: guard.source_digest(name) for name in guard.TESTED_SOURCES} == guard.TESTED_SOURCES
