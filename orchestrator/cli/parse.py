"""`orch parse`, `orch evaluate` and `orch export`. None starts Ray."""

import io
import json
import math
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import orchestrator
from orchestrator.cli.completion import complete_model
from orchestrator.cli.data_options import data_options, examples_in, plugin_option
from orchestrator.cli.score import print_scores
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError

if TYPE_CHECKING:
    from semparse_core import Candidate
    from semparse_core.answers import Database

_database_option = click.option(
    "--database",
    metavar="FILE|geo",
    help="What answers the forms: a SQLite file, or GeoQuery's facts.  [default: that of the model's data set]",
)


@click.command()
@click.argument("model", shell_complete=complete_model)
@click.argument("questions", nargs=-1)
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
    n_best: int | None,
    anonymised: bool,
    context: str | None,
    answer: bool,
    database: str | None,
    min_confidence: float | None,
    plugins: tuple[str, ...],
    as_json: bool,
) -> None:
    """Parse QUESTIONS, or else the lines of standard input, printing one form a line.

    MODEL is a checkpoint folder, STUDY/DATASET or an MLflow URI.
    """
    from semparse_core.data.readers.source import printable

    parser = orchestrator.load_parser(model, plugins=plugins)
    answering = _database(model, database, parser.language) if answer or database else None
    if min_confidence is not None and not parser.is_calibrated:
        raise InputError(
            f"{model} has no confidences, which are learned on dev. Train it again, with dev or with search.folds."
        )
    for batch in [list(questions)] if questions else _typed_or_piped():
        contexts = None if context is None else [context] * len(batch)
        parses = parser.parse(batch, n_best=n_best or 1, anonymised=anonymised, contexts=contexts)
        for question, found in zip(batch, parses, strict=True):
            trusted = (one for one in found if (one.confidence or 0) >= (min_confidence or 0))
            listed = [_described(one, answering if answer else None) for one in trusted]
            if as_json:
                click.echo(_json_line({"question": question, "candidates": listed}))
            elif n_best:
                rows = (
                    [f"{one['score']:.4f}", printable(one["logical_form"]), *([_answer_line(one)] if answer else [])]
                    for one in listed
                )
                click.echo("".join("\t".join(row) + "\n" for row in rows))
            else:
                click.echo(
                    (_answer_line(listed[0]) if answer else printable(listed[0]["logical_form"])) if listed else ""
                )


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
@click.option("--all-seeds", is_flag=True, help="Score each final seed of STUDY/DATASET, with a mean and an interval.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with accuracies as fractions.")
def evaluate(
    model: str,
    file: Path,
    metrics: tuple[str, ...],
    anonymised: bool | None,
    database: str | None,
    all_seeds: bool,
    plugins: tuple[str, ...],
    as_json: bool,
    **reading: Any,
) -> None:
    """Score MODEL on a data FILE, or on a built-in data set by its name.

    MODEL is a checkpoint folder, STUDY/DATASET or an MLflow URI.
    """
    from semparse_core.evaluation.metrics import needs_database
    from semparse_core.runs.scoring import score_examples

    parser = orchestrator.load_parser(model, plugins=plugins)
    parser.check_context(reading["context_column"] is not None)
    examples, language = examples_in(
        file, plugins, needs_database(metrics), **{**reading, "language": reading["language"] or parser.language}
    )
    answering = _database(model, database, language) if database or needs_database(metrics) else None
    if all_seeds:
        from orchestrator.api.evaluation import score_seeds

        scores = score_seeds(Workspace.from_environment(), model, examples, language, answering, anonymised, metrics)
    else:
        _, scores = score_examples(parser.in_language(language), examples, anonymised, metrics, answering)
    print_scores(scores, language, as_json)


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


def _database(model: str, named: str | None, language: str) -> "Database":
    from orchestrator.api.databases import database_of, named_database

    workspace = Workspace.from_environment()
    return named_database(workspace, named, language) if named else database_of(workspace, model, language)


def _json_line(record: dict[str, Any]) -> str:
    """`json` escapes only the first 32 control characters, and a terminal obeys others too."""
    line = json.dumps(record, ensure_ascii=False)
    return "".join(one if one.isprintable() else json.dumps(one)[1:-1] for one in line)


def _described(candidate: "Candidate", answering: "Database | None") -> dict[str, Any]:
    from semparse_core.answers import NoAnswer

    described: dict[str, Any] = {"logical_form": candidate.form, "score": candidate.score}
    if candidate.confidence is not None:
        described["confidence"] = candidate.confidence
    if answering:
        try:
            described["answer"] = [list(map(_plain_value, row)) for row in answering.run(candidate.form).rows]
        except NoAnswer as error:
            described |= {"answer": None, "error": str(error)}
    return described


def _plain_value(value: Any) -> Any:
    """As JSON can hold it."""
    if isinstance(value, float):
        return int(value) if value.is_integer() else value if math.isfinite(value) else str(value)
    return value.hex() if isinstance(value, bytes) else value


def _answer_line(described: dict[str, Any]) -> str:
    from semparse_core.data.readers.source import printable

    if described["answer"] is None:
        click.echo(printable(f"No answer to {described['logical_form']}: {described['error']}."), err=True)
    rows = (", ".join("NULL" if value is None else str(value) for value in row) for row in described["answer"] or ())
    return printable("; ".join(rows))


def _typed_or_piped() -> Iterator[list[str]]:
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
