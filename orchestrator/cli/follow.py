"""`orch study status`, `logs`, `stop` and `sync`."""

import click

import orchestrator
from orchestrator.cli.completion import name_argument
from orchestrator.workspace import Workspace


@click.command()
@name_argument
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with accuracies as fractions.")
def status(name: str, as_json: bool) -> None:
    """Show a study's trials and results."""
    from orchestrator.api.study import Study
    from orchestrator.report.rendering import print_tables
    from orchestrator.report.status_tables import all_tables

    found = Study(name, Workspace.from_environment()).status()  # `open_study` would list the storage once more
    for search in found.searches:
        for warning in search.damage:
            click.echo(f"Warning: {warning}", err=True)
    if as_json:
        click.echo(found.model_dump_json(indent=2))
        return
    print_tables(all_tables(found))
    if found.active or any(search.unfinished for search in found.searches):
        click.echo("It is running." if found.active else "It is not running. Run it again to finish the rest.")


@click.command()
@name_argument
@click.option("--follow", "-f", is_flag=True, help="Keep printing until the study ends.")
def logs(name: str, follow: bool) -> None:
    """Print a study's progress messages."""
    orchestrator.open_study(name).logs(follow=follow, show=click.echo)


@click.command()
@name_argument
def stop(name: str) -> None:
    """Stop a running study. Running it again resumes it."""
    stopped = orchestrator.open_study(name).stop()
    click.echo(f"Stopped {name}. Run it again to resume." if stopped else f"{name} is not running.", err=True)


@click.command()
@name_argument
def sync(name: str) -> None:
    """Bring a study's copies in MLflow and Optuna up to date, making them again if need be."""
    synced = orchestrator.open_study(name).sync()
    click.echo(f"The copies of {name} are up to date." if synced else f"{name} is running, and syncs by itself.")
