"""Studies that compare families, with the test in Ray's place."""

from pathlib import Path

import pytest
from click.testing import CliRunner

from orchestrator.cli.report import report
from orchestrator.execution.worker import run_job
from orchestrator.store.status import read_status
from semparse_core.base.errors import InputError
from tests.support.scripted import drain, launch


def test_forms_that_are_no_trees_are_refused_by_row_before_any_trial(workspace):
    Path("sql.tsv").write_text("question\tlogical_form\nany cat\t( cat )\ncount cats\tSELECT COUNT(*) FROM cats\n")
    Path("sql.yaml").write_text("datasets: [{name: sql, train: sql.tsv, language: sexpr}]\nmodel.family: asn\n")
    with pytest.raises(InputError, match=r"sql: The asn family needs .* example 2 is not one: SELECT"):
        launch(study="sql.yaml")


def test_the_report_prints_our_figures_beside_the_published_ones(workspace, mirror):
    Path("two.yaml").write_text(
        "datasets: [geo_query_split]\nmodel: {hidden: 8, embedding: 8}\ntraining: {max_epochs: 1, batch_size: 256}\n"
        "decoding: {max_length: 4}\nsearch.trials: 1\nfinal.seeds: 1\n"
        "variants: {lstm: {model.family: seq2seq}, gru: {model.family: bi_gru}}\n"
    )
    drain(launch(study="two.yaml"), run_job)
    printed = " ".join(CliRunner().invoke(report, ["two"], catch_exceptions=False).stdout.split())
    ours = 100 * read_status(workspace, "two").searches[0].test_accuracies[0]
    assert f"Seq2Seq + attention - 72.02 - 67.39 {ours:.2f} (1) 41.94" in printed
    assert "ZC07 (published only) - 84.60 - 86.07" in printed
    assert "lstm adds nothing. It is scaled down: hidden size 8 of 150, embedding size 8 of 150 and epochs 1" in printed
    assert "Table 5" in (workspace.home / "reports" / "two.html").read_text()
