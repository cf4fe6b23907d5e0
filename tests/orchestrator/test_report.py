"""Reports of studies in a real ledger, whose runs' results the test chooses."""

import csv
import io
import re
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from orchestrator.api.remote_calls import reply_to
from orchestrator.cli.follow import status
from orchestrator.cli.report import report
from orchestrator.execution.messages import JobUpdate
from orchestrator.execution.worker import run_job
from orchestrator.report.comparison import side_by_side
from orchestrator.report.document import render
from orchestrator.report.rendering import print_tables
from orchestrator.report.report_data import Predictions, StudyReportData, read_report_data
from orchestrator.report.results import results_table
from orchestrator.report.status_tables import all_tables
from orchestrator.report.table_names import TABLE_NAMES
from orchestrator.store.status import read_status
from orchestrator.tracking.report_page import PageLogger
from orchestrator.tracking.sync import sync_now
from orchestrator.workspace import Workspace
from semparse_core import InputError
from semparse_core.evaluation.shapes import shape_counts
from tests.support.browser import browser_page
from tests.support.scripted import AWKWARD, NO_TRIALS, drain, launch
from tests.support.scripted import scored as work
from tests.support.studies import mlflow_runs, write_toy_study
from tests.support.toy import EXAMPLES, write_tsv

KINDS = ("html", "markdown", "latex", "csv")
VARIANTS = """
variants:
  plain: {search.trials: 8, search.sampler: random, search.pruner: none, search.rerun_top: 2, final.ensemble: true}
  tuned: {search.trials: 1}
"""
OTHERS = """
compare_with:
  - {name: Smith & Jones, accuracy: 96.5}
  - {name: rules, predictions: rules.txt}
"""


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = write_toy_study(tmp_path_factory.mktemp("report"))
    study.write_text(study.read_text().replace("seeds: 2", "seeds: 3") + VARIANTS)
    write_tsv(study.with_name("test.tsv"), [("<img src=x> cats", "( = $0 a_b )"), *EXAMPLES[:19]])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(study.parent)
        drain(launch(), work)
        return Workspace.from_environment()


@pytest.fixture(scope="module")
def study(finished):
    return read_report_data(finished, "toy")


def table(study, name):
    return list(csv.DictReader(io.StringIO(render(study, "csv", [name]))))


def orch(command, *arguments, expect=0, **environment):
    done = CliRunner().invoke(command, arguments, env=environment, catch_exceptions=False)
    assert done.exit_code == expect, done.output
    return done


def changed(search, **fields):
    return replace(search, status=search.status.model_copy(update=fields))


def test_results_have_the_seeds_and_the_ensemble_in_rows_of_their_own(study):
    seeds, ensemble, tuned = table(study, "results")
    assert (seeds["Model"], seeds["Test"], seeds["SD"], seeds["Seeds"]) == ("from scratch", "50.00", "5.00", "3")
    low, high = map(float, seeds["95% interval"].split(" to "))
    assert low < 30 and high > 70
    assert (ensemble["Model"], ensemble["Test"], ensemble["SD"]) == ("ensemble of 3, from scratch", "95.00", "")
    assert (tuned["Search"], tuned["Paper"], tuned["Against paper"]) == ("pets/tuned", "", "")
    assert [row["Test"] for row in table(study, "seeds")[:5]] == ["55.00", "50.00", "45.00", "50.00", "95.00"]
    assert "been scored 7 times on pets" in render(study, "markdown")


def test_a_result_below_a_published_one_says_so_and_pretrained_models_come_last(study):
    plain, tuned = (changed(search, dataset="geo", corpus="geo", paper_accuracy=0.9499) for search in study.searches)
    shown = results_table([changed(tuned, pretrained="some/model"), plain])
    assert shown.with_columns("Model", "Against paper", "Best known", "Against best").rows == [
        ("from scratch", "short by 44.99", "90.35", "short by 40.35"),
        ("ensemble of 3, from scratch", "level", "90.35", "ahead by 4.65*"),
        ("pretrained some/model", "level", "90.35", "ahead by 4.65*"),
    ]


def test_variants_are_compared_on_test_and_on_dev(study):
    (row,) = table(study, "significance")
    assert (row["Variant"], row["Against"], row["Difference"], row["Finding"]) == ("tuned", "plain", "+45.00", "better")
    plain, tuned = table(study, "dev")
    assert (plain["Runs"], plain["Difference"], tuned["Runs"], tuned["SD"]) == ("2", "", "1", "")
    assert plain["Dev"] == table(study, "reruns")[1]["Rerun mean"], "the figure that it was chosen on"
    assert float(tuned["Difference"]) == pytest.approx(float(tuned["Dev"]) - float(plain["Dev"]), abs=0.011)


def test_many_variants_meet_only_the_first_and_are_corrected_for(study):
    plain, tuned = study.searches
    rows = table(replace(study, searches=[plain, *(changed(tuned, variant=name) for name in "abcd")]), "significance")
    assert [(row["Variant"], row["Against"]) for row in rows] == [(name, "plain") for name in "abcd"]
    assert float(rows[0]["Holm p"]) == pytest.approx(4 * float(rows[0]["p"]), abs=0.003)


def test_the_reruns_explain_a_winner_that_did_not_lead_the_search(study):
    leader, winner = table(study, "reruns")
    assert winner["Trial"].endswith("(best)") and float(winner["Rerun mean"]) > float(leader["Rerun mean"])
    why = table(study, "winners")[0]["Why"]
    assert f"{winner['Rerun mean']} over 2 reruns, against {leader['Rerun mean']}" in why
    assert f"{leader['Trial'].capitalize()} had led the search" in why


def test_the_search_is_accounted_for(study):
    assert {row["Parameter"] for row in table(study, "effects")} == {"model.dropout", "model.heads"}
    assert [row["Trials"] for row in table(study, "expected")] == ["1", "2", "4", "8"]
    plain, _, both = table(study, "compute")
    assert list(plain.values())[1:] == ["16", "30", "8m00s", "4m00s", "4m00s", "16m00s", "Abacus <1>, 1 thread"]
    assert both["Total time"] == "20m00s"
    unseen = next(row for row in table(study, "slices") if row["Slice"] == "unseen token in the form")
    assert (unseen["Examples"], unseen["Test"]) == ("1", "0.00")


def test_forms_stay_text_and_the_page_asks_for_nothing(study):
    html = render(study, "html")
    page = Page(html)
    assert {"svg", "path", "use", "ins", "del"} < page.tags and not {"script", "img"} & page.tags
    assert AWKWARD in page.text and "<img src=x> cats" in page.text
    assert all(address.startswith(("#", "data:")) for address in page.addresses)
    assert not re.search(r"url\((?!#)|@import|\bnan\b|\bNone\b[^<]*</text>", html)
    errors = [row for row in table(study, "errors") if row["Search"] == "pets/plain"]
    errors.sort(key=lambda row: int(row["Example"]))
    assert [row["Seeds wrong"] for row in errors] == ["3"] * 9 + ["2", "1"]
    assert (errors[0]["Gold"], errors[0]["Prediction"]) == ("( = $0 a_b )", "'" + AWKWARD)
    assert r"=( \< \$0 \<script\>a\_b" in render(study, "markdown")
    assert r"=( \textless{} \$0" in render(study, "latex")


def test_errors_are_grouped_by_shape_with_their_confidence_and_answer(study):
    examples = [(f"size of {name}", f"( size {name} )") for name in ("tom", "rex", "kit")] + [("any", "( any )")]
    predictions = Predictions(
        examples,
        forms=[
            ["( size tom )", "( bulk rex )", "( bulk kit )", "( x )"],
            ["( size tom )", "( age rex )", *["( x )"] * 2],
        ],
        correct=np.array([[True, False, False, False]] * 2),
        groups=range(4),
        categories=[],
        training_tokens=None,
        confidences=[[0.9, 0.9, 0.6, 0.1], [0.9, 0.4, 0.8, 0.3]],
        right_answers=[[True, True, True, False], [True, False, True, False]],
        shape_counts=shape_counts([("size of bob", "( size bob )")] * 7, "lambda"),
    )
    search = replace(study.searches[1], predictions=predictions, slices={})
    judged = replace(study, searches=[search])

    def cells(name, *columns):
        return [tuple(row[column] for column in columns) for row in table(judged, name)]

    assert cells("errors", "Prediction", "Confidence", "Answer", "Training examples") == [
        ("( age rex )", "0.40", "wrong", "7"),
        ("( bulk kit )", "0.60", "right", "7"),
        ("( x )", "0.20", "wrong", "0"),
    ]
    counts = cells("shapes", "Shape", "Training examples", "Test examples", "Wrong forms", "Wrong answers")
    assert counts == [("( size □ )", "7", "3", "2", "1"), ("( any )", "0", "1", "1", "1")]
    thresholds = cells("thresholds", "Threshold", "Answered", "Right", "Right by")
    assert thresholds[:2] == [("0.00", "100.00", "62.50", "answer"), ("0.30", "87.50", "71.43", "answer")]
    text = " ".join(Page(render(judged, "html")).text.split())
    assert "2 of 3 forms wrong · 7 training examples size of rex wrong answer · confidence 0.40" in text
    assert r"( size \fbox{\phantom{x}} )" in render(judged, "latex", ["shapes"])

    earlier = replace(search, predictions=replace(predictions, right_answers=(), shape_counts={}))
    judged = replace(study, searches=[earlier])
    assert set(cells("errors", "Answer", "Training examples")) == {("", "")}
    assert cells("thresholds", "Right", "Right by")[0] == ("25.00", "form")


def test_the_terminal_shows_every_stage_within_100_columns(finished, capsys, monkeypatch):
    found = read_status(finished, "toy")
    found.searches[1].pretrained = "google-t5/t5-small"
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_tables(all_tables(found))
    printed = re.sub(r"\x1b\[\d*m", "", capsys.readouterr().out)
    assert max(map(len, printed.splitlines())) <= 100 and len(printed.splitlines()) < 42
    assert all(text in printed for text in ("Reruns", "rerun of", "ensemble of 3", "(pretrained)", "t5-small"))


def unfinished():
    launch().next_job("1")


def stopped_between_seeds():
    dispatcher = launch("search.trials=1", "final.seeds=3")
    for ticket in "ab":
        all(dispatcher.on_report(ticket, report) for report in work(dispatcher.next_job(ticket)))


def without_test():
    Path("toy.yaml").write_text(Path("toy.yaml").read_text().replace(", test: test.tsv", ""))
    drain(launch("search.trials=1"), work)


def with_lost_files():
    drain(launch("search.trials=1"), work)
    for table in Path("runs/studies").rglob("*.parquet"):
        table.unlink()


@pytest.mark.parametrize(
    ("run", "said"),
    [
        (launch, "has not run yet"),
        (unfinished, "The study is unfinished"),
        (lambda: drain(launch(), lambda job: [JobUpdate("failed", "<no>")]), "Every trial failed"),
        (lambda: drain(launch("search.trials=1", "final.seeds=1"), work), "the only complete trial"),
        (lambda: drain(launch("search.trials=2", "final.seeds=0"), work), "highest dev accuracy"),
        (stopped_between_seeds, "2 runs unfinished"),
        (lambda: drain(launch(*NO_TRIALS), work), "Nothing was searched"),
        (without_test, "no test part"),
        (with_lost_files, "could not be read"),
    ],
)
def test_a_study_with_little_to_show_says_why(workspace, run, said):
    run()
    study = read_report_data(workspace, "toy")
    assert all(said in render(study, kind) for kind in KINDS[:3])
    assert len(table(study, "results")) == 1 and all(render(study, "csv", [name]) for name in TABLE_NAMES)
    assert orch(status, "toy").stdout


def test_paraphrases_of_a_template_that_training_lacks_widen_every_interval(workspace):
    def intervals():
        study = read_report_data(workspace, "toy")
        return [table(study, name)[0]["95% interval"] for name in ("results", "slices")]

    write_tsv(Path("test.tsv"), [(f"weigh it {'very ' * count}well", "( weight it )") for count in range(20)])
    drain(launch(*NO_TRIALS, "training.max_epochs=1"), run_job)
    grouped = intervals()
    next(Path("runs").rglob("final_train.parquet")).unlink()
    assert grouped[0] == grouped[1] and float(grouped[0].split()[-1]) > 3 * float(intervals()[0].split()[-1])


def test_a_job_that_has_not_reached_its_first_trial_has_a_report():
    assert all(
        "Search" in text or "running" in text for text in (render(StudyReportData("a", True, []), k) for k in KINDS)
    )


def test_the_page_is_logged_to_each_search_in_mlflow(workspace, tmp_path):
    drain(launch("search.trials=1", "final.seeds=1"), work)
    sync_now(workspace, "toy")
    done = orch(report, "toy")
    client, _ = mlflow_runs(workspace.tracking_uri.reveal(), "toy")
    logged = client.download_artifacts(read_status(workspace, "toy").searches[0].run_id, "report.html", tmp_path)
    assert Path(logged).read_text() == Path(done.stdout.strip()).read_text() and not done.stderr


def test_the_page_is_written_while_the_tracking_server_is_down(finished, tmp_path, monkeypatch):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("ORCH_HOME", str(finished.home))
        done = orch(report, "toy", "-o", str(tmp_path / "new" / "page.html"))
        assert "<svg" in (tmp_path / "new" / "page.html").read_text()
        assert "not in MLflow" in done.stderr and "hunter2" not in done.stderr
        answer = reply_to("report", {"name": "toy", "kind": "html", "tables": []})["result"]
        assert "<svg" in answer["text"] and "unreachable" in answer["problem"]
        server.listen()  # and never answers
        started = time.monotonic()
        assert (
            "did not answer" in PageLogger(Workspace.from_environment(), "toy").log("page", seconds=0.2)
            and time.monotonic() - started < 5
        )


def test_tables_are_chosen_by_name(finished):
    home = {"ORCH_HOME": str(finished.home)}
    printed = orch(report, "toy", "--format=markdown", "--table=dev", "--table=compute", **home).stdout
    assert re.findall("## (.*)", printed) == ["toy: Dev accuracy in percent", "Compute"]
    with pytest.raises(InputError, match="The page has every table"):
        orch(report, "toy", "--format=html", "--table=dev", **home)
    with pytest.raises(InputError, match="holds one table"):
        orch(report, "toy", "--format=csv", "--table=dev", "--table=runs", **home)


def test_help_and_the_terminal_tables_import_none_of_the_report():
    program = (
        "import sys, orchestrator.cli.main; assert not {'numpy', 'jinja2', 'optuna'} & sys.modules.keys();"
        "import orchestrator.report.rendering;"
        "assert not {'jinja2', 'matplotlib', 'mlflow', 'torch'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_two_seeds_that_differ_on_a_slice_leave_it_an_interval_that_says_something():
    correct = np.array([[True] * 16 + [False] * 4, [True] * 12 + [False] * 8])
    mean, low, high = Predictions([("", "")] * 20, [], correct, range(20), [], None).interval_of(range(20))
    assert mean == pytest.approx(0.7) and 0.45 < low < high < 0.9


def test_the_page_opens_with_what_was_studied_what_won_and_whether_that_is_chance(study):
    opening = " ".join(Page(render(study, "html")).text.partition("in percent.")[2].split())
    assert opening.startswith(
        "This study compared plain and tuned on pets, and searched dropout and heads in 8 trials."
    )
    assert "The best, tuned, gives the right form for 95.00%" in opening[:250]
    assert "ahead of plain, by more than chance explains. A trial trains" in opening[:400]


@pytest.mark.skipif(shutil.which("chromium") is None, reason="needs Chromium")
def test_on_a_phone_the_comparison_is_on_the_screen_and_the_charts_can_be_read(study):
    searches = [changed(search, dataset="geo", corpus="geo", paper_accuracy=0.8678) for search in study.searches]
    with browser_page(width=390) as page:
        page.set_content(render(replace(study, searches=searches), "html"))
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        edges = page.get_by_text(re.compile("^(short|ahead) by")).evaluate_all(
            "cells => cells.map(cell => cell.getBoundingClientRect().right)"
        )
        sizes = page.locator("svg text").evaluate_all(
            "texts => texts.map(text => parseFloat(getComputedStyle(text).fontSize)"
            " * text.ownerSVGElement.getScreenCTM().a)"
        )
    assert len(edges) >= 6 and 0 < min(edges) <= max(edges) <= 390 and min(sizes) >= 11


@pytest.fixture
def with_others(workspace):
    Path("toy.yaml").write_text(Path("toy.yaml").read_text() + VARIANTS.replace("trials: 8", "trials: 2") + OTHERS)
    Path("rules.txt").write_text(
        "".join(f"{'( no )' if row else form}\n" for row, (_, form) in enumerate(EXAMPLES[::7]))
    )
    drain(launch(), work)
    return read_report_data(workspace, "toy")


def test_a_paper_gets_a_grid_with_other_systems_and_each_plot_with_its_data(with_others):
    latex = orch(report, "toy", "--table=grid", "--figures=figures").stdout
    cells = {line.split(" &")[0].strip(): line for line in latex.splitlines()}
    assert r"\textbf{96.50}" in cells[r"Smith \& Jones (published)"] and r"92.31 $\pm$ 0.00" in cells["tuned"]
    assert "dagger" in cells["rules"] and r"\label{tab:toy-grid}" in latex and r"\toprule" in latex
    assert ("rules", "tuned", "worse; one seed, so its luck is not counted") in [
        (row["Variant"], row["Against"], row["Finding"]) for row in table(with_others, "significance")
    ]
    plots = sorted(Path("figures").glob("*.pdf"))
    assert len(plots) > 4 and all(path.read_bytes().startswith(b"%PDF") for path in plots)
    assert all(len(path.with_suffix(".csv").read_text().splitlines()) > 1 for path in plots)


@pytest.mark.services
@pytest.mark.parametrize("packages", ["", r"\usepackage{booktabs,graphicx}"])
def test_the_latex_compiles(with_others, packages):
    orch(report, "toy", "--figures=figures")
    plots = sorted(Path("figures").glob("*.pdf")) if packages else []
    parts = [render(with_others, "latex", [name]) + r"\clearpage" for name in TABLE_NAMES]
    parts += [rf"\includegraphics{{{path}}}\par" for path in plots]
    Path("paper.tex").write_text(
        "\n".join([rf"\documentclass{{article}}{packages}\begin{{document}}", *parts, r"\end{document}"])
    )
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"], capture_output=True, text=True, input=""
    )
    assert done.returncode == 0, done.stdout[-2000:]


def test_studies_are_paired_on_the_test_examples_that_they_share(study):
    plain, tuned = study.searches
    part = replace(
        tuned.predictions,
        examples=tuned.predictions.examples[:15],
        correct=tuned.predictions.correct[:, :15],
        groups=range(15),
    )
    other_test = tuned.definition.model_copy(
        update={"data": tuned.definition.data.model_copy(update={"hashes": {"test": "other"}})}
    )
    studies = [
        StudyReportData("a", False, [plain]),
        StudyReportData("b", False, [replace(tuned, predictions=part, definition=other_test)]),
    ]
    (row,) = table(side_by_side(studies), "significance")
    assert "on the 15 test examples that they share" in row["Finding"]
