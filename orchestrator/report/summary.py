"""The sentences that open a report: what was studied, what won, how good it is, and whether that could be chance."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.formatting import MOST_NAMED, counted, joined, listed, percent, span, with_remarks
from orchestrator.report import departures
from orchestrator.report.report_data import SearchReportData, by_dataset, by_dev_set, by_test_set
from orchestrator.report.systems import (
    TIE_TOLERANCE,
    findings,
    other_systems,
    paired_tests,
    published_rivals,
    system_of,
)
from semparse_core.corpora.catalogue import built_in

_CLEAR = ", by more than chance explains"
_CLEAR_WITH_ONE_SEED = ", by more than the choice of questions explains, though that may be a single seed's luck"
_UNCLEAR = ", by a gap that could be chance"
_NO_GAP = ""
_ANONYMISED = "Its names are replaced by markers such as s0, and its words are cut to their stems, as in 'citi'."
TERMS = (
    "A trial trains one choice of settings. A seed fixes a run's random numbers, so runs on other seeds show how much "
    "is luck. Dev questions are kept out of training, to choose the winner. Test questions are kept out of both, and "
    "score only the winner's final seeds. A question's gold form is the one that the data gives as right."
)

Group = list[SearchReportData]  # the searches that have the same test examples


class _Gap(NamedTuple):
    """How far the leading variant is from one rival."""

    rival: str
    lead: float  # negative where the rival is ahead
    is_clear: bool  # whether it is more than chance explains
    has_one_seed: bool

    @property
    def side(self) -> str:
        if abs(self.lead) < TIE_TOLERANCE:
            return "level with"
        return "ahead of" if self.lead > 0 else "behind"

    @property
    def verdict(self) -> str:
        if abs(self.lead) < TIE_TOLERANCE:
            return _NO_GAP
        if not self.is_clear:
            return _UNCLEAR
        return _CLEAR_WITH_ONE_SEED if self.has_one_seed else _CLEAR


def summary(searches: list[SearchReportData]) -> str:
    if not searches:
        return ""
    groups = [group for group in by_test_set(searches).values() if _scored(group)]
    sentences = [_studied(searches)]
    if not groups:
        sentences.append(_on_dev(searches))
    else:
        result = _only_result(groups[0], searches) if len(groups) == 1 else _several_results(groups)
        sentences += [result, _against_rivals(groups), _unlike_published(groups), _unscored(searches)]
    return " ".join(filter(None, sentences))


def described_datasets(searches: list[SearchReportData]) -> list[str]:
    """Describe each of the data sets that is a built-in corpus."""
    descriptions = []
    for name, group in by_dataset(searches).items():
        if corpus := built_in(name, group[0].definition.data.language):
            description = f"{name}: {corpus.description}."
            descriptions.append(f"{description} {_ANONYMISED}" if corpus.anonymised else description)
    return descriptions


def _scored(group: Group) -> Group:
    return [search for search in group if search.status.test_accuracies]


def _test_mean(search: SearchReportData) -> float:
    return statistics.mean(search.status.test_accuracies)


def _leader(group: Group) -> SearchReportData:
    return max(_scored(group), key=_test_mean)


def _studied(searches: list[SearchReportData]) -> str:
    """Say what has been run so far."""
    begun = [search for search in searches if search.runs]
    if not begun:
        return "Nothing in this study has run yet."
    variants = list(dict.fromkeys(search.status.variant for search in begun if search.status.variant))
    families = list(dict.fromkeys(search.status.system for search in begun))
    if len(variants) > 1:
        what = f"compared {listed(variants, 'variants')}"
    else:
        verb = "ran" if "prompted" in families else "trained"
        what = f"{verb} a {families[0]} parser" if len(families) == 1 else f"{verb} {joined(families)} parsers"
    keys = [key for search in begun if len(search.status.trials) > 1 for key in search.definition.space]
    names = list(dict.fromkeys(key.rpartition(".")[2].replace("_", " ") for key in keys))
    trials = sum(len(search.status.trials) for search in begun if len(search.status.trials) > 1)
    searched = f", and searched {listed(names, 'settings')} in {counted(trials, 'trial')}" if keys else ""
    return f"This study {what} on {listed(list(by_dataset(begun)), 'data sets')}{searched}."


def _on_dev(searches: list[SearchReportData]) -> str:
    """Give the best dev accuracies, for a study that has no test score."""
    figures = []
    for group in by_dev_set(searches):
        leader = max(group, key=lambda search: statistics.mean(search.dev_scores))
        figure = f"{percent(statistics.mean(leader.dev_scores))}% on {leader.label}"
        figures.append(with_remarks(figure, {"the best of its variants that have one": len(group) > 1}))
    if not figures:
        return ""
    if len(figures) > MOST_NAMED:
        figures[MOST_NAMED:] = [f"is given below for {len(figures) - MOST_NAMED} more"]
    was_scored = any(search.status.test_scorings for search in searches)
    opening = "No present winner has a test score" if was_scored else "Test has not been scored"
    return f"{opening}. The dev accuracy is {joined(figures)}."


def _several_results(groups: list[Group]) -> str:
    """Give the leader's accuracy on each of several test sets."""
    figures = []
    for group in groups:
        leader = _leader(group)
        variant = f" with {leader.status.variant}" if leader.status.variant else ""
        remarks = {"pretrained": leader.status.pretrained, "so far": not all(search.is_finished for search in group)}
        figures.append(with_remarks(f"{percent(_test_mean(leader))}% on {leader.test_set}{variant}", remarks))
    return f"The share of test questions that the winners get right is {joined(figures)}."


def _only_result(group: Group, searches: list[SearchReportData]) -> str:
    """Describe the leader of the only test set that has been scored."""
    leader = _leader(group)
    status = leader.status

    def mean_of(metric: str) -> float | None:
        scores = [run.test_metrics[metric] for run in status.final if metric in run.test_metrics]
        return statistics.mean(scores) if scores else None

    first_named_test = next((name for run in status.final for name in run.named_tests), None)
    sentence = (
        f"{_subject(leader, group)} gives the right form for {percent(_test_mean(leader))}% of the test questions"
    )
    if first_named_test:
        sentence += f" in {first_named_test}"
    if len(group) < len(searches):
        sentence += f" on {leader.test_set}"
    if (right_answers := mean_of("answer_accuracy")) is not None:
        sentence += f", and the right answer for {percent(right_answers)}%"
    seeds = len(status.test_accuracies)
    sentence += f", as a mean of {seeds} seeds." if seeds > 1 else "."
    if failing := mean_of("gold_fails"):
        sentence += f" The gold form gives no answer for {percent(failing)}% of them, so no answer there can be right."
    return sentence


def _subject(leader: SearchReportData, group: Group) -> str:
    """Name the leader. It is called the best only where it has beaten another variant's score."""
    status = leader.status
    remark = {"pretrained": status.pretrained}
    rivals = [search for search in _scored(group) if search is not leader]
    if rivals and _test_mean(leader) - max(map(_test_mean, rivals)) >= TIE_TOLERANCE:
        best = "The best" if all(search.is_finished for search in group) else "The best so far"
        return f"{best}, {system_of(leader).name},"
    if status.variant:
        return f"The variant {system_of(leader).name}"
    if status.winner and status.winner.params:
        settings = [f"{key.rpartition('.')[2]} {value}" for key, value in status.winner.params.items()]
        trial = "The winner" if leader.winner_chosen else "The leading trial so far"
        return f"{with_remarks(trial, remark)}, with {joined(settings)},"
    return with_remarks("The parser", remark) if status.pretrained else "It"


def _unscored(searches: list[SearchReportData]) -> str:
    labels = [search.label for search in searches if not search.status.test_accuracies]
    if not labels:
        return ""
    return f"There is no test score for {listed(labels, 'other searches')}."


def _against_rivals(groups: list[Group]) -> str:
    """Compare each leader with its rivals. Where no leader has a rival, give the leaders' intervals instead."""
    test_sets: dict[tuple[str, str, str], list[str]] = defaultdict(list)  # by the verdict, the side and the rival
    for group in groups:
        for gap in _gaps(group):
            test_sets[gap.verdict, gap.side, gap.rival].append(group[0].test_set)
    # The rivals' names, by verdict and then by side.
    rivals: dict[str, dict[str, list[str]]] = {_CLEAR: {}, _CLEAR_WITH_ONE_SEED: {}, _UNCLEAR: {}, _NO_GAP: {}}
    for (verdict, side, rival), names in test_sets.items():
        rivals[verdict].setdefault(side, []).append(f"{rival} on {joined(names)}" if len(groups) > 1 else rival)
    clauses = []
    for verdict, by_side in rivals.items():
        if by_side:
            comparisons = [f"{side} {joined(names)}" for side, names in sorted(by_side.items())]
            clauses.append(", and ".join(comparisons) + verdict)
    if not clauses:
        return _intervals([_leader(group) for group in groups])
    return f"That is {'; and '.join(clauses)}."


def _unlike_published(groups: list[Group]) -> str:
    """Say what the leaders that have a published rival add, and what they score token for token."""
    leaders = [(_leader(group).status, rivals) for group in groups if (rivals := published_rivals(group))]
    if not leaders:
        return ""
    figures = []
    for status, rivals in leaders:
        if status.token_accuracies:
            tokens, test = statistics.mean(status.token_accuracies), statistics.mean(status.test_accuracies)
            passed = [rival.source for rival in rivals if tokens < rival.accuracy - TIE_TOLERANCE <= test]
            where = f" on {status.dataset}" if len(groups) > 1 else ""
            figures.append(with_remarks(f"{percent(tokens)}%{where}", {f"behind {joined(passed)}": passed}))
    sentence = departures.in_a_summary([status for status, _ in leaders])
    return f"{sentence} Token for token it gets {joined(figures)}." if figures else sentence


def _gaps(group: Group) -> Iterator[_Gap]:
    """Yield the leader's gaps to the strongest rival that has predictions, and to the published figures."""
    leader = _leader(group)
    if leader.predictions is None:
        return
    system = system_of(leader)
    has_one_seed = len(system.scores) == 1
    variants = [system_of(search) for search in group if search is not leader]
    if rivals := [rival for rival in (*variants, *other_systems(group)) if rival.test]:
        strongest = max(rivals, key=lambda rival: rival.mean)
        # The significance table's finding is preferred, so that the two agree. A large table may lack this pair.
        candidates = [*findings(group), *paired_tests([(system, rival) for rival in rivals])]
        pair = {system.name, strongest.name}
        finding = next(found for found in candidates if {found.first.name, found.second.name} == pair)
        yield _Gap(
            strongest.name, system.mean - strongest.mean, finding.is_clear, has_one_seed or len(strongest.scores) == 1
        )
    _, low, high = leader.predictions.interval
    for published in published_rivals(group):
        is_clear = not low <= published.accuracy <= high
        yield _Gap(published.source, system.mean - published.accuracy, is_clear, has_one_seed)


def _intervals(leaders: list[SearchReportData]) -> str:
    """Say how far each leader's accuracy could be from the measured one."""
    spans = []
    for leader in leaders:
        if leader.predictions:
            _, low, high = leader.predictions.interval
            where = f" on {leader.test_set}" if len(leaders) > 1 else ""
            spans.append(f"{span(low, high)}%{where}")
    if not spans:
        return ""
    one_seed = [leader.test_set for leader in leaders if leader.predictions and len(leader.predictions.correct) == 1]
    if not one_seed:
        return f"With other seeds and other questions like these, it could be {joined(spans)}."
    where = f" on {joined(one_seed)}" if len(one_seed) < len(spans) else ""
    return (
        f"With other questions like these, it could be {joined(spans)}. "
        f"The figure{where} rests on one seed, whose luck is not counted."
    )
