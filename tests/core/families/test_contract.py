"""What every family must do, in each of its variations."""

import io
from typing import ClassVar

import pytest
import torch

from semparse_core import Task
from semparse_core.base.config import DecodingConfig
from semparse_core.base.content import whole
from semparse_core.data.codec import END
from semparse_core.families.transformer.model import Transformer
from semparse_core.logic.tokens import form_tokens
from semparse_core.logic.tree import read_tree
from semparse_core.neural.batching import pack_batch
from semparse_core.testing import ANIMALS, COLOURS, FamilyContract
from tests.support.families import VARIATIONS, variation
from tests.support.toy import EXAMPLES, toy_config, toy_recurrent

QUESTIONS = [question for question, _ in EXAMPLES]
pytestmark = pytest.mark.usefixtures("larger_first_weights")


def trained(config, epochs=None, seed=0):
    learner = config.model.learner(Task(EXAMPLES), config.training, seed, "cpu")
    return learner, [learner.train_epoch() for _ in range(epochs or config.training.max_epochs)]


class BuiltInContract(FamilyContract):
    """The public contract, and what the families on the shared trainer do besides."""

    variation_name: str

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def _settings(cls, tmp_path_factory):
        cls.settings = variation(cls.variation_name, tmp_path_factory.mktemp("family")).model_dump()

    def test_another_seed_gives_another_run_until_a_snapshot_is_restored(self):
        (learner, losses), (other, other_losses) = self.train(1), self.train(1, seed=1)
        assert losses != other_losses
        snapshot = io.BytesIO(whole(learner.snapshot()))
        next_loss = learner.train_epoch()
        other.restore(snapshot)
        assert other.train_epoch() == next_loss

    def test_cached_decoding_equals_uncached(self):
        check_cached_decoding(self.trained())

    def test_an_ensemble_scores_with_the_mean_of_its_members_probabilities(self):
        check_ensemble_scores(self.config(), self.trained())


for _name in VARIATIONS:
    globals()[f"Test_{_name}"] = type(_name, (BuiltInContract,), {"variation_name": _name})


class TestZc07(FamilyContract):
    settings: ClassVar = {"model": {"family": "zc07"}}


class TestTisp(FamilyContract):
    settings: ClassVar = {"model": {"family": "tisp"}}


@torch.no_grad()
def check_cached_decoding(learner):
    network, codec = learner.network.eval(), learner.codec
    examples = [(codec.encode_question(question), codec.encode_form(form)) for question, form in EXAMPLES[:6]]
    batch = pack_batch(examples, learner.device)
    uncached = [network.loss(pack_batch([example], learner.device), 0.0).item() for example in examples]

    state, rows = network.start_decoding(batch.questions), list(range(6))
    totals, finished = torch.zeros(6), set()
    for step in range(batch.packing.mask.shape[1]):
        # Beams are dropped, doubled and reordered, as a search does.
        kept = [place for place, row in enumerate(rows) if step < len(examples[row][1])][::-1]
        kept += kept[:1]
        state.reorder(torch.tensor(kept))
        rows = [rows[place] for place in kept]
        cached = state.step(torch.tensor([[END, *examples[row][1]][step] for row in rows]))
        if isinstance(network, Transformer):
            every_token = batch.packing.pad(network.token_log_probabilities(*network.teacher_forced(batch)))
            torch.testing.assert_close(cached, every_token[rows, step], atol=1e-4, rtol=1e-4)
        totals = totals[kept] - cached[range(len(rows)), [examples[row][1][step] for row in rows]]
        for row, total in zip(rows, totals.tolist(), strict=True):
            if step + 1 == len(examples[row][1]):
                assert total == pytest.approx(uncached[row], abs=1e-4)
                finished.add(row)
    assert len(finished) == 6


def check_ensemble_scores(config, learner):
    other, questions = trained(config, 1, seed=1)[0], QUESTIONS[:1]
    found = learner.joined([other]).parse(questions, config.decoding, 1)[0][0]
    form, total = learner.codec.encode_form(found.form), 0
    with torch.no_grad():
        batch = pack_batch([(learner.codec.encode_question(questions[0]), form)], learner.device)
        states = [member.network.start_decoding(batch.questions) for member in (learner, other)]
        for previous, token in zip(batch.previous, form, strict=True):
            total += (sum(state.step(previous[None])[0, token].exp() for state in states) / 2).log().item()
    assert found.score == pytest.approx(total, abs=1e-3)


@pytest.mark.parametrize("grammar", [False, True])
def test_only_a_grammar_keeps_every_output_of_a_poor_network_well_formed(grammar):
    learner = trained(toy_config({"copy": True, "grammar": grammar}), 3)[0]
    forms = [one.form for found in learner.parse([*QUESTIONS, "a yak"], DecodingConfig(), 8) for one in found]
    assert len(forms) > len(QUESTIONS)
    assert all(read_tree(form_tokens(form)) for form in forms) == grammar


def test_copying_writes_a_word_that_training_never_saw():
    names = [colour + animal for colour in COLOURS for animal in ANIMALS]
    examples = [(f"{verb} {name} now", f"( {verb} {name} )") for name in names for verb in ("call", "feed")]
    config = toy_config({"copy": True, "word_dropout": 0.2})
    learner = config.model.learner(Task(examples), config.training, 0, "cpu")
    for _ in range(config.training.max_epochs):
        learner.train_epoch()
    assert learner.parse(["Feed Zebedee now"], DecodingConfig(), 1)[0][0].form == "( feed zebedee )"


def test_supervision_draws_attention_to_the_words_that_spell_a_primitive():
    plain, supervised, judge = (
        trained(toy_recurrent("asn", dropout=0.0, supervised_attention=on), epochs)[0]
        for on, epochs in [(False, 6), (True, 6), (True, 1)]
    )
    examples = [(judge.codec.encode_question(text), judge.codec.encode_form(form)) for text, form in EXAMPLES]
    batch = pack_batch(examples, judge.device)

    def attention_elsewhere(learner):
        """Without dropout, the supervision's term is all that training adds to the loss."""
        judge.network.load_weights(dict(learner.network.named_parameters()))
        return judge.network.train().loss(batch, 0.0) - judge.network.eval().loss(batch, 0.0)

    assert attention_elsewhere(supervised) < attention_elsewhere(plain) / 2


def test_bfloat16_learns():
    losses = trained(toy_config({"copy": True}, {"precision": "bfloat16", "execution": "graphed"}), 4)[1]
    assert losses[-1] < 0.7 * losses[0]
