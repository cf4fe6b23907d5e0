"""A study's trials and results as Arrow tables, with accuracies as fractions."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from orchestrator.store.status import FinalStatus, RerunStatus, SearchStatus, StudyStatus, TrialStatus

# The columns that each table has even when it has no rows.
_SEARCH = {"dataset": pa.string(), "variant": pa.string()}
_TRIALS = {**_SEARCH, "number": pa.int64(), "state": pa.string(), "dev_accuracy": pa.float64()}
_RESULTS = {**_SEARCH, "seed": pa.int64(), "test_accuracy": pa.float64()}
_RUNS = {
    "study": pa.string(),
    **_SEARCH,
    "role": pa.string(),
    "trial": pa.int64(),
    "seed": pa.int64(),
    "state": pa.string(),
    "is_winner": pa.bool_(),
    "epochs": pa.int64(),
    "seconds": pa.float64(),
    "dev_accuracy": pa.float64(),
    "test_accuracy": pa.float64(),
}


def trials_table(status: StudyStatus) -> pa.Table:
    """Return a row for each trial, with its dev scores and searched values."""
    rows = []
    for search in status.searches:
        for trial in search.trials:
            row = _search_cells(search, status)
            row |= {"number": trial.number, "state": trial.state, "dev_accuracy": trial.dev_accuracy}
            row |= {f"dev_{name}": score for name, score in trial.dev_metrics.items()}
            if len(search.objectives) > 1:
                row["pareto"] = trial.number in search.pareto_front
            rows.append(row | trial.params)
    return _table(rows, _TRIALS)


def results_table(status: StudyStatus) -> pa.Table:
    """Return a row for each complete final seed, with its test scores."""
    rows = []
    for search in status.searches:
        for run in search.final:
            if run.state != "complete":
                continue
            row = _search_cells(search, status)
            row |= {"seed": run.seed, "test_accuracy": run.test_accuracy}
            row |= {"string_accuracy": run.test_string_accuracy, "renamed_accuracy": run.test_renamed_accuracy}
            row |= run.test_metrics
            for test, scores in run.named_tests.items():
                row |= {f"{test}.{name}": score for name, score in scores.items() if name != "examples"}
            rows.append(row)
    return _table(rows, _RESULTS)


def runs_table(status: StudyStatus) -> pa.Table:
    """Return a row for each trial, rerun, final seed and ensemble, with one value in each cell."""
    rows: list[dict[str, Any]] = []
    for search in status.searches:
        roles: dict[str, Sequence[TrialStatus | RerunStatus | FinalStatus]] = {
            "trial": search.trials,
            "rerun": search.reruns,
            "final": search.final,
            "ensemble": [search.ensemble] if search.ensemble else [],
        }
        search_cells = {"study": status.study, **_search_cells(search, status)}
        for role, runs in roles.items():
            rows += [search_cells | _run_row(search, role, run) for run in runs]
    return _table(rows, _RUNS)


def _search_cells(search: SearchStatus, status: StudyStatus) -> dict[str, Any]:
    """Return the cells that say which search a row is of. An updated study has a column for the round."""
    cells: dict[str, Any] = {"dataset": search.dataset, "variant": search.variant}
    if any(other.round > 1 for other in status.searches):
        cells["round"] = search.round
    return cells


def _run_row(search: SearchStatus, role: str, run: TrialStatus | RerunStatus | FinalStatus) -> dict[str, Any]:
    number = search.best_trial
    if isinstance(run, TrialStatus):
        number = run.number
    elif isinstance(run, RerunStatus):
        number = run.trial
    row: dict[str, Any] = {"role": role, "trial": number, "is_winner": number == search.best_trial}
    row |= {name: getattr(run, name) for name in ("seed", "state", "epochs", "seconds", "dev_accuracy")}
    row |= next((trial.params for trial in search.trials if trial.number == number), {})
    row |= {f"dev_{name}": score for name, score in run.dev_metrics.items()}
    if isinstance(run, FinalStatus):
        row |= {name: getattr(run, name) for name in ("test_accuracy", "test_string_accuracy", "test_renamed_accuracy")}
        row |= {f"test_{name}": score for name, score in run.test_metrics.items()}
        for test, scores in run.named_tests.items():
            row |= {f"test_{name}.{test}": score for name, score in scores.items()}
        if run.members:
            row |= {"seed": None, "members": run.members}
    return row


def _table(rows: list[dict[str, Any]], fixed_columns: dict[str, pa.DataType]) -> pa.Table:
    names = dict.fromkeys([*fixed_columns, *(name for row in rows for name in row)])
    return pa.table({name: _column([row.get(name) for row in rows], fixed_columns.get(name)) for name in names})


def _column(values: list[Any], kind: pa.DataType | None) -> pa.Array:
    try:
        return pa.array(values, kind)
    except (pa.ArrowInvalid, pa.ArrowTypeError):  # a key's choices may be of mixed types, and are then given as text
        return pa.array([None if value is None else str(value) for value in values])
