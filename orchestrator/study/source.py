"""Finds and reads a study file, remembering the line of every key."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from semparse_core.base.errors import InputError, suggest

EXTENDS = "extends"
MAX_FILE_BYTES = 128 * 2**10
MAX_VALUES = 20_000
MAX_NESTING = 12
_REMEDIES = {"\t": "Indent with spaces, not tabs.", "`": "Remove Markdown's backticks."}

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class StudyFile:
    """A study file's content, with the line of each key."""

    path: Path | None  # None for a study that was given as a dict
    content: dict[str, Any]
    lines: dict[KeyPath, int]

    def __str__(self) -> str:
        return str(self.path or "The study")

    @property
    def folder(self) -> Path:
        """The folder that the file's paths start from."""
        return self.path.parent if self.path else Path.cwd()

    @property
    def default_name(self) -> str:
        return self.path.stem if self.path else "study"

    def where(self, *keys: str | int) -> str:
        """Return the file and the line of a key for a message, or those of its nearest parent."""
        if self.path is None:
            return f"{self}'s {'.'.join(map(str, keys))}" if keys else str(self)
        while keys and keys not in self.lines:
            keys = keys[:-1]
        return f"{self.path}, line {self.lines.get(keys, 1)}"


def read_study(study: str | Mapping[str, Any]) -> StudyFile:
    """Read a study, which is given as a built-in name, a path, or a file's content."""
    if isinstance(study, str):
        return read_study_file(find_study(study))
    return StudyFile(None, *read_yaml(as_yaml(dict(study)), "The study"))


def read_extended_study(file: StudyFile) -> StudyFile | None:
    """Read the built-in study that a file names under `extends`, if it names one."""
    if EXTENDS not in file.content:
        return None
    name, built_in = str(file.content[EXTENDS]), built_in_studies()
    if name not in built_in:
        raise InputError(f"{file.where(EXTENDS)}: '{name}' is not a built-in study. {suggest(name, built_in)}")
    extended = read_study_file(built_in[name])
    if "variants" in extended.content:
        raise InputError(
            f"{file.where(EXTENDS)}: '{name}' has several variants, and so no one recipe to extend. "
            f"Copy the settings that you want from {extended}."
        )
    return extended


def as_yaml(value: Any) -> str:
    """Return Python values as the text that a user would type. Paths and numpy's values become plain ones."""

    def plain(other: Any) -> Any:
        if isinstance(other, os.PathLike):
            return os.fspath(other)
        if hasattr(other, "tolist"):
            return other.tolist()
        raise InputError(f"A study cannot hold {other!r}. Use text, numbers, lists and dicts, as in a study file.")

    return json.dumps(value, indent=1, default=plain, ensure_ascii=False)


def built_in_studies() -> dict[str, Path]:
    root = Path(__file__).parents[2]
    folder = root / ("studies" if (root / "pyproject.toml").exists() else "orch_studies")
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def find_study(study: str) -> Path:
    built_in = built_in_studies()
    if study in built_in:
        return built_in[study]
    if not Path(study).is_file():
        raise InputError(f"'{study}' is neither a study file nor a built-in study. {suggest(study, built_in)}")
    return Path(study)


def read_study_file(path: Path) -> StudyFile:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over the {MAX_FILE_BYTES // 2**10} KiB limit of a study file. Is it a data file?")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None
    # Text pasted from a web page has no-break spaces, which YAML takes for letters.
    content, lines = read_yaml(text.replace("\u00a0", " "), str(path))
    if not isinstance(content, dict):
        raise InputError(f"{path}, line 1: a study file holds keys and values, such as `datasets: [geo]`.")
    return StudyFile(path, content, lines)


def read_yaml(text: str, name: str) -> tuple[Any, dict[KeyPath, int]]:
    """Parse YAML, and return its content with the line of each key. `name` stands for the text in messages."""
    lines: dict[KeyPath, int] = {}
    try:
        # Composing does not expand aliases, so a file that multiplies them is refused before it grows.
        yaml = YAML(typ="safe", pure=True)
        yaml.max_depth = MAX_NESTING + 1
        root = yaml.compose(text)
        if root is None:
            return None, lines
        _note_lines(root, (), lines, name)
        return yaml.constructor.construct_document(root), lines
    except MaxDepthExceededError as error:
        raise InputError(f"{name}, line {error.problem_mark.line + 1}: nested over {MAX_NESTING} deep.") from None
    except MarkedYAMLError as error:
        raise InputError(_syntax_message(error, name)) from None
    except InputError:
        raise
    except (YAMLError, ValueError) as error:
        raise InputError(f"{name}: this is not valid YAML ({str(error).splitlines()[0]}).") from None


def _syntax_message(error: MarkedYAMLError, name: str) -> str:
    mark = error.problem_mark or error.context_mark
    opened = f" ({error.context}, line {error.context_mark.line + 1})" if error.context_mark else ""
    remedies = (remedy for character, remedy in _REMEDIES.items() if repr(character) in str(error.problem))
    remedy = next(remedies, "Check the indentation, brackets and quotes.")
    return f"{name}, line {mark.line + 1}: {error.problem}{opened}. {remedy}"


def _note_lines(node: Node, keys: KeyPath, lines: dict[KeyPath, int], name: str) -> None:
    """Add the line of each key under `node` to `lines`. Refuses repeated keys, and a study that is too large."""
    where = f"{name}, line {node.start_mark.line + 1}"
    if len(lines) > MAX_VALUES or len(keys) > MAX_NESTING:
        raise InputError(f"{where}: a study holds at most {MAX_VALUES} values, nested {MAX_NESTING} deep.")
    if isinstance(node, SequenceNode):
        for index, child in enumerate(node.value):
            lines[(*keys, index)] = child.start_mark.line + 1
            _note_lines(child, (*keys, index), lines, name)
    elif isinstance(node, MappingNode):
        for key, child in node.value:
            line = key.start_mark.line + 1
            if not key.tag.endswith((":str", ":merge")):
                raise InputError(f"{name}, line {line}: a key must be text. Put it in quotes.")
            if (*keys, key.value) in lines:
                first = lines[(*keys, key.value)]
                raise InputError(f"{name}, line {line}: '{key.value}' is already set on line {first}. Keep one.")
            lines[(*keys, key.value)] = line
            _note_lines(child, (*keys, key.value), lines, name)
