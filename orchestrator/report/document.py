"""Renders a study's report in one format. `_TABLES` has the function that builds each table."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from orchestrator.report import dev_quality, error_analysis, metric_tables, paper, results, search_cost, selection
from orchestrator.report.effect_text import answer, effects_table, searched_effects
from orchestrator.report.grid import grid_table
from orchestrator.report.rendering import FORMATS, markdown_text
from orchestrator.report.report_data import SearchReportData, StudyReportData
from orchestrator.report.summary import TERMS, summary
from orchestrator.report.table_names import TABLE_NAMES
from orchestrator.report.tables import TextTable
from orchestrator.report.thresholds import thresholds_table

_ERRORS_IN_A_FULL_REPORT = 10  # for each search. `--table errors` and `--table shapes` list them all
_TABLES: dict[str, Callable[[list[SearchReportData]], TextTable]] = {
    "table4": lambda searches: paper.table_4([search.status for search in searches]),
    "table5": lambda searches: paper.table_5([search.status for search in searches]),
    "results": results.results_table,
    "grid": grid_table,
    "significance": results.significance_table,
    "metrics": lambda searches: metric_tables.metrics_table([search.status for search in searches]),
    "objectives": lambda searches: metric_tables.objectives_table([search.status for search in searches]),
    "dev": selection.dev_table,
    "paired": dev_quality.paired_table,
    "candidates": dev_quality.candidates_table,
    "thresholds": thresholds_table,
    "causes": error_analysis.causes_table,
    "seeds": results.seeds_table,
    "winners": selection.winners_table,
    "reruns": selection.reruns_table,
    "effects": effects_table,
    "expected": search_cost.expected_table,
    "compute": search_cost.compute_table,
    "slices": error_analysis.slices_table,
    "arguments": error_analysis.arguments_table,
    "shapes": error_analysis.shapes_table,
    "errors": error_analysis.errors_table,
    "runs": selection.runs_table,
}


def render(study: StudyReportData, kind: str, names: Sequence[str] = ()) -> str:
    """Return the report as text in the format `kind`, with the named tables or else all of them."""
    if kind == "html":
        from orchestrator.report.page import as_page  # matplotlib takes a second to import

        return as_page(study)
    if kind == "csv":  # with every column, so that a program can rely on them
        return FORMATS[kind]([_TABLES[names[0] if names else "results"](study.searches)])
    first, *rest = [_TABLES[name](study.searches) for name in names] or _all_tables(study.searches)
    # The first table carries the study's name and warnings. A table for a paper keeps its own caption.
    title = first.title if first.label else f"{study.name}: {first.title}"
    first = replace(first, title=title, caveats=(*study.warnings, *first.caveats))
    opening = ""
    if kind == "markdown" and not names:
        paragraphs = (summary(study.searches), answer(searched_effects(study.searches)), TERMS)
        opening = "".join(f"{markdown_text(paragraph)}\n\n" for paragraph in paragraphs if paragraph)
    return opening + FORMATS[kind]([table.compact() for table in (first, *rest)])


def _all_tables(searches: list[SearchReportData]) -> list[TextTable]:
    """Build the tables that apply to the study and have rows. There is always at least one."""
    builders = {
        **_TABLES,
        "shapes": lambda searches: error_analysis.shapes_table(searches, _ERRORS_IN_A_FULL_REPORT),
        "errors": lambda searches: error_analysis.errors_table(searches, _ERRORS_IN_A_FULL_REPORT),
    }
    has_finals = any(search.status.final for search in searches)
    compares = paper.compares_systems([search.status for search in searches])
    wanted = {"results": has_finals, "table4": compares, "table5": compares, "grid": False}
    wanted["effects"] = any(len(search.status.trials) > 1 for search in searches)
    tables = [builders[name](searches) for name in TABLE_NAMES if wanted.get(name, True)]
    return [table for table in tables if table.rows] or tables[:1]
