"""Each of the report's plots as a PDF, with its data beside it."""

import re
from collections import Counter

from orchestrator.report.plots import every_plot
from orchestrator.report.rendering import values_as_csv
from orchestrator.report.report_data import StudyReportData


def figure_files(study: StudyReportData) -> dict[str, bytes]:
    files, used = dict[str, bytes](), Counter[str]()
    for subject, chart in every_plot(study.searches):
        name = "-".join(re.findall(r"\w+", f"{subject} {chart.title}".lower()))[:150]
        used[name] += 1
        name += f"-{used[name]}" if used[name] > 1 else ""
        files |= {f"{name}.pdf": chart.pdf(), f"{name}.csv": values_as_csv(*chart.data()).encode()}
    return files
