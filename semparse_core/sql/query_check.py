"""Whether a query fits the database: its tables and columns exist, and each value is of its column's kind."""

from typing import Any

from semparse_core.logic.answer import Database, NoAnswer
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.linking import Values

_WRONG_NAMES = ("no such table", "no such column", "ambiguous column name", "cannot join using column")


def fits_schema(form: str, schema: Database) -> bool:
    """One that fails only for a function that SQLite lacks may be for another engine."""
    try:
        schema.run(form)
    except NoAnswer as error:
        return not str(error).startswith(_WRONG_NAMES) and LANGUAGES["sql"].is_well_formed(form)
    return True


def fits_database(form: str, schema: Database, linker: Any, values: Values) -> bool:
    """`form` has its values back."""
    if not fits_schema(form, schema):
        return False
    if not set(linker.made_up_values(form, values)) <= set(linker.absent_values):
        return False
    mismatches = set(linker.mismatches(form, values))
    excused = {column for column, _ in mismatches.intersection(linker.mixed_kinds)}
    return all(column in excused for column, _ in mismatches)
