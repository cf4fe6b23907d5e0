"""The tables that the terminal shows. They need only a study's status."""

from orchestrator.formatting import (
    MISSING,
    counted,
    deviation_percent,
    duration,
    joined,
    mean_percent,
    percent,
    setting,
    with_remarks,
)
from orchestrator.ledger.status import FinalStatus, RerunStatus, SearchStatus, StudyStatus, TrialStatus
from orchestrator.report.metric_tables import metrics_table, objectives_table
from orchestrator.report.tables import Row, TextTable

RUN_COLUMNS = ("Run", "State", "Setting", "Epochs", "Dev", "Test", "Time", "Reason")


def results_table(status: StudyStatus) -> TextTable:
    header = ("Search", "Best setting", "Dev", "Reruns", "Test", "SD", "Seeds", "Paper")
    mixed = _datasets_in_several_rounds(status)
    rows = [row for search in status.searches for row in _results(search, search.dataset in mixed)]
    notes = []
    if any(search.paper_accuracy for search in status.searches):
        notes.append("Paper is the Transformer of Ferraro and Suominen (2020).")
    if mixed:
        notes.append(f"The rounds of {joined(mixed)} may have different examples, so their scores do not compare.")
    table = TextTable(f"{status.study}: accuracy in percent", header, rows, tuple(notes))
    return table if any(search.reruns for search in status.searches) else table.without("Reruns")


def results_as_sentences(status: StudyStatus) -> list[str]:
    """For a notice, which may be read on a phone."""
    sentences, mixed = [], _datasets_in_several_rounds(status)
    for search in status.searches:
        scores, best = search.test_accuracies, search.winner
        parts = [f"{mean_percent(scores)}% on test over {counted(len(scores), 'seed')}"] if scores else []
        if best:
            trials = counted(len(search.trials), "trial")
            parts.append(f"{percent(best.dev_accuracy)}% on dev for the best of {trials} ({setting(best.params)})")
        label = with_remarks(search.label, _progress_remarks(search, search.dataset in mixed))
        sentences.append(f"{label}: {', and '.join(parts) or 'no score yet'}.")
    return sentences


def runs_table(search: SearchStatus) -> TextTable:
    title = f"{search.label} (profile {search.profile}; test scored {counted(search.test_scorings, 'time')})"
    return TextTable(title, RUN_COLUMNS, run_rows(search)).compact()


def summary_tables(status: StudyStatus) -> list[TextTable]:
    further = (metrics_table(status.searches), objectives_table(status.searches, leaders_only=True))
    return [results_table(status), *(table.compact() for table in further if table.rows)]


def all_tables(status: StudyStatus) -> list[TextTable]:
    return [*summary_tables(status), *map(runs_table, status.searches)]


def run_rows(search: SearchStatus) -> list[Row]:
    rows = [_run(search.trial_title(run.number), run, setting(run.params)) for run in search.trials]
    rows += [_run(f"rerun of {run.trial}", run, f"seed {run.seed}") for run in search.reruns]
    rows += [_run(f"final seed {run.seed}", run) for run in search.final]
    if search.ensemble:
        rows.append(_run(f"ensemble of {search.ensemble.members}", search.ensemble))
    return rows


def _run(name: str, run: TrialStatus | RerunStatus | FinalStatus, described: str = "") -> Row:
    test = run.test_accuracy if isinstance(run, FinalStatus) else None
    figures = (str(run.epochs or MISSING), percent(run.dev_accuracy), percent(test), duration(run.seconds))
    state = "paused" if isinstance(run, TrialStatus) and run.paused else run.state
    return (name, state, described, *figures, run.reason or "")


def _datasets_in_several_rounds(status: StudyStatus) -> list[str]:
    rounds: dict[str, set[int]] = {}
    for search in status.searches:
        rounds.setdefault(search.dataset, set()).add(search.round)
    return [dataset for dataset, numbers in rounds.items() if len(numbers) > 1]


def _progress_remarks(search: SearchStatus, shows_round: bool) -> dict[str, bool]:
    has_runs = bool(search.trials or search.final)
    return {
        f"round {search.round}": shows_round,
        "not run yet": not has_runs,
        "unfinished": has_runs and search.unfinished,
    }


def _results(search: SearchStatus, shows_round: bool) -> list[Row]:
    best, scores, ensemble = search.winner, search.test_accuracies, search.ensemble
    remarks = {"synthetic": search.dataset == "demo", "pretrained": search.pretrained}
    label = with_remarks(search.label, {**remarks, **_progress_remarks(search, shows_round)})
    paper = percent(search.paper_accuracy)
    chosen = setting(best.params) if best else setting({}) if search.as_given else None
    dev_scores = [run.dev_accuracy for run in search.final if run.state == "complete" and run.dev_accuracy is not None]
    seeds = (
        label,
        " ".join(filter(None, [search.pretrained, chosen])) if chosen else MISSING,
        percent(best.dev_accuracy) if best else mean_percent(dev_scores),
        mean_percent(search.rerun_scores(search.best_trial)),
        mean_percent(scores),
        deviation_percent(scores),
        str(len(scores)),
        paper,
    )
    if ensemble is None:
        return [seeds]
    dev, test = percent(ensemble.dev_accuracy), percent(ensemble.test_accuracy)
    return [seeds, (label, f"ensemble of {ensemble.members}", dev, MISSING, test, MISSING, MISSING, paper)]
