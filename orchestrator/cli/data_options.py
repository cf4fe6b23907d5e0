"""Options for the commands that read a data file."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from semparse_core.base.errors import InputError

if TYPE_CHECKING:
    from semparse_core.data.examples import Example
    from semparse_core.data.own_data_config import OwnData

_Command = TypeVar("_Command", bound=Callable[..., Any])

SPLITS = click.Choice(["question", "query", "database", "length", "compound"])


_ROLES = {
    "question": "The questions' column, by name or position, if not `question`.",
    "form": "The forms' column, by name or position, if not `logical_form`.",
    "context": "A column that the model gets as a second input, such as a schema.",
    "slice": "A column of categories, by which accuracy is also given.",
    "database": "With a folder of databases, the column that names each question's, if not `db_id`.",
}


def reading_options(command: _Command) -> _Command:
    """Add the options `--language`, `--plugin`, and `--question-column` and its like."""
    command = plugin_option(command)
    languages = "sexpr, sql, postgres, mysql, duckdb, prolog, funql, top, json, cogs or tokens.  [default: proposed]"
    command = click.option("--language", metavar="NAME", help=languages)(command)
    for role, meaning in reversed(_ROLES.items()):
        command = click.option(f"--{role}-column", metavar="NAME", help=meaning)(command)
    return command


def question_options(command: _Command) -> _Command:
    """Add the options that name the columns of a file whose forms are not read."""
    for role in ("database", "context", "question"):
        command = click.option(f"--{role}-column", metavar="NAME", help=_ROLES[role])(command)
    return command


def id_options(command: _Command) -> _Command:
    """Add the options that divide a file by lists of ids."""
    lists = 'A JSON file that divides the examples by their ids, as in {"train": [0, 2], "test": [1]}.'
    column = "The ids' column. Without it, an id is an example's number, from 0."
    command = click.option("--id-column", metavar="NAME", help=column)(command)
    return click.option("--ids", metavar="FILE", help=lists)(command)


def tool_options(command: _Command) -> _Command:
    """Add the options for forms that are tool calls."""
    tools = "A JSON file of tools in OpenAI's format, which every call must fit.  [default: learned from the forms]"
    decline = "A file of unlabelled lines that no tool fits, to train on as examples that get no call."
    command = click.option("--decline", metavar="FILE", help=decline)(command)
    return click.option("--tools", metavar="FILE", help=tools)(command)


def plugin_option(command: _Command) -> _Command:
    meaning = "A plug-in's file or module, such as one that adds a corpus, metric or language. Repeatable."
    return click.option("--plugin", "plugins", multiple=True, metavar="FILE.py", help=meaning)(command)


def data_options(command: _Command) -> _Command:
    """Add the reading options, with `--split` and `--part`."""
    split = click.option("--split", type=SPLITS, help="Read one part of this split of a text2sql-data file.")
    part = click.option(
        "--part",
        type=click.Choice(["train", "dev", "test"]),
        help="The part of --split, or of a built-in data set.  [default: test]",
    )
    return reading_options(split(part(command)))


def examples_in(
    path: Path, plugins: tuple[str, ...], with_entities: bool = False, database: str | None = None, **options: Any
) -> "tuple[list[Example], str]":
    """Read the examples that a path and the data options name, and return them with their language.

    `path` may also be the name of a corpus.
    """
    from semparse_core.corpora.catalogue import CORPORA
    from semparse_core.data.database_locations import is_url
    from semparse_core.data.own_data import read_examples
    from semparse_core.data.own_data_config import USUAL_DATABASE_COLUMN
    from semparse_core.data.readers import Columns

    load_plugins(plugins)
    _require_language(options["language"])
    if str(path) in CORPORA and not path.exists():
        return _corpus_part(str(path), options["part"] or "test", with_entities)
    if database and not is_url(database) and Path(database).expanduser().is_dir():
        options["database_column"] = options["database_column"] or USUAL_DATABASE_COLUMN
    return read_examples(
        path, Columns(*(options.pop(f"{role}_column") for role in _ROLES)), database=database, **options
    )


def questions_in(path: Path, has_many_databases: bool, **columns: str | None) -> "list[Example]":
    """Read the questions of a file, by the options of `question_options`. It need not have any forms."""
    from semparse_core.data.own_data import read_questions
    from semparse_core.data.own_data_config import USUAL_DATABASE_COLUMN
    from semparse_core.data.readers import Columns

    if columns["database_column"] and not has_many_databases:
        raise InputError("Each question has its own database, so name their folder with --database.")
    database = columns["database_column"] or (USUAL_DATABASE_COLUMN if has_many_databases else None)
    return read_questions(
        path, Columns(columns["question_column"], context=columns["context_column"], database=database)
    )


def _corpus_part(name: str, part: str, with_entities: bool) -> "tuple[list[Example], str]":
    """Return one part of a corpus, and its language. `with_entities` adds what its markers stand for."""
    from orchestrator.workspace import Workspace
    from semparse_core.corpora.loading import load_corpus

    dataset = load_corpus(name, Workspace.from_environment().data_cache, with_entities)
    examples = dataset.parts()[part]
    if not examples:
        raise InputError(f"{name} has no {part} part. Choose another with --part.")
    return examples, dataset.language


def own_data(name: str, path: str, plugins: tuple[str, ...], **options: Any) -> "OwnData":
    """Return the data set that a file and the options `dev`, `test`, `split` and the columns describe."""
    from semparse_core.data.own_data_config import OwnData

    load_plugins(plugins)
    _require_language(options["language"])
    given = {key: value for key, value in options.items() if value is not None}
    if "" in (path, *given.values()):
        raise InputError("A file or column name is empty. Check the command's arguments.")
    for text in (path, *given.values()):
        if any("\ud800" <= character <= "\udfff" for character in text):
            raise InputError(f"The name {text!a} is not valid text. Use a UTF-8 locale, or rename it.")
    if "ids" in given and given.keys() & {"dev", "test"}:
        raise InputError("--ids divides a single file, so it cannot go with --dev or --test.")
    if "id_column" in given and "ids" not in given:
        raise InputError("--id-column goes with --ids. Name the file that lists each part's ids.")
    if ("database_column" in given or given.get("split") == "database") and "database" not in given:
        raise InputError("Each question has its own database, so name their folder with --database.")
    is_divided = "ids" in given or ("split" in given and given.keys().isdisjoint(("dev", "test")))
    return OwnData.model_validate({"name": name, "file" if is_divided else "train": path, **given})


def load_plugins(plugins: tuple[str, ...]) -> None:
    from semparse_core.base.plugins import load_plugin

    for plugin in plugins:
        load_plugin(plugin, Path.cwd())


def _require_language(language: str | None) -> None:
    from semparse_core.logic.languages import LANGUAGES

    if language is not None and language not in LANGUAGES:
        raise InputError(f"--language: {LANGUAGES.unknown(language)}")
