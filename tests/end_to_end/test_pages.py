"""What `orch ui` shows on a laptop's screen, in a browser that has never seen it."""

import os
import re
import shutil
import signal
import statistics
from types import SimpleNamespace

import pytest

from orchestrator.tracking.sync import sync_now
from orchestrator.workspace import Workspace
from tests.services.servers import answers, free_ports
from tests.support.browser import browser_page, chart_axes, table_rows
from tests.support.scripted import drain, launch
from tests.support.scripted import scored as work
from tests.support.studies import Orch, wait_for

pytestmark = pytest.mark.skipif(shutil.which("chromium") is None, reason="needs Chromium")
SEARCHED = ["model.blocks", "model.dropout", "model.heads"]
NAMES = ("the_first_long_split", "the_other_long_split")
TRIALS = 4 * len(NAMES)


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    orch, (port,) = Orch(tmp_path_factory.mktemp("pages")), free_ports(1)
    orch.environment.pop("MLFLOW_TRACKING_URI", None)  # MLflow may have left one there in an earlier test
    datasets = ", ".join(f"{{name: {name}, train: train.tsv, test: test.tsv}}" for name in NAMES)
    study = orch.folder / "toy.yaml"
    study.write_text(re.sub("datasets: .*", f"datasets: [{datasets}]", study.read_text()))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(orch.folder)
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        drain(launch("search.trials=4", "search.space.model.blocks=[1, 2]", "search.sampler=random"), work)
        sync_now(Workspace.from_environment(), "toy")
        os.environ.pop("MLFLOW_TRACKING_URI", None)  # MLflow leaves its own there
    server, address = orch.start("ui", f"--port={port}"), f"http://127.0.0.1:{port}"
    try:
        wait_for(lambda: answers(f"{address}/health"), "the UI")
        trials, finals, charts, *_ = re.findall(r"http://\S+viewStateShareKey\S+", orch.output)
        with browser_page() as page:
            yield SimpleNamespace(page=page, address=address, trials=trials, charts=charts, finals=finals)
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def opened(ui, link):
    """With nothing remembered of an earlier visit."""
    if ui.page.url.startswith("http"):
        ui.page.evaluate("localStorage.clear()")
    ui.page.goto("about:blank")
    ui.page.goto(link)
    return ui.page


def test_the_trials_show_accuracy_and_settings_by_data_set(ui):
    page = opened(ui, ui.trials)
    rows = table_rows(page, TRIALS)
    assert [row["Run Name"].split()[0] for row in rows] == ["trial"] * TRIALS, "no row is made up from several runs"
    assert all(row.keys() > set(SEARCHED) for row in rows)
    for group in (rows[:4], rows[4:]):
        assert len({row["Run Name"].partition(", ")[2] for row in group}) == 1 and "(winner)" in group[0]["Run Name"]
        scores = [float(row["best_dev_accuracy"]) for row in group]
        assert scores == sorted(set(scores), reverse=True)


def test_the_users_filter_sort_and_columns_outlast_back_a_reload_and_a_visit_to_another_view(ui):
    page = opened(ui, ui.trials)
    table_rows(page, TRIALS)
    page.get_by_role("button", name="Columns", exact=True).click()
    page.get_by_placeholder("Search columns").fill("model.blocks")
    page.locator("strong", has_text="model.blocks").click()
    page.keyboard.press("Escape")
    search_box = page.get_by_test_id("search-box")
    search_box.fill(f"tags.`orch.role` = 'trial' and params.dataset = '{NAMES[1]}'")
    search_box.press("Enter")
    page.get_by_text("4 matching runs").wait_for()
    for _ in ("descending", "ascending"):
        with page.expect_response(re.compile("runs/search")):
            page.locator(".ag-header-cell").get_by_text("best_dev_accuracy").click()
    page.wait_for_function("document.querySelector('.ag-row[row-index=\"3\"]')?.innerText.includes('(winner)')")
    rows = table_rows(page, 4)
    assert len(rows) == 4 and "model.blocks" not in rows[0] and "model.dropout" in rows[0]

    def assert_as_the_user_left_it():
        page.get_by_text("4 matching runs").wait_for()
        assert table_rows(page, 4) == rows

    page.reload()
    assert_as_the_user_left_it()
    for go_back in (page.go_back, page.get_by_role("link", name="Runs", exact=True).first.click):
        page.get_by_role("link", name=rows[1]["Run Name"]).click()
        page.get_by_text("About this run").wait_for()
        go_back()
        assert_as_the_user_left_it()
    page.get_by_role("link", name="Final seeds").click()
    table_rows(page, 4, "test_accuracy")
    page.go_back()
    assert_as_the_user_left_it()

    page.get_by_role("link", name="Trials", exact=True).click()  # the open view's link restores it
    assert "model.blocks" in table_rows(page, TRIALS)[0]


def test_the_charts_have_room_for_their_titles_and_come_back_after_a_reload(ui):
    page = opened(ui, ui.charts)
    assert chart_axes(page) == [*SEARCHED, "best_dev_accuracy"]
    page.reload()
    assert chart_axes(page) == [*SEARCHED, "best_dev_accuracy"]
    page.locator(".parcoords").first.hover()
    page.mouse.wheel(0, 500)
    assert page.locator("h4", has_text="model.dropout vs.").first.evaluate("title => title.clientWidth") > 200


def test_the_final_seeds_show_their_own_test_accuracy_and_their_mean(ui):
    rows = table_rows(opened(ui, ui.finals), 2 * len(NAMES), "test_accuracy")
    assert [row["Run Name"] for row in rows] == [
        f"final seed {seed}, {name}" for name in NAMES for seed in ("1 (champion)", "2")
    ]
    assert {row["test_accuracy"] for row in rows} == {"0.9231"}, "12 of 13"
    mean = statistics.mean(float(row["test_accuracy"]) for row in rows[:2])
    assert rows[0]["orch.mean_test_accuracy"] == f"{mean:.4f} over 2 seeds"


def test_the_menu_of_views_opens_one_data_sets_curves_in_different_colours(ui):
    page = opened(ui, ui.trials)
    page.get_by_role("button", name="Views").click()
    page.get_by_text(f"Curves: {NAMES[1]}", exact=True).click()
    lines = page.locator(".js-plotly-plot").first.locator(".js-line")
    lines.nth(2 * 4 - 1).wait_for(state="attached")  # each trial is drawn as it is, and smoothed
    colours = lines.evaluate_all("lines => lines.map(line => line.style.stroke)")
    assert len(set(colours)) == 4
    assert page.get_by_role("link", name=re.compile(f", {NAMES[0]}$")).count() == 0


def test_from_the_bare_address_a_click_on_the_study_shows_its_trials(ui):
    page = opened(ui, ui.address)
    page.get_by_role("link", name="toy", exact=True).first.click()
    assert all(row.keys() > set(SEARCHED) for row in table_rows(page, TRIALS))
