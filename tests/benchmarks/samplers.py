"""Replays our scheduler, random search and Optuna's own set-ups on recorded learning curves.

    python -m tests.benchmarks.samplers CURVES.parquet
    orch study run tests/benchmarks/curves.yaml && python -m tests.benchmarks.samplers curves

A file has a row for each run: its `table`, its settings, and its `dev_perplexity` at each checkpoint. A study must have
run a grid with no pruning. The cost of a search is the checkpoints that it trains, one run at a time, until a run is
among the best 3% of its table. It is given in whole trainings, and capped. A proposal that the table lacks, or that has
run, gets the nearest row that has not.
"""

import argparse
import multiprocessing
import os
import statistics
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import optuna
import pyarrow.parquet as parquet
from optuna.pruners import HyperbandPruner, MedianPruner, SuccessiveHalvingPruner
from threadpoolctl import threadpool_limits

from orchestrator.search import sampling
from orchestrator.search.schedule import Schedule
from orchestrator.store.definition import Data, Definition, Sampling, Split
from orchestrator.store.distributions import distribution
from orchestrator.store.records import SearchRecord
from orchestrator.store.search import Search
from orchestrator.store.store import read_searches
from orchestrator.study.objectives import Objective
from orchestrator.study.plan import SearchPlan
from orchestrator.study.schema import FinalSettings, SearchSettings
from orchestrator.study.space import Range
from orchestrator.workspace import Workspace
from semparse_core.base.storage import Folder

_BEST_SHARE, _MOST_TRAININGS = 0.03, 40
_LOSS = Objective("loss", maximise=False)
# The schedule checks its settings, so a table's axes go by the names of keys that take any number.
_AXIS = "training.rate_factors.axis{}"


@dataclass
class Table:
    name: str
    space: dict  # numbers by their rank, so that every sampler knows their order
    rows: list[dict]
    curves: list[np.ndarray]  # lower is better

    @classmethod
    def of(cls, name, settings, curves):
        values = {key: sorted({row[key] for row in settings}, key=_in_order) for key in settings[0]}
        axes = {_AXIS.format(at): key for at, key in enumerate(key for key in values if len(values[key]) > 1)}
        space = {
            axis: list(range(len(values[key])))
            if any(isinstance(value, str) for value in values[key])
            else Range(min=0, max=len(values[key]) - 1)
            for axis, key in axes.items()
        }
        rows = [{axis: values[key].index(row[key]) for axis, key in axes.items()} for row in settings]
        return cls(name, space, rows, [np.nan_to_num(np.array(curve, float), nan=1e30) for curve in curves])

    @property
    def longest(self):
        return max(map(len, self.curves))


def _in_order(value):
    return value is None, isinstance(value, str), 0 if value is None else value


class Found(Exception):
    pass


class Replay:
    """Hands out a table's rows, and counts the checkpoints that are read."""

    def __init__(self, table, seed):
        self.table, self.spent = table, 0
        self.training = statistics.mean(map(len, table.curves))
        self._target = np.quantile([curve.min() for curve in table.curves], _BEST_SHARE)
        self.unused = np.random.default_rng(seed).permutation(len(table.rows)).tolist()
        self._places = np.array([list(row.values()) for row in table.rows], float)
        self._spans = self._places.max(axis=0)

    def nearest(self, params):
        wanted = [params[axis] for axis in self.table.space]
        return self.unused.pop(int((((self._places[self.unused] - wanted) / self._spans) ** 2).sum(axis=1).argmin()))

    def loss(self, row, checkpoint):
        self.spent += 1
        if self.table.curves[row][checkpoint] <= self._target or self.spent >= _MOST_TRAININGS * self.training:
            raise Found
        return float(self.table.curves[row][checkpoint])


def random_search(replay, seed):
    for row in replay.unused:
        for checkpoint in range(len(replay.table.curves[row])):
            replay.loss(row, checkpoint)


def optuna_search(pruner, replay, seed):
    """Optuna's defaults. Hyperband is told the longest run, as our scheduler is."""
    table = replay.table
    pruner = pruner(max_resource=table.longest) if pruner is HyperbandPruner else pruner()
    study = optuna.create_study(study_name=str(seed), sampler=optuna.samplers.TPESampler(seed=seed), pruner=pruner)
    distributions = {axis: distribution(dimension) for axis, dimension in table.space.items()}
    while replay.unused:
        trial = study.ask(distributions)
        if table.rows[row := replay.nearest(trial.params)] != trial.params:  # so that it learns what really ran
            study.tell(trial, state=optuna.trial.TrialState.FAIL)
            study.enqueue_trial(table.rows[row])
            trial = study.ask(distributions)
        for checkpoint in range(len(table.curves[row])):
            trial.report(replay.loss(row, checkpoint), checkpoint + 1)
            if trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, float(table.curves[row].min()))


def our_search(replay, seed):
    """The schedule of `orch study run`, on its defaults, with its records in a temporary folder."""
    table, rows, real_proposal = replay.table, [], sampling.propose

    def proposal_in_the_table(*arguments):
        rows.append(replay.nearest(real_proposal(*arguments) or table.rows[replay.unused[0]]))
        return table.rows[rows[-1]]

    with tempfile.TemporaryDirectory() as folder, patch.object(sampling, "propose", proposal_in_the_table):
        schedule = _schedule(table, seed, Folder.at(folder))
        while (run := schedule.next_trial()) is not None:
            curve, goes_on, epochs = table.curves[rows[run.number]], True, run.epochs
            while goes_on:
                replay.loss(rows[run.number], epochs)
                epochs += 1
                progress = {"epochs": epochs, "dev_metrics": {_LOSS.name: float(curve[:epochs].min())}}
                schedule.record_progress(run.key, progress, was_evaluated=True)
                if epochs == len(curve):
                    schedule.finish(run.key, "complete")
                    break
                goes_on = schedule.continue_or_stop(run.key, was_evaluated=True)


def _schedule(table, seed, folder):
    how = SearchSettings(trials=len(table.rows), seed=seed)
    settings = {"training.max_epochs": table.longest}
    names = dict.fromkeys(("uid", "study", "dataset", "profile"), table.name)
    definition = Definition(
        **names,
        variant=None,
        created_ms=0,
        settings=settings,
        space=table.space,
        sampling=Sampling(sampler=how.sampler, pruner=how.pruner, seed=seed),
        data=Data(hashes={}, language="lambda"),
        split=Split(rule="row", holdout=how.holdout),
        objectives=[_LOSS],
    )
    search = Search(folder, SearchRecord(definition=definition))
    plan = SearchPlan(table.name, None, settings, table.space, how, FinalSettings(seeds=0), [_LOSS], [], 1.0)
    inputs = SimpleNamespace(dataset=SimpleNamespace(test=[]))
    return Schedule(search, plan, inputs, lambda *_: None)


OPTUNA = {
    "TPE, median": partial(optuna_search, MedianPruner),
    "TPE, halving": partial(optuna_search, SuccessiveHalvingPruner),
    "TPE, Hyperband": partial(optuna_search, HyperbandPruner),
}
METHODS = {"random": random_search, **OPTUNA, "ours": our_search}


def cost(table, method, seed):
    """In whole trainings. A search that runs out of rows has not found one."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    replay = Replay(table, seed)
    try:
        with threadpool_limits(1):
            METHODS[method](replay, seed)
    except Found:
        return replay.spent / replay.training
    return _MOST_TRAININGS


def tables_in_file(path):
    rows = parquet.read_table(path).to_pylist()
    for name in dict.fromkeys(row["table"] for row in rows):
        table_rows = [dict(row) for row in rows if row["table"] == name]
        curves = [row.pop("dev_perplexity") for row in table_rows]
        yield Table.of(name, table_rows, curves)


def tables_of_study(name):
    for search in read_searches(Workspace.from_environment(), name):
        histories = (search.files(run).progress().history for run in search.trials)
        curves = [[-epoch.dev_accuracy for epoch in epochs if epoch.dev_accuracy is not None] for epochs in histories]
        yield Table.of(search.definition.label.replace("/", "-"), [run.params for run in search.trials], curves)


def main():
    arguments = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    arguments.add_argument("curves", help="a Parquet file, or a study's name")
    arguments.add_argument("--seeds", type=int, default=30)
    given = arguments.parse_args()
    tables = tables_in_file(given.curves) if Path(given.curves).is_file() else tables_of_study(given.curves)
    means = {method: [] for method in METHODS}
    print(f"{'table':<18}" + "".join(f"{method:>16}" for method in METHODS))
    with multiprocessing.Pool(min(8, os.cpu_count())) as pool:
        for table in tables:
            cells = []
            for method in METHODS:
                costs = pool.map(partial(cost, table, method), range(given.seeds), chunksize=1)
                means[method].append(statistics.mean(costs))
                cells.append(f"{means[method][-1]:.1f} ± {np.std(costs) / len(costs) ** 0.5:.1f}")
            print(f"{table.name:<18}" + "".join(f"{cell:>16}" for cell in cells), flush=True)
    overall = {method: statistics.geometric_mean(costs) for method, costs in means.items()}
    print(f"{'geometric mean':<18}" + "".join(f"{mean:>16.2f}" for mean in overall.values()))
    peer = min(OPTUNA, key=overall.get)
    losses = sum(ours > theirs for ours, theirs in zip(means["ours"], means["random"], strict=True))
    print(f"Optuna's best set-up is {peer}. Ours is more expensive than random search on {losses} table(s).")
    print(f"search_vs_optuna {overall[peer] / overall['ours']:.2f}")


if __name__ == "__main__":
    main()
