"""Opens the copy of a database that a study or a checkpoint stores: SQL's, or a corpus's own kind."""

from collections.abc import Collection

from semparse_core.corpora.geo.executor import GeoDatabase
from semparse_core.corpora.geo.geobase import read_geobase
from semparse_core.logic.answer import Database
from semparse_core.sql.opening import open_stored


def open_database(content: bytes, skipped: Collection[str] = ()) -> Database:
    """Open a SQLite file or a packed folder of them, hiding the `skipped` columns, or else GeoQuery's facts."""
    database = open_stored(content, skipped)
    if database is not None:
        return database
    return GeoDatabase(read_geobase(content.decode()))
