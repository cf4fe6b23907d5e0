"""Whether a query fits the database: its tables and columns exist, and each value is of its column's kind."""

from semparse_core.logic.answer import Database, NoAnswer
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.linking import ValueLinker, Values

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


def fits_database(form: str, schema: Database, linker: ValueLinker, values: Values) -> bool:
    """Return whether the query fits the schema, and compares each column with values of that column's kind.

    The query has its values, and no markers. What the training queries do themselves is allowed.
    """
    if not fits_schema(form, schema):
        return False
    if not set(linker.made_up_values(form, values)) <= set(linker.absent_values):
        return False
    mismatches = set(linker.mismatches(form, values))
    excused = {column for column, _ in mismatches.intersection(linker.mixed_kinds)}
    return all(column in excused for column, _ in mismatches)
