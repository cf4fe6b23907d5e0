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
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest
from click.testing import CliRunner

from orchestrator.api.remote_calls import reply_to
from orchestrator.cli.follow import status
from orchestrator.cli.report import report
from orchestrator.ledger.records import progress_fields
from orchestrator.ledger.status import read_status
from orchestrator.report.document import render
from orchestrator.report.rendering import print_tables
from orchestrator.report.report_data import Predictions, StudyReportData, read_report_data
from orchestrator.report.results import results_table
from orchestrator.report.status_tables import all_tables
from orchestrator.report.table_names import TABLE_NAMES
from orchestrator.search.messages import JobUpdate
from orchestrator.search.worker import run_job
from orchestrator.tracking.follower import sync_now
from orchestrator.tracking.report_page import log_page
from orchestrator.workspace import Workspace
from semparse_core import Candidate, InputError
from semparse_core.base.storage import Folder, parquet_bytes
from semparse_core.data.examples import from_table, pairs
from semparse_core.evaluation.metrics import THE_THREE_ACCURACIES, Prediction, measure
from semparse_core.evaluation.predictions import predictions_table
from semparse_core.runs.run_files import PREDICTIONS, Epoch, Progress, RunFiles
from tests.support.scripted import EMPTY_CHECKPOINT, NO_TRIALS, drain, launch
from tests.support.studies import mlflow_runs, write_toy_study
from tests.support.toy import EXAMPLES, write_tsv

AWKWARD = "=( < $0 <script>a_b</script> )"
KINDS = ("html", "markdown", "latex", "csv")
VARIANTS = """
variants:
  plain: {search.trials: 8, search.sampler: random, search.pruner: none, search.rerun_top: 2, final.ensemble: true}
  tuned: {search.trials: 1}
"""


def work(job):
    """Dev falls with dropout. Final seed N of `plain` gets its first 8 + N test examples wrong, and others one."""
    files = RunFiles(Folder.at(job.storage) / job.definition.path / job.key, job.attempt)
    dropout, plain = job.config["model"]["dropout"], "/plain/" in job.definition.path
    dev = 0.5 + dropout + job.seed % 2 / 10 if job.key.startswith("rerun") else 0.9 - dropout
    history = [
        Epoch(number=n, train_loss=1 / n, dev_accuracy=job.dev and dev * n / 2, timestamp_ms=n, train_seconds=1)
        for n in (() if job.members else (1, 2))
    ]
    machine = {"hardware.cpu": "Abacus <1>", "hardware.threads": "1"}
    progress = Progress(history=history, checkpoint="checkpoint-1", busy_seconds=60, environment=machine)
    written = dict(EMPTY_CHECKPOINT)
    if job.tests:
        test = parquet.ParquetFile(pa.BufferReader(job.tests[""])).read()
        wrong = 8 + job.seed if plain and not job.members else 1
        predictions = [
            Prediction(question, gold, [Candidate(AWKWARD if row < wrong else gold, 0.0)])
            for row, (question, gold) in enumerate(pairs(from_table(test)))
        ]
        progress.test = {"examples": len(test), **measure(THE_THREE_ACCURACIES, predictions, {})}
        written[PREDICTIONS] = parquet_bytes(predictions_table(predictions))
    files.commit(progress, written)
    yield JobUpdate("complete", None, bool(job.dev and history), progress_fields(progress))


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
    plain, tuned = (changed(search, dataset="geo", paper_accuracy=0.9499) for search in study.searches)
    rows = results_table([changed(tuned, pretrained="some/model"), plain]).rows
    assert [(row[1], row[7], row[8], row[9]) for row in rows] == [
        ("from scratch", "short by 44.99", "90.35", "short by 40.35"),
        ("ensemble of 3, from scratch", "level", "90.35", "ahead by 4.65*"),
        ("pretrained some/model", "level", "90.35", "ahead by 4.65*"),
    ]


def test_variants_are_compared_on_test_and_on_dev(study):
    (row,) = table(study, "significance")
    assert (row["Variant"], row["Against"], row["Difference"], row["Finding"]) == ("tuned", "plain", "+45.00", "better")
    plain, tuned = table(study, "dev")
    assert (plain["Runs"], plain["Difference"], tuned["Runs"], tuned["SD"]) == ("3", "", "1", "")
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
    assert [row["Parameter"] for row in table(study, "importance")] == ["model.dropout", "model.heads"]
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
    assert [row["Seeds wrong"] for row in errors] == ["3"] * 9 + ["2", "1"]
    assert (errors[0]["Gold"], errors[0]["Prediction"]) == ("( = $0 a_b )", "'" + AWKWARD)
    assert r"=( \< \$0 \<script\>a\_b" in render(study, "markdown")
    assert r"=( \textless{} \$0" in render(study, "latex")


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
    shutil.rmtree("runs/studies")


@pytest.mark.parametrize(
    ("run", "said"),
    [
        (launch, "No trial has finished"),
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
            "did not answer" in log_page(Workspace.from_environment(), "toy", "page", seconds=0.2)
            and time.monotonic() - started < 5
        )


def test_tables_are_chosen_by_name(finished):
    home = {"ORCH_HOME": str(finished.home)}
    printed = orch(report, "toy", "--format=markdown", "--table=dev", "--table=compute", **home).stdout
    assert re.findall("## (.*)", printed) == ["toy: Dev accuracy in percent", "Compute"]
    with pytest.raises(InputError, match="The page has every table"):
        orch(report, "toy", "--table=dev", **home)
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
