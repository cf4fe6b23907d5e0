"""What a family trains on, what it is asked, and what becomes of its forms, against recorded digests.

Only digests are recorded, since the public corpora may not be copied. When a change to the text is intended, copy the
new digests from the failure into prepared_text.json, and measure the accuracy again.
"""

import hashlib
import json
import subprocess
import sys
import tarfile
from pathlib import Path
from typing import ClassVar

import pytest

from orchestrator.study.inputs import load_inputs
from semparse_core import Candidate, ModelConfig, TrialConfig
from semparse_core.base.config import TrainingConfig
from semparse_core.data.own_data_config import OwnData
from semparse_core.data.resource_names import LEXICON
from semparse_core.runs.fold_learners import FoldLearners
from tests.support.shop import CLIENTS, TOWNS, write_shop

RECORDED = Path(__file__).with_name("prepared_text.json")
ASKED = 150  # questions from each of train and test
TEXT2SQL = "jkkummerfeld/text2sql-data/5050bad2309a93636ea4788d3660c9202bf11e0e/data"


class Recorder:
    """A parser that proposes, for its nth question, training form n and the one after it, which often does not fit."""

    def __init__(self, task):
        self.task = task
        self.rows = {}

    def parse(self, questions, decoding, n_best):
        forms = [form for _, form in self.task.examples]
        rows = [self.rows.setdefault(question, len(self.rows)) for question in questions]
        return [[Candidate(forms[(row + step) % len(forms)], -step) for step in (0, 1)] for row in rows]


class Trained(ModelConfig):
    training_class = TrainingConfig
    family: str = "recorder"
    recorders: ClassVar[list[Recorder]] = []

    def learner(self, task, training, seed, device):
        self.recorders.append(Recorder(task))
        return self.recorders[-1]

    def load(self, read_file, device):
        raise NotImplementedError


class Prompted(Trained):
    reads_database = True


def config_of(rewrites):
    training = {
        "transforms": {"sql_aliases": "aliases" in rewrites or "synthetic" in rewrites},
        "synthetic_pairs": 200 * ("synthetic" in rewrites),
        "anonymise": "lexicon" in rewrites,
    }
    return TrialConfig(model=Prompted() if "described" in rewrites else Trained(), training=training)


def digest(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def digests_of(inputs, rewrites):
    learners = FoldLearners(config_of(rewrites), 1, inputs.trial_data(inputs.dataset.train), "cpu")
    recorder = Trained.recorders.pop()
    task = recorder.task
    predictions = learners.predict(inputs.dataset.train[:ASKED] + inputs.dataset.test[:ASKED])
    descriptions = [vars(text.description) for text in recorder.rows if hasattr(text, "description")]
    readings = [(prediction.novelty, prediction.entities) for prediction in predictions]
    return {
        "training": digest([task.examples, task.language, task.anonymised, task.lexicon]),
        "asked": digest([list(recorder.rows), descriptions, readings]),
        "restored": digest([[candidate.form for candidate in found.candidates] for found in predictions]),
    }


def assert_as_recorded(case, inputs, rewrites):
    assert digests_of(inputs, rewrites) == json.loads(RECORDED.read_text())[f"{case}: {rewrites}"]


def inputs_of(tmp_path, **entry):
    entry = {key: str(value) if isinstance(value, Path) else value for key, value in entry.items()}
    split = {"split": "question"} if "file" in entry else {}
    return load_inputs({"case": OwnData(name="case", **entry, **split)}, tmp_path)["case"]


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


@pytest.mark.parametrize(
    ("corpus", "rewrites"),
    [
        *((name, "usual") for name in ("demo", "geo", "atis", "geo_question_split", "geo_query_split")),
        *((f"geo_funql_{split}", "usual") for split in ("standard", "template", "tmcd", "length")),
        ("atis_question_split", "usual"),
        ("geo_question_split", "lexicon"),
        ("geo_query_split", "lexicon"),
        long("atis_question_split", "lexicon"),
        long("cogs", "usual"),
    ],
)
def test_a_public_corpus(mirror, tmp_path, corpus, rewrites):
    assert_as_recorded(corpus, load_inputs({corpus: None}, tmp_path, needed=[(corpus, LEXICON)])[corpus], rewrites)


@pytest.mark.parametrize("rewrites", ["usual", "aliases", "synthetic", "described", "stemmed names", "typed names"])
def test_an_invented_shop(tmp_path, rewrites):
    entry = {"database": write_shop(tmp_path)}
    if "names" in rewrites:
        rows = [*(f"{town}\t{town}\ttown" for town in TOWNS), *(f"{name}\t{name}\tclient" for name in CLIENTS)]
        (tmp_path / "names.tsv").write_text("\n".join(["phrase\tconstant\ttype", *rows]), encoding="utf-8")
        entry |= {"lexicon": tmp_path / "names.tsv", "stem": "stemmed" in rewrites}
    assert_as_recorded("shop", inputs_of(tmp_path, train=tmp_path / "shop.csv", **entry), rewrites)


@pytest.mark.parametrize(
    ("corpus", "rewrites"),
    [
        ("geography", "aliases"),
        long("geography", "synthetic"),
        long("geography", "database"),
        ("geography", "database, aliases"),
        long("geography", "database, synthetic"),
        long("geography", "database, described"),
        long("advising", "aliases"),
    ],
)
def test_a_public_sql_corpus(mirror, tmp_path, corpus, rewrites):
    entry = {"database": mirror / TEXT2SQL / "geography-db.added-in-2020.sqlite"} if "database" in rewrites else {}
    assert_as_recorded(corpus, inputs_of(tmp_path, file=mirror / TEXT2SQL / f"{corpus}.json", **entry), rewrites)


@pytest.mark.long
@pytest.mark.parametrize("rewrites", ["usual", "aliases"])
def test_spider(mirror, tmp_path, rewrites):
    with tarfile.open(beside(mirror, f"{mirror.name}/spider.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    folder = tmp_path / "spider"
    columns = {"form_column": "query", "database_column": "db_id"}
    inputs = inputs_of(tmp_path, train=folder / "dev.json", database=folder / "database", **columns)
    assert_as_recorded("spider", inputs, rewrites)


def beside(mirror, name):
    if not (mirror.parent / name).exists():
        pytest.skip(f"needs {name} beside the mirror of the public corpora")
    return mirror.parent / name


@pytest.mark.parametrize(
    ("case", "rewrites"),
    [
        *((case, rewrites) for case in ("wholesale", "depot") for rewrites in ("usual", "synthetic", "described")),
        ("update-context", "usual"),
        ("update-context", "synthetic"),
        ("update-context", "described, aliases"),
        ("update-split", "synthetic"),
        ("update-named-tests", "usual"),
        ("postgres-on-sqlite-copy", "aliases"),
        ("endpoint-budget", "aliases"),
        ("skip-columns-folder", "usual"),
        ("skip-columns-folder", "described, aliases"),
    ],
)
def test_a_reported_case(mirror, tmp_path, case, rewrites):
    folder = beside(mirror, f"cases/{case}")
    wholesale = beside(mirror, "cases/wholesale/wholesale.sqlite")
    if case == "depot":
        subprocess.run([sys.executable, folder / "make.py"], cwd=tmp_path, check=True)
    entries = {
        "wholesale": {"train": folder / "pairs.csv", "test": folder / "fresh.csv", "database": wholesale},
        "depot": {
            "train": tmp_path / "pairs.csv",
            "test": folder / "questions.csv",
            "database": tmp_path / "depot.sqlite",
        },
        "update-context": {"file": folder / "pairs.csv", "context_column": "hint", "database": wholesale},
        "update-split": {"file": folder / "pairs.csv"},
        "update-named-tests": {"train": folder / "train.csv", "test": folder / "hard.csv"},
        "postgres-on-sqlite-copy": {"train": folder / "pairs.csv"},
        "endpoint-budget": {"train": folder / "week2.csv"},
        "skip-columns-folder": {
            "train": folder / "f.csv",
            "database": folder / "dbs",
            "database_column": "db_id",
            "skip_columns": ["*.email"],
        },
    }
    has_usual_columns = case in ("update-named-tests", "postgres-on-sqlite-copy", "skip-columns-folder")
    form_column = None if has_usual_columns else "sql"
    assert_as_recorded(case, inputs_of(tmp_path, form_column=form_column, **entries[case]), rewrites)
