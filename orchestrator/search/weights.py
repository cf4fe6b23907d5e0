"""Deletes the weights of runs that can no longer be resumed, win or be deployed."""

from collections import defaultdict

from orchestrator.search.stages import shortlist_length
from orchestrator.store.records import Run
from orchestrator.store.search import Search
from orchestrator.study.plan import SearchPlan

_PAUSED_BYTES = 8 * 2**30
_FEWEST_PAUSED, _MOST_PAUSED = 4, 200


def most_paused_trials(bytes_of_each: int) -> int:
    """Return how many paused trials of that size one search keeps on disk."""
    return min(_MOST_PAUSED, max(_FEWEST_PAUSED, _PAUSED_BYTES // max(1, bytes_of_each)))


class WeightCleaner:
    def __init__(self, search: Search, plan: SearchPlan) -> None:
        self._search = search
        self._plan = plan
        self._leaders = self._find_leaders()

    def clean_all(self) -> None:
        """Delete the unneeded weights of every run. A driver that was killed may have left some."""
        files_of_run = defaultdict(list)
        for path in self._search.folder.files():
            key, _, name = path.partition("/")
            files_of_run[key].append(name)
        for run in self._search.runs.values():
            if not self._needs_weights(run):
                self._search.files(run).drop_weights(files_of_run[run.key])

    def clean_after(self, ended: Run) -> None:
        """Delete the weights of a run that has just ended, or of the leaders that it has displaced."""
        former_leaders, self._leaders = self._leaders, self._find_leaders()
        for key in former_leaders | {ended.key}:
            run = self._search.runs[key]
            if not self._needs_weights(run):
                files = self._search.files(run)
                files.drop_weights(files.folder.files())

    def _find_leaders(self) -> set[str]:
        """Return the keys of the trials whose weights are kept.

        Any trial of the shortlist may win, and the last winner stands until the next reruns end.
        """
        search = self._search
        count = max(self._plan.search.keep_checkpoints, shortlist_length(search, self._plan))
        leaders = [*search.ranking[:count], *search.pareto_front]
        if search.best:
            leaders.append(search.best)
        return {trial.key for trial in leaders}

    def _needs_weights(self, run: Run) -> bool:
        # Even a failed final run, or a rerun that was set aside, may resume from its last save.
        is_set_aside = run.role == "rerun" and run.state == "pruned"
        return run.state == "running" or run.key in self._leaders or run.sees_test or is_set_aside
