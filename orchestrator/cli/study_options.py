"""Options shared by the commands that read a study."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])

address_option = click.option(
    "--address",
    envvar="RAY_ADDRESS",
    metavar="ADDR",
    callback=lambda _context, _option, address: None if address == "local" else address,
    help="A Ray cluster: its dashboard (http://HOST:8265), or on one of its nodes, auto or HOST:6379.",
    show_envvar=True,
)
budget_option = click.option(
    "--budget",
    metavar="2h|20gpu-hours|50usd",
    help="End the search in time for the final seeds, test scores and report. It counts across resumes.",
)


def study_options(command: _Command) -> _Command:
    """Add an option to the command for each field of the planner's `Request`."""
    options = [
        click.option("--trials", type=click.IntRange(min=0), metavar="N", help="Trials for each search, in all."),
        click.option("--dataset", "datasets", multiple=True, metavar="NAME", help="Only this data set. Repeatable."),
        click.option("--variant", "variants", multiple=True, metavar="NAME", help="Only this variant. Repeatable."),
        click.option("--profile", metavar="P", help="Instead of cpu or gpu, as the hardware suggests."),
        click.option(
            "--set",
            "assignments",
            multiple=True,
            metavar="KEY=VALUE",
            help="Wins over the file and the profile. Repeatable.",
        ),
        click.option(
            "--update", is_flag=True, help="Take the study on to changed examples or settings, under the same name."
        ),
        click.option("--name", help="The study's name.  [default: the file's stem]"),
    ]
    for option in reversed(options):
        command = option(command)
    return command
