"""An empty database on each engine. The servers' users are superusers, so that only orch stands in a query's way."""

import secrets
import sqlite3
from contextlib import closing, contextmanager
from dataclasses import dataclass

import duckdb
import pytest
import sqlalchemy

from semparse_core.base.addresses import Address
from semparse_core.data.database_locations import password_variable
from semparse_core.sql.opening import sql_database
from tests.services import servers

SERVERS = [pytest.param(name, marks=pytest.mark.services) for name in ("postgres", "mysql")]
ENGINES = ["sqlite", "duckdb", *SERVERS]


@dataclass
class Home:
    """A database, as the application that owns it sees it."""

    dialect: str
    location: str  # as orch is given it, without a password
    url: sqlalchemy.URL | None = None

    @contextmanager
    def writer(self):
        """Yield a function that runs a statement, on a connection that stays open."""
        if self.url:
            engine = sqlalchemy.create_engine(self.url, isolation_level="AUTOCOMMIT", poolclass=sqlalchemy.NullPool)
            with engine.connect().execution_options(no_parameters=True) as connection:
                yield connection.exec_driver_sql
        elif self.dialect == "duckdb":
            with duckdb.connect(self.location) as connection:
                yield connection.execute
        else:
            with closing(sqlite3.connect(self.location, isolation_level=None)) as connection:
                yield connection.execute

    def write(self, *statements):
        with self.writer() as execute:
            for statement in statements:
                execute(statement)

    def open(self):
        return sql_database(self.location, "sql")


@pytest.fixture(scope="session")
def postgres_server(tmp_path_factory):
    with servers.postgres(tmp_path_factory.mktemp("postgres")) as url:
        yield sqlalchemy.make_url(url)


@pytest.fixture(scope="session")
def mysql_server(tmp_path_factory):
    with servers.mariadb(tmp_path_factory.mktemp("mariadb")) as url:
        yield sqlalchemy.make_url(url)


@pytest.fixture(params=ENGINES)
def home(request, tmp_path, monkeypatch):
    dialect = request.param
    if dialect in ("sqlite", "duckdb"):
        return Home(dialect, str(tmp_path / f"shop.{dialect}"))
    server, name = request.getfixturevalue(f"{dialect}_server"), f"shop_{secrets.token_hex(4)}"
    Home(dialect, "", server).write(f"CREATE DATABASE {name}")
    url = server.set(database=name)
    location = str(Address(url.set(drivername=url.get_backend_name()).render_as_string(hide_password=False)))
    monkeypatch.setenv(password_variable(location), url.password)
    return Home(dialect, location, url)


def on(*dialects):
    """Run a test only on these engines."""
    chosen = [engine for engine in ENGINES if getattr(engine, "values", [engine])[0] in dialects]
    return pytest.mark.parametrize("home", chosen, indirect=True)
