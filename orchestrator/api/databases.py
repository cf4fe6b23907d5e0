"""Finds the database that answers a MODEL's forms."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from orchestrator.api.models import ModelFinder, find_search
from orchestrator.ledger.search_files import RESOURCES
from orchestrator.study.inputs import read_database
from orchestrator.workspace import Workspace
from semparse_core.answers import DATABASE, open_database
from semparse_core.answers.public import has_public_database, public_database
from semparse_core.base.errors import InputError
from semparse_core.parsing.checkpoint import StoredCheckpoint
from semparse_core.parsing.parser import SemanticParser


def with_database(parser: SemanticParser, workspace: Workspace, model: str, named: str | None) -> SemanticParser:
    """`named` is a SQLite file or a GEO data set. Without it, the database is that of the model's own data set."""
    if named is None and parser.database:
        return parser
    if named is None:
        content = _own_database(workspace, model)
    elif has_public_database(named):
        content = public_database(workspace.data_cache)
    else:
        content = read_database(Path(named).expanduser(), parser.language)
    return replace(parser, database=open_database(content))


def _own_database(workspace: Workspace, model: str) -> bytes:
    datasets: set[str] = set()
    with suppress(InputError):  # it is no STUDY/DATASET
        search = find_search(workspace, model)
        if content := (search.folder / RESOURCES).read_if_present(DATABASE):
            return content
        datasets = {search.definition.dataset}
    if not datasets:
        with ModelFinder(workspace) as finder:
            lineage = StoredCheckpoint.read(finder.checkpoint(model)).lineage()
        datasets = set(lineage.datasets if lineage else ())
    if any(map(has_public_database, datasets)):
        return public_database(workspace.data_cache)
    raise InputError(
        f"{model} has no database. Give one: --database FILE.sqlite, or for GeoQuery's facts --database geo."
    )
