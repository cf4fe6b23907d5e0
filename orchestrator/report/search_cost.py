"""What a search cost, what it would have found with fewer trials, and which settings mattered."""

import warnings
from collections import Counter

import optuna

from orchestrator.formatting import MISSING, counted, duration, percent, with_remarks
from orchestrator.report.report_data import SearchReportData
from orchestrator.report.tables import Row, TextTable
from orchestrator.store.distributions import distribution
from orchestrator.store.records import Run
from orchestrator.study.space import describe
from semparse_core.evaluation.expected_best import expected_best

FEWEST_TRIALS_FOR_IMPORTANCE = 4
_TOP_SHARE = 0.25


def importances(search: SearchReportData) -> dict[str, float]:
    """Return each searched key's share of the importance, highest first, or nothing where the trials cannot tell."""
    trials = search.scored_trials
    varied = {
        key: distribution(dimension)
        for key, dimension in search.definition.space.items()
        if all(key in run.params for run in trials) and len({run.params[key] for run in trials}) > 1
    }
    scores = [run.signed_score(search.objective) for run in trials]
    if len(trials) < FEWEST_TRIALS_FOR_IMPORTANCE or len(varied) < 2 or len(set(scores)) < 2:
        return {}
    # Pruned trials are added as complete ones. Optuna would leave them out, and with them most of what does badly.
    study = optuna.create_study(direction="maximize")
    study.add_trials(
        optuna.create_trial(params={key: run.params[key] for key in varied}, distributions=varied, value=score)
        for run, score in zip(trials, scores, strict=True)
    )
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=max(_TOP_SHARE, 2 / len(trials)))
        shares = optuna.importance.get_param_importances(study, evaluator=evaluator, normalize=False)
    total = sum(shares.values())
    return {key: float(share / total) for key, share in shares.items()} if total > 1e-12 else {}


def importance_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = [
        (
            search.label,
            key,
            describe(search.definition.space[key]),
            f"{100 * share:.0f}",
            str(len(search.scored_trials)),
        )
        for search in searches
        for key, share in importances(search).items()
    ]
    note = (
        "Optuna's PED-ANOVA measures how far the values of the best quarter of the trials stand out from those of all "
        "trials. The shares add up to 100. It sees no interactions, and under about 20 trials it is mostly noise."
    )
    return TextTable("Parameter importance", ("Search", "Parameter", "Searched over", "Share", "Trials"), rows, (note,))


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
