"""`run_study` and `open_study`, as far as they need no Ray. The notebook's test runs a whole study."""

import os
import signal
import threading
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from orchestrator import InputError, RunError, open_study, run_study
from orchestrator.execution.messages import JobUpdate
from orchestrator.execution.worker import run_job
from tests.support.scripted import drain, launch

SHORT = ("search.trials=2", "training.max_epochs=2")


def test_a_study_that_the_command_ran_is_the_same_study_from_a_path_or_a_dict(workspace):
    drain(launch(*SHORT), run_job)
    before = dict(os.environ), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    study = run_study(Path("toy.yaml"), trials=2, set={"training.max_epochs": 2}, profile="cpu")
    assert (dict(os.environ), signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)) == before
    columns = ["dataset", "variant", "number", "state", "dev_accuracy", "model.dropout", "model.heads"]
    assert study.trials.column_names == columns and study.trials["number"].to_pylist() == [0, 1]
    assert study.results.column_names[:4] == ["dataset", "variant", "seed", "test_accuracy"]
    assert study.results["seed"].to_pylist() == [1, 2] and study.status().searches[0].run_id
    assert len(study.parser("pets").parse(["is the cat red"])) == 1 and not study.stop()
    with pytest.raises(InputError, match="Did you mean 'pets'"):
        study.parser("pet")

    content, again = YAML(typ="safe").load(Path("toy.yaml")), []
    thread = threading.Thread(target=lambda: again.append(run_study(content, name="toy", set=SHORT, profile="cpu")))
    thread.start()
    thread.join()
    assert again[0].trials == study.trials


def test_a_study_with_no_result_yet_has_empty_tables_and_no_parser(workspace):
    launch()
    study = open_study("toy")
    assert len(study.trials) == len(study.results) == 0 and "test_accuracy" in study.results.column_names
    with pytest.raises(InputError, match="no complete trial yet"):
        study.parser()


def test_a_failed_study_raises_with_the_cause(workspace):
    drain(launch(), lambda _: [JobUpdate("failed", "the cause")])
    with pytest.raises(RunError, match=r"Every trial on pets failed\. The last: the cause"):
        run_study("toy.yaml", profile="cpu")


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: open_study("nothing"), "nothing"),
        (lambda: run_study("toy.yaml", dataset="pet"), "Did you mean 'pets'"),
        (lambda: run_study("toy.yaml", time_limit="soon"), "not a duration"),
        (lambda: run_study("toy.yaml", detach=True), "needs a cluster"),
        (lambda: run_study({"datasets": ["demo"], "model": {"widht": 8}}), "Did you mean 'model.width'"),
        (lambda: run_study({"datasets": ["demo"], "model": {"width": object()}}), "study"),
    ],
)
def test_bad_input_raises_before_anything_is_stored(workspace, call, said):
    with pytest.raises(InputError, match=said):
        call()
    assert not list(Path().rglob("*.db"))
