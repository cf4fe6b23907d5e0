"""`parser.json`: all that a checkpoint holds besides the files of its family and its rerankers."""

from typing import Any

from pydantic import BaseModel

from semparse_core.parsing.cues import WordCues
from semparse_core.parsing.ranking import Ranking

FORMAT_VERSION = 6
MANIFEST, LINEAGE = "parser.json", "lineage.json"
DEV_PREDICTIONS = "dev_predictions.parquet"  # beside the weights that made them
# Files that may share a checkpoint's folder. A run's checkpoint has the first, and an exported folder the others.
BESIDE_THE_MODEL = (DEV_PREDICTIONS, "parse.py", "requirements.txt", "plugins", "semparse_core", "__pycache__")


class NeededPlugin(BaseModel):
    kind: str  # that of a registry, such as family or transform
    name: str
    spec: str  # how users name the plug-in that adds it


class SavedTransform(BaseModel):
    name: str
    state: dict[str, Any]  # what its `save` returned


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    config: dict[str, Any]
    language: str
    has_context: bool
    database_is_input: bool = False  # whether each question names its own database
    transforms: list[SavedTransform]  # in the order in which they rewrite a question
    known_words: list[str]
    cues: WordCues | None = None
    ranking: Ranking
    plugins: list[NeededPlugin]
    packages: list[str]  # beyond the core's own
    database_file: str | None = None  # where its data set's database was
    skip_columns: list[str] = []  # of that database, or of any that is given in its place
    members: int = 1  # more in an ensemble
    files: dict[str, str | None] = {}  # the checksum of each other file, where that is known

    @property
    def member_prefixes(self) -> list[str]:
        """What the names of each member's files start with."""
        return [""] if self.members == 1 else [f"member-{number}." for number in range(1, self.members + 1)]
