"""Who can read a study's database, and which file its models read: in the storage, in an export and in a server."""

import stat
from pathlib import Path
from tempfile import NamedTemporaryFile

import mlflow
import pandas as pd
import pytest

from orchestrator import InputError, load_parser, open_study
from orchestrator.cluster.bundle import bundle_study
from orchestrator.execution.worker import run_job
from orchestrator.study import inputs
from orchestrator.study.planner import Request, StudyPlanner
from semparse_core.logic.answer import NoAnswer
from tests.support.commands import orch
from tests.support.scripted import drain, launch, scripted
from tests.support.shop import EXAMPLES, run_sql, write_examples, write_shop

STUDY = """
datasets: [{name: shop, train: shop.csv, database: shop.sqlite, skip_columns: ["*.email"]}]
model: {width: 32, blocks: 1, heads: 2, dropout: 0.0, norm: pre}
training: {learning_rate: 1e-2, warmup_steps: 5, max_epochs: 60, eval_every: 60}
search.trials: 0
final.seeds: 1
"""
REGISTERED = "models:/shop.shop@champion"


@pytest.fixture
def shop(workspace):
    run_sql(write_shop(Path()), "ALTER TABLE clients ADD email; UPDATE clients SET email = id || '-secret'")
    write_examples(Path("shop.csv"), [*EXAMPLES, *[("Show everyone", "SELECT * FROM clients WHERE id = 0")] * 3])
    Path("shop.yaml").write_text(STUDY)


def run_study(*settings):
    drain(launch(*settings, study="shop.yaml"), run_job)
    open_study("shop").sync()


def use_a_folder():
    Path("databases").mkdir()
    Path("shop.sqlite").rename("databases/shop.sqlite")
    run_sql("databases/payroll.sqlite", "CREATE TABLE staff (salary)")
    write_examples(Path("shop.csv"), [(*row, "shop") for row in EXAMPLES], ("question", "logical_form", "db_id"))
    Path("shop.yaml").write_text(STUDY.replace("shop.sqlite", "databases"))


def served(workspace):
    mlflow.set_tracking_uri(workspace.tracking_uri.reveal())
    try:
        model = mlflow.pyfunc.load_model(REGISTERED)
    finally:
        mlflow.set_tracking_uri(None)
    return lambda *rows: model.predict(pd.DataFrame(rows)).to_dict("records")


def test_the_copy_of_a_private_database_is_private(shop):
    Path("shop.sqlite").chmod(0o600)
    for _ in range(2):
        launch(study="shop.yaml")
        (copy,) = Path("runs/studies").rglob("orch.database")
        assert stat.S_IMODE(copy.stat().st_mode) == 0o600 and b"secret" not in copy.read_bytes()
        copy.chmod(0o644)  # as an earlier release left it


@pytest.mark.parametrize(("mode", "is_private"), [(0o644, False), (0o640, True)])
def test_a_file_that_everyone_may_read_is_not_private(mode, is_private):
    with NamedTemporaryFile(dir="/tmp") as file:  # pytest's own folders are private
        Path(file.name).chmod(mode)
        assert inputs._is_private(Path(file.name)) == is_private


def test_every_copy_of_a_model_skips_the_columns_and_follows_the_database(workspace, shop, monkeypatch):
    run_study()
    folder = open_study("shop").status().searches[0].champion_checkpoint
    for model, options in (("shop/shop", ()), (folder, ()), (REGISTERED, ("--database", "shop.sqlite"))):
        assert orch("parse", model, "--answer", *options, "Show everyone").stdout == "0, Ada Okafor, Leeds, England\n"
    assert not [path for path in Path("runs").rglob("*") if path.is_file() and b"0-secret" in path.read_bytes()]

    Path("new.sqlite").write_bytes(Path("shop.sqlite").read_bytes())
    run_sql("new.sqlite", "UPDATE clients SET town = 'Ely'")
    Path("shop.yaml").write_text(STUDY.replace("shop.sqlite", "new.sqlite"))
    run_study()
    orch("export", "shop/shop", "exported")
    for model in ("shop/shop", "exported", REGISTERED):
        assert orch("parse", model, "--answer", "Show everyone").stdout == "0, Ada Okafor, Ely, England\n"
    assert open_study("shop").parser().database.source == Path("new.sqlite").resolve()

    monkeypatch.setenv("ORCH_SERVED_DATABASE", "new.sqlite")
    assert served(workspace)({"question": "Show everyone"})[0]["answer"] == [[0, "Ada Okafor", "Ely", "England"]]
    Path("new.sqlite").unlink()
    assert load_parser("shop/shop").database is None


def test_a_server_reads_no_database_but_the_one_that_it_is_given(workspace, shop, monkeypatch):
    run_study()
    misspelt = {"question": "Where does Emeka Stoen live?"}
    assert "Emeka Stone" not in str(served(workspace)(misspelt))

    monkeypatch.setenv("ORCH_SERVED_DATABASE", "shop.sqlite")
    ask = served(workspace)
    assert ask(misspelt)[0]["logical_form"] == "SELECT town FROM clients WHERE name = 'Emeka Stone'"
    Path("shop.sqlite").write_text("It has been overwritten.")
    with pytest.raises(mlflow.MlflowException, match="Try again later") as raised:
        ask(misspelt)
    assert "shop.sqlite" not in raised.value.serialize_as_json()


def test_a_server_of_a_folder_tells_no_path_and_no_other_name(workspace, shop, monkeypatch):
    use_a_folder()
    run_study("training.max_epochs=1")
    rows = [{"question": "Who lives in Leeds?", "database": name} for name in ("payrol", "shop")]
    assert all("was given no database" in reply["error"] for reply in served(workspace)(*rows))

    monkeypatch.setenv("ORCH_SERVED_DATABASE", "databases")
    unknown, known = served(workspace)(*rows)
    assert unknown["error"] == "The question names a database that this server does not have."
    assert known["error"] in (None, "The question has no parse.")
    with pytest.raises(NoAnswer, match="no such column"):
        load_parser("shop/shop").database.named("shop").run("SELECT email FROM clients")


def test_a_search_of_a_folder_does_not_go_on_with_a_column_that_is_now_skipped(shop):
    use_a_folder()
    drain(launch("search.trials=1", "final.seeds=0", study="shop.yaml"), scripted(lambda key: [0.5]))
    Path("shop.yaml").write_text(Path("shop.yaml").read_text().replace('"*.email"', '"*.email", clients.town'))
    with pytest.raises(InputError, match="skip_columns: was"):
        launch("search.trials=1", "final.seeds=0", study="shop.yaml")


@pytest.mark.parametrize("is_folder", [False, True])
def test_a_cluster_is_sent_no_skipped_column(workspace, shop, is_folder):
    if is_folder:
        use_a_folder()
    Path("job").mkdir()
    bundle_study(Path("job"), StudyPlanner(Request("shop.yaml")), workspace.data_cache, {})
    (sent,) = Path("job").rglob("shop.sqlite")
    assert b"Okafor" in sent.read_bytes() and b"secret" not in sent.read_bytes()
    assert "0 fail" in orch("study", "check", "job/study.yaml").stdout


def test_check_names_the_gold_queries_that_read_a_skipped_column(shop):
    write_examples(Path("shop.csv"), [*EXAMPLES, ("All addresses", "SELECT email FROM clients")])
    assert "no such column: email" in orch("study", "check", "shop.yaml").stdout
