"""The endpoint path against a real server on loopback: `transformers serve`, with a small model."""

import subprocess
import sys

import pytest

from semparse_core.families.hub.access import current_revision, nearest_source
from tests.services.servers import answers, free_ports
from tests.support.shop import EXAMPLES, write_examples, write_shop
from tests.support.studies import Orch, wait_for

pytestmark = pytest.mark.services
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
STUDY = """
datasets: [{{name: shop, train: train.csv, test: test.csv, database: shop.sqlite}}]
metrics: [answer_accuracy]
model: {{family: prompted, pretrained: "{model}", endpoint: "{url}/v1", examples: 2, input_price: 1}}
decoding.n_best: 2
final.seeds: 2
"""


def test_a_study_runs_on_a_real_server_and_its_rerun_needs_none(tmp_path):
    orch, (port,) = Orch(tmp_path), free_ports(1)
    model, url = nearest_source(MODEL, current_revision("model", MODEL)), f"http://127.0.0.1:{port}"
    write_shop(tmp_path)
    write_examples(tmp_path / "train.csv", [one for row, one in enumerate(EXAMPLES) if row % 5])
    write_examples(tmp_path / "test.csv", EXAMPLES[::5])
    (tmp_path / "shop.yaml").write_text(STUDY.format(model=model, url=url))
    options = ["--host=127.0.0.1", f"--port={port}", "--device=cpu", "--dtype=float32"]
    with subprocess.Popen([sys.executable, "-m", "transformers.cli.transformers", "serve", model, *options]) as server:
        try:
            wait_for(lambda: answers(f"{url}/health"), "the server")
            orch("study", "run", "shop.yaml")
        finally:
            server.kill()
    orch("study", "run", "shop.yaml", "--name=again")
    first, again = (orch.status(name)["searches"][0]["final"][0]["test_metrics"] for name in ("shop", "again"))
    assert first == again and first["answer_accuracy"] >= 0.5
    assert first["tokens_per_question"] > 100 and first["usd_per_question"] > 0
