"""Ordinary files, however they were saved, give the examples that they hold."""

import csv
import io
import json
import unicodedata

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.base.errors import InputError
from semparse_core.data.examples import pairs
from tests.support.reading import read_examples

HEADER = ("question", "logical_form")
ROWS = [
    ("Which towns are in Arden?", "( lambda $0 e ( and ( town $0 ) ( loc $0 arden ) ) )"),
    ("lakes near Zürich, please; 谢谢", "answer(lake(near('zürich'),2))"),
    ('"Old Peak" is how high', 'SELECT height , name FROM peak WHERE name = "Old Peak" ;'),
    ("NA", "null"),
]
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def saved(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def typed(rows):
    return "".join("\t".join(row) + "\n" for row in rows)


def read(folder, name, text, **options):
    (folder / name).write_bytes(text.encode())
    return pairs(read_examples(folder / name, **options))


FILES = {
    "plain.tsv": typed([HEADER, *ROWS]),
    "no_header.txt": typed(ROWS),
    "third_column.tsv": typed([(*row, "easy") for row in ROWS]),
    "quoted.tsv": saved([HEADER, *ROWS], delimiter="\t"),
    "tabs.csv": typed([HEADER, *ROWS]),
    "plain.csv": saved([HEADER, *ROWS]),
    "no_header.csv": saved(ROWS),
    "no_header_semicolons.csv": saved(ROWS, delimiter=";"),
    "windows.csv": "\ufeff" + saved([HEADER, *ROWS], delimiter=";", lineterminator="\r\n"),
    "old_mac.csv": saved([HEADER, *ROWS], lineterminator="\r"),
    "separator_line.csv": "sep=;\n" + saved([HEADER, *ROWS], delimiter=";"),
    "separator_line_no_header.csv": "sep=;\r\n" + saved(ROWS, delimiter=";"),
    "closing_separators.csv": saved([(*HEADER, "note"), *((*row, "easy", "") for row in ROWS)]),
    "long_extra_cell.csv": saved([(*HEADER, "schema"), *((*row, "a " * 70_000) for row in ROWS)]),
    "invisible.jsonl": "\n".join(json.dumps([f"\x1b[1;32m{q}\x1b[0m", f"\u200b{f}\0"]) for q, f in ROWS),
    "all_quoted.csv": saved([HEADER, *ROWS], quoting=csv.QUOTE_ALL),
    "title.csv": "Questions (draft),\n,\n" + saved([HEADER, *ROWS]),
    "empty_rows.csv": "\n" + saved([HEADER, ("", ""), *ROWS, (), (" ", "")]),
    "other_order.csv": saved([("id", " Logical Form", "QUESTION "), *(("7", f, q) for q, f in ROWS)]),
    "joined.csv": saved([HEADER, *ROWS[:2]]) + "\ufeff" + saved([HEADER, *ROWS[2:]]),
    "wrapped_cells.csv": saved([HEADER, *((q, f.replace(" ", "\n ", 3)) for q, f in ROWS)]),
    "decomposed.csv": unicodedata.normalize("NFD", saved([HEADER, *ROWS])),
    "list.json": json.dumps(RECORDS, indent=2),
    "list.jsonl": json.dumps(RECORDS),
    "lines.jsonl": "\ufeff" + "\r\n\r\n".join(map(json.dumps, RECORDS)),
    "lines.json": "\n".join(map(json.dumps, RECORDS)),
    "lines.txt": "\n".join(map(json.dumps, RECORDS)),
    "pairs.jsonl": "\n".join(map(json.dumps, [HEADER, *ROWS])),
    "camel_case.json": json.dumps([{"id": 1, "logicalForm": f, "Question": q} for q, f in ROWS]),
    "wrapped.json": json.dumps({"version": 2, "data": RECORDS}),
    "by_id.json": json.dumps(dict(enumerate(RECORDS))),
    "columns.json": json.dumps({name: [record[name] for record in RECORDS] for name in HEADER}),
    "pandas.json": json.dumps({name: {i: record[name] for i, record in enumerate(RECORDS)} for name in HEADER}),
    "pandas_split.json": json.dumps({"columns": HEADER[::-1], "data": [row[::-1] for row in ROWS]}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_way_of_saving_gives_the_same_examples(tmp_path, name):
    assert read(tmp_path, name, FILES[name]) == ROWS


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.binary(), "dictionary"])
def test_parquet(tmp_path, kind):
    questions, forms = (
        pa.array(column).dictionary_encode() if kind == "dictionary" else pa.array(column).cast(kind)
        for column in zip(*ROWS, strict=True)
    )
    pq.write_table(pa.table({"id": range(4), "Logical Form": forms, "question": questions}), tmp_path / "a.pq")
    assert pairs(read_examples(tmp_path / "a.pq")) == ROWS


def test_the_user_names_the_columns(tmp_path):
    text = saved([("question", "Frage", "SQL"), *(("other", *row) for row in ROWS)])
    assert read(tmp_path, "a.csv", text, question_column="frage", form_column="sql") == ROWS


def test_a_first_row_of_plain_words_is_an_example(tmp_path):
    rows = [
        ("hop", "HOP"),
        ("hop and hop again", "HOP HOP"),
        ("spin left and hop twice", "LEFT SPIN HOP HOP"),
    ]
    assert read(tmp_path, "a.tsv", typed(rows)) == rows


def test_commas_in_forms_do_not_outvote_semicolons(tmp_path):
    assert read(tmp_path, "a.csv", "big towns;f(a,b)\nlakes;g(c,d)\n") == [
        ("big towns", "f(a,b)"),
        ("lakes", "g(c,d)"),
    ]


def test_a_skipped_title_is_reported(tmp_path, caplog):
    read(tmp_path, "a.csv", FILES["title.csv"])
    assert "line 1: skipped 'Questions (draft)'" in caplog.text


def test_users_forms_are_not_repaired(tmp_path):
    assert read(tmp_path, "a.tsv", "towns?\t(( town $0)\n") == [("towns?", "(( town $0)")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


texts = st.text("ab é字,;|\"'()\\#$", max_size=12).map(lambda text: " ".join(text.split())).filter(bool)


@given(
    rows=st.lists(st.tuples(texts, texts), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t|"),
    lineterminator=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_a_spreadsheet_saves_is_read_back(folder, rows, delimiter, lineterminator, quoting):
    text = saved([HEADER, *rows], delimiter=delimiter, lineterminator=lineterminator, quoting=quoting)
    assert read(folder, "a.csv", text) == rows


PIECES = [
    "question",
    "logical_form",
    '"question":',
    '"logical_form":',
    '"sql":',
    '"sentences":',
    '"a"',
    "null",
]


@given(
    pieces=st.lists(st.sampled_from([*PIECES, *'\t\n,;"[]{}() a1\x1b\ufeff']), max_size=20),
    name=st.sampled_from(["a.csv", "a.json"]),
)
def test_any_text_gives_whole_examples_or_a_message(folder, pieces, name):
    try:
        examples = read(folder, name, "".join(pieces))
    except InputError as error:
        assert name in str(error) and str(error).isprintable()
    else:
        assert examples and all(question and form for question, form in examples)
