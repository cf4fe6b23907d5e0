"""What is ambiguous, broken or past a limit gets a message with the file, the place and the cause."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from semparse_core.base.errors import InputError
from semparse_core.data import limits
from semparse_core.data.limits import MAX_FILLER
from semparse_core.data.readers import Columns, cells
from semparse_core.data.readers.formats import read_file
from semparse_core.data.readers.source import decode
from semparse_core.logic.tree import MAX_DEPTH
from tests.support.reading import read_examples

CSV = "question,logical_form\n"
TSV = "question\tlogical_form\n"
RECORD = '{"question": "a", "logical_form": "b"}'

REFUSED = {
    "empty.csv": ("", "no examples"),
    "separators_only.csv": (",,\n,,\n", "no examples"),
    "header_only.csv": (CSV, "no examples"),
    "one_column.txt": ("towns\nlakes\n", "line 1: only one column"),
    "no_form.csv": (CSV + "a,b\n\ntowns,\n", "line 4: no form follows 'towns'"),
    "no_question.tsv": ("a?\t( b )\n\t( c )\n", "line 2: the row has no question"),
    "bare_comma.csv": (CSV + "towns, please,( town )\n", "line 2: 3 cells where 2"),
    "bare_comma_no_header.csv": ("towns, please,( town )\nlakes?,( lake )\n", "line 1: 3 cells where 2"),
    "cut_form.csv": ("towns?,f(a,b)\nlakes?,g(a,b)\n", "line 1: the form is cut off"),
    "open_quote.csv": (CSV + 'a,b\n"towns,c\nd,e\n', "line 3: a cell starts with a quote"),
    "quote_over_rows.tsv": (TSV + '"towns\tb\npipes of 5"\tc\n', "line 2: a quote opens here"),
    "two_separators.csv": ("a?,b;c\nd?,e;f\n", "line 1: the columns may be divided"),
    "other_names.csv": ("utterance,sql\ntowns,SELECT a\n", "line 1: this looks like a header"),
    "other_language.csv": ("Frage,Bedeutung\nSeen?,( see )\n", "line 1: .* header .* --question-column"),
    "noted_names.csv": ("Asked,Meaning (FunQL)\nlakes?,lake(all)\n", "line 1: this looks like a header"),
    "shifted.csv": ("question,logical_form,note\na,b,\ntowns, please,c,\n", "line 3: 4 cells where 3"),
    "blank.csv": ("\u00a0\n", "no examples"),
    "one_name.csv": ("question,meaning\ntowns,TOWN\n", "line 1: no column .* --form-column"),
    "twice.csv": ("question,logical_form,question\na,b,c\n", "line 1: 2 columns are called"),
    "late_header.csv": ("towns?,( town )\n" + CSV + "a,b\n", "line 1: this looks like an example"),
    "title_no_header.tsv": ("My data\ntowns?\t( town )\n", "line 1: .* if it is a title"),
    "numbered.csv": ("1,towns?,( town )\n2,lakes?,( lake )\n", "line 1: .* identifiers"),
    "swapped.tsv": ("( town )\ttowns?\n", "line 1: .* seems to hold the forms"),
    "latin.csv": ((CSV + "a,b\nZürich,c\n").encode("latin-1"), "line 3: the text is not UTF-8. Save"),
    "wide.csv": ((CSV + "a,b\n").encode("utf-16"), "line 1: the text is not UTF-8"),
    "wide_no_mark.csv": ((CSV + "a,b\n").encode("utf-16-le"), "line 1: .* not UTF-8"),
    "book.xlsx": (b"PK\x03\x04rest", "workbook"),
    "cut.parquet": (b"PAR1\x00\x15", "not readable as Parquet"),
    "syntax.jsonl": (RECORD + "\n{'question': 1}\n", "line 2: not valid JSON"),
    "cut.json": (f"[\n{RECORD},\n", "line 2: the list is never closed"),
    "missing_key.json": (f'[\n{RECORD},\n{{"question": "a"}}]', "line 3, record 2: no column"),
    "null.jsonl": ('{"question": "a", "logical_form": null}', "line 1: no form"),
    "list.jsonl": ('{"question": "a", "logical_form": ["b"]}', "line 1: the form is a list"),
    "key_twice.jsonl": ('{"question": "a", "question": "b"}', "line 1: the key 'question' occurs twice"),
    "surrogate.jsonl": ('{"question": "\\ud83d", "logical_form": "b"}', "line 1: .* half of"),
    "parts.json": (f'{{"train": [{RECORD}], "test": [{RECORD}]}}', "several lists"),
    "uneven.json": ('{"question": ["a", "b"], "logical_form": ["c"]}', "do not pair up"),
    "deep.json": ("[" * 100_000, "nested too deeply"),
    "long_question.tsv": (TSV + "a " * (limits.MAX_QUESTION_WORDS + 1) + "\tb", "line 2: .* 513 words"),
    "long_form.tsv": (TSV + "a\t" + "b " * (limits.MAX_FORM_TOKENS + 1), "line 2: .* 1,025 tokens"),
    "long_token.tsv": (TSV + "a\t" + "b" * 40_000, "line 2: .* 40,000 characters"),
    "huge_cell.csv": (CSV + "a," + "b" * 2**24 + "b", "line 2: a cell is too long"),
    "huge_first_cell.csv": ("a," + "b" * 200_000, "line 1: .* 200,000 characters"),
    "deep_form.tsv": (TSV + "a\t" + "(" * (MAX_DEPTH + 1), "line 2: the form nests 101"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refusal(tmp_path, name):
    content, message = REFUSED[name]
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_examples(tmp_path / name)


def test_a_row_at_the_limits_is_read(tmp_path):
    form = "( " * MAX_DEPTH + "b " * (limits.MAX_FORM_TOKENS - 2 * MAX_DEPTH) + ") " * MAX_DEPTH
    (tmp_path / "a.tsv").write_text(TSV + "a " * limits.MAX_QUESTION_WORDS + "\t" + form)
    assert len(read_examples(tmp_path / "a.tsv")) == 1


def test_a_file_over_the_size_limit(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="limit of 256 MiB"):
        read_examples(tmp_path / "a.csv")


@pytest.mark.parametrize(("limit", "value"), [("MAX_EXAMPLES", 999), ("MAX_FILE_BYTES", 5000)])
def test_a_small_parquet_file_that_unpacks_past_a_limit(tmp_path, monkeypatch, limit, value):
    pq.write_table(pa.table({"question": ["towns"] * 1000, "logical_form": ["town"] * 1000}), tmp_path / "a.pq")
    monkeypatch.setattr(limits, limit, value)
    with pytest.raises(InputError, match="over the limit"):
        read_examples(tmp_path / "a.pq")


@pytest.mark.parametrize("name", ["missing.csv", "."])
def test_a_path_that_is_no_file(tmp_path, name):
    with pytest.raises(InputError, match=r"cannot be read|there is no test file"):
        read_examples(tmp_path / name)


def test_messages_carry_no_terminal_escapes(tmp_path):
    (tmp_path / "a.csv").write_text(CSV + "\x1b[2Jtowns,\n")
    with pytest.raises(InputError, match=r"\\x1b\[2Jtowns"):
        read_examples(tmp_path / "a.csv")


@pytest.mark.parametrize(
    ("filler", "said"), [(",", "blanks and separators"), ("\n", "blanks and separators"), ("a,", "cells")]
)
def test_endless_filler_is_refused_without_being_cut_into_rows_or_cells(tmp_path, monkeypatch, filler, said):
    monkeypatch.setattr(cells, "filled_lines", None)
    (tmp_path / "a.csv").write_text(f"question,logical_form\n{filler * 5_000_000}\nq,( f )\n")
    with pytest.raises(InputError, match=rf"a\.csv, line \d+: .*{said}"):
        read_file(tmp_path / "a.csv", Columns())


def test_endless_empty_rows_at_the_end_are_dropped_unread():
    assert len(decode(b"q,( f )\n" + b",,\n" * 5_000_000)) <= 8 + MAX_FILLER
    assert decode(b"q,( f )\n" + b"," * 5_000_000) == "q,( f )\n"
