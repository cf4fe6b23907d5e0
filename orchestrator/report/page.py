"""The report as one HTML page, which needs no script and asks for nothing from outside."""

from collections import Counter
from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined

from orchestrator.formatting import counted, with_remarks
from orchestrator.report import (
    dev_quality,
    metric_tables,
    mistakes,
    paper,
    plots,
    results,
    search_cost,
    selection,
    status_tables,
)
from orchestrator.report.report_data import SearchReportData, StudyReportData, by_dataset, by_dev_set, by_test_set
from orchestrator.report.summary import described_datasets, summary
from orchestrator.report.tables import TextTable
from semparse_core.evaluation.error_kinds import KINDS

_PROVENANCE = ("code.commit", "code.hash", "version.python", "version.torch", "hardware.system", "hardware.kernels")


def as_page(study: StudyReportData) -> str:
    environment = Environment(
        loader=PackageLoader("orchestrator.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    groups = by_test_set(study.searches).values()
    wrong = [mistakes.by_kind(mistakes.mistakes(search)) for search in study.searches]
    firsts = {kind: next((own[kind][0] for own in wrong if kind in own), None) for kind in KINDS}
    return environment.get_template("report.html").render(
        study=study,
        results_plots=map(plots.results_plot, groups),
        dev_plots=map(plots.dev_plot, by_dev_set(study.searches)),
        train_fraction_plots=list(filter(None, map(plots.train_fraction_plot, groups))),
        cost_plots=[chart for group in groups for chart in plots.cost_plots(group)],
        summary=summary(study.searches),
        described_datasets=described_datasets(study.searches),
        kinds=KINDS,
        wrong_by_kind=wrong,
        first_of_each_kind={kind: one for kind, one in firsts.items() if one},
        compares_on_dev=any(len(group) > 1 for group in by_dataset(study.searches).values()),
        statuses=study.statuses,
        warnings=study.warnings,
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        paper_tables=paper.paper_tables(study.statuses),
        metric_tables=metric_tables,
        dev_quality=dev_quality,
        search_cost=search_cost,
        mistakes=mistakes,
        plots=plots,
        results=results,
        selection=selection,
        status_tables=status_tables,
        counted=counted,
        tally=_tally,
        settings_table=_settings_table,
    )


def _tally(names: list[str]) -> str:
    return ", ".join(f"{count} {name}" for name, count in Counter(names).most_common())


def _settings_table(search: SearchReportData) -> TextTable:
    definition, best = search.definition, search.status.winner
    values = {**definition.settings, **(best.params if best else {}), **definition.protocol}
    rows = [
        (key, with_remarks(str(value), {"searched": key in definition.space})) for key, value in sorted(values.items())
    ]
    rows += [(f"data.{part}_hash", value) for part, value in definition.data.hashes.items()]
    for key in _PROVENANCE:
        if recorded := {progress.environment.get(key, "") for progress in search.progress.values()} - {""}:
            rows.append((key, ", ".join(sorted(recorded))))
    return TextTable("Settings and versions", ("Key", "Value"), [*rows])
