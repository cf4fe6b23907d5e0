"""What is particular to T5. The contract suite covers the rest."""

import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from semparse_core.families.t5.codec import SubwordCodec

from semparse_core import Task
from semparse_core.base.errors import InputError
from semparse_core.data.notation import learn_notation
from semparse_core.logic.languages import LANGUAGES
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.testing import saved_files
from tests.support.tiny_models import write_tiny_t5
from tests.support.toy import EXAMPLES


def start(pretrained):
    config = TrialConfig.model_validate({"model": {"family": "t5", "pretrained": str(pretrained)}})
    return config, config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")


@pytest.fixture(scope="module")
def tokeniser(tmp_path_factory):
    return start(write_tiny_t5(tmp_path_factory.mktemp("t5")))[1].codec.tokeniser


@given(form=st.text("<>=(){}~$_:/ abZ09é猫\\^", min_size=1, max_size=30) | st.just("( < </s> <unk> <pad> )"))
@pytest.mark.parametrize("language", ["lambda", "sql"])
def test_every_training_form_survives_the_tokeniser(tokeniser, language, form):
    examples = [("question", form := form if language == "lambda" else f"SELECT '{form}'")]
    codec = SubwordCodec.learn(tokeniser, examples, learn_notation(examples, language))
    decoded = codec.decode_form(codec.encode_form(form, "question")[:-1], codec.encode_question("question"))
    assert LANGUAGES[language].tokens(decoded) == LANGUAGES[language].tokens(form)


@pytest.mark.parametrize("own_output", [False, True])
def test_a_checkpoint_needs_no_pretrained_model(tmp_path, own_output):
    config, learner = start(write_tiny_t5(tmp_path / "t5", own_output))
    learner.train_epoch()
    shutil.rmtree(tmp_path / "t5")
    loaded = config.model.load(saved_files(learner).__getitem__, "cpu")
    assert loaded.parse(["count cats"], config.decoding, 2) == learner.parse(["count cats"], config.decoding, 2)


def test_pickled_weights_are_refused(tmp_path):
    write_tiny_t5(tmp_path)
    (tmp_path / "model.safetensors").rename(tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors weights"):
        start(tmp_path)
