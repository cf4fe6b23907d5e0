"""Hands out one search's runs in order, and stores what becomes of each.

The policy (policy.py) chooses among the trials, stages.py says which runs follow them, and weights.py clears up after
them. Workers, retries and budgets belong to the `execution` package, which calls this.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from orchestrator.search.pausing import Ladder, Rungs
from orchestrator.search.policy import has_begun_to_learn, policy_for
from orchestrator.search.stages import follow_up_stages
from orchestrator.search.weights import WeightCleaner, most_paused_trials
from orchestrator.store.records import Run, State, progress_fields
from orchestrator.store.search import Search
from orchestrator.study.inputs import Inputs
from orchestrator.study.plan import SearchPlan
from orchestrator.study.space import Params, is_in_space, space_size

_FAILURES_BEFORE_GIVING_UP = 5
# What it takes to judge that a search learns nothing. A smoke test of a few epochs shows nothing either way.
_TRIALS_TO_JUDGE, _EPOCHS_TO_JUDGE = 3, 30

Notify = Callable[[Search, Run, str], None]  # is told what has happened to a run


class Schedule:
    """The runs that one search has still to hand out, and those that are out with a worker.

    Running, resuming and extending a search are the same: unfinished runs are handed out again, and then new trials
    until there are enough. Each follow-up stage opens when every run before it has ended.
    """

    def __init__(
        self,
        search: Search,
        plan: SearchPlan,
        inputs: Inputs,
        notify: Notify,
        retry_failed: bool = False,
        enqueued: Sequence[Params] = (),
    ) -> None:
        self.search = search
        self.plan = plan
        self.inputs = inputs
        self.seeds = plan.seeds_for(inputs.dataset)
        self.trials_wanted = _trials_wanted(search, plan)
        self.issued: set[str] = set()  # the keys of the runs that are out with a worker
        self._notify = notify
        self._retry_failed = retry_failed

        self._rungs = Rungs(search, Ladder.of_search(search.definition, self.trials_wanted, plan.shortlist))
        self._policy = policy_for(search, plan, self._rungs, enqueued)
        self._stages = follow_up_stages(search, plan, self.seeds)
        self._weights = WeightCleaner(search, plan)

        # What is left to hand out, besides the paused trials.
        self._interrupted = [trial.key for trial in search.trials if trial.state == "running" and not trial.paused]
        self._failed_to_repeat = _failed_trials(search) if retry_failed else []
        self._trials_to_propose = max(0, self.trials_wanted - sum(trial.retry_of is None for trial in search.trials))
        self._follow_ups: list[Run] = []  # of the stage that is open

        # Why the search may end before it has all its trials.
        self._failures = 0
        self._cut_reason: str | None = None
        self._spared_by_cut: set[str] = set()
        self.stays_near_zero = self._is_not_learning()

        self._open_next_stage()
        self._weights.clean_all()

    @property
    def is_cut_short(self) -> bool:
        return self._cut_reason is not None

    @property
    def trials_to_add(self) -> int:
        """How many more trials the search will start."""
        only_fails = self._failures >= _FAILURES_BEFORE_GIVING_UP and not self.search.best and not self._paused
        if only_fails or self.stays_near_zero or self.is_cut_short:
            return 0
        return len(self._failed_to_repeat) + self._trials_to_propose

    @property
    def runs_ready(self) -> int:
        """How many more runs could start now, if there were slots for them."""
        resumable = self._rungs.count_to_resume(self._paused, self.trials_to_add > 0)
        return len(self._interrupted) + resumable + self.trials_to_add + len(self._follow_ups)

    def has_work(self) -> bool:
        return bool(self.issued or self._interrupted or self.trials_to_add or self._follow_ups or self._paused)

    def next_trial(self) -> Run | None:
        """Hand out a run that was interrupted, or else the trial that the policy suggests."""
        if self._interrupted:
            return self._issue(self.search.runs[self._interrupted.pop(0)])
        suggestion = self._policy.suggest(self._paused, self.trials_to_add > 0)
        if isinstance(suggestion, Run):
            return self._issue(suggestion)
        if not self.trials_to_add:
            return None
        if self._failed_to_repeat:  # as a new trial, so that the failure stays on record
            failed = self._failed_to_repeat.pop(0)
            return self._issue(self.search.add_trial(failed.params, retry_of=failed.number))
        if suggestion is None:  # the space is used up
            self._trials_to_propose = 0
            self._open_next_stage()
            return self.next_trial()
        if self.search.finals and not self.search.trials:
            # Final runs that were made without trials bear the number 0, so the first trial must have their settings.
            suggestion = self.search.finals[0].params
        self._trials_to_propose -= 1
        return self._issue(self.search.add_trial(suggestion))

    def next_follow_up_run(self) -> Run | None:
        """Hand out a rerun, a final run or an ensemble, if its stage is open."""
        if not self._follow_ups:
            return None
        run = self._follow_ups.pop(0)
        stored = self.search.runs.get(run.key)
        return self._issue(stored if stored and stored.state == "running" else self.search.add_follow_up_run(run))

    def record_progress(self, key: str, fields: Mapping[str, Any], was_evaluated: bool) -> None:
        """Take in a run's new epochs and scores."""
        run = self.search.runs[key] = replace(self.search.runs[key], **fields)
        if run.role == "trial" and was_evaluated:
            self.search.record_score(run)

    def continue_or_stop(self, key: str, was_evaluated: bool) -> bool:
        """Return whether an unfinished run goes on. If it does not, it has been paused or pruned."""
        run = self.search.runs[key]
        if run.role != "trial" or key in self._spared_by_cut:
            return True
        if self.is_cut_short:
            self.finish(key, "pruned", self._cut_reason)
            return False
        if not was_evaluated:
            return True
        decision = self._policy.on_evaluation(run, self._paused, self.trials_to_add > 0)
        if decision == "prune":
            self.finish(key, "pruned")
        elif decision == "pause":
            self._pause(run)
        return decision == "continue"

    def finish(self, key: str, state: State, reason: str | None = None) -> None:
        self._end(self.search.runs[key], state, reason)
        self._open_next_stage()

    def resume_later(self, key: str, cause: str) -> None:
        """Take back a run that was interrupted, to hand it out again before any other."""
        self.issued.discard(key)
        self._interrupted.append(key)
        self.announce(key, f"{cause}; it will resume")

    def announce(self, key: str, event: str) -> None:
        self._notify(self.search, self.search.runs[key], event)

    def cut_short(self, spared: Sequence[Run], reason: str) -> None:
        """Start no more trials, and prune all but the `spared`, which run to their end.

        A trial that is out with a worker is pruned at its next report.
        """
        self._cut_reason = reason
        self._spared_by_cut = {trial.key for trial in spared}
        self._interrupted = []
        for trial in self.search.trials:
            if trial.state != "running" or trial.key in self.issued:
                continue
            if trial.key in self._spared_by_cut:
                self._interrupted.append(trial.key)
            else:
                self._end(trial, "pruned", reason, announce=False)
        self._open_next_stage()

    @property
    def _paused(self) -> list[Run]:
        """The paused trials that the policy may resume."""
        if self.stays_near_zero:
            return []
        return [trial for trial in self.search.trials if trial.paused and trial.key not in self._interrupted]

    def _issue(self, run: Run) -> Run:
        self.issued.add(run.key)
        return self.search.set_paused(run, False) if run.paused else run

    def _pause(self, trial: Run) -> None:
        """Pause a trial. If the paused trials now take too much disk, prune the least promising."""
        self.search.set_paused(trial, True)
        self.issued.discard(trial.key)
        saved_bytes = sum(saved.size or 0 for saved in self.search.files(trial).progress().saved.values())
        limit, paused = most_paused_trials(saved_bytes), self._paused
        if len(paused) > limit:
            for surplus in self._rungs.by_promise(paused)[limit:]:
                self._end(surplus, "pruned")
        self._open_next_stage()

    def _end(self, run: Run, state: State, reason: str | None = None, announce: bool = True) -> None:
        if reason:  # it may have saved more than it reported
            run = replace(run, **progress_fields(self.search.files(run).progress()))
        run = self.search.finish(run, state, reason)
        self.issued.discard(run.key)
        if state == "failed":
            self._failures += 1
        self.stays_near_zero = self._is_not_learning()
        self._weights.clean_after(run)
        if announce:
            self.announce(run.key, state)

    def _open_next_stage(self) -> None:
        """If every run so far has ended, prune the trials that stayed paused, and queue the next stage's runs."""
        if self.issued or self._interrupted or self.trials_to_add:
            return
        if self._policy.suggest(self._paused, has_new_trials=False):
            return
        for trial in self._paused:
            self._end(trial, "pruned")
        while not self._follow_ups and not self.stays_near_zero and (stage := next(self._stages, None)):
            for run in stage.abandoned_runs(self.search):
                self._end(run, "pruned", "no longer wanted: the best trials or the number of seeds changed")
            self._follow_ups = stage.runs_to_do(self.search, self._retry_failed)

    def _is_not_learning(self) -> bool:
        """Whether enough trials have ended near zero accuracy to give the search up."""
        if self.search.winner_chosen or self.is_cut_short or has_begun_to_learn(self.search, self.plan):
            return False
        ended = [trial for trial in self.search.trials if trial.state in ("complete", "pruned")]
        return len(ended) >= _TRIALS_TO_JUDGE and sum(trial.epochs for trial in ended) >= _EPOCHS_TO_JUDGE


def _trials_wanted(search: Search, plan: SearchPlan) -> int:
    """Return `search.trials`, or fewer if the space is too small for so many.

    Trials from before the space was narrowed count towards that number, but use up none of the space.
    """
    space, conditions = search.definition.space, search.definition.conditions
    begun = [run for run in search.trials or search.finals[:1] if run.retry_of is None]
    outside = [run for run in begun if not is_in_space(run.params, space, conditions)]
    return int(min(plan.search.trials, space_size(space, conditions) + len(outside)))


def _failed_trials(search: Search) -> list[Run]:
    """Return the failed trials that have not been repeated."""
    repeated = {trial.retry_of for trial in search.trials}
    return [trial for trial in search.trials if trial.state == "failed" and trial.number not in repeated]
