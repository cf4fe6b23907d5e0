"""Tables of what a study scores besides accuracy: further metrics, named test sets and objectives."""

import statistics
from collections.abc import Sequence

from orchestrator.formatting import MISSING, metric_value, setting
from orchestrator.report.tables import Row, TextTable
from orchestrator.store.status import FinalStatus, SearchStatus
from orchestrator.study.objectives import BY_ACCURACY
from semparse_core.evaluation.metrics import ACCURACY, THE_THREE_ACCURACIES


def metrics_table(searches: Sequence[SearchStatus]) -> TextTable:
    rows: list[Row] = []
    for search in searches:
        scores: dict[tuple[str, str], list[float]] = {}
        for run in search.final:
            for test_and_metric, score in _further_scores(run).items():
                scores.setdefault(test_and_metric, []).append(score)
        for (test, metric), seeds in scores.items():
            mean, deviation = statistics.mean(seeds), statistics.stdev(seeds) if len(seeds) > 1 else None
            figures = (metric_value(metric, mean), metric_value(metric, deviation), str(len(seeds)))
            rows.append((search.label, test, metric, *figures))
    note = "Over the final seeds. Accuracy is in percent, and any other metric in its own unit."
    return TextTable("Further test scores", ("Search", "Test set", "Metric", "Mean", "SD", "Seeds"), rows, (note,))


def objectives_table(searches: Sequence[SearchStatus], leaders_only: bool = False) -> TextTable:
    """The complete trials of each search that optimises more than accuracy, best first."""
    rows: list[Row] = []
    for search in (search for search in searches if search.objectives != [BY_ACCURACY]):
        trials = [trial for trial in search.trials if trial.state == "complete"]
        trials.sort(key=lambda trial: [-one.signed_score(trial.dev_score(one.name)) for one in search.objectives])
        for trial in trials:
            on_front = trial.number in search.pareto_front
            if leaders_only and not on_front and trial.number != search.best_trial:
                continue
            cells = [
                cell
                for one in search.objectives
                for cell in (str(one), metric_value(one.name, trial.dev_score(one.name)))
            ]
            cells += [MISSING, MISSING, MISSING] if len(search.objectives) == 1 else ["yes" if on_front else "no"]
            rows.append((search.label, search.trial_title(trial.number), setting(trial.params), *cells))
    header = ("Search", "Trial", "Setting", "Objective", "Dev", "Second objective", "Its dev", "Pareto front")
    notes = ["The first objective chooses the winner."] if any(search.pareto_front for search in searches) else []
    return TextTable("Objectives on dev", header, rows, tuple(notes))


def _further_scores(run: FinalStatus) -> dict[tuple[str, str], float]:
    if not run.named_tests:
        return {(MISSING, metric): score for metric, score in run.test_metrics.items()}
    return {
        (test, metric): score
        for test, scores in run.named_tests.items()
        for metric, score in scores.items()
        if metric == ACCURACY or metric not in ("examples", *THE_THREE_ACCURACIES)
    }
