"""Divides one file's examples by lists of their ids, as many benchmarks publish their splits."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import get_args

from semparse_core.base.errors import InputError
from semparse_core.data.examples import Dataset, Example
from semparse_core.data.file_sets import PART_NAMES
from semparse_core.data.own_data_config import Part
from semparse_core.data.readers.source import Fault, decode, excerpt, read_bytes, reading
from semparse_core.data.words import clean_text

Listed = tuple[Path, str, str]  # the file, the place in it, and an id

_HEADERS = ("id", "ids", "index")


def divided_by_ids(examples: list[Example], ids: str | Mapping[Part, str]) -> Dataset:
    """Divide examples by the lists in one JSON file, or in a file for each part.

    Without a column of ids, an example's id is its number, from 0. An example that no list has is left out.
    """
    if examples[0].id is not None:
        by_id = {str(example.id): replace(example, id=None) for example in examples}
        remedy = "Remove it, or put the header `id` below any title."
    else:
        by_id = {str(row): example for row, example in enumerate(examples)}
        remedy = f"Without `id_column`, the ids are the examples' numbers, 0 to {len(examples) - 1}."
    if len(by_id) < len(examples):
        [(repeated, _)] = Counter(example.id for example in examples).most_common(1)
        raise InputError(f"Several examples have the id {excerpt(str(repeated))}. Give each its own.")

    lists = _in_one_file(Path(ids)) if isinstance(ids, str) else {part: _in_file(Path(ids[part])) for part in ids}
    parts: dict[Part, list[Example]] = {part: [] for part in get_args(Part)}
    part_of: dict[str, Part] = {}
    for part, listed in lists.items():
        for path, place, id_ in listed:
            with reading(path):
                if id_ not in by_id:
                    raise Fault(f"no example has the id {excerpt(id_)}. {remedy}", place)
                if id_ in part_of and part_of[id_] != part:
                    raise Fault(f"the id {excerpt(id_)} is in {part_of[id_]} too. Keep it in one part.", place)
            if id_ not in part_of:
                parts[part].append(by_id[id_])
            part_of[id_] = part
    if not parts["train"]:
        training_list = ids if isinstance(ids, str) else ids["train"]
        raise InputError(f"{training_list}: it lists no training example. Add their ids.")
    return Dataset(parts["train"], parts["dev"], parts["test"])


def _in_file(path: Path) -> list[Listed]:
    """Read one part's ids: a JSON list, or an id on each line. Under a header, that is the line's first cell."""
    with reading(path):
        text = decode(read_bytes(path))
        if text.lstrip().startswith("["):
            return list(_items(path, "the list", _json(text)))
    lines = text.split("\n")
    first_cells = [clean_text(re.split("[,;\t]", line)[0]).strip('"') for line in lines]
    header = next((row for row, cell in enumerate(first_cells) if cell.casefold() in _HEADERS), None)
    # Without a header, a line of several cells may be several ids, and must not pass for its first.
    ids = [clean_text(line).strip(",;").strip('"') for line in lines] if header is None else first_cells
    return [(path, f"line {row + 1}", id_) for row, id_ in enumerate(ids) if id_ and (header is None or row > header)]


def _in_one_file(path: Path) -> dict[Part, list[Listed]]:
    """Read every part's ids from a JSON object, whose keys start with the parts' names, as `trainIdxs` does."""
    with reading(path):
        content = _json(decode(read_bytes(path)))
        lists: dict[Part, list[Listed]] = {}
        for key, value in content.items() if isinstance(content, dict) else ():
            part = next((part for part, names in PART_NAMES.items() if re.match(names, key, re.IGNORECASE)), None)
            if part in lists:
                raise Fault(f"it has two lists for {part}. Keep one.")
            if part and isinstance(value, list):
                lists[part] = list(_items(path, key, value))
        if "train" not in lists:
            raise Fault('it has no list called `train`. Write {"train": [...], "test": [...]}.')
    return lists


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        place = f"line {error.lineno}" if isinstance(error, json.JSONDecodeError) else None
        raise Fault(
            "it is not JSON. Correct it, or give a file for each part with an id on each line.", place
        ) from None


def _items(path: Path, name: str, values: object) -> Iterator[Listed]:
    for number, value in enumerate(values if isinstance(values, list) else (), 1):
        yield path, f"item {number} of {name}", clean_text(str(value))
