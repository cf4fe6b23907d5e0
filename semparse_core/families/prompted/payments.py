"""The record of what a study pays an endpoint, which holds all its processes to one budget.

Each process writes to the record through an `Account`, and anyone reads the totals through `Payments`. The limit comes
from outside: the orchestrator's `Spending` tracks the whole budget, and gives each job an `Allowance` from which the
job opens its account.

A bucket can neither append to a file nor lock one. So each account keeps one empty file whose name holds its balance,
and a listing of the folder gives everything that has been paid. A listing can miss a file that is being replaced, so
each account also has a file that never changes, by which a reader knows to look again.
"""

import random
import re
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from semparse_core.base.errors import OverBudget
from semparse_core.base.storage import Folder, StorageError

_FILE_NAME = re.compile(
    r"(?P<payer>.+)_(?P<account>[0-9a-f]+)_(?P<version>\d+)_(?P<highest>[\d.]+)_(?P<paid>[\d.]+)usd"
    r"(_(?P<requests>\d+)requests)?(_(?P<reserved>[\d.]+)reserved(?P<time>\d+))?"
)
_OPENED = ".opened"  # ends the name of an account's unchanging file
_MOST_LISTINGS = 50  # in one reading; a balance that all of them lack was deleted by hand
_RENEWAL_SECONDS = 5.0
_ABANDONED_SECONDS = 30.0  # a reservation that is not renewed for this long was left by a process that died
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.02, 2.0  # seconds


@dataclass(frozen=True, order=True)
class _Balance:
    version: int
    paid_usd: float
    requests: int  # those that were paid for
    reserved_usd: float  # for requests that are still open
    written_at: float

    @property
    def spent_usd(self) -> float:
        """What is paid, with any abandoned reservation, since the server may have billed those requests."""
        is_abandoned = time.time() - self.written_at > _ABANDONED_SECONDS
        return self.paid_usd + self.reserved_usd if is_abandoned else self.paid_usd


class Payments:
    """Reads the record."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._balances: dict[tuple[str, str], _Balance] = {}  # the latest that has been seen, by payer and account
        self.highest_charge_usd = 0.0  # for any one request, as of the last reading

    def by_payer(self) -> dict[str, float]:
        """Read the record, and return the US dollars that each payer has spent. Open requests are not among them."""
        for name in self._balance_files():
            account = (name["payer"], name["account"])
            balance = _Balance(
                version=int(name["version"]),
                paid_usd=float(name["paid"]),
                requests=int(name["requests"] or 0),
                reserved_usd=float(name["reserved"] or 0),
                written_at=float(name["time"] or 0),
            )
            self._balances[account] = max(balance, self._balances.get(account, balance))
            self.highest_charge_usd = max(self.highest_charge_usd, float(name["highest"]))
        spent: dict[str, float] = defaultdict(float)
        for (payer, _), balance in self._balances.items():
            spent[payer] += balance.spent_usd
        return dict(spent)

    def _balance_files(self) -> list[re.Match[str]]:
        """List the folder until a balance has been seen for every account, and return the names of those seen."""
        balances: list[re.Match[str]] = []
        for _ in range(_MOST_LISTINGS):
            names = self._folder.files()
            balances += filter(None, map(_FILE_NAME.fullmatch, names))
            opened = {name.removesuffix(_OPENED) for name in names if name.endswith(_OPENED)}
            if opened <= {f"{balance['payer']}_{balance['account']}" for balance in balances}:
                break
        return balances

    def usd_per_request(self) -> dict[str, float]:
        """Return the mean cost of a request for each payer that has paid for any, as of the last reading."""
        paid: dict[str, float] = defaultdict(float)
        requests: dict[str, int] = defaultdict(int)
        for (payer, _), balance in self._balances.items():
            if balance.requests:
                paid[payer] += balance.paid_usd
                requests[payer] += balance.requests
        return {payer: usd / requests[payer] for payer, usd in paid.items()}

    @property
    def committed_usd(self) -> float:
        """All that is paid or reserved, as of the last reading."""
        return sum(balance.paid_usd + balance.reserved_usd for balance in self._balances.values())


@dataclass
class Charge:
    usd: float | None = None  # what the request cost. While that is unknown, its whole reservation counts as paid


class Account:
    """Writes one process's payments to the record. `most_usd` limits all the accounts of the folder together."""

    def __init__(self, folder: Folder, payer: str, most_usd: float | None = None) -> None:
        self._folder, self._most_usd = folder, most_usd
        self._name = f"{payer}_{uuid.uuid4().hex[:12]}"
        self._payments = Payments(folder)
        self._lock = threading.Lock()
        self._paid_usd = 0.0
        self._requests = 0
        self._highest_charge_usd = 0.0
        self._reservations: list[float] = []
        self._version = 0
        self._file: str | None = None

    def add(self, usd: float) -> None:
        """Record money that was spent on something other than a request. The limit is not checked."""
        with self._lock:
            self._paid_usd += usd
            self._write()

    @contextmanager
    def reserve(self, worst_case_usd: float) -> Iterator[Charge]:
        """Set aside the most that a request could cost while it is open. The caller fills in the real charge.

        Where the money is only held by other open requests, this waits for them. Where it is spent, it raises
        OverBudget.
        """
        pause = _SHORTEST_PAUSE
        while (reserved_usd := self._try_to_reserve(worst_case_usd)) is None:
            time.sleep(random.SystemRandom().uniform(pause / 2, pause))  # the run's own generator is seeded
            pause = min(1.3 * pause, _LONGEST_PAUSE)
        charge, settled = Charge(), threading.Event()
        threading.Thread(target=self._renew_until, args=(settled,), daemon=True).start()
        try:
            yield charge
        finally:
            settled.set()
            self._settle(reserved_usd, charge)

    def _try_to_reserve(self, worst_case_usd: float) -> float | None:
        """Return the amount reserved, or None where other reservations are in the way.

        The amount is written before the record is read, so two processes cannot both take the last of the money.
        """
        with self._lock:
            if self._file is None:
                self._payments.by_payer()
            # Some servers bill for more than the token limit, so an earlier charge may be above the worst case.
            usd = max(worst_case_usd, self._highest_charge_usd, self._payments.highest_charge_usd)
            self._reservations.append(usd)
            is_reserved = False
            try:
                self._write()
                is_reserved = self._is_within_limit(usd)
            finally:
                if not is_reserved:
                    self._reservations.remove(usd)
                    self._write()
        return usd if is_reserved else None

    def _is_within_limit(self, reserved_usd: float) -> bool:
        """Return whether the limit covers every reservation. Raise OverBudget where it would not cover this alone."""
        if self._most_usd is None:
            return True
        spent_usd = sum(self._payments.by_payer().values())
        if self._payments.committed_usd <= self._most_usd:
            return True
        if spent_usd + round(reserved_usd, 9) > self._most_usd - 1e-9:  # the record is rounded
            raise OverBudget(
                f"The budget does not pay for another request, which could cost ${max(reserved_usd, 0.01):.2f}. "
                "To go on, give a larger --budget."
            )
        return False

    def _renew_until(self, settled: threading.Event) -> None:
        while not settled.wait(_RENEWAL_SECONDS):
            with self._lock, suppress(StorageError):
                self._write()

    def _settle(self, reserved_usd: float, charge: Charge) -> None:
        with self._lock:
            self._reservations.remove(reserved_usd)
            usd = reserved_usd if charge.usd is None else charge.usd
            if usd:
                self._paid_usd += usd
                self._requests += 1
            self._highest_charge_usd = max(self._highest_charge_usd, charge.usd or 0.0)
            self._write()

    def _write(self) -> None:
        """Replace the account's file with one whose name has the present balance."""
        self._version += 1
        name = f"{self._name}_{self._version}_{self._highest_charge_usd:.9f}_{max(0.0, self._paid_usd):.9f}usd"
        name += f"_{self._requests}requests"
        if self._reservations:
            name += f"_{sum(self._reservations):.9f}reserved{int(time.time())}"
        self._folder.write(name, b"")
        replaced, self._file = self._file, name
        if replaced:
            self._folder.delete(replaced)
        else:
            self._folder.write(self._name + _OPENED, b"")
