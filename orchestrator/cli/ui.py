"""`orch ui`."""

import click

from orchestrator.tracking.links import UI_PORT, ui_address
from orchestrator.workspace import Workspace


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=UI_PORT, show_default=True)
def ui(port: int) -> None:
    """Serve MLflow's UI for the workspace, on loopback."""
    workspace = Workspace.from_environment()
    address = ui_address(workspace, port)
    if address is None:
        click.echo(f"The runs are on Databricks, under Experiments, as {workspace.experiment_name('STUDY')}")
        return
    from orchestrator.tracking.reachability import check_tracking
    from orchestrator.tracking.ui import become_ui, check_port, study_links

    served = workspace.tracking_uri.is_http
    if served:
        click.echo(f"The runs are on the tracking server, which has its own UI: {address}")
        if problem := check_tracking(workspace):
            click.echo(f"Warning: {problem}", err=True)
            return
    else:
        check_port(port)
    studies = study_links(workspace, address)
    if not served:
        click.echo(f"MLflow is starting at {address} (Ctrl-C ends it). Its log is {workspace.ui_log_file}", err=True)
    for links in studies:
        click.echo(links, err=True)
    if not served:
        become_ui(workspace, port)
