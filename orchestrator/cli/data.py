"""`orch data`: the public corpora, and the statistics and defects of any data set."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli.data_options import (
    SPLITS,
    id_options,
    load_plugins,
    own_data,
    plugin_option,
    reading_options,
    tool_options,
)
from semparse_core.base.errors import InputError, suggest
from semparse_core.corpora.catalogue import CORPORA

if TYPE_CHECKING:
    from semparse_core.data.examples import Dataset

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group()
def data() -> None:
    """List and fetch the corpora; check a data file."""


@data.command("list")
@plugin_option
@_json_option
def list_corpora(plugins: tuple[str, ...], as_json: bool) -> None:
    """List the corpora, with their sizes and training vocabularies."""
    from orchestrator.cli.data_tables import print_corpora
    from semparse_core.corpora.loading import load_corpus
    from semparse_core.data.inspection import vocabulary_sizes

    cache = _cache()
    rows = []
    failure = None
    for name in _all_corpora(plugins):
        corpus = CORPORA[name]
        row: dict[str, Any] = {"name": name, "description": corpus.description, "synthetic": corpus.synthetic}
        row |= dict.fromkeys(["train", "dev", "test", "question_vocabulary", "form_vocabulary"])
        rows.append(row)
        # After one failed download, waiting for each of the others to fail would help nobody.
        if failure and not all((cache / file.path).exists() for file in corpus.files.values()):
            continue
        try:
            dataset = load_corpus(name, cache)
        except InputError as error:
            failure = error
            continue
        row |= {part: len(table) for part, table in dataset.parts().items()}
        row["question_vocabulary"], row["form_vocabulary"] = vocabulary_sizes(dataset.train)
    if as_json:
        click.echo(json.dumps(rows))
    else:
        print_corpora(rows)
    if failure:
        click.echo(f"Some sizes are missing. {failure}", err=True)


@data.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@plugin_option
def fetch(names: tuple[str, ...], plugins: tuple[str, ...]) -> None:
    """Download corpora (by default all) into the cache, and print the files' paths."""
    from semparse_core.corpora import download

    known = _all_corpora(plugins)
    for name in names:
        if name not in known:
            raise InputError(f"There is no data set called {name!r}. {suggest(name, CORPORA)}")
        if not CORPORA[name].files:
            click.echo(f"{name} has no files to download.", err=True)
    for name in names or known:
        for file in CORPORA[name].files.values():
            click.echo(download.fetch(file, _cache()))


@data.command()
@click.argument("source", metavar="NAME_OR_FILE")
@click.option("--dev", metavar="FILE", help="A dev file to compare with the training file.")
@click.option("--test", metavar="FILE", help="A test file to compare with the training file.")
@click.option("--split", type=SPLITS, help="Divide the file as a study would, and check the parts.")
@click.option(
    "--database", metavar="FILE|URL", help="The database, or a folder of SQLite files, for trying the gold queries."
)
@tool_options
@id_options
@reading_options
@_json_option
def check(source: str, as_json: bool, **options: Any) -> None:
    """Report a data set's counts, lengths, vocabulary, defects and overlap with train."""
    from orchestrator.cli.data_tables import print_report, with_progress
    from orchestrator.report.reading import as_read
    from semparse_core.data.inspection import inspect_dataset
    from semparse_core.evaluation.gold_check import check_gold
    from semparse_core.tools.gold_check import checked_tools

    dataset = _load(source, options)
    if options["tools"]:
        checked_tools(options["tools"], dataset)
    report = inspect_dataset(dataset, with_progress)
    gold = check_gold(dataset, options["database"]) if options["database"] else None
    if as_json:
        click.echo(json.dumps(asdict(report) | ({"database": asdict(gold)} if gold else {})))
    else:
        click.echo(as_read(dataset, is_stated=source in CORPORA or options["language"] is not None) + "\n")
        print_report(report)
        if gold:
            click.echo(f"\n{gold}")


def _load(source: str, options: dict[str, Any]) -> "Dataset":
    from semparse_core.corpora.loading import load_corpus
    from semparse_core.data.own_data import load_own_data

    load_plugins(options["plugins"])
    if source in CORPORA:
        if any(value for option, value in options.items() if option != "plugins"):
            raise InputError(
                f"{source} is a built-in data set and takes no file options. For a file, write ./{source}."
            )
        return load_corpus(source, _cache())
    if source.isidentifier() and len(source) < 100 and not Path(source).exists():
        raise InputError(f"There is no file or data set called {source!r}. {suggest(source, CORPORA)}")
    return load_own_data(own_data("checked", source, **options))


def _all_corpora(plugins: tuple[str, ...]) -> list[str]:
    """Return the names of the built-in corpora, and of those that these plug-ins or the installed ones add."""
    from semparse_core.base.plugins import load_installed_plugins

    load_installed_plugins()
    load_plugins(plugins)
    return list(CORPORA)


def _cache() -> Path:
    from orchestrator.workspace import Workspace

    return Workspace.from_environment().data_cache
