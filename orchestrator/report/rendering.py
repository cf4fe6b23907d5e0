"""Renders tables for the terminal, Markdown, LaTeX and CSV. Each cell is escaped, so a user's text stays text."""

import csv
import io
import re
import sys
from collections.abc import Callable, Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from tabulate import tabulate

from orchestrator.formatting import MISSING, with_remarks
from orchestrator.report.tables import Row, TextTable

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "†": r"$^\dagger$",
    "□": r"\fbox{\phantom{x}}",
    "-": "-{}",  # or two would join into a dash
    "'": "'{}",
}
_LATEX_SPECIAL = re.compile(r"""[\\~^<>|`"&%$#_{}±†□]|-(?=-)|'(?=')""")
_LATEX_OPENING = "% With \\usepackage{graphicx}, wide tables shrink to fit.\n\\providecommand{\\resizebox}[3]{#3}\n"
_BOOKTABS = "% With \\usepackage{booktabs}, the rules are its own.\n" + "".join(
    f"\\providecommand{{\\{rule}rule}}{{\\hline}}\n" for rule in ("top", "mid", "bottom")
)
_LATEX_SHRUNK = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}"
_LATEX_LINES_A_PAGE = 45
_LATEX_WIDEST_CELL = 40
_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def print_tables(tables: list[TextTable]) -> None:
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 240)
    for table in tables:
        # Only prose wraps, so that a narrow terminal never breaks a name or a figure.
        columns = [
            Column(name, justify="right" if numeric else "left", overflow="fold", no_wrap=numeric or name == "Run")
            for name, numeric in zip(table.headings, table.numeric, strict=True)
        ]
        drawn = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for row in table.rows:
            drawn.add_row(*row)
        console.print(table.title, style="bold")
        console.print(drawn)
        for note in table.all_notes:
            console.print(note)
        console.print()


def as_markdown(tables: list[TextTable]) -> str:
    def lines(table: TextTable) -> str:
        grid = _grid(table, table.rows, markdown_text, "pipe", "**{}**".format)
        notes = "".join(f"\n{markdown_text(note)}\n" for note in table.all_notes)
        return f"## {markdown_text(table.title)}\n\n{grid}\n{notes}"

    return "\n".join(map(lines, tables))


def markdown_text(cell: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", _one_line(cell))


def as_latex(tables: list[TextTable]) -> str:
    opening = _LATEX_OPENING + (_BOOKTABS if any(table.label for table in tables) else "")
    return "\n".join([opening, *map(_latex_table, tables)])


def as_csv(tables: list[TextTable]) -> str:
    """Render the first table as CSV, which can hold only one."""

    def text(cell: str, verbatim: bool) -> str:
        if not verbatim and cell == MISSING:
            return ""
        if not verbatim and _NUMBER.fullmatch(cell):
            return cell
        return _spreadsheet_text(cell)

    table, out = tables[0].for_csv or tables[0], io.StringIO()
    verbatim = [name in table.verbatim for name in table.header]
    csv.writer(out, lineterminator="\n").writerows(map(text, row, verbatim) for row in (table.header, *table.rows))
    return out.getvalue()


def values_as_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """Render Python values as CSV. Numbers keep every digit, and None is an empty cell."""
    out = io.StringIO()
    cells = ([_spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in row] for row in (header, *rows))
    csv.writer(out, lineterminator="\n").writerows(cells)
    return out.getvalue()


def _spreadsheet_text(cell: str) -> str:
    """Put a cell on one line, after an apostrophe if a spreadsheet would run it as a formula."""
    return "'" + _one_line(cell) if _FORMULA.match(cell) else _one_line(cell)


def _grid(
    table: TextTable, rows: list[Row], escaped: Callable[[str], str], style: str, bold: Callable[[str], str]
) -> str:
    """Lay out some of a table's rows under its headings, in one of tabulate's styles."""
    cells = [
        [
            bold(escaped(cell)) if (row[0], name) in table.best else escaped(cell)
            for name, cell in zip(table.header, row, strict=True)
        ]
        for row in rows
    ]
    sides = ["right" if numeric else "left" for numeric in table.numeric] if rows else None
    return tabulate(cells, list(map(escaped, table.headings)), style, disable_numparse=True, colalign=sides)


def _one_line(cell: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f\x85\u2028\u2029]+", " ", cell)


def _latex_text(cell: str) -> str:
    return _LATEX_SPECIAL.sub(lambda found: _LATEX.get(found[0], "\\" + found[0]), _one_line(cell))


def _latex_cell(cell: str) -> str:
    text = _latex_text(cell).strip()
    return "{}" + text if text.startswith(("[", "*")) else text  # a row's closing \\ would take these as its own


def _latex_table(table: TextTable) -> str:
    """Render a table as one float for each page that it fills."""
    pages = _pages(table.rows)
    floats = []
    for number, rows in enumerate(pages, 1):
        title = with_remarks(table.title, {f"{number} of {len(pages)}": len(pages) > 1})
        caption = f"\\caption{{{_latex_text(title)}}}\n"
        tabular = _latex_tabular(table, rows)
        notes = "".join(f"\\par\\smallskip {_latex_text(note)}\n" for note in table.all_notes if number == len(pages))
        if table.label:
            label = f"\\label{{{table.label}}}\n" if number == 1 else ""
            content = f"\\centering\n{caption}{label}\\small\n{tabular}\\footnotesize\n{notes}"
        else:
            content = f"{caption}\\footnotesize\n{tabular}{notes}"
        floats.append(f"\\begin{{table}}\n{content}\\end{{table}}\n")
    return "\\clearpage\n".join(floats)  # LaTeX can hold back only so many floats


def _latex_tabular(table: TextTable, rows: list[Row]) -> str:
    columns = ""
    for index, is_numeric in enumerate(table.numeric):
        if any(len(row[index]) > _LATEX_WIDEST_CELL for row in table.rows):
            columns += "p{20em}"
        else:
            columns += "r" if is_numeric else "l"
    # The first line of tabulate's output is replaced, because the columns that it declares cannot wrap.
    _, _, body = _grid(table, rows, _latex_cell, "latex_raw", "\\textbf{{{}}}".format).partition("\n")
    if table.label:
        for rule in ("\\toprule", "\\midrule", "\\bottomrule"):
            body = body.replace("\\hline", rule, 1)
    return f"{_LATEX_SHRUNK}{{%\n\\begin{{tabular}}{{{columns}}}\n{body}}}\n"


def _pages(rows: list[Row]) -> list[list[Row]]:
    """Divide rows into pages, since a LaTeX float cannot break across them."""
    pages: list[list[Row]] = [[]]
    used = 0
    for row in rows:
        lines = 1 + max(map(len, row)) // _LATEX_WIDEST_CELL
        if used and used + lines > _LATEX_LINES_A_PAGE:
            pages.append([])
            used = 0
        pages[-1].append(row)
        used += lines
    return pages


FORMATS: dict[str, Callable[[list[TextTable]], str]] = {"markdown": as_markdown, "latex": as_latex, "csv": as_csv}
