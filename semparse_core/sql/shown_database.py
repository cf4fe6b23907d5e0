"""Where there is no database, the one that the training queries show: their tables, columns and values."""

import sqlite3
from collections import defaultdict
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


def database_shown_by(forms: Iterable[str]) -> bytes:
    """Each value has a row of its own, as often as it is asked for. A column of amounts has a single 1."""
    cells: dict[Column, list[object]] = defaultdict(list)
    for query in (Query(LANGUAGES["sql"].tokens(form)) for form in forms):
        for at in range(len(query.tokens)):
            if column := _column_at(query, at):
                start = at - 2 if query.word(at - 1) == "." else at
                is_amount = query.word(start - 2) in _OF_NUMBERS or query.word(at + 1) in _ORDERINGS
                cells[column] += [1] * (is_amount and not cells[column])
        for at, text in literals(query):
            for column in [one for one in compared_columns(query, at) if one in cells][:1]:
                cells[column].append(text)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("CREATE TABLE `no table` (`no column`)")  # a database without any cannot be opened
        for table in sorted({table for table, _ in cells if not table.startswith("sqlite_")}):
            names = [name for own, name in cells if own == table]
            connection.execute(f"CREATE TABLE {quoted_name(table)} ({', '.join(map(quoted_name, names))})")
            for name in names:
                insert = f"INSERT INTO {quoted_name(table)} ({quoted_name(name)}) VALUES (?)"
                connection.executemany(insert, ([cell] for cell in cells[table, name]))
        connection.commit()
        return bytes_of(connection)


def _column_at(query: Query, at: int) -> Column | None:
    """Only where its table is certain."""
    token, tables = query.tokens[at], query.tables_of(at)
    if query.word(at - 1) == ".":
        return (tables[0], folded_name(token)) if tables and is_name(token) else None
    scope = query.scopes[at]
    is_alone = scope is not None and len(scope.sources) == 1 and scope.sources[0].table is not None
    if not is_alone or not query.is_bare_name(at) or not token.isidentifier() or token.lower() in query.output_names():
        return None
    is_keyword = token.upper() in ("NULL", "ASC", "DESC", "BY", "LIKE", "END") or not sqlite_accepts(
        f"SELECT {token} FROM t"
    )
    return None if is_keyword else (tables[0], token.lower())
