"""Schema linking: ranks a database's tables by how likely a question is to need them.

A prompt uses it when it cannot hold every table. A table is given as its line in the prompt, such as
`orders(id, customer_id -> customers.id)`.
"""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from semparse_core.data.english import COMMON_WORDS, name_words, singular
from semparse_core.sql.description import Description

_NAME = re.compile(r"""`(?:[^`]|``)+`|"(?:[^"]|"")+"|\[[^\]]+\]|\w+""")
_STRING = re.compile(r"'(?:[^']|'')*'")
_STEM_LENGTH = 6
_BEST_MATCHES = 3  # this many tables are taken to be needed because their words match the question's
# The weights of the evidence for a table. A word in a column's name has the weight 1.
_TABLE_WORD, _JOINED, _USED_IN_TRAINING = 3.0, 4.0, 2.0


@dataclass(frozen=True)
class _Table:
    name: str
    identifiers: frozenset[str]  # its name, its columns, and the targets of its foreign keys
    referred: frozenset[str]  # the tables that its foreign keys refer to
    name_stems: frozenset[str]
    stems: frozenset[str]  # of its name and its columns


def names_in(text: str) -> frozenset[str]:
    """Return the identifiers of a query or of a table's description, without quotes and in lower case."""
    return frozenset(map(_unquoted, _NAME.findall(_STRING.sub("", text))))


def tables_named(tables: Sequence[str], form: str) -> list[str]:
    """Return those of the tables that a form names."""
    names = names_in(form)
    return [table for table in tables if _read_table(table).name in names]


def is_within(tables: Sequence[str], others: Sequence[str]) -> bool:
    """Return whether `others` has each of these tables with all its columns, as a database that has grown does."""
    if list(tables) == list(others):
        return True
    identifiers = {table.name: table.identifiers for table in map(_read_table, others)}
    return all(table.identifiers <= identifiers.get(table.name, frozenset()) for table in map(_read_table, tables))


def ranked_tables(question: Description, forms: Iterable[str], trained_names: Collection[str]) -> tuple[list[str], int]:
    """Return the question's tables with the likeliest first, and how many of them it is taken to need.

    It needs those that hold its values, those that the `forms` of similar questions use, and those that best match
    its words. The rest are ranked by their words, by keys that join them to a needed one, and by their use in training.
    """
    tables = {text: _read_table(text) for text in question.tables}
    matches = _word_matches(f"{question.question} {question.context or ''}", tables)
    with_values = {_read_table(value).name for value in question.values}
    used = frozenset[str]().union(*map(names_in, forms))
    best = [text for text in sorted(tables, key=lambda text: -matches[text])[:_BEST_MATCHES] if matches[text]]
    needed = {text for text, table in tables.items() if table.name in with_values or table.name in used or text in best}
    needed_names = {tables[text].name for text in needed}
    referred = frozenset[str]().union(*(tables[text].referred for text in needed))

    def likelihood(text: str) -> tuple[bool, bool, float]:
        table = tables[text]
        is_joined = table.name in referred or not table.referred.isdisjoint(needed_names)
        score = matches[text] + _JOINED * is_joined + _USED_IN_TRAINING * (table.name in trained_names)
        return text in needed, table.name in with_values, score

    return sorted(tables, key=likelihood, reverse=True), len(needed)


def _word_matches(question: str, tables: dict[str, _Table]) -> dict[str, float]:
    """Score each table by the words that it shares with the question. A word that many tables have counts little."""
    question_stems = _stems(word for word in name_words(question) if word not in COMMON_WORDS)
    question_stems |= set(re.findall(r"\d+", question))
    counts = Counter(stem for table in tables.values() for stem in table.stems & question_stems)
    return {
        text: math.fsum(
            math.log(1 + len(tables) / counts[stem]) * (_TABLE_WORD if stem in table.name_stems else 1)
            for stem in table.stems & question_stems
        )
        for text, table in tables.items()
    }


@lru_cache(maxsize=16_384)
def _read_table(text: str) -> _Table:
    """Read `orders(id, customer_id -> customers.id)`. Of `orders.total = 5`, only the name has a meaning."""
    name = next(iter(_NAME.findall(text)), "")
    referred = re.findall(rf"-> ({_NAME.pattern})", text)
    name_stems = _stems(name_words(name)) | set(re.findall(r"\d+", name))
    identifiers = frozenset(map(_unquoted, _NAME.findall(text)))
    stems = name_stems | _stems(name_words(text))
    return _Table(_unquoted(name), identifiers, frozenset(map(_unquoted, referred)), name_stems, stems)


def _stems(words: Iterable[str]) -> frozenset[str]:
    return frozenset(singular(word)[:_STEM_LENGTH] for word in words)


def _unquoted(name: str) -> str:
    return (name[1:-1].replace(2 * name[-1], name[-1]) if name[:1] in ("`", '"', "[") else name).lower()
