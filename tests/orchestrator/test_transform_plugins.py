"""A transform from a plug-in: one file that registers it, and its name in a study file."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from orchestrator import InputError, load_parser
from orchestrator.execution.worker import run_job
from tests.support.commands import orch
from tests.support.scripted import drain, launch
from tests.support.shop import write_shop
from tests.support.toy import EXAMPLES, write_tsv

PAGE = (Path(__file__).parents[2] / "docs" / "transforms.md").read_text()
(PLUGIN,) = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
STUDY = """
plugins: [without_prefix.py]
datasets: [{name: pets, train: pets.tsv, test: pets.tsv, language: sexpr}]
model: {width: 32, blocks: 1, heads: 2, dropout: 0.0, norm: pre}
training: {learning_rate: 1e-2, warmup_steps: 5, max_epochs: 30, eval_every: 30, transforms: [without_prefix]}
decoding: {beam_size: 1}
search.trials: 0
final.seeds: 1
"""


@pytest.fixture
def study(workspace):
    Path("without_prefix.py").write_text(PLUGIN)
    write_tsv(Path("pets.tsv"), [(question, f"answer {form}") for question, form in EXAMPLES])
    Path("pets.yaml").write_text(STUDY)


def test_the_documented_transform_is_trained_with_saved_sent_to_workers_and_exported(study):
    jobs = drain(launch(study="pets.yaml"), run_job)
    assert [plugin.spec for plugin in jobs[0].plugins] == ["without_prefix.py"]
    question = EXAMPLES[0][0]
    form = load_parser("pets/pets").parse([question])[0][0].form
    assert form.startswith("answer ( ")

    orch("export", "pets/pets", "exported")
    manifest = json.loads(Path("exported/parser.json").read_text())
    assert manifest["transforms"] == [{"name": "without_prefix", "state": {"prefix": "answer "}}]
    assert "answer" not in Path("exported/codec.json").read_text()  # the model never saw the prefix

    Path("without_prefix.py").unlink()
    exported = subprocess.run([sys.executable, "parse.py", question], cwd="exported", capture_output=True, text=True)
    assert exported.stdout == f"{form}\n", exported.stderr
    load = "import semparse_core; semparse_core.load_parser('exported')"
    without_plugin = subprocess.run([sys.executable, "-c", load], capture_output=True, text=True)
    assert "the transform 'without_prefix', which the plug-in without_prefix.py adds" in without_plugin.stderr


@pytest.mark.parametrize(
    ("name", "message"),
    [("without_prefx", "is not a transform. Did you mean"), ("sql_aliases", "sql_aliases is for sql, and these")],
)
def test_a_transform_that_cannot_be_used_is_refused_before_any_trial(study, name, message):
    Path("pets.yaml").write_text(STUDY.replace("[without_prefix]", f"[{name}]"))
    with pytest.raises(InputError, match=message):
        launch(study="pets.yaml")


def test_synthetic_pairs_are_refused_beside_a_transform_that_rewrites_their_queries(study):
    write_shop(Path())
    text = STUDY.replace("train: pets.tsv, test: pets.tsv, language: sexpr", "train: shop.csv")
    Path("pets.yaml").write_text(text.replace("transforms:", "synthetic_pairs: 10, transforms:"))
    with pytest.raises(InputError, match="which the transform without_prefix rewrites"):
        launch(study="pets.yaml")
