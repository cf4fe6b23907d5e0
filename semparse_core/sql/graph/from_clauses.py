"""Takes the FROM clauses out of a pointer form, and puts them back.

A SELECT reads the tables of the columns that it points at, joined by their keys. A pointer at a table stands for `*`,
so `COUNT(orders)` counts that table's rows. Where that does not settle the joins, the SELECT ends with VIA and the
further tables or conditions. A clause that is more than inner joins of distinct tables stays as it is.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import TypeAlias, TypeGuard

from semparse_core.sql.graph.joins import inferred_joins, unordered
from semparse_core.sql.graph.pointers import NAME_ALONE, VIA, Pointer, Token, is_item
from semparse_core.sql.graph.schema_graph import Key, SchemaGraph

Part: TypeAlias = "Token | list[Part]"  # a list is what stands between two brackets
Select: TypeAlias = list[Part]

_SET_OPERATORS = ("UNION", "INTERSECT", "EXCEPT")
_AFTER_FROM = ("WHERE", "GROUP", "HAVING", "WINDOW", "QUALIFY", "ORDER", "LIMIT", "OFFSET", "FETCH")


class _CannotJoin(Exception):
    pass


def without_from_clauses(tokens: Sequence[Token], schema: SchemaGraph) -> list[Token]:
    return _with_each_select(tokens, lambda select: _shortened(select, schema))


def with_from_clauses(tokens: Sequence[Token], schema: SchemaGraph, last_key_wins: bool = False) -> list[Token] | None:
    """Return the form with its FROM clauses, or None if some SELECT's tables cannot be joined."""
    try:
        return _with_each_select(tokens, lambda select: _completed(select, schema, last_key_wins))
    except _CannotJoin:
        return None


def arbitrary_joins(tokens: Sequence[Token], schema: SchemaGraph) -> list[Key]:
    """Return the inferred conditions of a form for which another path of keys would have done as well."""
    chosen, other = (join_conditions(with_from_clauses(tokens, schema, way) or [], schema) for way in (False, True))
    return [condition for condition in chosen if frozenset(condition) not in unordered(other)]


def with_all_columns_grouped(tokens: Sequence[Token], schema: SchemaGraph) -> list[Token]:
    """Add to each GROUP BY the columns that its SELECT returns or sorts by, as all engines but SQLite require."""

    def grouped(select: Select) -> Select:
        if "GROUP" not in select:
            return select
        start = select.index("GROUP")
        end = min(_end_of_from(select, start), select.index(VIA) if VIA in select else len(select))
        first_end = min(_place_of_from(select) or start, _end_of_from(select, 0))
        sorted_by = _split(_split(select, (VIA,))[0], ("ORDER",))[1:]
        columns = [
            part
            for parts in (select[:first_end], *sorted_by)
            for before, part in pairwise(["", *parts])
            if is_item(part) and not schema.items[part.number].is_table
            if before not in (".", NAME_ALONE) and part not in select[start:end]
        ]
        added = [part for column in dict.fromkeys(columns) for part in (",", column)]
        return [*select[:end], *added, *select[end:]]

    return _with_each_select(tokens, grouped)


def join_conditions(tokens: Sequence[Token], schema: SchemaGraph) -> list[Key]:
    """Return each pair of columns of different tables that a form requires to be equal."""
    pairs = [
        (left.number, right.number)
        for left, sign, right in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if is_item(left) and sign == "=" and is_item(right)
    ]
    return [pair for pair in pairs if len(set(schema.tables_of(pair))) == 2]


# Taking a clause out


def _shortened(select: Select, schema: SchemaGraph) -> Select:
    start = _place_of_from(select)
    if start is None:
        return select
    end = _end_of_from(select, start)
    clause = _inner_joins(select[start + 1 : end], schema)
    if clause is None:
        return select
    tables, conditions = clause
    rest = [*select[:start], *select[end:]]
    if "," in select[start:end]:
        rest, in_where = _without_conditions_of_where(rest, tables, schema)
        conditions += in_where
    named = _tables_named(rest, schema)
    if not set(named) <= set(tables):  # it refers to an outer SELECT
        return select
    rest = _with_stars_replaced(rest, Pointer("item", _counted_table(tables, named, conditions, schema)))
    via = _via(_tables_named(rest, schema), tables, conditions, schema)
    if via is None:
        return select
    return [*rest, VIA, *via] if via else rest


def _via(named: list[int], tables: list[int], conditions: list[Key], schema: SchemaGraph) -> Select | None:
    """Return the fewest tables and conditions that, beside the named tables, settle these joins. None if none do."""

    def settle(extra: Sequence[int], given: Sequence[Key]) -> bool:
        """Return whether inference gives exactly these joins, whichever way it breaks ties."""
        if not (named or extra or given):
            return False
        for last_key_wins in (False, True):
            joins = inferred_joins(schema, [*named, *extra], given, last_key_wins) or []
            inferred = unordered(condition for join in joins for condition in join.conditions)
            if len(joins) != len(tables) or inferred != unordered(conditions):
                return False
        return True

    extra, given = [table for table in tables if table not in named], conditions
    if not settle(extra, given):
        return None
    for condition in conditions:
        if settle(extra, fewer_conditions := [other for other in given if other != condition]):
            given = fewer_conditions
    for table in extra:
        if settle(fewer_tables := [other for other in extra if other != table], given):
            extra = fewer_tables
    equalities = [part for condition in given for part in _equality(_child_first(condition, schema))]
    return [*(Pointer("item", table) for table in extra), *equalities]


def _inner_joins(clause: Sequence[Part], schema: SchemaGraph) -> tuple[list[int], list[Key]] | None:
    """Return the tables and conditions of a FROM clause, or None if it has anything but inner joins on equality."""
    tables, conditions = list[int](), list[Key]()
    for parts in _split(clause, ("JOIN", ",", "ON", "AND")):
        if len(parts) == 1 and is_item(parts[0]) and schema.items[parts[0].number].is_table:
            tables.append(parts[0].number)
        elif condition := _as_condition(parts, schema):
            conditions.append(condition)
        else:
            return None
    return (tables, conditions) if len(set(tables)) == len(tables) else None


def _without_conditions_of_where(
    select: Select, tables: Sequence[int], schema: SchemaGraph
) -> tuple[Select, list[Key]]:
    """Move the join conditions out of WHERE, where tables that are listed with commas have them."""
    if "WHERE" not in select:
        return select, []
    start = select.index("WHERE")
    end = _end_of_from(select, start)
    if "OR" in select[start:end] or "CASE" in select[start:end]:
        return select, []
    kept, conditions = list[Part](), []
    for parts in _split(select[start + 1 : end], ("AND",)):
        condition = _as_condition(parts, schema)
        if condition and set(schema.tables_of(condition)) <= set(tables):
            conditions.append(condition)
        else:
            kept += ["AND" if kept else "WHERE", *parts]
    return [*select[:start], *kept, *select[end:]], conditions


def _counted_table(tables: Sequence[int], named: Sequence[int], conditions: Sequence[Key], schema: SchemaGraph) -> int:
    """Return the table that `*` stands for: one that nothing else implies, or else one that no other refers to."""
    parents = {schema.items[_child_first(condition, schema)[1]].table for condition in conditions}

    def priority(table: int) -> tuple[bool, bool]:
        is_implied = table in named or _conditions_on(table, conditions, schema) > 1
        return is_implied, table in parents

    return min(tables, key=priority)


def _with_stars_replaced(parts: Sequence[Part], table: Pointer) -> Select:
    replaced: Select = []
    for before, part in pairwise(["", *parts]):
        if part == "*" and before in ("", "SELECT", "DISTINCT", ","):
            replaced.append(table)
        else:
            replaced.append(_with_stars_replaced(part, table) if _is_expression(part) else part)
    return replaced


def _conditions_on(table: int, conditions: Sequence[Key], schema: SchemaGraph) -> int:
    return sum(table in schema.tables_of(condition) for condition in conditions)


def _child_first(condition: Key, schema: SchemaGraph) -> Key:
    first, second = condition
    is_parent_first = (second, first) in schema.keys or (
        condition not in schema.keys and schema.items[first].is_primary > schema.items[second].is_primary
    )
    return (second, first) if is_parent_first else condition


# Putting it back


def _completed(select: Select, schema: SchemaGraph, last_key_wins: bool) -> Select:
    if _place_of_from(select) is not None:
        if VIA in select:
            raise _CannotJoin
        return select
    rest, *vias = _split(select, (VIA,))
    tables, given = _tables_named(rest, schema), []
    via = [part for parts in vias for part in parts]
    while via:
        if condition := _as_condition(via[:3], schema):
            given.append(condition)
            del via[:3]
        elif is_item(table := via.pop(0)) and schema.items[table.number].is_table:
            tables.append(table.number)
        else:
            raise _CannotJoin
    if not tables and not given:
        return rest
    joins = inferred_joins(schema, tables, given, last_key_wins)
    if joins is None:
        raise _CannotJoin
    clause: Select = []
    for join in joins:
        clause += ["JOIN" if clause else "FROM", Pointer("item", join.table)]
        for number, condition in enumerate(join.conditions):
            earlier_first = sorted(condition, key=lambda column: schema.items[column].table == join.table)
            clause += ["AND" if number else "ON", *_equality(earlier_first)]
    rest = _with_stars(rest, schema)
    place = _end_of_from(rest, 0)
    return [*rest[:place], *clause, *rest[place:]]


def _with_stars(parts: Sequence[Part], schema: SchemaGraph) -> Select:
    starred: Select = []
    for part, after in pairwise([*parts, ""]):
        if is_item(part) and schema.items[part.number].is_table and after != ".":
            starred.append("*")
        else:
            starred.append(_with_stars(part, schema) if _is_expression(part) else part)
    return starred


# What both directions need


def _with_each_select(tokens: Sequence[Token], rewrite: Callable[[Select], Select]) -> list[Token]:
    """Rewrite each SELECT, innermost first. Tokens whose brackets do not pair are returned as they are."""
    open_brackets: list[Select] = [[]]
    for token in tokens:
        if token == "(":
            open_brackets.append([])
        elif token != ")":
            open_brackets[-1].append(token)
        elif len(open_brackets) == 1:
            return list(tokens)
        else:
            inside = _with_selects_rewritten(open_brackets.pop(), rewrite)
            open_brackets[-1].append(inside)
    if len(open_brackets) > 1:
        return list(tokens)
    return list(_flattened(_with_selects_rewritten(open_brackets[0], rewrite)))


def _with_selects_rewritten(parts: Select, rewrite: Callable[[Select], Select]) -> Select:
    starts = [place for place, part in enumerate(parts) if part == "SELECT" or part in _SET_OPERATORS]
    rewritten: Select = []
    for start, end in pairwise([0, *starts, len(parts)]):
        stretch = parts[start:end]
        rewritten += rewrite(stretch) if stretch[:1] == ["SELECT"] else stretch
    return rewritten


def _flattened(parts: Sequence[Part]) -> Iterator[Token]:
    for part in parts:
        yield from ["(", *_flattened(part), ")"] if isinstance(part, list) else [part]


def _is_expression(part: Part) -> TypeGuard[Select]:
    """Return whether it is a pair of brackets that holds no SELECT of its own."""
    return isinstance(part, list) and "SELECT" not in part


def _tables_named(parts: Sequence[Part], schema: SchemaGraph) -> list[int]:
    """Return the tables that a SELECT points at, or at whose columns, in order. Its subqueries do not count."""
    tables = []
    for before, part in pairwise(["", *parts]):
        if is_item(part) and before not in (".", NAME_ALONE):
            tables.append(schema.items[part.number].table)
        elif _is_expression(part):
            tables += _tables_named(part, schema)
    return list(dict.fromkeys(tables))


def _place_of_from(select: Select) -> int | None:
    places = (place for place, part in enumerate(select) if part == "FROM" and select[place - 1] != "DISTINCT")
    return next(places, None)


def _end_of_from(select: Select, start: int) -> int:
    """Return the place of the first clause after `start` that follows a FROM clause."""
    return next((place for place in range(start + 1, len(select)) if select[place] in _AFTER_FROM), len(select))


def _split(parts: Sequence[Part], separators: Sequence[str]) -> list[Select]:
    stretches: list[Select] = [[]]
    for part in parts:
        if part in separators:
            stretches.append([])
        else:
            stretches[-1].append(part)
    return stretches


def _as_condition(parts: Sequence[Part], schema: SchemaGraph) -> Key | None:
    """Return the two columns if the parts say that a column equals one of another table."""
    if len(parts) != 3 or parts[1] != "=" or not is_item(parts[0]) or not is_item(parts[2]):
        return None
    condition = parts[0].number, parts[2].number
    are_columns = not any(schema.items[column].is_table for column in condition)
    return condition if are_columns and len(set(schema.tables_of(condition))) == 2 else None


def _equality(columns: Sequence[int]) -> Select:
    return [Pointer("item", columns[0]), "=", Pointer("item", columns[1])]
