"""The text2sql-data format, and public corpora in their makers' files."""

import json

import pytest

from semparse_core.base.errors import InputError
from semparse_core.corpora.catalogue import CORPORA
from semparse_core.corpora.loading import load_corpus
from semparse_core.data.examples import forms, pairs, questions
from tests.support.reading import read_examples, read_split


def query(part, sql, *sentences):
    return {
        "query-split": part,
        "sql": [sql, "SELECT unused"],
        "variables": [{"name": "town1", "example": "Harrow"}, {"name": "town10", "example": "Elvar"}],
        "sentences": [
            {"question-split": label, "text": text, "variables": values} for label, text, values in sentences
        ],
    }


def write(folder, *queries):
    (folder / "towns.json").write_text(json.dumps(queries))
    return folder / "towns.json"


@pytest.fixture
def towns(tmp_path):
    return write(
        tmp_path,
        query(
            "train",
            'SELECT km WHERE a = "town1" AND b = "town10"',
            ("train", "town1 to town10", {"town1": "Old Arden", "town10": "Belmar"}),
            ("test", "how far is town1", {"town1": "Corvia", "town10": ""}),
        ),
        query("test", "SELECT name", ("dev", "all towns", {})),
    )


def test_variables_are_filled_in(towns):
    assert pairs(read_examples(towns)) == [
        ("Old Arden to Belmar", 'SELECT km WHERE a = "Old Arden" AND b = "Belmar"'),
        ("how far is Corvia", 'SELECT km WHERE a = "Corvia" AND b = "Elvar"'),
        ("all towns", "SELECT name"),
    ]


def test_split_and_part_select_the_files_own(towns):
    assert questions(read_examples(towns, split="question")) == ["how far is Corvia"]
    assert questions(read_examples(towns, split="question", part="dev")) == ["all towns"]
    assert questions(read_examples(towns, split="query")) == ["all towns"]
    with pytest.raises(InputError, match="no dev examples"):
        read_examples(towns, split="query", part="dev")
    with pytest.raises(InputError, match="Add --split"):
        read_examples(towns, part="dev")


def test_folds_become_parts_and_exclusions_are_reported(tmp_path, caplog):
    sentences = [(label, f"ask {label}", {}) for label in [*"0123456789", "exclude"]]
    dataset = read_split(write(tmp_path, query("0", "SELECT a", *sentences)), "question", seed=0)
    assert (len(dataset.train), questions(dataset.dev), questions(dataset.test)) == (8, ["ask 8"], ["ask 9"])
    assert "left out 1" in caplog.text


def test_broken_entries_are_refused(tmp_path):
    with pytest.raises(InputError, match="record 1, sentence 1: `query-split` is 'later'"):
        read_split(write(tmp_path, query("later", "SELECT a", ("train", "a", {}))), "query", seed=0)
    with pytest.raises(InputError, match=r"record 1: not a text2sql-data entry \(sentences.0.text"):
        read_examples(write(tmp_path, {"sql": ["SELECT a"], "sentences": [{}]}))


def test_other_files_have_no_split_of_their_own(tmp_path):
    (tmp_path / "a.tsv").write_text("towns?\t( town )\n")
    with pytest.raises(InputError, match="only text2sql-data"):
        read_examples(tmp_path / "a.tsv", split="query")


@pytest.mark.parametrize(("split", "sizes"), [("question", [549, 49, 279]), ("query", [536, 159, 182])])
def test_text2sql_geography(mirror, split, sizes):
    dataset = read_split(next(mirror.glob("jkkummerfeld/*/*/data/geography.json")), split, seed=0)
    assert [len(part) for part in dataset.parts().values()] == sizes
    assert not any("_name0" in form for form in forms(dataset.train))


@pytest.mark.parametrize("pattern", ["JasperGuo/Unimer/*/data/*/*.tsv", "najoungkim/COGS/*/data/dev.tsv"])
def test_other_corpora_are_read_row_for_row(mirror, pattern):
    paths = list(mirror.glob(pattern))
    assert paths
    for path in paths:
        lines = path.read_text(encoding="utf-8").splitlines()
        expected = [tuple(" ".join(cell.split()) for cell in line.split("\t")[:2]) for line in lines]
        assert pairs(read_examples(path)) == expected


def test_a_corpus_is_repaired_by_its_name_and_never_as_a_file(mirror, tmp_path):
    path = mirror / CORPORA["geo_question_split"].files["test"].path
    parts = (read_examples(path), load_corpus("geo_question_split", tmp_path).test)
    assert [sum("((" in form for form in forms(part)) for part in parts] == [12, 0]
