import csv
import io
import re
from xml.etree import ElementTree

from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from orchestrator.report.charts import Axis, Chart
from orchestrator.report.rendering import FORMATS, print_tables
from orchestrator.report.tables import TextTable

TABLES = [TextTable("a_b <i>", ("Name", "Note"), [("=SUM(A1)", "<b>$0_x</b> | [red]100%")])]
forms = st.text("<>$_=+-@*`\\|&%#{}[]()~^!\"',;:a1 \n", min_size=1, max_size=12)


def holding(form):
    return [TextTable("Errors", ("Gold", "Next"), [(form, "end")], verbatim=("Gold",))]


def test_text_stays_text_in_every_format(capsys):
    assert r"| \<b\>\$0\_x\</b\> \| \[red\]100% |" in FORMATS["markdown"](TABLES)
    assert r"\textless{}b\textgreater{}\$0\_x\textless{}/b\textgreater{} \textbar{} [red]100\%" in FORMATS["latex"](
        TABLES
    )
    assert list(csv.reader(FORMATS["csv"](TABLES).splitlines()))[1] == ["'=SUM(A1)", "<b>$0_x</b> | [red]100%"]
    print_tables(TABLES)
    assert "[red]100%" in capsys.readouterr().out


@given(forms)
@example("a\\|b")
def test_a_markdown_parser_reads_any_form_back(form):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(FORMATS["markdown"](holding(form)))
    *_, cell, after = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for child in cell} <= {"text"} and after[0].content == "end"
    assert "".join(child.content for child in cell).split() == form.split()


@given(forms)
def test_no_form_reaches_latex_as_markup(form):
    cell = FORMATS["latex"](holding(form)).split("\\hline\n")[2].rpartition("& end")[0]
    plain = re.sub(r"\\[&%$#_{}]|\\text[a-z]+\{(\\char34)?\}|\{\}", "", cell)
    assert not re.search(r"[\\&%$#_{}~^<>|`\"\n]", plain)
    assert not re.search(r"^\s*[\[*]|--|''", cell)


@given(forms)
@example("-")
@example("-1")
def test_no_form_reaches_a_spreadsheet_as_a_formula(form):
    _, (cell, after) = csv.reader(io.StringIO(FORMATS["csv"](holding(form))))
    assert after == "end" and not cell.lstrip().startswith(("=", "+", "-", "@"))
    assert form.split() in (cell.split(), cell.removeprefix("'").split())


def test_a_long_latex_table_is_divided_among_pages():
    latex = FORMATS["latex"]([TextTable("Runs", ("Run",), [(f"row{number}",) for number in range(100)], ("A note.",))])
    assert re.findall(r"row(\d+)", latex) == [str(number) for number in range(100)]
    assert "Runs (3 of 3)" in latex and latex.count("A note.") == 1


def test_figures_stay_numbers_in_csv():
    table = TextTable("Dev", ("A", "B", "C"), [("-1.20", "+0.50", "-")])
    assert FORMATS["csv"]([table]) == "A,B,C\n-1.20,+0.50,\n"


@settings(max_examples=10)
@given(forms.filter(lambda form: form.strip() and "\n" not in form), st.booleans())
@example("$0 < $1 #010101", False)
@example('<g id="mark-0">', True)
def test_a_chart_keeps_names_and_tips_as_text(name, log):
    chart = Chart(name, Axis(name, log), Axis("", categories=[name]))
    chart.dot((0.003, 0), "winner", name)
    svg = ElementTree.fromstring(chart.svg().replace("xlink:", ""))
    texts = [text.text for text in svg.iter("text")]
    assert svg.get("aria-label") == svg.find(".//g[@class='winner dot']/title").text == name
    assert texts[-2:] == [f"{name} (log scale)" if log else name, name], "a title and a category"
    assert len(texts) > 2, "at least one tick"
    assert all("#" not in element.get("style", "") for element in svg.iter()), "colours are the page's to give"
