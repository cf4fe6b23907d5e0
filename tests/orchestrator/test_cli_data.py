import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from orchestrator.cli.data import data
from semparse_core.base.errors import InputError


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORCH_HOME", str(tmp_path / "runs"))
    monkeypatch.setenv("ORCH_DATA_MIRROR", str(tmp_path / "no_mirror"))
    return tmp_path


def run(*arguments):
    return CliRunner().invoke(data, arguments, catch_exceptions=False)


def test_list_has_the_papers_counts_and_vocabularies(mirror, monkeypatch):
    monkeypatch.setenv("ORCH_DATA_MIRROR", str(mirror))
    sizes = ("train", "dev", "test", "question_vocabulary", "form_vocabulary")
    listed = {row["name"]: [row[size] for size in sizes] for row in json.loads(run("list", "--json").stdout)}
    assert listed["atis"] == [4434, 491, 448, 433, 166]
    assert listed["geo_question_split"] == [583, 15, 279, 243, 141]


def test_list_without_the_corpora_still_names_them():
    result = run("list")
    lines = {line.split()[0]: line for line in result.stdout.splitlines()}
    assert result.exit_code == 0
    assert lines["atis"].split()[1:4] == ["-"] * 3
    assert "600" in lines["demo"] and "Synthetic" in lines["demo"]
    assert result.stderr.count("ORCH_DATA_MIRROR") == 1


def test_fetch_prints_the_cached_files(mirror, monkeypatch, folder):
    monkeypatch.setenv("ORCH_DATA_MIRROR", str(mirror))
    paths = [Path(line) for line in run("fetch", "geo").stdout.splitlines()]
    assert [path.name for path in paths] == ["train.txt", "test.txt"]
    assert all(path.is_file() and path.is_relative_to(folder) for path in paths)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fetch", "atsi"], "Did you mean 'atis'"),
        (["fetch", "geo"], "Could not get"),
        (["check", "atsi"], "Did you mean 'atis'"),
        (["check", "missing.csv"], "missing.csv: cannot be read"),
        (["check", ""], "empty"),
        (["check", "caf\udce9.csv"], "UTF-8 locale"),
        (["check", "demo", "--split", "query"], "built-in"),
        (["check", "a.csv", "--ids", "ids.json", "--test", "b.csv"], "single file"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(InputError, match=message):
        run(*arguments)


def test_check_a_corpus():
    report = json.loads(run("check", "demo", "--json").stdout)
    assert [part["examples"] for part in report["parts"].values()] == [600, 100, 200]
    assert report["overlap"]["test"]["questions_in_train"]["count"] == 0


def test_check_files_and_show_their_text_as_text(folder):
    (folder / "a.csv").write_text("question,sql\n[/bold] \x1b[2J,f(a\nlakes,f(b)\n")
    (folder / "b.csv").write_text("question,sql\nlakes,f(b)\npeaks,g(b)\n")
    output = run("check", "a.csv", "--test", "b.csv", "--form-column", "sql").stdout
    assert "'[/bold] \\x1b[2J'" in output
    assert "Cannot be got right - 50.0%" in " ".join(output.split())
