"""Finds what a pointer form leaves out of its question: a value, negation, column or period, or the choice of a join.

Linking is uncertain, so most of these are not sure to be faults, and weigh less than 1. Dev teaches the ranking and the
calibration how much they count.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from semparse_core.base.candidate import Omission, Reading
from semparse_core.data.english import FUNCTION_WORDS, NEGATION
from semparse_core.sql.graph.from_clauses import arbitrary_joins
from semparse_core.sql.graph.linked_question import LinkedQuestion
from semparse_core.sql.graph.pointers import Pointer, Token, is_item, is_pointer
from semparse_core.sql.value_index import value_key

_WEIGHT = 0.5
# "No more than" negates by a bound.
_NEGATING = {"NOT", "!=", "EXCEPT", "NULL", "'null'", "<", "<=", ">", ">=", "0", "FALSE"}
_RELATIVE_PERIOD = re.compile(
    r"(?i)\b(?:today|yesterday|tomorrow|ago|(?:last|past|this|next)\s+(?:\w+\s+)?(?:day|week|month|quarter|year)s?)\b"
    r"(?!\s+(?:of|in)\b)"  # the last week of March
)
_PRESENT_TIME = re.compile(r"(?i)\bnow\b|today|cur(?:rent_)?(?:date|time)|getdate")


def omissions(tokens: Sequence[Token], question: LinkedQuestion, readings: Sequence[Reading]) -> list[Omission]:
    """Return a form's omissions. If nothing in the database matches, the whole question is the one omission.

    A join that was left to chance counts as an "unasked symbol", and an unused name or period as a "known word".
    """
    if not question.is_about_database:
        return [Omission(question.text, "unknown word")]
    found = [Omission(reading.typed, "value", _WEIGHT) for reading in readings if not reading.is_used]
    pointed = [question.suggested[token.number] for token in tokens if is_pointer(token, "value")]
    value_may_negate = any(value.is_negative or not value.literal for value in pointed)
    if _NEGATING.isdisjoint(tokens) and not value_may_negate:
        negations = (match for match in NEGATION.finditer(question.text) if not _is_in_a_value(match, question))
        found += [Omission(match[0], "negation", _WEIGHT) for match in negations]
    if joins := arbitrary_joins(tokens, question.schema):
        condition = " = ".join(".".join(question.schema.column(column)) for column in joins[0])
        found.append(Omission(condition, "unasked symbol", _WEIGHT))
    return [*found, *_unused_names(tokens, question), *_unused_periods(tokens, question)]


def _unused_periods(tokens: Sequence[Token], question: LinkedQuestion) -> Iterator[Omission]:
    """Yield words such as "last month" unless the form asks for the present time. Each weighs in full."""
    if not any(isinstance(token, str) and _PRESENT_TIME.search(token) for token in tokens):
        used = {word for word, item, _ in question.matches if Pointer("item", item) in tokens}
        for period in _RELATIVE_PERIOD.finditer(question.text):
            names_a_column = any(period.start() <= question.words[word].start < period.end() for word in used)
            if not names_a_column and not _is_in_a_value(period, question):
                yield Omission(period[0], "known word")


def _is_in_a_value(words: re.Match[str], question: LinkedQuestion) -> bool:
    return any(mention.start <= words.start() < mention.end for mention in question.marked.mentions)


def _unused_names(tokens: Sequence[Token], question: LinkedQuestion) -> Iterator[Omission]:
    """Yield each word that names a whole column, or a table after "per" or "by", and nothing that the form reads."""
    schema = question.schema
    read = {token.number for token in tokens if is_item(token)}
    read.update(schema.tables_of(list(read)))
    matched, names_a_column = defaultdict(set), set()
    for word, item, kind in question.matches:
        matched[word].add(item)
        is_grouped_by = word > 0 and question.words[word - 1].text.lower() in ("per", "by")
        if kind == "whole name" and (is_grouped_by or not schema.items[item].is_table):
            names_a_column.add(word)
    for word in sorted(names_a_column - question.mention_at.keys()):
        text = question.words[word].text
        if matched[word].isdisjoint(read) and value_key(text) not in FUNCTION_WORDS:
            yield Omission(text, "known word", _WEIGHT)
