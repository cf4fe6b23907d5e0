"""What the driver makes of a GPU's failures. tests/end_to_end/test_cluster.py has Ray replace the worker."""

import pytest
import torch

from orchestrator.cluster.capacity import Capacity, NodeKind, Scaling
from orchestrator.errors import RunError
from orchestrator.execution import worker
from orchestrator.execution.messages import JobUpdate
from orchestrator.store.status import read_status
from tests.support.scripted import drain, launch, scripted

# As c10/cuda/CUDAException.cpp words them, with the runtime's text for each error code.
ECC = "CUDA error: uncorrectable ECC error encountered"
ASSERTION = "CUDA error: device-side assert triggered"
BUSY = "CUDA error: CUDA-capable device(s) is/are busy or unavailable"
CARD = NodeKind(8, 1)
TWO_NODES = Capacity("the cluster", NodeKind(0, 0), {"a": CARD, "b": CARD}, head_id="head")
learns = scripted(lambda _: [0.5])


def on_gpus(*assignments, capacity=TWO_NODES, **options):
    return launch("final.seeds=0", "resources.retries=0", *assignments, profile="gpu", capacity=capacity, **options)


def states(workspace):
    return [trial.state for trial in read_status(workspace, "toy").searches[0].trials]


def fault(node):
    return [JobUpdate("gpu_fault", ECC, node=node, spoils_worker=True)]


@pytest.mark.parametrize(
    ("error", "outcome", "spoils_worker"),
    [
        (torch.AcceleratorError(ECC), "gpu_fault", True),
        (RuntimeError("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling cublasSgemm"), "gpu_fault", True),
        (torch.AcceleratorError(BUSY), "gpu_taken", True),
        (torch.AcceleratorError(ASSERTION), "failed", True),
        (torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"), "out_of_memory", False),
        (torch.AcceleratorError("CUDA error: out of memory"), "out_of_memory", False),
        (RuntimeError("shapes cannot be multiplied"), "failed", False),
    ],
)
def test_a_worker_tells_the_cards_faults_from_the_runs(workspace, monkeypatch, error, outcome, spoils_worker):
    def failing(*_):
        raise error

    monkeypatch.setattr(worker, "run_trial", failing)
    (report,) = worker.run_job(launch().next_job("1"))
    assert (report.outcome, report.spoils_worker) == (outcome, spoils_worker)


@pytest.mark.skipif(torch.version.cuda is not None, reason="needs a CPU build of torch")
def test_a_gpu_that_torch_cannot_use_stops_the_study_with_the_cause_and_fails_no_trial(workspace):
    with pytest.raises(RunError, match=r"(?s)is a CPU build.*--profile cpu"):
        drain(on_gpus("resources.device=auto"), worker.run_job)
    assert states(workspace) == ["running"]
    drain(on_gpus(), learns)
    assert states(workspace) == ["complete"] * 3


def test_a_node_whose_gpu_keeps_failing_is_left_and_costs_no_trial(workspace):
    jobs = drain(on_gpus(), lambda job: learns(job) if "a" in job.demand.barred_nodes else fault("a"))
    assert [job.key for job in jobs] == ["trial-0"] * 4 + ["trial-1", "trial-2"]
    assert states(workspace) == ["complete"] * 3


def test_one_fault_that_hits_every_run_on_a_card_counts_once(workspace):
    dispatcher = on_gpus()
    for ticket in [ticket for ticket in "123" if dispatcher.next_job(ticket)]:
        dispatcher.on_report(ticket, *fault("a"))
    assert dispatcher.next_job("4").demand.barred_nodes == ()


@pytest.mark.parametrize(
    ("capacity", "attempts"),
    [(Capacity("this machine", CARD), 3), (Capacity("c", NodeKind(0, 0), {}, Scaling((CARD,), 1), "head"), 9)],
)
def test_when_every_gpu_fails_the_study_stops_and_the_same_command_resumes(workspace, capacity, attempts):
    jobs = []

    def work(job):
        jobs.append(job)
        return fault(f"node-{len(job.demand.barred_nodes)}")

    with pytest.raises(RunError, match=r"(?s)ECC error.*same command"):
        drain(on_gpus(capacity=capacity), work)
    assert len(jobs) == attempts
    drain(on_gpus(), learns)
    assert states(workspace) == ["complete"] * 3


def test_a_run_that_alone_keeps_faulting_fails_in_the_end(workspace):
    dispatcher = on_gpus("search.trials=2")
    assert [dispatcher.next_job(ticket).key for ticket in ("0", "healthy")] == ["trial-0", "trial-1"]
    for epoch in range(6):
        dispatcher.on_report("healthy", JobUpdate("running", progress={"epochs": epoch + 1}, node="a"))
        dispatcher.on_report(str(epoch), *fault("a"))
        dispatcher.next_job(str(epoch + 1))
    assert states(workspace) == ["failed", "running"]


def test_a_card_in_exclusive_mode_takes_one_run_at_a_time_and_is_not_called_broken(workspace, monkeypatch):
    def refuse(_):
        raise torch.AcceleratorError(BUSY)

    monkeypatch.setattr(worker, "require_device", refuse)
    dispatcher = on_gpus("resources.gpus=0.25", capacity=Capacity("this machine", CARD))
    jobs = drain(dispatcher, lambda job: learns(job) if job.demand.shape.gpus == 1 else worker.run_job(job))
    assert [job.demand.shape.gpus for job in jobs] == [0.25, 1, 1, 1]
    assert states(workspace) == ["complete"] * 3


def test_running_out_of_memory_thins_the_card_and_fails_a_run_only_when_it_had_all_of_it(workspace):
    def work(job):
        fits = job.demand.shape.gpus >= 0.5 and job.key != "trial-1"
        return learns(job) if fits else [JobUpdate("out_of_memory", "out of memory")]

    jobs = drain(on_gpus("resources.gpus=0.25"), work)
    assert [(job.key[-1], job.demand.shape.gpus) for job in jobs] == [
        ("0", 0.25),
        ("0", 0.5),
        ("1", 0.5),
        ("1", 1),
        ("2", 1),
    ]
    assert states(workspace) == ["complete", "failed", "complete"]


@pytest.mark.parametrize(("workers", "cap", "issued"), [(0, None, 7), (1, None, 7), (0, 3, 3)])
def test_the_demand_is_the_cluster_at_its_largest_unless_the_user_caps_it(workspace, workers, cap, issued):
    capacity = Capacity("c", NodeKind(0, 0), {"a": CARD} if workers else {}, Scaling((NodeKind(8, 1, 3),), 3), "head")
    capped = [f"resources.max_concurrent_trials={cap}"] if cap else []
    dispatcher = on_gpus("search.trials=20", *capped, capacity=capacity)
    assert sum(dispatcher.next_job(str(ticket)) is not None for ticket in range(20)) == issued
