"""Data as the field ships it."""

import bz2
import gzip
import json
import lzma
import pickle
import random
import tracemalloc
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from semparse_core.base.errors import InputError
from semparse_core.data import limits
from semparse_core.data.examples import from_pairs, pairs, to_table
from semparse_core.data.own_data import load_own_data
from semparse_core.data.own_data_config import OwnData
from semparse_core.transforms.anonymisation.lexicon_files import read_lexicon
from tests.support.reading import read_examples

ROWS = [("Big towns, please", "SELECT a, b FROM t WHERE c = 'AB  1' || d"), ("lakes?", "SELECT a FROM lakes")]
TSV = "".join(f"{question}\t{form}\n" for question, form in ROWS).encode()
TOP = [("What's on today?", "What 's on today ?", "[IN:GET_EVENT What 's on [SL:DATE today ] ? ]")] * 2


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return Path(name)


def lines(rows, pattern):
    return "".join(pattern.format(*row) + "\n" for row in rows)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("book.xlsx")
    return Path("book.xlsx")


def arrow(table, writer):
    sink = pa.BufferOutputStream()
    with writer(sink, table.schema) as stream:
        stream.write(table)
    return sink.getvalue().to_pybytes()


def loaded(**entry):
    return load_own_data(OwnData.model_validate({"name": "data", **entry}))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv.gz", gzip.compress(TSV)),
        ("a.tsv.bz2", bz2.compress(TSV, 1)),
        ("a.xz", lzma.compress(TSV)),
        ("a.zst", pa.compress(TSV, "zstd", asbytes=True)),
        ("a.txt", lines(ROWS, "{} ||| {}")),
        ("a.txt", lines([("question", "logical_form"), *ROWS], "{}|||{}")),
        ("a.txt", lines(ROWS, "IN: {} OUT: {}")),
        ("a.csv", lines(ROWS, "{};{};easy")),
        ("a.arrow", arrow(to_table(from_pairs(ROWS)), pa.ipc.new_stream)),
        ("a.feather", arrow(to_table(from_pairs(ROWS)), pa.ipc.new_file)),
    ],
    ids=lambda value: str(value)[:12].encode("ascii", "ignore").decode(),
)
def test_formats(name, content):
    assert pairs(read_examples(saved(name, content))) == ROWS


def test_a_workbook_gives_the_one_sheet_that_has_the_examples():
    rows = [["My data"], [], ["Id", "Logical Form", "Question"], *([7, form, question] for question, form in ROWS)]
    assert pairs(read_examples(workbook(notes=[["to do", "more"]], data=rows))) == ROWS
    with pytest.raises(InputError, match=r"several sheets .*\(train, test\)"):
        read_examples(workbook(train=rows, test=rows))


def test_nested_fields_have_dotted_names():
    records = [{"question": question, "sql": {"text": form, "cost": 1}} for question, form in ROWS]
    parquet.write_table(pa.Table.from_pylist(records), "a.parquet")
    for path in (saved("a.json", json.dumps(records)), Path("a.parquet")):
        assert pairs(read_examples(path, form_column="sql.text")) == ROWS
        with pytest.raises(InputError, match=r"the question is a dict.*--question-column a\.b"):
            read_examples(path, question_column="sql", form_column="question")


def test_parallel_files_pair_by_their_names_or_as_they_are_listed():
    for questions, forms in [("train.src", "train.tgt"), ("src-train.txt", "tgt-train.txt"), ("q", "f")]:
        saved(questions, lines(ROWS, "{0}")), saved(forms, lines(ROWS, "{1}"))
        assert pairs(loaded(train={"questions": "q", "forms": "f"} if forms == "f" else questions).train) == ROWS
    saved("train.tgt", lines(ROWS[:1], "{1}"))
    with pytest.raises(InputError, match=r"train\.src: it has 2 lines, and train\.tgt has 1"):
        loaded(train="train.src")


def test_shards_are_joined_in_order():
    for number, row in enumerate(ROWS):
        saved(f"part-{number}.tsv", lines([row], "{}\t{}"))
    dataset = loaded(train="part-*.tsv", test={"back": ["part-1.tsv", "part-0.tsv"]})
    assert pairs(dataset.train) == ROWS and pairs(dataset.tests["back"]) == ROWS[::-1]
    with pytest.raises(InputError, match=r"shard-\*: there is no train file"):
        loaded(train="shard-*")


@pytest.mark.parametrize("pattern", ["hub/data/{}-00000-of-00001.arrow", "hub/{}/data-00000-of-00001.arrow"])
def test_a_hugging_face_folder_gives_its_parts(pattern):
    for size, part in enumerate(["test", "validation", "train"], 1):
        saved(pattern.format(part), arrow(to_table(from_pairs(ROWS * size)), pa.ipc.new_stream))
    saved("hub/train/state.json", "{}"), saved("hub/README.md", "# train")
    assert [len(part) for part in loaded(train="hub").parts().values()] == [6, 4, 2]
    assert len(read_examples(Path("hub"))) == 2
    saved("hub/other/train.tsv", TSV)
    with pytest.raises(InputError, match="train files of several kinds"):
        loaded(train="hub")


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (lines(TOP, "{}\t{}\t{}"), r"more than one column.*1: 'What's on today\?', 2: 'What 's.*3: '\[IN:GET"),
        ("towns?,SELECT a, b FROM t\nlakes?,SELECT c, d FROM u\n", "line 1: .*2: 'SELECT a', 3: 'b FROM t'"),
        ("towns?,SELECT a FROM t ORDER BY a,b\nlakes?,SELECT a FROM u ORDER BY c,d\n", "unquoted `,` may have cut"),
        ("hop on?\tHOP ON\tJUMP UP HIGH\nspin on?\tSPIN\tTURN ALL ROUND\n", "more than one column"),
        ("SELECT a FROM t\ttowns?\nSELECT b FROM u\tlakes?\n", "first column seems to hold the forms"),
        (gzip.compress(TSV), r"not UTF-8.*end its name as such files do: \.gz"),
    ],
    ids=range(6),
)
def test_what_is_ambiguous_or_unsupported_is_named(content, said):
    with pytest.raises(InputError, match=said):
        read_examples(saved("a.txt", content))


@pytest.mark.parametrize("header", ["", "question\ttokens\ttree\n", "utterance\ttext\tparse\n"])
def test_columns_are_chosen_by_position(header):
    path = saved("a.tsv", header + lines(TOP, "{}\t{}\t{}"))
    assert pairs(read_examples(path, form_column="3")) == [row[::2] for row in TOP]
    assert pairs(read_examples(path, question_column=2, form_column=3)) == [row[1:] for row in TOP]
    with pytest.raises(InputError, match="no column is called '4'"):
        read_examples(path, form_column=4)


def test_a_cell_that_equals_a_position_is_no_header():
    assert len(read_examples(saved("a.tsv", "one?\t1\tf(a)\nthree?\t3\tf(b)\n"), form_column=3)) == 2


def test_a_small_file_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("semparse_core.data.readers.source.MAX_FILE_BYTES", limits.MAX_FILE_BYTES // 256)
    with pytest.raises(InputError, match="larger than the limit"):
        read_examples(saved("a.gz", gzip.compress(TSV * 20_000)))


def test_a_comment_does_not_swallow_its_query_and_a_literal_keeps_its_spaces():
    path = saved("a.csv", "question,logical_form\nq?,\"SELECT id -- it's the key\nFROM  t WHERE a='-- x  y'\"\n")
    for language in (None, "tokens"):
        assert pairs(read_examples(path, language=language)) == [("q?", "SELECT id FROM t WHERE a='-- x  y'")]


def test_a_context_joins_the_question_and_is_never_dropped_without_a_word(caplog):
    path = saved("a.json", json.dumps([{"db_id": "pets", "question": "count all", "query": "SELECT a FROM t"}]))
    assert read_examples(path, form_column="query", context_column="db_id")[0].context == "pets"
    assert not caplog.text
    read_examples(path, form_column="query")
    assert "does not see the column 'db_id'" in caplog.text


@pytest.mark.parametrize(
    ("content", "constant"),
    [
        ("Old Arden\nEly\nBath\n", "Old Arden"),
        ("phrase\nOld Arden\nEly, East\n", "Old Arden"),
        ('["Old Arden", "Ely"]', "Old Arden"),
        ("Phrase,Constant\nOld Arden,old_arden\n", "old_arden"),
    ],
)
def test_a_lexicon_needs_no_types(content, constant):
    assert read_lexicon(saved("lexicon.txt", content))[0] == ("Old Arden", constant, "entity")


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("a.PKL", pickle.dumps(ROWS), "not supported: it is a pickle"),
        ("a.xls", b"\xd0\xcf\x11\xe0" + bytes(9), r"a workbook other than \.xlsx"),
        ("a.tar.gz", gzip.compress(TSV), "not supported: it is an archive"),
        ("a.sqlite", b"SQLite format 3\0", "not supported: it is a database"),
        ("a.tsv.gz", gzip.compress(TSV)[:-20], "cannot be read.*whole"),
    ],
    ids=range(5),
)
def test_a_file_of_another_kind_is_refused_by_its_name(name, content, said):
    with pytest.raises(InputError, match=said):
        read_examples(saved(name, content))


def test_a_workbooks_line_breaks_and_far_empty_cells_change_nothing():
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["question", "logical_form"])
    for row in range(2, 400):
        book.active.append([f"town {row}", "SELECT town_x000D_\nFROM staff"])
        book.active.cell(row, 16384).number_format = "0.00"
    book.save("wide.xlsx")
    tracemalloc.start()
    examples = read_examples(Path("wide.xlsx"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert {" ".join(one.form.split()) for one in examples} == {"SELECT town FROM staff"} and peak < 10 * 2**20


@pytest.mark.parametrize("name", ["a.tsv.gz", "a.jsonl.gz", "a.json.gz", "a.parquet"])
def test_a_file_over_a_limit_is_refused_before_any_row_is_read(monkeypatch, name):
    """The first row has no form, which reading it would report."""
    monkeypatch.setattr("semparse_core.data.limits.MAX_EXAMPLES", 300)
    rows = [{"question": f"q {number}", "logical_form": "( a )" if number else ""} for number in range(301)]
    texts = {
        "a.tsv.gz": "question\tlogical_form\n" + "".join("\t".join(row.values()) + "\n" for row in rows),
        "a.jsonl.gz": "\n".join(map(json.dumps, rows)),
        "a.json.gz": json.dumps(rows),
    }
    if name in texts:
        saved(name, gzip.compress(texts[name].encode()))
    else:
        parquet.write_table(pa.Table.from_pylist(rows), name)
    with pytest.raises(InputError, match="over the limit of 300 examples"):
        read_examples(Path(name))


def test_bzip2_is_refused_on_an_estimate_of_its_size(monkeypatch):
    monkeypatch.setattr("semparse_core.data.readers.source._CHUNKS_TO_ESTIMATE", 2)
    rng = random.Random(0)
    stream = bz2.compress("".join(f"{rng.random()}\t( a )\n" for _ in range(42_000)).encode())
    with pytest.raises(InputError, match="would unpack to about"):
        read_examples(saved("a.tsv.bz2", stream * 300))
