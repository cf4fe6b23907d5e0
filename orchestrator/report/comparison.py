"""Several studies as one report, in which each stands as a variant does in its own."""

from dataclasses import replace

from orchestrator.report.report_data import SearchReportData, StudyReportData, with_test_remarks
from orchestrator.report.systems import shared_rows


def side_by_side(studies: list[StudyReportData]) -> StudyReportData:
    """Searches share a data set where they have the same test examples and language, whatever each study calls it.

    Those that share only some test examples keep their own names, and are paired on what they share.
    """
    searches: list[SearchReportData] = []
    for study in studies:
        earlier, names = list(searches), dict[str, str]()  # the name that each of its data sets gets
        for search in study.searches:
            own = search.status.dataset
            if own not in names:
                names[own] = _name(search, study, earlier, set(names.values()))
            variant = "/".join(filter(None, [study.name, search.status.variant]))
            status = search.status.model_copy(update={"dataset": names[own], "variant": variant})
            # Of earlier ones that it overlaps, its namesake is the likeliest to be the same split.
            related = sorted(earlier, key=lambda one: (one.status.dataset != names[own], one.definition.dataset != own))
            partner = next((one for one in related if _overlap(one, search)), None)
            gaps = list(search.gaps)
            if earlier and search.seeds and partner is None:
                gaps.append(f"{study.name} shares no test example on {own} with an earlier study, so it is not paired.")
            paired_as = partner.paired_as if partner else names[own]
            searches.append(replace(search, status=status, gaps=gaps, paired_as=paired_as))
    title = " and ".join(study.name for study in studies)
    not_begun = [f"{study.name}/{label}" for study in studies for label in study.not_begun]
    return StudyReportData(title, any(study.active for study in studies), with_test_remarks(searches), not_begun)


def _name(search: SearchReportData, study: StudyReportData, earlier: list[SearchReportData], taken: set[str]) -> str:
    own = search.status.dataset
    alike = [one.status.dataset for one in earlier if one.test_identity == search.test_identity]
    siblings = {one.status.dataset for one in study.searches}
    if free := [name for name in alike if name not in taken and (name == own or name not in siblings)]:
        return own if own in free else free[0]
    return f"{own} of {study.name}" if any(one.status.dataset == own for one in earlier) else own


def _overlap(first: SearchReportData, second: SearchReportData) -> bool:
    if first.definition.data.language != second.definition.data.language or not first.seeds or not second.seeds:
        return False
    return bool(shared_rows(first.seeds, second.seeds)[0])
