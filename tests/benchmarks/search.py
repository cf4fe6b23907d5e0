"""Where a real study's time goes, and what pruning saves and costs: python -m tests.benchmarks.search geo_query

It runs the study in the workspace, which must not hold it yet, and then trains each pruned trial to its end.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor

from orchestrator.store.store import read_searches
from orchestrator.workspace import Workspace
from semparse_core.base.storage import Folder
from semparse_core.runs.run_files import RunFiles
from tests.benchmarks.measuring import seconds
from tests.support.studies import train_again


def unpruned(search_folder, key):
    """The same seed gives the same run, so this is what the trial would have become."""
    folder = Folder.at(search_folder)
    *_, progress = train_again(folder, key)
    before = RunFiles(folder / key).progress().history
    assert progress.history[len(before) - 1].train_loss == before[-1].train_loss
    return progress


def print_time(searches, wall, slots):
    runs = [(run, search.files(run).progress().history) for search in searches for run in search.runs.values()]
    training = sum(epoch.train_seconds for _, history in runs for epoch in history)
    on_dev = sum(epoch.dev_seconds for _, history in runs for epoch in history)
    busy = sum(run.busy_seconds for run, _ in runs)
    print(f"{wall:.0f} s from the command to its exit, with {slots} slots")
    print(f"slots in epochs or evaluating on dev: {(training + on_dev) / wall / slots:.1%}")
    print(f"with setting up, saving and evaluating on test: {busy / wall / slots:.1%}")
    trials = [(sum(e.dev_seconds for e in history), run.busy_seconds) for run, history in runs if run.role == "trial"]
    overall, worst = sum(dev for dev, _ in trials) / sum(whole for _, whole in trials), max(d / w for d, w in trials)
    print(f"dev evaluation's share of the trials: {overall:.1%}, and at most {worst:.1%} of one", flush=True)


def print_pruning(searches, slots):
    with ProcessPoolExecutor(slots, multiprocessing.get_context("spawn")) as pool:
        pending = [
            {
                run.key: pool.submit(unpruned, str(search.folder), run.key)
                for run in search.trials
                if run.state == "pruned"
            }
            for search in searches
        ]
        for search, futures in zip(searches, pending, strict=True):
            whole = {key: future.result() for key, future in futures.items()}
            ran = sum(run.epochs for run in search.trials)
            saved = sum(len(progress.history) - search.runs[key].epochs for key, progress in whole.items())
            peaks = [f"{progress.best.dev_accuracy:.2%}" for progress in whole.values()]
            print(
                f"{search.definition.label}: pruning saved {saved} of {ran + saved} epochs; "
                f"best dev {search.best.dev_accuracy:.2%}; the pruned trials would have reached {peaks}",
                flush=True,
            )


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("study", help="a built-in study whose cpu profile gives a trial one core")
    name, workspace, cores = arguments.parse_args().study, Workspace.from_environment(), len(os.sched_getaffinity(0))
    if name in workspace.studies():
        sys.exit(f"{workspace.home} holds {name} already. Set ORCH_HOME to an empty folder.")
    command = [sys.executable, "-m", "orchestrator", "study", "run", name, "--profile", "cpu"]
    taken = seconds(lambda: subprocess.run(command, check=True))
    found = read_searches(workspace, name)
    print_time(found, taken, cores)
    print_pruning(found, cores)
