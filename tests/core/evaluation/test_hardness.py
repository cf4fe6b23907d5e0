import json
import tarfile
from collections import Counter

import pytest

from semparse_core.evaluation.hardness import hardness
from semparse_core.evaluation.slices import hardness_slices


@pytest.mark.parametrize(
    ("query", "level"),
    [
        ("SELECT count(*) FROM pet WHERE age > 3", "easy"),
        ("SELECT a FROM (SELECT a, b FROM pet WHERE b = 1 OR b = 2 ORDER BY a LIMIT 1)", "easy"),
        ("SELECT a FROM pet WHERE b = 'x OR y LIKE (SELECT z)'", "easy"),
        ("SELECT a, b FROM pet", "medium"),
        ("SELECT a FROM pet WHERE b LIKE 'x%'", "medium"),
        ("SELECT a FROM pet, vet WHERE b = c", "medium"),
        ("SELECT a FROM pet GROUP BY a ORDER BY count(*) LIMIT 1", "hard"),
        ("SELECT a FROM pet WHERE b NOT IN (SELECT b FROM vet)", "hard"),
        ("SELECT a FROM pet UNION SELECT a FROM vet EXCEPT SELECT a FROM toy WHERE b = 1 OR b = 2", "hard"),
        ("WITH old AS (SELECT a FROM pet) SELECT a FROM old", "hard"),
        ("SELECT min(a), max(a) FROM pet WHERE b = 1 AND c = 2", "hard"),
        ("SELECT count(*) FROM pet WHERE b NOT IN (SELECT b FROM vet)", "extra"),
        ("SELECT a FROM pet JOIN vet ON b = c GROUP BY a ORDER BY count(*) LIMIT 1", "extra"),
        ("SELECT a FROM", None),
        ("DROP TABLE pet", None),
        ("", None),
    ],
)
def test_a_query_has_its_level(query, level):
    assert hardness(query) == level


def test_only_sql_is_sliced_by_hardness_and_in_its_own_dialect():
    queries = ["SELECT `a`, b FROM pet", "nonsense (", "SELECT a FROM pet"]
    assert list(hardness_slices(queries, "mysql").items()) == [("easy", [2]), ("medium", [0])]
    assert hardness_slices(queries, "lambda") == {}


def test_spiders_dev_has_the_counts_of_its_own_scorer(mirror):
    if not (mirror / "spider.tar.xz").exists():
        pytest.skip("the mirror has no spider.tar.xz")
    with tarfile.open(mirror / "spider.tar.xz") as archive:
        dev = json.load(archive.extractfile(next(file for file in archive if file.name.endswith("/dev.json"))))
    assert Counter(hardness(row["query"]) for row in dev) == {"easy": 248, "medium": 446, "hard": 174, "extra": 166}
