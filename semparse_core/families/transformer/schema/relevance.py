"""Chooses the tables and columns that the encoder reads, where a schema has too many for all to be."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping

from semparse_core.sql.graph.linked_question import LinkedQuestion, MatchKind

MOST_ITEMS = 96
_MOST_COLUMNS_OF_A_TABLE = 32
_WEIGHTS: dict[MatchKind, float] = {
    "whole name": 1.0,
    "word of name": 0.5,
    "letters of name": 0.2,
    "whole value": 1.0,
    "word of value": 0.2,
}
_TABLE_OVER_COLUMN = 1.5
_SHARE_FROM_NEIGHBOURS = 0.25


def relevant_items(
    question: LinkedQuestion, table_priors: Mapping[int, float], needed: Collection[int] = ()
) -> list[int]:
    """Return at most about MOST_ITEMS items, in the schema's order. A small schema is returned whole.

    Tables are taken in the order of their scores while they fit. Those with `needed` items come first.
    """
    schema = question.schema
    if len(schema.items) <= MOST_ITEMS:
        return list(range(len(schema.items)))
    column_scores, table_scores = _scores(question, table_priors)
    needed_tables = set(schema.tables_of(list(needed)))
    chosen: list[int] = []
    for table in sorted(schema.columns_of, key=lambda table: (table not in needed_tables, -table_scores[table])):
        columns = sorted(
            schema.columns_of[table],
            key=lambda column: (column not in needed, -column_scores[column], column not in schema.key_columns),
        )[:_MOST_COLUMNS_OF_A_TABLE]
        if len(chosen) + len(columns) >= MOST_ITEMS and table not in needed_tables:
            break
        chosen += [table, *columns]
    return sorted({*chosen, *needed})


def _scores(question: LinkedQuestion, priors: Mapping[int, float]) -> tuple[dict[int, float], dict[int, float]]:
    """Score columns and tables by their matches. A word counts for less, the more tables it matches."""
    schema = question.schema
    column_scores: dict[int, float] = defaultdict(float)
    best: dict[tuple[int, int], float] = defaultdict(float)  # for a table and a word
    for word, number, kind in question.matches:
        item = schema.items[number]
        column_scores[number] += _WEIGHTS[kind]
        weight = _WEIGHTS[kind] * (_TABLE_OVER_COLUMN if item.is_table else 1)
        best[item.table, word] = max(best[item.table, word], weight)
    all_matches: dict[int, float] = defaultdict(float)  # of a word
    for (_, word), weight in best.items():
        all_matches[word] += weight
    own = defaultdict(float, priors)
    for (table, word), weight in best.items():
        own[table] += weight * math.sqrt(weight / all_matches[word])
    table_scores = {}
    for table, links in schema.links_of.items():  # a table that joins two relevant ones is relevant too
        neighbours = sorted((own[other] for other in {other for other, _ in links}), reverse=True)
        table_scores[table] = own[table] + _SHARE_FROM_NEIGHBOURS * sum(neighbours[:2])
    return column_scores, table_scores
