import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.corpora.loading import load_corpus
from semparse_core.data.examples import Dataset, from_pairs
from semparse_core.data.inspection import Finding, Lengths, inspect_dataset


def inspect(train, test=()):
    return inspect_dataset(Dataset(from_pairs(train), [], from_pairs(test)))


def test_statistics_and_defects_of_a_part():
    report = inspect(
        [
            ("big towns", "( and big town )"),
            ("Big towns?", "( and town big )"),
            ("lakes", "( lake )"),
            ("lakes", "( pond )"),
            ("peaks", "( peak"),
        ]
    )
    train = report.parts["train"]
    assert (list(report.parts), report.overlap) == (["train"], {})
    assert (train.examples, train.trees, train.question_vocabulary, train.form_vocabulary) == (5, 4, 5, 8)
    assert (train.question_length, train.form_length) == (Lengths(1, 3), Lengths(3, 5))
    assert train.malformed == Finding(1, ["peaks"])
    assert train.duplicates == Finding(1, ["Big towns?"])
    assert train.conflicts == Finding(1, ["lakes"])


def test_forms_that_are_no_trees_need_only_matching_brackets():
    rows = [("a", "f(a,[b])"), ("b", "SELECT a WHERE b = ':-)'"), ("c", "HOP HOP"), ("d", "f(a,[b)]")]
    assert inspect(rows).parts["train"].malformed == Finding(1, ["d"])


def test_overlap_and_what_cannot_be_got_right():
    train = [("size of arden", "( size arden )"), ("arden", "( arden )")]
    test = [
        ("size of arden", "( size arden )"),
        ("size of arden", "( arden )"),
        ("size of Belmar", "( size belmar )"),
        ("how old is arden", "( age arden )"),
    ]
    overlap = inspect(train, test).overlap["test"]
    assert overlap.questions_in_train.count == overlap.forms_in_train.count == 2
    assert overlap.pairs_in_train.count == overlap.conflicts_with_train.count == 1
    assert (overlap.unseen_tokens.count, overlap.uncopyable_tokens.questions) == (2, ["how old is arden"])
    assert (overlap.unreachable_share, overlap.unreachable_share_with_copy) == (0.75, 0.5)


def test_the_query_split_of_geo_has_a_known_ceiling(mirror, tmp_path):
    overlap = inspect_dataset(load_corpus("geo_query_split", tmp_path)).overlap["test"]
    assert overlap.unseen_tokens.count == 28
    assert 1 - overlap.unreachable_share_with_copy == pytest.approx(0.866, abs=0.001)


@given(st.permutations(["a.x = 'One'", "(a.y) <> 2", "z > 3"]), st.sampled_from(["a", "T1"]), st.booleans())
def test_queries_that_mean_the_same_are_found_though_most_are_never_parsed(conditions, alias, is_lower):
    first = "SELECT a.x FROM t a WHERE a.x = 'One' AND a.y != 2 AND z > 3"
    same = f"SELECT a.x FROM t AS a WHERE {' AND '.join(conditions)};".replace("a.", f"{alias}.").replace(
        " a ", f" {alias} "
    )
    same = same.replace("SELECT", "select").replace("z >", "Z >") if is_lower else same
    train = from_pairs([("q", first), ("q", same), ("q", first.replace("One", "one")), ("r", "SELECT x FROM t")])
    report = inspect_dataset(Dataset(train, [], from_pairs([("s", same)]), language="sql"))
    assert (report.parts["train"].duplicates.count, report.parts["train"].conflicts.count) == (1, 1)
    assert report.overlap["test"].forms_in_train.count == 1
