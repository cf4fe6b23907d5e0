"""`orch parse`, `orch evaluate` and `orch export`. None starts Ray."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

import orchestrator
from orchestrator.cli.completion import complete_model
from orchestrator.cli.data_options import data_options, examples_in, plugin_option, question_options, questions_in
from orchestrator.cli.output_files import require_replaceable, write_output
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError

if TYPE_CHECKING:
    from semparse_core import SemanticParser
    from semparse_core.data.examples import Example
    from semparse_core.logic.answer import Database

_Command = TypeVar("_Command", bound=Callable[..., Any])

_database_option = click.option(
    "--database",
    metavar="FILE|URL|FOLDER|geo",
    help="A file, a URL, a folder of SQLite files, or GeoQuery's facts.  [default: the model's own]",
)


def _predictions_option(meaning: str) -> Callable[[_Command], _Command]:
    path = click.Path(dir_okay=False, path_type=Path)
    formats = "or for Spider's scorer as .sql, and for BIRD's as .json."
    return click.option("--predictions", "predictions_file", type=path, metavar="FILE", help=f"{meaning}; {formats}")


@click.command()
@click.argument("model", shell_complete=complete_model)
@click.argument("questions", nargs=-1)
@click.option(
    "--file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Parse the questions of a data file, each with its context and database. Any forms in it are ignored.",
)
@question_options
@_predictions_option("Save the forms instead of printing them, as .txt")
@click.option(
    "--n-best",
    type=click.IntRange(1, 256),
    metavar="N",
    help="Print N candidates for each question, with their scores.",
)
@click.option("--anonymised", is_flag=True, help="The questions are anonymised and stemmed already.")
@click.option("--context", metavar="TEXT", help="For every question, where the model was trained with a context.")
@click.option("--answer", is_flag=True, help="Run each form, and print its answer in its place.")
@_database_option
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Leave out candidates less likely than P to be right.",
)
@plugin_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object a line.")
def parse(
    model: str,
    questions: tuple[str, ...],
    file: Path | None,
    predictions_file: Path | None,
    n_best: int | None,
    anonymised: bool,
    context: str | None,
    answer: bool,
    database: str | None,
    min_confidence: float | None,
    plugins: tuple[str, ...],
    as_json: bool,
    **columns: str | None,
) -> None:
    """Parse QUESTIONS, or those of --file, or else the lines of standard input, printing one form a line.

    MODEL is a checkpoint folder, STUDY/DATASET or an MLflow URI.
    """
    from semparse_core.data.examples import Example
    from semparse_core.parsing.replies import check_min_confidence, format_reply, reply_to

    _check_sources(questions, file, context, columns)
    if predictions_file:
        _check_forms_file(predictions_file, prints_more=bool(n_best or answer or as_json))
    parser = _load(model, plugins, database)
    answering = _answering_database(model, parser, database) if answer else None
    check_min_confidence(parser, min_confidence)
    batches: Iterable[list[Example]]
    if file:
        batches = [questions_in(file, _folder_of(parser) is not None, **columns)]
    else:
        batches = (list(map(Example, texts)) for texts in ([list(questions)] if questions else _batches_from_stdin()))
    parsed, best_forms = [], []
    names_context = context is not None or columns["context_column"]  # otherwise only a chat has one
    for batch in batches:
        contexts = [context or example.context or "" for example in batch]
        parses = parser.parse(
            [example.question for example in batch],
            n_best=n_best or 1,
            anonymised=anonymised,
            contexts=contexts if names_context or (parser.has_context and any(contexts)) else None,
            databases=[str(example.database) for example in batch] if file and batch[0].database else None,
        )
        for example, candidates in zip(batch, parses, strict=True):
            its_database = answering and answering.named(example.database)
            reply = reply_to(example.question, candidates, min_confidence, its_database)
            if predictions_file:
                parsed.append(example)
                best_forms.append(reply["candidates"][0]["logical_form"] if reply["candidates"] else "")
                continue
            text, messages = format_reply(reply, as_json, bool(n_best))
            for message in messages:
                click.echo(message, err=True)
            click.echo(text)
    if predictions_file:
        _save_forms(best_forms, parsed, predictions_file)


@click.command()
@click.argument("model", shell_complete=complete_model)
@click.argument("file", type=click.Path(path_type=Path))
@data_options
@click.option("--metric", "metrics", multiple=True, metavar="NAME", help="Score this too. Repeatable.")
@click.option(
    "--anonymised/--raw",
    default=None,
    help="Whether FILE is anonymised and stemmed already.  [default: if it has more markers than names]",
)
@_database_option
@click.option(
    "--show", type=click.IntRange(min=0), default=10, show_default=True, metavar="N", help="Show N wrong examples."
)
@click.option(
    "--min-confidence",
    type=click.FloatRange(0, 1),
    metavar="P",
    help="Decline the questions whose confidence is below P, as `orch parse` would.",
)
@_predictions_option("Save every prediction, as .csv, .parquet or .txt")
@click.option("--all-seeds", is_flag=True, help="Score each final seed of STUDY/DATASET, with a mean and an interval.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with accuracies as fractions.")
def evaluate(
    model: str,
    file: Path,
    metrics: tuple[str, ...],
    anonymised: bool | None,
    database: str | None,
    show: int,
    min_confidence: float | None,
    predictions_file: Path | None,
    all_seeds: bool,
    plugins: tuple[str, ...],
    as_json: bool,
    **reading: Any,
) -> None:
    """Score MODEL on a data FILE, or on a built-in data set by its name.

    MODEL is a checkpoint folder, STUDY/DATASET or an MLflow URI.
    """
    from orchestrator.api.evaluation import EvaluationRequest, load_with_shapes, score_model, score_seeds
    from orchestrator.api.predictions import check_predictions_file, predictions_content
    from orchestrator.cli.evaluation_output import print_evaluation
    from semparse_core.evaluation.metrics import needs_database
    from semparse_core.parsing.replies import check_min_confidence
    from semparse_core.transforms.markers import as_anonymised, look_anonymised

    if all_seeds and predictions_file:
        raise InputError("--predictions saves one model's. Leave out --all-seeds.")
    if predictions_file:
        check_predictions_file(predictions_file)
        require_replaceable(predictions_file)
    workspace, database_file = Workspace.from_environment(), _database_path(database)
    parser, shape_counts = load_with_shapes(workspace, model, plugins, database_file)
    check_min_confidence(parser, min_confidence)
    if database or parser.database:
        metrics = ("answer_accuracy", *metrics)
    parser.check_context(reading["context_column"] is not None)
    folder = _folder_of(parser) or database
    reading["language"] = reading["language"] or parser.language
    examples, language = examples_in(file, plugins, needs_database(metrics), folder, **reading)
    if anonymised or (anonymised is None and look_anonymised(examples, parser.pipeline)):
        examples = as_anonymised(examples)
    elif anonymised is False:
        examples = [replace(example, entities=None) for example in examples]
    answering = _answering_database(model, parser, database) if folder or needs_database(metrics) else None
    request = EvaluationRequest(examples, language, metrics, answering, min_confidence)
    if all_seeds:
        evaluation = score_seeds(workspace, model, database_file, request)
    else:
        evaluation = score_model(parser, shape_counts, request)
    print_evaluation(evaluation, show, as_json)
    if predictions_file:
        content = predictions_content(evaluation.replies, examples, predictions_file)
        write_output(content, predictions_file)
        click.echo(f"Saved {predictions_file}.", err=True)


@click.command()
@click.argument("model", shell_complete=complete_model)
@click.argument("folder", type=click.Path(path_type=Path))
@plugin_option
def export(model: str, folder: Path, plugins: tuple[str, ...]) -> None:
    """Write MODEL as a FOLDER that parses without orch, Ray, Optuna or MLflow.

    MODEL is a checkpoint folder, STUDY/DATASET or an MLflow URI.
    """
    from orchestrator.api.model_export import export_model

    export_model(Workspace.from_environment(), model, folder, plugins)
    click.echo(folder)
    click.echo("In that folder: pip install -r requirements.txt, then python parse.py 'A question'", err=True)


def _check_sources(
    questions: tuple[str, ...], file: Path | None, context: str | None, columns: dict[str, str | None]
) -> None:
    """Raise InputError unless it is clear where the questions and their contexts come from."""
    if file and questions:
        raise InputError("Give either QUESTIONS or --file, not both.")
    if not file and (named := next((name for name, column in columns.items() if column), None)):
        raise InputError(f"--{named.replace('_', '-')} names a column of a data file. Give that with --file.")
    if context is not None and columns["context_column"]:
        raise InputError("Give either --context or --context-column, not both.")


def _check_forms_file(path: Path, prints_more: bool) -> None:
    from orchestrator.api.predictions import check_forms_file

    if prints_more:
        raise InputError("--predictions saves only each best form. Leave out --n-best, --answer and --json.")
    check_forms_file(path)
    require_replaceable(path)


def _save_forms(forms: list[str], examples: "list[Example]", path: Path) -> None:
    from orchestrator.api.predictions import forms_content

    write_output(forms_content(forms, examples, path), path)
    click.echo(f"Saved {path}. Of {len(forms):,} questions, {forms.count(''):,} got no form.", err=True)


def _folder_of(parser: "SemanticParser") -> str | None:
    """Return the parser's folder of databases, if it has one."""
    from semparse_core.sql.folder import SqlFolder

    return str(parser.database.source) if isinstance(parser.database, SqlFolder) else None


def _load(model: str, plugins: tuple[str, ...], database: str | None) -> "SemanticParser":
    return orchestrator.load_parser(model, plugins=plugins, database=_database_path(database))


def _database_path(database: str | None) -> str | None:
    """Return what `--database` says, unless that is a corpus's name and so no path."""
    from semparse_core.corpora.catalogue import has_public_database

    return None if database and has_public_database(database) else database


def _answering_database(model: str, parser: "SemanticParser", named: str | None) -> "Database":
    from orchestrator.api.databases import database_of

    return database_of(Workspace.from_environment(), model, parser, named)


def _batches_from_stdin() -> Iterator[list[str]]:
    """Yield each question as it is typed at a terminal, or all the piped ones as one batch."""
    if sys.stdin.isatty():
        click.echo("Type a question; Ctrl-D ends.\n> ", err=True, nl=False)
        for line in sys.stdin:
            yield [line.strip()]
            click.echo("> ", err=True, nl=False)
        return
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        number = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"Standard input, line {number}: this is not UTF-8 text. Save it as UTF-8.") from None
    yield [line.strip() for line in io.StringIO(text, newline=None)]
