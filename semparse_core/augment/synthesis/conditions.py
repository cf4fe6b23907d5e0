"""A condition on a table's rows, in words and in SQL, and the conditions that a query has."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from semparse_core.augment.synthesis.domain import Domain, Link, SqlPair
from semparse_core.sql.schema import Field

# "ACTIVE staff", "WOMEN", "staff IN LEEDS", "staff that EARN OVER 100"
PartOfSpeech = Literal["adjective", "noun", "modifier", "predicate"]

WITHIN, OUTSIDE = "WITHIN", "OUTSIDE"  # operators for a range that includes its start and not its end
_TEMPLATES = {
    "BETWEEN": "{0} BETWEEN {1} AND {2}",
    "NOT BETWEEN": "{0} NOT BETWEEN {1} AND {2}",
    WITHIN: "{0} >= {1} AND {0} < {2}",
    OUTSIDE: "({0} < {1} OR {0} >= {2})",
}
# A test, with `c` for its column and `v` for each value.
_TEST = re.compile(
    r"c (?:(?P<operator>[<>!]?=|<>|[<>]|(?:NOT )?I?LIKE|IS(?: NOT)?) v"
    r"|(?P<range>(?:NOT )?BETWEEN) v AND v|(?P<list>(?:NOT )?IN) \( v(?: , v)* \))"
)


@dataclass(frozen=True)
class Condition:
    """A test of one column, and the words that ask for it."""

    field: Field
    operator: str  # in capitals
    operands: tuple[str, ...]  # as SQL
    words: str = ""
    part: PartOfSpeech = "modifier"
    link: Link | None = None  # to the table that has the column

    @property
    def is_in_noun(self) -> bool:
        """Whether its words are the noun or stand before it, as in "male rabbits"."""
        return self.part in ("adjective", "noun")

    def sql(self, domain: Domain, is_joined: bool) -> str:
        column = domain.column(self.field, is_joined)
        if self.operator in ("IN", "NOT IN"):
            return domain.keywords(f"{{}} {self.operator} ({{}})", column, ", ".join(self.operands))
        operator = domain.unequal if self.operator == "!=" else self.operator
        return domain.keywords(_TEMPLATES.get(operator, f"{{}} {operator} {{}}"), column, *self.operands)

    def apart_from(self, text: str, domain: Domain) -> "Condition":
        """Return the condition with markers that this text does not have."""
        words, *operands = domain.renumbered([self.words, *self.operands], start=domain.unused_number(text))
        return replace(self, words=words, operands=tuple(operands))


def conditions_of(pair: SqlPair, domain: Domain) -> dict[range, Condition]:
    """Return a plain query's conditions, without words, by the indexes of their tokens.

    There are none unless its WHERE clause only compares columns with values, and joins those tests with AND.
    """
    query, where = pair.query, pair.where
    if not where or not pair.is_one_select:
        return {}
    ands = [index for index in where if query.word(index) == "AND" and query.word(index - 2) != "BETWEEN"]
    found = {}
    for before, after in pairwise([where.start - 1, *ands, where.stop]):
        if not (condition := _condition_at(pair, range(before + 1, after), domain)):
            return {}
        found[range(before + 1, after)] = condition
    return found


def noun_phrase(noun: str, conditions: Sequence[Condition], verb: str = "", is_sentence: bool = False) -> str:
    """Return the words for the rows that meet the conditions, as "active staff in Leeds that earn over 100".

    `is_sentence` makes the last predicate the main verb. `verb` comes before the modifiers where there is no predicate.
    """
    before = [condition.words for condition in conditions if condition.part == "adjective"]
    noun = next((condition.words for condition in conditions if condition.part == "noun"), noun)
    after = [condition for condition in conditions if condition.part in ("modifier", "predicate")]
    if not any(condition.part == "predicate" or condition.words.startswith(("whose", "does")) for condition in after):
        noun = f"{noun} {verb}"
    said = [condition.words for condition in after]
    for place, condition in enumerate(after):
        if condition.part == "predicate" and not (is_sentence and condition is after[-1]):
            said[place] = f"that {condition.words}"
    return " ".join([*before, noun, *said])


def _condition_at(pair: SqlPair, places: range, domain: Domain) -> Condition | None:
    query = pair.query
    is_denied = query.word(places.start) == "NOT"
    column = places.start + is_denied + 2 * (query.word(places.start + is_denied + 1) == ".")
    if column not in places or not (field := domain.field_at(query, column)):
        return None
    if column == places[-1]:  # a boolean column is a test by itself
        return Condition(field, "=", ("FALSE" if is_denied else "TRUE",))
    values = [index for index in places if index > column and _is_value(query.tokens[index], domain)]
    shape = ["v" if index in values else query.word(index) for index in places if index > column]
    if is_denied or not (test := _TEST.fullmatch(" ".join(["c", *shape]))):
        return None
    operator = test["operator"] or test["range"] or test["list"]
    return Condition(field, operator.replace("<>", "!="), tuple(query.tokens[index] for index in values))


def _is_value(token: str, domain: Domain) -> bool:
    is_constant = token[0].isdigit() or token.upper() in ("TRUE", "FALSE", "NULL")
    return is_constant or domain.sql.string_value(token) is not None or domain.markers(token) == [token]
