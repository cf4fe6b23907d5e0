"""A run whose changed layers keep it from the CPU kernels says so, since its time cannot be compared with others'."""

import shutil

import pytest
from torch.nn import functional

from orchestrator.execution.worker import run_job
from semparse_core.base.storage import Folder
from semparse_core.families.transformer import model
from semparse_core.neural.kernels import bypass
from semparse_core.runs.run_files import RunFiles
from tests.support.scripted import NO_TRIALS, drain, launch


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("is_changed", [True, False])
def test_the_study_warns_and_the_run_records_it(workspace, monkeypatch, is_changed):
    if is_changed:
        monkeypatch.setattr(model.Sublayer.forward, "__defaults__", (functional.gelu,))
    said = []
    (job,) = drain(launch(*NO_TRIALS, "final.seeds=1", "training.max_epochs=2", say=said.append), run_job)
    environment = RunFiles(Folder.at(job.storage) / job.definition.path / job.key, job.attempt).progress().environment
    assert environment["hardware.kernels"] == (bypass.RECORDED_AS if is_changed else "compiled")
    assert sum(bypass.WARNING in line for line in said) == is_changed
