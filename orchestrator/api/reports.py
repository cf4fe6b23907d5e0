"""Makes a study's report. A detached study's report is made on its cluster, where its files are."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.cluster.jobs import JobRecord, Jobs, detached_job
from orchestrator.errors import NoSuchStudy
from orchestrator.report.arrow_tables import runs_table
from orchestrator.report.comparison import side_by_side
from orchestrator.report.document import render
from orchestrator.report.effect_text import answer, question, searched_effects
from orchestrator.report.rendering import values_as_csv
from orchestrator.report.report_data import StudyReportData, read_report_data
from orchestrator.report.results import results_table, significance_table
from orchestrator.report.selection import dev_table
from orchestrator.report.table_names import FORMAT_NAMES, TABLE_NAMES
from orchestrator.report.tables import TextTable
from orchestrator.store.status import StudyStatus
from orchestrator.tracking.reachability import check_tracking
from orchestrator.tracking.report_page import PageLogger
from orchestrator.workspace import Workspace
from semparse_core.base.errors import InputError, suggest
from semparse_core.base.storage import parquet_bytes


@dataclass(frozen=True)
class RenderedReport:
    text: str
    made_here: bool  # and not on a cluster
    # Logging is a separate step, so that the caller can save the text before waiting for a server that is down.
    log_to_mlflow: Callable[[], str | None]  # returns what went wrong, if anything


def make_report(workspace: Workspace, name: str, kind: str, tables: Sequence[str]) -> RenderedReport:
    _check_request(kind, tables)
    if job := detached_job(workspace, name):
        text, problem = _ask_cluster(*job, name, kind, tables)
        return RenderedReport(text, made_here=False, log_to_mlflow=lambda: problem)
    is_logged = kind == "html" and not (workspace.is_read_only and workspace.tracking_uri.scheme == "sqlite")
    logger = PageLogger(workspace, name) if is_logged else None
    page = render(read_report_data(workspace, name), kind, tables)

    def log() -> str | None:
        return (check_tracking(workspace) or logger.log(page)) if logger else None

    return RenderedReport(page, made_here=True, log_to_mlflow=log)


def make_comparison(
    workspace: Workspace, names: Sequence[str], kind: str, tables: Sequence[str]
) -> tuple[str, list[TextTable]]:
    """Return one report on several studies, and those of its tables that the terminal should show."""
    _check_request(kind, tables)
    if len(set(names)) < max(2, len(names)):
        raise InputError("Name two or more different studies. For one, use `orch study report`.")
    records = [JobRecord.read(workspace.job_file(name)) for name in names]
    if any(records):
        clusters = {(str(record.address), repr(record.settings)) if record else None for record in records}
        if len(clusters) > 1:
            raise InputError(
                "These studies are not all on one cluster. If they share ORCH_DATABASE and ORCH_STORAGE, delete their "
                f"files in {workspace.job_file('').parent} to read those from here."
            )
        job = detached_job(workspace, names[0])
        assert job is not None
        cluster, _ = job
        return cluster.call("compare", names=list(names), kind=kind, tables=list(tables)), []
    joined = side_by_side([read_report_data(workspace, name) for name in names])
    shown = [results_table(joined.searches), significance_table(joined.searches), dev_table(joined.searches)]
    shown[0] = replace(shown[0], caveats=(*joined.warnings, *shown[0].caveats))
    return render(joined, kind, tables), [table.compact() for table in shown if table.rows]


def make_figures(workspace: Workspace, names: Sequence[str]) -> dict[str, bytes]:
    """Return the plots of one study, or of several side by side, as PDF and CSV files by name."""
    if job := detached_job(workspace, names[0]):
        cluster, _ = job
        sent = cluster.call("figures", names=list(names))
        return {Path(name).name: base64.b64decode(content) for name, content in sent.items()}
    from orchestrator.report.plots import figure_files  # matplotlib takes a second to import

    studies = [read_report_data(workspace, name) for name in names]
    study = side_by_side(studies) if len(studies) > 1 else studies[0]
    return figure_files(study.searches)


def what_mattered(workspace: Workspace, name: str) -> str:
    """Ask and answer whether a study's searched keys matter. The text is empty if it searched none."""
    effects = searched_effects(read_report_data(workspace, name).searches)
    return f"{question(effects)} {answer(effects)}" if effects else ""


def export_runs(status: StudyStatus, output: Path) -> bytes:
    """Return a table of the study's runs, as Parquet or CSV according to the name of `output`."""
    table, suffix = runs_table(status), output.suffix.lower()
    if suffix == ".parquet":
        return parquet_bytes(table)
    if suffix != ".csv" and str(output) != "-":
        raise InputError(f"{output}: end the file's name in .csv or .parquet, to choose its format.")
    return values_as_csv(table.column_names, (row.values() for row in table.to_pylist())).encode()


def _check_request(kind: str, tables: Sequence[str]) -> None:
    if kind not in FORMAT_NAMES:
        raise InputError(f"'{kind}' is not a report's format. {suggest(kind, FORMAT_NAMES)}")
    for table in tables:
        if table not in TABLE_NAMES:
            raise InputError(f"'{table}' is not a report's table. {suggest(table, TABLE_NAMES)}")
    if tables and kind == "html":
        raise InputError("The page has every table. With --table, add --format markdown, latex or csv.")
    if len(tables) > 1 and kind == "csv":
        raise InputError("A CSV file holds one table, so give --table once.")


def _ask_cluster(jobs: Jobs, job_id: str, name: str, kind: str, tables: Sequence[str]) -> tuple[str, str | None]:
    """Have the cluster make the report. Return its text, and any reason why it is not in MLflow."""
    active = jobs.is_active(job_id)
    try:
        reply = jobs.call("report", name=name, kind=kind, tables=list(tables))
    except NoSuchStudy:
        if not active:
            raise
        text = render(StudyReportData(name, active=True, searches=[]), kind, tables)
        return text, "The study has not reached its first trial." if kind == "html" else None
    return reply["text"], reply["problem"]
