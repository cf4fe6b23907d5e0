"""`orch study list`, `delete`, `repair` and `retrain`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from orchestrator.cli.completion import name_argument
from orchestrator.cli.data_options import plugin_option
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError

if TYPE_CHECKING:
    from orchestrator.execution.messages import JobUpdate

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, with accuracies as fractions.")


@click.command("list")
@_json_option
def list_studies(as_json: bool) -> None:
    """List the built-in studies, and where those of this workspace stand."""
    from tabulate import tabulate

    from orchestrator.api.listing import study_summaries
    from orchestrator.formatting import MISSING, byte_size, percent
    from orchestrator.study.source import built_in_studies, read_study_file

    workspace = Workspace.from_environment()
    summaries = study_summaries(workspace, lambda warning: click.echo(f"Warning: {warning}", err=True))
    if as_json:
        click.echo(json.dumps([asdict(summary) for summary in summaries]))
        return
    click.echo("Built in:")
    for name, path in built_in_studies().items():
        click.echo(f"  {name:<20} {read_study_file(path).content['description']}")
    rows = [
        (
            summary.name,
            summary.state,
            f"{percent(summary.best_dev_accuracy)} on {summary.best_search}" if summary.best_search else MISSING,
            MISSING if summary.bytes is None else byte_size(summary.bytes),
            (summary.last_activity or MISSING)[:16].replace("T", " "),
        )
        for summary in summaries
    ]
    if rows:
        table = tabulate(rows, ("Study", "State", "Best dev", "Size", "Last activity"), "plain", disable_numparse=True)
        click.echo("\n  ".join([f"In {workspace.home}:", *table.splitlines()]))


@click.command()
@name_argument
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def delete(name: str, yes: bool) -> None:
    """Remove a study from the storage, MLflow and Optuna's database."""
    from orchestrator.api.managing import delete_study

    def confirm() -> None:
        question = f"Delete the study '{name}', with its trials, checkpoints, MLflow runs and registered models?"
        try:
            is_wanted = yes or click.confirm(question, err=True)
        except click.Abort:
            if sys.stdin.isatty():
                raise
            is_wanted = False
        if not is_wanted:
            raise InputError("Nothing was deleted. Answer y, or add --yes.")

    original = delete_study(Workspace.from_environment(), name, confirm)
    click.echo(f"Deleted {name}.", err=True)
    if original:
        click.echo(f"{original.parent} has it too, so files and MLflow runs outside this workspace are kept.", err=True)


@click.command()
@name_argument
def repair(name: str) -> None:
    """Check every file of a study, restore its records, and rebuild its copies in MLflow and Optuna."""
    from orchestrator.api.repair import repair_study

    findings = 0
    for line in repair_study(Workspace.from_environment(), name):
        findings += 1
        click.echo(line)
    if not findings:
        click.echo(f"Nothing is wrong with {name}.")


@click.command()
@name_argument
@click.option("--trial", "number", type=click.IntRange(min=0), required=True, metavar="N")
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), metavar="S", help="[default: the trial's own]")
@click.option("--dataset", metavar="NAME", help="Where the study has several.")
@click.option("--variant", metavar="NAME", help="Where the study has several.")
@plugin_option
@_json_option
def retrain(
    name: str,
    number: int,
    seed: int | None,
    dataset: str | None,
    variant: str | None,
    plugins: tuple[str, ...],
    as_json: bool,
) -> None:
    """Train a trial again on this machine, and score it on dev. Test is not touched."""
    from orchestrator.api.managing import retrain_trial
    from orchestrator.formatting import percent
    from semparse_core.base.plugins import load_plugin

    for plugin in plugins:
        load_plugin(plugin, Path.cwd())
    done = retrain_trial(Workspace.from_environment(), name, dataset, variant, number, seed, _show_progress)
    if as_json:
        click.echo(json.dumps(asdict(done)))
        return
    click.echo(
        f"Trial {number} with seed {done.seed}: dev {percent(done.dev_accuracy)} after {done.epochs} epochs. "
        f"In the search it had {percent(done.trial_dev_accuracy)}."
    )
    if done.identical:
        click.echo("Every epoch's loss and dev score is the same as then.")
    elif done.identical is not None:
        click.echo("Its curve differs from then, as it does on a GPU, another processor or other versions of the code.")
    click.echo(f"Checkpoint: {done.checkpoint}")


def _show_progress(report: "JobUpdate") -> None:
    from orchestrator.formatting import percent

    if report.warning:
        click.echo(f"Warning: {report.warning}", err=True)
    if report.outcome == "running" and report.progress["epochs"]:
        epochs, loss, accuracy = (report.progress[key] for key in ("epochs", "train_loss", "dev_accuracy"))
        click.echo(f"epoch {epochs}: loss {loss:.3f}, best dev {percent(accuracy)}", err=True)
