"""Workspaces as earlier releases left them. The samples are never rewritten; a new format adds one."""

import csv
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path
from unittest.mock import patch

import optuna
import pytest

from orchestrator import InputError, open_study
from orchestrator.cluster.capacity import Capacity, NodeKind
from orchestrator.execution.worker import run_job
from orchestrator.store.definition import Definition
from orchestrator.store.definition_migration import current_definition
from orchestrator.store.migrations import current_run, former_studies
from orchestrator.store.status import read_status
from orchestrator.store.store import Store
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.study.source import built_in_studies, read_study
from orchestrator.tracking.sync import sync_now
from semparse_core import load_parser
from semparse_core.base.checksums import read_checked_json
from tests.support.commands import orch
from tests.support.disks import read_only
from tests.support.samples import unpack_sample
from tests.support.scripted import drain, launch, scripted
from tests.support.studies import mlflow_runs

FORMATS = Path(__file__).parents[1] / "formats"


def test_a_workspace_of_format_1_opens_whole_and_its_stopped_run_resumes(workspace):
    unpack_sample("workspace_1")

    (search,) = read_status(workspace, "toy").searches
    assert [run.dev_accuracy for run in search.trials + search.reruns] == [11 / 12, 9 / 12, 1]
    assert [(run.state, run.epochs, run.test_accuracy) for run in search.final] == [
        ("complete", 30, 1),
        ("running", 15, None),
    ]

    assert [job.key for job in drain(launch(), run_job)] == ["final-0-seed-2"]
    resumed = read_status(workspace, "toy").searches[0].final[1]
    assert (resumed.state, resumed.epochs) == ("complete", 30) and resumed.test_accuracy > 0.5
    sync_now(workspace, "toy")
    assert [run.info.status for run in mlflow_runs(workspace.tracking_uri.reveal(), "toy")[1]] == ["FINISHED"] * 6


@pytest.mark.parametrize(
    ("study", "profile", "former"),
    [
        ("geo_query", "gpu", "published"),
        ("atis", "gpu", "published"),
        ("geo_query", "cpu", "float32"),
        ("paper", "cpu", "narrow"),
        ("paper", "gpu", "published"),
    ],
)
def test_a_built_in_study_begun_with_an_earlier_recipe_carries_on_with_it(workspace, mirror, study, profile, former):
    machine = Capacity("this machine", NodeKind(256, 64, card_gib=22))
    trials = ["search.trials=2"] if study != "paper" else []
    released = str(Path(__file__).parents[1] / "formats" / "studies_1" / f"{study}.yaml")
    begun = launch_as_built_in(released, *trials, profile=profile, capacity=machine)
    first = [job for ticket in range(90) if (job := begun.next_job(str(ticket)))]
    carried_on = launch(*trials, study=study, profile=profile, capacity=machine)
    again = [job for ticket in range(90) if (job := carried_on.next_job(str(ticket)))]
    assert {job.config["model"].get("width") for job in first} >= {1024 if former == "published" else 64}
    neural = [job for job in again if job.config["model"]["family"] not in ("zc07", "tisp")]
    assert sorted(map(work_of, neural)) == sorted(map(work_of, first))


@pytest.mark.parametrize("study", ["best", "ablation"])
def test_the_studies_behind_the_results_carry_on_with_their_released_recipes_too(workspace, mirror, capsys, study):
    machine = Capacity("this machine", NodeKind(256, 64))
    released = str(Path(__file__).parents[1] / "formats" / "studies_1" / f"{study}.yaml")
    first, again = (
        {work_of(job) for ticket in range(60) if (job := launched.next_job(str(ticket)))}
        for launched in (
            launch_as_built_in(name, capacity=machine) for name in (released, str(built_in_studies()[study]))
        )
    )
    retired = {work for work in first if "/averaging/" in work[0]}  # the present ablation has no such variant
    assert len(first) >= 14 and len(retired) == (2 if study == "ablation" else 0) and first - retired <= again
    assert "Warning" not in capsys.readouterr().out


def launch_as_built_in(file, *assignments, **options):
    with patch("orchestrator.study.planner.built_in_studies", lambda: {"released": Path(file)}):
        return launch(*assignments, study=file, **options)


def work_of(job):
    return job.definition.path, job.key, repr(job.config)


@pytest.mark.parametrize("has_its_database", [True, False])
def test_a_workspace_of_format_2_opens_whole_and_its_stopped_run_resumes(workspace, has_its_database):
    unpack_sample("workspace_2")
    if not has_its_database:
        Path("runs/optuna.db").unlink()
        launch(study="staff.yaml")
    (search,) = read_status(workspace, "staff").searches
    assert (search.language, [one.name for one in search.objectives]) == ("sql", ["accuracy", "parameters"])
    assert [(run.state, list(run.named_tests)) for run in search.final] == [("complete", ["a", "b"]), ("running", [])]
    (found,) = load_parser(search.champion_checkpoint).parse(["Home of O'Kim?"], contexts=["staff"])
    assert found[0].form == "SELECT town FROM staff WHERE name = 'O''Kim'"
    assert [job.key for job in drain(launch(study="staff.yaml"), run_job)] == ["final-0-seed-2", "ensemble-0-seed-2"]
    assert read_status(workspace, "staff").searches[0].ensemble.members == 2


@pytest.mark.parametrize(
    "file", sorted(FORMATS.glob("studies_*/*.yaml")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_every_released_study_file_gives_a_plan(file):
    assert StudyPlanner(Request(str(file))).possible_plans()


def test_a_study_file_of_version_1_means_what_it_did():
    released = FORMATS / "studies_1_of_2f7c276"
    (t5,) = (
        StudyPlanner(Request({**read_study(str(released / "t5.yaml")).content, "search.start_from": "a"}))
        .plan("cpu")
        .searches
    )
    assert (t5.first_config.model.family, t5.first_config.model.dropout, t5.search.settings_from) == (
        "pretrained",
        0.1,
        "a",
    )
    before, now = (
        StudyPlanner(Request(name)).plan("cpu") for name in (str(released / "best_pretrained.yaml"), "best_pretrained")
    )

    def meaning(search):
        """The released file names the whole beam as its n_best, and today's leaves it out."""
        return search.settings | {"decoding.n_best": search.first_config.decoding.candidates_kept}

    assert list(map(meaning, before.searches)) == list(map(meaning, now.searches))


def test_the_plug_ins_of_an_earlier_manual_run_unchanged(workspace):
    for file in (FORMATS / "plugins_1").iterdir():
        shutil.copyfile(file, file.name.removesuffix(".txt"))
    drain(launch("train_fraction=0.1", study="mine.yaml"), run_job)
    Path("gold.tsv").write_text("question\tlogical_form\nwhich\ta b\n")
    Path("theirs.txt").write_text("b a\n")
    assert "100.00%" in orch("score", "gold.tsv", "theirs.txt", "--plugin=bag.py", "--language=bag").stdout
    assert len(open_study("mine").trials) == 3 and orch("parse", "mine/demo", "a question").stdout.strip()


def test_only_a_built_in_study_whose_recipe_has_changed_resumes_with_other_settings(workspace, monkeypatch):
    short = "training.max_epochs=2"
    drain(launch("search.trials=1", short, study="demo"), scripted(lambda key: [0.5]))
    with pytest.raises(InputError, match=r"training\.max_epochs: was 2"):
        launch(study="demo")
    Path("demo.yaml").write_text(built_in_studies()["demo"].read_text() + "training.label_smoothing: 0.3\n")
    for module in ("source", "planner"):
        monkeypatch.setattr(f"orchestrator.study.{module}.built_in_studies", lambda: {"demo": Path("demo.yaml")})
    assert "resumes with the recipe that it began with" in orch("study", "check", "demo", f"--set={short}").stderr
    assert launch(short, study="demo").next_job("1").config["training"]["label_smoothing"] == 0.1
    with pytest.raises(InputError, match=r"training\.label_smoothing: was 0\.1"):
        launch(short, "training.label_smoothing=0.2", study="demo")


@pytest.mark.parametrize("sample", ["workspace_2_rerankers", "workspace_3", "workspace_4"])
def test_a_stopped_search_of_rerankers_with_a_context_resumes(workspace, sample):
    unpack_sample(sample)
    before = read_status(workspace, "farm").searches[0]
    assert [run.state for run in before.trials] == ["complete", "running"]
    assert {run.params["model.rerankers.matching"] for run in before.trials} == {True, False}
    said = []
    assert drain(launch(study="farm.yaml", say=said.append), run_job)[0].key == "trial-1"
    after = read_status(workspace, "farm").searches[0]
    assert len(said) == 1 and "training.bucket_batches is no longer a setting" in said[0]
    assert after.trials[0] == before.trials[0] and after.ensemble.test_accuracy > 0.5


def test_the_former_swaps_are_read_as_recombination_in_settings_spaces_and_trials():
    (file,) = FORMATS.glob("workspace_3/studies/*/*/*/search.json")
    stored = read_checked_json(file.read_bytes())["definition"]
    del stored["settings"]["training.entity_swaps"]
    stored["settings"]["training.phrase_swaps"] = 0.1
    stored["space"]["training.entity_swaps"] = [0.2, 0.4]
    definition = Definition.model_validate(current_definition(stored))
    assert definition.settings["training.recombine_phrases"] == 0.1
    assert definition.space["training.recombine_words"] == [0.2, 0.4]
    trial = read_checked_json((file.parent / "trial-0" / "run.json").read_bytes())
    assert current_run({**trial, "params": {"training.entity_swaps": 0.2}}, definition).params == {
        "training.recombine_words": 0.2
    }


def recorded_status(study):
    """What the release that wrote the sample said, with its paths in the present workspace."""
    status = json.loads(Path(f"{study}.status.json").read_text().replace('"runs/', f'"{Path.cwd()}/runs/'))
    for search in status["searches"]:
        if "promotions_on_test" not in search:  # that release did not count a promotion's use of test
            search["test_scorings"] += search["handover"] is not None
    return status


def assert_holds(found, recorded):
    """Later releases may add keys."""
    if isinstance(recorded, dict):
        for key, value in recorded.items():
            assert_holds(found[key], value)
    elif isinstance(recorded, list):
        for found_item, recorded_item in zip(found, recorded, strict=True):
            assert_holds(found_item, recorded_item)
    else:
        assert found == recorded


def result_figures(table):
    return [[row[key] for key in ("Test", "SD", "Seeds", "95% interval")] for row in csv.DictReader(table.splitlines())]


RECORDED = [(path.parent.name, path.name.partition(".")[0]) for path in sorted(FORMATS.glob("*/*.status.json"))]


@pytest.mark.parametrize(("sample", "study"), RECORDED)
def test_a_released_study_reads_as_it_did_before_and_after_a_launch_stores_it_anew(workspace, sample, study):
    unpack_sample(sample)
    files = {path: path.read_bytes() for path in Path("runs").rglob("*") if path.is_file()}
    assert_holds(open_study(study).status().model_dump(mode="json"), recorded_status(study))
    assert {path: path.read_bytes() for path in Path("runs").rglob("*") if path.is_file()} == files
    assert result_figures(open_study(study).report("csv")) == result_figures(Path(f"{study}.report.csv").read_text())

    assert not list(Store(workspace).prepare(study))
    assert study not in {former.definition["study"] for former in former_studies(workspace.database).values()}
    Path("runs/optuna.db").unlink(missing_ok=True)
    assert_holds(open_study(study).status().model_dump(mode="json"), recorded_status(study))


def test_released_studies_with_a_paused_trial_and_an_unfinished_final_resume_and_finish(workspace):
    unpack_sample("workspace_4_stopped")
    assert [job.key for job in drain(launch(study="finals.yaml"), run_job)] == ["final-0-seed-2", "ensemble-0-seed-2"]
    assert drain(launch(study="paused.yaml"), run_job)[0].key == "trial-1"
    for study, trials in (("finals", 1), ("paused", 6)):
        (search,) = open_study(study).status().searches
        assert not search.unfinished and len(search.trials) == trials and min(search.test_accuracies) > 0.5
        sync_now(workspace, study)
        copy = optuna.load_study(study_name=f"{study}/pets", storage=workspace.database.reveal())
        assert copy.best_value == search.winner.dev_accuracy and len(copy.trials) == trials


def test_a_paused_trial_of_format_5_resumes_from_its_folder_alone(workspace):
    unpack_sample("workspace_5")
    assert drain(launch(study="paused.yaml"), run_job)[0].key == "trial-1"
    (search,) = open_study("paused").status().searches
    assert not search.unfinished and len(search.trials) == 6 and min(search.test_accuracies) > 0.5


@pytest.mark.parametrize("sample", ["workspace_4_finished", "workspace_5"])
def test_a_released_study_that_has_finished_has_nothing_left_to_run(workspace, sample):
    unpack_sample(sample)
    assert drain(launch(study="done.yaml"), run_job) == []
    assert_holds(open_study("done").status().model_dump(mode="json"), recorded_status("done"))


@pytest.mark.parametrize("sample", sorted(path.name for path in FORMATS.glob("workspace_*")))
def test_every_sample_workspace_opens_from_a_read_only_place(workspace, sample):
    unpack_sample(sample)
    with read_only(Path("runs").resolve()):
        listed = json.loads(orch("study", "list", "--json").stdout)
        assert listed and all(open_study(study["name"]).status().searches[0].trials for study in listed)


def test_a_released_study_in_a_storage_elsewhere_stays_this_workspaces_without_its_database(workspace, monkeypatch):
    unpack_sample("workspace_1")
    Path("runs/studies").rename("elsewhere")
    with pytest.raises(InputError, match="its files are not in"):
        launch()
    monkeypatch.setenv("ORCH_STORAGE", "elsewhere")
    before = open_study("toy").status()
    launch()
    Path("runs/optuna.db").unlink()
    assert open_study("toy").status() == before


def test_a_search_of_format_1_that_has_no_run_yet_is_still_listed(workspace):
    unpack_sample("workspace_1")
    for folder in Path("runs").glob("studies/toy/pets/*/*/"):
        shutil.rmtree(folder)
    with closing(sqlite3.connect("runs/optuna.db")) as database, database:
        database.execute("DELETE FROM trials")
        database.execute("DELETE FROM study_user_attributes WHERE key != 'orch.definition'")
    assert [(search.label, search.trials) for search in open_study("toy").status().searches] == [("pets", [])]
    assert launch().next_job("1").key == "trial-0"


def test_the_database_that_format_1_put_in_another_folder_is_fetched(workspace, monkeypatch):
    unpack_sample("workspace_1")
    Path("runs/logs").mkdir()
    Path("runs").rename("old%20one")
    Path("old one").mkdir()
    Path("old%20one/optuna.db").rename("old one/optuna.db")
    monkeypatch.setenv("ORCH_HOME", "old%20one")
    assert open_study("toy").status().searches[0].test_accuracies == [1]


def test_a_data_set_of_ones_own_may_still_be_called_cogs(workspace):
    Path("own.tsv").write_text("question\tlogical_form\n" + "".join(f"ask {row}\tA B\n" for row in range(20)))
    Path("own.yaml").write_text("datasets: [{name: cogs, file: own.tsv, split: question}]\n")
    assert StudyPlanner(Request("own.yaml")).plan("cpu").datasets["cogs"].file
