"""The report's plots."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from markupsafe import Markup

from orchestrator.report.charts import Axis, Chart, Point, category_axis, linear_axis, log_axis
from orchestrator.report.effort import budget_scores
from orchestrator.report.evidence import SearchEvidence
from orchestrator.report.formatting import percent, setting
from orchestrator.report.results import best_known, results
from orchestrator.search.records import Run
from orchestrator.study.space import Dimension, Value
from semparse_core.evaluation.expected_best import expected_best
from semparse_core.evaluation.significance import Interval
from semparse_core.trial_files import Epoch

# A page of a thousand trials must still open quickly.
_MOST_CURVES = 40
_MOST_POINTS = 120
_DEV = "dev accuracy (%)"
_Item = TypeVar("_Item")


class _Strip(NamedTuple):
    name: str
    scores: list[float]
    interval: Interval | None = None


def results_plot(group: list[SearchEvidence]) -> Markup | None:
    """The searches of one data set, against its published figures."""
    status, strips = group[0].status, []
    for result in results(group):
        own = result.search.status
        kinds = ["pretrained"] * bool(own.pretrained) + ["ensemble"] * bool(result.joined)
        name = ", ".join(filter(None, [own.variant, *kinds])) or "final seeds"
        strips.append(_Strip(name, result.scores, result.interval))
    best = best_known(status.dataset)
    published = {"paper": status.paper_accuracy, "best known": best.accuracy if best else None}
    rules = {name: figure for name, figure in published.items() if figure is not None}
    return _strip_plot(f"test accuracy on {status.dataset} (%)", strips, rules)


def dev_plot(group: list[SearchEvidence]) -> Markup | None:
    strips = [_Strip(search.status.variant or "no variant", search.dev_scores) for search in group]
    return _strip_plot(f"dev accuracy on {group[0].status.dataset} (%)", strips, {}) if len(group) > 1 else None


def parameter_plots(search: SearchEvidence) -> list[Markup]:
    trials, plots = search.scored_trials, []
    if len(trials) < 2:
        return []
    scores = [100 * (run.dev_accuracy or 0) for run in trials]
    for key, dimension in search.definition.space.items():
        axis, places = _parameter_axis(key, dimension, [run.params[key] for run in trials])
        chart = Chart(f"Dev accuracy against {key}", axis, linear_axis(_DEV, scores))
        for run, point in sorted(zip(trials, zip(places, scores, strict=True), strict=True), key=_layer(search)):
            tip = f"{run.title}, {run.state}: {percent(run.dev_accuracy)} ({setting(run.params)})"
            chart.dot(point, _style(search, run), tip)
        plots.append(chart.svg())
    return plots


def learning_curves(search: SearchEvidence) -> list[Markup]:
    measures: dict[str, Callable[[Epoch], float | None]] = {
        _DEV: lambda epoch: None if epoch.dev_accuracy is None else 100 * epoch.dev_accuracy,
        "training loss": lambda epoch: epoch.train_loss,
    }
    winner, plots = search.chosen_number, []
    runs = [run for run in search.runs if run.role == "trial" or run.number == winner]
    runs = sorted(runs, key=lambda run: (run.number != winner, -(run.dev_accuracy or 0)))[:_MOST_CURVES]
    for title, measure in measures.items():
        curves = [(run, _curve(search.progress[run.key].history, measure)) for run in runs]
        if any(len(curve) > 1 for _, curve in curves):
            epochs, values = zip(*(point for _, curve in curves for point in curve), strict=True)
            y = log_axis(title, values) if title != _DEV and min(values) > 0 else linear_axis(title, values)
            chart = Chart(f"{title} by epoch", linear_axis("epoch", epochs, whole=True), y, width=550, height=260)
            for run, curve in sorted(curves, key=_layer(search)):
                chart.line(curve, _style(search, run), f"{run.title} ({setting(run.params)})")
            plots.append(chart.svg())
    return plots


def expected_best_plot(search: SearchEvidence) -> Markup | None:
    scores = [100 * score for score in budget_scores(search)]
    if len(scores) < 2:
        return None
    curve = [(trials, expected_best(scores, trials)) for trials in _thinned(range(1, len(scores) + 1))]
    lower = [(trials, max(min(scores), best.mean - best.deviation)) for trials, best in curve]
    upper = [(trials, min(max(scores), best.mean + best.deviation)) for trials, best in curve]
    y = linear_axis("expected best dev (%)", [value for _, value in lower + upper])
    chart = Chart("Expected best dev accuracy by trials", linear_axis("trials", [1, len(scores)], whole=True), y)
    chart.band(lower, upper)
    chart.line([(trials, best.mean) for trials, best in curve], "mean")
    return chart.svg()


def _strip_plot(title: str, strips: list[_Strip], rules: dict[str, float]) -> Markup | None:
    strips = [strip for strip in reversed(strips) if strip.scores]
    if not strips:
        return None
    shown = [*rules.values(), *(value for strip in strips for value in (*strip.scores, *(strip.interval or ())))]
    x, y = linear_axis(title, [100 * value for value in shown]), category_axis("", [strip.name for strip in strips])
    chart = Chart(title, x, y, width=550, height=56 + 24 * len(strips))
    for name, figure in rules.items():
        chart.rule(100 * figure, name.replace(" ", "-"), f"{name} {percent(figure)}")
    for row, (_, scores, interval) in enumerate(strips):
        if interval:
            chart.line([(100 * interval.low, row), (100 * interval.high, row)], "mean")
        for score in scores:
            chart.dot((100 * score, row), "seed", percent(score), radius=3)
        mean = sum(scores) / len(scores)
        chart.dot((100 * mean, row), "mean", f"mean {percent(mean)}", radius=4.5)
    return chart.svg()


def _parameter_axis(key: str, dimension: Dimension, values: list[Value]) -> tuple[Axis, list[float]]:
    if isinstance(dimension, list):
        axis = category_axis(key, [str(choice) for choice in dimension], most_labels=8)
        return axis, [dimension.index(value) for value in values]
    ends, places = [dimension.min, dimension.max], [float(str(value)) for value in values]
    return log_axis(key, ends) if dimension.log else linear_axis(key, ends, dimension.whole), places


def _curve(history: list[Epoch], measure: Callable[[Epoch], float | None]) -> list[Point]:
    return _thinned([(epoch.number, value) for epoch in history if (value := measure(epoch)) is not None])


def _thinned(items: Sequence[_Item]) -> list[_Item]:
    """Evenly, keeping the first and the last."""
    return [*items[: -1 : max(1, math.ceil(len(items) / _MOST_POINTS))], *items[-1:]]


def _style(search: SearchEvidence, run: Run) -> str:
    if run.role != "trial":
        return run.role
    return "winner" if run.number == search.status.best_trial else "pruned" if run.state == "pruned" else "trial"


def _layer(search: SearchEvidence) -> Callable[[tuple[Run, object]], tuple[bool, bool]]:
    """An order of drawing that leaves the winner on top."""
    return lambda drawn: (drawn[0].number == search.status.best_trial, drawn[0].role == "trial")
