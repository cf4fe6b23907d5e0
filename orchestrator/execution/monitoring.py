"""The stretch of a launch in which Ray runs its jobs, and what is kept an eye on meanwhile."""

from orchestrator.cost.allowance import Allowance
from orchestrator.cost.budget import CLOSING_SECONDS, BudgetKeeper, Spending
from orchestrator.cost.timing import RunCost
from orchestrator.cost.work_left import LiveEstimate, seconds_for
from orchestrator.errors import RunError, one_line
from orchestrator.execution.dispatch import StudyDispatcher
from orchestrator.execution.notices import Notices
from orchestrator.execution.placement import Placement
from orchestrator.execution.progress_view import ProgressView
from orchestrator.execution.stalls import StallWatch
from orchestrator.execution.stopping import StopConditions
from orchestrator.formatting import counted
from orchestrator.search.schedule import Schedule
from orchestrator.study.plan import Plan
from orchestrator.workspace import Workspace

OUT_OF_BUDGET = "The budget is used up"


class Execution:
    def __init__(
        self,
        plan: Plan,
        schedules: list[Schedule],
        placement: Placement,
        spending: Spending | None,
        timed: dict[str, RunCost],
        view: ProgressView,
    ) -> None:
        self._plan, self._schedules, self._placement, self._view = plan, schedules, placement, view
        self._estimate, self._spending = LiveEstimate(schedules, timed), spending
        self._keeper = spending and BudgetKeeper(
            spending, schedules, self._estimate, lambda: placement.live_slots, view.say
        )

    def keep_to_budget(self, stop: StopConditions, busy_slots: float = 0, has_refused_a_request: bool = False) -> None:
        if self._keeper:
            self._keeper.tick(busy_slots)
            if self._keeper.is_used_up or has_refused_a_request:
                stop.reason = stop.reason or OUT_OF_BUDGET

    def run(self, workspace: Workspace, stop: StopConditions, notices: Notices) -> None:
        import ray

        from orchestrator.execution.tuning import run_jobs

        placement, stalls = self._placement, StallWatch(self._plan.resources.stall_seconds)

        def should_stop() -> bool:
            self._view.refresh()
            if stalls.overdue:
                notices.stalled(f"{counted(stalls.overdue, 'run')} made no progress for much longer than usual.")
            self.keep_to_budget(stop, dispatcher.busy_slots, dispatcher.is_over_budget)
            return stop.met()

        self._view.start_table(self._schedules, self._seconds_left, stalls)
        plugins = self._plan.plugins()
        dispatcher = StudyDispatcher(
            self._schedules, plugins, workspace.storage, placement, stalls, should_stop, self._allowance
        )
        try:
            run_jobs(dispatcher, placement.on_cluster)
        except (ray.exceptions.RayError, ray.tune.TuneError) as error:
            raise RunError(f"Ray failed: {one_line(error)}\nNothing is lost: run the same command again.") from error

    def _allowance(self) -> Allowance | None:
        return self._spending.allowance if self._spending else None

    def _seconds_left(self) -> float | None:
        works, most = self._estimate.works(), self._keeper.seconds_left if self._keeper else None
        needed = seconds_for(works, self._placement.slots) + CLOSING_SECONDS if works else None
        return min((seconds for seconds in (needed, most) if seconds is not None), default=None)
