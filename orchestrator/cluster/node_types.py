"""Finds out which workers an autoscaler may start.

Ray has no call for that, so this runs on the head and reads the settings of `ray up` or of KubeRay.
"""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from orchestrator.cluster.capacity import MOST_SLOTS, NodeKind, Scaling
from orchestrator.errors import one_line

_LAUNCHER_CONFIG = "~/ray_bootstrap_config.yaml"  # where `ray up` puts it, with each type's resources filled in
_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_CARD_RESOURCE, _CARD_LABEL = "accelerator_type:", "ray.io/accelerator-type"
# A card's usable memory, by Ray's name for it. Where a card is sold in two sizes, this is the smaller.
_CARD_GIB = {
    **{"T4": 15, "V100": 15, "L4": 22, "A10G": 22, "L40S": 44},
    **{"A100": 39, "A100-40G": 39, "A100-80G": 79, "H100": 79, "H200": 139, "B200": 178},
}


def read_scaling() -> Scaling:
    try:
        if "RAY_CLUSTER_NAME" in os.environ and "KUBERNETES_SERVICE_HOST" in os.environ:
            return kuberay_scaling(fetch_ray_cluster(os.environ["RAY_CLUSTER_NAME"]))
        if (path := Path(_LAUNCHER_CONFIG).expanduser()).exists():
            from ruamel.yaml import YAML  # workers import this module too, and need not have it

            return launcher_scaling(YAML(typ="safe").load(path) or {})
    except Exception as error:  # whatever the cause, the study can still run on a profile that the user names
        return Scaling(unreadable=f"the autoscaler's settings could not be read ({one_line(error)})")
    return Scaling()


def node_kind(resources: Mapping[str, float], labels: Mapping[str, str], count: int = 1) -> NodeKind:
    named = (name.removeprefix(_CARD_RESOURCE) for name in resources if name.startswith(_CARD_RESOURCE))
    card = next(named, labels.get(_CARD_LABEL, ""))
    return NodeKind(resources.get("CPU", 0), resources.get("GPU", 0), count, _CARD_GIB.get(card))


def launcher_scaling(config: Mapping[str, Any]) -> Scaling:
    most = config.get("max_workers", MOST_SLOTS)
    kinds = []
    for name, node_type in config.get("available_node_types", {}).items():
        count = node_type.get("max_workers", 0 if name == config["head_node_type"] else most)
        if count:
            kinds.append(node_kind(node_type.get("resources", {}), node_type.get("labels", {}), count))
    return Scaling(tuple(kinds), most)


def kuberay_scaling(ray_cluster: Mapping[str, Any]) -> Scaling:
    spec, kinds = ray_cluster["spec"], []
    for group in spec.get("workerGroupSpecs", []):
        replicas = group.get("maxReplicas" if spec.get("enableInTreeAutoscaling") else "replicas", 0)
        count = min(replicas * group.get("numOfHosts", 1), MOST_SLOTS)
        if count and not group.get("suspend"):
            kinds.append(node_kind(_group_resources(group), group.get("labels", {}), count))
    return Scaling(tuple(kinds), sum(kind.count for kind in kinds))


def fetch_ray_cluster(name: str, account: Path = _SERVICE_ACCOUNT) -> dict[str, Any]:
    """Fetch a RayCluster resource from Kubernetes.

    With autoscaling on, KubeRay lets the head's service account do so (BuildRole in its rbac.go).
    """
    import requests

    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    namespace, token = ((account / file).read_text().strip() for file in ("namespace", "token"))
    answer = requests.get(
        f"{server}/apis/ray.io/v1/namespaces/{namespace}/rayclusters/{name}",
        headers={"Authorization": f"Bearer {token}"},
        verify=str(account / "ca.crt"),
        timeout=10,
    )
    if answer.status_code == 403:
        raise PermissionError("the head's service account may not get rayclusters")
    answer.raise_for_status()
    return answer.json()


def _group_resources(group: Mapping[str, Any]) -> dict[str, float]:
    """Return the CPUs and GPUs of each worker of a KubeRay group.

    As in KubeRay, the group's `resources` count first, then `rayStartParams`, the container's limits and its requests.
    """
    container = group["template"]["spec"]["containers"][0].get("resources", {})
    asked = {**container.get("requests", {}), **container.get("limits", {})}
    start_params = group.get("rayStartParams", {})
    declared = group.get("resources", {})
    cards = next((amount for name, amount in asked.items() if name.endswith("gpu")), 0)
    return {
        "CPU": _whole_units(declared.get("CPU", start_params.get("num-cpus", asked.get("cpu", 0)))),
        "GPU": _whole_units(declared.get("GPU", start_params.get("num-gpus", cards))),
    }


def _whole_units(quantity: str | float) -> int:
    """Round up a Kubernetes quantity, such as 2 or "500m"."""
    text = str(quantity)
    return math.ceil(float(text.removesuffix("m")) / (1000 if text.endswith("m") else 1))
