"""`orch cluster check`."""

from typing import Any

import click

from orchestrator.cli.completion import complete_study
from orchestrator.cli.study_options import address_option, study_options
from orchestrator.workspace import Workspace


@click.group()
def cluster() -> None:
    """Work with a Ray cluster."""


@cluster.command()
@click.argument("study", required=False, shell_complete=complete_study)
@study_options
@address_option
def check(address: str | None, **request: Any) -> None:
    """Check the token, nodes, storage, ledger and tracking server, and that STUDY's trials would fit."""
    from orchestrator.api.cluster_check import check_cluster
    from orchestrator.study.planner import Request, StudyPlanner

    study = StudyPlanner(Request(**request)) if request["study"] else None
    for line in check_cluster(Workspace.from_environment(), address, study, need_tracking=True):
        click.echo(line)
