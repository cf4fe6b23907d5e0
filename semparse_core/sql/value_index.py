"""Looks up a database's text values, whatever their letter case, accents and punctuation."""

import sqlite3
import threading
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from semparse_core.sql.rewriting import quoted_name
from semparse_core.sql.sqlite_files import file_stamp, opened_without

LONGEST_VALUE = 100  # characters. Longer text is prose, which no question repeats
Column = tuple[str, str]  # a table's name and a column's, in lower case

_SEPARATOR = "\x1f"
_ACCENTS = range(0x300, 0x370)
_UNSPACED_SCRIPTS = 0xE00  # from here on a character is a word or a syllable, and so another one is no typo
# Letters that Unicode does not take apart.
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "\u0131": "i"}


def folded(text: str) -> str:
    """Return the text in lower case, without accents, and with spaces for punctuation."""
    return text.translate({ord(character): _folded_character(character) for character in set(text)})


def value_key(text: str) -> str:
    """Return the key by which a value is looked up: its folded text, without spaces."""
    return folded(text).replace(" ", "")


class ColumnValues:
    """The distinct text values of one column, by their keys. `joined` has them all, with a separator between."""

    def __init__(self, joined: str) -> None:
        self.joined = joined
        self.values = joined.split(_SEPARATOR) if joined else []
        self._folded = folded(joined)
        keys = self._folded.replace(" ", "").split(_SEPARATOR) if joined else []
        self.by_key = dict(zip(keys, self.values, strict=True))
        self._other_spellings: dict[str, list[str]] = defaultdict(list)
        if len(self.by_key) < len(keys):
            for key, value in zip(keys, self.values, strict=True):
                if self.by_key[key] != value:
                    self._other_spellings[key].append(value)

    @classmethod
    def of(cls, values: Iterable[str]) -> "ColumnValues":
        return cls(_SEPARATOR.join(values))

    def spellings(self, key: str) -> list[str]:
        """Return the values that have this key."""
        if not key or key not in self.by_key:
            return []
        return [*self._other_spellings.get(key, ()), self.by_key[key]]

    def has(self, value: str) -> bool:
        return bool(self.spellings(value_key(value)))

    @cached_property
    def words(self) -> frozenset[str]:
        return frozenset(self._folded.split())  # the separator counts as white space

    @cached_property
    def has_digits(self) -> bool:
        return any(digit in self._folded for digit in "0123456789")

    @cached_property
    def letters(self) -> set[str]:
        return {letter for letter in set(self._folded) if letter.isalpha() and ord(letter) < _UNSPACED_SCRIPTS}


class ValueIndex:
    """The text values of a SQLite file or of a copy. When the file changes, only changed columns are indexed again."""

    def __init__(self, source: Path | bytes, skipped: Collection[str] = ()) -> None:
        self._source = source
        self._skipped = skipped
        # Each with the file's stamp when it was read. A skipped one has None.
        self._columns: dict[Column, tuple[object, ColumnValues | None]] = {}
        self._lock = threading.Lock()

    def of(self, columns: Iterable[Column]) -> dict[Column, ColumnValues]:
        """Return their values as they are now. A column that is gone has none, and a skipped one is left out."""
        wanted, stamp = list(columns), file_stamp(self._source)
        with self._lock:
            stale = [column for column in wanted if column not in self._columns or self._columns[column][0] != stamp]
            if stale:
                with opened_without(self._source, self._skipped) as (connection, schema):
                    for column in stale:
                        values = None if schema.hides(*column) else self._indexed(connection, column)
                        self._columns[column] = stamp, values
            return {column: values for column in wanted if (values := self._columns[column][1]) is not None}

    def _indexed(self, connection: sqlite3.Connection, column: Column) -> ColumnValues:
        joined = _joined_values(connection, *column)
        _, before = self._columns.get(column, (None, None))
        return before if before and before.joined == joined else ColumnValues(joined)


def _joined_values(connection: sqlite3.Connection, table: str, column: str) -> str:
    """Return a column's values as one text, which is many times quicker to fetch and to fold than a row for each."""
    present = "SELECT name FROM pragma_table_xinfo(?) WHERE name = ? COLLATE NOCASE"
    if not connection.execute(present, (table, column)).fetchone():
        return ""
    name = quoted_name(column)
    values = (
        f"SELECT DISTINCT {name} COLLATE BINARY AS value FROM {quoted_name(table)} "
        f"WHERE typeof({name}) = 'text' AND length({name}) BETWEEN 1 AND {LONGEST_VALUE}"
    )
    query = f"SELECT CAST(group_concat(value, ?) AS TEXT) FROM ({values})"
    return connection.execute(query, (_SEPARATOR,)).fetchone()[0] or ""


def _folded_character(character: str) -> str:
    if character == _SEPARATOR:
        return character
    decomposed = unicodedata.normalize("NFKD", character.casefold()).casefold()
    parts = (part for part in decomposed if ord(part) not in _ACCENTS)
    return "".join(_PLAIN_LETTERS.get(part, part) if unicodedata.category(part)[0] in "LNM" else " " for part in parts)
