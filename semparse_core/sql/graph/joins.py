"""Infers how to join a query's tables, from the keys of the schema."""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from semparse_core.sql.graph.schema_graph import Key, SchemaGraph


class Join(NamedTuple):
    """A table of a FROM clause, and the pairs of columns that tie it to the earlier ones."""

    table: int
    conditions: list[Key]


def inferred_joins(
    schema: SchemaGraph, tables: Sequence[int], given: Sequence[Key] = (), last_key_wins: bool = False
) -> list[Join] | None:
    """Return a FROM clause for the tables, or None if no keys connect them.

    It uses every `given` condition. Then it keeps adding the nearest of the remaining tables, with any that lie on the
    way. Between paths of one length the schema's first key wins, or with `last_key_wins` its last.
    """
    missing = list(dict.fromkeys([*tables, *(table for condition in given for table in schema.tables_of(condition))]))
    joins = [Join(missing.pop(0), [])]
    unused = list(given)
    while missing:
        joined = [join.table for join in joins]
        for table in missing:
            ties = [condition for condition in unused if _ties(set(schema.tables_of(condition)), table, joined)]
            if ties:
                added = [Join(table, ties)]
                unused = [condition for condition in unused if condition not in ties]
                break
        else:
            added = _shortest_path(schema, joined, missing, last_key_wins)
        if not added:
            return None
        joins += added
        missing = [table for table in missing if all(table != join.table for join in added)]
    return None if unused else joins


def unordered(conditions: Iterable[Key]) -> set[frozenset[int]]:
    """Return join conditions without their order, or that of their two sides."""
    return set(map(frozenset, conditions))


def _ties(sides: set[int], table: int, joined: Collection[int]) -> bool:
    """Return whether a condition between these two tables ties `table` to one that is joined already."""
    return table in sides and not sides.isdisjoint(joined)


def _shortest_path(
    schema: SchemaGraph, starts: Sequence[int], ends: Collection[int], last_key_wins: bool
) -> list[Join]:
    """Return the joins that lead from one of `starts` to the nearest of `ends`, by a breadth-first search."""
    step = -1 if last_key_wins else 1
    paths: dict[int, list[Join]] = {table: [] for table in starts}
    waiting = deque(starts[::step])
    while waiting:
        table = waiting.popleft()
        for neighbour, conditions in schema.links_of[table][::step]:
            if neighbour not in paths:
                paths[neighbour] = [*paths[table], Join(neighbour, conditions)]
                if neighbour in ends:
                    return paths[neighbour]
                waiting.append(neighbour)
    return []
