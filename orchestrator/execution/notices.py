"""Tells the addresses in ORCH_NOTIFY how a study is doing, through Apprise. They hold tokens, so none is ever shown."""

import logging
import os
import threading
import time
from collections.abc import Callable
from typing import Any

from orchestrator.addresses import redacted
from semparse_core.base.errors import InputError

NOTIFY = "ORCH_NOTIFY"
_WAIT_SECONDS = 5.0  # as the study ends
_SECONDS_BETWEEN_STALLS = 3600.0


def receivers() -> Any:
    """None where there are none. Raises InputError on one that Apprise cannot read."""
    if not (addresses := os.environ.get(NOTIFY, "").strip()):
        return None
    import apprise

    logger = logging.getLogger("apprise")  # whose messages quote addresses
    logger.propagate, logger.disabled = False, True
    found = apprise.Apprise(asset=apprise.AppriseAsset(app_id="orch", async_mode=False))
    if not found.add(addresses) or not len(found):
        raise InputError(
            f"{NOTIFY} has an address that Apprise cannot read. Give its URLs with spaces between them, "
            "as in ntfys://HOST/TOPIC or slack://TOKEN/CHANNEL."
        )
    return found


class Notices:
    def __init__(self, study: str) -> None:
        self._study, self._receivers = study, receivers()
        self._sending: list[threading.Thread] = []
        self._have_arrived = 0
        self._next_stall_at = 0.0

    def send(self, event: str, text: str, is_good: bool = False) -> None:
        """In the background, so that a dead receiver holds nothing up."""

        def notify(receiver: Any) -> None:
            title, kind = f"orch: {self._study} {event}", "success" if is_good else "warning"
            if receiver.notify(body=redacted(text), title=title, notify_type=kind, body_format="text"):
                self._have_arrived += 1

        for receiver in self._receivers or ():
            self._sending.append(threading.Thread(target=notify, args=(receiver,), daemon=True))
            self._sending[-1].start()

    def stalled(self, text: str) -> None:
        if time.monotonic() >= self._next_stall_at:
            self._next_stall_at = time.monotonic() + _SECONDS_BETWEEN_STALLS
            self.send("has stalled", text)

    def finish(self, warn: Callable[[str], None]) -> None:
        deadline = time.monotonic() + _WAIT_SECONDS
        for thread in self._sending:
            thread.join(max(0, deadline - time.monotonic()))
        if self._have_arrived < len(self._sending):
            warn(f"Warning: a receiver in {NOTIFY} did not take its notice.")
