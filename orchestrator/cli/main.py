"""`orch`: the commands, and what errors look like."""

import io
import sys
import traceback
from functools import partial

import click

from orchestrator import __version__
from orchestrator.cli.cluster import cluster
from orchestrator.cli.data import data
from orchestrator.cli.follow import logs, status, stop, sync
from orchestrator.cli.init import init
from orchestrator.cli.manage import delete, list_studies, repair, retrain
from orchestrator.cli.parse import evaluate, export, parse
from orchestrator.cli.report import compare, report
from orchestrator.cli.report import export as export_study
from orchestrator.cli.score import score
from orchestrator.cli.study import check, run
from orchestrator.cli.ui import ui
from orchestrator.errors import RunError, explained
from orchestrator.garbage_collection import collect_seldom
from semparse_core.base.addresses import redacted
from semparse_core.base.errors import InputError
from semparse_core.base.progress import progress_shown_by

study = click.Group(
    "study",
    [run, list_studies, check, init, status, logs, stop, sync, report, compare, export_study, retrain, repair, delete],
    help="Run, follow, report and manage studies.",
)


@click.group(
    commands=[study, data, score, parse, evaluate, export, ui, cluster],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="orch")
def orch() -> None:
    """Search, train and track neural semantic parsers. Start with `orch study run demo`."""


def _print_redacted_traceback(_kind: object, error: BaseException, _traceback: object) -> None:
    click.echo(redacted("".join(traceback.format_exception(error))), err=True, nl=False)


def main() -> None:
    collect_seldom()
    try:
        with progress_shown_by(partial(click.echo, err=True)):
            sys.exit(orch.main(prog_name="orch", standalone_mode=False))
    except click.ClickException as error:
        shown = io.StringIO()
        error.show(shown)
        click.echo(redacted(shown.getvalue()), err=True, nl=False)
        sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(130)
    except Exception as error:
        message = str(error) if isinstance(error, InputError | RunError) else explained(error)
        if message is None:
            sys.excepthook = _print_redacted_traceback
            raise
        click.echo(f"Error: {redacted(message)}", err=True)
        sys.exit(2 if isinstance(error, InputError) else 1)
