"""A study can be shown, and its changes named, in a process that has not loaded its plug-ins."""

from pathlib import Path

import pytest

from orchestrator import InputError
from orchestrator.execution.worker import run_job
from semparse_core.augment import AUGMENTERS
from semparse_core.parsing.rerankers.contract import RERANKERS
from semparse_core.transforms.contract import TRANSFORMS
from tests.support.commands import orch
from tests.support.scripted import drain, launch

STUDY = """
datasets: [{name: pets, train: train.tsv, test: test.tsv}]
model: {width: 16, blocks: 1, heads: 2}
training: {max_epochs: 1}
search.trials: 1
final.seeds: 1
"""
PARTS = """
from semparse_core import Augmenter, Transform, register_augmenter, register_reranker, register_transform

@register_transform("plain")
class Plain(Transform):
    pass

@register_augmenter("plain")
class Same(Augmenter):
    def draw(self, examples, seed):
        return examples

register_reranker("plain")(lambda question, form: 0.0)
"""


def test_status_report_export_and_a_refusal_need_no_plug_in(workspace):
    parts = "training.transforms: [plain]\ntraining.augmenters: [plain]\nmodel.rerankers.plain: false\n"
    Path("parts.py").write_text(PARTS)
    Path("toy.yaml").write_text(f"{STUDY}{parts}plugins: [parts.py]\n")
    drain(launch(), run_job)
    for registry in (TRANSFORMS, AUGMENTERS, RERANKERS):
        del registry._items["plain"], registry._modules["plain"]

    assert "pets" in orch("study", "status", "toy").stdout
    assert "pets" in orch("study", "report", "toy", "--format=markdown").stdout
    orch("study", "export", "toy", "-o", "runs.csv")
    assert "final" in Path("runs.csv").read_text()
    Path("toy.yaml").write_text(STUDY)
    with pytest.raises(InputError, match=r"training\.transforms\.plain: was True"):
        launch()
