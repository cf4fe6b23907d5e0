"""Studies that pay an endpoint, launched as a user launches them. The test stands in Ray's place."""

import json
from contextlib import nullcontext
from pathlib import Path

import pytest

from orchestrator import open_study
from orchestrator.cluster.capacity import NodeKind
from orchestrator.execution import driver, tuning
from orchestrator.execution.worker import run_job
from semparse_core.base.storage import Folder
from semparse_core.families.prompted.payments import Payments
from tests.support.chat_server import ChatServer, completion, failure, nearest_example
from tests.support.commands import orch
from tests.support.scripted import tickets
from tests.support.shop import EXAMPLES, write_examples, write_shop

STUDY = """
datasets: [{{name: shop, train: shop.csv, dev: dev.csv, test: later.csv, database: shop.sqlite}}]
model: {{family: prompted, pretrained: m, endpoint: "{url}", input_price: 100, requests_per_minute: 1e6}}
decoding.n_best: 1
search: {{trials: 12, space: {{model.examples: {{min: 1, max: 12}}}}}}
"""
CENT = 0.01  # each request has 100 tokens of prompt


class Killed(BaseException):
    pass


def three_at_once(dispatcher, _):
    """Hands out jobs as Tune does, several before any has run."""
    while not dispatcher.should_end():
        jobs = {}
        while len(jobs) < 3 and not dispatcher.should_end() and (job := dispatcher.next_job(ticket := next(tickets))):
            jobs[ticket] = job
        for ticket, job in jobs.items():
            all(dispatcher.on_report(ticket, report) for report in run_job(job))


@pytest.fixture
def server(workspace, monkeypatch):
    monkeypatch.setattr(tuning, "run_jobs", three_at_once)
    monkeypatch.setattr(driver, "local_cluster", lambda _: nullcontext())
    monkeypatch.setattr(driver, "local_capacity", lambda: driver.Capacity("here", NodeKind(3, 0)))
    monkeypatch.setattr(driver.BackgroundSync, "start", lambda _: None)
    monkeypatch.setattr(driver.BackgroundSync, "finish", lambda *_, **__: None)
    write_shop(Path())
    for name, start, count in (("dev.csv", 100, 10), ("later.csv", 200, 10)):
        write_examples(Path(name), over(range(start, start + count)))
    with ChatServer() as server:
        Path("shop.yaml").write_text(STUDY.format(url=server.url))
        yield server


def over(totals):
    return [(f"Which orders are over {total}?", f"SELECT id FROM orders WHERE total > {total}") for total in totals]


def run(*options, expect=0):
    return orch("study", "run", "shop.yaml", "--profile=cpu", *options, expect=expect)


def counted_usd(workspace):
    return json.loads(next(workspace.home.rglob("spent.json")).read_text())["spent"]["usd"]


def finals():
    return [final.state for final in open_study("shop").status().searches[0].final]


def test_each_launch_keeps_to_its_budget_counts_every_request_and_has_all_its_final_seeds(workspace, server):
    for budget in (0.4, 0.7):
        run(f"--budget={budget}usd")
        assert budget - 0.25 < len(server.requests) * CENT <= budget
        assert counted_usd(workspace) == pytest.approx(len(server.requests) * CENT)
        assert finals() == ["complete"] * 3


def test_requests_that_cost_more_than_was_timed_stop_at_the_budget_and_a_larger_budget_resumes(workspace, server):
    def more_expensive(request):
        return completion(nearest_example(request)[1]["choices"][0]["message"]["content"], prompt_tokens=900)

    server.script, server.usual = [nearest_example] * 2, more_expensive
    said = run("--budget=0.6usd")
    paid = 2 * CENT + (len(server.requests) - 2) * 9 * CENT
    assert "The budget is used up" in said.stdout + said.stderr
    assert 0.45 < paid <= 0.6 and counted_usd(workspace) == pytest.approx(paid)
    run("--budget=5usd")
    asked = [json.dumps(request["messages"]) for request in server.requests]
    assert finals() == ["complete"] * 3 and len(asked) == len(set(asked))


def test_a_second_launch_plans_by_what_requests_really_cost_and_not_by_the_cached_probe(server):
    def more_expensive(request):
        return completion(nearest_example(request)[1]["choices"][0]["message"]["content"], prompt_tokens=900)

    server.script, server.usual = [nearest_example] * 2, more_expensive
    run("--budget=0.6usd")
    sent = len(server.requests)
    refusal = run("--budget=1.2usd", expect=2).stderr  # at the probe's price, test would cost 0.10 USD
    assert "takes about 1.08 USD more" in refusal and len(server.requests) == sent


def test_what_a_launch_paid_before_it_died_counts_in_the_next(workspace, server, monkeypatch):
    def dies_before_any_report(dispatcher, _):
        list(run_job(dispatcher.next_job(next(tickets))))
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(tuning, "run_jobs", dies_before_any_report)
        run("--budget=0.5usd")
    for spent in workspace.home.rglob("spent.json"):  # a driver that is killed saves nothing
        spent.unlink()
    run("--budget=0.5usd")
    assert counted_usd(workspace) == pytest.approx(len(server.requests) * CENT) and len(server.requests) <= 50


def test_a_study_sends_further_fields_and_says_how_many_questions_got_no_reply(server):
    filtered = failure(400, "Filtered.", code="content_filter")
    server.usual = lambda request: filtered if "203" in str(request["messages"][-1]) else nearest_example(request)
    said = run("--trials=1", "--set=search.space.model.request.reasoning_effort=[low]")
    assert {request["reasoning_effort"] for request in server.requests} == {"low"} and finals() == ["complete"] * 3
    assert "Warning: shop, for 1 question: No parse. The endpoint's content filter" in said.stdout + said.stderr


def test_the_comparison_after_an_update_pays_only_for_new_prompts_and_counts_them(workspace, server):
    run("--trials=1", "--budget=1usd")
    first_round = len(server.requests)
    write_examples(Path("shop.csv"), [*EXAMPLES, *over(range(300, 305))])
    write_examples(Path("later.csv"), over(range(200, 214)))
    said = run("--trials=1", "--budget=1usd", "--update", "--set=model.instructions=Write SQL.")
    assert "on the same 14 test examples" in said.stdout + said.stderr
    asked = [json.dumps(request["messages"]) for request in server.requests]
    assert len(asked) == len(set(asked))
    assert counted_usd(workspace) == pytest.approx((len(asked) - first_round) * CENT)
    paid_by = Payments(Folder.at(next(workspace.home.rglob(".payments/round-2")))).by_payer()
    assert paid_by["comparison"] == pytest.approx(4 * CENT)  # the earlier model has not had the four new questions
