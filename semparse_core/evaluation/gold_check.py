"""Runs a data set's gold queries on its database: to count those that fail, and to notice when their answers change."""

import hashlib
import shlex
import time
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from semparse_core.base.errors import InputError
from semparse_core.base.progress import with_progress
from semparse_core.data.examples import Dataset, forms
from semparse_core.data.readers.source import excerpt
from semparse_core.logic.answer import NoAnswer
from semparse_core.logic.languages import is_sql
from semparse_core.logic.languages.proposal import proposed_language
from semparse_core.logic.row_comparison import Row
from semparse_core.sql import ties
from semparse_core.sql.as_stored import letter_cases
from semparse_core.sql.engines.guard import checked_query
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.folder import SqlFolder
from semparse_core.sql.language import sql_language
from semparse_core.sql.markers import compared_columns, literals, query_of
from semparse_core.sql.opening import sql_database

_SECONDS_WITH_ROWS = 10.0
_SHOWN = 3
_MOST_FAILING = 0.2  # the share of gold queries, beyond the few that are shown
_DIGITS = 9  # of a number in an answer's digest, so that the order of a sum does not count


@dataclass(frozen=True)
class GoldCheck:
    queries: int
    failing: int
    failures: list[dict[str, str]]  # the first few: each question, and the database's reason
    in_one_case: list[str]  # texts of which a gold query asks for only some of the letter cases that the column has
    unknown_tables: list[str]  # those that a gold query reads, and whose columns and values orch does not know
    is_empty: bool  # whether no table has a row

    def __str__(self) -> str:
        lines = [self.on_failures()]
        if self.failing:
            lines.append("They are still trained on and scored, so correct or remove them.")
        if self.in_one_case:
            lines.append(
                f"The database has {_listed(self.in_one_case)} in several letter cases, and a gold query asks for only "
                "one. A parser asks for all of them, so list them all with IN, or its answer will count as wrong."
            )
        if self.unknown_tables:
            lines.append(
                f"A parser cannot look up values in {_listed(self.unknown_tables)}, which gold queries read. It knows "
                "one table of each name, and in MySQL only those of the URL's database. Give each such table a view "
                "with a new name there, and read that in the gold queries."
            )
        if self.is_empty:
            lines.append(
                "Every table is empty. So a parser cannot look up values, and a wrong query will often give the right "
                "answer. Give a database that has rows, and a user who may see them."
            )
        return "\n".join(lines)

    def on_failures(self) -> str:
        if not self.failing:
            return f"All {self.queries:,} gold queries run on the database; 0 fail."
        shown = "".join(
            f"\n  {excerpt(failure['question'], 100)}: {excerpt(failure['reason'], 100)}" for failure in self.failures
        )
        return f"{self.failing:,} of {self.queries:,} gold queries do not run on the database, such as those of:{shown}"


def check_gold(dataset: Dataset, location: str | Path, skipped: Collection[str] = ()) -> GoldCheck:
    """Run every gold query.

    So that nobody waits on a large database, the queries after the first seconds are tried on its schema alone.
    Raise InputError if they read tables that orch would know only at another URL.
    """
    databases = sql_database(location, dataset.language, skipped)
    deadline = time.monotonic() + _SECONDS_WITH_ROWS
    examples = [example for part in (dataset.train, dataset.dev, *dataset.tests.values()) for example in part]
    queries, reasons = sorted({(example.database or "", example.form) for example in examples}), {}
    in_one_case: set[str] = set()
    for name, form in with_progress(queries, "Trying the gold queries"):
        database = databases.named(name) if isinstance(databases, SqlFolder) else databases
        try:
            if time.monotonic() >= deadline:
                database = database.emptied()
            database.run(form)
            in_one_case.update(_texts_in_one_case(form, database))
        except NoAnswer as error:
            reasons[name, form] = str(error)
    failures = []
    for example in examples:
        if reason := reasons.get((example.database or "", example.form)):
            failures.append({"question": example.question, "reason": reason})
    commonest = Counter(failure["reason"] for failure in failures)
    by_reason = {failure["reason"]: failure for failure in reversed(failures)}
    shown = [by_reason[reason] for reason, _ in commonest.most_common(_SHOWN)]
    shown += [failure for failure in failures if failure not in shown][: _SHOWN - len(shown)]
    unknown_tables, is_empty = [], False
    if isinstance(databases, SqlDatabase):
        running = [form for name, form in queries if (name, form) not in reasons]
        unknown_tables, is_empty = unindexed_tables(running, databases), _is_empty(databases)
    return GoldCheck(len(examples), len(failures), shown, sorted(in_one_case), unknown_tables, is_empty)


def unindexed_tables(queries: list[str], database: SqlDatabase) -> list[str]:
    """Return the tables that these queries read and the engine does not list. Raise InputError if a URL mends that."""
    engine = database.engine
    unlisted = engine.unlisted_tables()
    if not unlisted:
        return []
    names = engine.tables().keys() | {column.lower() for table in engine.tables().values() for column in table.columns}
    named: set[tuple[str, str]] = set()
    for query in queries:
        with suppress(NoAnswer):
            named.update(checked_query(query, database.dialect, names).dotted_pairs)
    read = sorted((schema, table) for schema, table in unlisted if (schema.lower(), table.lower()) in named)
    shown = [f"{schema}.{table}" for schema, table in read]
    schemas = {schema for schema, table in read if table.lower() not in engine.tables()}
    if schemas and (url := engine.url_with_schemas(schemas)):
        raise InputError(
            f"Gold queries read {_listed(shown)}, and a parser can look up values only in the tables on the search "
            f"path. Give the database as {shlex.quote(url)}"
        )
    return shown


def _is_empty(database: SqlDatabase) -> bool:
    quoted = sql_language(database.dialect).quoted_name
    tables = database.engine.tables().values()
    references = (".".join(map(quoted, filter(None, (table.schema, table.name)))) for table in tables)
    answers = (database.answer(f"SELECT 1 FROM {reference} LIMIT 1") for reference in references)
    return all(answer is not None and not answer.rows for answer in answers)


def _listed(texts: list[str]) -> str:
    return ", ".join(excerpt(text, 40) for text in texts[:_SHOWN])


def _texts_in_one_case(form: str, database: SqlDatabase) -> Iterator[str]:
    """Yield each text of the query that its column also has in a letter case that the query lacks."""
    if database.dialect == "mysql":  # whose comparisons ignore letter case
        return
    sql = sql_language(database.dialect)
    query = query_of(form, sql)
    texts = dict(literals(query, sql.name))
    for index, text in texts.items():
        for column in database.values.of(compared_columns(query, index)).values():
            cases = letter_cases(text, column)
            if len(cases) > 1 and not set(cases) <= set(texts.values()):
                yield text


def require_fitting_database(gold: GoldCheck, dataset: Dataset) -> None:
    """Raise InputError if so many gold queries fail that this is not the database that they were written for."""
    if gold.failing < min(_SHOWN, gold.queries) or gold.failing <= _MOST_FAILING * gold.queries:
        return
    engine, likely = sql_language(dataset.language).engine, proposed_language(forms(dataset.train))
    cause = f"They may be for another database, or for another engine than {engine}"
    if is_sql(likely) and likely not in ("sql", dataset.language):
        cause = f"They look like queries for {sql_language(likely).engine}, and this database is {engine}"
    raise InputError(
        f"{gold.on_failures()}\n{cause}. A parser would learn to avoid them, and its scores would be wrong. "
        "Give the database that they were written for, as a file or a URL, or correct them, or leave out "
        "--database."
    )


def answer_digests(database: SqlDatabase, queries: Iterable[str]) -> dict[str, str]:
    """Return a digest of each query's present answer, by a digest of the query. Neither shows any text or row.

    It takes as many as run in some seconds, always in the same order.
    """
    by_digest = {_digest(query): query for query in queries}
    digests, deadline = {}, time.monotonic() + _SECONDS_WITH_ROWS
    for key in with_progress(sorted(by_digest), "Running the gold queries"):
        if time.monotonic() >= deadline:
            break
        try:
            rows = _repeatable_rows(database, by_digest[key])
        except NoAnswer:  # which may be only because it is slow just now
            continue
        rounded = ([f"{value:.{_DIGITS}g}" if isinstance(value, float) else value for value in row] for row in rows)
        digests[key] = _digest(repr(sorted(map(repr, rounded))))
    return digests


def _repeatable_rows(database: SqlDatabase, query: str) -> list[Row]:
    """Return the query's rows, with its ties broken. An engine may otherwise keep other tied rows each time."""
    query = ties.with_inner_ties_broken(query, "ASC", database.dialect)
    rows, window = database.run(query).rows, ties.window_of(query, database.dialect)
    if not rows or not window:
        return rows
    return database.run(window.with_ties_broken(len(rows[0]), "ASC", window.start + len(rows))).rows


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:12]
