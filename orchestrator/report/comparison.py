"""Joins several studies into one report, in which each study appears as a variant would."""

from dataclasses import replace

from orchestrator.report.report_data import SearchReportData, StudyReportData, with_test_remarks
from orchestrator.report.systems import shared_rows


def side_by_side(studies: list[StudyReportData]) -> StudyReportData:
    """Return the studies as one.

    Searches share a data set where they have the same test examples and language, whatever each study calls it.
    Those that share only some test examples keep their own names, and are paired on the examples that they share.
    """
    searches: list[SearchReportData] = []
    for study in studies:
        earlier = list(searches)
        shown_names: dict[str, str] = {}  # by the name that the data set has in this study
        for search in study.searches:
            dataset = search.status.dataset
            if dataset not in shown_names:
                shown_names[dataset] = _shown_name(search, study, earlier, taken=set(shown_names.values()))
            searches.append(_as_variant(search, study.name, shown_names[dataset], earlier))
    title = " and ".join(study.name for study in studies)
    not_begun = [f"{study.name}/{label}" for study in studies for label in study.not_begun]
    return StudyReportData(title, any(study.active for study in studies), with_test_remarks(searches), not_begun)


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
