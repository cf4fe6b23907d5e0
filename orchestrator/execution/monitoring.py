"""Runs a launch's jobs on Ray, and meanwhile attends to the progress view, stalls, the budget and requests to stop."""

from orchestrator.cluster.capacity import Shape
from orchestrator.cost.budget import NOTHING_HELD, Allowance, Spending
from orchestrator.cost.model import CLOSING_SECONDS, CostModel
from orchestrator.errors import RunError, one_line
from orchestrator.execution.budgeting import BudgetKeeper
from orchestrator.execution.dispatch import StudyDispatcher
from orchestrator.execution.notices import Notices
from orchestrator.execution.placement import Placement
from orchestrator.execution.progress_view import ProgressView
from orchestrator.execution.runner import SearchRunner
from orchestrator.execution.stopping import StallWatch, StopConditions
from orchestrator.formatting import counted
from orchestrator.study.plan import Plan
from orchestrator.tracking.launch_links import FirstLinks
from orchestrator.workspace import Workspace

OUT_OF_BUDGET = "The budget is used up"


class Execution:
    """The part of a launch in which Ray Tune runs its jobs. `run` starts Tune, and returns when that ends."""

    def __init__(
        self,
        plan: Plan,
        runners: list[SearchRunner],
        placement: Placement,
        spending: Spending | None,
        costs: CostModel,
        view: ProgressView,
    ) -> None:
        self._plan = plan
        self._runners = runners
        self._placement = placement
        self._spending = spending
        self._costs = costs
        self._view = view
        self._keeper: BudgetKeeper | None = None
        if spending:
            self._keeper = BudgetKeeper(spending, runners, costs, lambda: placement.live_slots, view.say)

    def keep_to_budget(self, stop: StopConditions, held: Shape = NOTHING_HELD, refused_request: bool = False) -> None:
        """Check the budget, if there is one, and set the reason to stop once it is used up."""
        if self._keeper:
            self._keeper.check(held)
            if self._keeper.is_used_up or refused_request:
                stop.reason = stop.reason or OUT_OF_BUDGET

    def run(self, workspace: Workspace, stop: StopConditions, notices: Notices) -> None:
        """Run jobs until every search has ended, or there is a reason to stop."""
        import ray

        from orchestrator.execution.tuning import run_jobs

        stalls = StallWatch(self._plan.resources.stall_seconds)
        links = FirstLinks(workspace, [runner.schedule.search for runner in self._runners], self._view.say)

        def should_stop() -> bool:
            """Do the periodic work too, since Tune's loop calls this several times a second."""
            self._view.refresh()
            links.say_once_known()
            if stalls.overdue:
                notices.stalled(f"{counted(stalls.overdue, 'run')} made no progress for much longer than usual.")
            self.keep_to_budget(stop, dispatcher.held, dispatcher.is_over_budget)
            return stop.met()

        self._view.start_table(self._runners, self._seconds_left, stalls)
        plugins = self._plan.plugins()
        dispatcher = StudyDispatcher(
            self._runners, plugins, workspace.storage, self._placement, stalls, should_stop, self._allowance
        )
        try:
            run_jobs(dispatcher, self._placement.on_cluster)
        except (ray.exceptions.RayError, ray.tune.TuneError) as error:
            raise RunError(f"Ray failed: {one_line(error)}\nNothing is lost: run the same command again.") from error

    def _allowance(self) -> Allowance | None:
        return self._spending.allowance if self._spending else None

    def _seconds_left(self) -> float | None:
        """Return the time until the work is done or a budget of time runs out, whichever is sooner, if it is known."""
        limits = []
        if cost := self._costs.remaining([runner.backlog() for runner in self._runners], self._placement.slots):
            limits.append(cost.seconds + CLOSING_SECONDS)
        if self._spending and self._spending.budget.unit == "seconds":
            limits.append(max(0, self._spending.left))
        return min(limits, default=None)
