"""The tables of test accuracy: beside the published figures, seed by seed, and with significance tests."""

import statistics
from collections import Counter
from dataclasses import dataclass, replace

from orchestrator.formatting import (
    MISSING,
    counted,
    deviation_percent,
    mean_percent,
    percent,
    points,
    span,
)
from orchestrator.report import departures
from orchestrator.report.report_data import SearchReportData, by_dataset, by_test_set
from orchestrator.report.status_tables import PAPER_NOTE
from orchestrator.report.systems import (
    SIGNIFICANCE_LEVEL,
    Finding,
    System,
    beside_published,
    best_known,
    findings,
    other_systems,
    system_of,
)
from orchestrator.report.tables import Row, TextTable
from orchestrator.store.status import FinalStatus
from semparse_core.corpora.catalogue import is_synthetic
from semparse_core.evaluation.significance import Interval, accuracy_interval
from semparse_core.logic.languages import LANGUAGES

FALLS_SHORT = "short by"  # the page highlights cells that start with this
_SPREAD = ("SD", "Seeds", "95% interval")
_PUBLISHED = ("Paper", "Against paper", "Best known", "Against best")
_SHOWN_HEADER = ("Search", "Model", "Test", *_SPREAD, "String", *_PUBLISHED, "Note")
# Programs rely on the order of these, so a new one goes last.
_CSV_HEADER = ("Search", "Model", "Test", *_SPREAD, *_PUBLISHED, "Note", "String", *departures.CSV_COLUMNS)


@dataclass(frozen=True)
class Result:
    """One row of the results: a search's final seeds, or their ensemble."""

    search: SearchReportData
    runs: list[FinalStatus]
    interval: Interval | None
    members: int = 0  # the size of an ensemble, or 0 for the final seeds

    @property
    def scores(self) -> list[float]:
        return [run.test_accuracy for run in self.runs if run.test_accuracy is not None]

    @property
    def token_scores(self) -> list[float]:
        return [run.test_string_accuracy for run in self.runs if run.test_string_accuracy is not None]

    @property
    def system_name(self) -> str:
        return system_of(self.search).name + (", ensemble" if self.members else "")

    @property
    def model(self) -> str:
        return f"ensemble of {self.members}, {self.search.origin}" if self.members else self.search.origin


def results(searches: list[SearchReportData]) -> list[Result]:
    """Return the results by test set. Pretrained models come last, since the published figures used none."""
    found = []
    for group in by_test_set(searches).values():
        for search in sorted(group, key=lambda search: bool(search.status.pretrained)):
            found.append(
                Result(search, search.status.final, search.predictions.interval if search.predictions else None)
            )
            if run := search.status.ensemble:
                found.append(
                    Result(
                        search,
                        [run],
                        search.ensemble_predictions.interval if search.ensemble_predictions else None,
                        run.members,
                    )
                )
    return found


def results_table(searches: list[SearchReportData]) -> TextTable:
    groups = by_test_set(searches)
    rows: list[Row] = []
    for group in groups.values():
        rows += (_result_row(result, group) for result in results(group))
        rows += (_other_row(system, group) for system in other_systems(group) if system.correct is not None)
    compared = [search.status for search in beside_published(searches)]
    notes = [
        "Test is the mean over the final seeds, and SD is their sample standard deviation. The interval covers both "
        "other seeds and other test examples like these. For one seed or an ensemble, it covers other examples only."
    ]
    notes += _comparison_notes(searches)
    if compared:
        notes.append(departures.TOKEN_NOTE)
    if any(cell.endswith("*") for row in rows for cell in row):
        notes.append("An asterisk says that the published figure lies inside the interval, so the gap could be chance.")
    if sources := [f"{name}: {best.source}" for name, group in groups.items() if (best := best_known(group))]:
        note = f"Best known on {'. On '.join(sources)}."
        has_paper = any(search.status.paper_accuracy for search in searches)
        notes.append(f"{PAPER_NOTE} {note}" if has_paper else note)
    if groups:
        totals = {
            name: sum(search.status.test_scorings for search in group) for name, group in by_dataset(searches).items()
        }
        scored = ", ".join(f"{counted(total, 'time')} on {name}" for name, total in totals.items())
        notes.append(
            f"Test has been scored {scored}: once for each final seed and ensemble, of any winner and any round."
        )
    whole = TextTable("Test accuracy in percent", _CSV_HEADER, rows, tuple(notes))
    shown = whole.with_columns(*(name for name in _SHOWN_HEADER if compared or name != "String"))
    return replace(shown, for_csv=whole, caveats=tuple(departures.notes(compared)))


def seeds_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for result in results(searches):
        scored = [run for run in result.runs if run.test_accuracy is not None]
        accuracies = [(run.test_accuracy, run.test_string_accuracy, run.test_renamed_accuracy) for run in scored]
        for run, of_run in zip(scored, accuracies, strict=True):
            name = f"ensemble of {run.members}" if result.members else f"seed {run.seed}"
            rows.append((result.search.label, name, percent(run.dev_accuracy), *map(percent, of_run)))
        if len(scored) > 1:
            columns = zip(*accuracies, strict=True)
            means = [mean_percent([score for score in column if score is not None]) for column in columns]
            # Dev gets no mean, which could be mistaken for the score that the winner was chosen on.
            rows.append((result.search.label, "mean", MISSING, *means))
    note = (
        "Test compares forms as their language does. The next column compares tokens as they stand, and the last also "
        "ignores the names of bound variables, or of SQL's table aliases."
    )
    return TextTable("Every seed", ("Search", "Run", "Dev", "Test", "String", "Renamed"), rows, (note,))


def significance_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for finding in findings(searches):
        first, second = finding.first, finding.second
        difference, p_value = finding.comparison
        rows.append(
            (
                first.test_set,
                second.name + (f" on {second.test_set}" if second.test_set != first.test_set else ""),
                first.name,
                f"{len(second.scores)} and {len(first.scores)}",
                points(difference.mean),
                f"{points(difference.low, 1)} to {points(difference.high, 1)}",
                _probability(p_value),
                _probability(finding.corrected_p),
                _verdict(finding),
            )
        )
    header = ("Data set", "Variant", "Against", "Seeds", "Difference", "95% interval", "p", "Holm p", "Finding")
    note = (
        "The difference is the variant's test accuracy minus that of the one it is set against, in points. "
        "Each test is two-sided, is paired on the test examples, and counts the spread between seeds. A difference is "
        f"clear if p is under {SIGNIFICANCE_LEVEL} after Holm's correction for the comparisons on its data set. "
        "The interval is not corrected."
    )
    return TextTable("Do they differ on test?", header, rows, (note,))


def _verdict(finding: Finding) -> str:
    """Say how the second system compares with the first, and what limits that."""
    systems = (finding.first, finding.second)
    if finding.is_clear:
        difference, _ = finding.comparison
        remarks = ["better" if difference.mean > 0 else "worse"]
    else:
        remarks = ["no clear difference"]
        if finding.comparison.p_value < SIGNIFICANCE_LEVEL:  # the interval then leaves out zero, which would puzzle
            remarks.append("p is too high once corrected")
    if any(len(system.scores) == 1 for system in systems):
        remarks.append("one seed, so its luck is not counted")
    if not all(system.test and len(system.test.examples) == finding.examples for system in systems):
        remarks.append(f"on the {counted(finding.examples, 'test example')} that they share")
    return "; ".join(remarks)


def _comparison_notes(searches: list[SearchReportData]) -> list[str]:
    """Return a sentence for each language, on how its forms are compared."""
    datasets: dict[str, dict[str, None]] = {}
    for search in searches:
        language = search.definition.data.language
        how = LANGUAGES[language].comparison if language == search.language else "by its plug-in"
        datasets.setdefault(f"({language}) are compared {how}", {})[search.status.dataset] = None
    return [f"The forms of {', '.join(names)} {how}." for how, names in datasets.items()]


def _probability(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _result_row(result: Result, group: list[SearchReportData]) -> Row:
    status, scores, best = result.search.status, result.scores, best_known(group)
    remarks, is_ensemble = _remarks(result), bool(result.members)
    if scores and beside_published(group):
        remarks.append(departures.in_brief([status], is_ensemble))
    return (
        status.label,
        result.model,
        mean_percent(scores),
        deviation_percent(scores),
        str(result.members or len(scores)),
        span(result.interval.low, result.interval.high) if result.interval else MISSING,
        *_against(status.paper_accuracy, scores, result.interval),
        *_against(best.accuracy if best else None, scores, result.interval),
        "; ".join(remarks),
        mean_percent(result.token_scores),
        *departures.csv_cells([status], is_ensemble),
    )


def _other_row(system: System, group: list[SearchReportData]) -> Row:
    """Return the row for another system's predictions."""
    assert system.correct is not None
    status, best, scores = group[0].status, best_known(group), system.scores
    interval = accuracy_interval(system.correct, groups=system.test.groups if system.test else ())
    return (
        f"{status.dataset}/{system.name}",
        "another system's predictions",
        mean_percent(scores),
        deviation_percent(scores),
        str(len(scores)),
        span(interval.low, interval.high),
        *_against(status.paper_accuracy, scores, interval),
        *_against(best.accuracy if best else None, scores, interval),
        group[0].test_remark,
        MISSING,
        *("" for _ in departures.CSV_COLUMNS),
    )


def _against(published: float | None, scores: list[float], interval: Interval | None) -> tuple[str, str]:
    """Return the cells for a published figure and for the gap to it."""
    if published is None or not scores:
        return percent(published), MISSING
    gap = float(percent(statistics.mean(scores))) - float(percent(published))
    if abs(gap) < 0.015:  # some sources round and some cut: 243 of 280 is 86.79 to us and 86.78 to the paper
        return percent(published), "level"
    direction = "ahead by" if gap > 0 else FALLS_SHORT
    asterisk = "*" if interval and interval.low <= published <= interval.high else ""
    return percent(published), f"{direction} {abs(gap):.2f}{asterisk}"


def _remarks(result: Result) -> list[str]:
    """Return what a reader should know about a result, for its row's note."""
    search, status = result.search, result.search.status
    if not search.runs:
        return ["not run yet"]
    states = Counter(run.state for run in result.runs)
    unfinished = states["running"] + (0 if result.members else status.seeds_to_start)
    all_failed = bool(status.trials) and all(trial.state == "failed" for trial in status.trials)
    applies = {
        "synthetic data": is_synthetic(status.dataset),
        "every trial failed": all_failed,
        "search unfinished": not search.winner_chosen and not all_failed,
        "no final runs": search.winner_chosen and not (result.runs or unfinished or all_failed),
        "no test part": states["complete"] > 0 and not result.scores,
        f"{counted(unfinished, 'run')} unfinished": unfinished > 0,
        f"{counted(states['failed'], 'run')} failed": states["failed"] > 0,
        f"{100 * status.train_fraction:g}% of train": status.train_fraction < 1,
        "uses a lexicon": search.winner_settings.get("training.anonymise") is True,
        "uses the database": status.reads_values,
        f"round {status.round}": status.round > 1,
        search.test_remark: bool(search.test_remark),
        "warm start": bool(search.definition.parent_hashes),
        "trained on dev too": search.definition.split.train_on_dev,
    }
    return [remark for remark, holds in applies.items() if holds]
