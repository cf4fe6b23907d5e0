"""`parser.json`: all that a checkpoint holds besides its family's and its rerankers' own files."""

from typing import Any

from pydantic import BaseModel

from semparse_core.corpora.cogs.positions import WordPositions
from semparse_core.parsing.ranking import Ranking
from semparse_core.sql.aliases import AliasStyle
from semparse_core.transforms.database_values import ValueLinker

FORMAT_VERSION = 5
MANIFEST, LINEAGE = "parser.json", "lineage.json"
DEV_PREDICTIONS = "dev_predictions.parquet"  # beside the weights that made them
# A run's checkpoint has the first of these, and an exported folder the others.
BESIDE_THE_MODEL = (DEV_PREDICTIONS, "parse.py", "requirements.txt", "plugins", "semparse_core", "__pycache__")


class NeededPlugin(BaseModel):
    kind: str  # family, reranker or language
    name: str
    spec: str  # how users name the plug-in that adds it


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    config: dict[str, Any]
    language: str
    anonymiser: dict[str, Any] | None
    has_context: bool
    context_is_question: bool
    known_words: list[str]
    ranking: Ranking
    plugins: list[NeededPlugin]
    packages: list[str]  # beyond the core's own
    database_file: str | None = None  # where its data set's database was
    skip_columns: list[str] = []  # of that database, or of any that is given in its place
    linker: ValueLinker | None = None
    aliases: AliasStyle | None = None
    describes: bool = False
    database_is_input: bool = False
    positions: WordPositions | None = None
    members: int = 1  # more in an ensemble
    files: dict[str, str | None] = {}  # each other file's checksum, where that is known

    @property
    def member_prefixes(self) -> list[str]:
        """What the names of each member's files start with."""
        return [""] if self.members == 1 else [f"member-{number}." for number in range(1, self.members + 1)]
