"""Drives the schedule and the real store without Ray."""

import json
from itertools import count

import pyarrow as pa
import pyarrow.parquet as parquet

from orchestrator.api.models import ModelFinder
from orchestrator.cluster.capacity import Capacity, NodeKind, trial_shape
from orchestrator.execution.dispatch import StudyDispatcher
from orchestrator.execution.driver import open_runners
from orchestrator.execution.messages import JobUpdate
from orchestrator.execution.placement import Placement
from orchestrator.execution.stopping import StallWatch
from orchestrator.search.definitions import study_inputs
from orchestrator.search.identity import resumed_plan
from orchestrator.search.parents import Parents
from orchestrator.store.records import progress_fields
from orchestrator.store.store import Store
from orchestrator.study.planner import Request, StudyPlanner
from orchestrator.workspace import Workspace
from semparse_core import Candidate
from semparse_core.base.storage import Folder, parquet_bytes
from semparse_core.data.examples import from_table, pairs
from semparse_core.evaluation.metrics import THE_THREE_ACCURACIES, Prediction, measure
from semparse_core.evaluation.predictions import predictions_table
from semparse_core.runs.run_files import PREDICTIONS, Epoch, Progress, RunFiles

NO_TRIALS = ("search.trials=0", "model.heads=2", "model.dropout=0.1")  # for the toy study
_MANIFEST = {"format_version": 2, "config": {"model": {"family": "transformer"}}, "anonymiser": None}
EMPTY_CHECKPOINT = {"checkpoint-1/weights": b"", "checkpoint-1/parser.json": json.dumps(_MANIFEST).encode()}
AWKWARD = "=( < $0 <script>a_b</script> )"
tickets = map(str, count())


def launch(
    *assignments,
    slots=1,
    study="toy.yaml",
    profile="cpu",
    capacity=None,
    retry_failed=False,
    say=print,
    stalls=None,
    update=False,
    variants=(),
):
    workspace, study = (
        Workspace.from_environment(),
        StudyPlanner(Request(study, assignments=assignments, update=update, variants=variants)),
    )
    store = Store(workspace)
    for note in store.prepare(study.name):
        say(note)
    inputs = study_inputs(study, store.searches(study.name), workspace.data_cache)
    plan = resumed_plan(study, profile, store.searches(study.name))

    def notify(search, run, event):
        if event != run.state:
            say(f"{run.title} {event}")

    with ModelFinder(workspace, study.file.folder) as finder:
        parents = Parents(finder.checkpoint, say)
        runners = open_runners(store, plan, inputs, parents, say, notify, retry_failed)
    capacity = capacity or Capacity("this machine", NodeKind(slots * plan.resources.cpus, 0))
    placement = Placement(trial_shape(plan, capacity), plan.resources, lambda: capacity, say)
    stalls = stalls or StallWatch(plan.resources.stall_seconds)
    return StudyDispatcher(runners, plan.plugins(), workspace.storage, placement, stalls, lambda: False)


def drain(dispatcher, work):
    jobs = []
    while not dispatcher.should_end():
        ticket = next(tickets)
        if job := dispatcher.next_job(ticket):
            jobs.append(job)
            all(dispatcher.on_report(ticket, report) for report in work(job))
    return jobs


def scripted(curve_of):
    """Work whose dev curve the test chooses, saved as a worker saves it."""

    def work(job):
        files = RunFiles(Folder.at(job.storage) / job.definition.path / job.key, job.attempt)
        progress, curve = Progress(checkpoint="checkpoint-1"), curve_of(job.key)
        if len(saved := files.progress().history) < len(curve):  # it was paused
            progress.history = saved
        for number, accuracy in list(enumerate(curve, 1))[len(progress.history) :]:
            progress.history.append(
                Epoch(number=number, train_loss=1, dev_accuracy=accuracy, timestamp_ms=number, train_seconds=0)
            )
            files.commit(progress, EMPTY_CHECKPOINT)
            yield JobUpdate("complete" if number == len(curve) else "running", None, True, progress_fields(progress))

    return work


def scored(job):
    """Dev falls with dropout. Final seed N of `plain` gets its first 8 + N test examples wrong, and others one."""
    files = RunFiles(Folder.at(job.storage) / job.definition.path / job.key, job.attempt)
    dropout, plain = job.config["model"]["dropout"], "/plain/" in job.definition.path
    dev = 0.5 + dropout + job.seed % 2 / 10 if job.key.startswith("rerun") else 0.9 - dropout
    history = [
        Epoch(number=n, train_loss=1 / n, dev_accuracy=job.dev and dev * n / 2, timestamp_ms=n, train_seconds=1)
        for n in (() if job.members else (1, 2))
    ]
    machine = {"hardware.cpu": "Abacus <1>", "hardware.threads": "1"}
    progress = Progress(history=history, checkpoint="checkpoint-1", busy_seconds=60, environment=machine)
    written = dict(EMPTY_CHECKPOINT)
    if job.tests:
        test = parquet.ParquetFile(pa.BufferReader(job.tests[""])).read()
        wrong = 8 + job.seed if plain and not job.members else 1
        predictions = [
            Prediction(question, gold, [Candidate(AWKWARD if row < wrong else gold, 0.0)])
            for row, (question, gold) in enumerate(pairs(from_table(test)))
        ]
        progress.test = {"examples": len(test), **measure(THE_THREE_ACCURACIES, predictions, {})}
        written[PREDICTIONS] = parquet_bytes(predictions_table(predictions))
    files.commit(progress, written)
    yield JobUpdate("complete", None, bool(job.dev and history), progress_fields(progress))
