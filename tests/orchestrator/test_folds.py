"""Cross-validation, confidences, and starting from an earlier study, with the test in Ray's place."""

import csv
import io
import json
from itertools import islice
from pathlib import Path

import pytest

from orchestrator import InputError, load_parser
from orchestrator.execution.worker import run_job
from orchestrator.store.store import Store
from semparse_core.base.storage import Folder
from semparse_core.corpora.demo.corpus import demo_dataset
from semparse_core.data.duplicates import template_key
from semparse_core.data.examples import Dataset, from_pairs, pairs
from semparse_core.data.splits import search_data
from semparse_core.runs.run_files import RunFiles
from semparse_core.runs.training import run_trial
from semparse_core.runs.trial_data import TrialData
from tests.support.commands import orch
from tests.support.scripted import drain, launch, scripted
from tests.support.toy import EXAMPLES, toy_config, write_tsv

STUDY = """
datasets: [{name: pets, train: all.tsv, test: some.tsv}]
model: {width: 32, blocks: 1, heads: 2, dropout: 0.1, norm: pre, copy: true}
training: {learning_rate: 1e-2, warmup_steps: 5, batch_size: 8, max_epochs: 14, eval_every: 7}
search: {trials: 1, folds: 3}
final.seeds: 1
variants: {plain: {}, slow: {training.learning_rate: 1e-4}, reranked: {model.rerankers: [coverage]}}
"""


def table(name):
    printed = orch("study", "report", "folded", "--format", "csv", "--table", name).stdout
    return {row["Search"]: row for row in csv.DictReader(io.StringIO(printed))}


def test_folds_follow_the_data_sets_rule_and_hold_train_and_dev():
    demo = demo_dataset()
    data = search_data(Dataset(demo.train, demo.dev, demo.test, split="query"), 0.15, 0, folds=4)
    assert pairs(data.dev) == pairs(demo.train) + pairs(demo.dev) and pairs(data.final_train) == pairs(demo.train)
    placed = {
        (template_key(*example, "lambda"), fold)
        for example, fold in zip(pairs(data.dev), [one.fold for one in data.dev], strict=True)
    }
    assert len(placed) == len(dict(placed)) and {fold for _, fold in placed} == {0, 1, 2, 3}
    with pytest.raises(InputError, match="folds is 4, and train and dev have 3 different questions"):
        search_data(Dataset(*(from_pairs(EXAMPLES[:size]) for size in (3, 0, 0))), 0.15, 0, folds=4)


def test_no_fold_sees_its_own_examples_and_a_stopped_cross_validation_ends_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr("semparse_core.runs.training._MOST_SHARE_SAVING_STATE", 1e9)
    unrelated = from_pairs([(f"word{number}", f"( form{number} )") for number in range(12)])
    both = search_data(Dataset(unrelated, [], []), 0.15, 0, folds=3).dev
    config, ends = toy_config(training={"max_epochs": 30, "eval_every": 10}), []
    for name, launches in {"whole": [None], "stopped": [1, None]}.items():
        files = RunFiles(Folder.at(tmp_path / name))
        for saves in launches:
            files.claim()
            *_, progress = islice(run_trial(config, 0, TrialData(both, both), files), saves)
        ends.append([(epoch.train_loss, epoch.dev_accuracy) for epoch in progress.history])
    assert ends[0] == ends[1] and progress.dev_ranks == [0] * 12
    parses = load_parser(tmp_path / "whole" / RunFiles(Folder.at(tmp_path / "whole")).progress().checkpoint).parse(
        [one.question for one in both]
    )
    assert [found[0].form == form for found, (_, form) in zip(parses, pairs(both), strict=True)] == [
        one.fold != 0 for one in both
    ]


def test_a_cross_validated_study_tells_variants_apart_and_its_model_knows_when_to_abstain(workspace):
    write_tsv(Path("all.tsv"), EXAMPLES[:78])
    write_tsv(Path("some.tsv"), EXAMPLES[78:])
    Path("folded.yaml").write_text(STUDY)
    jobs = drain(launch(study="folded.yaml"), run_job)
    finals = [job for job in jobs if job.tests]
    assert [job.dev for job in finals] == [None] * 3
    assert {"names kept" in job.ranking.weights for job in finals} == {True, False}

    slow = table("paired")["pets/slow"]
    assert slow["Examples"] == "78" and float(slow["95% interval"].split()[-1]) < -50
    assert slow["Covers"] == "questions only"
    plain = table("candidates")["pets/plain"]
    assert 60 < float(plain["In 1"]) <= float(plain["In 5"]) and float(plain["Calibration error"]) < 0.15
    assert sum(map(float, list(table("causes")["pets/slow"].values())[1:])) == pytest.approx(100, abs=0.02)
    orch("study", "report", "folded")
    assert "Dev accuracy against coverage" in (workspace.home / "reports" / "folded.html").read_text()

    questions = (EXAMPLES[0][0], "who won the war in spain")
    for model in ("folded/pets/plain", "folded/pets/reranked"):
        assert orch("parse", model, *questions, "--min-confidence", 0.5).stdout == f"{EXAMPLES[0][1]}\n\n"
    (listed,) = json.loads(orch("parse", "folded/pets/plain", questions[0], "--json").stdout)["candidates"]
    assert listed["confidence"] == pytest.approx(
        load_parser("folded/pets/plain").parse(questions, n_best=3)[0][0].confidence, abs=1e-3
    )

    with pytest.raises(InputError, match=r"search\.folds: was 3, is now 4"):
        launch("search.folds=4", study="folded.yaml")


def test_a_model_without_confidences_says_so(workspace):
    checkpoint = Path(__file__).parents[1] / "formats" / "checkpoint_1"
    assert "has no confidences" in orch("parse", checkpoint, "a cat", "--min-confidence", 0.5, expect=2).stderr


def test_a_study_tries_an_earlier_ones_best_settings_first(workspace):
    space = "datasets: [demo]\nfinal.seeds: 0\nsearch: {trials: %d, space: {model.blocks: {min: 1, max: %d}}}\n"
    Path("first.yaml").write_text(space % (30, 30) + "model.dropout: 0.4\n")
    Path("second.yaml").write_text(
        space % (4, 29) + "search.settings_from: first\nsearch.space.model.dropout: {min: 0.1, max: 0.3}\n"
    )
    assert "there is no study 'first'" in orch("study", "check", "second.yaml", expect=2).stderr
    drain(launch(study="first.yaml"), lambda job: scripted(lambda _: [job.config["model"]["blocks"] / 100])(job))
    drain(launch("search.trials=1", study="second.yaml"), scripted(lambda _: [0.5]))
    drain(launch(study="second.yaml"), scripted(lambda _: [0.5]))
    (search,) = Store(workspace).searches("second")
    assert [run.params["model.blocks"] for run in search.trials[:2]] == [29, 28], "30 is outside its space"
    assert all(0.1 <= run.params["model.dropout"] <= 0.3 for run in search.trials)
