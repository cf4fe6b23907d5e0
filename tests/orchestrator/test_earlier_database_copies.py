"""What a study's earlier rounds keep of a database, once columns are skipped or the file is made private."""

import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator import load_parser
from orchestrator.execution.worker import run_job
from orchestrator.store.checked_files import staged_files
from semparse_core.base.damage import first_damage
from semparse_core.corpora.databases import open_database
from tests.support.commands import orch
from tests.support.scripted import drain, launch
from tests.support.shop import EXAMPLES, run_sql, write_examples, write_shop

STUDY = """
datasets: [{{name: shop, train: shop.csv, {entry}}}]
model: {{width: 16, blocks: 1, heads: 2}}
training: {{max_epochs: 1}}
decoding: {{beam_size: 1}}
search.trials: 0
final.seeds: 1
"""


def start(entry, update=False):
    Path("shop.yaml").write_text(STUDY.format(entry=entry))
    return launch(study="shop.yaml", update=update)


@pytest.mark.parametrize("is_folder", [False, True])
def test_no_round_keeps_a_column_that_is_skipped_later(workspace, is_folder):
    Path("databases").mkdir()
    database = write_shop(Path("databases"))
    run_sql(database, "ALTER TABLE clients ADD email; UPDATE clients SET email = id || '-secret'")
    write_examples(Path("shop.csv"), [(*row, "shop") for row in EXAMPLES], ("question", "logical_form", "db_id"))
    entry = "database: databases, database_column: db_id" if is_folder else f"database: {database}"
    dispatcher = start(entry)
    drain(dispatcher, run_job)
    first_round = dispatcher._schedules[0].search
    first_copy = Path(first_round.folder.path, "resources/orch.database")
    assert b"secret" in first_copy.read_bytes()

    database.chmod(0o600)
    first_copy.chmod(0o644)  # as it is where anyone could read the database
    with closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("DELETE FROM clients WHERE id = 0")
    start(f"{entry}, skip_columns: [clients.email]", update=True)

    copies = list(Path("runs/studies").rglob("resources/orch.database"))
    assert len(copies) == 2 and all(stat.S_IMODE(copy.stat().st_mode) == 0o600 for copy in copies)
    assert not any(b"secret" in file.read_bytes() for file in Path("runs").rglob("*") if file.is_file())
    # The first round keeps its own rows, its files pass their checksums, and its model is still the one deployed.
    rows = open_database(first_copy.read_bytes()).named("shop").run("SELECT COUNT(*) FROM clients").rows
    assert [list(row) for row in rows] == [[6]]
    assert first_damage(first_round.folder, staged_files(first_round)) is None
    assert load_parser("shop/shop").language == "sql"
    assert "shop" in orch("study", "status", "shop").stdout
