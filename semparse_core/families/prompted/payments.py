"""The record of what a study pays an endpoint, which all its processes add to as they send each request.

A bucket can neither append to a file nor lock one. So each account keeps one empty file, whose name holds its
running total and its dearest request, and one listing of the folder gives everything that has been paid.
"""

import re
import threading
import uuid
from collections import defaultdict

from semparse_core.base.errors import OverBudget
from semparse_core.base.storage import Folder

_ENTRY = re.compile(r"(?P<payer>.+)_(?P<account>[0-9a-f]+)_(?P<version>\d+)_(?P<dearest>[\d.]+)_(?P<usd>[\d.]+)usd")


class Payments:
    """Reads the record."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        # Each account's version and total. They are remembered, since a listing can miss a file that is being replaced.
        self._latest: dict[tuple[str, str], tuple[int, float]] = {}
        self.dearest_usd = 0.0  # of any one request, as of the last reading

    def by_payer(self) -> dict[str, float]:
        """Return the US dollars that each payer has paid by now."""
        for entry in filter(None, map(_ENTRY.fullmatch, self._folder.files())):
            account, state = (entry["payer"], entry["account"]), (int(entry["version"]), float(entry["usd"]))
            self._latest[account] = max(state, self._latest.get(account, state))
            self.dearest_usd = max(self.dearest_usd, float(entry["dearest"]))
        paid: dict[str, float] = defaultdict(float)
        for (payer, _), (_, usd) in self._latest.items():
            paid[payer] += usd
        return dict(paid)


class Account:
    """Adds one process's requests to the record. `most_usd` limits all the accounts of the folder together."""

    def __init__(self, folder: Folder, payer: str, most_usd: float | None = None) -> None:
        self._folder, self._most_usd = folder, most_usd
        self._name = f"{payer}_{uuid.uuid4().hex[:12]}"
        self._payments = Payments(folder)
        self._lock = threading.Lock()
        self._version, self._usd, self._dearest_usd = 0, 0.0, 0.0
        self._file: str | None = None

    def reserve(self, least_usd: float) -> float:
        """Count a request that is about to be sent as if it were the dearest so far, and return that amount.

        Raises OverBudget instead where the limit would be passed. The amount is written before the total is read, so
        two processes cannot both take the last of the money.
        """
        with self._lock:
            if self._file is None:
                self._payments.by_payer()
            usd = max(least_usd, self._dearest_usd, self._payments.dearest_usd)
            self._add(usd)
            if self._most_usd is not None and sum(self._payments.by_payer().values()) > self._most_usd:
                self._add(-usd)
                raise OverBudget("The budget does not pay for another request. To go on, give a larger --budget.")
        return usd

    def settle(self, reserved_usd: float, charged_usd: float) -> None:
        """Replace what was reserved for a request with what it turned out to cost."""
        with self._lock:
            if charged_usd != reserved_usd or charged_usd > self._dearest_usd:
                self._dearest_usd = max(self._dearest_usd, charged_usd)
                self._add(charged_usd - reserved_usd)

    def _add(self, usd: float) -> None:
        self._version, self._usd = self._version + 1, max(0.0, self._usd + usd)
        written = f"{self._name}_{self._version}_{self._dearest_usd:.9f}_{self._usd:.9f}usd"
        self._folder.write(written, b"")
        replaced, self._file = self._file, written
        if replaced:
            self._folder.delete(replaced)
