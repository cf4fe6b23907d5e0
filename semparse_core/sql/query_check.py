"""Whether a query fits the database: its tables and columns exist, and each value is of its column's kind."""

from collections.abc import Collection, Sequence

from semparse_core.logic.answer import Database, NoAnswer, UnknownName
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.language import sql_language
from semparse_core.sql.linking import ValueLinker
from semparse_core.sql.markers import query_of
from semparse_core.sql.mentions import Values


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
    if not set(linker.made_up_values(form, values)) <= {*linker.absent_values, *asked}:
        return False
    if _compares_two_texts(linker.sql.tokens(form)):  # which is how a model gets rid of a value that has no column
        return False
    mismatches = set(linker.mismatches(form, values))
    excused = {column for column, _ in mismatches.intersection(linker.mixed_kinds)}
    return all(column in excused for column, _ in mismatches)


def lists_a_value_twice(form: str, linker: ValueLinker) -> bool:
    """Return whether a list has the same text twice in a row, which is how a model gets rid of an "or"."""
    tokens = query_of(form, linker.sql).tokens
    return any(
        first == second and first[0] == "'" and comma == "," and query_of(form, linker.sql).compared_column(index)
        for index, (first, comma, second) in enumerate(zip(tokens, tokens[1:], tokens[2:], strict=False))
    )


def _compares_two_texts(tokens: Sequence[str]) -> bool:
    return any(
        left[0] == right[0] == "'" and operator in ("=", "!=", "<>") and before.upper() in ("WHERE", "AND", "OR")
        for before, left, operator, right in zip(tokens, tokens[1:], tokens[2:], tokens[3:], strict=False)
    )
