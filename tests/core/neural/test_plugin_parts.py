"""A plug-in's parts of a block and its loss, in training, in decoding and in saved files."""

import io
from functools import cache

import pytest
import torch
from torch import nn
from torch.nn import functional

from semparse_core import InputError, Task, TransformerFamily, TrialConfig
from semparse_core.base.config import DecodingConfig
from semparse_core.base.content import whole
from semparse_core.base.plugins import load_plugin
from semparse_core.families.contract import FAMILIES, Parent
from semparse_core.neural.batching import pack_batch, pack_questions
from semparse_core.neural.kernels import bypass
from semparse_core.testing import saved_files
from tests.support.documented_plugins import save_documented_files
from tests.support.toy import EXAMPLES

MODEL = {"width": 16, "blocks": 2, "heads": 2, "feed_forward_ratio": 2, "dropout": 0.1, "norm": "pre", "copy": True}
TASK = Task(EXAMPLES[:9])
QUESTIONS = [EXAMPLES[0][0], "is the unseen yak red"]


def family_with(**methods):
    return type("Mine", (TransformerFamily,), {"__module__": __name__, **methods})


class Rotated(nn.Module):
    """Has a weight of no dimensions, and a random buffer that is not contiguous."""

    def __init__(self, width):
        super().__init__()
        self.scale = nn.Parameter(torch.tensor(0.5))
        self.register_buffer("rotation", torch.randn(width, width).T / width)

    def forward(self, rows):
        return self.scale * (rows @ self.rotation).tanh()


OTHER_FAMILIES = {
    "function": family_with(build_activation=lambda self: functional.gelu),
    "weighted": family_with(build_activation=lambda self: nn.PReLU()),
    "rms": family_with(build_norm=lambda self: nn.RMSNorm(self.width)),
    "running": family_with(build_norm=lambda self: nn.BatchNorm1d(self.width)),
    "buffered": family_with(build_feed_forward=lambda self: Rotated(self.width)),
}
DOCUMENTED = ["gated", "focal", "signs", "alibi"]


@pytest.fixture(params=[*DOCUMENTED, *OTHER_FAMILIES])
def family(request, tmp_path):
    if request.param in OTHER_FAMILIES:
        return OTHER_FAMILIES[request.param]
    save_documented_files(tmp_path)
    load_plugin(f"{request.param}.py", tmp_path)
    return FAMILIES[request.param]


def config_of(family, training=None, **model):
    training = {"learning_rate": 0.01, "warmup_steps": 2, "max_epochs": 4, "batch_size": 3, **(training or {})}
    return TrialConfig(model=family.model_validate(MODEL | model), training=training)


def learner_of(family, training=None, task=TASK, **model):
    config = config_of(family, training, **model)
    return config.model.learner(task, config.training, 0, "cpu")


def batch_of(learner, examples=TASK.examples):
    codec = learner.codec
    return pack_batch(
        [(codec.encode_question(question), codec.encode_form(form)) for question, form in examples], "cpu"
    )


def parses(parser):
    return parser.parse(QUESTIONS, DecodingConfig(max_length=8), 2)


@cache
def plain_losses():
    learner = learner_of(TransformerFamily, dropout=0.0)
    return [learner.train_epoch() for _ in range(4)]


def test_a_plug_in_changes_the_loss_and_learns(family):
    learner = learner_of(family, dropout=0.0)
    losses = [learner.train_epoch() for _ in range(4)]
    assert losses != pytest.approx(plain_losses(), rel=1e-4)
    assert losses[-1] < 0.95 * losses[0]


def test_a_plug_in_that_hands_back_the_built_in_parts_changes_nothing():
    def with_softmax(queries, keys, values, mask):
        scores = queries @ keys.mT / queries.shape[-1] ** 0.5
        return scores.masked_fill(~mask, -torch.inf).softmax(dim=-1) @ values

    same = family_with(
        build_activation=lambda self: nn.ReLU(inplace=True),
        build_norm=lambda self: nn.LayerNorm(self.width),
        build_attention=lambda self, kind: with_softmax,
        build_feed_forward=lambda self: TransformerFamily.build_feed_forward(self),
        compute_loss=lambda self, predicted: predicted.losses.mean(),
    )
    learner = learner_of(same, dropout=0.0)
    assert [learner.train_epoch() for _ in range(4)] == pytest.approx(plain_losses(), rel=1e-4)


@pytest.mark.parametrize("options", [{}, {"norm": "post", "positions": "relative", "tree_attention": True}])
def test_cached_decoding_gives_the_probabilities_of_training(family, options):
    learner = learner_of(family, **options)
    learner.train_epoch()
    network, examples = learner.network.eval(), TASK.examples[:3]
    batch = batch_of(learner, examples)
    with torch.inference_mode():
        expected = batch.packing.pad(network.token_log_probabilities(*network.teacher_forced(batch)))
        questions = [learner.codec.encode_question(question) for question, _ in examples]
        state = network.start_decoding(pack_questions(questions, "cpu"))
        for position, tokens in enumerate(batch.packing.pad(batch.previous).T):
            is_real = batch.packing.mask[:, position]
            torch.testing.assert_close(state.step(tokens)[is_real], expected[is_real, position], atol=1e-4, rtol=1e-4)


def test_a_plug_in_resumes_loads_and_is_a_parent(family):
    unbroken, resumed = (learner_of(family, {"optimiser": "muon"}) for _ in range(2))
    unbroken.train_epoch()
    resumed.restore(io.BytesIO(whole(unbroken.snapshot())))
    assert resumed.train_epoch() == unbroken.train_epoch()
    files, model = saved_files(unbroken), config_of(family).model
    assert saved_files(resumed) == files
    assert parses(model.load(files.__getitem__, "cpu")) == parses(unbroken)
    task = Task(TASK.examples, parents={"parent": Parent(model, files.__getitem__)})
    assert parses(learner_of(family, task=task, start_from="parent")) == parses(unbroken)


def test_a_loss_is_given_the_probability_of_writing_or_copying_and_keeps_the_kernels():
    # A vocabulary this large has a kernel for its loss, which must not take the plug-in's place.
    task = Task([*TASK.examples, *((f"find {number}", f"( thing{number} )") for number in range(520))])
    twice = family_with(
        compute_loss=lambda self, tokens: 2 * functional.nll_loss(tokens.log_probabilities, tokens.gold)
    )
    ours, plain = learner_of(twice, task=task), learner_of(TransformerFamily, task=task)
    with bypass.watching() as bypassed:
        loss = ours.network.eval().loss(batch_of(ours), 0.0)
    expected = 2 * plain.network.eval().loss(batch_of(plain), 0.0)
    assert not bypassed.is_set()
    torch.testing.assert_close(loss, expected)
    gradients = torch.autograd.grad(loss, ours.network.pointer.weight)
    torch.testing.assert_close(gradients, torch.autograd.grad(expected, plain.network.pointer.weight))


def by_first_position(queries, keys, values, mask):
    """Takes the first query to be at position 0, which in decoding it is not."""
    distances = torch.arange(queries.shape[2])[:, None] - torch.arange(keys.shape[2])
    return functional.scaled_dot_product_attention(queries, keys, values, torch.where(mask, -distances.abs(), -1e9))


def without_mask(queries, keys, values, mask):
    return functional.scaled_dot_product_attention(queries, keys, values)


def attention_of(kind, part):
    return lambda self, asked: part if asked == kind else TransformerFamily.build_attention(self, asked)


@pytest.mark.parametrize(
    ("method", "mistaken", "message"),
    [
        ("build_activation", lambda self: None, "returned None"),
        ("build_activation", lambda self: nn.GELU, "returned the class GELU"),
        ("build_activation", lambda self: nn.GLU(), r"shape \[7, 16\]. Return a tensor of shape \[7, 32\]"),
        ("build_activation", lambda self: torch.log, "NaN"),
        ("build_activation", lambda self: nn.PReLU().forward, "neither trained nor saved"),
        ("build_feed_forward", lambda self: nn.Linear(5, 16), r"must take \[7, 16\]"),
        ("build_feed_forward", lambda self: nn.Linear(16), "TypeError.*out_features"),
        ("build_norm", lambda self: lambda rows: rows - rows.mean(dim=0), "different results in a batch"),
        ("build_attention", attention_of("encoder", without_mask), "encoder attention .* `mask`"),
        ("build_attention", attention_of("decoder", without_mask), "decoder attention"),
        ("build_attention", attention_of("cross", without_mask), "cross attention"),
        ("build_attention", attention_of("decoder", by_first_position), "newest token"),
        ("compute_loss", lambda self, predicted: predicted.losses, "Return a scalar"),
        ("compute_loss", lambda self, predicted: predicted.losses.mean().item(), "returned a float"),
        ("compute_loss", lambda self, predicted: predicted.losses.mean().detach(), "no gradient"),
        ("compute_loss", lambda self, predicted: predicted.loss, "AttributeError"),
    ],
)
def test_a_check_explains_a_mistake_with_its_line(method, mistaken, message):
    config = config_of(family_with(**{method: mistaken}))
    with pytest.raises(InputError, match=rf"test_plugin_parts.py, line \d+: .*{message}"):
        config.model.check_network(TASK, config.training)


@pytest.mark.parametrize(
    ("name", "meant"),
    [("build_optimizer", "build_optimiser"), ("build_activaton", "build_activation"), ("loss", "compute_loss")],
)
def test_a_misspelt_method_is_refused_and_a_helper_is_not(name, meant):
    with pytest.raises(TypeError, match=f"never calls .*{name}, .* meant as {meant}"):
        family_with(**{name: lambda self: None})
    assert family_with(loss=lambda self: 0, build_norm=lambda self: nn.Identity())().replaces_layers


def test_a_check_passes_a_sound_plug_in(family):
    config = config_of(family, {"recombine_words": 0.5, "recombine_phrases": 0.5, "consistency": 0.5}, grammar=True)
    config.model.check_network(TASK, config.training)


def test_weights_of_a_plug_in_that_has_changed_are_refused_by_name():
    files = saved_files(learner_of(OTHER_FAMILIES["function"]))
    with pytest.raises(
        ValueError, match=r"plug-in has changed.*feed_forward.plugin_part.weight is missing in the file"
    ):
        config_of(OTHER_FAMILIES["weighted"]).model.load(files.__getitem__, "cpu")


def test_a_parent_whose_part_has_another_shape_is_refused():
    wider = family_with(build_feed_forward=lambda self: nn.Sequential(nn.Linear(16, 8), nn.Linear(8, 16)))
    narrower = family_with(build_feed_forward=lambda self: nn.Sequential(nn.Linear(16, 4), nn.Linear(4, 16)))
    parent = Parent(config_of(wider).model, saved_files(learner_of(wider)).__getitem__)
    with pytest.raises(InputError, match=r"parent's .*weight is \[8, 16\]"):
        learner_of(narrower, task=Task(TASK.examples, parents={"parent": parent}), start_from="parent")
