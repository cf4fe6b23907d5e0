"""Tables of what a study scores besides accuracy: further metrics, named test sets and objectives."""

import statistics
from collections.abc import Sequence
from functools import partial

from orchestrator.formatting import MISSING, metric_value, setting
from orchestrator.report.tables import Row, TextTable
from orchestrator.store.status import FinalStatus, SearchStatus, TrialStatus
from orchestrator.study.objectives import BY_ACCURACY
from semparse_core.evaluation.metrics import ACCURACY, THE_THREE_ACCURACIES


def metrics_table(searches: Sequence[SearchStatus]) -> TextTable:
    """Give each further metric, and each named test set, over the final seeds."""
    rows: list[Row] = []
    for search in searches:
        scores: dict[tuple[str, str], list[float]] = {}
        for run in search.final:
            for test_and_metric, score in _further_scores(run).items():
                scores.setdefault(test_and_metric, []).append(score)
        for (test, metric), seeds in scores.items():
            mean = statistics.mean(seeds)
            deviation = statistics.stdev(seeds) if len(seeds) > 1 else None
            figures = (metric_value(metric, mean), metric_value(metric, deviation), str(len(seeds)))
            rows.append((search.label, test, metric, *figures))
    note = "Each figure is over the final seeds. Accuracy is in percent, and any other metric is in its own unit."
    return TextTable("Further test scores", ("Search", "Test set", "Metric", "Mean", "SD", "Seeds"), rows, (note,))


def objectives_table(searches: Sequence[SearchStatus], leaders_only: bool = False) -> TextTable:
    """List the complete trials, best first, of each search that optimises something other than accuracy alone.

    With `leaders_only`, only the winner and the Pareto front are listed.
    """
    rows: list[Row] = []
    for search in searches:
        if search.objectives == [BY_ACCURACY]:
            continue
        trials = [trial for trial in search.trials if trial.state == "complete"]
        trials.sort(key=partial(_signed_scores, search), reverse=True)
        for trial in trials:
            on_front = trial.number in search.pareto_front
            if leaders_only and not on_front and trial.number != search.best_trial:
                continue
            cells = []
            for objective in search.objectives:
                cells += [str(objective), metric_value(objective.name, trial.dev_score(objective.name))]
            if len(search.objectives) == 1:
                cells += [MISSING, MISSING, MISSING]
            else:
                cells.append("yes" if on_front else "no")
            rows.append((search.label, search.trial_title(trial.number), setting(trial.params), *cells))
    header = ("Search", "Trial", "Setting", "Objective", "Dev", "Second objective", "Its dev", "Pareto front")
    notes = ["The first objective chooses the winner."] if any(search.pareto_front for search in searches) else []
    return TextTable("Objectives on dev", header, rows, tuple(notes))


def _signed_scores(search: SearchStatus, trial: TrialStatus) -> list[float]:
    return [objective.signed_score(trial.dev_score(objective.name)) for objective in search.objectives]


def _further_scores(run: FinalStatus) -> dict[tuple[str, str], float]:
    """Return the scores of a run that the main results leave out, by test set and metric."""
    if not run.named_tests:
        return {(MISSING, metric): score for metric, score in run.test_metrics.items()}
    return {
        (test, metric): score
        for test, scores in run.named_tests.items()
        for metric, score in scores.items()
        if metric == ACCURACY or metric not in ("examples", *THE_THREE_ACCURACIES)
    }
