"""The sentences that open a report: what was studied, what won, how good it is, and whether that could be chance."""

import statistics
from collections.abc import Iterable, Sequence

from orchestrator.formatting import counted, percent, span
from orchestrator.report.report_data import SearchReportData, by_dataset
from orchestrator.report.systems import best_known, findings, own_system
from semparse_core.data.catalogue import built_in

_MOST_NAMED = 5


def summary(searches: list[SearchReportData]) -> str:
    if not searches:
        return ""
    groups = by_dataset(searches).values()
    leaders = [_leader(group) for group in groups if any(one.status.test_accuracies for one in group)]
    if not leaders:
        return f"{_studied(searches)} {_on_dev(groups)}".strip()
    return " ".join([_studied(searches), _on_test(leaders, searches), _chance(leaders, searches)]).strip()


def described_datasets(searches: list[SearchReportData]) -> list[str]:
    """A sentence for each built-in one."""
    stemmed = " Its names are replaced by markers such as s0, and its words are cut to their stems, as in 'citi'."
    return [
        f"{name}: {corpus.description}.{stemmed * corpus.anonymised}"
        for name, group in by_dataset(searches).items()
        if (corpus := built_in(name, group[0].definition.language))
    ]


def _leader(group: list[SearchReportData]) -> SearchReportData:
    scored = (one for one in group if one.status.test_accuracies)
    return max(scored, key=lambda one: statistics.mean(one.status.test_accuracies))


def _studied(searches: list[SearchReportData]) -> str:
    variants = list(dict.fromkeys(one.status.variant for one in searches if one.status.variant))
    tried = [one for one in searches if len(one.status.trials) > 1]
    keys = dict.fromkeys(key.rpartition(".")[2].replace("_", " ") for one in tried for key in one.definition.space)
    family, trials = searches[0].status.system, sum(len(one.status.trials) for one in searches)
    what = f"compared {_listed(variants, 'variant')}" if len(variants) > 1 else f"trained a {family} parser"
    searched = f", and searched {_listed(list(keys), 'setting')} in {counted(trials, 'trial')}" if keys else ""
    return f"This study {what} on {_listed(list(by_dataset(searches)), 'data set')}{searched}."


def _on_dev(groups: Iterable[list[SearchReportData]]) -> str:
    scored = [[one for one in group if one.dev_scores] for group in groups]
    leaders = [max(group, key=lambda one: statistics.mean(one.dev_scores)) for group in scored if group]
    figures = [f"{percent(statistics.mean(one.dev_scores))}% on {one.label}" for one in leaders[:_MOST_NAMED]]
    return f"Test has not been scored, and the best on dev is {_joined(figures)}." if figures else ""


def _on_test(leaders: list[SearchReportData], searches: list[SearchReportData]) -> str:
    def figure(one: SearchReportData) -> str:
        by = f" with {one.status.variant}" if len(searches) > len(leaders) and one.status.variant else ""
        return f"{percent(statistics.mean(one.status.test_accuracies))}% on {one.status.dataset}{by}"

    if len(leaders) > 1:
        return f"The share of test questions that the winners get right is {_joined(list(map(figure, leaders)))}."
    (status,) = (one.status for one in leaders)
    params = [
        f"{key.rpartition('.')[2]} {value}" for key, value in (status.winner.params if status.winner else {}).items()
    ]
    winner = (
        f"The best, {status.variant},"
        if len(searches) > 1
        else f"The winner, with {_joined(params)},"
        if params
        else "It"
    )
    seeds, answers = status.test_accuracies, [run.test_metrics.get("answer_accuracy") for run in status.final]
    known = [score for score in answers if score is not None]
    by_answer = f", and the right answer for {percent(statistics.mean(known))}%" if known else ""
    mean = f", as a mean of {len(seeds)} seeds" if len(seeds) > 1 else ""
    return (
        f"{winner} gives the right form for {percent(statistics.mean(seeds))}% of the test questions{by_answer}{mean}."
    )


def _chance(leaders: list[SearchReportData], searches: list[SearchReportData]) -> str:
    """Against the nearest rival that has predictions, or else a published figure, or else by its own interval."""
    gaps: dict[tuple[str, bool], list[str]] = {}  # by which side it is on, and whether clearly
    tests = findings(searches)
    for one in leaders:
        own, best = own_system(one), best_known(one)
        where = f" on {own.dataset}" if len(leaders) > 1 else ""
        rivals = [
            (other, finding)
            for finding in tests
            for system, other in ((finding.first, finding.second), (finding.second, finding.first))
            if (system.name, system.dataset) == (own.name, own.dataset)
        ]
        published = (
            (one.status.paper_accuracy, "the paper")
            if one.status.paper_accuracy
            else best and (best.accuracy, best.source)
        )
        if rivals:
            other, finding = max(rivals, key=lambda rival: rival[0].mean)
            lead = finding.comparison.difference.mean * (1 if other is finding.first else -1)
            gaps.setdefault((_side(lead), finding.is_clear), []).append(f"{other.name}{where}")
        elif published and one.seeds:
            (figure, source), interval = published, one.seeds.interval
            is_clear = not interval.low <= figure <= interval.high
            gaps.setdefault((_side(own.mean - figure), is_clear), []).append(f"{source}{where}")
    if not gaps:
        spans = [span(*one.seeds.interval[1:]) + "%" for one in leaders if one.seeds]
        return f"With other seeds and other questions like these, it could be {_joined(spans)}." if spans else ""
    parts = []
    for is_clear, verdict in ((True, "by more than chance explains"), (False, "by a gap that could be chance")):
        if said := [f"{side} {_joined(names)}" for (side, own), names in sorted(gaps.items()) if own == is_clear]:
            parts.append(f"{', and '.join(said)}, {verdict}")
    return f"That is {'; and '.join(parts)}."


def _side(lead: float) -> str:
    return "level with" if abs(lead) < 1e-4 else "ahead of" if lead > 0 else "behind"


def _listed(names: Sequence[str], noun: str) -> str:
    return counted(len(names), noun) if len(names) > _MOST_NAMED else _joined(names)


def _joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
