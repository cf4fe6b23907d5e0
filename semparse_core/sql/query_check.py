"""Whether a query fits the database: its tables and columns exist, and each value is of its column's kind."""

import re
from collections.abc import Collection, Iterator, Sequence

from semparse_core.logic.answer import Database, NoAnswer, UnknownName
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.kinds import NUMBER
from semparse_core.sql.language import sql_language
from semparse_core.sql.linking import LONGEST_CODE, ValueLinker
from semparse_core.sql.markers import compared_columns, literals, query_of
from semparse_core.sql.mentions import Values
from semparse_core.sql.value_index import Column, value_key


def fits_schema(form: str, schema: Database) -> bool:
    """Return whether the query is well-formed, and names only tables and columns that the schema has.

    It may still fail, as when it calls a function of another engine's.
    """
    try:
        schema.run(form)
    except NoAnswer as error:
        language = sql_language(schema.dialect if isinstance(schema, SqlDatabase) else "sql")
        return not isinstance(error, UnknownName) and language.is_well_formed(form)
    return True


def fits_values(form: str, linker: ValueLinker, values: Values, asked: Collection[str] = ()) -> bool:
    """Return whether the query compares each column with values of that column's kind.

    The query has its values, and no markers. What the training queries do themselves is allowed, and so is an absent
    value that the question `asked` for.
    """
    if not set(made_up_values(linker, form, values)) <= {*linker.absent_values, *asked}:
        return False
    if _compares_two_texts(linker.sql.tokens(form)):  # which is how a model gets rid of a value that has no column
        return False
    mismatched = set(mismatches(linker, form, values))
    excused = {column for column, _ in mismatched.intersection(linker.mixed_kinds)}
    return all(column in excused for column, _ in mismatched)


def is_garbled(form: str, linker: ValueLinker) -> bool:
    """Return whether a query lists a value twice, or has lost or doubled a wildcard, as small models do."""
    shapes = set(shapes_of_patterns(linker, form))
    has_new_pattern = bool(linker.pattern_shapes) and not shapes <= set(linker.pattern_shapes)
    return has_new_pattern or _lists_a_value_twice(form, linker)


def mismatches(linker: ValueLinker, form: str, values: Values) -> Iterator[tuple[Column, str]]:
    """Yield each column that is compared with a value of another kind, as in `city = 'Germany'`, with that kind."""
    query = query_of(form, linker.sql)
    for index, text in literals(query, linker.language):
        column = next((column for column in compared_columns(query, index) if column in linker.known_columns), None)
        key = value_key(text)
        if column is None or (column in linker.other_columns and not any(map(str.isalpha, key))):
            continue
        kinds = [kind for kind, columns in values.items() if any(key in held.by_key for held in columns)] if key else []
        if not kinds and text.isdigit() and _holds_only_words(linker, column, values):
            kinds = [NUMBER]
        if linker.kind_of_column.get(column) not in kinds:
            yield from ((column, kind) for kind in kinds)


def absent_literals(linker: ValueLinker, form: str, values: Values) -> Iterator[tuple[Column, str]]:
    """Yield each text that the query compares with a column though no column of that kind has it."""
    query = query_of(form, linker.sql)
    for index, text in literals(query, linker.language):
        column = next((column for column in compared_columns(query, index) if column in linker.kind_of_column), None)
        columns = values.get(linker.kind_of_column[column], ()) if column else ()
        if column and any(held.by_key for held in columns) and not any(held.has(text) for held in columns):
            yield column, text


def made_up_values(linker: ValueLinker, form: str, values: Values) -> Iterator[str]:
    """Yield the query's values that the database lacks and that are only ordinary words, as in `name = 'bills'`."""
    return (text for _, text in absent_literals(linker, form, values) if is_made_up(linker, text))


def is_made_up(linker: ValueLinker, text: str) -> bool:
    return text.replace(" ", "").isalpha() and len(text) > LONGEST_CODE and linker.are_ordinary(text)


def shapes_of_patterns(linker: ValueLinker, form: str) -> Iterator[str]:
    """Yield the shape of each LIKE pattern that has words, with an x for each run of them: %x% or x%."""
    query = query_of(form, linker.sql)
    for index, text in literals(query, linker.language):
        if query.word(index - 1) in ("LIKE", "ILIKE") and any(map(str.isalpha, text)):
            yield re.sub(r"[^%]+", "x", text)


def _holds_only_words(linker: ValueLinker, column: Column, values: Values) -> bool:
    columns = values.get(linker.kind_of_column.get(column, ""), ())
    return bool(columns) and not any(held.has_digits for held in columns)


def _lists_a_value_twice(form: str, linker: ValueLinker) -> bool:
    """Return whether a list has the same text twice in a row, which is how a model gets rid of an "or"."""
    query = query_of(form, linker.sql)
    tokens = query.tokens
    return any(
        first == second and first[0] == "'" and comma == "," and query.compared_column(index)
        for index, (first, comma, second) in enumerate(zip(tokens, tokens[1:], tokens[2:], strict=False))
    )


def _compares_two_texts(tokens: Sequence[str]) -> bool:
    return any(
        left[0] == right[0] == "'" and operator in ("=", "!=", "<>") and before.upper() in ("WHERE", "AND", "OR")
        for before, left, operator, right in zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False)
    )
