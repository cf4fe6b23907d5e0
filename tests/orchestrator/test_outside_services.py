"""What a study does about model hubs, registries, and a Ray that will not start."""

import os
import site
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator import RunError, open_study
from orchestrator.cluster.bundle import MIRROR, bundle_study
from orchestrator.execution.worker import run_job
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.tracking.model_names import candidate_names, uses_unity_catalog
from tests.support.commands import orch
from tests.support.scripted import drain, launch
from tests.support.studies import Orch


def test_a_hub_that_is_down_fails_no_trial_and_the_token_reaches_the_worker_unseen(workspace, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)  # its client then raises as it does without a connection
    monkeypatch.setenv("HF_TOKEN", "made-up-token")
    jobs = []

    def work(job):
        jobs.append(job)
        monkeypatch.delenv("HF_TOKEN")  # as on another node
        return run_job(job)

    with pytest.raises(RunError, match=r"Hugging Face did not answer.*\n.*No trial has failed"):
        drain(launch("model.encoder=lab/encoder", "search.trials=1"), work)
    assert [trial.state for trial in open_study("toy").status().searches[0].trials] == ["running"] and len(jobs) == 4
    assert os.environ["HF_TOKEN"] == "made-up-token" and "made-up-token" not in repr(jobs)
    assert not [path for path in Path("runs").rglob("*") if path.is_file() and b"made-up-token" in path.read_bytes()]


def test_cluster_check_looks_at_the_pretrained_model(workspace):
    Path("model").mkdir()
    assert "config.json" in orch("cluster", "check", "toy.yaml", "--set=model.encoder=./model", expect=2).stderr


def test_a_job_from_a_fresh_workspace_carries_the_public_facts(workspace, mirror, tmp_path):
    study = StudyPlanner(Request("geo_query", datasets=("geo",), assignments=("metrics=[answer_accuracy]",)))
    (tmp_path / "job").mkdir()
    bundle_study(tmp_path / "job", study, workspace.data_cache, {})
    assert list((tmp_path / "job" / MIRROR).rglob("geobase.pl"))


def test_unity_catalog_gets_a_name_of_three_levels(workspace):
    import mlflow

    try:
        mlflow.set_tracking_uri("databricks")
        assert uses_unity_catalog()
    finally:
        mlflow.set_tracking_uri(None)
    names = [candidate_names(study, label, "lab.parsers")[0] for study, label in (("My run", "b.c"), ("my.run", "b/c"))]
    assert [name.split(".")[:-1] for name in names] == [["lab", "parsers"]] * 2 and len(set(names)) == 2
    assert all(name.rpartition(".")[2].startswith("my_run_b_c_") for name in names)


def test_rays_processes_still_find_what_pip_installed_for_the_user(workspace):
    program = """
import ray, site
from orchestrator.cluster.capacity import local_capacity
from orchestrator.cluster.connection import local_cluster
with local_cluster(local_capacity()):
    print(ray.get(ray.remote(lambda: site.getuserbase()).remote()))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == [site.getuserbase()], done.stderr


def test_a_ray_that_does_not_start_gives_a_message(tmp_path):
    done = Orch(tmp_path)(
        "study", "run", "toy.yaml", expect=1, RAY_raylet_start_wait_time_s="0", RAY_GCS_SERVER_PORT="-1"
    )
    assert "Ray could not start" in done.stderr
