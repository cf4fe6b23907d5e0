"""Finds the database that answers a MODEL's forms. A model holds no rows, so it is always the database as it is now."""

from contextlib import suppress
from typing import TYPE_CHECKING

from orchestrator.api.models import ModelFinder, find_search
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError
from semparse_core.corpora.catalogue import has_public_database
from semparse_core.corpora.databases import open_database
from semparse_core.corpora.loading import load_database
from semparse_core.data.database_locations import is_url
from semparse_core.logic.answer import Database
from semparse_core.parsing.checkpoint import StoredCheckpoint
from semparse_core.sql.opening import sql_database

if TYPE_CHECKING:
    from semparse_core import SemanticParser


def named_database(workspace: Workspace, name: str, language: str) -> Database:
    """Open what `--database` names: a file, a URL, a folder of SQLite files, or a corpus that has a database."""
    if has_public_database(name):
        return open_database(load_database(name, workspace.data_cache))
    return sql_database(name, language)


def database_of(workspace: Workspace, model: str, parser: "SemanticParser", named: str | None) -> Database:
    """Return the database that `parser` was loaded with, which lacks its skipped columns, or else the public facts."""
    if named and has_public_database(named):
        return named_database(workspace, named, parser.language)
    if parser.database:
        return parser.database
    datasets, file = _datasets_and_file(workspace, model)
    if not file and (public := next(filter(has_public_database, datasets), None)):
        return named_database(workspace, public, parser.language)
    problem = f"{model} has no database that orch knows of"
    if file and is_url(file):
        problem = f"{model} was trained on {file}, and connects to no server that you have not named"
    elif file:
        problem = f"The database of {model} was {file}, which is gone"
    raise InputError(f"{problem}. Give one: --database FILE_OR_URL, or for GeoQuery's facts --database geo.")


def _datasets_and_file(workspace: Workspace, model: str) -> tuple[set[str], str | None]:
    """Return the names of the data sets that a model was trained on, and where its database was."""
    with suppress(InputError):  # it is no STUDY/DATASET
        definition = find_search(workspace, model).definition
        return {definition.dataset}, definition.last_launch.database_file
    with ModelFinder(workspace) as finder:
        stored = StoredCheckpoint.read(finder.checkpoint(model))
        lineage = stored.lineage()
    return set(lineage.datasets if lineage else ()), stored.manifest.database_file
