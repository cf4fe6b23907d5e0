"""The commands of cluster/README.md, run by the providers' own programs against local servers."""

import json
import os
import re
import secrets
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from orchestrator.cluster.capacity import NodeKind
from orchestrator.cluster.node_types import fetch_ray_cluster, kuberay_scaling
from tests.services.servers import LOOPBACK, ServerProcess, find_program, free_ports, is_listening

pytestmark = pytest.mark.services
ROOT = Path(__file__).parents[2]
NO_ENGINE = "docker() { [[ $1 != login ]] || cat > /dev/null; }; helm() { :; }\n"
LAUNCH = """
import sys, yaml
from ray.autoscaler._private.commands import _bootstrap_config
from ray.autoscaler._private.providers import _get_node_provider
config = _bootstrap_config(yaml.safe_load(open(sys.argv[1])), no_config_cache=True)
provider = _get_node_provider(config["provider"], config["cluster_name"])
for name, node_type in config["available_node_types"].items():
    provider.create_node(node_type["node_config"], {"ray-user-node-type": name}, 1)
"""


def commands(heading):
    return re.search(rf"\n## {heading}\n.*?```sh\n(.*?)```", (ROOT / "cluster" / "README.md").read_text(), re.DOTALL)[1]


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "head.env").write_text("PGPASSWORD=made-up\n")

    def run(script, program, **settings):
        path = os.pathsep.join([str(find_program(program).parent), os.defpath])
        environment = {"HOME": str(tmp_path), "PATH": path, "BUCKET": "trials", "MY_ADDRESS": "192.0.2.1", **settings}
        command = ["bash", "-euo", "pipefail", "-c", NO_ENGINE + script]
        done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as running:

        def start(program, port, *arguments, **environment):
            command = [find_program(program), *map(str, arguments)]
            server = ServerProcess(command, tmp_path / f"{program}.log", env=os.environ | environment)
            running.callback(server.stop, signal.SIGKILL)
            server.wait_until(lambda: is_listening(port))
            return server

        yield start


def test_aws(shell, serve, tmp_path):
    (port,) = free_ports(1)
    serve("moto_server", port, "-H", LOOPBACK, "-p", port, MOTO_IAM_LOAD_MANAGED_POLICIES="true")
    account = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "made-up")
    account |= {"AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}", "AWS_EC2_METADATA_DISABLED": "true"}
    # moto has other images than the Deep Learning ones.
    script = re.sub(
        r"/aws/service/deeplearning/[^)]*",
        "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64",
        commands("AWS"),
    )
    (tmp_path / "launch.py").write_text(LAUNCH)
    script += f"{sys.executable} ~/launch.py ~/orch-cluster.yaml\naws ec2 describe-instances > ~/instances.json"
    said = shell(f"{script}\naws s3api get-bucket-lifecycle-configuration --bucket trials", "moto_server", **account)
    assert "AbortIncompleteMultipartUpload" in said
    assert not re.search("FILL_IN_", (tmp_path / "orch-cluster.yaml").read_text())
    started = [group["Instances"][0] for group in json.loads((tmp_path / "instances.json").read_text())["Reservations"]]
    assert {
        (one["InstanceType"], one.get("InstanceLifecycle"), one["IamInstanceProfile"]["Arn"].rpartition("/")[2])
        for one in started
    } == {("m6i.xlarge", None, "orch-head"), ("g6.2xlarge", "spot", "orch-worker")}


def test_gcp(shell, tmp_path):
    # gcloud reads its arguments before it looks for a login.
    until_login = """
        gcloud() { command gcloud "$@" 2> ~/said || grep -q "gcloud auth login" ~/said || { cat ~/said >&2; false; }; }
    """
    offline = {"CLOUDSDK_CORE_CHECK_GCE_METADATA": "false", "CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK": "true"}
    offline |= {"PROJECT": "some-project", "CLOUDSDK_PYTHON": sys.executable}
    with pytest.raises(AssertionError, match="unrecognized arguments"):
        shell(until_login + "gcloud compute networks create orch --subnet-kind custom", "gcloud", **offline)
    shell(until_login + commands("The network on GCP") + commands("GCP"), "gcloud", **offline)
    assert "FILL_IN_" not in (tmp_path / "orch-cluster.yaml").read_text()


def open_definition(kind):
    """With no schema, in place of KubeRay's."""
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    versions = [{"name": "v1", "served": True, "storage": True, "schema": schema}]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.ray.io"},
        "spec": {"group": "ray.io", "scope": "Namespaced", "names": names, "versions": versions},
    }


def test_kubernetes(shell, serve, tmp_path, monkeypatch):
    store, peers, port = free_ports(3)
    etcd, key, token = f"http://{LOOPBACK}:{store}", tmp_path / "key.pem", secrets.token_hex(16)
    listeners = (f"--listen-client-urls={etcd}", f"--listen-peer-urls=http://{LOOPBACK}:{peers}")
    serve("etcd", store, f"--data-dir={tmp_path}/etcd", f"--advertise-client-urls={etcd}", *listeners)
    subprocess.run(["openssl", "genrsa", "-out", key], check=True, capture_output=True)
    (tmp_path / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    server = serve(
        "kube-apiserver",
        port,
        *(f"--etcd-servers={etcd}", f"--cert-dir={tmp_path}", f"--token-auth-file={tmp_path}/tokens.csv"),
        *(f"--bind-address={LOOPBACK}", f"--secure-port={port}", "--advertise-address=192.0.2.2"),
        *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
        *("--service-account-issuer=local", "--authorization-mode=RBAC"),
    )
    login = f"--server=https://{LOOPBACK}:{port} --certificate-authority={tmp_path}/apiserver.crt --token={token}"

    def kubectl(script, *objects, **settings):
        (tmp_path / "objects.yaml").write_text(yaml.safe_dump_all(objects))
        return shell(f'kubectl() {{ command kubectl {login} "$@"; }}\n{script}', "kubectl", **settings)

    server.wait_until(lambda: kubectl("kubectl get namespace default || true"))
    defined = "kubectl apply -f ~/objects.yaml; kubectl wait --for=condition=Established -f ~/objects.yaml"
    kubectl(defined, open_definition("RayJob"), open_definition("RayCluster"))
    settings = {"REGISTRY": "registry.example", "ORCH_STORAGE": "gs://trials/orch", "TRACKING_HOST": "10.0.0.5"}
    kubectl(commands("Kubernetes"), **settings, SPOT_LABEL="cloud.google.com/gke-spot", SPOT_VALUE="true")
    spec = json.loads(kubectl("kubectl get rayjob geo-query --output=json"))["spec"]["rayClusterSpec"]
    assert "FILL_IN" not in json.dumps(spec)
    groups = (spec["headGroupSpec"], *spec["workerGroupSpecs"])
    kubectl(
        "kubectl create --validate=strict -f ~/objects.yaml",
        *(
            {**group["template"], "apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "a"}}
            for group in groups
        ),
        {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "geo-query"}, "spec": spec},
    )

    # What the kubelet gives a pod, by "Accessing the Kubernetes API from a Pod" in Kubernetes's documentation.
    account = tmp_path / "account"
    account.mkdir()
    (account / "token").write_text(kubectl("kubectl create token orch-head"))
    (account / "namespace").write_text("default")
    (account / "ca.crt").symlink_to(tmp_path / "apiserver.crt")
    for name, value in {
        "KUBERNETES_SERVICE_HOST": LOOPBACK,
        "KUBERNETES_SERVICE_PORT": port,
        "no_proxy": LOOPBACK,
    }.items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(PermissionError, match="may not get rayclusters"):
        fetch_ray_cluster("geo-query", account)
    kubectl(
        "kubectl create role head --verb=get --resource=rayclusters.ray.io\n"
        "kubectl create rolebinding head --role=head --serviceaccount=default:orch-head; sleep 1"
    )
    assert kuberay_scaling(fetch_ray_cluster("geo-query", account)).kinds == (NodeKind(7, 1, count=4),)
