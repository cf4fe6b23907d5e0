"""Reads Parquet and Arrow with pyarrow, and .xlsx workbooks with openpyxl."""

import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice

import pyarrow as pa
import pyarrow.parquet as parquet

from semparse_core.data.readers.cells import PREVIEW_ROWS, Line
from semparse_core.data.readers.columns import Columns, column_key
from semparse_core.data.readers.delimited import table_rows
from semparse_core.data.readers.json_records import Record
from semparse_core.data.readers.rows import Row, check_size
from semparse_core.data.readers.source import Fault

_OFFSET_BYTES = 4  # what a cell takes beside its text


def columnar_records(content: bytes, wanted: Collection[str]) -> Iterator[Record]:
    """Yield a record for each row. Only the columns that hold the `wanted` fields are unpacked; the others are None."""
    keys = {column_key(part) for name in wanted for part in (name, name.partition(".")[0])}
    try:
        names = _schema(content).names
        used = [name for place, name in enumerate(names, 1) if {column_key(name), str(place)} & keys] or names[:1]
        size = row_count = 0
        for batch in _batches(content, used):  # once for its size alone, since making rows takes far longer
            size += batch.nbytes - _OFFSET_BYTES * len(batch) * len(used)
            row_count += len(batch)
            check_size(row_count, size)
        rows = chain.from_iterable(batch.to_pylist() for batch in _batches(content, used))
        for number, fields in enumerate(rows, 1):
            yield Record(f"row {number}", dict.fromkeys(names) | fields)
    except (pa.ArrowException, OSError, UnicodeDecodeError, KeyError) as error:
        raise Fault(f"not readable as Parquet or Arrow ({str(error).strip()[:200]}). Write the file again.") from None


def without_padding(value: object) -> object:
    """Remove each null member of an object, since Arrow gives all the objects of a column the same keys."""
    if isinstance(value, dict):
        return {key: without_padding(inner) for key, inner in value.items() if inner is not None}
    return list(map(without_padding, value)) if isinstance(value, list) else value


def _schema(content: bytes) -> pa.Schema:
    if content.startswith(b"PAR1"):
        return parquet.read_schema(pa.BufferReader(content))
    return _arrow_stream(content).schema


def _batches(content: bytes, columns: list[str]) -> Iterator[pa.RecordBatch]:
    if content.startswith(b"PAR1"):
        return parquet.ParquetFile(pa.BufferReader(content)).iter_batches(256, columns=columns, use_threads=False)
    return (batch.select(columns) for batch in _arrow_stream(content))


def _arrow_stream(content: bytes) -> pa.ipc.RecordBatchStreamReader:
    """Open an Arrow stream, as Hugging Face saves, or an Arrow file, which is a stream after a header."""
    return pa.ipc.open_stream(content[8:] if content.startswith(b"ARROW1") else content)


def workbook_rows(content: bytes, columns: Columns, file_name: str) -> Iterator[Row]:
    """Return the rows of the one sheet that holds examples."""
    import openpyxl

    try:
        check_size(0, sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).infolist()))
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = {}
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # which some programs write wrongly
                sheets[sheet.title] = list(_filled_lines(sheet.values))
    except (zipfile.BadZipFile, OSError, KeyError, ValueError, TypeError, SyntaxError) as error:
        raise Fault(f"not readable as a workbook ({str(error)[:200]}). Save it again, or as 'CSV UTF-8'.") from None
    filled = [name for name, lines in sheets.items() if lines]
    headed = [name for name in filled if any(columns.count_in(line.cells) == 2 for line in sheets[name][:PREVIEW_ROWS])]
    names = headed or filled
    if len(names) > 1:
        raise Fault(f"several sheets may hold the examples ({', '.join(names)}). Save each as a file of its own.")
    lines = sheets[names[0]] if names else []
    return table_rows({"\t": lines[:PREVIEW_ROWS]}, lambda _: lines, columns, file_name)


def _filled_lines(rows: Iterable[Sequence[object]]) -> Iterator[Line]:
    """Yield a sheet's rows that hold anything.

    A formatted cell in a far column makes its row thousands of cells wide, so the empty end is left off.
    """
    from openpyxl.utils.escape import unescape  # a workbook stores a carriage return as _x000D_

    size = 0
    for number, row in enumerate(rows, 1):
        filled_count = len(row) - row.count(None)  # counted first, so that the loop below stops at the last of them
        filled = islice((column for column, cell in enumerate(row) if cell is not None), filled_count)
        texts = {column: text for column in filled if (text := unescape(str(row[column])).strip())}
        if texts:
            cells = [re.sub(r"\r\n?", "\n", texts.get(column, "")) for column in range(max(texts) + 1)]
            size += _OFFSET_BYTES * len(cells) + sum(map(len, cells))
            check_size(0, size)
            yield Line(number, cells)
