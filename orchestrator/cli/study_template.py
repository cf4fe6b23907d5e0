"""The study file that `orch study init` writes."""

import json

from orchestrator.study.recipe import Choice, Recipe, Section
from semparse_core.data.own_data_config import OwnData

_COMMENTS = {
    "name": "names this data set in results",
    "file": "paths are relative to this file",
    "train": "paths are relative to this file",
    "language": "how forms are read and compared: sexpr, sql, prolog, funql, top, cogs or tokens",
    "database": "a question's values are looked up here, each time that it is asked",
    "split": "what is new in test: the question, the query's template, the database, its length, or a compound in it",
}


def study_text(dataset: OwnData, plugins: list[str], recipe: Recipe, has_pretrained_extra: bool) -> str:
    own = dataset.model_dump(exclude_defaults=True)
    entry = [_line(key, Choice(value, _COMMENTS.get(key, ""))) for key, value in own.items()]
    if dataset.file and not dataset.ids:
        entry.append("# split_seed: 0  # another seed gives another split")
    if dataset.database and not recipe.data.has_many_databases:
        entry.append("# skip_columns: [TABLE.COLUMN]  # they are never looked up, copied or returned")
    lines = [
        "# Check this file with `orch study check FILE`, and run it with `orch study run FILE`.",
        "# When the examples have grown, add --update.",
        _line("description", Choice(f"A parser for {dataset.name}")),
        *([_line("plugins", Choice(plugins))] if plugins else []),
        "\ndatasets:\n  - " + "\n    ".join(entry) + "\n",
    ]
    for name, section in recipe.sections().items():
        lines += _section(f"{name}:", section)
        if name == "search":
            lines += (f"  {line}" for line in _section("space:  # lists of choices, or {min, max}", recipe.space()))
    lines += _section("\nprofiles:  # overrides by dotted key; the hardware picks cpu or gpu", recipe.profiles())
    if has_pretrained_extra:
        variants = {"from_scratch": Choice({}), "pretrained": Choice(recipe.pretrained_variant())}
        lines.append("\n# A frozen pretrained encoder knows more wordings, and is a download of 90 MB. To compare it:")
        lines += (f"# {line}" for line in _section("variants:", variants))
    return "\n".join(lines) + "\n"


def _section(heading: str, section: Section) -> list[str]:
    return [heading, *(f"  {_line(key, choice)}" for key, choice in section.items())]


def _line(key: str, choice: Choice) -> str:
    return f"{key}: {_value(choice.value)}" + (f"  # {choice.why}" if choice.why else "")


def _value(value: object) -> str:
    """JSON is YAML too, once what YAML counts as unprintable is escaped."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_value(inner)}" for key, inner in value.items()) + "}"
    quoted = json.dumps(value, ensure_ascii=False)
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in quoted)
