"""A corpus from a plug-in: one file, which registers one record."""

import hashlib
import json
from pathlib import Path

import pytest

from orchestrator import InputError, open_study
from orchestrator.execution.worker import run_job
from semparse_core import Corpus, Example, RemoteFile, register_corpus
from semparse_core.corpora.catalogue import CORPORA
from semparse_core.corpora.loading import load_corpus
from tests.support.commands import orch
from tests.support.scripted import drain, launch

SUMS = """
from semparse_core import Corpus, Example, register_corpus

def read(files):
    examples = [Example(f"add {a} and {b}", f"( + {a} {b} )") for a in range(10) for b in range(10)]
    return {"train": [e for i, e in enumerate(examples) if i % 5], "test": examples[::5]}

register_corpus(Corpus(name="sums", description="Sums of two digits", read=read, language="sexpr", synthetic=True))
"""
BACKWARDS = """
from semparse_core import Transform, register_transform

@register_transform("backwards")
class Backwards(Transform):
    def rewrite_question(self, question):
        return question.with_text(" ".join(reversed(question.text.split())))
"""
STUDY = """\
datasets: [sums]
plugins: [sums.py]
model: {family: transformer, width: 32, blocks: 1, heads: 2}
training.max_epochs: 1
search.trials: 0
final.seeds: 1
"""
EXAMPLES = [Example("one", "( f 1 )")]


@pytest.fixture(autouse=True)
def sums(tmp_path, monkeypatch):
    """Whatever a test registers is forgotten after it."""
    monkeypatch.setattr(CORPORA, "_items", {name: CORPORA[name] for name in CORPORA})
    monkeypatch.setattr(CORPORA, "_modules", dict(CORPORA._modules))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ORCH_DATA_MIRROR", str(tmp_path / "mirror"))
    Path("sums.py").write_text(f"# {tmp_path}{SUMS}")  # a plug-in is run again only if its text differs


def test_a_study_runs_on_it_by_name(workspace):
    Path("toy.yaml").write_text(STUDY)
    [job] = drain(launch(), run_job)
    assert [plugin.spec for plugin in job.plugins] == ["sums.py"]
    [search] = open_study("toy").status().searches
    assert (search.dataset, search.language, len(search.test_accuracies)) == ("sums", "sexpr", 1)
    assert "sums (synthetic" in orch("study", "status", "toy").stdout


def test_every_run_on_it_uses_the_transforms_that_it_names(workspace):
    plugin = Path("sums.py").read_text().replace("synthetic=True", 'transforms=("backwards",)')
    Path("sums.py").write_text(plugin + BACKWARDS)
    Path("toy.yaml").write_text(STUDY)
    drain(launch(), run_job)
    assert "backwards" in open_study("toy").parser().pipeline.transforms


def test_a_study_without_the_plug_in_says_what_is_missing():
    Path("toy.yaml").write_text("datasets: [sums]\n")
    assert "list that under `plugins`" in orch("study", "check", "toy.yaml", expect=2).stderr


def test_orch_data_lists_and_checks_it():
    listed = {row["name"]: row for row in json.loads(orch("data", "list", "--plugin", "sums.py", "--json").stdout)}
    assert [listed["sums"][key] for key in ("train", "test", "synthetic")] == [80, 20, True]
    report = json.loads(orch("data", "check", "sums", "--plugin", "sums.py", "--json").stdout)
    assert (report["language"], report["parts"]["test"]["examples"]) == ("sexpr", 20)


def test_its_files_are_fetched_and_its_test_sets_keep_their_names(tmp_path):
    content = b"two\t( f 2 )"
    file = RemoteFile("owner/repo/commit/long.tsv", hashlib.sha256(content).hexdigest())
    (tmp_path / "mirror" / file.path).parent.mkdir(parents=True)
    (tmp_path / "mirror" / file.path).write_bytes(content)

    def read(files):
        return {"train": EXAMPLES, "test.long": [Example(*files["long"].decode().split("\t"))], "test.short": EXAMPLES}

    register_corpus(Corpus(name="fetched", description="", files={"long": file}, read=read, split="length"))
    dataset = load_corpus("fetched", tmp_path / "cache")
    assert (list(dataset.tests), dataset.test, dataset.split) == (
        ["long", "short"],
        [Example("two", "( f 2 )")],
        "length",
    )


@pytest.mark.parametrize(
    ("parts", "fields", "message"),
    [
        ({"test": EXAMPLES}, {}, "no training examples"),
        (EXAMPLES, {}, "no training examples"),
        ({"train": EXAMPLES, "valid": EXAMPLES}, {}, "a part called 'valid'"),
        ({"train": EXAMPLES, "test.a/b": EXAMPLES}, {}, "a part called 'test.a/b'"),
        ({"train": [("one", "( f 1 )")]}, {}, "list of `Example`"),
        ({"train": EXAMPLES, "test": EXAMPLES, "test.long": EXAMPLES}, {}, "several test parts"),
        ({"train": EXAMPLES}, {"language": "sexp"}, "Did you mean 'sexpr'"),
        ({"train": EXAMPLES}, {"split": "template"}, "'template' is not a split"),
    ],
)
def test_a_mistake_in_a_corpus_is_named(tmp_path, parts, fields, message):
    register_corpus(Corpus(name="faulty", description="", read=lambda _: parts, **fields))
    with pytest.raises(InputError, match=message):
        load_corpus("faulty", tmp_path)


def test_a_built_in_corpus_cannot_be_replaced():
    with pytest.raises(ValueError, match="built-in corpus"):
        register_corpus(Corpus(name="geo", description="", read=lambda _: {"train": EXAMPLES}))
