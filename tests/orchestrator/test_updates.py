"""What `--update` keeps of the round before, and how it decides which model to deploy."""

import csv
import json
from pathlib import Path

import pytest

from orchestrator import InputError, open_study
from orchestrator.execution.worker import run_job
from orchestrator.search.promotion import promote
from semparse_core.base.errors import OverBudget, Unavailable
from semparse_core.data.examples import questions
from tests.support.commands import orch
from tests.support.scripted import drain, launch

RECIPE = """
model: {width: 16, blocks: 1, heads: 2, norm: pre}
training: {max_epochs: 1}
decoding: {beam_size: 1}
search: {trials: 1}
final: {seeds: 1}
"""
ONE_FILE = "file: pairs.csv, split: question"


def rows(numbers):
    return [
        (f"what is the size{number % 7} of item{number}", f"( size{number % 7} item{number} )", f"hint{number % 3}")
        for number in numbers
    ]


def write(name, examples):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([("question", "logical_form", "hint"), *examples])


def run(dataset, *settings, update=False, promotes=True):
    """Return the data set as the launch divided it, the jobs that ran, and what was said of promotion."""
    Path("pairs.yaml").write_text(f"datasets: [{{name: pairs, {dataset}}}]{RECIPE}")
    dispatcher = launch(*settings, study="pairs.yaml", update=update)
    jobs, (schedule,) = drain(dispatcher, run_job), dispatcher._schedules
    return schedule.inputs.dataset, jobs, promote(schedule.search, schedule.inputs) if promotes else None


def bare(examples):
    return {example.question for example in examples}


def status():
    return open_study("pairs").status().searches[0]


def study_state():
    return json.loads(orch("study", "list", "--json").stdout)[0]["state"]


@pytest.fixture
def pairs(workspace):
    write("pairs.csv", rows(range(60)))


@pytest.mark.parametrize("changed", ["split: query", "split: length", "split: question, split_seed: 7"])
def test_another_split_cannot_keep_the_test_part_and_is_refused(pairs, changed):
    run(ONE_FILE)
    for update in (False, True):
        with pytest.raises(InputError, match=r"question split.*--name") as refusal:
            run(f"file: pairs.csv, {changed}", update=update)
        assert "add --update" not in str(refusal.value)
    assert run(ONE_FILE, update=True)[1] == []


@pytest.mark.parametrize("steps", [("", "hint"), ("hint", ""), ("", "hint", "")])
def test_test_questions_stay_in_test_when_their_context_changes(pairs, steps):
    first, *later = (ONE_FILE + (f", context_column: {column}" if column else "") for column in steps)
    tested = bare(run(first)[0].test)
    for dataset in later:
        parts, _, decision = run(dataset, update=True)
        assert bare(parts.test) == tested and tested.isdisjoint(bare(parts.train + parts.dev))
        assert "Warning" not in decision
        assert run(dataset)[1] == run(dataset, update=True)[1] == []


def test_the_same_words_in_a_new_context_are_a_new_question(workspace):
    dataset = "train: train.csv, test: test.csv, context_column: hint"
    write("train.csv", rows(range(20)))
    write("test.csv", [("yes", "( confirm order )", "ordering")])
    run(dataset)
    write("train.csv", [*rows(range(20)), ("yes", "( confirm refund )", "refunding")])
    parts = run(dataset, update=True)[0]
    assert "yes" in bare(parts.train) and len(parts.test) == 1


def test_every_named_test_set_gets_its_questions_back(workspace):
    dataset = "train: train.csv, test: {easy: easy.csv, hard: hard.csv}"
    for name, numbers in {"train": range(30), "easy": range(30, 40), "hard": range(40, 50)}.items():
        write(f"{name}.csv", rows(numbers))
    before = run(dataset)[0]
    write("train.csv", rows([*range(35), *range(40, 45), *range(50, 55)]))
    write("hard.csv", rows(range(42, 50)))  # two of its questions were moved, and three were copied
    after = run(dataset, update=True)[0]
    assert bare(after.train) == bare(before.train) | {question for question, *_ in rows(range(50, 55))}
    assert {name: bare(test) for name, test in after.tests.items()} == {
        name: bare(test) for name, test in before.tests.items()
    }


def test_an_update_that_starts_from_the_model_in_use_can_be_repeated_extended_and_followed(pairs):
    def deployed():
        return (Path(status().champion_checkpoint) / "weights.safetensors").read_bytes()

    def parent(job):
        (copy,) = Path(job.storage, job.definition.path).glob("parents/*/weights.safetensors")
        return copy.read_bytes()

    run(ONE_FILE)
    warm = "model.start_from=pairs/pairs"
    for round_, size in [(2, 80), (3, 100)]:
        in_use = deployed()
        write("pairs.csv", rows(range(size)))
        assert "takes over" in run(ONE_FILE, warm, update=True)[2] and deployed() != in_use
        assert run(ONE_FILE, warm, update=True)[1] == run(ONE_FILE, warm)[1] == []
        (second_seed,) = run(ONE_FILE, warm, "final.seeds=2")[1]
        assert status().round == round_ and parent(second_seed) == in_use


def test_a_study_that_was_killed_before_its_promotion_is_unfinished(pairs):
    run(ONE_FILE)
    write("pairs.csv", rows(range(80)))
    run(ONE_FILE, update=True, promotes=False)
    assert study_state() == "unfinished" and status().unfinished
    run(ONE_FILE)
    assert study_state() == "finished" and not status().unfinished


def test_promotion_is_decided_on_dev_examples_that_neither_model_trained_on(workspace, monkeypatch):
    from semparse_core.parsing.parser import SemanticParser

    dataset = "train: train.csv, dev: dev.csv, test: test.csv"
    for name, numbers in {"train": range(30), "dev": range(100, 160), "test": range(200, 210)}.items():
        write(f"{name}.csv", rows(numbers))
    run(dataset)
    write("train.csv", rows(range(10, 40)))
    write("dev.csv", rows([*range(10), *range(100, 160)]))
    run(dataset, update=True, promotes=False)

    asked, predict = set(), SemanticParser.predict

    def noting(parser, examples, *rest):
        asked.update(questions(examples))
        return predict(parser, examples, *rest)

    monkeypatch.setattr(SemanticParser, "predict", noting)
    assert "60 dev examples" in run(dataset)[2]
    assert asked == {question for question, *_ in rows(range(100, 160))}
    assert (status().test_scorings, status().promotions_on_test) == (2, 0)


def test_each_promotion_that_has_only_test_to_go_by_is_counted_and_shown(pairs):
    run(ONE_FILE)
    write("pairs.csv", rows(range(80)))
    assert "test examples" in run(ONE_FILE, update=True)[2]
    assert (status().test_scorings, status().promotions_on_test) == (3, 1)
    write("pairs.csv", rows(range(90)))
    run(ONE_FILE, update=True)
    assert (status().test_scorings, status().promotions_on_test) == (5, 2)
    for shown in (orch("study", "status", "pairs").stdout, open_study("pairs").report()):
        assert "Test has chosen the model in use 2 times" in " ".join(shown.split())


@pytest.mark.parametrize("error", [Unavailable("the endpoint is down"), OverBudget("the budget is used up")])
def test_a_launch_whose_comparison_fails_says_so_and_the_next_one_promotes(pairs, monkeypatch, error):
    def fail(*_):
        raise error

    run(ONE_FILE)
    write("pairs.csv", rows(range(80)))
    run(ONE_FILE, update=True, promotes=False)
    with monkeypatch.context() as patch:
        patch.setattr("semparse_core.parsing.parser.SemanticParser.predict", fail)
        said = orch("study", "run", "pairs.yaml", expect=1).stderr
    assert str(error) in said and "earlier model" in said and "Next:" not in said
    assert study_state() == "unfinished"
    orch("study", "run", "pairs.yaml")
    assert study_state() == "finished"


def test_with_no_example_to_compare_on_the_earlier_model_stays_and_the_study_finishes(workspace):
    write("train.csv", rows(range(30)))
    run("train: train.csv")
    in_use = status().champion_checkpoint
    write("train.csv", rows(range(40)))
    decision = run("train: train.csv", update=True)[2]
    assert "were not compared" in decision and "Give the data set a dev or test part" in decision
    assert study_state() == "finished" and status().champion_checkpoint == in_use
    assert "were not compared" in " ".join(orch("study", "status", "pairs").stdout.split())


@pytest.mark.parametrize(("old", "new", "is_promoted"), [(0.5, 0.5, False), (0.5, 0.6, True), (1.0, 1.0, True)])
def test_a_tie_on_the_dev_examples_that_chose_the_new_model_does_not_promote_it(
    workspace, monkeypatch, old, new, is_promoted
):
    dataset = "train: train.csv, dev: dev.csv"
    write("train.csv", rows(range(30)))
    write("dev.csv", rows(range(100, 160)))
    run(dataset)
    in_use = status().champion_checkpoint
    write("train.csv", rows(range(40)))
    scores = iter([new, old])
    monkeypatch.setattr("orchestrator.search.promotion._score", lambda *_: next(scores))
    decision = run(dataset, update=True)[2]
    assert (status().champion_checkpoint != in_use) == is_promoted
    assert "favour the new model" in decision


def test_an_update_says_how_many_rows_it_keeps_out_of_train(workspace, capsys):
    dataset = "train: train.csv, test: test.csv"
    write("train.csv", rows(range(30)))
    write("test.csv", rows(range(30, 40)))
    run(dataset)
    write("train.csv", rows(range(34)))
    said = "4 rows of train and dev will not be trained on"
    assert said in orch("study", "check", "pairs.yaml", "--update").stderr
    assert run(dataset, update=True)[1] == [] and said in capsys.readouterr().out
