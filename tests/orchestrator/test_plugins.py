"""Families and metrics from plug-ins, through the real schedule, ledger and worker."""

import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator import InputError, open_study
from orchestrator.execution.worker import run_job
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.tracking.sync import sync_now
from tests.support.documented_plugins import save_documented_files
from tests.support.scripted import drain, launch
from tests.support.studies import mlflow_runs

STUDY = """\
datasets: [{name: pets, train: train.tsv, test: test.tsv, resources: {notes: notes.txt}}]
plugins: [nearest.py, extra.py]
search.trials: 1
final.seeds: 1
"""
NESTING = """
from semparse_core import ModelConfig, TrialConfig, register_family

@register_family
class Outer(ModelConfig):
    family: str = "outer"
    base: TrialConfig

    def learner(self, task, training, seed, device):
        assert task.resources == {"notes": b"a note"} and not task.anonymised
        return self.base.model.learner(task, self.base.training, seed, device)

    def load(self, read_file, device):
        return self.base.model.load(read_file, device)
"""
FAILING = """
import sys
from semparse_core import register_metric

@register_metric("fragile")
def fragile(prediction):
    return {}
"""


@pytest.fixture
def study(workspace):
    def write(settings, extra=""):
        Path("extra.py").write_text(extra)
        Path("toy.yaml").write_text(STUDY + settings)

    save_documented_files(".")
    Path("notes.txt").write_text("a note")
    return write


def only_search():
    return open_study("toy").status().searches[0]


def test_a_family_holds_another_whose_keys_can_be_searched(study):
    space = "search.space: {model.base.model.unmatched_cost: [0.5, 2.0]}\n"
    study("model: {family: outer, base.model.family: nearest}\n" + space, NESTING)
    jobs = drain(launch("search.trials=2"), run_job)
    assert sorted(job.config["model"]["base"]["model"]["unmatched_cost"] for job in jobs[:2]) == [0.5, 2.0]
    assert open_study("toy").parser().parse(["is the dog red"])[0][0].form == "( colour dog red )"


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("training.learning_rate: 0.1", "line 6.*training.learning_rate"),
        ("decoding.beam_size: 2", "line 6.*decoding.beam_size"),
        ("final.ensemble: true", "line 6.*has no ensembles"),
        ("metrics: [token_recal]", "line 6.*not a metric.*under `plugins`"),
        ("search.objective: [accuracy, accuracy]", "line 6.*two different"),
    ],
)
def test_a_family_has_only_its_own_keys_and_abilities(study, setting, said):
    study(f"model.family: nearest\n{setting}\n")
    with pytest.raises(InputError, match=said):
        launch()


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("\ndef broken(:", r"extra.py, line 2"),
        ("\n\nimport no_such_package", r"extra.py, line 3: ModuleNotFoundError"),
        ("raise SystemExit", r"extra.py, line 1: SystemExit"),
        ("from semparse_core import *\nregister_metric('accuracy')(lambda _: 1)", "built-in metric"),
        ("from semparse_core import *\n@register_family\nclass A(ModelConfig): family: str = 'a'", "lacks learner"),
    ],
)
def test_a_plug_in_that_does_not_load_is_named_with_its_line(study, source, said):
    study("", source)
    with pytest.raises(InputError, match=f"toy.yaml, line 2: .*{said}"):
        StudyPlanner(Request("toy.yaml"))


@pytest.mark.parametrize(
    ("expression", "reason"),
    [("open('missing.db')", "FileNotFoundError"), ("sys.exit(3)", "SystemExit"), ("float('nan')", "a finite number")],
)
def test_an_error_in_a_plug_in_fails_its_trial_and_keeps_the_traceback(study, workspace, expression, reason):
    study("model.family: nearest\nmetrics: fragile\n", FAILING.format(expression))
    drain(launch(), run_job)
    (trial,) = only_search().trials
    assert trial.state == "failed" and reason in trial.reason
    assert "fragile" in next(Path("runs").rglob("traceback.txt")).read_text()

    Path("extra.py").write_text(FAILING.format("0.25"))
    drain(launch(retry_failed=True), run_job)
    assert only_search().final[0].test_metrics == {"fragile": 0.25}


def test_mlflow_has_the_traceback(study, workspace):
    study("model.family: nearest\nmetrics: fragile\n", FAILING.format("1 / 0"))
    drain(launch(), run_job)
    sync_now(workspace, "toy")
    client = mlflow_runs(workspace.tracking_uri.reveal(), "toy")[0]
    assert [file.path for file in client.list_artifacts(only_search().trials[0].run_id)] == ["traceback.txt"]


def test_a_checkpoint_and_a_report_run_no_plug_in_but_an_entry_point_adds_one(study):
    study("model.family: nearest\n", "open('ran', 'w').close()")
    drain(launch(), run_job)
    Path("ran").unlink()
    program = (
        "import orchestrator, semparse_core\n"
        "study = orchestrator.open_study('toy')\n"
        "study.report('markdown'), study.trials\n"
        "parser = semparse_core.load_parser(study.status().searches[0].champion_checkpoint)\n"
        "print(parser.parse(['is the dog red'])[0][0].form)"
    )
    refused = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "which the plug-in nearest.py adds" in refused.stderr and not Path("ran").exists()

    installed = Path("mine-1.dist-info")
    installed.mkdir()
    (installed / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (installed / "entry_points.txt").write_text("[orch.plugins]\nnearest = nearest\n")
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "( colour dog red )"


def test_the_documented_reranker_serves_any_family(workspace):
    save_documented_files(Path())
    Path("mine.yaml").write_text(Path("mine.yaml").read_text().replace("recall.py", "recall.py, short.py"))
    drain(
        launch("model.rerankers=[shared_words, matching]", "search.trials=1", "train_fraction=0.1", study="mine.yaml"),
        run_job,
    )
    parser = open_study("mine").parser()
    assert {"shared_words", "brevity"} <= parser.ranking.weights.keys() and parser.parse(["a question"])[0]
