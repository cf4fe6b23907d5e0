"""Makes a database from the tables, columns and values of the training queries, for a data set that has none."""

import sqlite3
from collections.abc import Iterable
from contextlib import closing

from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.markers import compared_columns, literals
from semparse_core.sql.rewriting import quoted_name
from semparse_core.sql.scopes import Query, folded_name, is_name
from semparse_core.sql.sqlite_files import bytes_of
from semparse_core.sql.syntax import sqlite_accepts
from semparse_core.sql.value_index import Column

_OF_NUMBERS = {"AVG", "SUM", "MAX", "MIN"}
_ORDERINGS = {"<", ">", "<=", ">=", "BETWEEN", "DESC", "ASC"}
_KEYWORDS_THAT_PARSE_AS_COLUMNS = {"NULL", "ASC", "DESC", "BY", "LIKE", "END"}


def database_shown_by(forms: Iterable[str], language: str = "sql") -> bytes:
    """Return the content of a SQLite file with the columns that the queries read.

    Each value has a row of its own, as often as it is asked for. A column of amounts has a single 1.
    """
    cells = _cells_shown_by(forms, language)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE `no table` (`no column`)")  # a database without any cannot be opened
        for table in sorted({table for table, _ in cells if not table.startswith("sqlite_")}):
            names = [name for its_table, name in cells if its_table == table]
            connection.execute(f"CREATE TABLE {quoted_name(table)} ({', '.join(map(quoted_name, names))})")
            for name in names:
                insert = f"INSERT INTO {quoted_name(table)} ({quoted_name(name)}) VALUES (?)"
                connection.executemany(insert, ([cell] for cell in cells[table, name]))
        connection.commit()
        return bytes_of(connection)


def _cells_shown_by(forms: Iterable[str], language: str) -> dict[Column, list[object]]:
    cells: dict[Column, list[object]] = {}
    for form in forms:
        query = Query(LANGUAGES[language].tokens(form))
        for index in range(len(query.tokens)):
            if column := _column_at(query, index):
                values = cells.setdefault(column, [])
                if not values and _is_amount(query, index):
                    values.append(1)
        for index, text in literals(query, language):
            if column := next((column for column in compared_columns(query, index) if column in cells), None):
                cells[column].append(text)
    return cells


def _column_at(query: Query, index: int) -> Column | None:
    """Return the column that the token at this index names, if it names one and its table is certain."""
    token, tables, scope = query.tokens[index], query.tables_of(index), query.scopes[index]
    if query.word(index - 1) == ".":
        return (tables[0], folded_name(token)) if tables and is_name(token) else None
    if scope is None or len(scope.sources) != 1 or scope.sources[0].table is None:
        return None
    if not query.is_bare_name(index) or not token.isidentifier() or token.lower() in query.output_names():
        return None
    is_keyword = token.upper() in _KEYWORDS_THAT_PARSE_AS_COLUMNS or not sqlite_accepts(f"SELECT {token} FROM t")
    return None if is_keyword else (tables[0], token.lower())


def _is_amount(query: Query, index: int) -> bool:
    """Return whether the query aggregates or orders the column at this index."""
    start = index - 2 if query.word(index - 1) == "." else index
    return query.word(start - 2) in _OF_NUMBERS or query.word(index + 1) in _ORDERINGS
