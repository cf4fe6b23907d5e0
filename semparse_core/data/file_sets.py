"""Finds the files that a path in a data set's entry stands for: a pattern, a folder, or one of two parallel files."""

import re
from collections.abc import Callable
from pathlib import Path

from semparse_core.base.addresses import Address
from semparse_core.base.errors import InputError
from semparse_core.data.own_data_config import USUAL_DATABASE_COLUMN, Files, OwnData, ParallelFiles, Part
from semparse_core.data.readers.columns import column_key
from semparse_core.data.readers.rows import DATABASE_COLUMNS

_PARTNERS = {"src": "tgt", "source": "target", "in": "out", "nl": "lf"}
# A pattern for each part, of the words that name it.
PART_NAMES: dict[Part, str] = {"train": "train", "dev": "dev|val|valid|validation|eval", "test": "test"}
_DATA_SUFFIXES = {
    ".parquet",
    ".arrow",
    ".csv",
    ".tsv",
    ".json",
    ".jsonl",
    ".txt",
    ".xlsx",
    *(f".{name}" for name in _PARTNERS),
}
_NOT_DATA = ("dataset_info", "dataset_infos", "dataset_dict", "state")  # Hugging Face's own JSON files


def with_listed_files(config: OwnData, start: Path) -> OwnData:
    """Return the entry with each part as a list of files. Relative paths begin at `start`.

    A folder that is given as `train` may also supply dev and test.
    """
    parts: dict[str, object] = {}
    folder = start / Path(config.train).expanduser() if isinstance(config.train, str) else None
    for part in PART_NAMES:
        given = getattr(config, part)
        if isinstance(given, dict):
            parts[part] = {name: listed_files(files, start, part) for name, files in given.items()}
        elif given is not None:
            parts[part] = listed_files(given, start, part)
        elif folder and folder.is_dir() and (found := _in_folder(folder, part)):
            parts[part] = found
    if config.file is not None:
        parts["file"] = listed_files(config.file, start)
    return config.model_copy(update=parts | _database_columns(config, start))


def _database_columns(config: OwnData, start: Path) -> dict[str, object]:
    """Return the columns to use with a folder of databases.

    A context column that holds only the database's name becomes the database column, since the model gets the schema.
    """
    if not config.database or not _is(start / Path(config.database).expanduser(), Path.is_dir):
        if config.database and (config.database_column or config.split == "database"):
            raise InputError(
                f"{Address(config.database)} is no folder. To give each question its own database, "
                "name the folder of them all."
            )
        return {}
    context = config.context_column
    column = config.database_column or (context if column_key(str(context)) in DATABASE_COLUMNS else None)
    return {
        "database_column": column or USUAL_DATABASE_COLUMN,
        "context_column": None if context == column else context,
    }


def listed_files(given: Files, start: Path, part: Part | None = None) -> list[str | ParallelFiles]:
    """Expand patterns and folders into files, and pair parallel ones. Of a folder that has parts, list only `part`."""
    listed: list[str | ParallelFiles] = []
    for entry in given if isinstance(given, list) else [given]:
        if isinstance(entry, ParallelFiles):
            questions, forms = (str(start / Path(path).expanduser()) for path in (entry.questions, entry.forms))
            listed.append(ParallelFiles(questions=questions, forms=forms))
            continue
        path = start / Path(entry).expanduser()
        if _is(path, Path.is_dir):
            found = _in_folder(path, part if has_parts(path) else None)
        elif re.search(r"[*?\[]", entry) and not _is(path, Path.exists):
            found = _paired(sorted(Path(path.anchor).glob(str(path.relative_to(path.anchor)))))
        else:
            found = _paired([path])
        if not found:
            raise InputError(f"{path}: there is no {part or 'data'} file there. Check the path, or list the files.")
        listed += found
    return listed


def has_parts(path: Path) -> bool:
    """Tell whether the path is a folder whose files are named for train, dev or test."""
    return _is(path, Path.is_dir) and any(_in_folder(path, part) for part in PART_NAMES)


def _in_folder(folder: Path, part: Part | None) -> list[str | ParallelFiles]:
    """List a folder's data files, or those of one part.

    As in Hugging Face's layout, a part's name is a word of its files' names, or of their folder's.
    """
    places = (*folder.glob("*"), *folder.glob("*/*"), *folder.glob("*/*/*"))
    files = sorted(path for path in places if _is_data(path.relative_to(folder)) and path.is_file())
    if part:
        word = re.compile(rf"(?i)(?<![a-z])({PART_NAMES[part]})(?![a-z])")
        files = [path for path in files if word.search(path.relative_to(folder).as_posix())]
    kinds = {(path.parent, *_DATA_SUFFIXES.intersection(path.suffixes)) for path in files}
    if part and len(kinds) > 1:  # several configurations or formats of one data set, which must not be joined
        shown = ", ".join(str(path.relative_to(folder)) for path in files[:6])
        raise InputError(f"{folder} has {part} files of several kinds ({shown}). Name one folder, file or pattern.")
    return _paired(files)


def _is_data(relative: Path) -> bool:
    is_hidden = any(name.startswith((".", "~$", "cache-")) for name in relative.parts)
    return not is_hidden and relative.stem not in _NOT_DATA and bool(_DATA_SUFFIXES.intersection(relative.suffixes))


def _paired(paths: list[Path]) -> list[str | ParallelFiles]:
    """Join each file of questions with its file of forms, where it has one."""
    partners = {path: _partner(path) for path in paths}
    return [
        ParallelFiles(questions=str(path), forms=str(partner)) if partner else str(path)
        for path, partner in partners.items()
        if path not in partners.values()
    ]


def _partner(path: Path) -> Path | None:
    """Find the forms that go with a file of questions: train.tgt with train.src, tgt-train.txt with src-train.txt."""
    for question_side, form_side in _PARTNERS.items():
        name = re.sub(rf"(?<=\.){question_side}(?=\.|$)|^{question_side}(?=-)", form_side, path.name)
        if name != path.name and _is(path.with_name(name), Path.is_file):
            return path.with_name(name)
    return None


def _is(path: Path, test: Callable[[Path], bool]) -> bool:
    """Apply a test such as `Path.is_dir`, which is false of a path that cannot be looked at."""
    try:
        return test(path)
    except OSError:  # the reader says what is wrong with it
        return False
