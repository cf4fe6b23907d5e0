import subprocess
import sys

import pytest
from pydantic import ValidationError

from semparse_core.base.errors import InputError
from semparse_core.data.examples import Example, pairs
from semparse_core.data.own_data import load_own_data, read_questions
from semparse_core.data.own_data_config import OwnData
from semparse_core.data.readers import Columns


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({}, "give `train`"),
        ({"test": "a"}, "give `train`"),
        ({"file": "a"}, "add `split: question`"),
        ({"file": "a", "split": "query", "test": "b"}, "not both"),
        ({"train": "a", "split_seed": 1}, "a single `file`"),
        ({"train": "a", "ids": "b"}, "divide a single `file`"),
        ({"train": ""}, "give a file, a pattern"),
        ({"train": "a", "name": "../up"}, "folder"),
        ({"train": "a", "name": ".."}, "folder"),
    ],
)
def test_contradictory_entries_are_refused(fields, message):
    with pytest.raises(ValidationError, match=message):
        OwnData(**{"name": "jobs", **fields})


def test_paths():
    config = OwnData(name="jobs", train="a.tsv", test="b.tsv", lexicon="c.tsv")
    assert config.paths() == {"train": "a.tsv", "test": "b.tsv", "lexicon": "c.tsv"}


def test_the_config_imports_no_arrow():
    code = "import sys, semparse_core.data.own_data_config; sys.exit('pyarrow' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_parts_may_differ_in_format_and_a_missing_one_is_empty(tmp_path):
    (tmp_path / "a.csv").write_text("question,sql\ntowns,SELECT a\n")
    (tmp_path / "b.jsonl").write_text('{"question": "lakes", "sql": "SELECT b"}')
    config = OwnData(name="jobs", train=str(tmp_path / "a.csv"), test=str(tmp_path / "b.jsonl"), form_column="sql")
    parts = [pairs(part) for part in load_own_data(config).parts().values()]
    assert parts == [[("towns", "SELECT a")], [], [("lakes", "SELECT b")]]


def test_a_single_file_is_split_by_its_seed(tmp_path):
    (tmp_path / "a.tsv").write_text("".join(f"ask {number}?\t( f {number} )\n" for number in range(50)))
    first, second = (
        load_own_data(OwnData(name="jobs", file=str(tmp_path / "a.tsv"), split="question", split_seed=seed))
        for seed in (0, 1)
    )
    assert len(first.test) == len(second.test) == 10
    assert first.test != second.test
    with pytest.raises(InputError, match=r"a\.tsv: a query split needs"):
        load_own_data(OwnData(name="jobs", file=str(tmp_path / "a.tsv"), split="query"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", '[{"question": "Who?", "SQL": ""}, {"question": "Why, (then?"}]'),
        ("a.json", '{"question": ["Who?", "Why, (then?"]}'),
        ("a.jsonl", '{"question": "Who?", "logical_form": [1]}\n{"question": "Why, (then?"}'),
        ("a.csv", 'id,question,logical_form\n1,Who?,\n2,"Why, (then?",\n'),
        ("a.tsv", "Who?\t( who )\nWhy, (then?\t( why )\n"),
    ],
)
def test_questions_are_read_whatever_their_forms(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert read_questions(tmp_path / name, Columns()) == [Example("Who?"), Example("Why, (then?")]
