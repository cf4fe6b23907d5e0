"""The watch on silent workers, with the test as its clock. The end-to-end tests freeze a real worker."""

import pytest

from orchestrator.cost.model import Pulse
from orchestrator.execution.messages import JobUpdate
from orchestrator.execution.progress_view import ProgressView, _row
from orchestrator.execution.stopping import StallWatch
from tests.support.scripted import launch, scripted


class Clock:
    now = 0.0

    def __call__(self):
        return self.now

    def wait(self, dispatcher, seconds):
        """The tickets that are given up meanwhile."""
        stalled = []
        for _ in range(seconds):
            self.now += 1
            stalled += dispatcher.give_up_stalled()
        return stalled


@pytest.fixture
def running(workspace):
    def start(epoch_seconds):
        clock, said = Clock(), []
        watch = StallWatch(60, clock)
        dispatcher = launch("search.pruner=none", say=said.append, stalls=watch)
        reports = scripted(lambda _: [0.1] * 9)(dispatcher.next_job("1"))
        dispatcher.on_start("1")
        for seconds in (200, epoch_seconds, epoch_seconds):
            assert not clock.wait(dispatcher, seconds)
            dispatcher.on_report("1", next(reports))
        assert said == []
        return dispatcher, clock, said, watch, reports

    return start


@pytest.mark.parametrize(("epoch_seconds", "limit"), [(1, 60), (100, 1000)])
def test_a_silent_run_is_warned_of_and_then_resumed_by_its_own_pace(running, tmp_path, epoch_seconds, limit):
    dispatcher, clock, said, watch, reports = running(epoch_seconds)
    assert _row(dispatcher._runners[0])[-1] == "trial 0: epoch 3/20, loss 1.000"
    assert not clock.wait(dispatcher, limit - 1)
    assert len(said) == 1 and "trial 0 has made no progress for" in said[0]
    with ProgressView(tmp_path / "log") as view:
        view.start_table(dispatcher._runners, lambda: 1, watch)
        assert view._timing().endswith("1 run stalled")
    assert clock.wait(dispatcher, 1) == ["1"] and "lost its worker (stalled for" in said[1]
    assert not dispatcher.on_report("1", next(reports)), "a worker that wakes is not listened to"
    assert dispatcher.next_job("2").key == "trial-0"


def test_a_step_that_is_only_slow_gets_longer_each_time_and_a_hung_run_fails_in_the_end(running):
    dispatcher, clock, *_ = running(1)
    clock.wait(dispatcher, 60)
    for ticket, limit in {"2": 8000, "3": 32_000, "4": 128_000}.items():  # ten times its start-up, by 4, 16 and 64
        assert dispatcher.next_job(ticket).key == "trial-0"
        dispatcher.on_start(ticket)
        assert (clock.wait(dispatcher, limit - 1), clock.wait(dispatcher, 1)) == ([], [ticket])
    assert "stalled" in dispatcher._schedules[0].search.trials[0].reason


def test_a_driver_that_stood_still_blames_no_worker(running):
    dispatcher, clock, said, *_ = running(1)
    clock.now += 3600
    assert not clock.wait(dispatcher, 10) and said == []


def test_a_run_that_trains_epochs_without_saving_them_is_not_stalled_until_it_stops(workspace):
    clock = Clock()
    dispatcher = launch("search.pruner=none", stalls=StallWatch(60, clock))
    reports = scripted(lambda _: [0.1] * 9)(dispatcher.next_job("1"))
    dispatcher.on_start("1")
    dispatcher.on_report("1", next(reports))  # at once, as a resumed run reports what it had saved
    for epoch in range(2, 30):
        assert not clock.wait(dispatcher, 4)
        dispatcher.on_report("1", JobUpdate("training", pulse=Pulse(epoch, 1.0, 4.0, 4.0 * epoch)))
    assert clock.wait(dispatcher, 61) == ["1"]
