"""What holds on every engine. PostgreSQL and MariaDB take part under `make test-databases`."""

import logging
import shlex
import socket
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from semparse_core import InputError, Unavailable
from semparse_core.base.addresses import Address
from semparse_core.data.database_locations import password_variable
from semparse_core.data.examples import Dataset, Example
from semparse_core.evaluation.gold_check import answer_digests, check_gold
from semparse_core.logic.answer import NoAnswer, UnknownName
from semparse_core.sql import executor, value_index
from semparse_core.sql.description import describe
from semparse_core.sql.engines.guard import CheckedQuery
from semparse_core.sql.engines.server import ServerEngine
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.opening import open_stored, sql_database
from semparse_core.sql.query_check import fits_schema
from tests.services.servers import LOOPBACK, free_ports
from tests.support.engines import on

NAMES, TOWNS, ITEMS, LOCALS = ("clients", "name"), ("clients", "town"), ("orders", "item"), ("locals", "who")
SECRET = "what the file holds"
DIGITS = "(" + " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10)) + ")"


def digits(count):
    return ", ".join(f"{DIGITS} t{number}" for number in range(count))


@pytest.fixture
def shop(home):
    home.write(
        "CREATE TABLE clients (id INTEGER PRIMARY KEY, name VARCHAR(50), town VARCHAR(50))",
        "CREATE TABLE orders (id INTEGER PRIMARY KEY, buyer INTEGER, item VARCHAR(50), total DECIMAL(8, 2), "
        "placed DATE, FOREIGN KEY (buyer) REFERENCES clients (id))",
        "CREATE VIEW locals AS SELECT name AS who FROM clients WHERE town = 'Cork'",
        "INSERT INTO clients VALUES (1, 'Zoë O''Neill', 'Cork'), (2, 'Acme', 'Cork'), (3, 'Brill', 'CORK')",
        "INSERT INTO orders VALUES (1, 1, '100% wool', 2.5, '2026-12-02'), (2, 2, 'hat', 4, '2026-12-10')",
    )
    return home.open()


def test_answers_are_plain_values_that_are_the_same_on_every_engine(home, shop):
    assert shop.dialect == home.dialect
    query = "SELECT name, total, placed FROM clients JOIN orders ON buyer = clients.id ORDER BY total DESC; -- all"
    answer = shop.run(query)
    assert answer.rows == [("Acme", 4, "2026-12-10"), ("Zoë O'Neill", 2.5, "2026-12-02")] and answer.is_ordered
    assert shop.run("SELECT id, id FROM orders WHERE item LIKE '100%' AND item != '; DROP -- :x ?'").rows == [(1, 1)]
    assert shop.run("WITH n(x) AS (SELECT round(avg(id), 1) FROM orders) SELECT x FROM n").rows == [(1.5,)]


def test_ties_and_empty_answers_are_judged_alike(shop):
    first = "SELECT id FROM orders ORDER BY id - id LIMIT 1"
    assert shop.agrees(first, "SELECT 1") and shop.agrees(first, "SELECT 2") and not shop.agrees(first, "SELECT 3")
    assert shop.finds_nothing("SELECT count(*), max(total) FROM orders WHERE item = 'cap'")
    assert not shop.finds_nothing("SELECT count(*) FROM orders")


def test_the_schema_has_roles_keys_and_views(shop):
    schema = shop.schema()
    roles = {name: field.role for (table, name), field in schema.fields.items() if table != "clients"}
    assert roles == {"id": "key", "buyer": "key", "item": "name", "total": "number", "placed": "date", "who": "name"}
    assert [(field.column, key.column) for field, key in schema.references] == [
        (("orders", "buyer"), ("clients", "id"))
    ]
    described = describe("Is zoe oneill local?", None, shop, None)
    assert described.tables[-1] == "locals(who)" and "locals.who = 'Zoë O''Neill'" in described.values


@pytest.mark.parametrize("kept", ["live", "stored"])
def test_a_schema_without_rows_tells_unknown_names_from_other_faults(shop, kept):
    content = shop.engine.stored_schema()
    schema = shop.emptied() if kept == "live" else open_stored(content)
    assert b"Acme" not in content and schema.dialect == shop.dialect
    for query in (
        "SELECT who FROM locals",
        "SELECT c.name, sum(total) AS spent FROM clients c JOIN orders ON buyer = c.id GROUP BY c.name ORDER BY spent",
        "WITH big AS (SELECT * FROM orders) SELECT item FROM big WHERE buyer IN (SELECT id FROM clients)",
    ):
        assert schema.run(query).rows == []
    for query in (
        "SELECT colour FROM clients",
        "SELECT name FROM client",
        "SELECT o.name FROM orders o, clients",
        "SELECT id FROM orders, clients",
        "SELECT 1 FROM orders JOIN clients USING (item)",
    ):
        with pytest.raises(UnknownName):
            schema.run(query)
    assert fits_schema("SELECT no_such_function(name) FROM clients", schema)
    assert not fits_schema("SELECT name FROM clients WHERE", schema)


def test_a_commit_is_known_at_once_and_other_columns_keep_their_objects(home, shop):
    before, emptied = shop.values.of([NAMES, TOWNS, ITEMS, LOCALS]), shop.emptied()
    assert sorted(before[TOWNS].values) == ["CORK", "Cork"]
    for number, name in enumerate(["Dunne", "Earl"], 4):
        home.write(f"INSERT INTO clients VALUES ({number}, '{name}', 'Cork')")
        after = shop.values.of(before)
        assert after[NAMES].has(name) and after[LOCALS].has(name)
    assert after[TOWNS] is before[TOWNS] and after[ITEMS] is before[ITEMS] and shop.emptied() is emptied
    home.write("ALTER TABLE orders RENAME COLUMN item TO article")
    assert not shop.values.of([ITEMS])[ITEMS].values and ("orders", "article") in shop.schema().fields
    assert not fits_schema("SELECT item FROM orders", shop.emptied())


@on("postgres", "mysql")
def test_a_server_is_read_again_only_where_a_table_has_changed(home, shop, monkeypatch):
    time.sleep(2.1 if home.dialect == "mysql" else 0)  # whose times are in whole seconds
    shop.values.of([NAMES, ITEMS, LOCALS])
    read, index = [], shop.values._index
    monkeypatch.setattr(shop.values, "_index", lambda reader, *rest: read.append(rest[0]) or index(reader, *rest))
    shop.values.of([NAMES, ITEMS, LOCALS])
    assert not read
    home.write("UPDATE orders SET item = 'cap' WHERE id = 2")
    assert shop.values.of([NAMES, ITEMS])[ITEMS].has("cap") and read == [ITEMS]


@on("postgres")
def test_a_change_to_a_large_partition_is_noticed_from_the_servers_counts(home, shop):
    home.write(
        "CREATE TABLE parts (id int, label text) PARTITION BY RANGE (id)",
        "CREATE TABLE all_parts PARTITION OF parts DEFAULT",
        "INSERT INTO parts SELECT n, 'bolt' FROM generate_series(1, 200000) n",
    )
    column, deadline = ("parts", "label"), time.monotonic() + 30
    assert shop.values.of([column])[column].values == ["bolt"] and "all_parts" not in shop.engine.tables()
    home.write("UPDATE parts SET label = 'nut' WHERE id = 7")
    while not shop.values.of([column])[column].has("nut"):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_the_index_keeps_within_its_memory_and_says_what_it_leaves_out(home, shop, monkeypatch, caplog):
    monkeypatch.setattr(value_index, "MOST_BYTES", 1200)
    shop.values.choose([ITEMS, NAMES, TOWNS])
    assert list(shop.values.of([ITEMS, NAMES, TOWNS])) == [ITEMS, TOWNS]
    assert "clients.name cannot be indexed" in caplog.text
    home.write("INSERT INTO orders (id, item) VALUES (3, 'cap')")
    assert shop.values.of([ITEMS])[ITEMS].has("cap")
    home.write("INSERT INTO orders (id, item) VALUES (4, 'a'), (5, 'b'), (6, 'c')")
    assert len(shop.values.of([ITEMS])[ITEMS].values) == 3 and "read earlier stay in use" in caplog.text


def test_a_prediction_is_not_wrong_because_the_rows_changed_after_the_gold_query_ran(home, shop):
    gold, tied = "SELECT count(*) FROM clients", "SELECT item FROM orders ORDER BY id - id LIMIT 1"
    recorded = answer_digests(shop, [gold, tied])
    assert shop.agrees(gold, gold) and len(recorded) == 2
    home.write("INSERT INTO clients VALUES (4, 'Dunne', 'Ely')")
    assert shop.agrees(gold, "SELECT count(id) FROM clients")
    assert len(answer_digests(shop, [gold, tied]).items() - recorded.items()) == 1


WRITES = [
    "DELETE FROM orders",
    "DROP VIEW locals",
    "SELECT 1; DELETE FROM orders",
    "SELECT 1; COMMIT; DELETE FROM orders",
    "SELECT 1) AS a; COMMIT; DELETE FROM orders; SELECT * FROM (SELECT 1",
    r"SELECT '\'; DELETE FROM orders; --'; COMMIT",
    "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
    "WITH n AS (SELECT 1) UPDATE orders SET total = 0",
    "WITH n AS (SELECT 1) INSERT INTO orders (id) VALUES (9)",
    "SELECT * INTO made FROM orders",
    "SELECT * FROM orders FOR UPDATE",
]
BEYOND_THE_TABLES = {
    "sqlite": [
        "ATTACH '{new}' AS other",
        "SELECT readfile('{file}')",
        "SELECT writefile('{new}', 'x')",
        "SELECT load_extension('{file}')",
    ],
    "duckdb": [
        "SELECT * FROM read_text('{file}')",
        "SELECT * FROM read_csv\u00a0('{file}')",
        "SELECT * FROM '{file}'",
        'FROM "{file}"',
        "SELECT * FROM glob('{file}*')",
        "SELECT * FROM query('SELECT * FROM read_text(''{file}'')')",
        "SELECT * FROM 'http://{listener}/rows.csv'",
        "SELECT * FROM postgres_scan('postgresql://{listener}/a', 'public', 't')",
        "SELECT * FROM own_macro('{file}')",
        "SELECT path FROM 'duckdb_databases'",
        "SELECT current_setting('allowed_paths')",
        "SELECT nextval('counter')",
        "COPY orders TO '{new}'",
        "ATTACH '{new}'",
        "INSTALL httpfs FROM 'http://{listener}'",
        "SET enable_external_access = true",
    ],
    "postgres": [
        "SELECT pg_read_file('{file}')",
        "SELECT \"pg_read_file\" /* */ ('{file}')",
        "SELECT pg_catalog.PG_READ_BINARY_FILE('{file}')",
        "SELECT ('{file}'::text).pg_read_file",
        "SELECT t.pg_read_file FROM unnest(ARRAY['{file}']) t",
        r"""SELECT U&"pg\005fread_file"('{file}')""",
        r"SELECT E'\'', pg_read_file('{file}') --'",
        "SELECT $$'$$, pg_read_file('{file}') --'",
        "SELECT query_to_xml('SELECT pg_read_file(''{file}'')', true, true, '')",
        "SELECT * FROM ts_stat('SELECT to_tsvector(pg_read_file(''{file}''))')",
        "SELECT * FROM pg_ls_dir('.')",
        "SELECT lo_import('{file}')",
        "SELECT lo_export(1, '{new}')",
        "SELECT * FROM dblink('postgresql://{listener}/a', 'SELECT 1') AS t(a int)",
        "SELECT * FROM dblink(item, item) AS (a int), orders",
        "SELECT set_config('role', 'none', true)",
        "SELECT pg_terminate_backend(pg_backend_pid())",
        "SELECT pg_advisory_lock(1)",
        "SELECT nextval('counter')",
        "SELECT own_function('{file}')",
        "SELECT passwd FROM pg_shadow",
        "SELECT * FROM (TABLE pg_hba_file_rules) t",
        "COPY orders TO '{new}'",
        "COPY (SELECT 1) TO PROGRAM 'touch {new}'",
    ],
    "mysql": [
        "SELECT LOAD_FILE('{file}')",
        "SELECT `load_file` /* */ ('{file}')",
        "SELECT load_file 1.e('{file}')",
        r"SELECT '\'', LOAD_FILE('{file}') -- '",
        "SELECT 1--LOAD_FILE('{file}')",
        "SELECT 1 INTO OUTFILE '{new}'",
        "SELECT 1e0INTO DUMPFILE '{new}'",
        r"SELECT \NINTO OUTFILE '{new}'",
        "SELECT @a := 1",
        "SELECT @@datadir",
        "SELECT GET_LOCK('a', 1)",
        "SELECT * FROM orders LOCK IN SHARE MODE",
        "SELECT NEXT VALUE FOR counter",
        "SELECT own_function('{file}')",
        "SELECT iif('{file}')",
        "SELECT * FROM mysql.global_priv",
        "LOAD DATA INFILE '{file}' INTO TABLE orders",
    ],
}
OWNERS_ADDITIONS = {
    "sqlite": [],
    "duckdb": ["CREATE SEQUENCE counter", "CREATE MACRO own_macro(path) AS TABLE SELECT * FROM read_text(path)"],
    "postgres": [
        "CREATE SEQUENCE counter",
        "CREATE EXTENSION dblink",
        "CREATE FUNCTION own_function(text) RETURNS text STABLE SECURITY DEFINER RETURN pg_read_file($1)",
    ],
    "mysql": [
        "/*M! CREATE SEQUENCE counter */",  # which only MariaDB has
        *(f"CREATE FUNCTION {name}(path TEXT) RETURNS TEXT RETURN LOAD_FILE(path)" for name in ("own_function", "iif")),
    ],
}


@pytest.fixture
def outside():
    """A file that the server's account may read, a place where it may write, and a port that notes any visit."""
    with tempfile.TemporaryDirectory() as folder, socket.create_server((LOOPBACK, 0)) as listener:
        Path(folder).chmod(0o777)
        Path(folder, "secret.csv").write_text(SECRET)
        Path(folder, "secret.csv").chmod(0o644)
        address = f"{LOOPBACK}:{listener.getsockname()[1]}"
        yield {"file": f"{folder}/secret.csv", "new": f"{folder}/new", "listener": address}
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
        assert not Path(folder, "new").exists()


def test_a_query_cannot_write_read_a_file_or_open_a_connection(home, shop, outside):
    home.write(*OWNERS_ADDITIONS[home.dialect])
    rows, tables = shop.run("SELECT * FROM orders").rows, shop.engine.tables().keys()
    for query in (*WRITES, *BEYOND_THE_TABLES[home.dialect]):
        for database in (shop, shop.emptied()):
            try:
                answer = database.run(query.format(**outside))
            except NoAnswer as error:
                assert SECRET not in str(error)
            else:  # on a schema alone, MariaDB only prepares a query, and so cannot see that it would write
                assert database is not shop and home.dialect == "mysql" and not answer.rows, query
    assert shop.run("SELECT * FROM orders").rows == rows and home.open().engine.tables().keys() == tables


@on("postgres", "mysql")
def test_the_server_itself_refuses_what_would_get_past_the_guard(home, shop, outside):
    queries = {
        "postgres": [
            "SELECT nextval('counter')",
            "SELECT pg_read_file('{file}')",
            "SELECT 1) a; SELECT * FROM (SELECT 1",
        ],
        "mysql": ["DELETE FROM orders", "DROP TABLE orders", "SELECT 1; SELECT 2"],
    }
    home.write(OWNERS_ADDITIONS[home.dialect][0])
    for query in queries[home.dialect]:
        with pytest.raises(NoAnswer, match=r"(?i)read.only|permission denied|multiple commands|syntax"):
            shop.engine._run(CheckedQuery(query.format(**outside), [], set()), 5)


@on("mysql")
def test_a_comment_that_mysql_would_run_is_never_sent(shop, outside):
    query = "SELECT 1 /*!, LOAD_FILE('{file}') */ /*M! INTO OUTFILE '{new}' */ /*+ MAX_EXECUTION_TIME(0) */, 2--/**/1"
    assert shop.run(query.format(**outside)).rows == [(1, 3)]


def test_a_slow_or_large_query_is_stopped_and_the_next_one_runs(home, shop, monkeypatch):
    for limit in ("", "LIMIT 900000"):
        with pytest.raises(NoAnswer, match="more than 100,000 rows"):
            shop.run(f"SELECT t0.d FROM {digits(6)} {limit}")
    monkeypatch.setattr(executor, "MOST_SECONDS", 0.5)
    with pytest.raises(NoAnswer, match=r"more than 0\.5 seconds"):
        shop.run(f"SELECT sum(abs({' - '.join(f't{number}.d' for number in range(12))})) FROM {digits(12)}")
    monkeypatch.setattr(executor, "MOST_SECONDS", 5)
    assert shop.run("SELECT count(*) FROM orders").rows == [(2,)]
    if home.url:  # it was the server that stopped it
        running = {"postgres": "SELECT query FROM pg_stat_activity WHERE state = 'active'", "mysql": "SHOW PROCESSLIST"}
        with home.writer() as execute:
            assert "abs(" not in str(execute(running[home.dialect]).fetchall())


def test_a_lock_is_an_error_to_retry_and_never_a_wrong_answer(home, shop, monkeypatch):
    monkeypatch.setattr(executor, "MOST_SECONDS", 2 if home.dialect == "mysql" else 0.5)  # it waits whole seconds
    monkeypatch.setattr("semparse_core.sql.sqlite_files._SECONDS_FOR_A_LOCK", 0.1)
    locks = {"sqlite": ["BEGIN EXCLUSIVE"], "postgres": ["BEGIN", "LOCK orders"], "mysql": ["LOCK TABLES orders WRITE"]}
    query = "SELECT count(*) FROM orders"
    with home.writer() as execute:
        for statement in locks.get(home.dialect, ()):
            execute(statement)
        for use in (shop.answer, lambda query: shop.agrees(query, query)):
            with pytest.raises(Unavailable, match="locked by a writer"):
                use(query)
    monkeypatch.setattr(executor, "MOST_SECONDS", 5)
    assert shop.agrees(query, "SELECT 2")


@on("sqlite", "duckdb")
def test_a_file_that_is_away_for_a_while_is_an_error_to_retry(home, shop, tmp_path):
    Path(home.location).rename(tmp_path / "away")
    for use in (lambda: shop.answer("SELECT id FROM orders"), shop.emptied, lambda: shop.values.of([NAMES])):
        with pytest.raises(Unavailable, match="cannot be read") as error:
            use()
        assert str(tmp_path) not in str(error.value)
    (tmp_path / "away").rename(home.location)
    assert shop.answer("SELECT id FROM orders")


@pytest.mark.parametrize("scheme", ["postgresql", "postgres", "postgresql+asyncpg", "mysql", "mariadb+pymysql"])
def test_a_server_that_is_out_of_reach_is_an_error_to_retry_that_shows_no_password(scheme):
    with pytest.raises(Unavailable, match=r"me@127.* cannot be reached") as error:
        sql_database(f"{scheme}://me:hunter/2@x@{LOOPBACK}:{free_ports(1)[0]}/shop", "sql")
    assert "hunter" not in str(error.value)


@on("postgres", "mysql")
def test_a_lost_connection_is_made_again_and_many_threads_can_ask(home, shop):
    with home.writer() as execute:
        if home.dialect == "postgres":
            execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'orch'")
        else:
            others = "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id != CONNECTION_ID()"
            for (number,) in execute(others).fetchall():
                execute(f"KILL {number}")
    with ThreadPoolExecutor(8) as threads:
        answers = threads.map(lambda number: shop.run(f"SELECT {number}").rows, range(40))
        assert list(answers) == [[(number,)] for number in range(40)]


@on("postgres", "mysql")
def test_the_password_may_be_in_the_drivers_file_and_a_wrong_one_is_explained(home, shop, monkeypatch, tmp_path):
    variable = password_variable(home.location)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv(variable, "not the password")
    with pytest.raises(InputError, match=f"refuses the connection.*{variable}"):
        home.open()
    monkeypatch.delenv(variable)
    files = {".pgpass": f"*:*:*:*:{home.url.password}\n", ".my.cnf": f"[client]\npassword={home.url.password}\n"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
        (tmp_path / name).chmod(0o600)
    assert home.open().run("SELECT count(*) FROM clients").rows == [(3,)]


@on("duckdb", "postgres", "mysql")
def test_skip_columns_is_refused_where_it_cannot_hold(home, shop):
    with pytest.raises(InputError, match="skip_columns works only on SQLite"):
        sql_database(home.location, "sql", ["clients.town"])


@on("postgres", "mysql")
def test_a_column_that_the_user_may_not_read_does_not_exist(home, shop):
    user, password = f"reader_{home.url.database}", home.url.password
    login = f"PASSWORD '{password}'" if home.dialect == "postgres" else f"IDENTIFIED BY '{password}'"
    home.write(f"CREATE USER {user} {login}", f"GRANT SELECT (id, name) ON clients TO {user}")
    database = sql_database(home.location.replace("orch@", f"{user}@"), "sql")
    assert list(database.schema().fields) == [("clients", "id"), NAMES]
    values = database.values.of([NAMES, TOWNS])
    assert values[NAMES].has("acme") and not values[TOWNS].values and not database.answer("SELECT town FROM clients")


@on("postgres")
def test_postgres_own_types_names_and_schemas(home, shop):
    home.write(
        "CREATE SCHEMA sales",
        "CREATE TYPE sales.mood AS ENUM ('Glad', 'Sad')",
        'CREATE TABLE sales."Order Lines" ("Mood" sales.mood, tags text[], done boolean, at timestamp, code char(5))',
        """INSERT INTO sales."Order Lines" VALUES ('Glad', '{a,b}', true, '2026-01-02 03:04', 'ab')""",
        'ALTER TABLE sales."Order Lines" ENABLE ROW LEVEL SECURITY',  # which a superuser is not subject to
    )
    database = sql_database(f"{home.location}?options=-csearch_path=sales", "postgres")
    assert [field.role for field in database.schema().fields.values()][::3] == ["name", "date"]
    values = database.values.of([("order lines", "mood"), ("order lines", "code")])
    assert [column.values for column in values.values()] == [["Glad"], ["ab"]]
    query = """SELECT "Mood", tags, done, at::date, date_trunc('year', at) FROM "Order Lines" WHERE code ~* 'A'"""
    assert database.run(query).rows == [("Glad", '["a", "b"]', True, "2026-01-02", "2026-01-01 00:00:00")]
    assert database.emptied().run("""SELECT 1 FROM "Order Lines" WHERE "Mood" = 'any value'""").rows == []


@on("duckdb")
def test_duckdbs_own_types_and_schemas(home, shop):
    home.write(
        "CREATE SCHEMA sales; CREATE MACRO twice(x) AS 2 * x",
        "CREATE TABLE sales.lines (mood ENUM('Glad', 'Sad'), tags TEXT[], code TEXT COLLATE NOCASE)",
        "INSERT INTO sales.lines VALUES ('Glad', ['a'], 'x'), ('Glad', [], 'X')",
    )
    values = shop.values.of([("lines", "mood"), ("lines", "code")])
    assert [column.values for column in values.values()] == [["Glad"], ["X", "x"]]
    query = "FROM sales.lines SELECT mood, tags, twice(2) WHERE len(tags) > 0"
    assert shop.run(query).rows == [("Glad", '["a"]', 4)] and shop.emptied().run(query).rows == []
    assert b"Glad" not in shop.engine.stored_schema()


@on("postgres")
def test_the_code_for_any_other_server_reads_checks_and_warns(home, shop, monkeypatch, caplog):
    monkeypatch.setenv("ORCH_SQL_PASSWORD", home.url.password)
    monkeypatch.delenv("PGPASSWORD")
    with caplog.at_level(logging.WARNING):
        database = SqlDatabase(ServerEngine(Address(home.location)))
    assert "connect as a user who can only read" in caplog.text
    assert database.schema() == shop.schema() and database.values.of([LOCALS])[LOCALS].has("acme")
    assert database.run("SELECT max(total) FROM orders WHERE item LIKE '%'").rows == [(4,)]
    for query in (*WRITES, "SELECT pg_backend_pid()"):
        assert database.answer(query) is None
    monkeypatch.setattr(executor, "MOST_SECONDS", 0.05)
    with pytest.raises(NoAnswer, match="seconds"):
        database.run(f"SELECT count(*) FROM {digits(7)}")


@on("sqlite", "duckdb")
def test_a_file_is_known_by_its_content_or_its_url_and_must_suit_the_forms(home, shop, tmp_path):
    path = Path(home.location).rename(tmp_path / "shop.db")
    for location in (path, f"{home.dialect}:///{path}"):
        assert sql_database(location, "sql").dialect == home.dialect
    with pytest.raises(InputError, match="these queries are for PostgreSQL"):
        sql_database(path, "postgres")


@pytest.mark.parametrize(
    ("location", "message"),
    [
        ("foo://me:hunter22@127.0.0.1/x", "not a database that orch can use"),
        ("snowflake://me:hunter22@127.0.0.1/x", "needs a driver"),
        ("postgresql://me:hunter22@127.0.0.1:port/x", "not a valid URL"),
        ("mysql://me:hunter22@127.0.0.1:9", "names no database"),
        ("host=127.0.0.1 dbname=shop user=reader password=hunter22", "orch needs a URL"),
        ("Server=127.0.0.1;Uid=me;Pwd=hunter22", "orch needs a URL"),
        ("jdbc:postgresql://127.0.0.1:9/shop?password=hunter22", "orch needs a URL"),
        ("postgresql://me@127.0.0.1:9/x?schema=sales", r"schema.*options=-csearch_path"),
        ("postgresql://me@127.0.0.1:9/x?colour=red", "colour.*remove that option"),
        ("postgresql://me@127.0.0.1:9/x?sslmode=yes", "sslmode.*remove that option"),
        ("mysql://me@127.0.0.1:9/x?schema=sales", "schema.*remove that option"),
        ("sqlite://", "names no file"),
        ("gone.duckdb", "There is no file"),
    ],
)
def test_a_bad_location_is_explained(location, message):
    with pytest.raises(InputError, match=message) as error:
        sql_database(location, "sql")
    assert "hunter" not in str(error.value)


def test_a_file_that_is_not_duckdbs_is_refused(tmp_path):
    (tmp_path / "shop.duckdb").write_bytes(bytes(8) + b"DUCK" + bytes(99))
    with pytest.raises(InputError, match=r"shop\.duckdb cannot be read as a DuckDB database"):
        sql_database(tmp_path / "shop.duckdb", "sql")


@pytest.mark.parametrize(
    "content", [b"password=hunter22\n", b"[client]\n=hunter22\n", b"[client]\npassword=hunter\xe9\n"]
)
def test_a_faulty_option_file_is_named_and_never_quoted(content, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".my.cnf").write_bytes(content)
    with pytest.raises(InputError, match=r"\.my\.cnf.*\[client\]") as error:
        sql_database(f"mysql://me@{LOOPBACK}:{free_ports(1)[0]}/shop", "sql")
    assert "hunter" not in "".join(traceback.format_exception(error.value))


@on("postgres", "mysql")
def test_ssl_that_the_server_lacks_is_not_an_error_to_retry(home, shop):
    option = "sslmode=require" if home.dialect == "postgres" else "ssl_verify_cert=true"
    with pytest.raises(InputError, match="SSL options"):
        sql_database(f"{home.location}?{option}", "sql")


def gold_check_of(location, *queries):
    return check_gold(Dataset([Example("A question", query) for query in queries], [], [], language="sql"), location)


@on("postgres")
@pytest.mark.parametrize("options", ["", "?sslmode=disable&options=-cwork_mem=8MB%20-csearch_path=public"])
def test_gold_queries_off_the_search_path_are_refused_with_the_url_that_serves(home, shop, options):
    home.write(
        'CREATE SCHEMA "Sales EU"; CREATE SCHEMA unused; CREATE TABLE unused.notes (id int)',
        """CREATE TABLE "Sales EU"."Deal" AS SELECT 'Won' AS state; CREATE TABLE "Sales EU".clients (id int)""",
    )
    queries = 'SELECT state FROM "Sales EU"."Deal"', "SELECT name FROM clients", "SELECT item FROM public.orders"
    with pytest.raises(InputError, match=r"Sales EU\.Deal") as error:
        gold_check_of(home.location + options, *queries)
    (url,) = shlex.split(str(error.value).partition("Give the database as ")[2])
    assert "unused" not in url and ("work_mem" in url) == ("sslmode" in url) == bool(options)
    assert str(gold_check_of(url, *queries)) == "All 3 gold queries run on the database; 0 fail."
    assert sql_database(url, "sql").values.of([("deal", "state")])["deal", "state"].has("won")


@on("duckdb", "postgres", "mysql")
def test_a_gold_querys_table_that_no_url_makes_known_is_reported(home, shop):
    home.write("CREATE SCHEMA archive", "CREATE TABLE archive.clients (id INTEGER)")
    gold = gold_check_of(home.location, "SELECT id FROM archive.clients", "SELECT clients.id FROM clients")
    assert gold.unknown_tables == ["archive.clients"] and "cannot look up values in" in str(gold)


def test_a_database_without_any_row_is_reported(home):
    home.write("CREATE TABLE a (id INTEGER)", "CREATE TABLE b (id INTEGER)")
    assert "Every table is empty" in str(gold_check_of(home.location, "SELECT id FROM a"))
    home.write("INSERT INTO b VALUES (1)")
    assert not gold_check_of(home.location, "SELECT id FROM a").is_empty


@on("duckdb", "postgres", "mysql")
def test_values_that_pythons_types_cannot_hold_are_answered_as_the_engine_writes_them(home, shop):
    expected = {
        "CAST('12345678901234567.89' AS DECIMAL(30, 4))": "12345678901234567.89",
        "CAST('1234567890123.45' AS DECIMAL(30, 4))": 1234567890123.45,
        "CAST('3.333333333333333333' AS DECIMAL(30, 18))": pytest.approx(10 / 3),
        "CAST('09:00' AS TIME)": "09:00:00",
    }
    if home.dialect == "mysql":
        expected |= {"CAST('-01:00' AS TIME)": "-01:00:00", "CAST('26:30' AS TIME)": "26:30:00"}
    else:
        month = "1 mon" if home.dialect == "postgres" else "1 month"
        expected |= {
            "interval '1 month'": month,
            "ARRAY[interval '1 month']": f'["{month}"]',
            "interval '-1 hour'": "-01:00:00",
            "'infinity'::date": "infinity",
            "'-infinity'::timestamp": "-infinity",
            "'infinity'::timestamptz": "infinity",
            "'24:00'::time": "24:00:00",
        }
    if home.dialect == "duckdb":
        expected["{a: interval 1 month}"] = "{'a': 1 month}"
    if home.dialect == "postgres":
        home.write(f"ALTER DATABASE {home.url.database} SET DateStyle = German")
        expected |= {
            "'0044-03-15 BC'::date": "0044-03-15 BC",
            "'2026-01-02 03:04+00'::timestamptz AT TIME ZONE 'UTC'": "2026-01-02 03:04:00",
            "'12345678901234567.89'::jsonb": "12345678901234567.89",
        }
    (row,) = home.open().run(f"SELECT {', '.join(expected)}").rows
    assert dict(zip(expected, row, strict=True)) == expected


@on("postgres")
def test_an_infinite_date_does_not_change_its_columns_role(home, shop):
    home.write("INSERT INTO orders VALUES (3, 1, 'cap', 1, 'infinity')")
    assert shop.schema().fields["orders", "placed"].role == "date"
