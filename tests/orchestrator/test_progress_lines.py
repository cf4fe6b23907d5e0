import signal

import pytest

from orchestrator.cost.model import Pulse
from orchestrator.execution.messages import JobUpdate
from orchestrator.execution.progress_lines import with_progress_lines
from semparse_core.base.progress import with_progress


@pytest.fixture(autouse=True)
def no_wait(monkeypatch):
    monkeypatch.setattr("semparse_core.base.progress._SECONDS_TO_THE_FIRST_LINE", 0)


def test_a_loop_is_heard_while_it_runs_and_only_before_the_first_epoch():
    done = []

    def job():
        done.extend(with_progress("ab", "Reading"))
        signal.signal(signal.SIGUSR1, signal.getsignal(signal.SIGUSR1))  # which only the main thread may do
        yield JobUpdate("running", pulse=Pulse(1, 0.0, 0.0, 0.0))
        done.extend(with_progress("c", "Scoring"))
        yield JobUpdate("complete")

    heard = [(update.doing or update.outcome, len(done)) for update in with_progress_lines(job())]
    assert heard == [("Reading: 0 of 2.", 0), ("running", 2), ("complete", 3)]


def test_a_job_that_is_stopped_in_a_loop_cleans_up_and_does_no_more():
    done = []

    def job():
        try:
            done.extend(with_progress("ab", "Reading"))
            yield JobUpdate("complete")
        finally:
            done.append("cleaned up")

    updates = with_progress_lines(job())
    next(updates)
    updates.close()
    assert done == ["cleaned up"]


@pytest.mark.parametrize("error", [ValueError, SystemExit])
def test_a_jobs_error_reaches_its_caller(error):
    def job():
        yield JobUpdate("running")
        raise error("spoilt")

    with pytest.raises(error, match="spoilt"):
        list(with_progress_lines(job()))


def test_an_abandoned_job_that_is_collected_during_another_does_not_end_that_one():
    abandoned = with_progress_lines(iter([JobUpdate("running"), JobUpdate("complete")]))
    next(abandoned)

    def job():
        abandoned.close()  # as the garbage collector may, at any time
        yield JobUpdate("complete")

    assert list(with_progress_lines(job())) == [JobUpdate("complete")]
