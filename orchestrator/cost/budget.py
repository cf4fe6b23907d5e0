"""Counts what a study with a budget has spent. execution/budgeting.py acts on the count.

Money leaves from many processes, so it goes through four types:

- An `Account` adds one process's charges to the study's folder of payments. It refuses a request that would take the
  folder's total past a limit.
- `Payments` reads that folder. Both are in semparse_core, where the requests are sent.
- `Spending` is the driver's total: those payments, and the time that it counts itself.
- An `Allowance` is what `Spending` sends with each job, so that the worker can open an `Account` with the right limit.
"""

import time
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from orchestrator.cluster.capacity import Shape
from orchestrator.cost.model import CLOSING_SECONDS, Cost
from orchestrator.formatting import counted
from orchestrator.store.definition import Definition
from orchestrator.study.limits import Budget, Unit
from orchestrator.study.plan import SearchPlan
from semparse_core.base.checksums import checked_json, read_checked_json
from semparse_core.base.storage import Folder
from semparse_core.families.prompted.payments import Account, Payments

NOTHING_HELD = Shape(0, 0)
_SPENT, _PAYMENTS = "spent.json", ".payments"  # in a study's folder
_SAVE_SECONDS = 5.0


@dataclass(frozen=True)
class Allowance:
    """The limit on a round's payments, as the driver sends it to a worker."""

    round: int
    most_usd: float | None  # for all processes together. None if the budget is not in money

    def account(self, study_folder: Folder, payer: str) -> Account:
        return Account(payments_folder(study_folder, self.round), payer, self.most_usd)


class Cuts(NamedTuple):
    """What a search's plan gives up in order to fit a budget. The defaults give up nothing."""

    has_reruns: bool = True
    most_seeds: int | None = None
    has_trials: bool = True

    def applied_to(self, plan: SearchPlan) -> SearchPlan:
        search, final = plan.search, plan.final
        if not self.has_reruns:
            search = search.model_copy(update={"rerun_top": 0})
        if self.most_seeds:
            final = final.model_copy(update={"seeds": min(final.seeds, self.most_seeds)})
        if not self.has_trials:
            search = search.model_copy(update={"trials": 0})
        return replace(plan, search=search, final=final)

    def __str__(self) -> str:
        parts = []
        if not self.has_reruns:
            parts.append("no reruns")
        if self.most_seeds:
            parts.append(f"only {counted(self.most_seeds, 'final seed')}")
        if not self.has_trials:
            parts.append("no trials")
        return ", and ".join(parts)


class Spending:
    """What has been spent by all the launches of a study that had a budget, since its last `--update`."""

    def __init__(
        self, budget: Budget, study_folder: Folder, round_: int, began_at: float, price_per_hour: float | None
    ) -> None:
        self.budget = budget
        self.cuts: dict[str, Cuts] = {}  # by each search's label. A resume with the same budget makes them again
        self._folder = study_folder
        self._round = round_
        self._price_per_hour = price_per_hour
        self._counted_until = self._saved_at = began_at
        self._totals: dict[Unit, float] = {"seconds": 0.0, "gpu_hours": 0.0, "usd": 0.0}
        self._paid_usd = 0.0  # the part of the total that has been read from the payments
        self._paid_by: dict[str, float] = {}
        self._payments = Payments(payments_folder(study_folder, round_))
        # Machine time goes into the payments too, so that a worker's request is checked against all that is spent.
        self._machines = Account(payments_folder(study_folder, round_), "machines")
        self._load()
        self._read_payments()

    @property
    def spent(self) -> float:
        return self._totals[self.budget.unit]

    @property
    def left(self) -> float:
        return self.budget.amount - self.spent

    @property
    def allowance(self) -> Allowance:
        if self.budget.unit != "usd":
            return Allowance(self._round, None)
        return Allowance(self._round, self.left + self._paid_usd)

    def account(self, payer: str) -> Account:
        """Return an account for requests that the driver sends itself."""
        return self.allowance.account(self._folder, payer)

    def paid_by_run(self, definition: Definition, key: str) -> float:
        return self._paid_by.get(run_as_payer(definition, key), 0.0)

    def usd_per_request(self, definition: Definition) -> float:
        """Return the highest mean cost of a request among a search's runs, or 0 if they have paid for none."""
        means = self._payments.usd_per_request()
        return max((usd for payer, usd in means.items() if payer.startswith(definition.uid)), default=0.0)

    def is_used_up(self, held: Shape) -> bool:
        """Whether what is left only just pays for stopping the runs, which hold these cores and GPUs."""
        stopping = Cost.of_holding(held, CLOSING_SECONDS, self._price_per_hour)
        return round(self.left, 9) < stopping.in_unit(self.budget.unit)

    def count(self, held: Shape = NOTHING_HELD) -> None:
        """Add the time since the last count, in which the runs held these cores and GPUs, and any new payments."""
        now = time.monotonic()
        cost = Cost.of_holding(held, now - self._counted_until, self._price_per_hour)
        self._counted_until = now
        self._totals["seconds"] += cost.seconds
        self._totals["gpu_hours"] += cost.gpu_hours
        if cost.usd:
            self._machines.add(cost.usd)
        self._read_payments()
        if now - self._saved_at > _SAVE_SECONDS:
            self.save()

    def save(self) -> None:
        self._saved_at = time.monotonic()
        stored = {
            "round": self._round,
            "budget": self.budget.as_typed(),
            "spent": self._totals,
            "paid_usd": self._paid_usd,
            "fits": self.cuts,
        }
        self._folder.write(_SPENT, checked_json(stored))

    def _load(self) -> None:
        with suppress(ValueError):  # the file is missing or damaged
            stored = read_checked_json(self._folder.read_if_present(_SPENT) or b"")
            if stored["round"] != self._round:
                return
            self._totals, self._paid_usd = stored["spent"], stored.get("paid_usd", 0.0)
            if stored["budget"] == self.budget.as_typed():
                self.cuts = {label: Cuts(*fields) for label, fields in stored["fits"].items()}

    def _read_payments(self) -> None:
        self._paid_by = self._payments.by_payer()
        paid_usd = sum(self._paid_by.values())
        self._totals["usd"] += paid_usd - self._paid_usd
        self._paid_usd = paid_usd


def payments_folder(study_folder: Folder, round_: int) -> Folder:
    return study_folder / f"{_PAYMENTS}/round-{round_}"


def run_as_payer(definition: Definition, key: str) -> str:
    """Return the name under which a run's requests are recorded."""
    return f"{definition.uid}-{key}"


def forget_spending(study_folder: Folder) -> None:
    """Delete what a study's budgets have counted, so that a new study of its name starts from nothing."""
    (study_folder / _PAYMENTS).remove()
    study_folder.delete(_SPENT)
