"""What the winner's runs show on dev, example by example: paired differences, the n best, and confidence."""

from statistics import fmean

import numpy as np
from numpy.typing import NDArray

from orchestrator.formatting import MISSING, percent, points
from orchestrator.report.report_data import SearchReportData, by_dataset
from orchestrator.report.tables import Row, TextTable
from semparse_core.evaluation.calibration import accuracy_at_coverage, calibration_error
from semparse_core.evaluation.significance import paired_test

_DEPTHS = (1, 2, 3, 5, 10)
COVERAGE = 0.8


def paired_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for first, *others in by_dataset(searches).values():
        for search in others:
            if search.dev_identity == first.dev_identity and search.dev_runs and first.dev_runs:
                before, after = _share_right(first), _share_right(search)
                (mean, low, high), _ = paired_test([before], [after], groups=first.dev_groups)
                counts = f"{len(search.dev_runs)} and {len(first.dev_runs)}"
                figures = (percent(after.mean()), points(mean), f"{points(low, 1)} to {points(high, 1)}")
                rows.append((search.label, first.status.variant or "no variant", str(len(after)), counts, *figures))
    note = (
        "Paired on the dev examples, or with search.folds on all of train and dev, each averaged over the runs that "
        "chose the winner. The interval covers other examples, or in a query split other templates, and a seed's "
        "luck on each."
    )
    header = ("Search", "Against", "Examples", "Runs", "Dev", "Difference", "95% interval")
    return TextTable("Do the variants differ on dev?", header, rows, (note,))


def candidates_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for search in (search for search in searches if search.dev_runs):
        ranks = np.array([run.dev_ranks for run in search.dev_runs])
        within = (
            ((ranks > 0) & (ranks <= depth)).mean() if depth <= search.candidates_kept else None for depth in _DEPTHS
        )
        judged = confidences(search)
        error = f"{fmean(calibration_error(*run) for run in judged):.3f}" if judged else MISSING
        trusted = percent(fmean(accuracy_at_coverage(*run, COVERAGE) for run in judged)) if judged else MISSING
        rows.append((search.label, *map(percent, within), error, trusted))
    note = (
        "How often the right form comes first, or among the best few. Calibration error is how far the confidences "
        "are from the share that is right, on average over ten intervals; 0 is perfect. Each confidence comes from a "
        "calibration that never saw its example."
    )
    header = ("Search", *(f"In {depth}" for depth in _DEPTHS), "Calibration error", f"Most confident {COVERAGE:.0%}")
    return TextTable("Second guesses and confidence, on dev", header, rows, (note,))


def confidences(search: SearchReportData) -> list[tuple[list[float], list[bool]]]:
    """For each run that has them, with whether each parse was right."""
    return [(run.dev_confidences, [rank == 1 for rank in run.dev_ranks]) for run in search.calibrated_runs]


def _share_right(search: SearchReportData) -> NDArray[np.float64]:
    return (np.array([run.dev_ranks for run in search.dev_runs]) == 1).mean(axis=0)
