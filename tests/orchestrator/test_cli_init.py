import re
import sqlite3
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path

import duckdb
import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

from orchestrator.cli.init import init
from orchestrator.study.migrations import STUDY_FILE_VERSION
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.study.recipe import ENCODER, DataProfile, Recipe
from semparse_core.base.errors import InputError
from semparse_core.data.own_data_config import OwnData
from tests.support.composing import command_examples, film_examples

ROWS = "".join(f"ask {number},( f{number} )\n" for number in range(10))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "jobs.csv").write_text("question,logical_form\n" + ROWS)
    return tmp_path


def run(*arguments):
    written = CliRunner().invoke(init, arguments, catch_exceptions=False).stdout.strip()
    return written, YAML(typ="safe").load(Path(written))


def test_a_single_file_gets_a_question_split():
    written, study = run("jobs.csv")
    assert written == "jobs.yaml" and study["version"] == STUDY_FILE_VERSION
    assert study["datasets"] == [{"name": "jobs", "file": "jobs.csv", "split": "question", "language": "sexpr"}]
    assert study["model"]["copy"] is True


@pytest.mark.parametrize("driver", [sqlite3, duckdb])
def test_skip_columns_is_suggested_only_where_it_works(folder, driver):
    with closing(driver.connect("shop.db")) as connection:
        connection.execute("CREATE TABLE a (id INTEGER)")
    (folder / "shop.csv").write_text("question,logical_form\n" + "".join(f"ask {n},SELECT {n}\n" for n in range(10)))
    written, _ = run("shop.csv", "--database", "shop.db", "--language", "sql")
    assert ("skip_columns" in Path(written).read_text()) == (driver is sqlite3)


def test_paths_are_relative_to_the_study_file(folder):
    _, study = run(str(folder / "jobs.csv"), "--test", "jobs.csv", "--output", "studies/first.yaml")
    assert study["datasets"] == [{"name": "jobs", "train": "../jobs.csv", "test": "../jobs.csv", "language": "sexpr"}]


@pytest.mark.parametrize("name", ["a: b #c.csv", 'it\'s "né" \\.csv', "数据.csv", "a\nb\x85.csv", "1e3.csv", "geo.csv"])
def test_any_name_survives_as_text(folder, name):
    (folder / name).write_text("question,{no}: *x\n" + ROWS)
    _, study = run(name, "--form-column", "{no}: *x", "--split", "query")
    dataset = OwnData(**study["datasets"][0])
    assert (dataset.file, dataset.form_column, dataset.split) == (name, "{no}: *x", "query")
    assert dataset.name != "geo"


def test_an_existing_file_is_kept(folder):
    (folder / "jobs.yaml").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        run("jobs.csv")
    assert (folder / "jobs.yaml").read_text() == "mine"


def test_nothing_is_written_for_data_that_cannot_be_read(folder):
    with pytest.raises(InputError, match="no column is called 'sql'"):
        run("jobs.csv", "--form-column", "sql")
    assert not (folder / "jobs.yaml").exists()


@pytest.mark.parametrize("profile", ["cpu", "gpu"])
def test_the_written_file_is_a_valid_study(folder, profile):
    written, _ = run("jobs.csv", "--output", "studies/first.yaml")
    plan = StudyPlanner(Request(written)).plan(profile)
    assert plan.datasets["jobs"].file == [str(folder.resolve() / "jobs.csv")]


def test_the_recipe_follows_the_size_and_the_forms_of_the_data():
    def recipe(examples, form_tokens=10, language="sql", has_database=False):
        data = DataProfile(examples, examples, form_tokens, True, False, language, "question")
        sections = Recipe(data, has_database, cores=2).sections()
        return {f"{name}.{key}": choice.value for name, own in sections.items() for key, choice in own.items()}

    few, many = recipe(120, has_database=True), recipe(25_000, form_tokens=50, language="tokens")
    assert few["search.folds"] and few["final.train_on_dev"] and few["training.synthetic_pairs"] > 1000
    assert not {"search.folds", "training.synthetic_pairs"} & many.keys()
    assert many["model.phrases"] and "model.phrases" not in few
    for examples, budget in ((400, 3000), (900, 3000), (2000, 5000), (20_000, 5000)):
        settings = recipe(examples)
        steps = examples * settings["training.max_epochs"] / settings["training.batch_size"]
        assert steps == pytest.approx(budget, rel=0.02)


def write_pairs(path, examples):
    Path(path).write_text("question\tlogical_form\n" + "".join(f"{question}\t{form}\n" for question, form in examples))


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The extra is installed, the hub cannot be reached, and its cache is this empty folder."""
    monkeypatch.setattr("orchestrator.cli.init.find_spec", find_spec)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


def cache_the_encoder(hub):
    model = hub / f"models--{ENCODER.replace('/', '--')}"
    for name, text in {"refs/main": "abc", "snapshots/abc/config.json": "{}"}.items():
        (model / name).parent.mkdir(parents=True)
        (model / name).write_text(text)


def encoder_and_message(*options, examples=None):
    write_pairs("films.tsv", examples or film_examples(60))
    Path("films.yaml").unlink(missing_ok=True)
    result = CliRunner().invoke(init, ["films.tsv", *options], catch_exceptions=False)
    assert StudyPlanner(Request("films.yaml")).plan("cpu")
    return YAML(typ="safe").load(Path("films.yaml"))["model"].get("encoder"), result.stderr


def test_without_the_extra_init_says_what_it_would_gain():
    encoder, said = encoder_and_message()
    assert encoder is None and "points of accuracy" in said and ".[pretrained]" in said
    assert encoder_and_message("--encoder")[0] == ENCODER  # for a study that will run on another machine


def test_the_encoder_is_used_where_it_can_be_had(hub):
    encoder, said = encoder_and_message()
    assert encoder is None and "reach Hugging Face" in said
    cache_the_encoder(hub)
    encoder, said = encoder_and_message()
    assert encoder == ENCODER and "--no-encoder" in said


def test_phrases_are_recombined_for_fewer_epochs_where_an_encoder_must_read_each_new_one():
    write_pairs("films.tsv", film_examples(400))
    plain, encoded = (run("films.tsv", f"--{flag}", "-o", flag)[1]["training"] for flag in ("no-encoder", "encoder"))
    assert encoded["recombine_phrases"] == plain["recombine_phrases"] and encoded["max_epochs"] < plain["max_epochs"]


def test_the_encoder_is_left_out_on_request_and_where_it_is_not_known_to_help(hub):
    cache_the_encoder(hub)
    german = [(f"wie viele Filme hat Nummer {row}", f"count(film({row}))") for row in range(40)]
    for encoder, said in (
        encoder_and_message("--no-encoder"),
        encoder_and_message("--split", "length"),
        encoder_and_message(examples=german),
    ):
        assert encoder is None and "encoder" not in said


def test_recombination_is_proposed_as_far_as_the_examples_allow_it():
    def proposed(name, examples):
        write_pairs(name, examples)
        study = run(name)[1]
        return [key for key in study["training"] if "recombine" in key], "induced_grammar" in study["model"][
            "rerankers"
        ]

    assert proposed("films.tsv", film_examples(400)) == (["recombine_words", "recombine_phrases"], True)
    assert proposed("commands.tsv", command_examples()[0]) == (["recombine_words", "recombine_phrases"], True)
    flat_films = [(question, re.sub(r"[()']", " ", form)) for question, form in film_examples(60)]
    assert "recombine_phrases" not in proposed("flat_films.tsv", flat_films)[0]
    unrelated = [
        (f"ask {row % 7} {row % 11} {row % 13}", f"f{row**3 // 97 % 3}(g{row**2 // 31 % 3})") for row in range(400)
    ]
    assert proposed("noise.tsv", unrelated) == ([], False)


def test_given_parts_may_say_how_test_differs_and_may_come_as_ids():
    write_pairs("films.tsv", film_examples(100))
    Path("ids.json").write_text('{"train": [0, 1, 2, 3, 4, 5], "test": [6]}')
    for number, (options, entry) in enumerate(
        [
            (["--test", "films.tsv"], {"train": "films.tsv", "test": "films.tsv"}),
            (["--ids", "ids.json"], {"file": "films.tsv", "ids": "ids.json"}),
            ([], {"file": "films.tsv"}),
        ]
    ):
        written, study = run("films.tsv", *options, "--split", "length", "-o", f"study{number}.yaml")
        assert study["datasets"] == [{"name": "films", **entry, "split": "length", "language": "funql"}]
        assert "folds" not in study["search"] and StudyPlanner(Request(written)).plan("cpu")
