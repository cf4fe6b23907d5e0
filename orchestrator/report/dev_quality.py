"""The tables that use each dev example's result: paired differences, top-n accuracy and calibration."""

from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from orchestrator.formatting import MISSING, percent, points
from orchestrator.report.report_data import SearchReportData, by_dataset
from orchestrator.report.tables import Row, TextTable
from semparse_core.evaluation.calibration import accuracy_at_coverage, calibration_error
from semparse_core.evaluation.significance import paired_test

_DEPTHS = (1, 2, 3, 5, 10)  # the values of n for top-n accuracy
COVERAGE = 0.8  # accuracy is also given for this share of the questions, the most confident first


def paired_table(searches: list[SearchReportData]) -> TextTable:
    """Compare each variant on dev with the first variant of its data set."""
    rows: list[Row] = []
    for first, *others in by_dataset(searches).values():
        for search in others:
            if search.dev_identity == first.dev_identity and search.dev_runs and first.dev_runs:
                before, after = _right_answers(first), _right_answers(search)
                (mean, low, high), _ = paired_test(before, after, groups=first.dev_groups)
                counts = f"{len(search.dev_runs)} and {len(first.dev_runs)}"
                figures = (percent(after.mean()), points(mean), f"{points(low, 1)} to {points(high, 1)}")
                covers = "seeds and questions" if min(len(before), len(after)) > 1 else "questions only"
                names = (search.label, first.status.variant or "no variant")
                rows.append((*names, str(after.shape[1]), counts, *figures, covers))
    note = (
        "The variants are paired on the dev examples, or with search.folds on all of train and dev. Each example's "
        "score is averaged over the runs that chose the winner. The interval covers other questions, and in a query "
        "split other templates. It covers other seeds only where both sides have several runs, which search.rerun_top "
        "gives them. Until then, a difference may be one seed's luck."
    )
    header = ("Search", "Against", "Examples", "Runs", "Dev", "Difference", "95% interval", "Covers")
    return TextTable("Do the variants differ on dev?", header, rows, (note,))


def candidates_table(searches: list[SearchReportData]) -> TextTable:
    """Give each winner's top-n accuracy on dev, and the quality of its confidences."""
    rows: list[Row] = []
    for search in searches:
        if not search.dev_runs:
            continue
        top_n = [percent(_top_n_accuracy(search, depth)) for depth in _DEPTHS]
        error = confident_accuracy = MISSING
        if runs := confidences(search):
            error = f"{fmean(calibration_error(*run) for run in runs):.3f}"
            confident_accuracy = percent(fmean(accuracy_at_coverage(*run, COVERAGE) for run in runs))
        rows.append((search.label, *top_n, error, confident_accuracy))
    note = (
        "The first columns say how often a right form comes first, or among the best few. Calibration error is how "
        "far the confidences are from the share that is right, on average over ten bins; 0 is perfect. Each confidence "
        "comes from a calibration that never saw its example."
    )
    header = ("Search", *(f"In {depth}" for depth in _DEPTHS), "Calibration error", f"Most confident {COVERAGE:.0%}")
    return TextTable("Top-n accuracy and confidence, on dev", header, rows, (note,))


def confidences(search: SearchReportData) -> list[tuple[list[float], list[bool]]]:
    """For each of the winner's runs, return its confidences on dev and whether each parse was right."""
    return [(run.dev_confidences, [rank == 1 for rank in run.dev_ranks]) for run in search.calibrated_runs]


def _top_n_accuracy(search: SearchReportData, depth: int) -> float | None:
    """Return how often the gold form is among the first `depth` candidates, or None if fewer are kept."""
    if depth > search.candidates_kept:
        return None
    ranks = np.array([run.dev_ranks for run in search.dev_runs])  # 0 where the gold form is no candidate
    return float(((ranks > 0) & (ranks <= depth)).mean())


def _right_answers(search: SearchReportData) -> NDArray[np.bool_]:
    """Return whether each answer was right, with a row for each run and a column for each dev example."""
    return np.asarray(np.array([run.dev_ranks for run in search.dev_runs]) == 1)
