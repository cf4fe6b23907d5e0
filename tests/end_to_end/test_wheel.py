"""The installed wheel, with the plug-ins of docs/new-family.md. test_cluster.py runs them detached."""

import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from semparse_core.corpora.loading import load_corpus
from semparse_core.data.examples import pairs
from tests.services.servers import free_ports
from tests.support.studies import mlflow_runs, wait_for


def test_the_wheel_holds_the_studies_and_every_file_that_the_code_reads(plugin_author, installed_wheel):
    root = Path(__file__).parents[2]
    for path in [*root.glob("semparse_core/neural/kernels/*.[ch]"), *root.glob("orchestrator/report/*.*")]:
        assert (installed_wheel / path.relative_to(root)).read_bytes() == path.read_bytes()
    program = "from orchestrator.study.source import built_in_studies as found; print(*found().values(), sep='\\n')"
    assert run_python(plugin_author, "-c", program).splitlines() == [
        str(installed_wheel / "orch_studies" / f"{name}.yaml")
        for name in (
            "ablation",
            "ablation_pretrained",
            "atis",
            "best",
            "best_pretrained",
            "compositional",
            "compositional_pretrained",
            "demo",
            "geo_query",
            "paper",
            "t5",
        )
    ]


def test_an_author_runs_the_contract_on_their_family(plugin_author):
    assert "7 passed" in run_python(plugin_author, "-m", "pytest", "-q", "test_nearest.py")


@pytest.mark.long
def test_a_plug_in_family_is_searched_by_a_plug_in_metric_and_served(plugin_author, tmp_path):
    orch = plugin_author
    assert "highest token_recall" in orch("study", "run", "mine.yaml").stdout
    (search,) = orch.status("mine")["searches"]
    recalls = [trial["dev_metrics"]["token_recall"] for trial in search["trials"]]
    assert len(set(recalls)) > 1 and recalls[search["best_trial"]] == max(recalls)
    (final,) = search["final"]
    logged = mlflow_runs(orch.tracking_uri, "mine")[0].get_run(final["run_id"]).data.metrics
    assert logged["test_token_recall"] == final["test_metrics"]["token_recall"] > final["test_accuracy"]

    question, form = pairs(load_corpus("demo", tmp_path).train)[0]
    assert orch("parse", "mine/demo", question).stdout.strip() == form
    assert "--plugin nearest.py" in orch("parse", final["checkpoint"], question, expect=2).stderr
    for name in ("nearest.py", "recall.py"):
        (orch.folder / name).unlink()
    assert served_answer(orch, "models:/mine.demo@champion", question)["logical_form"] == form


def run_python(orch, *arguments):
    return subprocess.check_output([sys.executable, *arguments], cwd=orch.folder, env=orch.environment, text=True)


def served_answer(orch, model, question):
    (port,) = free_ports(1)
    body = json.dumps({"inputs": {"question": [question]}}).encode()
    request = Request(f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"})
    server = subprocess.Popen(
        ["mlflow", "models", "serve", "-m", model, "--env-manager=local", f"--port={port}"],
        cwd=orch.folder,
        env=orch.environment | {"MLFLOW_TRACKING_URI": orch.tracking_uri},
        start_new_session=True,
    )

    def answer():
        assert server.poll() is None
        with suppress(OSError), build_opener(ProxyHandler({})).open(request) as response:
            return json.load(response)["predictions"][0]

    try:
        return wait_for(answer, "the served model")
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
