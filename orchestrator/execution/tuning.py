"""Runs jobs with Ray Tune, which serves only as an executor. Each launch has a fresh Tuner, which reuses its actors.

Each job is one of Tune's trials, whose id is the job's ticket. A Searcher, a Stopper and a Callback pass Tune's
questions and events on to the dispatcher. Start with `run_jobs`.
"""

import math
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import ray
from ray import tune
from ray.tune.search import Searcher

from orchestrator.errors import one_line
from orchestrator.execution.messages import Demand, Job, JobUpdate
from orchestrator.garbage_collection import collect_seldom

_MOST_PENDING = 128  # the most demand that an autoscaler sees at once
_SPARE_WORKER_SECONDS = 10.0


class Dispatcher(Protocol):
    """What Tune's loop calls. dispatch.py implements it."""

    @property
    def has_waiting_jobs(self) -> bool: ...

    def next_job(self, ticket: str) -> Job | None: ...

    def on_start(self, ticket: str) -> None: ...

    def on_report(self, ticket: str, report: JobUpdate) -> bool:
        """Take in a worker's report, and return whether its job goes on."""

    def on_death(self, ticket: str, cause: str) -> None: ...

    def give_up_stalled(self) -> list[str]: ...

    def watch_nodes(self) -> None: ...

    def should_end(self) -> bool: ...


class _Ended(BaseException):
    """Raised to leave Tune's loop at once. Tune itself would wait for running steps, and save a state nobody reads."""


class _Retired(Exception):
    """Raised by a worker to end its actor. Tune reuses an actor unless its trial ends in an error."""


class _Worker(tune.Trainable):
    """An actor that runs one job after another. Each step returns the job's next report."""

    def setup(self, config: dict[str, Any]) -> None:
        collect_seldom()
        self._job = config["job"]
        self._reports: Iterator[JobUpdate] | None = None
        self._retiring = self._job.reference is None

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.setup(new_config)
        return True

    def step(self) -> dict[str, Any]:
        if self._retiring:
            raise _Retired
        if self._reports is None:
            from orchestrator.execution.worker import run_job  # the driver has no need of torch

            node = ray.get_runtime_context().get_node_id()
            self._reports = run_job(ray.get(self._job.reference), node, between_saves=True)
        report = next(self._reports)
        self._retiring = report.spoils_worker
        return {"report": report}


class _SealedJob:
    """A reference to a job that hides it from Tune's logs, since it may hold credentials and test examples."""

    def __init__(self, reference: Any, demand: Demand) -> None:
        self.reference = reference  # None retires the worker that gets it
        self.demand = demand

    def __deepcopy__(self, _: object) -> "_SealedJob":
        return self

    def __repr__(self) -> str:
        return "job"


class _SpareWorker:
    """Tracks the finished actor that Tune keeps for a next trial. Unless it is retired, it holds a node for ever."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._demand: Demand | None = None
        self._idle_since = 0.0

    def on_idle(self, demand: Demand) -> None:
        self._demand, self._idle_since = demand, time.monotonic()

    def forget(self) -> None:
        self._demand = None

    def overdue(self) -> Demand | None:
        """Return what the spare worker reserves, if it has been idle for too long."""
        return self._demand if time.monotonic() - self._idle_since > self._seconds else None


class _Link:
    """The state that our plug-ins for Tune share. It is left out when Tune pickles them, since we never restore."""

    dispatcher: Dispatcher
    spare: _SpareWorker
    started: dict[str, Any]  # Tune's trials, by their tickets

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Searcher(_Link, Searcher):
    """Gives Tune the next job, or an empty one that retires a spare worker."""

    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        with _leaving_on_error():
            if self.dispatcher.should_end():
                raise _Ended
            if job := self.dispatcher.next_job(trial_id):
                sealed = _SealedJob(ray.put(job), job.demand)
            elif (demand := self.spare.overdue()) and not self.dispatcher.has_waiting_jobs:
                sealed = _SealedJob(None, demand)
            else:
                return None
            self.spare.forget()
            return {"job": sealed}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        pass

    def get_state(self) -> dict[str, Any]:
        return {}

    def save(self, checkpoint_path: str) -> None:
        pass


class _Stopper(_Link, tune.Stopper):
    """Passes on each report, and does the dispatcher's periodic work in `stop_all`."""

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        with _leaving_on_error():
            goes_on = self.dispatcher.on_report(trial_id, result["report"])
            # A spoiled worker is left to take one more step, which retires it.
            return not goes_on and not result["report"].spoils_worker

    def stop_all(self) -> bool:
        with _leaving_on_error():
            self.dispatcher.watch_nodes()
            for ticket in self.dispatcher.give_up_stalled():
                # Tune's own way to stop a trial waits for its step to end.
                if actor := self.started[ticket].temporary_state.ray_actor:
                    ray.kill(actor)
            if self.dispatcher.should_end():
                raise _Ended
        return False


class _Events(_Link, tune.Callback):
    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self.spare.forget()
        self.started[trial.trial_id] = trial
        self.dispatcher.on_start(trial.trial_id)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        with _leaving_on_error():
            self.dispatcher.on_death(trial.trial_id, _cause_of_death(trial.get_error() or ""))

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        trial.config["job"].reference = None  # Tune keeps every trial, and this would keep its job too
        self.spare.on_idle(trial.config["job"].demand)


def run_jobs(dispatcher: Dispatcher, release_idle_nodes: bool) -> None:
    """Run jobs until the dispatcher says to end. Disconnect from Ray afterwards: that is what ends the workers."""
    os.environ.update(
        TUNE_MAX_PENDING_TRIALS_PG=str(_MOST_PENDING),
        TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1",
        TUNE_DISABLE_SIGINT_HANDLER="1",
        TUNE_DISABLE_STRICT_METRIC_CHECKING="1",
        TUNE_GLOBAL_CHECKPOINT_S="1000000000",
    )
    searcher, stopper, events = _Searcher(), _Stopper(), _Events()
    spare = _SpareWorker(_SPARE_WORKER_SECONDS if release_idle_nodes else math.inf)
    started: dict[str, Any] = {}
    for link in (searcher, stopper, events):
        link.dispatcher, link.spare, link.started = dispatcher, spare, started
    with tempfile.TemporaryDirectory(prefix="orch-tune-", ignore_cleanup_errors=True) as scratch:
        tuner = tune.Tuner(
            tune.with_resources(_Worker, _resources),
            tune_config=tune.TuneConfig(search_alg=searcher, num_samples=-1, reuse_actors=True),
            run_config=tune.RunConfig(
                name="orch",
                storage_path=scratch,
                stop=stopper,
                callbacks=[events],
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )
        try:
            tuner.fit()
        except _Ended as ended:
            if ended.__cause__:
                raise ended.__cause__ from ended.__cause__.__cause__


def _resources(config: dict[str, Any]) -> tune.PlacementGroupFactory:
    demand: Demand = config["job"].demand
    bundles = [{"CPU": demand.shape.cpus, "GPU": demand.shape.gpus}]
    if not demand.barred_nodes:
        return tune.PlacementGroupFactory(bundles)
    elsewhere = {"ray.io/node-id": f"!in({','.join(demand.barred_nodes)})"}
    return tune.PlacementGroupFactory(bundles, bundle_label_selector=[elsewhere])


@contextmanager
def _leaving_on_error() -> Iterator[None]:
    """Leave Tune's loop on an error of ours, which Tune would otherwise blame on the trial at hand."""
    try:
        yield
    except Exception as error:
        raise _Ended from error


def _cause_of_death(traceback: str) -> str:
    if "OutOfMemoryError" in traceback or "low on memory" in traceback:
        return "out of memory"
    lines = [line for line in traceback.splitlines() if "Error: " in line]
    return one_line(Exception(lines[-1].partition("Error: ")[2])) if lines else "the worker or its node died"
