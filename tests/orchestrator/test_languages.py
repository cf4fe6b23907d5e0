"""Studies in each language, through the real schedule, ledger and worker."""

import csv
import io
import json
import random
import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as parquet
import pytest
from click.testing import CliRunner

from orchestrator import InputError, open_study
from orchestrator.cli.data import data
from orchestrator.cli.init import init
from orchestrator.cli.parse import evaluate, parse
from orchestrator.cli.score import score
from orchestrator.cli.study import check
from orchestrator.cluster.bundle import bundle_study
from orchestrator.execution.worker import run_job
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.tracking.sync import sync_now
from semparse_core import Task
from semparse_core.logic.languages import LANGUAGES
from tests.support.documented_plugins import save_documented_files
from tests.support.samples import unpack_sample
from tests.support.scripted import drain, launch
from tests.support.toy import toy_config, toy_recurrent

RECIPE = """
model: {width: 32, blocks: 1, heads: 2, dropout: 0, norm: pre, copy: true, word_dropout: 0.2}
training: {learning_rate: 1e-2, warmup_steps: 20, max_epochs: 8, batch_size: 8}
search.trials: 0
final.seeds: 1
"""
NEAREST = "\nplugins: [nearest.py]\nmodel.family: nearest\nsearch.trials: 0\nfinal.seeds: 1\n"
PATTERNS = {
    "sql": "SELECT {0} FROM staff WHERE name = '{1}'",
    "prolog": "ask(_{2},({0}(_{2},_9),name(_9,'{1}')))",
    "funql": "{0}(person('{1}'))",
    "top": "[IN:{0} [SL:NAME {1} ] ]",
}


def save(name, rows, header=("question", "logical_form")):
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def run(entry="", settings=RECIPE):
    Path("toy.yaml").write_text(f"datasets: [{{name: staff, train: train.csv, test: test.csv, {entry}}}]{settings}")
    drain(launch(), run_job)
    return open_study("toy")


def orch(command, *arguments):
    return CliRunner().invoke(command, arguments, catch_exceptions=False)


def examples(language, names):
    return [
        (f"What {fact} is {name} from?", PATTERNS[language].format(fact, name, 100 + number))
        for number, name in enumerate(names)
        for fact in ("town", "team")
    ]


def test_new_values_reach_the_form_exactly(workspace):
    generator = random.Random(0)

    def rows(count):
        words = ["".join(generator.choices("bdfgklmnprstvz", k=6)).title() for _ in range(3 * count)]
        names = [
            *words[:count],
            *(f"O'{word}" for word in words[count : 2 * count]),
            *(f"{word}, East" for word in words[-count:]),
        ]
        names += ["".join(generator.sample("河海月江石林星湖山田", 2)) for _ in range(count)]
        return [
            (f"Where is {name} from?", "SELECT id,town FROM staff WHERE name='{}'".format(name.replace("'", "''")))
            for name in names
        ]

    save("train.csv", rows(60)), save("test.csv", rows(5))
    study = run()
    predicted = parquet.read_table(study.status().searches[0].final[0].predictions).to_pylist()
    assert sum(row["prediction"] == row["gold"] for row in predicted) >= 18
    assert all(row["correct"] == (row["prediction"] == row["gold"]) for row in predicted)
    assert "The forms of staff (sql) are compared as syntax trees" in study.report("markdown")
    untidy = "  Where\u200b is\nO'Zed from? "
    assert study.parser().parse([untidy])[0][0].form == "SELECT id,town FROM staff WHERE name='O''Zed'"


@pytest.mark.parametrize(
    ("language", "config"),
    [
        *(
            (
                language,
                toy_config({"grammar": True, "blocks": 1}, {"recombine_words": 0.3, "max_epochs": 50, "batch_size": 8}),
            )
            for language in PATTERNS
        ),
        *zip(PATTERNS, map(toy_recurrent, ["seq2tree", "coarse_to_fine", "asn", "seq2tree"]), strict=True),
    ],
)
@pytest.mark.usefixtures("larger_first_weights")
def test_the_grammar_swaps_and_tree_decoders_work_in_each_language(language, config):
    rows, rules = examples(language, ["Bo", "Ely East", "Kim"]), LANGUAGES[language]
    learner = config.model.learner(Task(rows * 6, language=language), config.training, 0, "cpu")
    for _ in range(config.training.max_epochs):
        learner.train_epoch()
    found = learner.parse([question for question, _ in rows], config.decoding, 1)
    assert [rules.key(one[0].form) for one in found] == [rules.key(form) for _, form in rows]


@pytest.mark.parametrize("grammar", [False, True])
def test_only_the_grammar_keeps_a_poor_network_to_sql_that_parses(grammar):
    rows, config = (
        examples("sql", ["Bo", "Ely East", "Kim"]) * 8,
        toy_config({"grammar": grammar, "copy": True, "blocks": 1}),
    )
    learner = config.model.learner(Task(rows, language="sql"), config.training, 0, "cpu")
    for _ in range(7):
        learner.train_epoch()
    forms = [
        one.form
        for found in learner.parse([question for question, _ in rows[:6]], config.decoding, 12)
        for one in found
    ]
    assert forms and all(map(LANGUAGES["sql"].is_well_formed, forms)) == grammar


def test_a_beam_whose_every_form_is_refused_is_widened(monkeypatch):
    rows, config = examples("sql", ["Bo", "Ely East", "Kim"]) * 8, toy_config({"grammar": True, "blocks": 1})
    learner = config.model.learner(Task(rows, language="sql"), config.training, 0, "cpu")
    for _ in range(15):
        learner.train_epoch()
    greedy, question = config.decoding.model_copy(update={"beam_size": 1}), rows[0][0]
    refused = learner.parse([question], greedy, 1)[0][0].form
    notation = type(learner.codec.notation)
    monkeypatch.setattr(notation, "is_well_formed", lambda _, form: form != refused)
    assert learner.parse([question], greedy, 1)[0][0].form != refused


def test_each_check_shows_the_language_and_a_pair_as_it_was_read(workspace):
    save("staff.csv", examples("prolog", "ABCDEFGH"))
    shown = [orch(data, "check", "staff.csv").stdout, orch(init, "staff.csv").stderr, orch(check, "staff.yaml").stdout]
    for text in shown:
        assert "Language: prolog" in text and "question  What " in text and "form      ask(_10" in text
    assert (
        'language: "prolog"' in Path("staff.yaml").read_text() and "proposed" in shown[0] and "proposed" not in shown[2]
    )
    with pytest.raises(InputError, match="Did you mean 'prolog'"):
        orch(data, "check", "staff.csv", "--language=prolg")


def test_a_query_split_of_top_keeps_each_skeleton_in_one_part(workspace):
    rows = [
        (f"{verb} {name}", f"[IN:DO_{kind} {verb} [SL:NAME {name} ] ]")
        for kind in range(10)
        for verb, name in [(f"ring{kind}", "Bo"), (f"get{kind}", "Al")]
    ]
    save("all.csv", rows), save("train.csv", rows[::2]), save("test.csv", rows[1::2])
    assert (
        json.loads(orch(data, "check", "all.csv", "--split=query", "--json").stdout)["overlap"]["test"][
            "templates_in_train"
        ]["count"]
        == 0
    )
    assert (
        json.loads(orch(data, "check", "train.csv", "--test=test.csv", "--json").stdout)["overlap"]["test"][
            "templates_in_train"
        ]["count"]
        == 10
    )


def test_a_context_reaches_the_model_by_every_way_and_a_bad_row_spares_the_batch(workspace):
    save_documented_files(".")
    rows = [
        (f"count {word}", f"SELECT COUNT(*) FROM {table}", table, table[0])
        for word in ("all", "them")
        for table in ("cats", "dogs")
    ]
    header = ("question", "logical_form", "db_id", "level")
    save("train.csv", rows, header), save("test.csv", [rows[0], (*rows[1][:1], "SELECT 1", *rows[1][2:])], header)
    study = run("context_column: db_id, slice_column: level", NEAREST)
    slices = {row["Slice"]: row["Test"] for row in csv.DictReader(io.StringIO(study.report("csv", "slices")))}
    assert (slices["category: c"], slices["category: d"]) == ("100.00", "0.00")
    scores = json.loads(
        orch(evaluate, "toy/staff", "test.csv", "--context-column=db_id", "--slice-column=level", "--json").stdout
    )
    assert scores["slices"] == {"c": {"examples": 1, "accuracy": 1}, "d": {"examples": 1, "accuracy": 0}}
    assert orch(parse, "toy/staff", "count all", "--context=dogs").stdout.strip() == rows[1][1]
    for refused in (lambda: study.parser().parse(["count all"]), lambda: orch(evaluate, "toy/staff", "test.csv")):
        with pytest.raises(InputError, match="trained with a context"):
            refused()

    import mlflow

    sync_now(workspace, "toy")
    mlflow.set_tracking_uri(workspace.tracking_uri.reveal())
    batch = pd.DataFrame(
        {
            "question": ["count all", None, " ", "count all", "a " * 600],
            "context": ["dogs", "dogs", "dogs", None, "dogs"],
        }
    )
    answers = mlflow.pyfunc.load_model("models:/toy.staff@champion").predict(batch)
    assert (
        answers["logical_form"].tolist() == [rows[1][1], "", "", "", ""] and answers["score"].tolist()[1:] == [None] * 4
    )
    assert answers["error"][0] is None
    for error, cause in zip(answers["error"][1:], ["missing", "blank", "no context", "over the limit"], strict=True):
        assert cause in error


def test_a_plug_in_adds_a_language(workspace):
    save_documented_files(".")
    save("train.csv", [("red hat", "red hat"), ("blue cap", "blue cap")]), save("test.csv", [("hat red", "hat red")])
    study = run("language: bag", NEAREST.replace("nearest.py", "nearest.py, bag.py"))
    assert study.results.select(["test_accuracy", "string_accuracy"]).to_pylist() == [
        {"test_accuracy": 1, "string_accuracy": 0}
    ]
    assert "(bag) are compared by its plug-in" in study.report("markdown")
    Path("predicted.txt").write_text("red hat\n")
    assert (
        json.loads(orch(score, "test.csv", "predicted.txt", "--language=bag", "--plugin=bag.py", "--json").stdout)[
            "accuracy"
        ]
        == 1
    )


def test_shards_and_parallel_files_travel_with_a_job(workspace, tmp_path, monkeypatch):
    rows = examples("funql", "ABCD")
    save("a-1.csv", rows[:4]), save("a-2.csv", rows[4:])
    for name, column in (("test.src", 0), ("test.tgt", 1)):
        Path(name).write_text("\n".join(row[column] for row in rows))
    Path("toy.yaml").write_text("datasets: [{name: staff, train: 'a-*.csv', test: {own: test.src}}]" + RECIPE)
    (job := tmp_path / "job").mkdir()
    here, arguments = (
        orch(check, "toy.yaml").stdout,
        bundle_study(job, StudyPlanner(Request("toy.yaml")), workspace.data_cache, {}),
    )
    monkeypatch.chdir(shutil.move(job, tmp_path / "elsewhere"))
    assert (
        orch(check, *arguments.as_arguments()).stdout == here
        and len([path for path in Path("data").rglob("*") if path.is_file()]) == 4
    )


def test_a_study_that_an_earlier_release_began_on_sql_keeps_its_split_and_its_comparison(workspace):
    unpack_sample("workspace_1_sql")
    assert [job.definition.data.language for job in drain(launch("final.seeds=1", study="staff.yaml"), run_job)] == [
        "lambda"
    ]
    assert "otherwise token for token" in open_study("staff").report("markdown")
    Path("staff.yaml").write_text(Path("staff.yaml").read_text().replace("split: query", "split: query, language: sql"))
    with pytest.raises(InputError, match="language: was lambda, is now sql"):
        launch(study="staff.yaml")
