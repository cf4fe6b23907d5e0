"""Options shared by the commands that read a study."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}

address_option = click.option(
    "--address",
    envvar="RAY_ADDRESS",
    metavar="ADDR",
    callback=lambda _context, _option, address: None if address == "local" else address,
    help="A Ray cluster: its dashboard (http://HOST:8265), or on one of its nodes, auto or HOST:6379.",
    show_envvar=True,
)


def study_options(command: _Command) -> _Command:
    """Adds the fields of `Request`."""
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
        click.option("--name", help="The study's name.  [default: the file's stem]"),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    part = r"(\d+(?:\.\d+)?)\s*([smhd])\s*"
    total = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text.lower()))
    if not total or not re.fullmatch(f"(?:{part})+", text.lower()):
        raise click.BadParameter(f"'{text}' is not a duration. Give its unit, as in 90s, 45m, 2h or 1h30m.")
    return total


def is_dashboard(address: str | None) -> bool:
    return address is not None and address.startswith(("http://", "https://"))
