"""What was decided on dev: how the variants compare there, and why each winner won."""

import math
import statistics

from orchestrator.report.evidence import SearchEvidence, by_dataset
from orchestrator.report.formatting import MISSING, counted, deviation_percent, mean_percent, percent, points, setting
from orchestrator.report.tables import RUN_COLUMNS, Row, TextTable, run_rows


def dev_table(searches: list[SearchEvidence]) -> TextTable:
    rows: list[Row] = [
        (
            search.label + " (pretrained)" * bool(search.status.pretrained),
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
        "Over the winner's runs: its trial, its reruns, and its final seeds where they stopped on dev. Each score is "
        "the run's best epoch, and the winner was chosen on these scores, so dev flatters."
    ]
    if len(searches) > len(by_dataset(searches)):
        notes.append(
            "Difference is from the first variant of the data set, where both have the same dev examples. "
            "SE is its standard error over runs alone: a difference under twice that may be the seeds' luck."
        )
    header = ("Search", "Dev", "SD", "Runs", "Difference", "SE", "Each run")
    return TextTable("Dev accuracy in percent", header, rows, tuple(notes))


def winners_table(searches: list[SearchEvidence]) -> TextTable:
    rows: list[Row] = []
    for search in searches:
        best = search.status.winner
        chosen = (str(best.number), setting(best.params)) if best else (MISSING, MISSING)
        rows.append((search.label, *chosen, str(search.status.test_scorings), why_it_won(search)))
    return TextTable("Winners", ("Search", "Trial", "Setting", "Test scorings", "Why"), rows)


def reruns_table(searches: list[SearchEvidence]) -> TextTable:
    rows: list[Row] = []
    for status in (search.status for search in searches):
        rerun = {run.trial for run in status.reruns}
        for trial in sorted(status.trials, key=lambda trial: -(trial.dev_accuracy or 0)):
            if trial.number in rerun:
                scores = status.rerun_scores(trial.number)
                each = (
                    percent(run.dev_accuracy) if run.state == "complete" else run.state
                    for run in status.reruns
                    if run.trial == trial.number
                )
                name = f"trial {trial.number}" + " (best)" * (trial.number == status.best_trial)
                figures = (percent(trial.dev_accuracy), mean_percent(scores), deviation_percent(scores))
                rows.append((status.label, name, setting(trial.params), *figures, ", ".join(each)))
    header = ("Search", "Trial", "Setting", "In the search", "Rerun mean", "SD", "Each rerun")
    note = (
        "Dev accuracy of the leading trials, trained again on fresh seeds. The score in the search is left out of "
        "the mean, since luck in it is what made the shortlist. A failed rerun counts as 0."
    )
    return TextTable("Reruns", header, rows, (note,))


def runs_table(searches: list[SearchEvidence]) -> TextTable:
    rows = [(search.label, *row) for search in searches for row in run_rows(search.status)]
    return TextTable("Every run", ("Search", *RUN_COLUMNS), rows)


def why_it_won(search: SearchEvidence) -> str:
    status, best = search.status, search.status.winner
    if status.as_given:
        return "Nothing was searched: the final seeds ran with the settings as given."
    if best is None:
        if status.trials and all(trial.state == "failed" for trial in status.trials):
            return f"Every trial failed. The last: {status.trials[-1].reason}"
        return "No trial has finished."
    if not search.settled or any(run.state == "running" for run in status.reruns):
        return f"Trial {best.number} leads so far; the choice is not made yet."
    complete = [trial for trial in status.trials if trial.state == "complete"]
    means = {
        trial.number: statistics.mean(scores) for trial in complete if (scores := status.rerun_scores(trial.number))
    }
    own = means.pop(best.number, None)
    if own is None or not means:
        if len(complete) == 1:
            return f"Trial {best.number} is the only complete trial."
        return (
            f"Trial {best.number} has the highest dev accuracy, {percent(best.dev_accuracy)}, of {len(complete)} "
            "complete trials (of equals, the earliest wins). That rests on one seed each."
        )
    rival = max(means, key=means.__getitem__)
    reruns = counted(len(status.rerun_scores(best.number)), "rerun")
    opening = f"Trial {best.number} has a mean of {percent(own)} over {reruns}"
    if math.isclose(own, means[rival], abs_tol=1e-9):
        return f"{opening}, level with trial {rival}. The tie goes to the one that ranked higher in the search."
    if own < means[rival]:
        return f"{opening}. Trial {rival} has {percent(means[rival])}, on reruns that the last choice did not count."
    leader = max(complete, key=lambda trial: trial.dev_accuracy or 0)
    upset = f" Trial {leader.number} had led the search." if leader is not best else ""
    return f"{opening}, against {percent(means[rival])} for the runner-up, trial {rival}.{upset}"


def _against_first(search: SearchEvidence, first: SearchEvidence) -> tuple[str, str]:
    ours, theirs = search.dev_scores, first.dev_scores
    if search is first or not ours or not theirs or _dev_identity(search) != _dev_identity(first):
        return MISSING, MISSING
    difference = points(statistics.mean(ours) - statistics.mean(theirs))
    if min(len(ours), len(theirs)) < 2:
        return difference, MISSING
    return difference, percent(math.sqrt(sum(statistics.variance(scores) / len(scores) for scores in (ours, theirs))))


def _dev_identity(search: SearchEvidence) -> tuple[object, ...]:
    definition = search.definition
    drawn = definition.held_out and (definition.data_hashes["train"], definition.protocol["search.seed"])
    return definition.data_hashes["dev"], definition.held_out, drawn
