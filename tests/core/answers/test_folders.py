"""Many databases in one folder, asked in any order."""

import os
import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from semparse_core.logic.answer import NoAnswer
from semparse_core.sql import executor, value_index
from semparse_core.sql.engines import sqlite_processes
from semparse_core.sql.folder import SqlFolder

NAMES = [f"shop{number}" for number in range(24)]
SHUFFLED = random.Random(0).sample(NAMES * 3, 3 * len(NAMES))
OWNER, COLUMN = "SELECT owner FROM shop", ("shop", "owner")


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    root = tmp_path_factory.mktemp("shops")
    for name in NAMES:
        with closing(sqlite3.connect(root / f"{name}.sqlite")) as connection:
            connection.executescript(f"CREATE TABLE shop (owner TEXT, pin); INSERT INTO shop VALUES ('{name}', 1)")
        os.utime(root / f"{name}.sqlite", (0, 0))
    return root


@pytest.fixture(params=["files", "packed"])
def folder(request, shops):
    files = SqlFolder(shops, ["shop.pin"])
    return files if request.param == "files" else SqlFolder(files.packed(NAMES, 2**30), ["shop.pin"])


@pytest.fixture
def started(monkeypatch):
    """The processes that are started during the test."""
    processes, start = [], sqlite_processes.QueryProcess._start
    monkeypatch.setattr(
        sqlite_processes.QueryProcess, "_start", lambda self: processes.append(start(self)) or processes[-1]
    )
    return processes


def assert_each_gives_its_own_rows(folder):
    for name in SHUFFLED:
        assert folder.named(name).run("SELECT * FROM shop").rows == [(name,)]
        assert folder.named(name).answer(OWNER).rows == [(name,)]
        assert folder.named(name).emptied().answer(OWNER).rows == []


def test_shuffled_questions_share_one_process_and_index_each_database_once(folder, started):
    descriptors = psutil.Process().num_fds()
    indexed = {name: folder.named(name).values.of([COLUMN])[COLUMN] for name in NAMES}
    assert_each_gives_its_own_rows(folder)
    assert all(folder.named(name).values.of([COLUMN])[COLUMN] is indexed[name] for name in SHUFFLED)
    assert len(started) == 1 and psutil.Process().num_fds() <= descriptors + 2


def test_threads_get_their_own_answers_from_a_few_processes(folder, started):
    with ThreadPoolExecutor(12) as threads:
        answers = list(threads.map(lambda name: folder.named(name).run(OWNER).rows, SHUFFLED))
    assert answers == [[(name,)] for name in SHUFFLED] and len(started) <= 4


def test_a_slow_query_on_one_database_spoils_no_other(folder, monkeypatch):
    assert_each_gives_its_own_rows(folder)
    with monkeypatch.context() as patch, pytest.raises(NoAnswer, match="seconds"):
        patch.setattr(executor, "MOST_SECONDS", 0.05)
        folder.named("shop0").run("WITH RECURSIVE n(x) AS (SELECT 1 UNION ALL SELECT x FROM n) SELECT max(x) FROM n")
    assert_each_gives_its_own_rows(folder)


def test_a_process_whose_room_is_full_starts_afresh(shops, started, monkeypatch):
    monkeypatch.setattr(sqlite_processes, "_BYTES_FOR_SCHEMAS", 3 * 2**20)
    assert_each_gives_its_own_rows(SqlFolder(shops, ["shop.pin"]))
    assert len(started) > 1 and sum(process.poll() is None for process in started) <= 1


def test_the_indexes_share_one_bound_and_an_emptied_one_is_read_again(folder, monkeypatch):
    monkeypatch.setattr(value_index, "MOST_BYTES", 600)  # three of them
    first = {name: folder.named(name).values.of([COLUMN])[COLUMN] for name in NAMES}
    again = {name: folder.named(name).values.of([COLUMN])[COLUMN] for name in reversed(NAMES)}
    assert [name for name in NAMES if again[name] is first[name]] == NAMES[-3:]
    assert all(again[name].values == [name] for name in NAMES)


def test_a_file_that_was_at_rest_is_seen_to_change(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.sqlite")) as writer:
        writer.executescript("CREATE TABLE shop (owner TEXT); INSERT INTO shop VALUES ('Ann')")
        os.utime(tmp_path / "shop.sqlite", (0, 0))
        values = SqlFolder(tmp_path).named("shop").values
        assert values.of([COLUMN])[COLUMN].values == ["Ann"]
        writer.executescript("UPDATE shop SET owner = 'Bob'")
        assert values.of([COLUMN])[COLUMN].values == ["Bob"]
