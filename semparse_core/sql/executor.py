"""Runs queries on a SQL database of any engine, and compares their answers."""

from collections.abc import Collection
from pathlib import Path

from semparse_core.logic.answer import Answer, Database, RecentAnswers
from semparse_core.sql import rewriting, ties
from semparse_core.sql.engines.contract import Engine, Versions
from semparse_core.sql.engines.sqlite import SqliteEngine
from semparse_core.sql.process import MOST_ROWS
from semparse_core.sql.schema import Schema
from semparse_core.sql.value_index import SharedRoom, ValueIndex

MOST_SECONDS = 30.0  # as BIRD's scorer allows
_MOST_TIED_ROWS = 10_000  # read past a LIMIT, from each end of the tie


class SqlDatabase(Database):
    """A database with its schema and its values. Queries can only read, and only within limits.

    `source` is an engine, or else a SQLite file or a copy of one, whose `skipped` columns are then hidden.
    The databases of a folder share the memory for their `recent` answers, and the `room` for their values.
    """

    def __init__(
        self,
        source: Engine | Path | bytes,
        skipped: Collection[str] = (),
        recent: RecentAnswers | None = None,
        room: SharedRoom | None = None,
    ) -> None:
        super().__init__(recent)
        self.engine = source if isinstance(source, Engine) else SqliteEngine(source, skipped)
        self.dialect = self.engine.dialect  # as sqlglot names it
        self.values = ValueIndex(self.engine, room)
        self._emptied: SqlDatabase | None = None
        self._schema: tuple[Engine, Schema] | None = None  # with the emptied engine of the time when it was read
        self._answered_versions: Versions | None = None  # of the rows, before any remembered answer was given

    @property
    def source(self) -> Engine | Path | bytes:
        """What opens the same database again."""
        return self.engine.source if isinstance(self.engine, SqliteEngine) else self.engine

    def run(self, form: str) -> Answer:
        return Answer(self.engine.rows(form, MOST_SECONDS), rewriting.is_sorted(form, self.dialect))

    def agrees(self, gold: str, form: str) -> bool:
        """Tell whether `form` gives an answer that `gold` asks for. Both are run again if the rows have changed."""
        if self._answered_versions is None:
            self._answered_versions = self.engine.versions()
        if self._agrees(gold, form):
            return True
        if (versions := self.engine.versions()) == self._answered_versions:
            return False
        self.forget_answers()
        self._answered_versions = versions
        return self._agrees(gold, form)

    def finds_nothing(self, form: str) -> bool:
        """Return whether the query runs and selects nothing.

        An aggregate over no rows still gives one row: the same that it gives when every table is empty.
        """
        answer = self.answer(form)
        if answer is None or len(answer.rows) != 1 or not rewriting.reads_a_table(form, self.dialect):
            return super().finds_nothing(form)
        if isinstance(self.engine, SqliteEngine):
            return self.emptied().answer(form) == answer
        return self.answer(_over_no_rows(form, self.dialect)) == answer

    def emptied(self) -> "SqlDatabase":
        """Return a database with the present schema and no rows. It is the same object until the schema changes.

        A query that names what the schema lacks raises UnknownName there. As `Engine.emptied` explains, the object also
        serves as the key under which anything derived from the schema is cached.
        """
        engine = self.engine.emptied()
        if self._emptied is None or self._emptied.engine is not engine:
            self._emptied = SqlDatabase(engine, recent=self._recent)
        return self._emptied

    def schema(self) -> Schema:
        """Return the columns and their roles, which are judged again only when the schema changes."""
        emptied = self.engine.emptied()
        if self._schema is None or self._schema[0] is not emptied:
            self._schema = emptied, Schema.read(self.engine)
        return self._schema[1]

    def _agrees(self, gold: str, form: str) -> bool:
        if self.answer(gold) is None or (found := self.answer(form)) is None:
            return False
        readings = [gold, *(ties.with_inner_ties_broken(gold, way, self.dialect) for way in ties.DIRECTIONS)]
        return any(self._allows(reading, found) for reading in dict.fromkeys(readings))

    def _allows(self, gold: str, found: Answer) -> bool:
        """Return whether `found` is the gold query's answer, with its tied rows in any order."""
        expected = self.answer(gold)
        if expected is None or len(expected.rows) != len(found.rows):
            return False
        if expected.is_matched_by(found):
            return True
        window, columns = ties.window_of(gold, self.dialect), len(found.rows[0])
        if window is None or len(expected.rows[0]) != columns:
            return False
        most_rows = min(window.start + len(found.rows) + _MOST_TIED_ROWS, MOST_ROWS)
        # The gold query is run with its ties broken in each direction, which shows which of its rows are tied.
        ascending, descending = (
            self.answer(window.with_ties_broken(columns, direction, most_rows)) for direction in ties.DIRECTIONS
        )
        if ascending is None or descending is None:
            return False
        return ties.is_allowed(found.rows, ascending.rows, descending.rows, window.start)


def _over_no_rows(query: str, dialect: str) -> str:
    """Return the query with a condition that no row meets wherever it reads a table, or "" if it cannot be read."""
    import sqlglot  # which is slow to import
    from sqlglot.optimizer.scope import traverse_scope

    try:
        tree = sqlglot.parse_one(query, read=dialect)
        for scope in traverse_scope(tree):
            sources = (source for _, source in scope.selected_sources.values())
            if any(isinstance(source, sqlglot.exp.Table) for source in sources) and scope.expression.key == "select":
                scope.expression.where("1 = 0", copy=False)
        return str(tree.sql(dialect))
    except sqlglot.errors.SqlglotError:
        return ""
