"""Turns what a job's long loops say of their progress into updates for the driver.

Ray Tune hears from a worker only when a step returns, and those loops are deep inside a step. So the job runs in a
greenlet, which can be left in mid-call. A thread would do that too, but a plug-in could not set a signal handler in it.
"""

from collections.abc import Iterator
from contextvars import copy_context

from greenlet import getcurrent, greenlet

from orchestrator.execution.messages import JobUpdate
from semparse_core.base.progress import progress_shown_by


def with_progress_lines(updates: Iterator[JobUpdate]) -> Iterator[JobUpdate]:
    """Yield a job's updates and, until it has trained an epoch, one more for each line of `with_progress`."""
    has_trained = False

    def hand_over(update: JobUpdate) -> None:
        assert job.parent is not None
        job.parent.switch(update)

    def say(line: str) -> None:
        if not has_trained and getcurrent() is job:
            hand_over(JobUpdate("training", doing=line))

    def run() -> None:
        with progress_shown_by(say):
            for update in updates:
                hand_over(update)

    job = greenlet(run)
    job.gr_context = copy_context()
    try:
        while update := job.switch():
            has_trained |= update.pulse is not None
            yield update
    finally:
        # The garbage collector may run this inside a later job, which must get control back when this one has unwound.
        job.parent = getcurrent()
        job.throw()  # unwinds a job that is stopped early
