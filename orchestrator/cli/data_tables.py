"""Prints the tables of `orch data`."""

from collections.abc import Iterable, Sequence
from typing import Any

import click
from rich.console import Console
from rich.progress import track
from tabulate import tabulate

from semparse_core.data.inspection import DataCheck, Finding, Lengths
from semparse_core.data.readers.source import excerpt

_MANY_ITEMS = 5000
_PART_LABELS = {
    "examples": "Examples",
    "question_length": "Words in a question (median / max)",
    "form_length": "Tokens in a form (median / max)",
    "question_vocabulary": "Question vocabulary",
    "form_vocabulary": "Form vocabulary",
    "trees": "Forms that are trees",
    "malformed": "Malformed forms",
    "duplicates": "Duplicate rows",
    "conflicts": "Questions with conflicting forms",
}
_OVERLAP_LABELS = {
    "questions_in_train": "Question also in train",
    "forms_in_train": "Form also in train",
    "templates_in_train": "Form also in train, but for its values",
    "pairs_in_train": "Question and form also in train",
    "conflicts_with_train": "Question has another form in train",
    "unseen_tokens": "Form has a token not in train",
    "uncopyable_tokens": "Form has a token not in train or question",
    "unreachable_share": "Cannot be got right",
    "unreachable_share_with_copy": "Cannot be got right, even with model.copy",
}
_DEFECTS = ("malformed", "duplicates", "conflicts", "conflicts_with_train", "uncopyable_tokens")


def print_corpora(corpora: Sequence[dict[str, Any]]) -> None:
    sizes = ("train", "dev", "test", "question_vocabulary", "form_vocabulary")
    rows = [[corpus["name"], *(_cell(corpus[size]) for size in sizes), corpus["description"]] for corpus in corpora]
    header = ["Name", "Train", "Dev", "Test", "Input vocab", "Output vocab", "Description"]
    click.echo(_aligned([header, *rows], ["left", *["right"] * len(sizes), "left"]))


def print_report(report: DataCheck) -> None:
    """Print a column for each part, and then a few questions that show each defect."""
    rows = [["", *report.parts]]
    samples = []
    for labels, sections in ((_PART_LABELS, report.parts), (_OVERLAP_LABELS, report.overlap)):
        if not sections:
            continue
        for field, label in labels.items():
            values = {part: getattr(section, field) for part, section in sections.items()}
            rows.append([label, *(_cell(values.get(part)) for part in report.parts)])
            if field in _DEFECTS:
                samples += _sample_lines(label, values)
    click.echo("\n".join([_aligned(rows, ["left", *["right"] * len(report.parts)]), *samples]))


def _sample_lines(label: str, findings: dict[str, Finding]) -> list[str]:
    lines = []
    for part, finding in findings.items():
        if finding.count:
            lines.append(f"\n{label} ({part}), such as:")
            lines += [f"  {excerpt(question, 100)}" for question in finding.questions]
    return lines


def _cell(value: Finding | Lengths | float | None) -> str:
    match value:
        case None:
            return "-"
        case Finding():
            return f"{value.count:,}"
        case Lengths():
            return f"{value.median:g} / {value.max}"
        case float():
            return f"{value:.1%}"
    return f"{value:,}"


def _aligned(rows: Sequence[Sequence[str]], sides: list[str]) -> str:
    """Lay out a table. It is never cut to the terminal's width, since a shortened name or number would mislead."""
    return tabulate(rows, tablefmt="plain", colalign=sides, disable_numparse=True)


def with_progress(items: Sequence[Any], step: str) -> Iterable[Any]:
    """Go through items with a progress bar in a terminal, and elsewhere with one line. A few items get neither."""
    if len(items) < _MANY_ITEMS:
        return items
    console = Console(stderr=True)
    if not console.is_terminal:
        console.print(f"{step}: {len(items):,}")
    return track(items, step, console=console, transient=True, disable=not console.is_terminal)
