"""Renders the report as one HTML page, which has no scripts and makes no outside requests.

The page's order is in report.html, each search's section is in search.html, and their macros are in parts.html.
"""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from orchestrator.formatting import counted, with_remarks
from orchestrator.report import (
    dev_quality,
    effect_text,
    error_analysis,
    metric_tables,
    paper,
    plots,
    results,
    search_cost,
    selection,
    status_tables,
    thresholds,
)
from orchestrator.report.error_analysis import SeedsMistake
from orchestrator.report.report_data import SearchReportData, StudyReportData, by_dataset, by_dev_set, by_test_set
from orchestrator.report.summary import TERMS, described_datasets, summary
from orchestrator.report.tables import Row, TextTable
from semparse_core.evaluation.error_kinds import kinds_of
from semparse_core.evaluation.mistakes import ShapeGroup

_PROVENANCE = ("code.commit", "code.hash", "version.python", "version.torch", "hardware.system", "hardware.kernels")


def as_page(study: StudyReportData) -> str:
    environment = Environment(
        loader=PackageLoader("orchestrator.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["counted"] = counted  # which macros need too
    kinds = kinds_of(search.language for search in study.searches)
    groups = by_test_set(study.searches).values()
    mistakes_by_search = [error_analysis.mistakes_by_shape(search) for search in study.searches]
    return environment.get_template("report.html").render(
        study=study,
        results_plots=map(plots.results_plot, groups),
        dev_plots=map(plots.dev_plot, by_dev_set(study.searches)),
        train_fraction_plots=list(filter(None, map(plots.train_fraction_plot, groups))),
        cost_plots=[chart for group in groups for chart in plots.cost_plots(group)],
        summary=summary(study.searches),
        terms=TERMS,
        effects=effect_text.searched_effects(study.searches),
        described_datasets=described_datasets(study.searches),
        kinds=kinds,
        mistakes_by_search=mistakes_by_search,
        first_of_each_kind=_first_of_each_kind(mistakes_by_search, kinds),
        compares_on_dev=any(len(group) > 1 for group in by_dataset(study.searches).values()),
        statuses=study.statuses,
        warnings=study.warnings,
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        paper_tables=paper.paper_tables(study.statuses),
        # The templates build most tables and plots themselves, with these modules.
        metric_tables=metric_tables,
        dev_quality=dev_quality,
        effect_text=effect_text,
        search_cost=search_cost,
        error_analysis=error_analysis,
        plots=plots,
        results=results,
        selection=selection,
        status_tables=status_tables,
        thresholds=thresholds,
        tally=_tally,
        settings_table=_settings_table,
    )


def _first_of_each_kind(
    mistakes_by_search: list[list[ShapeGroup[SeedsMistake]]], kinds: Iterable[str]
) -> dict[str, SeedsMistake]:
    """Return one example of each kind of error, from the first search that has it."""
    firsts: dict[str, SeedsMistake] = {}
    for groups in mistakes_by_search:
        for group in groups:
            for mistake in group.mistakes:
                firsts.setdefault(mistake.kind, mistake)
    return {kind: firsts[kind] for kind in kinds if kind in firsts}


def _tally(names: list[str]) -> str:
    """Count the names, as in "5 complete, 2 pruned"."""
    return ", ".join(f"{count} {name}" for name, count in Counter(names).most_common())


def _settings_table(search: SearchReportData) -> TextTable:
    """List the winner's settings, the data's hashes, and the versions that the runs recorded."""
    definition = search.definition
    values = {**search.winner_settings, **definition.protocol}
    rows: list[Row] = [
        (key, with_remarks(str(value), {"searched": key in definition.space})) for key, value in sorted(values.items())
    ]
    rows += [(f"data.{part}_hash", value) for part, value in definition.data.hashes.items()]
    for key in _PROVENANCE:
        if recorded := {progress.environment.get(key, "") for progress in search.progress.values()} - {""}:
            rows.append((key, ", ".join(sorted(recorded))))
    return TextTable("Settings and versions", ("Key", "Value"), rows)
