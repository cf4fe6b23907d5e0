import json
from pathlib import Path

import pytest

import semparse_core
from semparse_core.base.storage import Folder
from semparse_core.data.examples import from_pairs
from semparse_core.runs import training as trial
from semparse_core.runs.run_files import RunFiles, Superseded
from semparse_core.runs.scoring import score_examples, score_tests
from semparse_core.runs.training import Diverged, run_trial
from semparse_core.runs.trial_data import TrialData
from semparse_core.testing import ANIMALS
from semparse_core.transforms.anonymisation import lexicon_anonymiser
from tests.support.toy import EXAMPLES, toy_config

DATA = TrialData(from_pairs(EXAMPLES[10:]), from_pairs(EXAMPLES[:10]))
CONFIG = toy_config({"blocks": 1}, {"max_epochs": 60, "eval_every": 3, "patience": 12, "learning_rate": 1e-2})


class Killed(BaseException):
    pass


def claimed(folder):
    files = RunFiles(Folder.at(folder))
    files.claim()
    return files


def finish(folder, config=CONFIG, data=DATA):
    return list(run_trial(config, 0, data, claimed(folder)))[-1]


def outcome(folder, progress):
    curve = [(epoch.number, epoch.train_loss, epoch.dev_accuracy) for epoch in progress.history]
    return curve, (folder / progress.checkpoint / "weights.safetensors").read_bytes()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return folder, finish(folder)


def test_it_stops_early_and_keeps_only_the_best_epochs_weights(whole):
    folder, progress = whole
    peak = max(epoch.dev_accuracy or 0 for epoch in progress.history)
    first_peak = next(epoch.number for epoch in progress.history if epoch.dev_accuracy == peak)
    assert len(progress.history) == first_peak + 12 < 60
    assert {path.name for path in folder.iterdir()} == {
        "owner",
        "progress.json",
        "progress.copy.json",
        progress.checkpoint,
    }
    parser = semparse_core.load_parser(folder / progress.checkpoint)
    assert score_examples(parser, DATA.dev, ())[1]["accuracy"] == peak > 0


def test_a_kill_at_any_write_changes_nothing(whole, tmp_path, monkeypatch):
    """Each attempt gets one write further than the last, so every point in a save is hit."""
    write, budget = Folder.write, [0]

    def write_or_die(self, name, content):
        budget[0] -= 1
        if budget[0] < 0:
            raise Killed
        return write(self, name, content)

    monkeypatch.setattr(Folder, "write", write_or_die)
    for allowed in range(2, 100):
        budget[0] = allowed
        try:
            progress = finish(tmp_path)
            break
        except Killed:
            continue
    assert 8 < allowed < 30, "each attempt builds on the last"
    assert outcome(tmp_path, progress) == outcome(*whole)


def test_a_state_that_is_slow_to_save_is_saved_seldom_and_resuming_catches_up(whole, tmp_path, monkeypatch):
    monkeypatch.setattr(trial, "_MOST_SHARE_SAVING_STATE", 1e-12)
    run = run_trial(CONFIG, 0, DATA, claimed(tmp_path))
    reported = [next(run).model_copy(deep=True) for _ in range(3)]
    assert [(one.resume_state[:8], one.epochs_since_state) for one in reported] == [("state-3-", n) for n in (0, 3, 6)]
    progress = finish(tmp_path)
    assert progress.history[:9] == reported[-1].history, "down to the timestamps, or MLflow would double them"
    assert outcome(tmp_path, progress) == outcome(*whole)


def test_a_worker_that_lost_its_trial_cannot_write(tmp_path):
    files = claimed(tmp_path)
    old = run_trial(CONFIG, 0, DATA, files)
    next(old)
    claimed(tmp_path)
    with pytest.raises(Superseded):
        next(old)
    assert len(files.progress().history) == 3


def test_nan_is_an_error(tmp_path):
    with pytest.raises(Diverged, match="NaN"):
        finish(tmp_path, toy_config(training={"learning_rate": 1e30}))


def test_without_dev_it_trains_for_the_given_epochs_and_scores_test_once(tmp_path):
    progress = finish(tmp_path, toy_config(training={"max_epochs": 3, "patience": 1}), TrialData(DATA.train, None))
    assert [epoch.dev_accuracy for epoch in progress.history] == [None] * 3
    assert score_tests({"": DATA.dev}, claimed(tmp_path)).test["examples"] == 10
    assert score_tests({"": DATA.train}, claimed(tmp_path)).test["examples"] == 10


def test_a_checkpoint_anonymises_and_restores_by_itself(tmp_path):
    lexicon = tmp_path / "lexicon.tsv"
    lexicon.write_text(
        "phrase\tconstant\ttype\nsea otter\totter\tbeast\n" + "".join(f"{name}\t{name}\tbeast\n" for name in ANIMALS)
    )
    progress = finish(tmp_path, toy_config(), TrialData(DATA.train, DATA.dev, lexicon_anonymiser(lexicon, stem=True)))
    lexicon.unlink()
    parser = semparse_core.load_parser(tmp_path / progress.checkpoint)
    assert parser.parse(["Is the sea otter pink?"])[0][0].form == "( colour otter pink )"
    assert parser.parse(["is the beast0 pink"], anonymised=True)[0][0].form == "( colour beast0 pink )"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("weights.safetensors", b"\x80\x04pickle", "not a whole checkpoint"),
        ("codec.json", b"{}", "not a whole checkpoint"),
        ("parser.json", b"[", "not a whole checkpoint"),
        ("parser.json", json.dumps({"format_version": 99}).encode(), "newer orch"),
    ],
)
def test_a_damaged_checkpoint_is_refused(whole, tmp_path, name, content, message):
    for path in (whole[0] / whole[1].checkpoint).iterdir():
        (tmp_path / path.name).write_bytes(content if path.name == name else path.read_bytes())
    with pytest.raises(semparse_core.InputError, match=message):
        semparse_core.load_parser(tmp_path)


def test_a_checkpoint_of_format_1_still_loads_and_parses_the_same():
    parser = semparse_core.load_parser(Path(__file__).parents[1] / "formats" / "checkpoint_1")
    assert parser.parse(["is the fox blue"])[0][0].form == "( colour fox blue )"


def test_a_checkpoint_of_format_3_still_reranks_and_gives_the_same_confidences():
    parser = semparse_core.load_parser(Path(__file__).parents[1] / "formats" / "checkpoint_3")
    (known,), (foreign,) = parser.parse(["is the fox blue", "who won the war in spain"])
    assert known.form == "( colour fox blue )"
    assert (known.score, known.confidence, foreign.confidence) == pytest.approx((-4.036, 0.962, 0.002), abs=0.002)


def test_an_overlong_question_is_refused(whole):
    with pytest.raises(semparse_core.InputError, match="Question 2 is over the limit"):
        semparse_core.load_parser(whole[0] / whole[1].checkpoint).parse(["fine", "word " * 600])
