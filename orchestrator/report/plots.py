"""Decides what each of the report's plots shows, and charts.py draws it. A plot with nothing to show is None."""

import math
import re
import statistics
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from orchestrator.formatting import metric_value, percent, setting, with_remarks
from orchestrator.report import departures
from orchestrator.report.charts import Axis, Chart, Point
from orchestrator.report.dev_quality import confidences
from orchestrator.report.effect_text import change, searched_effects, signed, where
from orchestrator.report.effects import Effect, complete_runs, seed_margin
from orchestrator.report.rendering import values_as_csv
from orchestrator.report.report_data import SearchReportData, by_dev_set, by_test_set
from orchestrator.report.results import results
from orchestrator.report.search_cost import trial_scores
from orchestrator.report.systems import best_known, other_systems, system_of
from orchestrator.store.records import Run
from orchestrator.store.status import SearchStatus
from orchestrator.study.objectives import Objective
from orchestrator.study.space import Dimension, Value
from semparse_core.corpora.catalogue import Published
from semparse_core.evaluation.calibration import accuracy_at_coverage
from semparse_core.evaluation.expected_best import expected_best
from semparse_core.evaluation.metrics import ACCURACY, COSTS
from semparse_core.evaluation.significance import Interval
from semparse_core.runs.run_files import Epoch

# A page of a thousand trials must still open quickly.
_MAX_CURVES = 40
_MAX_POINTS = 120
_FEWEST_DOTS_WITHOUT_A_BAND = 10
_RATIO_FOR_A_LOG_AXIS = 20  # of the highest cost to the lowest
_LONGEST_FILE_NAME = 150
_PAPER = "the Transformer of Ferraro and Suominen (2020)"
_DEV = "dev accuracy (%)"
# Legends, by the style of a mark.
_SEEDS = {"seed": "one seed", "mean": "mean"}
_RUNS = {
    "winner": "winner",
    "rerun": "reruns of the winner",
    "final": "final runs",
    "trial": "other trials",
    "pruned": "stopped early",
}
_EFFECTS = {"mean": "effect on dev and its 95% interval", "winner": "more than chance explains", "pruned": "no effect"}
_SEED_BAND = "how far luck alone may reach (95%)"
_Item = TypeVar("_Item")


class _Strip(NamedTuple):
    """One row of a strip plot."""

    name: str
    scores: list[float]
    interval: Interval | None = None
    token_scores: Sequence[float] = ()
    remark: str = ""  # for the mean's tooltip, and its row of the data


def results_plot(group: list[SearchReportData]) -> Chart | None:
    """Plot the test accuracies of one test set's searches, beside its published figures."""
    best, paper = best_known(group), group[0].status.paper_accuracy
    published = {"paper": Published(paper, _PAPER) if paper else None, "best known": best}
    rules = {name: figure for name, figure in published.items() if figure}
    strips = []
    for result in results(group):
        strip = _Strip(result.system_name, result.scores, result.interval)
        if rules:
            remark = departures.in_brief([result.search.status], bool(result.members))
            strip = strip._replace(token_scores=result.token_scores, remark=remark)
        strips.append(strip)
    strips += [_Strip(system.name, system.scores) for system in other_systems(group) if system.correct is not None]
    chart = _strip_plot(f"test accuracy on {group[0].test_set} (%)", strips, rules)
    if chart and rules:
        sources = [f"{name.capitalize()}: {percent(rule.accuracy)}, {rule.source}." for name, rule in rules.items()]
        chart.notes = [" ".join(sources), *departures.notes([search.status for search in group])]
    return chart


def dev_plot(group: list[SearchReportData]) -> Chart | None:
    """Plot the dev accuracies of two or more searches that share their dev examples."""
    strips = [_Strip(system_of(search).name, search.dev_scores) for search in group]
    return _strip_plot(f"dev accuracy on {group[0].status.dataset} (%)", strips, {}) if len(group) > 1 else None


def train_fraction_plot(group: list[SearchReportData]) -> Chart | None:
    """Plot test accuracy against the share of train, with a line through the variants that differ only in that."""
    scored = [search for search in group if search.status.test_accuracies]
    if len({search.status.train_fraction for search in scored}) < 2:
        return None
    curves: dict[str, list[SearchStatus]] = {}
    for search in sorted(scored, key=lambda search: search.status.train_fraction):
        other_settings = repr((sorted(search.definition.settings.items()), search.definition.space))
        curves.setdefault(other_settings, []).append(search.status)
    x, y = Axis("share of train (%)"), Axis(f"test accuracy on {group[0].test_set} (%)")
    chart = Chart(f"Test accuracy by share of {group[0].test_set}'s train", x, y, _SEEDS)
    for statuses in curves.values():
        means = [(100 * status.train_fraction, 100 * statistics.mean(status.test_accuracies)) for status in statuses]
        if len(means) > 1:
            chart.line(means, "mean", ", ".join(status.label for status in statuses))
        for status, mean in zip(statuses, means, strict=True):
            label = (status.variant or status.system) if len(curves) > 1 and status is statuses[-1] else ""
            chart.dot(mean, "mean", f"{status.label}: mean {mean[1]:.2f}", label=label)
            for score in status.test_accuracies:
                point = (100 * status.train_fraction, 100 * score)
                chart.dot(point, "seed", f"{status.label}: {percent(score)}", radius=3)
    return chart


def cost_plots(group: list[SearchReportData]) -> list[Chart]:
    """Plot test accuracy against each cost that two or more searches of one test set have scored."""
    test_set = group[0].test_set
    plots = []
    for cost in COSTS:
        means: dict[str, Point] = {}  # by variant
        for search in group:
            if runs := [run for run in search.status.final if cost in run.test_metrics]:
                mean_cost = statistics.mean(run.test_metrics[cost] for run in runs)
                mean_accuracy = statistics.mean(100 * (run.test_accuracy or 0) for run in runs)
                means[str(search.status.variant)] = (mean_cost, mean_accuracy)
        if len(means) < 2:
            continue
        costs = [mean_cost for mean_cost, _ in means.values()]
        x = Axis(cost.replace("_", " "), log=0 < _RATIO_FOR_A_LOG_AXIS * min(costs) < max(costs))
        chart = Chart(f"Test accuracy on {test_set} against {cost}", x, Axis(f"test accuracy on {test_set} (%)"))
        for variant, point in means.items():
            chart.dot(point, "mean", f"{variant}: {point[1]:.2f}, at {metric_value(cost, point[0])}", label=variant)
        plots.append(chart)
    return plots


def effect_plots(effects: Sequence[Effect]) -> list[Chart]:
    """Plot each change of a setting, with a row for its effect and interval on each data set."""
    by_change: dict[tuple[str, Objective], list[tuple[Effect, Interval]]] = {}
    for effect in effects:
        if effect.estimate:
            by_change.setdefault((change(effect), effect.objective), []).append((effect, effect.estimate.interval))
    plots = []
    for (name, objective), rows in by_change.items():
        scale, unit = (100, "points") if objective.name == ACCURACY else (1, objective.name)
        # Plots of one objective share their axis, so that the effects compare at a glance.
        peers = [interval for (_, other), rows in by_change.items() if other == objective for _, interval in rows]
        ends = [scale * end for interval in peers for end in interval]
        x = Axis(f"{name} ({unit})", covers=(min(ends), max(ends)))
        y = Axis("", categories=[where(effect, effects) for effect, _ in reversed(rows)])
        chart = Chart(f"Effect of {name}", x, y, _EFFECTS, height=56 + 38 * len(rows))
        chart.rule(0, "pruned", "no effect")
        for row, (effect, (value, low, high)) in enumerate(reversed(rows)):
            style = "winner" if effect.is_clear else "mean"
            tip = f"{signed(objective, value)} ({signed(objective, low)} to {signed(objective, high)})"
            chart.line([(scale * low, row), (scale * high, row)], style, tip)
            chart.dot((scale * value, row), style, tip)
        plots.append(chart)
    return plots


def parameter_plots(search: SearchReportData) -> list[Chart]:
    """Plot the first objective against each searched key, over a band that the seeds' luck alone would fill.

    A few dots without that band would suggest effects that are noise, so they are not plotted.
    """
    trials, objective = search.scored_trials, search.objective
    margin = seed_margin(complete_runs(search))
    if margin is None and len(trials) < _FEWEST_DOTS_WITHOUT_A_BAND:
        return []
    plots = []
    for key, dimension in search.definition.space.items():
        with_key = [run for run in trials if key in run.params]
        if not with_key:
            continue
        axes = _parameter_axis(key, dimension), _dev_axis(objective)
        chart = Chart(f"Dev {objective.name} against {key}", *axes, {**_RUNS, "band": _SEED_BAND})
        if margin is not None:
            mean = statistics.fmean(_plotted_score(run, objective) for run in trials if run.state == "complete")
            reach = 100 * margin if objective.name == ACCURACY else margin
            ends = (-0.5, len(dimension) - 0.5) if isinstance(dimension, list) else (dimension.min, dimension.max)
            chart.band([(end, mean - reach) for end in ends], [(end, mean + reach) for end in ends])
        for run in sorted(with_key, key=lambda run: _drawing_order(search, run)):
            point = (_axis_position(dimension, run.params[key]), _plotted_score(run, objective))
            chart.dot(point, _style(search, run), _tooltip(search, run))
        plots.append(chart)
    return plots


def pareto_plot(search: SearchReportData) -> Chart | None:
    objectives, front = search.definition.objectives, search.status.pareto_front
    if not front:
        return None
    first, second = objectives
    complete = [run for run in search.scored_trials if run.state == "complete"]
    points = {run.number: (_plotted_score(run, second), _plotted_score(run, first)) for run in complete}
    chart = Chart("Pareto front", _dev_axis(second), _dev_axis(first), {**_RUNS, "front": "Pareto front"})
    chart.line([points[number] for number in front], "front")
    for run in sorted(complete, key=lambda run: _drawing_order(search, run)):
        on_front = run.number in front and run.number != search.status.best_trial
        chart.dot(points[run.number], "front" if on_front else _style(search, run), _tooltip(search, run))
    return chart


def learning_curves(search: SearchReportData) -> list[Chart]:
    """Plot dev accuracy and training loss by epoch, for the winner's runs and the best other trials."""
    measures: dict[str, Callable[[Epoch], float | None]] = {
        _DEV: lambda epoch: None if epoch.dev_accuracy is None else 100 * epoch.dev_accuracy,
        "training loss": lambda epoch: epoch.train_loss,
    }
    winner, plots = search.chosen_number, []
    runs = [run for run in search.runs if run.role == "trial" or run.number == winner]
    runs = sorted(runs, key=lambda run: (run.number != winner, -(run.dev_accuracy or 0)))[:_MAX_CURVES]
    for title, measure in measures.items():
        curves = [(run, _curve(search.progress[run.key].history, measure)) for run in runs]
        if any(len(curve) > 1 for _, curve in curves):
            log = title != _DEV and all(value > 0 for _, curve in curves for _, value in curve)
            chart = Chart(f"{title} by epoch", Axis("epoch", whole=True), Axis(title, log), _RUNS)
            for run, curve in sorted(curves, key=lambda drawn: _drawing_order(search, drawn[0])):
                chart.line(curve, _style(search, run), f"{run.title} ({setting(run.params)})")
            plots.append(chart)
    return plots


def expected_best_plot(search: SearchReportData) -> Chart | None:
    """Plot the best dev accuracy to expect from each number of trials, with a band of one standard deviation."""
    scores = [100 * score for score in trial_scores(search)]
    if len(scores) < 2:
        return None
    curve = [(trials, expected_best(scores, trials)) for trials in _thinned(range(1, len(scores) + 1))]
    lower = [(trials, max(min(scores), best.mean - best.deviation)) for trials, best in curve]
    upper = [(trials, min(max(scores), best.mean + best.deviation)) for trials, best in curve]
    x, y = Axis("trials", whole=True), Axis("best dev accuracy (%)")
    legend = {"mean": "expected", "band": "± one standard deviation"}
    chart = Chart("Expected best dev accuracy by trials", x, y, legend)
    chart.band(lower, upper)
    chart.line([(trials, best.mean) for trials, best in curve], "mean")
    return chart


def coverage_plot(search: SearchReportData) -> Chart | None:
    """Plot dev accuracy against the share of questions that is answered, the most confident first."""
    if not (runs := confidences(search)):
        return None
    chart = Chart("Dev accuracy against coverage", Axis("questions answered, surest first (%)"), Axis(_DEV))
    curve = [
        (share, statistics.fmean(accuracy_at_coverage(*run, share / 100) for run in runs))
        for share in range(10, 101, 5)
    ]
    chart.line([(share, 100 * accuracy) for share, accuracy in curve], "mean")
    return chart


def every_plot(searches: list[SearchReportData]) -> list[tuple[str, Chart]]:
    """Return every plot, each with the label of its search, or with "" where it compares searches."""
    comparisons: list[Chart | None] = []
    for group in by_test_set(searches).values():
        comparisons += [results_plot(group), train_fraction_plot(group), *cost_plots(group)]
    comparisons += [*map(dev_plot, by_dev_set(searches)), *effect_plots(searched_effects(searches))]
    plots = [("", chart) for chart in comparisons if chart]
    for search in searches:
        charts = [pareto_plot(search), expected_best_plot(search), coverage_plot(search)]
        charts += [*parameter_plots(search), *learning_curves(search)]
        plots += [(search.label, chart) for chart in charts if chart]
    return plots


def figure_files(searches: list[SearchReportData]) -> dict[str, bytes]:
    """Return each plot as a PDF and its data as CSV, by file name."""
    files: dict[str, bytes] = {}
    uses: Counter[str] = Counter()
    for label, chart in every_plot(searches):
        name = "-".join(re.findall(r"\w+", f"{label} {chart.title}".lower()))[:_LONGEST_FILE_NAME]
        uses[name] += 1
        if uses[name] > 1:
            name += f"-{uses[name]}"
        files[f"{name}.pdf"] = chart.pdf(heading=label)
        files[f"{name}.csv"] = values_as_csv(*chart.data()).encode()
    return files


def _strip_plot(title: str, strips: list[_Strip], rules: dict[str, Published]) -> Chart | None:
    """Plot a row of scores for each strip, from the top down, and a vertical line for each of the `rules`."""
    if not any(strip.scores for strip in strips):
        return None
    strips = strips[::-1]
    rows = Axis("", categories=[with_remarks(strip.name, {"no score": not strip.scores}) for strip in strips])
    mean_is = "mean and 95% interval" if any(strip.interval for strip in strips) else "mean"
    legend = {**_SEEDS, "mean": mean_is, "tokens": "mean, token for token"}
    legend |= {"paper": "the paper's Transformer", "best-known": "best known"}
    chart = Chart(title, Axis(title), rows, legend, height=56 + 38 * len(strips))
    for name, rule in rules.items():
        chart.rule(100 * rule.accuracy, name.replace(" ", "-"), f"{name} {percent(rule.accuracy)}, {rule.source}")
    for row, (_, scores, interval, token_scores, remark) in enumerate(strips):
        if interval:
            chart.line([(100 * interval.low, row), (100 * interval.high, row)], "mean")
        if scores:
            mean = statistics.fmean(scores)
            chart.dot((100 * mean, row), "mean", with_remarks(f"mean {percent(mean)}", {remark: remark}), radius=4.5)
        for score in scores:
            chart.dot((100 * score, row), "seed", percent(score), radius=3)
        if token_scores:
            mean = statistics.fmean(token_scores)
            chart.dot((100 * mean, row), "tokens", f"token for token {percent(mean)}", radius=2.5)
    return chart


def _parameter_axis(key: str, dimension: Dimension) -> Axis:
    if isinstance(dimension, list):
        return Axis(key, categories=[str(choice) for choice in dimension], most_labels=8)
    return Axis(key, dimension.log, dimension.whole, covers=(dimension.min, dimension.max))


def _axis_position(dimension: Dimension, value: Value) -> float:
    return dimension.index(value) if isinstance(dimension, list) else float(str(value))


def _dev_axis(objective: Objective) -> Axis:
    return Axis(_DEV if objective.name == ACCURACY else objective.name)


def _plotted_score(run: Run, objective: Objective) -> float:
    score = run.dev_score(objective.name) or 0.0
    return 100 * score if objective.name == ACCURACY else score


def _tooltip(search: SearchReportData, run: Run) -> str:
    scores = [metric_value(objective.name, run.dev_score(objective.name)) for objective in search.definition.objectives]
    return f"{run.title}, {run.state}: {', '.join(scores)} ({setting(run.params)})"


def _curve(history: list[Epoch], measure: Callable[[Epoch], float | None]) -> list[Point]:
    return _thinned([(epoch.number, value) for epoch in history if (value := measure(epoch)) is not None])


def _thinned(items: Sequence[_Item]) -> list[_Item]:
    """Return an even sample of the items, which keeps the first and the last."""
    step = max(1, math.ceil(len(items) / _MAX_POINTS))
    return [*items[:-1:step], *items[-1:]]


def _style(search: SearchReportData, run: Run) -> str:
    if run.role != "trial":
        return run.role
    if run.number == search.status.best_trial:
        return "winner"
    return "pruned" if run.state == "pruned" else "trial"


def _drawing_order(search: SearchReportData, run: Run) -> tuple[bool, bool]:
    """Return a sort key that draws the winner last, on top of the others."""
    return run.number == search.status.best_trial, run.role == "trial"
