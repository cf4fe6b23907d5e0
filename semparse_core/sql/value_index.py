"""Looks up a database's text values, whatever their letter case, accents and punctuation."""

import logging
import threading
import time
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from weakref import WeakKeyDictionary

from semparse_core.base.progress import with_progress
from semparse_core.sql.engines.contract import LONGEST_VALUE as LONGEST_VALUE
from semparse_core.sql.engines.contract import SEPARATOR as _SEPARATOR
from semparse_core.sql.engines.contract import Engine, NotIndexed, Reader, TooManyValues

Column = tuple[str, str]  # a table's name and a column's, in lower case

MOST_BYTES = 768 * 2**20  # the memory that the index of one database, or those of a folder together, may take
_SHARE_AT_FIRST = 2 / 3  # Columns are chosen to fill this share of the memory, so that they have room to grow.
_BYTES_PER_VALUE, _BYTES_PER_CHARACTER = 160, 4

# After reading changed columns, the index rests: for each second of reading, it puts off further reading for this many.
_REST_PER_SECOND = 10
# Up to this many idle seconds before a reading count towards its rest, so that an occasional change causes no delay.
_MOST_IDLE_CREDIT = 5.0
# While the index rests, a question may still spend this long on the changed columns that are quickest to read.
_SECONDS_WHILE_RESTING = 0.03

_MOST_NAMED = 5  # A warning names this many columns.
_ACCENTS = range(0x300, 0x370)
_UNSPACED_SCRIPTS = 0xE00  # from here on a character is a word or a syllable, and so another one is no typo
# Letters that Unicode does not take apart.
_PLAIN_LETTERS = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "œ": "oe", "\u0131": "i"}

log = logging.getLogger(__name__)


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


@dataclass
class _Entry:
    version: object  # the version that the column's table had just before the column was read
    values: ColumnValues | None  # None if it is skipped or could not be indexed
    seconds: float  # how long the column took to read
    is_too_large: bool = False
    has_failed: bool = False

    @property
    def size(self) -> int:
        return _size(len(self.values.values), len(self.values.joined)) if self.values else 0


class SharedRoom:
    """Keeps several indexes within the memory of one, by emptying those that were used longest ago."""

    def __init__(self) -> None:
        self._bytes: WeakKeyDictionary[ValueIndex, int] = WeakKeyDictionary()  # in the order of their last use
        self._lock = threading.Lock()

    def note_use(self, index: "ValueIndex", size: int) -> None:
        with self._lock:
            has_grown = size > self._bytes.pop(index, 0)
            while has_grown and self._bytes and size + sum(self._bytes.values()) > MOST_BYTES:
                oldest = next(iter(self._bytes))
                del self._bytes[oldest]
                oldest.forget()
            self._bytes[index] = size


class ValueIndex:
    """A database's text values, within a bound on memory. The columns that are asked for first get the room.

    A column is read again only if its engine says that its table may have changed, and indexed again only if its values
    have. So that a busy database is not read all the time, the index rests for ten times as long as it has read.
    """

    def __init__(self, engine: Engine, room: SharedRoom | None = None) -> None:
        self._engine = engine
        self._shared_room = room
        self._entries: dict[Column, _Entry] = {}
        self.warnings: list[str] = []  # each says which columns were left out, and why
        self._bytes = 0
        self._rests_until = 0.0
        self._lock = threading.Lock()

    def choose(self, columns: Iterable[Column]) -> None:
        """Index as many of these columns as leave room to grow, in this order. The others are left out from now on."""
        self.of(columns, _SHARE_AT_FIRST)

    def of(self, columns: Iterable[Column], share_of_room: float = 1.0) -> dict[Column, ColumnValues]:
        """Return their values as they are now. A column keeps its `ColumnValues` object until its values change.

        A column that is gone has no values. One that is skipped, or too large or too slow to index, is left out.
        """
        wanted = list(dict.fromkeys(columns))
        with self._lock:
            versions = self._engine.versions()
            new = [column for column in wanted if column not in self._entries]
            changed = [
                column
                for column in wanted
                if (entry := self._entries.get(column))
                and not entry.is_too_large
                and entry.version != versions.of(column[0])
            ]
            if is_resting := time.monotonic() < self._rests_until:
                changed = list(self._quick_to_read(changed))
            if new or changed:
                with self._engine.reading() as reader:
                    left_out = {
                        column: reason
                        for column in with_progress([*changed, *new], "Indexing the values of the database's columns")
                        if (reason := self._index(reader, column, versions.of(column[0]), share_of_room))
                    }
                for warning in _warnings_of(left_out):
                    self.warnings.append(warning)
                    log.warning(warning)
                if not is_resting:
                    rest = _REST_PER_SECOND * sum(self._entries[column].seconds for column in changed)
                    self._rests_until = max(self._rests_until, time.monotonic() - _MOST_IDLE_CREDIT) + rest
            found = {column: values for column in wanted if (values := self._entries[column].values) is not None}
        if self._shared_room:
            self._shared_room.note_use(self, self._bytes)
        return found

    def forget(self) -> None:
        """Free the memory. Columns are read again when they are next asked for."""
        with self._lock:
            self._entries, self._bytes = {}, 0

    def _quick_to_read(self, columns: list[Column]) -> Iterator[Column]:
        seconds = 0.0
        for column in sorted(columns, key=lambda column: self._entries[column].seconds):
            if (seconds := seconds + self._entries[column].seconds) <= _SECONDS_WHILE_RESTING:
                yield column

    def _index(self, reader: Reader, column: Column, version: object, share_of_room: float) -> str | None:
        """Read a column. If that newly fails, return why. It then keeps any values that it had."""
        began, before = time.monotonic(), self._entries.get(column)
        room = (MOST_BYTES + before.size if before else int(share_of_room * MOST_BYTES)) - self._bytes
        entry, reason = _Entry(version, before.values if before else None, 0.0), None
        try:
            joined = reader.joined_values(*column, max(0, room) // _size(1, 1))
            if joined and _size(joined.count(_SEPARATOR) + 1, len(joined)) > room:
                raise TooManyValues
            if joined is None:
                entry.values = None
            elif not entry.values or entry.values.joined != joined:
                entry.values = ColumnValues(joined)
        except TooManyValues:
            entry.is_too_large, reason = True, "the index has no more room"
        except NotIndexed as error:
            entry.has_failed, reason = True, None if before and before.has_failed else str(error)
        if reason and entry.values:
            reason += ", so those that were read earlier stay in use"
        entry.seconds = time.monotonic() - began
        self._bytes += entry.size - (before.size if before else 0)
        self._entries[column] = entry
        return reason


def _size(values: int, characters: int) -> int:
    """Return about how many bytes it takes to index so many values."""
    return _BYTES_PER_VALUE * values + _BYTES_PER_CHARACTER * characters


def _warnings_of(left_out: dict[Column, str]) -> Iterator[str]:
    for reason in dict.fromkeys(left_out.values()):
        names = [".".join(column) for column in left_out if left_out[column] == reason]
        more = f" and {len(names) - _MOST_NAMED:,} more columns" if len(names) > _MOST_NAMED else ""
        yield (
            f"The values of {', '.join(names[:_MOST_NAMED])}{more} cannot be indexed: {reason}. "
            "A value that is not in the index is taken only as it is typed."
        )


@lru_cache(maxsize=4096)
def _folded_character(character: str) -> str:
    if character == _SEPARATOR:
        return character
    decomposed = unicodedata.normalize("NFKD", character.casefold()).casefold()
    parts = (part for part in decomposed if ord(part) not in _ACCENTS)
    return "".join(_PLAIN_LETTERS.get(part, part) if unicodedata.category(part)[0] in "LNM" else " " for part in parts)
