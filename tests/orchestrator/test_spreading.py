"""Runs spread over the cards that are paid for. tests/end_to_end/test_cluster.py has real Ray place them."""

import random
from dataclasses import replace

import pytest

from orchestrator.cluster.capacity import Capacity, NodeKind, Scaling, Shape
from orchestrator.cost.model import CostModel, RunCost
from orchestrator.search.backlog import backlog_at_start
from orchestrator.study.schema import Resources
from tests.support.scripted import launch, scripted

learns = scripted(lambda _: [0.5])


def on_gpus(capacity, trials, *assignments):
    by_memory = ("resources.gpus=null", "resources.gpu_memory=3", "resources.cpus=2", "search.pruner=none")
    return launch(
        f"search.trials={trials}", "final.seeds=0", *by_memory, *assignments, profile="gpu", capacity=capacity
    )


def machine(cpus, cards=4, card_gib=40):
    return Capacity("this machine", NodeKind(cpus, cards, card_gib=card_gib))


def first_shares(dispatcher):
    jobs = [dispatcher.next_job(str(ticket)) for ticket in range(20)]
    return [job.demand.shape.gpus for job in jobs if job]


@pytest.mark.parametrize(
    ("capacity", "trials", "assignments", "shares"),
    [
        (machine(16), 20, (), [0.5] * 9),  # one more waits, to take over a worker
        (machine(12), 20, (), [1, 1, 0.5, 0.5, 0.5, 0.5]),
        (machine(64), 3, (), [1] * 3),
        (machine(64), 20, ("resources.max_concurrent_trials=4",), [1] * 4),
        (machine(64, card_gib=7), 20, (), [0.5] * 9),
        (machine(16), 8, ("resources.gpus=0.25",), [0.25] * 8),
    ],
)
def test_each_run_asks_for_the_largest_share_at_which_all_still_fit(workspace, capacity, trials, assignments, shares):
    assert first_shares(on_gpus(capacity, trials, *assignments)) == shares


def test_runs_spread_over_nodes_that_are_up_and_start_no_node_that_they_do_not_need(workspace):
    node, head = NodeKind(8, 1, card_gib=22), NodeKind(0, 0)
    assert first_shares(on_gpus(Capacity("c", head, dict.fromkeys("abcd", node), head_id="h"), 4)) == [1] * 4
    scaling = Scaling((NodeKind(8, 1, count=4, card_gib=22),), 4)
    assert first_shares(on_gpus(Capacity("c", head, {}, scaling, "h"), 4)) == [0.25] * 4
    scaling = Scaling((NodeKind(48, 4, count=4, card_gib=22),), 4)
    assert first_shares(on_gpus(Capacity("c", head, {}, scaling, "h"), 4)) == [1] * 4


@pytest.mark.parametrize("slots", [5, 6, 7, 9])
def test_no_card_is_idle_and_no_run_waits_in_whatever_order_runs_end(workspace, slots):
    """A share goes to the fullest card that has room: TryAllocate in Ray's resource_instance_set.cc."""
    dispatcher, order, running = on_gpus(machine(2 * slots), 24), random.Random(slots), {}
    free, started = [10_000] * 4, 0
    while not dispatcher.should_end():
        while job := dispatcher.next_job(str(started)):
            share = round(10_000 * job.demand.shape.gpus)
            card = min((card for card in range(4) if free[card] >= share), key=free.__getitem__)
            free[card] -= share
            running[str(started)] = (job, card, share)
            started += 1
        if started < 24:
            assert len(running) == slots and {card for _, card, _ in running.values()} == {0, 1, 2, 3}
        ticket = order.choice(sorted(running))
        job, card, share = running.pop(ticket)
        free[card] += share
        all(dispatcher.on_report(ticket, report) for report in learns(job))
    assert started == 24


def test_a_budget_counts_the_cards_that_runs_hold_and_keeps_enough_for_a_final_stage_that_spreads(workspace):
    dispatcher = on_gpus(machine(64), 3)  # eight runs fit a card, and these three take one each
    for ticket in "012":
        dispatcher.next_job(ticket)
        dispatcher.on_start(ticket)
    assert dispatcher.held.gpus == 3

    schedule = dispatcher._schedules[0]
    costs = CostModel(Shape(2, 1 / 8), Resources(gpus=None))
    costs.probes["pets"] = RunCost(trial_seconds=3600, final_seconds=3600)
    at_start = backlog_at_start(schedule.search.definition, schedule.plan, schedule.inputs.dataset)
    three_finals, many_trials = replace(at_start.ending_with([]), new_finals=3), replace(at_start, whole_trials=64)
    gpu_hours = [costs.remaining([backlog], 32).gpu_hours for backlog in (three_finals, many_trials)]
    assert gpu_hours == pytest.approx([3, 8], rel=0.01)
