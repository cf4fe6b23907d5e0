"""What a cluster can give, read from the deployment files as Ray itself reads them."""

import copy
import os
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from ray.autoscaler._private.kuberay.autoscaling_config import _derive_autoscaling_config_from_ray_cr
from ray.autoscaler._private.util import prepare_config

from orchestrator.api import cluster_check
from orchestrator.cluster.capacity import (
    Capacity,
    NodeKind,
    Scaling,
    Shape,
    choose_profile,
    local_capacity,
    trial_shape,
)
from orchestrator.cluster.node_types import kuberay_scaling, launcher_scaling, read_scaling
from orchestrator.errors import RunError
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.study.source import built_in_studies
from semparse_core.base.addresses import Address
from semparse_core.base.errors import InputError

HEAD = NodeKind(0, 0)
# Of the nodes that the files name: g6.2xlarge and g2-standard-8 have 32 GiB, and the pod asks for 24.
HOST_GIB = {"aws.yaml": 32, "gcp.yaml": 32, "rayjob.yaml": 24}
TRIAL_HOST_GIB = 5  # docs/cluster.md derives it


def shipped(name):
    return yaml.safe_load((Path(__file__).parents[2] / "cluster" / name).read_text())


def ray_cluster():
    return {"metadata": {"name": "c", "namespace": "n"}, "spec": shipped("rayjob.yaml")["spec"]["rayClusterSpec"]}


def at_zero(name):
    scaling = (
        kuberay_scaling(ray_cluster()) if name == "rayjob.yaml" else launcher_scaling(prepare_config(shipped(name)))
    )
    return Capacity("the cluster", HEAD, {}, scaling, "head")


def plan(study="geo_query", profile="gpu", *assignments):
    return StudyPlanner(Request(study, assignments=assignments)).plan(profile)


@pytest.mark.parametrize(
    ("name", "gpu", "published"), [("aws.yaml", 16, 8), ("gcp.yaml", 16, 8), ("rayjob.yaml", 12, 4)]
)
def test_the_shipped_clusters_at_zero_get_the_gpu_profile_and_fit_their_trials(name, gpu, published):
    capacity = at_zero(name)
    assert choose_profile(None, capacity)[0] == "gpu"
    for profile, at_once in {"gpu": gpu, "published": published}.items():
        assert capacity.slots(trial_shape(plan("geo_query", profile), capacity)) == at_once
    for study in built_in_studies():
        on_a_node = capacity.scaling.kinds[0].slots(trial_shape(plan(study), capacity))
        assert on_a_node * TRIAL_HOST_GIB <= HOST_GIB[name], study
    with pytest.raises(InputError, match="no node of the cluster can ever give"):
        trial_shape(plan("geo_query", "gpu", "resources.cpus=9"), capacity)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"rayStartParams": {"num-cpus": "3", "num-gpus": "2"}},
        {"resources": {"CPU": "2500m", "GPU": "4"}, "numOfHosts": 2},
        {"template": {"spec": {"containers": [{"resources": {"requests": {"cpu": "1500m"}}}]}}},
        {"labels": {"ray.io/accelerator-type": "L4"}},
    ],
)
def test_a_ray_cluster_means_to_us_what_it_means_to_rays_autoscaler(change):
    cluster = ray_cluster()
    cluster["spec"]["workerGroupSpecs"][0] |= change
    assert kuberay_scaling(cluster) == launcher_scaling(_derive_autoscaling_config_from_ray_cr(copy.deepcopy(cluster)))


def test_the_clusters_own_limit_binds_and_live_workers_are_not_counted_twice():
    small, large = NodeKind(2, 0, count=5), NodeKind(8, 2, count=2)
    empty = Capacity("the cluster", NodeKind(1, 0), {}, Scaling((small, large), most_workers=3), "head")
    with_one = replace(empty, workers={"a": NodeKind(2, 0)})
    assert empty.slots(Shape(1, 0)) == with_one.slots(Shape(1, 0)) == 1 + 8 + 8 + 2
    assert [empty.slots(Shape(*shape)) for shape in [(1, 0.25), (1, 0.4), (4, 0.1)]] == [16, 8, 4]


@pytest.mark.parametrize(("card_gib", "runs"), [(8, 1), (15, 1), (22, 2), (39, 3), (79, 7), (None, 1)])
def test_the_card_decides_how_many_trials_of_the_papers_size_share_it(card_gib, runs):
    capacity = Capacity("this machine", NodeKind(64, 1, card_gib=card_gib))
    assert capacity.slots(trial_shape(plan("geo_query", "published"), capacity)) == runs


def test_a_profile_that_needs_a_gpu_is_refused_without_one():
    with pytest.raises(InputError, match="--profile cpu"):
        trial_shape(plan(), Capacity("this machine", NodeKind(8, 0)))


def test_local_cards_are_read_from_the_drivers_tool(tmp_path, monkeypatch):
    # The output of `--format=csv,noheader,nounits` as nvidia-smi(1) gives it: a line for each card, in MiB.
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 24576; echo 16384\n")
    (tmp_path / "nvidia-smi").chmod(0o700)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.defpath}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("importlib.metadata.version", lambda _: "2.13.0")
    assert (local_capacity().gpus, local_capacity().head.card_gib) == (2, 16)


def test_what_cannot_be_read_is_not_guessed(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert read_scaling() == Scaling()
    with pytest.raises(RunError, match="No node of the cluster has a CPU"):
        cluster_check._nodes_line(Capacity("the cluster", HEAD), None)

    (tmp_path / "ray_bootstrap_config.yaml").write_text("available_node_types: [")
    capacity = Capacity("the cluster", HEAD, {}, read_scaling(), "head")
    assert cluster_check._nodes_line(capacity, None).startswith("unknown  nodes")
    with pytest.raises(InputError, match=r"not known.*--profile gpu"):
        choose_profile(None, capacity)
    assert capacity.slots(trial_shape(plan(), capacity)) > 24, "so that it asks for all the work there is"


def test_a_tracking_store_that_was_not_tried_is_not_called_ok(workspace):
    lines = list(
        cluster_check.check_cluster(
            replace(workspace, tracking_uri=Address("postgresql://db/mlflow")), None, None, True
        )
    )
    assert lines[-1].startswith("unknown  tracking")
