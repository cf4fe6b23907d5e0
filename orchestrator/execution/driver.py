"""Conducts one launch of a study, which runs, resumes or extends it.

`launch` plans the study for the hardware at hand, opens its searches, has Ray run whatever is unfinished, and then
decides any promotions.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from orchestrator.cluster.capacity import Capacity, choose_profile, local_capacity, trial_shape
from orchestrator.cluster.connection import existing_cluster, local_cluster
from orchestrator.cluster.preflight import check_nodes, untried_storage
from orchestrator.cost.model import CostModel
from orchestrator.execution.budgeting import within_budget
from orchestrator.execution.database_copies import restrict_database_copies
from orchestrator.execution.gold_answers import note_changed_answers
from orchestrator.execution.monitoring import OUT_OF_BUDGET, Execution
from orchestrator.execution.notices import Notices
from orchestrator.execution.placement import Placement
from orchestrator.execution.progress_view import ProgressView
from orchestrator.execution.runner import SearchRunner
from orchestrator.execution.staging import Staging, stage_plugins
from orchestrator.execution.stopping import StopConditions
from orchestrator.execution.stored_endpoints import require_resumable_endpoints
from orchestrator.formatting import counted, percent
from orchestrator.output_capture import output_sent_to
from orchestrator.search.definitions import open_searches, study_inputs
from orchestrator.search.earlier_studies import best_settings, settings_to_enqueue
from orchestrator.search.identity import resumed_plan
from orchestrator.search.parents import Parents
from orchestrator.search.plan_checks import idle_pruner, idle_rerankers, inert_keys
from orchestrator.search.promotion import promote
from orchestrator.search.schedule import Notify, Schedule
from orchestrator.store.locks import holding_study
from orchestrator.store.status import StudyStatus, study_status
from orchestrator.store.store import Store, open_storage
from orchestrator.study.inputs import Inputs
from orchestrator.study.limits import LaunchOptions
from orchestrator.study.plan import Plan
from orchestrator.study.planner import StudyPlanner
from orchestrator.tracking.background import BackgroundSync
from orchestrator.tracking.launch_links import launch_links
from orchestrator.tracking.reachability import check_tracking
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError, OverBudget, Unavailable
from semparse_core.base.progress import progress_shown_by
from semparse_core.base.storage import Folder
from semparse_core.families.prompted.environment import study_environment


@dataclass(frozen=True)
class Outcome:
    """How a launch ended."""

    status: StudyStatus
    stopped: str | None  # why it stopped early, if it did
    failures: list[str]
    exit_code: int
    signal: int | None  # the one that stopped it
    links: str | None  # a message with the links into MLflow's UI
    met_budget: bool  # whether the budget stopped the launch, or cut a search short


def launch(
    study: StudyPlanner,
    workspace: Workspace,
    options: LaunchOptions,
    locate_parent: Callable[[str], Folder],
    notices: Notices,
) -> Outcome:
    """Run the study until it is finished or stopped. `locate_parent` gives the checkpoint folder of a MODEL."""
    deadline = options.time_limit and options.began_at + options.time_limit
    store = Store(workspace)
    inputs = study_inputs(study, store.searches(study.name), workspace.data_cache)
    with (
        holding_study(workspace, study.name, "To start another, use --name.") as lock,
        ProgressView(workspace.log_file(study.name)) as view,
        progress_shown_by(view.say),
        StopConditions(store.study_folder(study.name), lock, deadline) as stop,
    ):
        workspace.job_file(study.name).unlink(missing_ok=True)  # `status` and the rest now look here, not at a job
        sync, spending = BackgroundSync(study.name), None
        for note in store.prepare(study.name):
            view.say(f"Warning: {note}")
        try:
            with ExitStack() as cluster:
                cluster.enter_context(output_sent_to(workspace.ray_log_file(study.name)))
                # Ray replaces the signal handlers when it starts and stops, so they are set again after each.
                cluster.callback(stop.catch_signals)
                nodes = cluster.enter_context(existing_cluster(options.address)) if options.address else None
                capacity = nodes.capacity() if nodes else local_capacity()
                stop.catch_signals()

                plan = _plan(study, capacity, store, view)
                shape = trial_shape(plan, capacity)
                placement = Placement(shape, plan.resources, nodes.capacity if nodes else lambda: capacity, view.say)
                if nodes:
                    _check_nodes(workspace, plan, placement, view)
                parents = Parents(locate_parent, placement.warn_once)
                costs = CostModel(shape, plan.resources)
                if options.budget:
                    plan, spending = within_budget(
                        plan, options.budget, options.began_at, store, inputs, parents, placement, costs
                    )
                    for note in plan.notes:
                        view.say(note)

                runners = open_runners(store, plan, inputs, parents, view.say, view.on_event, options.retry_failed)
                schedules = [runner.schedule for runner in runners]
                _note_small_spaces(schedules, view)
                note_changed_answers(schedules, view.say)
                execution = Execution(plan, runners, placement, spending, costs, view)
                execution.keep_to_budget(stop)
                sync.start()
                if any(schedule.has_work() for schedule in schedules):
                    if problem := check_tracking(workspace):
                        view.say(f"Warning: {problem} Training goes on, and MLflow catches up when it is back.")
                    if not nodes and not stop.met():
                        cluster.enter_context(local_cluster(capacity))
                        stop.catch_signals()
                    if not stop.met():
                        execution.run(workspace, stop, notices)
                    if not stop.exit_code:
                        note_changed_answers(schedules, view.say)
                elif not any(map(_failures, schedules)):
                    view.say("Every trial and final run is already done.")

                with study_environment(open_storage(workspace), spending.account("comparison") if spending else None):
                    promotion_failures = _promote_champions(schedules, stop, view)
                sync.wind_up()  # while Ray shuts down
        finally:
            view.end_table()
            if problem := sync.finish(hurry=lambda: bool(stop.exit_code)):
                view.say(f"Warning: A copy is behind ({problem}). Catch it up with `orch study sync {study.name}`.")
            if spending:
                spending.count()
                spending.save()

        outcome = _outcome(study.name, workspace, schedules, stop, promotion_failures)
        view.log(outcome.stopped or "\n".join(outcome.failures) or "Finished.")
        return outcome


def open_runners(
    store: Store,
    plan: Plan,
    inputs: dict[str, Inputs],
    parents: Parents,
    say: Callable[[str], None],
    notify: Notify,
    retry_failed: bool,
) -> list[SearchRunner]:
    """Open each of the plan's searches, write the files that its runs read, and return a runner for it."""

    def warn(warning: str) -> None:
        say(f"Warning: {warning}")

    runners, plugins = [], plan.plugins()
    stored = store.searches(plan.name)
    begun = {search.definition.label for search in stored if search.trials}
    enqueued = [settings_to_enqueue(store, search, begun) for search in plan.searches]
    require_resumable_endpoints(store.workspace, plan, stored)
    searches = open_searches(store, plan, inputs, parents, say)
    for search, search_plan, from_other_study in zip(searches, plan.searches, enqueued, strict=True):
        for warning in (
            *inert_keys(search_plan),
            *idle_pruner(search_plan),
            *idle_rerankers(search_plan, search.definition.final_has_dev),
            *search.mend(),
        ):
            warn(warning)
        from_last_round = best_settings(search.earlier, search_plan) if search.earlier else []
        staging = Staging(search, inputs[search_plan.dataset], parents, warn)
        staging.stage()
        stage_plugins(search, plugins)
        schedule = Schedule(
            search, search_plan, staging.inputs, notify, retry_failed, from_last_round + from_other_study
        )
        runners.append(SearchRunner(schedule, staging, plan.resources.retries))

    with_database = {search.dataset for search in plan.searches if inputs[search.dataset].database_file}
    # These are this workspace's alone. The storage may hold a colleague's searches too.
    every_round = store.rounds(plan.name) if with_database else []
    for dataset in sorted(with_database):
        of_dataset = (search for search in every_round if search.definition.dataset == dataset)
        restrict_database_copies(of_dataset, inputs[dataset])
    return runners


def _plan(study: StudyPlanner, capacity: Capacity, store: Store, view: ProgressView) -> Plan:
    profile, why = choose_profile(study.request.profile, capacity)
    plan = resumed_plan(study, profile, store.searches(study.name))
    view.say(study.describe_profile(profile, why))
    for note in plan.notes:
        view.say(note)
    return plan


def _check_nodes(workspace: Workspace, plan: Plan, placement: Placement, view: ProgressView) -> None:
    findings = check_nodes(workspace, placement.demand.shape, plan.packages, placement.device == "cuda")
    for warning in findings.warnings:
        view.say(f"Warning: {warning}")
    if not findings.passed:
        view.say(f"Note: {untried_storage(open_storage(workspace))}.")


def _note_small_spaces(schedules: list[Schedule], view: ProgressView) -> None:
    for schedule in schedules:
        if schedule.trials_wanted < schedule.plan.search.trials:
            label = schedule.search.definition.label
            view.say(f"{label}: the space is used up after {counted(schedule.trials_wanted, 'trial')}.")


def _promote_champions(schedules: list[Schedule], stop: StopConditions, view: ProgressView) -> list[str]:
    """Decide the promotion of each search that has ended. Returns a message for each that could not be decided."""
    failures = []
    for schedule in schedules:
        if stop.exit_code or schedule.has_work() or _failures(schedule):
            continue
        try:
            if decision := promote(schedule.search, schedule.inputs):
                view.say(decision)
        except (InputError, Unavailable) as error:
            how = " with a larger --budget, or with none" if isinstance(error, OverBudget) else ""
            failures.append(
                f"{schedule.search.definition.label} keeps its earlier model, since the new one could not be compared "
                f"with it: {str(error).rstrip('.')}.\nTo compare them, run the study again{how}."
            )
    return failures


def _outcome(
    name: str, workspace: Workspace, schedules: list[Schedule], stop: StopConditions, promotion_failures: list[str]
) -> Outcome:
    is_unfinished = any(schedule.has_work() for schedule in schedules)
    stopped = stop.reason if is_unfinished or stop.exit_code else None
    failures = [] if stopped else [failure for schedule in schedules for failure in _failures(schedule)]
    failures += promotion_failures
    searches = [schedule.search for schedule in schedules]
    return Outcome(
        status=study_status(name, searches, active=False),
        stopped=stopped,
        failures=failures,
        exit_code=stop.exit_code or (1 if failures else 0),
        signal=stop.signal,
        links=launch_links(workspace, searches),
        met_budget=stopped == OUT_OF_BUDGET or any(schedule.is_cut_short for schedule in schedules),
    )


def _failures(schedule: Schedule) -> list[str]:
    """Return a message for each failure that keeps the search from its result."""
    search = schedule.search
    label = search.definition.label
    if schedule.stays_near_zero:
        peak = max(run.dev_accuracy or 0 for run in search.trials)
        return [
            f"The search on {label} stopped early: after {len(search.trials)} trials the best dev accuracy is "
            f"{percent(peak)}%, so this recipe is not learning. Check the data, training.learning_rate and "
            "training.max_epochs, and start again with --name; or continue with --set search.min_accuracy=0."
        ]
    if search.best is None and schedule.plan.trials:
        return [
            f"Every trial on {label} failed. The last: {search.trials[-1].reason}\n"
            "Once the cause is fixed, add --retry-failed to run them again."
        ]
    failed = (run for run in (*search.finals, *search.ensembles[-1:]) if run.state == "failed")
    return [f"{run.title.capitalize()} on {label} failed: {run.reason}" for run in failed]
