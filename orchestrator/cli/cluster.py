"""`orch cluster check` and `slurm`."""

from typing import Any

import click

from orchestrator.cli.completion import complete_study
from orchestrator.cli.study_options import address_option, budget_option, study_options
from orchestrator.workspace import Workspace


@click.group()
def cluster() -> None:
    """Work with a Ray cluster, or with Slurm."""


@cluster.command()
@click.argument("study", required=False, shell_complete=complete_study)
@study_options
@address_option
def check(address: str | None, **request: Any) -> None:
    """Check the token, nodes, storage, database and tracking server, and that STUDY's trials would fit."""
    from orchestrator.api.cluster_check import check_cluster
    from orchestrator.study.planner import Request, StudyPlanner

    study = StudyPlanner(Request(**request)) if request["study"] else None
    for line in check_cluster(Workspace.from_environment(), address, study, need_tracking=True):
        click.echo(line)


@cluster.command()
@click.argument("study", shell_complete=complete_study)
@click.option("--nodes", type=click.IntRange(min=1), default=1, show_default=True, metavar="N")
@click.option("--partition", metavar="NAME")
@click.option("--account", metavar="NAME")
@click.option("--gpus", "--gpus-per-node", metavar="[TYPE:]N", help="On each node.")
@click.option(
    "--cpus", type=click.IntRange(min=1), metavar="N", help="On each node.  [default: for one run, or its GPUs]"
)
@click.option("--memory", metavar="32G", help="On each node.  [default: for its runs]")
@click.option("--interface", metavar="ib0", help="The nodes' network.  [default: the one by which Slurm knows them]")
@click.option("--time", default="4h", show_default=True, help="Of one turn in the queue, as in 4h or 04:00:00.")
@budget_option
@study_options
def slurm(
    nodes: int,
    partition: str | None,
    account: str | None,
    gpus: str | None,
    cpus: int | None,
    memory: str | None,
    interface: str | None,
    time: str,
    budget: str | None,
    **request: Any,
) -> None:
    """Fetch what STUDY needs, and print a batch script for it. Pipe that to sbatch."""
    from orchestrator.api.slurm import slurm_script
    from orchestrator.cluster.slurm.script import Allocation
    from orchestrator.study.limits import LaunchOptions
    from orchestrator.study.planner import Request, StudyPlanner

    allocation = Allocation(
        nodes, cpus or 0, None if gpus == "0" else gpus, memory, time, partition, account, interface
    )
    options = LaunchOptions.read(None, None, False, budget)
    click.echo(slurm_script(StudyPlanner(Request(**request)), Workspace.from_environment(), allocation, options))
