"""`orch score`: scores a file of predictions against gold forms."""

import json
from operator import itemgetter
from pathlib import Path
from typing import Any

import click

from orchestrator.cli.data_options import data_options, examples_in


@click.command()
@click.argument("gold", type=click.Path(path_type=Path))
@click.argument("predictions", type=click.Path(path_type=Path))
@data_options
@click.option(
    "--database",
    metavar="FILE|URL|FOLDER|geo",
    help="Score answers too: on a file, a URL, a folder of SQLite files, or GeoQuery's facts.",
)
@click.option("--metric", "metrics", multiple=True, metavar="NAME", help="Score this too. Repeatable.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with accuracies as fractions.")
def score(
    gold: Path, predictions: Path, database: str | None, metrics: tuple[str, ...], as_json: bool, **reading: Any
) -> None:
    """Score predictions against GOLD, a data file or a built-in data set's name.

    PREDICTIONS has one form a line, in GOLD's order, or is a Parquet file with a `prediction` column.
    A blank line is a wrong prediction.
    """
    from orchestrator.api.scoring import score_forms
    from semparse_core.data.readers import read_predictions

    examples, language = examples_in(gold, with_entities=bool(database), database=database, **reading)
    forms = read_predictions(predictions, len(examples), language)
    scores = score_forms(examples, forms, language, database, metrics)
    print_scores(scores, language, as_json)


def print_scores(scores: dict[str, Any], language: str, as_json: bool) -> None:
    """Print the scores, and say on standard error how forms were compared."""
    from semparse_core.data.readers.source import printable
    from semparse_core.evaluation.metrics import CALL_ACCURACIES, THE_THREE_ACCURACIES
    from semparse_core.logic.languages import LANGUAGES

    click.echo(f"Forms ({language}) are compared {LANGUAGES[language].comparison}.", err=True)
    if as_json:
        click.echo(json.dumps(scores))
        return
    levels = {f"{level} SQL": part for level, part in scores.pop("hardness", {}).items()}
    slices, seeds = [*scores.pop("slices", {}).items(), *levels.items()], scores.pop("seeds", [])
    parts = sorted([*scores.pop("tools", {}).items(), *scores.pop("arguments", {}).items()], key=itemgetter(0))
    errors = [f"{round(count, 1):,} {kind}" for kind, count in scores.pop("error_kinds", {}).items() if count]
    interval, deviation = scores.pop("interval", None), scores.pop("sd", None)
    for name, value in scores.items():
        if name in (*THE_THREE_ACCURACIES, *CALL_ACCURACIES):
            style = ".2%"
        elif isinstance(value, int):
            style = ","
        else:
            style = ".4f"
        click.echo(f"{name:<17} {value:>8{style}}")
    for name, part in slices:
        accuracy, examples = part.pop("accuracy"), part.pop("examples")
        further = "".join(f", {metric} {value:.4f}" for metric, value in part.items())
        click.echo(f"  {printable(name):<15} {accuracy:>8.2%} of {examples:,}{further}")
    width = max((len(printable(name)) for name, _ in parts), default=0)
    for name, part in parts:
        click.echo(f"  {printable(name):<{width}} {part['accuracy']:>8.2%} of {round(part['examples']):,}")
    if errors:
        click.echo(f"errors by kind    {', '.join(errors)}")
    for run in seeds:
        label = f"seed {run['seed']}"
        click.echo(f"{label:<17} {run['accuracy']:>8.2%}")
    if deviation is not None:
        click.echo(f"{'SD':<17} {deviation:>8.2%}")
    if interval:
        click.echo(f"{'95% interval':<17} {interval[0]:>8.1%} to {interval[1]:.1%}")
