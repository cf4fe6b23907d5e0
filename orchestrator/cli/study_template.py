"""Lays out the study file that `orch study init` writes, with a comment on each choice."""

import json

from orchestrator.study.migrations import STUDY_FILE_VERSION
from orchestrator.study.recipe import Choice, Recipe, Section
from semparse_core.data.own_data_config import OwnData

_COMMENTS = {
    "name": "the data set's name in results",
    "file": "paths are relative to this file",
    "train": "paths are relative to this file",
    "language": "how forms are read: sexpr, sql, postgres, mysql, duckdb, prolog, funql, top, json, cogs or tokens",
    "database": "the parser looks up the values in each question here",
    "tools": "every call must fit these",
    "decline": "lines that no tool fits, which are trained on as examples that get no call",
    "split": "how test differs from train: by question, query template, database, length or compound",
}


def study_text(dataset: OwnData, plugins: list[str], recipe: Recipe, is_sqlite: bool) -> str:
    fields = dataset.model_dump(exclude_defaults=True)
    entry = [_line(key, Choice(value, _COMMENTS.get(key, ""))) for key, value in fields.items()]
    if dataset.file and not dataset.ids:
        entry.append("# split_seed: 0  # another seed gives another split")
    if is_sqlite and not recipe.data.has_many_databases:
        entry.append("# skip_columns: [TABLE.COLUMN]  # these columns are never looked up, copied or returned")
    lines = [
        "# Check this file with `orch study check FILE`, and run it with `orch study run FILE`.",
        "# After you add examples, run it again with --update.",
        _line(
            "version",
            Choice(STUDY_FILE_VERSION, "the format of this file, which fixes the meaning of what it leaves out"),
        ),
        _line("description", Choice(f"A parser for {dataset.name}")),
        *([_line("plugins", Choice(plugins))] if plugins else []),
        "\ndatasets:\n  - " + "\n    ".join(entry) + "\n",
    ]
    for name, section in recipe.sections().items():
        lines += _section(f"{name}:", section)
        if name == "search":
            lines += (
                f"  {line}"
                for line in _section(
                    "space:  # the settings to search, each a list of choices or a range {min, max}", recipe.space()
                )
            )
    lines += _section("\nprofiles:  # overrides for each kind of hardware", recipe.profiles())
    return "\n".join(lines) + "\n"


def _section(heading: str, section: Section) -> list[str]:
    return [heading, *(f"  {_line(key, choice)}" for key, choice in section.items())]


def _line(key: str, choice: Choice) -> str:
    return f"{key}: {_value(choice.value)}" + (f"  # {choice.why}" if choice.why else "")


def _value(value: object) -> str:
    """Write a value as YAML. JSON serves, once the characters that YAML counts as unprintable are escaped."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_value(inner)}" for key, inner in value.items()) + "}"
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in quoted)
