"""Runs a study in this process, or sends it to a cluster as a Ray job."""

import os
import shlex
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.api.models import ModelFinder
from orchestrator.api.own_plugins import remember_plugins
from orchestrator.api.study import Study
from orchestrator.cluster.bundle import SECRET_RECEIVERS, bundle_study, bundled_parent
from orchestrator.cluster.capacity import choose_profile, local_capacity, trial_shape
from orchestrator.cluster.connection import is_dashboard
from orchestrator.cluster.jobs import JobRecord, Jobs
from orchestrator.environment import environment_kept
from orchestrator.errors import RunError, one_line
from orchestrator.execution.notices import NOTIFY, Notices
from orchestrator.study.limits import LaunchOptions
from orchestrator.study.plan import parent_models
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.study.source import as_yaml
from orchestrator.workspace import Workspace
from semparse_core.base.addresses import redacted
from semparse_core.base.errors import InputError
from semparse_core.base.storage import Folder

if TYPE_CHECKING:
    from orchestrator.execution.driver import Outcome


def run_study(
    study: str | os.PathLike[str] | Mapping[str, Any],
    *,
    trials: int | None = None,
    dataset: str | Sequence[str] = (),
    variant: str | Sequence[str] = (),
    profile: str | None = None,
    set: Mapping[str, Any] | Sequence[str] = (),
    name: str | None = None,
    time_limit: str | float | None = None,
    budget: str | float | None = None,
    address: str | None = None,
    detach: bool = False,
    retry_failed: bool = False,
    update: bool = False,
) -> Study:
    """Run, resume or extend a study, as `orch study run` does with the options of these names.

    `study` is a built-in name, a path, or a dict with a study file's keys. Raises InputError where the command exits
    with 2, and RunError where it exits with 1.
    """
    assignments = [f"{key}={as_yaml(value)}" for key, value in set.items()] if isinstance(set, Mapping) else set
    planner = StudyPlanner(
        Request(
            study if isinstance(study, Mapping) else os.fspath(study),
            name=name,
            profile=profile,
            trials=trials,
            datasets=_as_tuple(dataset),
            variants=_as_tuple(variant),
            assignments=_as_tuple(assignments),
            update=update,
        )
    )
    workspace = Workspace.from_environment()
    address = address or os.environ.get("RAY_ADDRESS")
    address = None if address == "local" else address
    options = LaunchOptions.read(address, time_limit, retry_failed, budget)
    ended = start_study(planner, workspace, options, detach, _say, _say)
    if isinstance(ended, int):
        if ended not in (0, 128 + signal.SIGTERM):
            raise RunError(f"The study '{planner.name}' failed on the cluster. Its log says why.")
    elif ended.signal == signal.SIGINT:
        raise KeyboardInterrupt
    elif ended.signal:
        raise SystemExit(ended.exit_code)
    elif ended.failures:
        raise RunError(redacted("\n".join(ended.failures)))
    elif ended.stopped:
        _say(f"{ended.stopped}. Make the same call to resume.")
    return Study(planner.name, workspace)


def start_study(
    study: StudyPlanner,
    workspace: Workspace,
    options: LaunchOptions,
    detach: bool,
    say: Callable[[str], None],
    show_job_log: Callable[[str], None],
) -> "Outcome | int":
    """Launch a study in this process and return the outcome, or submit it as a Ray job and return its exit code.

    A detached job, which is left running, gives 0.
    """
    address, notices = options.address, Notices(study.name)
    if address:
        study.possible_plans()  # validates the study under every profile that the cluster may call for
    elif detach:
        raise InputError("--detach needs a cluster: add --address http://HOST:8265, or set RAY_ADDRESS.")
    else:  # before anything slow is imported, or anything is stored
        capacity = local_capacity()
        trial_shape(study.plan(choose_profile(study.request.profile, capacity)[0]), capacity)

    remember_plugins(workspace, study.name, [plugin for plan in study.possible_plans() for plugin in plan.plugins()])
    with environment_kept():
        if address and (detach or is_dashboard(address)):
            jobs = Jobs(JobRecord.new(address))
            job_id = _submit(jobs, study, workspace, options, say)
            return 0 if detach else jobs.follow(job_id, show_job_log, wait=True)

        try:
            return _launch_here(study, workspace, options, notices, say)
        except Exception as error:
            notices.send("has failed", str(error) if isinstance(error, InputError | RunError) else one_line(error))
            raise
        finally:
            notices.finish(say)


def _launch_here(
    study: StudyPlanner, workspace: Workspace, options: LaunchOptions, notices: Notices, say: Callable[[str], None]
) -> "Outcome":
    from orchestrator.execution.driver import launch
    from orchestrator.report.status_tables import results_as_sentences

    with ModelFinder(workspace, study.file.folder) as finder:
        outcome = launch(study, workspace, options, parent_locator(study, finder), notices)
    results = "\n".join([*outcome.failures, *results_as_sentences(outcome.status)])
    if outcome.failures:
        notices.send("has failed", results)
    elif outcome.met_budget:
        notices.send("has used up its budget", results, is_good=not outcome.stopped)
    elif not outcome.stopped:
        notices.send("has finished", results, is_good=True)
    elif not outcome.exit_code:  # whoever sent a signal or a request knows of it
        notices.send("has stopped", f"{outcome.stopped}.\n{results}")
    if options.budget and not outcome.stopped:
        from orchestrator.api.reports import make_report

        page = workspace.report_file(study.name)
        Folder.at(page.parent).write(page.name, make_report(workspace, study.name, "html", ()).text.encode())
        say(f"The report is {page}.")
    return outcome


def parent_locator(study: StudyPlanner, finder: ModelFinder) -> Callable[[str], Folder]:
    """Return a function that finds the checkpoint from which a warm start begins."""

    def locate(model: str) -> Folder:
        sent_with_the_job = study.file.folder / bundled_parent(model)
        return Folder.at(sent_with_the_job) if sent_with_the_job.exists() else finder.checkpoint(model)

    return locate


def add_study_to_job(study: StudyPlanner, workspace: Workspace, folder: Path) -> Request:
    searches = (search for plan in study.possible_plans() for search in plan.searches)
    models = {model for search in searches for model in parent_models(search.settings).values()}
    with ModelFinder(workspace, study.file.folder) as finder:
        parents = {model: finder.checkpoint(model) for model in models if finder.is_only_here(model)}
        return bundle_study(folder, study, workspace.data_cache, parents)


def _submit(
    jobs: Jobs,
    study: StudyPlanner,
    workspace: Workspace,
    options: LaunchOptions,
    say: Callable[[str], None],
) -> str:
    def add_study(folder: Path) -> Request:
        if receivers := os.environ.get(NOTIFY):  # not in the job's environment, which Ray's dashboard shows
            (folder / SECRET_RECEIVERS).write_text(receivers, encoding="utf-8")
        return add_study_to_job(study, workspace, folder)

    job_id, checked = jobs.submit_study(study.name, add_study, workspace, options.as_arguments())
    name = shlex.quote(study.name)
    say(
        f"{checked}Submitted {study.name} as the Ray job {job_id}. It runs on without this machine.\n"
        f"  orch study status {name}\n  orch study logs {name} --follow\n  orch study stop {name}"
    )
    if not study.request.profile:
        say("The job takes the profile gpu if the cluster can give a GPU, and otherwise cpu. Its log says which.")
        say(study.list_profiles("Profiles"))
    return job_id


def _as_tuple(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
