"""The database that a question comes with. A transform is given it with each question, and never holds one."""

from dataclasses import dataclass, field
from functools import cached_property

from semparse_core.logic.answer import Database, NoAnswer, UnknownName
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.linking import ValueLinker
from semparse_core.sql.mentions import Values
from semparse_core.sql.query_check import fits_schema


@dataclass(frozen=True)
class GivenDatabase:
    """Serves one batch of questions, and reads the database's values once for all of them."""

    source: Database | None = None  # as the caller gave it, which may be a folder of databases
    stored_schema: Database | None = None  # the checkpoint's copy, which has none of a user's rows
    name: str | None = None  # of the question's database, where `source` is a folder
    # The values that were last asked for. A batch's databases share this, so that it never holds all their indexes.
    latest_values: dict[tuple[str | None, int], Values] = field(default_factory=dict, repr=False)

    @cached_property
    def live(self) -> SqlDatabase | None:
        """The question's SQL database as it is now, if the caller gave one."""
        database = self.source and self.source.named(self.name)
        return database if isinstance(database, SqlDatabase) else None

    @cached_property
    def schema(self) -> Database | None:
        """What a form is checked against: the live database without its rows, or else the checkpoint's copy."""
        return self.live.emptied() if self.live else self.stored_schema

    def outdates(self, form: str) -> str | None:
        """Return the error of a query that names a table or column which has gone since training, or else None."""
        if not self.live or not self.schema or not self.stored_schema or self.schema.answer(form):
            return None
        try:
            self.schema.run(form)
        except NoAnswer as error:
            if isinstance(error, UnknownName) and fits_schema(form, self.stored_schema):
                return str(error)
        return None

    def values(self, linker: ValueLinker) -> Values:
        """Return the values that `linker` looks for in a question."""
        key = self.name, id(linker)
        if key not in self.latest_values:
            if any(name != self.name for name, _ in self.latest_values):
                self.latest_values.clear()
            self.latest_values[key] = linker.values_in(self.live)
        return self.latest_values[key]
