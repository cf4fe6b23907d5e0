"""A user's own data set, as a study file describes it. This module imports nothing heavy."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from semparse_core.base.config import Config
from semparse_core.data.database_locations import is_url, plain_location
from semparse_core.data.examples import PLAIN_NAME, Split

USUAL_DATABASE_COLUMN = "db_id"
Part = Literal["train", "dev", "test"]

_Text = Annotated[str, Field(min_length=1)]
_PATH_FIELDS = {"train", "dev", "test", "file", "ids", "lexicon", "database", "tools", "decline", "resources"}


class ParallelFiles(Config):
    """A file of questions and a file of their forms, which correspond line by line."""

    questions: _Text
    forms: _Text


Files = _Text | ParallelFiles | list[_Text | ParallelFiles]  # a path may also be a pattern or a folder
_Column = _Text | Annotated[int, Field(ge=1)] | None


class OwnData(Config):
    """An entry of `datasets`: either `train` with optional `dev` and `test`, or one `file` and how to `split` it.

    Where the parts are given, by files or by `ids`, `split` says how test differs, so that dev can be held out alike.
    """

    name: str
    train: Files | None = None
    dev: Files | None = None
    test: Annotated[Files | dict[str, Files] | None, Field(union_mode="left_to_right")] = None
    file: Files | None = None
    split: Split | None = None
    ids: _Text | dict[Part, _Text] | None = None  # lists that divide `file`: all in one JSON file, or a file for each
    id_column: _Column = None
    split_seed: int = Field(default=0, ge=0)
    language: _Text | None = None
    question_column: _Column = None
    form_column: _Column = None
    context_column: _Column = None
    slice_column: _Column = None
    lexicon: _Text | None = None
    database: _Text | None = None  # a file, a URL, or a folder with a file for each name in `database_column`
    database_column: _Column = None
    skip_columns: list[_Text] = Field(default_factory=list)  # of the database: never looked up, copied or returned
    tools: _Text | None = None  # a file of the tools that the forms call
    decline: _Text | None = None  # a file of lines that should get no call
    stem: bool = False
    anonymised: bool = False
    resources: dict[str, _Text] = Field(default_factory=dict)

    def paths(self) -> dict[str, str]:
        """Return each path that is set, by its key, such as `train`, `train.2` or `test.long`."""
        found: dict[str, str] = {}
        _with_paths(self._path_fields(), "", found.setdefault)
        return found

    def with_paths(self, paths: Mapping[str, str]) -> Self:
        """Return a copy with other paths, given under the keys of `self.paths()`."""
        changed = _with_paths(self._path_fields(), "", lambda key, _: paths[key])
        return self.model_validate(self.model_dump() | changed)

    def _path_fields(self) -> dict[str, Any]:
        fields = _PATH_FIELDS - {"database"} if is_url(self.database) else _PATH_FIELDS
        return self.model_dump(include=fields, exclude_none=True)

    @field_validator("database")
    @classmethod
    def _has_a_path_for_a_file(cls, database: str | None) -> str | None:
        return database and plain_location(database)

    @model_validator(mode="before")
    @classmethod
    def _with_database_pattern(cls, entry: Any) -> Any:
        """Expand two shorthands for a folder of databases.

        `database: dbs/{db_id}/{db_id}.sqlite` names a folder and a column, and `split: db_id` keeps its databases
        apart.
        """
        if not isinstance(entry, dict):
            return entry
        database = str(entry.get("database"))
        if not is_url(database) and (pattern := re.fullmatch(r"((?:[^{]*/)?)\{([^{}/]+)\}(?:/[^/]+|\.\w+)", database)):
            entry = {"database_column": pattern[2], **entry, "database": pattern[1] or "."}
        is_by_column = entry.get("split") == (entry.get("database_column") or USUAL_DATABASE_COLUMN)
        return {**entry, "split": "database"} if is_by_column else entry

    @field_validator("train", "dev", "test", "file", mode="wrap")
    @classmethod
    def _names_files(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        with suppress(ValidationError):
            if value != []:
                return validate(value)
        raise ValueError("give a file, a pattern, a folder, a list of those, or {questions: FILE, forms: FILE}")

    @field_validator("skip_columns", mode="before")
    @classmethod
    def _accepts_a_single_column(cls, columns: Any) -> Any:
        return [columns] if isinstance(columns, str) else columns

    @field_validator("test", "resources")
    @classmethod
    def _has_plain_names(cls, named: Any) -> Any:
        for name in named if isinstance(named, dict) else ():
            if not re.fullmatch(PLAIN_NAME, name):
                raise ValueError(f"'{name}' becomes part of a file's name, so use up to 40 letters, digits, _ and -")
        return named

    @field_validator("name")
    @classmethod
    def _is_a_folder_name(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.-]{0,59}", name):
            raise ValueError(
                "the name becomes a folder's, so use up to 60 letters, digits, '_', '-' and '.', "
                "starting with a letter or digit"
            )
        return name

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.test == {}:
            raise ValueError("`test` names no file. Add one, as in `test: {long: long.csv}`, or remove it")
        if self.skip_columns and not self.database:
            raise ValueError("`skip_columns` names columns of a `database`. Add one, or remove it")
        if (self.database_column or self.split == "database") and not self.database:
            raise ValueError("each question has its own database, so name their folder as `database`")
        if self.tools and self.language not in (None, "json"):
            raise ValueError(f"`tools` are for the language json, and not {self.language}. Remove one of them")
        if self.tools and (self.lexicon or self.database):
            raise ValueError("a call's values come from its question and its `tools`. Remove `lexicon` and `database`")
        if self.file is None and self.train is None:
            raise ValueError("give `train` (and optionally `dev` and `test`), or one `file` and a `split`")
        if self.file is not None and (self.train or self.dev or self.test):
            raise ValueError("give either `file` or `train`, `dev` and `test`, not both")
        if self.file is not None and self.split is None and not self.ids:
            raise ValueError("say how to divide `file`: add `split: question` or `split: query`")
        if (self.ids is not None and self.file is None) or (self.id_column and not self.ids):
            raise ValueError("`ids` divide a single `file`, by its `id_column`. Give both `file` and `ids`")
        if isinstance(self.ids, dict) and "train" not in self.ids:
            raise ValueError("`ids` needs the list of the training part, as in `ids: {train: train_ids.txt}`")
        if self.split_seed and (self.file is None or self.ids):
            raise ValueError("`split_seed` draws a split of a single `file`; parts that you give are used as they are")
        return self


def _with_paths(value: Any, key: str, new_path: Callable[[str, str], str]) -> Any:
    """Replace each path in a nest of lists and dicts by `new_path(its dotted key, the path)`."""
    if isinstance(value, str):
        return new_path(key, value)
    if isinstance(value, list):
        keys = [key] if len(value) == 1 else [f"{key}.{number}" for number in range(len(value))]
        return [_with_paths(item, inner, new_path) for inner, item in zip(keys, value, strict=True)]
    return {name: _with_paths(item, f"{key}.{name}".lstrip("."), new_path) for name, item in value.items()}
