"""Reads samples and distinct values with ordinary queries, for every engine but SQLite."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

from semparse_core.logic.answer import NoAnswer
from semparse_core.logic.row_comparison import Row
from semparse_core.sql.engines import contract
from semparse_core.sql.engines.contract import NotIndexed, Sample, Table, Tables, TooManyValues
from semparse_core.sql.engines.plain_values import plain_value
from semparse_core.sql.language import sql_language

_TEXT_TYPE = re.compile(r"(?i)(?!.*\]$)(\w*char|\w*text|enum|set\b|string|name$|n?clob)")
_SMALL_TYPE = re.compile(
    r"(?i)(?!.*\]$)(u?(tiny|small|medium|big|huge)?int(?!erval)|num|dec|real|float|double|bool|date|time|year)"
)
_SAMPLED_OTHERS = 500  # values of a column that is not text, whose type says most of what there is to know
_ENOUGH_VALUES = 20
_TYPES = {str: "text", int: "integer", float: "real", bool: "boolean"}


@dataclass(frozen=True)
class QueryReader:
    dialect: str
    tables: Tables
    fetch: Callable[[str, float], list[Row]]  # runs a query that orch wrote for some seconds, or raises NoAnswer
    # Two SQL templates, in which {} stands for an expression.
    cast_to_text: str = "{}"  # turns a column, such as an enum, into text
    compare_as_bytes: str = "{}"  # makes DISTINCT keep both 'Cork' and 'CORK', whatever the column's collation

    def samples(self, table: Table) -> dict[str, Sample]:
        readable = [name for name, kind in table.columns.items() if _TEXT_TYPE.match(kind) or _SMALL_TYPE.match(kind)]
        samples: dict[str, Sample] = {name: [] if name in readable else [("", "blob")] for name in table.columns}
        if not readable:
            return samples
        try:
            rows = self._first_rows(table, readable)
            for name, values in zip(readable, zip(*rows, strict=True), strict=False):
                samples[name] = _sample(values, table.columns[name])
            for name in readable if len(rows) == contract.SAMPLED_ROWS else ():
                if len(samples[name]) < _ENOUGH_VALUES:
                    filled = self._first_rows(table, [name], f"WHERE {self._quoted(name)} IS NOT NULL")
                    samples[name] = _sample((value for (value,) in filled), table.columns[name])
        except NoAnswer:  # the columns that are left are judged by their types
            pass
        return samples

    def joined_values(self, table: str, column: str, most: int) -> str:
        found = self.tables.get(table)
        name = found and next((name for name in found.columns if name.lower() == column), None)
        if not found or not name or not _TEXT_TYPE.match(found.columns[name]):
            return ""
        text = self.cast_to_text.format(self._quoted(name))
        length = "char_length" if self.dialect == "mysql" else "length"
        query = (
            f"SELECT DISTINCT {self.compare_as_bytes.format(text)} FROM {self._reference(found)} "
            f"WHERE {length}({text}) BETWEEN 1 AND {contract.LONGEST_VALUE} LIMIT {most + 1}"
        )
        try:
            rows = self.fetch(query, contract.SECONDS_FOR_A_VIEW if found.is_view else contract.SECONDS_FOR_A_TABLE)
        except NoAnswer as error:
            raise NotIndexed(str(error)) from None
        if len(rows) > most:
            raise TooManyValues
        # They are sorted, since the same values may come in another order each time.
        return contract.SEPARATOR.join(
            sorted(value.decode(errors="replace") if isinstance(value, bytes) else value for (value,) in rows)
        )

    def _first_rows(self, table: Table, names: list[str], condition: str = "") -> list[Row]:
        columns = (
            f"substring({self.cast_to_text.format(self._quoted(name))}, 1, {contract.SAMPLED_CHARACTERS})"
            if _TEXT_TYPE.match(table.columns[name])
            else self._quoted(name)
            for name in names
        )
        query = f"SELECT {', '.join(columns)} FROM {self._reference(table)} {condition} LIMIT {contract.SAMPLED_ROWS}"
        return self.fetch(query, contract.SECONDS_FOR_A_SAMPLE)

    def _reference(self, table: Table) -> str:
        return ".".join(map(self._quoted, filter(None, (table.schema, table.name))))

    def _quoted(self, name: str) -> str:
        return sql_language(self.dialect).quoted_name(name)


def _sample(values: Iterable[Any], declared: str) -> Sample:
    present = (value for value in values if value is not None and value != "")
    if _TEXT_TYPE.match(declared):
        return [(str(value), "text") for value in present]
    finite = islice((value for value in present if value not in ("infinity", "-infinity")), _SAMPLED_OTHERS)
    plain = (plain_value(value, exact=False) for value in finite)
    return [
        (str(value).lower() if isinstance(value, bool) else str(value), _TYPES.get(type(value), "blob"))
        for value in plain
    ]
