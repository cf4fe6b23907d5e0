"""Runs forms against a database: GeoQuery's facts, or a user's SQLite file."""

from semparse_core.answers.answer import Answer, Database, NoAnswer
from semparse_core.answers.geo_executor import GeoDatabase
from semparse_core.answers.geobase import read_geobase
from semparse_core.answers.sql_executor import SQLITE_MARK, SqlDatabase

__all__ = ["DATABASE", "Answer", "Database", "NoAnswer", "open_database"]

DATABASE = "orch.database"  # its name among a data set's resources, where no user's has a dot, and in a checkpoint


def open_database(content: bytes) -> Database:
    return SqlDatabase(content) if content.startswith(SQLITE_MARK) else GeoDatabase(read_geobase(content.decode()))
