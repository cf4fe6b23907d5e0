"""Sends notices of a study to the addresses in ORCH_NOTIFY, through Apprise. They hold tokens, so none is shown."""

import logging
import os
import threading
import time
from collections.abc import Callable
from typing import Any

from semparse_core.base.addresses import redacted
from semparse_core.base.errors import InputError

NOTIFY = "ORCH_NOTIFY"
_WAIT_SECONDS = 5.0  # for notices that are still being sent as the study ends
_SECONDS_BETWEEN_STALL_NOTICES = 3600.0


def receivers() -> Any:
    """Return an Apprise object with the addresses, or None if there are none. Raises InputError on a bad address."""
    if not (addresses := os.environ.get(NOTIFY, "").strip()):
        return None
    import apprise

    logger = logging.getLogger("apprise")  # it is silenced, since its messages quote addresses
    logger.propagate, logger.disabled = False, True
    notifier = apprise.Apprise(asset=apprise.AppriseAsset(app_id="orch", async_mode=False))
    if not notifier.add(addresses) or not len(notifier):
        raise InputError(
            f"{NOTIFY} has an address that Apprise cannot read. Give its URLs with spaces between them, "
            "as in ntfys://HOST/TOPIC or slack://TOKEN/CHANNEL."
        )
    return notifier


class Notices:
    def __init__(self, study: str) -> None:
        self._study, self._receivers = study, receivers()
        self._sending: list[threading.Thread] = []
        self._delivered = 0
        self._next_stall_notice_at = 0.0

    def send(self, event: str, text: str, is_good: bool = False) -> None:
        """Send a notice to every receiver. It goes in the background, so that a dead receiver holds nothing up."""

        def notify(receiver: Any) -> None:
            title, kind = f"orch: {self._study} {event}", "success" if is_good else "warning"
            if receiver.notify(body=redacted(text), title=title, notify_type=kind, body_format="text"):
                self._delivered += 1

        for receiver in self._receivers or ():
            thread = threading.Thread(target=notify, args=(receiver,), daemon=True)
            thread.start()
            self._sending.append(thread)

    def stalled(self, text: str) -> None:
        """Send a notice of a stall, at most once an hour."""
        if time.monotonic() >= self._next_stall_notice_at:
            self._next_stall_notice_at = time.monotonic() + _SECONDS_BETWEEN_STALL_NOTICES
            self.send("has stalled", text)

    def finish(self, warn: Callable[[str], None]) -> None:
        """Wait a few seconds for the notices to be delivered, and warn if any was not."""
        deadline = time.monotonic() + _WAIT_SECONDS
        for thread in self._sending:
            thread.join(max(0, deadline - time.monotonic()))
        if self._delivered < len(self._sending):
            warn(f"Warning: a receiver in {NOTIFY} did not take its notice.")
