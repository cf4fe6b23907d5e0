"""The tables on model selection: how the variants compare on dev, and why each winner won."""

import math
import statistics
from collections.abc import Iterator
from functools import partial

from orchestrator.formatting import (
    MISSING,
    counted,
    deviation_percent,
    mean_percent,
    metric_value,
    percent,
    points,
    setting,
    with_remarks,
)
from orchestrator.report.report_data import SearchReportData, by_dataset
from orchestrator.report.status_tables import RUN_COLUMNS, run_rows
from orchestrator.report.tables import Row, TextTable
from orchestrator.store.status import TrialStatus
from orchestrator.study.objectives import BY_ACCURACY


def dev_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = [
        (
            with_remarks(search.label, {"pretrained": search.status.pretrained, **_dev_set_remark(search, group)}),
            mean_percent(search.dev_scores),
            deviation_percent(search.dev_scores),
            str(len(search.dev_scores)),
            *_against_first(search, group[0]),
            ", ".join(map(percent, search.dev_scores)),
        )
        for group in by_dataset(searches).values()
        for search in group
    ]
    notes = [
        "Dev is the accuracy that each winner was chosen on, at the best epoch: the mean of its reruns, or else that "
        "of its trial. It is optimistic, because the winner was chosen for it. Where there was no trial, it is the "
        "mean of the final seeds."
    ]
    if len(searches) > len(by_dataset(searches)):
        notes.append(
            "Difference is from the first variant of the data set, where both have the same dev examples. "
            "With several runs, SE is its standard error over them: a difference under twice that may be luck."
        )
    header = ("Search", "Dev", "SD", "Runs", "Difference", "SE", "Each run")
    return TextTable("Dev accuracy in percent", header, rows, tuple(notes))


def winners_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for search in searches:
        best = search.status.winner
        chosen = (str(best.number), setting(best.params)) if best else (MISSING, MISSING)
        rows.append((search.label, *chosen, str(search.status.test_scorings), why_it_won(search)))
    return TextTable("The winning settings", ("Search", "Trial", "Setting", "Test scorings", "Why"), rows)


def reruns_table(searches: list[SearchReportData]) -> TextTable:
    rows = [row for search in searches for row in _rerun_rows(search)]
    header = ("Search", "Trial", "Setting", "In the search", "Rerun mean", "SD", "Each rerun")
    by_accuracy = all(search.objective == BY_ACCURACY for search in searches)
    scored, failure = ("Dev accuracy", "0") if by_accuracy else ("The first objective on dev", "the worst score")
    note = (
        f"{scored} is given for the leading trials, which were trained again on fresh seeds. The mean leaves out a "
        f"trial's own score, since a lucky score is what made it lead. A failed rerun counts as {failure}."
    )
    return TextTable("Reruns", header, rows, (note,))


def _rerun_rows(search: SearchReportData) -> Iterator[Row]:
    status, objective = search.status, search.objective
    shown = partial(metric_value, objective.name)
    for trial in sorted(status.trials, key=lambda trial: -objective.signed_score(trial.dev_score(objective.name))):
        if reruns := [run for run in status.reruns if run.trial == trial.number]:
            scores = status.rerun_scores(trial.number, objective)
            mean = statistics.fmean(scores) if scores else None
            deviation = statistics.stdev(scores) if len(scores) > 1 and all(map(math.isfinite, scores)) else None
            each = (shown(run.dev_score(objective.name)) if run.state == "complete" else run.state for run in reruns)
            figures = map(shown, (trial.dev_score(objective.name), mean, deviation))
            yield (status.label, status.trial_title(trial.number), setting(trial.params), *figures, ", ".join(each))


def runs_table(searches: list[SearchReportData]) -> TextTable:
    rows = [(search.label, *row) for search in searches for row in run_rows(search.status)]
    return TextTable("Every run", ("Search", *RUN_COLUMNS), rows)


def why_it_won(search: SearchReportData) -> str:
    """Explain how a search chose its winner, or why it has none."""
    status, best = search.status, search.status.winner
    if not search.runs:
        return "It has not run yet."
    if status.as_given:
        return "Nothing was searched: the final seeds ran with the settings as given."
    if best is None:
        if status.trials and all(trial.state == "failed" for trial in status.trials):
            return f"Every trial failed. The last: {status.trials[-1].reason}"
        return "No trial is complete."
    if not search.winner_chosen or any(run.state == "running" for run in status.reruns):
        return f"Trial {best.number} leads so far; the choice is not made yet."
    return _explain_choice(search, best)


def _explain_choice(search: SearchReportData, best: TrialStatus) -> str:
    """Explain a finished choice, which rests on the reruns if there were any, and otherwise on the trials' scores."""
    status, objective = search.status, search.objective
    shown = partial(metric_value, objective.name)
    complete = [trial for trial in status.trials if trial.state == "complete"]
    rerun_scores = {trial.number: status.rerun_scores(trial.number, objective) for trial in complete}
    means = {number: statistics.fmean(scores) for number, scores in rerun_scores.items() if scores}
    winner_mean = means.pop(best.number, None)
    if winner_mean is None or not means:
        if len(complete) == 1:
            return f"Trial {best.number} is the only complete trial."
        tie = "the second objective decides" if len(status.objectives) > 1 else "the earliest wins"
        return (
            f"Trial {best.number} has the {'highest' if objective.maximise else 'lowest'} dev {objective.name}, "
            f"{shown(best.dev_score(objective.name))}, of {len(complete)} complete trials (of equals, {tie}). "
            "That rests on one seed each."
        )
    rival = max(means, key=lambda number: objective.signed_score(means[number]))
    reruns = counted(len(rerun_scores[best.number]), "rerun")
    opening = f"Trial {best.number} has a mean of {shown(winner_mean)} over {reruns}"
    if math.isclose(winner_mean, means[rival], abs_tol=1e-9):
        return f"{opening}, level with trial {rival}. The tie goes to the one that ranked higher in the search."
    if objective.signed_score(winner_mean) < objective.signed_score(means[rival]):
        return f"{opening}. Trial {rival} has {shown(means[rival])}, on reruns that the last choice did not count."
    leader = max(complete, key=lambda trial: objective.signed_score(trial.dev_score(objective.name)))
    upset = f" Trial {leader.number} had led the search." if leader is not best else ""
    return f"{opening}, against {shown(means[rival])} for the runner-up, trial {rival}.{upset}"


def _dev_set_remark(search: SearchReportData, group: list[SearchReportData]) -> dict[str, bool]:
    """Mark a score that does not compare with the first one of its data set."""
    first = next((other for other in group if other.dev_scores), search)
    return {"other dev examples": bool(search.dev_scores) and search.dev_identity != first.dev_identity}


def _against_first(search: SearchReportData, first: SearchReportData) -> tuple[str, str]:
    """Return the cells for the difference on dev from the first variant, and for its standard error."""
    scores, first_scores = search.dev_scores, first.dev_scores
    if search is first or not scores or not first_scores or search.dev_identity != first.dev_identity:
        return MISSING, MISSING
    difference = points(statistics.mean(scores) - statistics.mean(first_scores))
    if min(len(scores), len(first_scores)) < 2:
        return difference, MISSING
    variance = statistics.variance(scores) / len(scores) + statistics.variance(first_scores) / len(first_scores)
    return difference, percent(math.sqrt(variance))
