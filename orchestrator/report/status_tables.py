"""The tables that the terminal shows. They need only a study's status."""

from orchestrator.formatting import (
    MISSING,
    counted,
    deviation_percent,
    duration,
    joined,
    listed,
    mean_percent,
    percent,
    setting,
    with_remarks,
)
from orchestrator.report import departures
from orchestrator.report.metric_tables import metrics_table, objectives_table
from orchestrator.report.tables import Row, TextTable
from orchestrator.store.status import FinalStatus, RerunStatus, SearchStatus, StudyStatus, TrialStatus
from semparse_core.corpora.catalogue import is_synthetic
from semparse_core.data.splits import MIN_DEV_EXAMPLES

PAPER_NOTE = "Paper is the Transformer of Ferraro and Suominen (2020)."
RUN_COLUMNS = ("Run", "State", "Setting", "Epochs", "Dev", "Test", "Time", "Reason")


def results_table(status: StudyStatus) -> TextTable:
    header = ("Search", "Best setting", "Dev", "Reruns", "Test", "SD", "Seeds", "Answers", "Tokens", "Paper")
    rows = [row for search in status.searches for row in _result_rows(search, status)]
    notes = []
    if compared := [search for search in status.searches if search.paper_accuracy]:
        notes += [f"Tokens is the test accuracy token for token. {PAPER_NOTE}", *departures.notes(compared)]
    if has_answers := any(_answer_accuracies(search.final) for search in status.searches):
        notes.append("Answers is the share of right answers on test. Dev and Test count only forms like the gold one.")
    if status.not_begun:
        notes.append(not_run_sentence(status.not_begun))
    if mixed := dict.fromkeys(search.dataset for search in status.searches if which_test_set(search, status.searches)):
        notes.append(f"The variants of {joined(list(mixed))} have different test sets, whose scores do not compare.")
    notes += [sentence for search in status.searches for sentence in promotion_sentences(search)]
    table = TextTable(f"{status.study}: accuracy in percent", header, rows, tuple(notes))
    table = table if has_answers else table.without("Answers")
    table = table if compared else table.without("Tokens")
    return table if any(search.reruns for search in status.searches) else table.without("Reruns")


def results_as_sentences(status: StudyStatus) -> list[str]:
    """Return a sentence on each search's result, for a notification that may be read on a phone."""
    sentences = []
    for search in status.searches:
        scores, best = search.test_accuracies, search.winner
        parts = [f"{mean_percent(scores)}% on test over {counted(len(scores), 'seed')}"] if scores else []
        if best:
            trials = counted(len(search.trials), "trial")
            parts.append(f"{percent(best.dev_accuracy)}% on dev for the best of {trials} ({setting(best.params)})")
        label = with_remarks(search.label, _progress_remarks(search, status))
        sentences.append(f"{label}: {', and '.join(parts) or 'no score yet'}.")
    return sentences


def runs_table(search: SearchStatus) -> TextTable:
    title = f"{search.label} (profile {search.profile}; test scored {counted(search.test_scorings, 'time')})"
    return TextTable(title, RUN_COLUMNS, run_rows(search)).compact()


def summary_tables(status: StudyStatus) -> list[TextTable]:
    """Return the results, and the further metrics and objectives where the study has any."""
    further = (metrics_table(status.searches), objectives_table(status.searches, leaders_only=True))
    return [results_table(status), *(table.compact() for table in further if table.rows)]


def all_tables(status: StudyStatus) -> list[TextTable]:
    return [*summary_tables(status), *map(runs_table, status.searches)]


def run_rows(search: SearchStatus) -> list[Row]:
    rows = [_run_row(search.trial_title(run.number), run, setting(run.params)) for run in search.trials]
    rows += [_run_row(f"rerun of {run.trial}", run, f"seed {run.seed}") for run in search.reruns]
    rows += [_run_row(f"final seed {run.seed}", run) for run in search.final]
    if search.ensemble:
        rows.append(_run_row(f"ensemble of {search.ensemble.members}", search.ensemble))
    return rows


def _run_row(name: str, run: TrialStatus | RerunStatus | FinalStatus, described: str = "") -> Row:
    test = run.test_accuracy if isinstance(run, FinalStatus) else None
    figures = (str(run.epochs or MISSING), percent(run.dev_accuracy), percent(test), duration(run.seconds))
    state = "paused" if isinstance(run, TrialStatus) and run.paused else run.state
    return (name, state, described, *figures, run.reason or "")


def not_run_sentence(labels: list[str]) -> str:
    return f"{listed(labels, 'searches')} {'has' if len(labels) == 1 else 'have'} not run yet."


def promotion_sentences(search: SearchStatus) -> list[str]:
    """Say what the last update decided, and how often test has had a say in such decisions."""
    sentences = [f"{search.label}, round {search.round}: {search.handover}"] if search.handover else []
    if search.promotions_on_test:
        sentences.append(
            f"Test has chosen the model in use {counted(search.promotions_on_test, 'time')} on {search.label}, so that "
            f"model's test score is a little optimistic. To prevent that, keep {MIN_DEV_EXAMPLES} or more dev "
            "examples out of training."
        )
    return sentences


def which_test_set(search: SearchStatus, searches: list[SearchStatus]) -> str:
    """Say which test set a search has, where its data set has several: by round if that tells, or else by number."""
    siblings = [other for other in searches if other.dataset == search.dataset]
    test_sets = list(dict.fromkeys((other.test_hash, other.language) for other in siblings))
    if len(test_sets) < 2:
        return ""
    rounds = {other.round for other in siblings}
    # The rounds tell the test sets apart only if each round has a single one, which is its own.
    pairings = {(other.round, other.test_hash, other.language) for other in siblings}
    if len(rounds) == len(test_sets) == len(pairings):
        return f"round {search.round}"
    return f"test set {test_sets.index((search.test_hash, search.language)) + 1}"


def _progress_remarks(search: SearchStatus, status: StudyStatus) -> dict[str, object]:
    """Return the remarks that may follow a search's label, each with whether it applies."""
    has_runs = bool(search.trials or search.final)
    test_set = which_test_set(search, status.searches)
    all_failed = bool(search.trials) and all(trial.state == "failed" for trial in search.trials)
    return {
        test_set: test_set,
        "not run yet": not has_runs,
        "unfinished": has_runs and not all_failed and (search.unfinished or not search.winner_chosen),
    }


def _result_rows(search: SearchStatus, status: StudyStatus) -> list[Row]:
    """Return the row for a search's final seeds, and one for their ensemble if it has one."""
    best, scores, ensemble = search.winner, search.test_accuracies, search.ensemble
    remarks = {"synthetic": is_synthetic(search.dataset), "pretrained": search.pretrained}
    label = with_remarks(search.label, {**remarks, **_progress_remarks(search, status)})
    paper = percent(search.paper_accuracy)
    chosen = MISSING
    if best or search.as_given:
        chosen = " ".join(filter(None, [search.pretrained, setting(best.params if best else {})]))
    dev_scores = [run.dev_accuracy for run in search.final if run.state == "complete" and run.dev_accuracy is not None]
    seeds_row = (
        label,
        chosen,
        percent(best.dev_accuracy) if best else mean_percent(dev_scores),
        mean_percent(search.rerun_scores(search.best_trial)),
        mean_percent(scores),
        deviation_percent(scores),
        str(len(scores)),
        mean_percent(_answer_accuracies(search.final)),
        mean_percent(search.token_accuracies),
        paper,
    )
    if ensemble is None:
        return [seeds_row]
    dev, test = percent(ensemble.dev_accuracy), percent(ensemble.test_accuracy)
    answers = mean_percent(_answer_accuracies([ensemble]))
    figures = (dev, MISSING, test, MISSING, MISSING, answers, percent(ensemble.test_string_accuracy), paper)
    return [seeds_row, (label, f"ensemble of {ensemble.members}", *figures)]


def _answer_accuracies(runs: list[FinalStatus]) -> list[float]:
    return [run.test_metrics["answer_accuracy"] for run in runs if "answer_accuracy" in run.test_metrics]
