"""Runs one job on a worker, reporting after each save."""

import gc
import json
import math
import os
import socket
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as parquet
import torch

from orchestrator.cluster.connection import restore_home
from orchestrator.cost.budget import run_as_payer
from orchestrator.cost.model import Pulse
from orchestrator.errors import one_line
from orchestrator.execution.messages import Job, JobUpdate
from orchestrator.execution.progress_lines import with_progress_lines
from orchestrator.formatting import counted
from orchestrator.provenance import package_versions
from orchestrator.store.records import progress_fields
from orchestrator.store.search_files import ANONYMISER, PARENTS, PLUGIN_TAG, RESOURCES
from orchestrator.study.objectives import epoch_objective
from orchestrator.study.plan import parent_models
from semparse_core.base.addresses import redacted
from semparse_core.base.damage import Damaged, first_damage
from semparse_core.base.errors import InputError, OutOfMemory, OverBudget, Unavailable
from semparse_core.base.plugins import load_plugin
from semparse_core.base.storage import Folder, StorageError
from semparse_core.data.examples import from_table
from semparse_core.evaluation.metrics import TRAIN_SECONDS
from semparse_core.families.prompted.environment import StudyEnvironment, study_environment
from semparse_core.families.prompted.keys import trust
from semparse_core.neural.device_errors import UnusableGpu, is_gpu_fault, is_gpu_taken, is_out_of_memory, require_device
from semparse_core.neural.hardware import describe_hardware
from semparse_core.neural.kernels import bypass
from semparse_core.neural.kernels.library import build_warning
from semparse_core.neural.kernels.spare_cores import borrowing
from semparse_core.parsing.checkpoint import StoredCheckpoint
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.runs.ensembles import join_runs
from semparse_core.runs.recovery import checkpoint_damage, recover, state_damage
from semparse_core.runs.run_files import CONFIG, TRACEBACK, Progress, RunFiles, Superseded
from semparse_core.runs.scoring import score_tests
from semparse_core.runs.training import DevEvaluation, Diverged, Unsaved, run_trial
from semparse_core.runs.trial_data import TrialData
from semparse_core.transforms.anonymisation import Anonymiser


def run_job(job: Job, node: str = "", between_saves: bool = False) -> Iterator[JobUpdate]:
    """Run a job, and yield an update after each save. The last update says how it ended.

    The others are `running` or, if updates are wanted `between_saves` too, `training`. No error escapes.
    """
    # Where the time of training is a result, every run must have the same cores.
    spare_cores = 0 if TRAIN_SECONDS in job.metrics else job.demand.spare_cores
    try:
        with borrowing(spare_cores), _environment_of(job, node) as environment:
            for update in with_progress_lines(_run(job, node, between_saves)):
                if update.outcome == "complete" and environment.warnings:
                    update = replace(update, warning=_prompt_warnings(job, environment))
                yield replace(update, node=node)
    except (Exception, SystemExit) as error:  # a plug-in may call sys.exit
        yield replace(_report_failure(job, error), node=node)


def _report_failure(job: Job, error: BaseException) -> JobUpdate:
    """Return the last update of a job that raised. If the run itself is at fault, save its traceback."""
    update = _failure(error)
    if update.outcome != "failed":
        return update
    with suppress(StorageError, InputError):
        if damage := _damage(job):  # which may be what it failed on
            return _failure(Damaged(damage))
    with suppress(StorageError, Superseded):
        files = _files(job)
        files.write(TRACEBACK, redacted("".join(traceback.format_exception(error))).encode())
        if not isinstance(error, Diverged | InputError):
            return replace(update, reason=f"{update.reason}; see {files.folder}/{TRACEBACK}")
    return update


def _environment_of(job: Job, node: str) -> AbstractContextManager[StudyEnvironment]:
    """Give the job's prompted parsers the study's cache of replies, its budget, and this node's part of the rate."""
    storage, payer = Folder.at(job.storage), run_as_payer(job.definition, job.key)
    account = job.allowance.account(storage / job.definition.study, payer) if job.allowance else None
    return study_environment(storage, account, job.demand.machines, node)


def _prompt_warnings(job: Job, environment: StudyEnvironment) -> str:
    """Sum up a prompted parser's warnings. The questions are not named, since they may be those of test."""
    return " ".join(
        f"{job.definition.label}, for {counted(count, 'question')}: {warning}"
        for warning, count in sorted(environment.warnings.items())
    )


def _failure(error: BaseException) -> JobUpdate:
    """Classify an error, so that the driver can tell whether the run, its files or its machine is at fault."""
    cause = one_line(error)
    if isinstance(error, StorageError | Superseded | Damaged):
        return JobUpdate("interrupted", f"{socket.gethostname()}: {cause}")
    if isinstance(error, OverBudget):
        return JobUpdate("over_budget", cause)
    if isinstance(error, Unavailable):
        return JobUpdate("unavailable", cause)
    if isinstance(error, UnusableGpu):
        return JobUpdate("gpu_unusable", f"On {socket.gethostname()}: {cause}", spoils_worker=True)
    if isinstance(error, OutOfMemory):
        return JobUpdate("out_of_memory", cause)
    if is_out_of_memory(error):
        advice = "lower training.batch_size or the model's size"
        return JobUpdate("out_of_memory", f"out of memory in training; {advice} ({cause})")
    if is_gpu_taken(error):
        return JobUpdate("gpu_taken", cause, spoils_worker=True)
    if is_gpu_fault(error):
        # An assertion in a kernel is about the run's own tensors, such as an index out of range.
        return JobUpdate("failed" if "device-side assert" in cause else "gpu_fault", cause, spoils_worker=True)
    if isinstance(error, Diverged | InputError):
        return JobUpdate("failed", str(error))
    place = traceback.extract_tb(error.__traceback__)[-1]
    return JobUpdate("failed", redacted(f"{type(error).__name__} in {place.name}: {cause}"))


def _run(job: Job, node: str, between_saves: bool) -> Iterator[JobUpdate]:
    """Train the run from wherever it left off, and then evaluate it on any test sets."""
    _prepare_process(job)
    if damage := first_damage(_search_folder(job), job.staged):
        raise Damaged(damage)
    config = TrialConfig.model_validate(job.config)
    data, files = _read_data(job), _files(job)
    for endpoint in config.endpoints:
        trust(endpoint)
    for note in recover(files):
        yield JobUpdate("running", progress=progress_fields(files.progress()), warning=note)
    progress = files.progress()
    if not progress.trained:
        progress.environment = _provenance(job, config, node)
        files.commit(progress, {CONFIG: json.dumps({**job.config, "seed": job.seed}, indent=2).encode()})

    for note in data.index_values():
        yield JobUpdate("training", warning=note)
    evaluated = False
    warning = build_warning() if config.uses_gpu and job.device == "cpu" else None
    evaluation = DevEvaluation(job.metrics, epoch_objective(job.definition.objectives).name)
    if job.members:
        members = [_member_checkpoint(job, key) for key in job.members]
        progress = join_runs(members, data, files, job.device, evaluation.epoch_metric)
    for progress in run_trial(config, job.seed, data, files, job.device, evaluation, between_saves):
        if isinstance(progress, Unsaved):
            yield JobUpdate("training", pulse=_pulse(progress))
            continue
        if progress.environment.get("hardware.kernels") == bypass.RECORDED_AS:
            warning = bypass.WARNING
        evaluated = progress.history[-1].dev_accuracy is not None
        if not progress.trained:
            fields = progress_fields(progress)
            yield JobUpdate("running", None, evaluated, fields, warning=warning, pulse=_pulse(progress))

    if damage := checkpoint_damage(files, progress):
        raise Damaged(damage)
    if job.tests:
        tests = {
            name: from_table(parquet.ParquetFile(pa.BufferReader(test)).read()) for name, test in job.tests.items()
        }
        progress = score_tests(tests, files, job.device, job.metrics, data.database)
    yield JobUpdate("complete", None, evaluated, progress_fields(progress), warning=warning)


def _prepare_process(job: Job) -> None:
    """Give this process, which may have run other jobs, the job's credentials, threads, device and plug-ins."""
    restore_home()
    for name, secret in job.credentials.items():
        os.environ.setdefault(name, secret)
    torch.set_num_threads(math.ceil(job.demand.shape.cpus))
    if job.device == "cuda":  # the previous trial's memory is of use to others on the card
        gc.collect()
        torch.cuda.empty_cache()
    require_device(job.device)
    for plugin in job.plugins:
        folder = _plugin_folder(plugin.digest).name
        for name, content in plugin.files.items():
            Folder.at(folder).write(name, content)
        load_plugin(plugin.spec, Path(folder))


def _provenance(job: Job, config: TrialConfig, node: str) -> dict[str, str]:
    """Return what a run records of the code, the packages and the hardware that train it."""
    return {
        **job.code,
        **{PLUGIN_TAG + plugin.digest: plugin.spec for plugin in job.plugins},
        **{f"version.{name}": version for name, version in package_versions(config.packages).items()},
        **{f"hardware.{name}": value for name, value in describe_hardware(job.device).items()},
        "hardware.node": node,
    }


def _pulse(progress: Progress) -> Pulse:
    history = progress.history
    seconds = sum(epoch.train_seconds + epoch.dev_seconds for epoch in history) / len(history)
    return Pulse(len(history), history[-1].train_loss, seconds, progress.busy_seconds)


def _damage(job: Job) -> str | None:
    """Return what is wrong with the first damaged file that the job reads, if any is."""
    files = _files(job)
    progress = files.progress()
    inputs = first_damage(_search_folder(job), job.staged)
    return inputs or checkpoint_damage(files, progress) or state_damage(files, progress)


def _member_checkpoint(job: Job, key: str) -> Folder:
    member = RunFiles(_search_folder(job) / key)
    progress = member.progress()
    name = progress.checkpoint
    if name is None or checkpoint_damage(member, progress):
        raise InputError(f"the checkpoint in {member.folder} is damaged; run the study again, which redoes it")
    return member.folder / name


@cache
def _plugin_folder(digest: str) -> tempfile.TemporaryDirectory[str]:
    """Return the folder for one version of a plug-in.

    It is kept for the process's life, since a package may import more of itself in a later job.
    """
    return tempfile.TemporaryDirectory(prefix=f"orch-plugin-{digest}-")


def _search_folder(job: Job) -> Folder:
    return Folder.at(job.storage) / job.definition.path


def _files(job: Job) -> RunFiles:
    return RunFiles(_search_folder(job) / job.key, job.attempt)


def _read_data(job: Job) -> TrialData:
    """Read what was staged in the search's folder."""
    folder, definition = _search_folder(job), job.definition
    lexicon, resources = folder.read_if_present(ANONYMISER), folder / RESOURCES
    parents = parent_models(definition.settings)
    return TrialData(
        from_table(folder.read_table(job.train)),
        from_table(folder.read_table(job.dev)) if job.dev else None,
        Anonymiser.from_json(json.loads(lexicon)) if lexicon else None,
        name=definition.dataset,
        language=definition.data.language,
        has_context=definition.data.has_context,
        transforms=definition.data.transforms,
        resources={name: resources.read(name) for name in resources.files()},
        database_file=definition.last_launch.database_file,
        reads_values=definition.data.reads_values,
        skip_columns=definition.data.skip_columns,
        parents={model: StoredCheckpoint.read(folder / PARENTS / key) for key, model in parents.items()},
        hub_revisions=definition.hub_revisions,
        ranking=job.ranking,
    )
