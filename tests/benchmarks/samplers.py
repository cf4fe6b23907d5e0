"""How many epochs each sampler and pruner needs to come near the best dev accuracy, on recorded curves.

    orch study run tests/benchmarks/curves.yaml && python -m tests.benchmarks.samplers curves

The study must be a whole grid, with no pruning. Its trials are replayed through the real ledger, sampler and pruner.
"""

import argparse
import statistics
import tempfile
from dataclasses import replace
from itertools import product

import optuna

from orchestrator.ledger.ledger import Ledger
from orchestrator.ledger.search import Search
from orchestrator.search import sampling
from orchestrator.workspace import Workspace
from semparse_core.base.storage import Folder

_NEAR = 0.02


def epochs_to_reach(target, definition, curves, folder):
    """One trial at a time. None if every trial that could have reached it was pruned."""
    storage = optuna.storages.InMemoryStorage()
    study = optuna.create_study(storage=storage, direction="maximize", study_name=str(definition.protocol))
    search, pruner, spent = Search(study, definition, folder, storage), sampling.pruner(definition), 0
    while params := sampling.propose(search):
        run, state = search.add_trial(params), "complete"
        for epoch in curves[frozenset(params.items())]:
            spent += 1
            if epoch.dev_accuracy is not None:
                if epoch.dev_accuracy >= target:
                    return spent
                run = replace(run, epochs=epoch.number, dev_accuracy=max(run.dev_accuracy or 0, epoch.dev_accuracy))
                search.record_score(run)
                if search.should_prune(run, pruner):
                    state = "pruned"
                    break
        search.finish(run, state)
    return None


def compare(search, seeds):
    curves = {frozenset(run.params.items()): search.files(run).progress().history for run in search.trials}
    target = search.best.dev_accuracy - _NEAR
    reaching = sum(run.dev_accuracy >= target for run in search.trials)
    print(f"{search.definition.label}: {reaching} of {len(curves)} trials reach {target:.1%}")
    for sampler, pruner in product(("tpe", "random"), ("median", "hyperband", "none")):
        costs = []
        for seed in range(seeds):
            how = {"search.sampler": sampler, "search.pruner": pruner, "search.seed": seed}
            definition = search.definition.model_copy(update={"protocol": search.definition.protocol | how})
            with tempfile.TemporaryDirectory() as folder:
                costs.append(epochs_to_reach(target, definition, curves, Folder.at(folder)))
        found = list(filter(None, costs))
        mean, error = statistics.mean(found), statistics.stdev(found) / len(found) ** 0.5
        print(
            f"{sampler}, {pruner}: {mean:.0f} ± {error:.0f} epochs; never in {seeds - len(found)} of {seeds} searches"
        )


if __name__ == "__main__":
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("study")
    arguments.add_argument("--seeds", type=int, default=50)
    given = arguments.parse_args()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    for one in Ledger.of_study(Workspace.from_environment(), given.study).searches(given.study):
        compare(one, given.seeds)
