"""The names of the languages that are SQL. `semparse_core/sql/language.py` defines them."""

from semparse_core.base.errors import InputError

SQL = "sql"  # SQLite's, and also that of queries whose engine is not known
# Each other engine's language, by the name that sqlglot gives its dialect, with the engine's own name.
ENGINES = {
    "postgres": "PostgreSQL",
    "mysql": "MySQL",
    "duckdb": "DuckDB",
    "athena": "Athena",
    "bigquery": "BigQuery",
    "clickhouse": "ClickHouse",
    "databricks": "Databricks",
    "doris": "Doris",
    "dremio": "Dremio",
    "drill": "Drill",
    "druid": "Druid",
    "dune": "Dune",
    "exasol": "Exasol",
    "fabric": "Fabric",
    "hive": "Hive",
    "materialize": "Materialize",
    "oracle": "Oracle",
    "presto": "Presto",
    "redshift": "Redshift",
    "risingwave": "RisingWave",
    "singlestore": "SingleStore",
    "snowflake": "Snowflake",
    "solr": "Solr",
    "spark": "Spark",
    "spark2": "Spark 2",
    "starrocks": "StarRocks",
    "teradata": "Teradata",
    "trino": "Trino",
    "tsql": "SQL Server",
}
_OTHER_NAMES = {"sqlite": SQL, "postgresql": "postgres", "mariadb": "mysql", "mssql": "tsql", "awsathena": "athena"}


def is_sql(language: str | None) -> bool:
    """Return whether the language of this name is SQL, in any dialect."""
    return language == SQL or language in ENGINES


def language_of_dialect(dialect: str) -> str:
    """Return the name of the language for a dialect, which is named as sqlglot or SQLAlchemy names it."""
    language = _OTHER_NAMES.get(dialect, dialect)
    if not is_sql(language):
        raise InputError(f"orch cannot read the SQL of {dialect}. It knows SQLite, {', '.join(ENGINES.values())}.")
    return language
