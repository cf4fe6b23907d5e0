"""The nodes of a cluster that this process has joined, as they come and go."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from orchestrator.cluster.capacity import Capacity, Scaling, card_sizes
from orchestrator.cluster.node_types import node_kind, read_scaling
from orchestrator.errors import one_line

_HEAD = "node:__internal_head__"  # a resource that only the head has
_ANSWER_SECONDS = 60


class ClusterNodes:
    def __init__(self) -> None:
        alive = live_nodes()
        (scaling,) = ask_nodes(read_scaling, (node for node in alive if _HEAD in node["Resources"])).values()
        if isinstance(scaling, Exception):
            scaling = Scaling(unreadable=f"the head did not answer ({one_line(scaling)})")
        self._scaling = scaling
        # Ray names a node's card, but not its memory.
        measured = ask_nodes(card_sizes, (node for node in alive if node["Resources"].get("GPU")))
        self._card_gib = {
            node_id: min(filter(None, sizes))
            for node_id, sizes in measured.items()
            if isinstance(sizes, list) and any(sizes)
        }

    def capacity(self) -> Capacity:
        alive, kinds = live_nodes(), {}
        for node in alive:
            kind = node_kind(node["Resources"], node["Labels"])
            kinds[node["NodeID"]] = replace(kind, card_gib=self._card_gib.get(node["NodeID"], kind.card_gib))
        head_id = next(node["NodeID"] for node in alive if _HEAD in node["Resources"])
        return Capacity("the cluster", kinds.pop(head_id), kinds, self._scaling, head_id)


def live_nodes() -> list[dict[str, Any]]:
    import ray

    return [node for node in ray.nodes() if node["Alive"]]


def ask_nodes(function: Callable[..., Any], nodes: Iterable[dict[str, Any]], *arguments: Any) -> dict[str, Any]:
    """Call a function on each node, and return the results by node id.

    Where the call failed, the result is Ray's error, since a spot node may go at any moment.
    """
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

    # Its process ends with the call, so that no CUDA context is left on the card.
    task = ray.remote(num_cpus=0, max_retries=0, max_calls=1)(function)
    asked = {}
    for node in nodes:
        there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
        asked[node["NodeID"]] = task.options(scheduling_strategy=there).remote(*arguments)
    ray.wait(list(asked.values()), num_returns=len(asked), timeout=_ANSWER_SECONDS)
    answers = {}
    for node_id, answer in asked.items():
        try:
            answers[node_id] = ray.get(answer, timeout=1)
        except ray.exceptions.RayError as error:
            answers[node_id] = error
    return answers
