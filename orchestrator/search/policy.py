"""The policies that steer a search: what to start or resume next, and whether a trial goes on after an evaluation.

A policy reads the search's history and gives advice, which the schedule carries out. It knows nothing of retries,
budgets or files.
"""

from collections.abc import Sequence
from typing import Literal

from orchestrator.search import sampling
from orchestrator.search.pausing import Rungs
from orchestrator.store.definition import Definition
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.study.objectives import BY_ACCURACY, epoch_objective
from orchestrator.study.plan import SearchPlan
from orchestrator.study.space import Params

Decision = Literal["continue", "pause", "prune"]


class Policy:
    """Runs every trial to its end. The other policies extend it.

    Both methods are told which trials are paused, and whether the search may still start new ones.
    """

    def __init__(self, search: Search, enqueued: Sequence[Params]) -> None:
        self._search = search
        self._enqueued = enqueued

    def suggest(self, paused: Sequence[Run], has_new_trials: bool) -> Run | Params | None:
        """Return a paused trial to resume, the settings of a new trial, or None if there is neither."""
        if paused:  # by an earlier launch, with another policy
            return paused[0]
        return sampling.propose(self._search, self._enqueued) if has_new_trials else None

    def on_evaluation(self, trial: Run, paused: Sequence[Run], has_new_trials: bool) -> Decision:
        """Decide whether a trial goes on. Its new score is already in the search's history."""
        return "continue"


class PruningPolicy(Policy):
    """Ends poor trials for good, as Optuna's median or Hyperband pruner advises."""

    def __init__(self, search: Search, enqueued: Sequence[Params]) -> None:
        super().__init__(search, enqueued)
        self._pruning = sampling.OptunaPruning(search)

    def on_evaluation(self, trial: Run, paused: Sequence[Run], has_new_trials: bool) -> Decision:
        return "prune" if self._pruning.should_prune(trial) else "continue"


class PausingPolicy(Policy):
    """Pauses a trial at a rung unless it is the one most worth resuming. pausing.py has the rules."""

    def __init__(self, search: Search, enqueued: Sequence[Params], plan: SearchPlan, rungs: Rungs) -> None:
        super().__init__(search, enqueued)
        self._plan = plan
        self._rungs = rungs
        self._evaluations_seen = {trial.number: len(search.dev_curve(trial)) for trial in search.trials}

    def suggest(self, paused: Sequence[Run], has_new_trials: bool) -> Run | Params | None:
        if trial := self._rungs.next_to_resume(paused, has_new_trials):
            return trial
        return sampling.propose(self._search, self._enqueued, self._rungs.most_promising) if has_new_trials else None

    def on_evaluation(self, trial: Run, paused: Sequence[Run], has_new_trials: bool) -> Decision:
        evaluations = len(self._search.dev_curve(trial))
        is_new = evaluations > self._evaluations_seen.get(trial.number, 0)  # a resumed trial repeats its last one
        self._evaluations_seen[trial.number] = evaluations
        is_at_rung = evaluations.bit_count() == 1
        if not (is_new and is_at_rung):
            return "continue"
        if not has_begun_to_learn(self._search, self._plan):  # scores near zero tell no setting from another
            return "continue"
        return "continue" if self._rungs.next_to_resume([*paused, trial], has_new_trials) is trial else "pause"


def policy_for(search: Search, plan: SearchPlan, rungs: Rungs, enqueued: Sequence[Params]) -> Policy:
    """Return the policy that `search.pruner` names. `enqueued` settings are tried before any are sampled."""
    pruner = pruner_in_effect(search.definition)
    if pruner == "pause":
        return PausingPolicy(search, enqueued, plan, rungs)
    return Policy(search, enqueued) if pruner == "none" else PruningPolicy(search, enqueued)


def pruner_in_effect(definition: Definition) -> str:
    """Return `search.pruner`, or "none" where no trial can be judged before its end.

    A trial that trails on one objective may lead on the other, and a cost says nothing of how learning goes.
    """
    if len(definition.objectives) > 1 or definition.objectives[0].is_cost:
        return "none"
    return definition.sampling.pruner


def has_begun_to_learn(search: Search, plan: SearchPlan) -> bool:
    """Whether some trial has reached `search.min_accuracy`. It is always true for an objective other than accuracy."""
    if epoch_objective(plan.objectives) != BY_ACCURACY:
        return True
    return any((trial.dev_accuracy or 0) >= plan.search.min_accuracy for trial in search.trials)
