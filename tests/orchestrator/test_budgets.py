"""Estimates, budgets and notices, without Ray. A clock that the test turns stands for the hours."""

import json
import os
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from orchestrator import InputError
from orchestrator.cluster.capacity import Shape
from orchestrator.cost import budget
from orchestrator.cost.budget import Spending, payments_folder
from orchestrator.cost.model import CLOSING_SECONDS, CostModel, RunCost, wall_seconds
from orchestrator.execution import budgeting, notices
from orchestrator.execution.budgeting import BudgetKeeper, cuts_to_fit
from orchestrator.search.backlog import backlog_at_start
from orchestrator.store.status import read_status
from orchestrator.study.limits import Budget
from orchestrator.study.schema import Resources
from semparse_core.base.errors import OverBudget
from semparse_core.base.storage import Folder
from tests.support.commands import orch
from tests.support.receivers import Receiver
from tests.support.scripted import drain, launch, scripted, tickets

EPOCH_SECONDS = 100
COST = RunCost(trial_seconds=4 * EPOCH_SECONDS, final_seconds=4 * EPOCH_SECONDS)
SETTINGS = ("search.trials=500", "search.rerun_top=0", "training.max_epochs=4", "training.eval_every=1")
ONE_GPU, PRICE = Shape(1, 1), 2


def cost_model(**probes):
    costs = CostModel(ONE_GPU, Resources(price_per_hour=PRICE))
    costs.probes |= probes
    return costs


@pytest.fixture
def clock(monkeypatch):
    turned = SimpleNamespace(now=1.0)
    for module in (budget, budgeting):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: turned.now))
    return turned


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("1h30m", (5400, "seconds")),
        ("2 Hours", (7200, "seconds")),
        ("20gpu-hours", (20, "gpu_hours")),
        ("0.5 USD", (0.5, "usd")),
    ],
)
def test_a_budget_is_read_as_people_type_it_and_survives_a_command_line(text, read):
    assert Budget.read(text) == Budget(*read) == Budget.read(Budget.read(text).as_typed())


@pytest.mark.parametrize("text", ["2", "0h", "-1h", "50eur", "2h50usd", ""])
def test_a_budget_without_a_unit_or_an_amount_is_refused(text):
    with pytest.raises(InputError, match="as in 2h"):
        Budget.read(text)


def test_a_stage_waits_for_the_one_before_it_and_other_searches_fill_the_gap():
    work = {"trial": [10], "rerun": [], "final": [5, 5, 5]}
    assert [wall_seconds([work], slots) for slots in (1, 2, 3)] == [25, 20, 15]
    assert wall_seconds([work, work], 2) == 25


@pytest.mark.parametrize("limit", ["2h", "2gpu-hours", "4usd"])
def test_a_search_ends_in_time_for_its_final_seeds_and_resumes_count(workspace, clock, limit):
    def work(job):
        return scripted(lambda _: [epoch / 5 - job.config["model"]["dropout"] / 2 for epoch in range(1, 5)])(job)

    for most_jobs in (9, 999):
        dispatcher = launch(*SETTINGS)
        spending = Spending(Budget.read(limit), Folder.at(workspace.home), 1, clock.now, PRICE)
        keeper = BudgetKeeper(spending, dispatcher._runners, cost_model(pets=COST), lambda: 1, print)
        while not dispatcher.should_end() and (most_jobs := most_jobs - 1):
            for report in work(dispatcher.next_job(ticket := next(tickets))):
                clock.now += EPOCH_SECONDS
                goes_on = dispatcher.on_report(ticket, report)
                keeper.check(ONE_GPU)
                if not goes_on:
                    break
    (search,) = read_status(workspace, "toy").searches
    assert 0.9 * 7200 < clock.now - 1 <= 7200 and not search.unfinished
    assert [run.state for run in search.final] == ["complete"] * 2 and 10 < len(search.trials) < 100


@pytest.mark.parametrize("limit", ["2h", "2gpu-hours", "4usd"])
def test_a_run_that_takes_longer_than_planned_is_stopped_within_the_budget(workspace, clock, limit):
    runners = launch(*SETTINGS)._runners
    spending = Spending(Budget.read(limit), Folder.at(workspace.home), 1, clock.now, PRICE)
    keeper = BudgetKeeper(spending, runners, cost_model(), lambda: 1, print)
    while not keeper.is_used_up:
        clock.now += 7100 if clock.now == 1 else 1
        keeper.check(ONE_GPU)
    assert 7200 - 60 < clock.now - 1 <= 7200 - CLOSING_SECONDS + 1


def test_a_search_that_is_cut_down_to_one_trial_spends_nothing_on_reruns(workspace):
    dispatcher, work = launch("search.trials=24"), scripted(lambda _: [0.5])
    dispatcher.on_report("only", next(work(dispatcher.next_job("only"))))
    dispatcher._schedules[0].cut_short([], "the budget is short")
    assert [job.key for job in drain(dispatcher, work)] == ["final-0-seed-1", "final-0-seed-2"]


def test_requests_and_machine_time_together_are_allowed_no_more_than_the_budget(workspace, clock):
    spending = Spending(Budget.read("4usd"), Folder.at(workspace.home), 1, clock.now, PRICE)
    account = spending.account("a-worker")
    clock.now += 3600
    spending.count(ONE_GPU)
    with account.reserve(1) as charge:
        charge.usd = 0.5
    with pytest.raises(OverBudget), account.reserve(1.6):
        pass


def test_the_work_remaining_begins_as_the_estimate_follows_the_runs_and_ends_at_nothing(workspace):
    dispatcher, costs = launch(*SETTINGS, "search.trials=4", "search.pruner=none"), cost_model(pets=COST)
    (runner,), (schedule,) = dispatcher._runners, dispatcher._schedules
    estimate = costs.remaining(
        [backlog_at_start(schedule.search.definition, schedule.plan, schedule.inputs.dataset)], 1
    )
    assert costs.remaining([runner.backlog()], 1) == estimate
    assert estimate.seconds == pytest.approx((4 + 2) * 400, rel=0.01)

    def twice_as_slow(job):
        for report in scripted(lambda _: [0.5] * 4)(job):
            yield replace(report, progress=report.progress | {"busy_seconds": 200 * report.progress["epochs"]})

    reports = twice_as_slow(dispatcher.next_job("first"))
    dispatcher.on_report("first", next(reports))
    assert costs.remaining([runner.backlog()], 1).seconds == pytest.approx((3.75 + 2) * 800, rel=0.01)
    all(dispatcher.on_report("first", report) for report in reports)
    drain(dispatcher, twice_as_slow)
    assert costs.remaining([runner.backlog()], 1).seconds == 0


@pytest.mark.parametrize(
    ("limit", "trials", "seeds", "shortlist"), [("9h", 24, 2, 3), ("30m", 24, 2, 0), ("17m", 24, 1, 0), ("9m", 0, 1, 0)]
)
def test_a_small_budget_gives_up_reruns_then_seeds_then_trials(workspace, clock, limit, trials, seeds, shortlist):
    (schedule,) = launch("search.trials=24")._schedules
    backlog = backlog_at_start(schedule.search.definition, schedule.plan, schedule.inputs.dataset)
    spending = Spending(Budget.read(limit), Folder.at("x"), 1, clock.now, PRICE)
    cuts = spending.cuts["pets"] = cuts_to_fit([backlog], cost_model(pets=COST), spending, 1)
    plan = cuts.applied_to(schedule.plan)
    assert (plan.trials, plan.final.seeds, plan.shortlist, bool(str(cuts))) == (trials, seeds, shortlist, limit != "9h")
    spending.save()
    resumed = [Spending(Budget.read(text), Folder.at("x"), 1, clock.now, PRICE).cuts for text in (limit, "99h")]
    assert resumed == [{"pets": cuts}, {}]


@pytest.mark.parametrize(
    ("limit", "cause"), [("5s", "One run of each search"), ("3usd", "nothing has a price"), ("1gpu-hour", "use no GPU")]
)
def test_a_budget_that_cannot_be_kept_is_refused_before_any_trial(workspace, limit, cause):
    assert cause in orch("study", "run", "toy.yaml", "--budget", limit, "--profile=cpu", expect=2).stderr
    assert not list(workspace.home.rglob("trial-*"))


def test_the_estimate_grows_with_the_work_has_a_price_and_says_when_it_guesses(workspace):
    def estimate(*options):
        return json.loads(orch("study", "check", "toy.yaml", "--estimate", "--json", *options).stdout)

    short, long = estimate(), estimate("--set=training.max_epochs=20000", "--set=resources.price_per_hour=3")
    assert long["core_hours"] > 50 * short["core_hours"] and long["estimated_seconds"] > short["estimated_seconds"]
    assert short["usd"] is None and long["usd"] == pytest.approx(3 * long["core_hours"], abs=1e-3)
    assert short["disk_bytes"] > 0 and not short["guesses"]
    elsewhere = estimate("--profile=gpu", "--set=resources.device=auto")
    assert elsewhere["gpu_hours"] > 0 and any("guessed" in guess for guess in elsewhere["guesses"])


def test_a_failure_reaches_a_receiver_and_a_silent_one_is_neither_waited_for_nor_named(workspace, monkeypatch):
    monkeypatch.setattr(notices, "_WAIT_SECONDS", 1)
    with Receiver() as receiver:
        monkeypatch.setenv("ORCH_NOTIFY", f"{receiver.address}/silent-hunter2 {receiver.address}/hunter2")
        said = orch("study", "run", "toy.yaml", "--budget=1gpu-hour", "--profile=cpu", expect=2).stderr
    (notice,) = receiver.notices
    assert notice["title"] == "orch: toy has failed" and "use no GPU" in notice["message"]
    assert "did not take its notice" in said and "hunter2" not in said + workspace.log_file("toy").read_text()

    monkeypatch.setenv("ORCH_NOTIFY", "slak://hunter2")
    refusal = orch("study", "run", "toy.yaml", expect=2).stderr
    assert "Apprise cannot read" in refusal and "hunter2" not in refusal


NOTING_FAMILY = """
import os
from typing import Literal
from semparse_core import InputError, register_family
from semparse_core.families.transformer.family import TransformerFamily

@register_family
class Noting(TransformerFamily):
    family: Literal["noting"] = "noting"
    def learner(self, task, training, seed, device):
        if self.word_dropout:
            raise InputError("Leave out word_dropout.")
        with open("processes", "a") as file:
            print(os.getpid(), file=file)
        return super().learner(task, training, seed, device)
"""


def test_a_gpu_is_timed_outside_the_driver_which_would_keep_a_context_on_it(workspace):
    Path("noting.py").write_text(NOTING_FAMILY)
    Path("names.csv").write_text("phrase,constant,type\ncat,cat,animal\n")
    study = Path("toy.yaml").read_text().replace("test.tsv", "test.tsv, lexicon: names.csv, stem: true")
    Path("toy.yaml").write_text(study + "plugins: [noting.py]\nmodel.family: noting\n")
    on_gpu = ("study", "check", "toy.yaml", "--estimate", "--json", "--profile=gpu", "--set=resources.device=auto")
    assert json.loads(orch(*on_gpu).stdout)["gpu_hours"] > 0
    processes = set(Path("processes").read_text().split())
    assert len(processes) == 1 and str(os.getpid()) not in processes
    assert "Leave out word_dropout" in orch(*on_gpu, "--set=model.word_dropout=0.1", expect=2).stderr


def test_deleting_a_study_in_shared_storage_forgets_what_it_spent(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("ORCH_STORAGE", str(tmp_path / "shared"))
    launch()
    folder = Folder.at(tmp_path / "shared" / "toy")
    Spending(Budget.read("4usd"), folder, 1, 0.0, PRICE).save()
    payments_folder(folder, 1).write("a-payment", b"{}")
    orch("study", "delete", "toy", "--yes")
    assert not folder.files()
