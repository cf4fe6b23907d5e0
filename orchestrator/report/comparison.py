"""Joins several studies into one report, in which each study appears as a variant would."""

from dataclasses import replace

from orchestrator.report.report_data import SearchReportData, StudyReportData, by_test_set, with_test_remarks
from orchestrator.report.systems import beside_published, shared_rows


def side_by_side(studies: list[StudyReportData]) -> StudyReportData:
    """Return the studies as one.

    Searches share a data set where they have the same test examples and language, whatever each study calls it.
    Those that share only some test examples keep their own names, and are paired on the examples that they share.
    """
    searches: list[SearchReportData] = []
    for study in studies:
        earlier = list(searches)
        shown_names: dict[str, str] = {}  # by the name that the data set has in this study
        for search in (_with_shared_test_hash(search, earlier) for search in study.searches):
            dataset = search.status.dataset
            if dataset not in shown_names:
                shown_names[dataset] = _shown_name(search, study, earlier, taken=set(shown_names.values()))
            searches.append(_as_variant(search, study.name, shown_names[dataset], earlier))
    searches = _with_published_figures(with_test_remarks(searches))
    title = " and ".join(study.name for study in studies)
    not_begun = [f"{study.name}/{label}" for study in studies for label in study.not_begun]
    return StudyReportData(title, any(study.active for study in studies), searches, not_begun)


def _with_shared_test_hash(search: SearchReportData, earlier: list[SearchReportData]) -> SearchReportData:
    """Give a search the hash of an earlier search that has the same test examples in another order."""
    if search.predictions:
        examples = sorted(search.predictions.examples)
        for other in earlier:
            is_alike = other.predictions and sorted(other.predictions.examples) == examples
            if is_alike and other.status.language == search.status.language:
                return replace(search, status=search.status.model_copy(update={"test_hash": other.status.test_hash}))
    return search


def _with_published_figures(searches: list[SearchReportData]) -> list[SearchReportData]:
    """Give each search the published figures of its test set, though only another study may have named the corpus.

    Warn where a search without figures has the name or some of the test examples of one that has them.
    """
    groups = by_test_set(searches)
    with_figures = beside_published(searches)
    completed = []
    for search in searches:
        status = next((other.status for other in groups[search.test_set] if other.status.corpus), search.status)
        figures = {"corpus": status.corpus, "paper_accuracy": status.paper_accuracy}
        warnings = list(search.warnings)
        if not any(other.test_set == search.test_set for other in with_figures):
            warnings += (
                f"The published figures for {other.test_set} are not set beside {search.test_set}, whose test "
                "examples or language differ."
                for other in with_figures
                if other.paired_as == search.paired_as or other.definition.dataset == search.definition.dataset
            )
        completed.append(replace(search, status=search.status.model_copy(update=figures), warnings=warnings))
    return completed


def _shown_name(
    search: SearchReportData, study: StudyReportData, earlier: list[SearchReportData], taken: set[str]
) -> str:
    """Return the name of a search's data set in the joint report.

    That is the name of an earlier search with the same test set, unless this study uses it for another data set.
    """
    dataset = search.status.dataset
    unavailable = taken | ({other.status.dataset for other in study.searches} - {dataset})
    same_test_set = [other.status.dataset for other in earlier if other.test_identity == search.test_identity]
    if available := [name for name in same_test_set if name not in unavailable]:
        return dataset if dataset in available else available[0]
    if any(other.status.dataset == dataset for other in earlier):
        return f"{dataset} of {study.name}"
    return dataset


def _as_variant(
    search: SearchReportData, study_name: str, shown_name: str, earlier: list[SearchReportData]
) -> SearchReportData:
    """Name a search after its study, and pair it with an earlier search that shares test examples with it."""
    dataset = search.status.dataset
    variant = "/".join(filter(None, [study_name, search.status.variant]))
    status = search.status.model_copy(update={"dataset": shown_name, "variant": variant})
    # A search whose data set has the same name is the likeliest to be of the same split.
    candidates = sorted(
        earlier, key=lambda other: (other.status.dataset != shown_name, other.definition.dataset != dataset)
    )
    partner = next((other for other in candidates if _share_test_examples(other, search)), None)
    warnings = list(search.warnings)
    if earlier and search.predictions and partner is None:
        warnings.append(f"{study_name} shares no test example on {dataset} with an earlier study, so it is not paired.")
    return replace(search, status=status, warnings=warnings, paired_as=partner.paired_as if partner else shown_name)


def _share_test_examples(first: SearchReportData, second: SearchReportData) -> bool:
    if (
        first.definition.data.language != second.definition.data.language
        or not first.predictions
        or not second.predictions
    ):
        return False
    rows, _ = shared_rows(first.predictions, second.predictions)
    return bool(rows)
