"""Augmenters from plug-ins, which a study file asks for, through the real worker."""

import json
import re
from pathlib import Path

from orchestrator import open_study
from orchestrator.execution.worker import run_job
from orchestrator.study.planner import Request, StudyPlanner
from tests.support.scripted import drain, launch

PAGE = Path(__file__).parents[2] / "docs" / "composition.md"
STUDY = """\
datasets: [{name: pets, train: train.tsv, test: test.tsv}]
model: {width: 16, blocks: 1, heads: 2}
training: {max_epochs: 3, eval_every: 3}
final.seeds: 0
"""
WATCHING = """
import json
from semparse_core import Augmenter, register_augmenter

@register_augmenter("watching")
class Watching(Augmenter):
    each_epoch = True

    def draw(self, examples, seed):
        with open("epochs.jsonl", "a") as file:
            print(json.dumps([self.task.training.augmenters, seed, examples]), file=file)
        return examples
"""


def test_a_study_searches_over_the_documented_augmenter_and_another_draws_in_each_epoch(workspace):
    (documented,) = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    Path("polite.py").write_text(documented)
    Path("watching.py").write_text(WATCHING)
    Path("toy.yaml").write_text(
        STUDY + "plugins: [polite.py, watching.py]\n"
        "training.augmenters: [watching]\n"
        "search: {trials: 2, space: {training.augmenters.polite: [false, true]}}\n"
    )
    drain(launch(), run_job)

    assert len(open_study("toy").status().searches[0].trials) == 2
    epochs = [json.loads(line) for line in Path("epochs.jsonl").read_text().splitlines()]
    plain, polite = ([epoch for epoch in epochs if epoch[0]["polite"] == is_on] for is_on in (False, True))
    assert len({seed for _, seed, _ in plain}) == len({seed for _, seed, _ in polite}) == 3
    examples, with_polite = plain[0][2], polite[0][2]
    added = with_polite[len(examples) :]
    assert with_polite[: len(examples)] == examples and len(added) == len(examples) // 2
    assert all(question.startswith("please ") for question, _ in added)


def test_the_file_of_an_augmenter_travels_to_the_workers(workspace):
    Path("watching.py").write_text(WATCHING)
    Path("toy.yaml").write_text(STUDY + "plugins: [watching.py]\ntraining.augmenters: [watching]\nsearch.trials: 1\n")
    assert [plugin.spec for plugin in StudyPlanner(Request("toy.yaml")).plan("cpu").plugins()] == ["watching.py"]
