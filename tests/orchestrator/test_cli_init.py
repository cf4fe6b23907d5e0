from pathlib import Path

import pytest
from click.testing import CliRunner
from ruamel.yaml import YAML

from orchestrator.cli.init import init
from orchestrator.study.planner import Request, StudyPlanner
from semparse_core.base.errors import InputError
from semparse_core.data.own_data_config import OwnData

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
    assert written == "jobs.yaml"
    assert study["datasets"] == [{"name": "jobs", "file": "jobs.csv", "split": "question", "language": "sexpr"}]
    assert study["model"]["copy"] is True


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
