"""Whether a query fits the database: its tables and columns exist, and each value is of its column's kind."""

from collections.abc import Collection

from semparse_core.logic.answer import Database, NoAnswer
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.linking import ValueLinker
from semparse_core.sql.markers import literals, operator_before
from semparse_core.sql.mentions import Values
from semparse_core.sql.scopes import Query

_WRONG_NAMES = ("no such table", "no such column", "ambiguous column name", "cannot join using column")


def fits_schema(form: str, schema: Database) -> bool:
    """Return whether the query is well-formed, and names only tables and columns that the schema has.

    It may still fail in SQLite, as when it calls a function of another engine's.
    """
    try:
        schema.run(form)
    except NoAnswer as error:
        return not str(error).startswith(_WRONG_NAMES) and LANGUAGES["sql"].is_well_formed(form)
    return True


def fits_values(form: str, linker: ValueLinker, values: Values, asked: Collection[str] = ()) -> bool:
    """Return whether the query compares each column with values of that column's kind.

    The query has its values, and no markers. What the training queries do themselves is allowed, and so is an absent
    value that the question `asked` for.
    """
    if not set(linker.made_up_values(form, values)) <= {*linker.absent_values, *asked}:
        return False
    query = Query(linker.sql.tokens(form))
    texts = {index for index, _ in literals(query, linker.language)}
    if any(
        operator_before(query, index) == index - 1 and index - 2 in texts and query.word(index - 3) != "||"
        for index in texts
    ):
        return False  # a value is compared with a value, which is how a model uses one that has no column
    mismatches = set(linker.mismatches(form, values))
    excused = {column for column, _ in mismatches.intersection(linker.mixed_kinds)}
    return all(column in excused for column, _ in mismatches)
