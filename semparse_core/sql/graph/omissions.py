"""Finds what a pointer form leaves out of its question: a value, a negation, a column or the choice of a join.

Linking is uncertain, so none of these is sure to be a fault, and each weighs less than 1. Dev teaches the ranking and
the calibration how much they count.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from semparse_core.base.candidate import Omission, Reading
from semparse_core.data.english import FUNCTION_WORDS, NEGATION
from semparse_core.sql.graph.from_clauses import arbitrary_joins
from semparse_core.sql.graph.linked_question import LinkedQuestion
from semparse_core.sql.graph.pointers import Token, is_item, is_pointer
from semparse_core.sql.value_index import value_key

_WEIGHT = 0.5
_NEGATING = {"NOT", "!=", "EXCEPT", "NULL", "<", "<=", ">", ">=", "0", "FALSE"}  # "no more than" negates by a bound


def omissions(tokens: Sequence[Token], question: LinkedQuestion, readings: Sequence[Reading]) -> list[Omission]:
    """Return a form's omissions. If nothing in the database matches, the whole question is the one omission."""
    if not question.is_about_database:
        return [Omission(question.text, "unknown word")]
    found = [Omission(reading.typed, "value", _WEIGHT) for reading in readings if not reading.is_used]
    reads_a_flag = any(is_pointer(token, "value") for token in tokens)
    if _NEGATING.isdisjoint(tokens) and not reads_a_flag:
        negations = (match for match in NEGATION.finditer(question.text) if not _is_in_a_value(match, question))
        found += [Omission(match[0], "negation", _WEIGHT) for match in negations]
    if joins := arbitrary_joins(tokens, question.schema):
        condition = " = ".join(".".join(question.schema.column(column)) for column in joins[0])
        found.append(Omission(condition, "unasked symbol", _WEIGHT))
    return [*found, *_unused_names(tokens, question)]


def _is_in_a_value(words: re.Match[str], question: LinkedQuestion) -> bool:
    return any(mention.start <= words.start() < mention.end for mention in question.marked.mentions)


def _unused_names(tokens: Sequence[Token], question: LinkedQuestion) -> Iterator[Omission]:
    """Yield each word that is the whole name of some column, but matches nothing that the form reads."""
    schema = question.schema
    read = {token.number for token in tokens if is_item(token)}
    read.update(schema.tables_of(list(read)))
    matched, names_a_column = defaultdict(set), set()
    for word, item, kind in question.matches:
        matched[word].add(item)
        if kind == "whole name" and not schema.items[item].is_table:
            names_a_column.add(word)
    for word in sorted(names_a_column - question.mention_at.keys()):
        text = question.words[word].text
        if matched[word].isdisjoint(read) and value_key(text) not in FUNCTION_WORDS:
            yield Omission(text, "known word", _WEIGHT)
