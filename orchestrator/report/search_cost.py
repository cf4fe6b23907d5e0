"""What a search cost, and what it would have found with fewer trials."""

from collections import Counter

from orchestrator.formatting import MISSING, counted, duration, percent, with_remarks
from orchestrator.report.report_data import SearchReportData
from orchestrator.report.tables import Row, TextTable
from orchestrator.store.records import Run
from semparse_core.evaluation.expected_best import expected_best


def trial_scores(search: SearchReportData) -> list[float]:
    """Return the dev accuracy of every finished trial. A failed one used up a draw, so it counts as 0."""
    failed = sum(run.role == "trial" and run.state == "failed" for run in search.runs)
    scores = [run.dev_accuracy or 0.0 for run in search.scored_trials]
    return scores + [0.0] * failed if scores else []


def expected_best_caveats(searches: list[SearchReportData]) -> str:
    """Return the limits of the expected best that apply to these searches."""
    samplers = {search.definition.sampling.sampler for search in searches}
    states = {run.state for search in searches for run in search.runs if run.role == "trial"}
    applies = {
        "The estimate of Dodge et al. (2019) takes the trials for independent random draws, and errs low as it nears "
        "the number that were run.": True,
        "TPE steers later trials towards good settings, so the curve overstates what a few random trials "
        "would find.": "tpe" in samplers,
        "A grid is not drawn at random: the curve is for picking among the points tried.": "grid" in samplers,
        "Pruned trials count with their peak when stopped, which understates them.": "pruned" in states,
        "Failed trials count as 0.": "failed" in states,
    }
    return " ".join(caveat for caveat, holds in applies.items() if holds)


def expected_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for search in searches:
        scores = trial_scores(search)
        if len(scores) > 1:
            powers_of_two = [2**power for power in range(len(scores).bit_length())]
            for trials in sorted({*powers_of_two, len(scores)}):
                rows.append((search.label, str(trials), *map(percent, expected_best(scores, trials))))
    header = ("Search", "Trials", "Expected best", "SD")
    return TextTable("Expected best dev accuracy", header, rows, (expected_best_caveats(searches),))


def compute_table(searches: list[SearchReportData]) -> TextTable:
    rows = [(search.label, *_compute_cells(search.runs), "; ".join(hardware(search)) or MISSING) for search in searches]
    if len(searches) > 1:
        rows.append(("all", *_compute_cells([run for search in searches for run in search.runs]), ""))
    header = ("Search", "Runs", "Epochs", "In trials", "In reruns", "In finals", "Total time", "Hardware")
    note = (
        "This is the time spent on training, evaluation and saving, summed over the runs of each search's present "
        "round, including those of earlier winners. Runs overlap, so it is not wall-clock time. It leaves out "
        "start-up, and work that was lost to interruptions."
    )
    return TextTable("Compute", header, rows, (note,))


def hardware(search: SearchReportData) -> list[str]:
    """Name each kind of machine that a search ran on, the commonest first."""
    machines: Counter[str] = Counter()
    for progress in search.progress.values():
        recorded = progress.environment
        if "hardware.cpu" in recorded:
            threads = counted(int(recorded["hardware.threads"]), "thread")
            machines[recorded.get("hardware.gpu") or f"{recorded['hardware.cpu']}, {threads}"] += 1
    return [with_remarks(name, {counted(runs, "run"): len(machines) > 1}) for name, runs in machines.most_common()]


def _compute_cells(runs: list[Run]) -> Row:
    """Return the cells for the runs, their epochs, and the time in trials, reruns, finals and all together."""
    stages = [[run for run in runs if run.role == role] for role in ("trial", "rerun")]
    stages += [[run for run in runs if run.sees_test], runs]
    times = (duration(sum(run.busy_seconds for run in stage)) if stage else MISSING for stage in stages)
    return (str(len(runs)), str(sum(run.epochs for run in runs)), *times)
