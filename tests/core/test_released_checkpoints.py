"""Checkpoints that releases stored, each beside the parses that its own release gave."""

import json
from pathlib import Path

import pytest

from semparse_core import load_parser
from semparse_core.base.storage import Folder
from semparse_core.parsing.checkpoint import StoredCheckpoint
from semparse_core.parsing.storing import load_stored
from tests.support.shop import write_shop

SAMPLES = sorted((Path(__file__).parents[1] / "formats").glob("models_*/*.json"))


def assert_parses_as_recorded(folder, sample, shop):
    rows = json.loads(sample.read_text())
    contexts = [row["context"] for row in rows] if "context" in rows[0] else None
    databases = [row["database"] for row in rows] if "database" in rows[0] else None
    parser = load_parser(folder, database=databases and (shop.parent if sample.stem == "description" else shop))
    parses = parser.parse([row["question"] for row in rows], n_best=3, contexts=contexts, databases=databases)
    for row, found in zip(rows, parses, strict=True):
        parsed = [{"form": one.form, "score": one.score, "confidence": one.confidence} for one in found]
        assert parsed == [pytest.approx(one, abs=1e-3) for one in row["candidates"]]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_it_parses_as_it_did_and_so_does_its_copy_in_the_present_format(sample, tmp_path, tmp_path_factory):
    shop = write_shop(tmp_path_factory.mktemp("databases"))
    assert_parses_as_recorded(sample.with_suffix(""), sample, shop)
    StoredCheckpoint.read(Folder.at(sample.with_suffix(""))).copy_to(Folder.at(tmp_path))
    assert_parses_as_recorded(tmp_path, sample, shop)


def test_a_copy_of_a_checkpoint_that_held_a_database_has_none_of_its_rows(tmp_path):
    sample = SAMPLES[0].parents[1] / "models_3" / "must_execute"
    StoredCheckpoint.read(Folder.at(sample)).copy_to(Folder.at(tmp_path))
    assert [b"pink" in (folder / "orch.database").read_bytes() for folder in (sample, tmp_path)] == [True, False]


def test_a_checkpoint_opens_the_server_that_it_names_only_if_the_user_names_it_too(monkeypatch):
    url = "postgresql://reader@127.0.0.1:1/shop"  # opening it does not yet connect
    sample = SAMPLES[0].parents[1] / "models_6" / "database_values"
    stored = StoredCheckpoint.read(Folder.at(sample)).with_database(url, [])
    assert load_stored(stored).database is None
    monkeypatch.setenv("ORCH_TRUSTED_DATABASE", url)
    assert load_stored(stored).database.dialect == "postgres"
