"""The example that opens docs/new-family.md, with its files and commands as the page gives them."""

import subprocess
import sys

from semparse_core.corpora.loading import load_corpus
from semparse_core.data.examples import pairs
from tests.support.documented_plugins import save_documented_files
from tests.support.studies import Orch, mlflow_runs


def test_a_plug_in_is_searched_compared_with_the_baseline_and_exported(tmp_path):
    orch = Orch(tmp_path)
    save_documented_files(tmp_path)
    done = subprocess.run(
        ["bash", "-e", "commands.sh"], cwd=tmp_path, env=orch.environment, capture_output=True, text=True, timeout=900
    )
    assert done.returncode == 0, done.stderr
    shown_header = (tmp_path / "output.txt").read_text().splitlines()[0]
    assert shown_header.split() in [line.split() for line in done.stdout.splitlines()]

    baseline, gated = orch.status("idea")["searches"]
    assert {trial["params"]["model.gate"] for trial in gated["trials"]} == {"silu", "gelu"}
    client = mlflow_runs(orch.tracking_uri, "idea")[0]
    plain_loss, gated_loss = (
        client.get_run(search["final"][0]["run_id"]).data.metrics["train_loss"] for search in (baseline, gated)
    )
    assert plain_loss != gated_loss

    question = pairs(load_corpus("demo", tmp_path).train)[0][0]
    form = orch("parse", "idea/demo/gated", question).stdout.strip()
    assert "--plugin gated.py" in orch("parse", gated["final"][0]["checkpoint"], question, expect=2).stderr
    orch("export", "idea/demo/gated", "exported")
    (tmp_path / "gated.py").unlink()
    exported = subprocess.check_output([sys.executable, "parse.py", question], cwd=tmp_path / "exported", text=True)
    assert form and exported.strip() == form
