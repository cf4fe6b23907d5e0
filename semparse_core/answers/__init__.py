"""Runs forms against a database: GeoQuery's facts, or a user's SQLite file."""

from semparse_core.answers.answer import Answer, Database, NoAnswer
from semparse_core.answers.geo_executor import GeoDatabase
from semparse_core.answers.geobase import read_geobase
from semparse_core.answers.sql_executor import SqlDatabase
from semparse_core.answers.sqlite_files import SQLITE_MARK
from semparse_core.data.resource_names import DATABASE

__all__ = ["DATABASE", "Answer", "Database", "NoAnswer", "SqlDatabase", "open_database"]


def open_database(content: bytes) -> Database:
    return SqlDatabase(content) if content.startswith(SQLITE_MARK) else GeoDatabase(read_geobase(content.decode()))
