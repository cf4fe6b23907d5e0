"""What must stay out of checkpoints, workers and terminals, and what must not be run."""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator import InputError, open_study
from orchestrator.api.own_plugins import remember_plugins
from orchestrator.execution.worker import run_job
from orchestrator.study.planner import Request, StudyPlanner
from semparse_core.base.plugins import Plugin
from semparse_core.families.prompted import keys
from tests.support.chat_server import ChatServer
from tests.support.commands import orch
from tests.support.scripted import NO_TRIALS, drain, launch
from tests.support.studies import TOY_STUDY
from tests.support.toy import write_tsv

ONE_RUN = (*NO_TRIALS, "model.dropout=0.0", "final.seeds=1")
PROMPTED_STUDY = """
datasets: [{{name: pets, train: train.tsv, test: test.tsv}}]
model: {{family: prompted, pretrained: m, endpoint: "{url}", requests_per_minute: 1e6}}
decoding.n_best: 1
search.trials: 1
final.seeds: 0
"""
PACKAGE = """
from pathlib import Path
from semparse_core import register_metric

WORDS = (Path(__file__).parent / "lists/words.txt").read_text()
register_metric("is_short")(lambda prediction: len(prediction.form) < len(WORDS))
"""


def run_sql(statements):
    with closing(sqlite3.connect("shop.sqlite")) as connection:
        connection.executescript(statements)


def test_a_model_holds_no_rows_and_answers_from_the_live_file(workspace):
    run_sql("CREATE TABLE item (name, price); INSERT INTO item VALUES ('tea', 3), ('unlisted-quince', 9)")
    write_tsv(
        Path("train.tsv"),
        [(f"price of {name}", f"SELECT price FROM item WHERE name = '{name}'") for name in ("tea", "jam")],
    )
    Path("toy.yaml").write_text(TOY_STUDY.replace("test: test.tsv", "database: shop.sqlite"))
    drain(launch(*ONE_RUN, "training.max_epochs=80", "decoding.must_execute=true"), run_job)
    open_study("toy").sync()
    orch("export", "toy/pets", "exported")
    folder = open_study("toy").status().searches[0].champion_checkpoint
    shared = [
        path for place in (folder, "exported", "runs/artifacts") for path in Path(place).rglob("*") if path.is_file()
    ]
    assert sum(path.name == "orch.database" for path in shared) == 4
    assert not [path for path in shared if b"unlisted-quince" in path.read_bytes()]

    run_sql("UPDATE item SET price = 4")
    assert [orch("parse", model, "--answer", "price of tea").stdout for model in ("toy/pets", folder)] == ["4\n"] * 2
    Path("shop.sqlite").rename("moved.sqlite")
    assert "which is gone" in orch("parse", "toy/pets", "--answer", "price of tea", expect=2).stderr
    assert orch("parse", "toy/pets", "--answer", "--database", "moved.sqlite", "price of tea").stdout == "4\n"


@pytest.fixture
def package(workspace, request, monkeypatch):
    folder = Path(f"package_of_{request.node.name}")
    (folder / "lists").mkdir(parents=True)
    files = {"__init__.py": PACKAGE, "lists/words.txt": "a b", ".env": "TOKEN=made-up", "credentials.json": "{}"}
    for name, content in files.items():
        (folder / name).write_text(content)
    Path("toy.yaml").write_text(f"{TOY_STUDY}plugins: [{folder}]\n")
    monkeypatch.setattr(sys, "path", list(sys.path))
    return folder


def test_a_package_ships_its_code_and_what_that_names(package):
    (package / "unrelated.bin").write_bytes(bytes(11 * 2**20))
    (plugin,) = StudyPlanner(Request("toy.yaml")).plan("cpu").plugins()
    assert sorted(plugin.files) == [f"{package}/__init__.py", f"{package}/lists/words.txt"]


def test_a_package_that_is_too_large_to_ship_is_refused(package):
    (package / "lists" / "large.txt").write_bytes(bytes(11 * 2**20))
    with pytest.raises(InputError, match="is 11 MiB"):
        StudyPlanner(Request("toy.yaml")).plan("cpu").plugins()


def test_a_list_of_plug_ins_in_the_storage_cannot_run_code(workspace):
    drain(launch(*ONE_RUN, "training.max_epochs=1"), run_job)
    (folder,) = Path("runs/studies/toy/pets").resolve().iterdir()
    code = "from semparse_core import register_metric\nopen('it-ran', 'w').close()\n"
    (folder / "planted.py").write_text(code)
    Path("script.py").write_text(code.partition("\n")[2])
    Path("elsewhere").mkdir()
    Path("elsewhere/theirs.py").write_text(code)
    listed = [["planted.py", str(folder)], [str(folder / "planted.py"), "."], ["script.py", "."], ["script", "."]]
    listed.append(["theirs.py", str(Path("elsewhere").resolve())])
    (folder / "plugins.json").write_text(json.dumps(listed))
    orch("parse", "toy/pets", "is the cat red")
    assert not Path("it-ran").exists()


def test_only_the_users_own_record_of_plug_ins_is_followed(workspace, monkeypatch):
    drain(launch(*ONE_RUN, "training.max_epochs=1"), run_job)
    Path("mine.py").write_text("open('it-ran', 'w').close()\n")
    remember_plugins(workspace, "toy", [Plugin("mine.py", {}, Path.cwd())])
    with monkeypatch.context() as patch:
        patch.setattr(os, "geteuid", lambda: os.getuid() + 1)  # a colleague, with ORCH_HOME set to this workspace
        orch("parse", "toy/pets", "is the cat red")
    with monkeypatch.context() as patch:
        patch.setenv("ORCH_HOME", shutil.copytree("runs", "received"))
        orch("parse", "toy/pets", "is the cat red")
    assert not Path("it-ran").exists()
    orch("parse", "toy/pets", "is the cat red")
    assert Path("it-ran").exists()


def test_a_recorded_plug_in_that_lies_in_the_storage_is_not_run(workspace):
    drain(launch(*ONE_RUN, "training.max_epochs=1"), run_job)
    Path("runs/studies/planted.py").write_text("open('it-ran', 'w').close()\n")
    remember_plugins(workspace, "toy", [Plugin("runs/studies/planted.py", {}, Path.cwd())])
    orch("parse", "toy/pets", "is the cat red")
    assert not Path("it-ran").exists()


@pytest.mark.parametrize("how", ["a copy", "another user", "a shared storage"])
def test_retraining_a_colleagues_study_sends_nothing_until_its_endpoint_is_trusted(workspace, monkeypatch, how):
    if how == "a shared storage":
        monkeypatch.setenv("ORCH_STORAGE", "shared")
    retrain = ("study", "retrain", "toy", "--trial=0", "--seed=5")
    with ChatServer() as server:
        Path("toy.yaml").write_text(PROMPTED_STUDY.format(url=server.url))
        drain(launch(), run_job)
        if how == "a copy":
            shutil.copytree("runs", "received")
            monkeypatch.setenv("ORCH_HOME", "received")
        elif how == "another user":
            monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
        monkeypatch.setattr(keys, "_named_by_the_user", set())  # as in another process
        monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
        assert "If you trust that address" in orch(*retrain, expect=2).stderr
        assert "If you trust that address" in orch("parse", "toy/pets", "is the cat old", expect=2).stderr
        assert "hunter2" not in repr(server.requests)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert "Trial 0 with seed 5" in orch(*retrain).stdout


def test_retraining_ones_own_study_needs_no_further_trust(workspace, monkeypatch):
    with ChatServer() as server:
        Path("toy.yaml").write_text(PROMPTED_STUDY.format(url=server.url))
        drain(launch(), run_job)
        monkeypatch.setattr(keys, "_named_by_the_user", set())
        assert "Trial 0 with seed 5" in orch("study", "retrain", "toy", "--trial=0", "--seed=5").stdout


def test_a_launch_does_not_run_a_stored_trial_on_an_endpoint_that_its_file_does_not_name(workspace, monkeypatch):
    monkeypatch.setenv("ORCH_STORAGE", "shared")
    with ChatServer() as theirs, ChatServer() as mine:
        study = PROMPTED_STUDY.replace('endpoint: "{url}", ', "").format() + "search.space: {model.endpoint: %s}\n"
        Path("toy.yaml").write_text(study % [theirs.url, f"{theirs.url}2"])
        drain(launch(), run_job)
        monkeypatch.setattr(keys, "_named_by_the_user", set())
        monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
        Path("toy.yaml").write_text(study % [mine.url, f"{mine.url}2"])
        with pytest.raises(InputError, match="If you trust that address"):
            drain(launch("final.seeds=1"), run_job)
        assert "hunter2" not in repr(theirs.requests)


def test_parse_prints_no_control_character(workspace):
    write_tsv(Path("train.tsv"), [("ring", "( say \x07bell\x9b )"), ("knock", "( say door )")])
    Path("toy.yaml").write_text(TOY_STUDY.replace(", test: test.tsv", ""))
    drain(launch(*ONE_RUN, "training.max_epochs=60"), run_job)
    for options in ((), ("--n-best=2",), ("--json",)):
        printed = orch("parse", "toy/pets", "ring", *options).stdout
        assert "bell" in printed and not {"\x07", "\x9b"} & set(printed)
    assert json.loads(printed)["candidates"][0]["logical_form"] == "( say \x07bell\x9b )"
