"""`orch study run` and `check`."""

import shlex
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from orchestrator.cli.completion import complete_study
from orchestrator.cli.study_options import address_option, budget_option, study_options
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError

if TYPE_CHECKING:
    from orchestrator.execution.driver import Outcome


@click.command()
@click.argument("study", shell_complete=complete_study)
@study_options
@click.option("--time-limit", metavar="2h", help="Stop after this long; the same command resumes.")
@budget_option
@address_option
@click.option("--detach", is_flag=True, help="Submit the study to the cluster as a Ray job, and return.")
@click.option("--retry-failed", is_flag=True, help="Run each failed trial's settings again, at no cost to --trials.")
def run(
    time_limit: str | None, budget: str | None, address: str | None, detach: bool, retry_failed: bool, **request: Any
) -> None:
    """Run, resume or extend STUDY, a built-in name or a YAML file."""
    from orchestrator.study.limits import LaunchOptions

    options = LaunchOptions.read(address, time_limit, retry_failed, budget)  # first, since its clock starts here
    from orchestrator.api.running import start_study
    from orchestrator.study.planner import Request, StudyPlanner

    study, workspace = StudyPlanner(Request(**request)), Workspace.from_environment()
    say = partial(click.echo, err=True)
    ended = start_study(study, workspace, options, detach, say, click.echo)
    if isinstance(ended, int):
        sys.exit(ended)
    _conclude(ended, workspace)
    sys.exit(ended.exit_code)


@click.command()
@click.argument("study", shell_complete=complete_study)
@study_options
@click.option("--estimate", is_flag=True, help="Time a few steps, and say what the whole study will take.")
@click.option("--json", "as_json", is_flag=True, help="Print the estimate as JSON.")
def check(estimate: bool, as_json: bool, **request: Any) -> None:
    """Validate STUDY and print its plan, without starting Ray."""
    from orchestrator.api.estimate import estimate_study
    from orchestrator.api.study_check import check_study
    from orchestrator.study.planner import Request, StudyPlanner

    if as_json and not estimate:
        raise InputError("--json prints the estimate. Add --estimate.")
    study, workspace = StudyPlanner(Request(**request)), Workspace.from_environment()
    plan, warnings = check_study(study, workspace)
    if not as_json:
        click.echo(plan)
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)
    if estimate:
        found = estimate_study(study, workspace)
        click.echo(found.model_dump_json(indent=2) if as_json else f"\n{found}")


def _conclude(outcome: "Outcome", workspace: Workspace) -> None:
    """Print the results of a launch, and what the user can do next."""
    from orchestrator.report.rendering import print_tables
    from orchestrator.report.status_tables import summary_tables

    status = outcome.status
    print_tables(summary_tables(status))
    for failure in outcome.failures:
        click.echo(f"Error: {failure}", err=True)
    if outcome.stopped and outcome.met_budget:
        click.echo(f"{outcome.stopped}. To resume, run it again with a larger --budget, or with none.", err=True)
    elif outcome.stopped:
        click.echo(
            f"{outcome.stopped}. Run the same command to resume, or add a lower --trials to go to the final stage.",
            err=True,
        )
    elif not outcome.failures:
        name, model = shlex.quote(status.study), shlex.quote(f"{status.study}/{status.searches[0].label}")
        steps = {
            "orch ui": "compare the runs in MLflow",
            f"orch study status {name}": "every trial",
            f"orch study report {name}": "a page of effects, intervals and errors",
            f"orch parse {model}": "ask it a question",
        }
        if len({search.variant for search in status.searches if search.final}) > 1:
            steps[f"orch study report {name} --table significance"] = "whether the variants differ"
        width = max(map(len, steps))
        click.echo(
            "Next:\n" + "\n".join(f"  {command:<{width}}  # {why}" for command, why in steps.items()),
            err=True,
        )
        if outcome.links:
            click.echo(outcome.links, err=True)
        if any(len(search.trials) > 1 for search in status.searches):
            from orchestrator.api.reports import what_mattered

            click.echo(f"\n{what_mattered(workspace, status.study)}")
