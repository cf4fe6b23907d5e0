"""The commands `orch study report`, `orch study compare` and `orch study export`."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

import orchestrator
from orchestrator.cli.completion import complete_name, name_argument
from orchestrator.cli.output_files import write_output
from orchestrator.report.table_names import FORMAT_NAMES, TABLE_NAMES
from orchestrator.workspace import Workspace

_Command = TypeVar("_Command", bound=Callable[..., Any])
_FILE = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


def _report_options(command: _Command) -> _Command:
    """Add the options that `report` and `compare` share."""
    kind = click.option(
        "--format",
        "kind",
        type=click.Choice(FORMAT_NAMES),
        help="The format.  [default: html; with --table, markdown, or latex for the grid alone]",
    )
    tables = click.option(
        "--table",
        "tables",
        type=click.Choice(TABLE_NAMES),
        multiple=True,
        help="Write only this table (not in html). Repeat it for more.  [default: all; for csv, results]",
    )
    output = click.option(
        "--output",
        "-o",
        type=_FILE,
        help="The file to write.  [default: a page in the workspace; other formats are printed]",
    )
    figures = click.option(
        "--figures",
        type=click.Path(file_okay=False, path_type=Path),
        metavar="FOLDER",
        help="Also write each plot there as a PDF, with its data as CSV.",
    )
    return kind(tables(output(figures(command))))


@click.command()
@name_argument
@_report_options
def report(name: str, kind: str | None, tables: tuple[str, ...], output: Path | None, figures: Path | None) -> None:
    """Write a study's results beside the published ones, with intervals, plots and errors."""
    from orchestrator.api.reports import make_report
    from orchestrator.report.paper import paper_tables
    from orchestrator.report.rendering import print_tables

    workspace = Workspace.from_environment()
    kind = kind or _default_format(tables)
    rendered = make_report(workspace, name, kind, tables)
    _write(rendered.text.encode(), output or _default_output(workspace, name, kind))
    if kind == "html" and rendered.made_here and str(output) != "-":
        print_tables(paper_tables(orchestrator.open_study(name).status().searches))
    _write_figures(workspace, [name], figures)
    if problem := rendered.log_to_mlflow():
        click.echo(f"Warning: the page is not in MLflow. {problem}", err=True)


@click.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=complete_name)
@_report_options
def compare(
    names: tuple[str, ...], kind: str | None, tables: tuple[str, ...], output: Path | None, figures: Path | None
) -> None:
    """Put studies in one report, with paired tests where they share their test examples."""
    from orchestrator.api.reports import make_comparison
    from orchestrator.report.rendering import print_tables

    workspace = Workspace.from_environment()
    kind = kind or _default_format(tables)
    text, headline = make_comparison(workspace, names, kind, tables)
    if kind == "html" and str(output) != "-":
        print_tables(headline)
    _write(text.encode(), output or _default_output(workspace, ",".join(names)[:200], kind))
    _write_figures(workspace, list(names), figures)


@click.command()
@name_argument
@click.option("--output", "-o", type=_FILE, default="-", help="FILE.csv or FILE.parquet.  [default: CSV is printed]")
def export(name: str, output: Path) -> None:
    """Write a study's runs as a tidy table: a row for each run, and a number in each cell."""
    from orchestrator.api.reports import export_runs

    _write(export_runs(orchestrator.open_study(name).status(), output), output)


def _default_format(tables: tuple[str, ...]) -> str:
    if tables == ("grid",):
        return "latex"
    return "markdown" if tables else "html"


def _write_figures(workspace: Workspace, names: list[str], folder: Path | None) -> None:
    from orchestrator.api.reports import make_figures

    if folder:
        files = make_figures(workspace, names)
        for name, content in files.items():
            write_output(content, folder / name)
        click.echo(f"Wrote {len(files) // 2} figures, each with its data, in {folder}.", err=True)


def _default_output(workspace: Workspace, name: str, kind: str) -> Path:
    """Return where a report goes without --output: a page into the workspace, and other formats to the terminal."""
    if kind != "html":
        return Path("-")
    page = workspace.report_file(name)
    return Path(tempfile.mkdtemp(prefix="orch-report-"), page.name) if workspace.is_read_only else page


def _write(content: bytes, output: Path) -> None:
    """Print the content where `output` is -, and otherwise write it there and print the path."""
    if str(output) == "-":
        click.echo(content.decode(), nl=False)
        return
    write_output(content, output)
    click.echo(output)
