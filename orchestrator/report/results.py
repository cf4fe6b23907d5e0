"""The test results beside the published ones, and whether variants differ."""

import statistics
from collections import Counter
from dataclasses import dataclass

from orchestrator.formatting import (
    MISSING,
    counted,
    deviation_percent,
    mean_percent,
    percent,
    points,
    span,
)
from orchestrator.report.report_data import SearchReportData, by_dataset, by_test_set
from orchestrator.report.systems import LEVEL, System, best_known, findings, other_systems
from orchestrator.report.tables import Row, TextTable
from orchestrator.store.status import FinalStatus
from semparse_core.corpora.catalogue import Published, is_synthetic
from semparse_core.evaluation.significance import Interval, accuracy_interval
from semparse_core.logic.languages import LANGUAGES

FALLS_SHORT = "short by"


@dataclass(frozen=True)
class Result:
    """A search's final seeds, or their ensemble."""

    search: SearchReportData
    runs: list[FinalStatus]
    interval: Interval | None
    members: int = 0  # of an ensemble

    @property
    def scores(self) -> list[float]:
        return [run.test_accuracy for run in self.runs if run.test_accuracy is not None]

    @property
    def model(self) -> str:
        return f"ensemble of {self.members}, {self.search.origin}" if self.members else self.search.origin


def results(searches: list[SearchReportData]) -> list[Result]:
    """By test set, with pretrained models last, since the published figures had no such help."""
    found = []
    for group in by_test_set(searches).values():
        for search in sorted(group, key=lambda search: bool(search.status.pretrained)):
            found.append(Result(search, search.status.final, search.seeds.interval if search.seeds else None))
            if run := search.status.ensemble:
                found.append(Result(search, [run], search.ensemble.interval if search.ensemble else None, run.members))
    return found


def results_table(searches: list[SearchReportData]) -> TextTable:
    header: Row = ("Search", "Model", "Test", "SD", "Seeds", "95% interval", "Paper", "Against paper")
    header += ("Best known", "Against best", "Note")
    groups, rows = by_test_set(searches), list[Row]()
    for group in groups.values():
        rows += (_result_row(result, best_known(group)) for result in results(group))
        rows += (_other_row(system, group) for system in other_systems(group) if system.correct is not None)
    notes = [
        "Test is the mean over the final seeds and SD their sample standard deviation. The interval covers both other "
        "seeds and other test examples like these; for one seed or an ensemble, other examples only."
    ]
    notes += _comparison_notes(searches)
    if any(cell.endswith("*") for row in rows for cell in row):
        notes.append("An asterisk says that the published figure lies inside the interval, so the gap could be chance.")
    if sources := [f"{name}: {best.source}" for name, group in groups.items() if (best := best_known(group))]:
        paper = (
            any(search.status.paper_accuracy for search in searches)
            * "Paper is the Transformer of Ferraro and Suominen (2020). "
        )
        notes.append(f"{paper}Best known on {'. On '.join(sources)}.")
    if groups:
        totals = {
            name: sum(search.status.test_scorings for search in group) for name, group in by_dataset(searches).items()
        }
        scored = ", ".join(f"{counted(total, 'time')} on {name}" for name, total in totals.items())
        notes.append(
            f"Test has been scored {scored}: once for each final seed and ensemble, of any winner and any round."
        )
    return TextTable("Test accuracy in percent", header, rows, tuple(notes))


def seeds_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for result in results(searches):
        scored = [run for run in result.runs if run.test_accuracy is not None]
        triples = [(run.test_accuracy, run.test_string_accuracy, run.test_renamed_accuracy) for run in scored]
        for run, triple in zip(scored, triples, strict=True):
            name = f"ensemble of {run.members}" if result.members else f"seed {run.seed}"
            rows.append((result.search.label, name, percent(run.dev_accuracy), *map(percent, triple)))
        if len(scored) > 1:
            columns = ((), *zip(*triples, strict=True))  # a mean on dev would be a rival to the winner's own figure
            means = (mean_percent([score for score in column if score is not None]) for column in columns)
            rows.append((result.search.label, "mean", *means))
    note = (
        "Test compares forms as their language does. The next column compares tokens as they stand, and the last also "
        "ignores the names of bound variables, or of SQL's table aliases."
    )
    return TextTable("Every seed", ("Search", "Run", "Dev", "Test", "String", "Renamed"), rows, (note,))


def significance_table(searches: list[SearchReportData]) -> TextTable:
    rows: list[Row] = []
    for finding in findings(searches):
        first, second, (difference, p_value) = finding.first, finding.second, finding.comparison
        counts = [len(second.scores), len(first.scores)]
        verdict = "no clear difference" if not finding.is_clear else "better" if difference.mean > 0 else "worse"
        is_whole = all(one.test and len(one.test.examples) == finding.examples for one in (first, second))
        remarks = {
            verdict: True,
            "one seed, so its luck is not counted": min(counts) == 1,
            f"on the {counted(finding.examples, 'test example')} that they share": not is_whole,
        }
        rows.append(
            (
                first.test_set,
                second.name + (f" on {second.test_set}" if second.test_set != first.test_set else ""),
                first.name,
                "{} and {}".format(*counts),
                points(difference.mean),
                f"{points(difference.low, 1)} to {points(difference.high, 1)}",
                _probability(p_value),
                _probability(finding.corrected_p),
                "; ".join(remark for remark, holds in remarks.items() if holds),
            )
        )
    header = ("Data set", "Variant", "Against", "Seeds", "Difference", "95% interval", "p", "Holm p", "Finding")
    note = (
        "Two-sided, paired on the test examples, and counting the spread between seeds. A finding needs a p under "
        f"{LEVEL} after Holm's correction for the comparisons on its data set. The interval is not corrected."
    )
    return TextTable("Do they differ on test?", header, rows, (note,))


def _comparison_notes(searches: list[SearchReportData]) -> list[str]:
    datasets: dict[str, dict[str, None]] = {}
    for search in searches:
        language = search.definition.data.language
        how = LANGUAGES[language].comparison if language == search.language else "by its plug-in"
        datasets.setdefault(f"({language}) are compared {how}", {})[search.status.dataset] = None
    return [f"The forms of {', '.join(names)} {how}." for how, names in datasets.items()]


def _probability(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _result_row(result: Result, best: Published | None) -> Row:
    status, scores = result.search.status, result.scores
    return (
        status.label,
        result.model,
        mean_percent(scores),
        deviation_percent(scores),
        str(result.members or len(scores)),
        span(result.interval.low, result.interval.high) if result.interval else MISSING,
        *_against(status.paper_accuracy, scores, result.interval),
        *_against(best.accuracy if best else None, scores, result.interval),
        "; ".join(_caveats(result)),
    )


def _other_row(system: System, group: list[SearchReportData]) -> Row:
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
    )


def _against(published: float | None, scores: list[float], interval: Interval | None) -> tuple[str, str]:
    """Return the cells for a published figure and for the gap to it."""
    if published is None or not scores:
        return percent(published), MISSING
    gap = float(percent(statistics.mean(scores))) - float(percent(published))
    if abs(gap) < 0.015:  # some sources round and some cut: 243 of 280 is 86.79 to us and 86.78 to the paper
        return percent(published), "level"
    inside = interval is not None and interval.low <= published <= interval.high
    return percent(published), f"{'ahead by' if gap > 0 else FALLS_SHORT} {abs(gap):.2f}{'*' if inside else ''}"


def _caveats(result: Result) -> list[str]:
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
        "trained on dev too": search.definition.protocol["final.train_on_dev"],
    }
    return [caveat for caveat, holds in applies.items() if holds]
