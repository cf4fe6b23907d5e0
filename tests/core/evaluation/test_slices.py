import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.corpora.catalogue import CORPORA
from semparse_core.corpora.loading import repaired_test_rows
from semparse_core.evaluation.differences import diff_forms
from semparse_core.evaluation.error_kinds import error_kind
from semparse_core.evaluation.slices import slices, template_groups

TRAIN = [("red cats", "( the $0 ( and ( cat $0 ) ( red $0 ) ) )"), ("size of tom", "( size tom )")]
TEST = [
    ("Cats red", "( the $1 ( and ( red $1 ) ( cat $1 ) ) )"),
    ("size of rex", "( size rex )"),
    ("size of red cats", "( size ( the $0 ( and ( cat $0 ) ( red $0 ) ) ) )"),
]


def test_each_example_lands_in_its_slices():
    assert slices(TEST, TRAIN, repaired={2}) == {
        "all": [0, 1, 2],
        "form seen in training": [0, 1],
        "form not seen in training": [2],
        "no unseen word or token": [2],
        "unseen word in the question": [1],
        "unseen token in the form": [0, 1],
        "question of 2 words": [0],
        "question of 3 words": [1],
        "question of 4 words": [2],
        "form of 2 tokens": [1],
        "form of 7 tokens": [0],
        "form of 8 tokens": [2],
        "short form (at most 2 tokens)": [1],
        "gold needed bracket repair": [2],
    }
    assert not [name for name in slices(TEST, None) if "seen" in name or "repair" in name]


@given(st.lists(st.integers(0, 9), max_size=20))
def test_the_length_bands_hold_every_example_once(lengths):
    found = slices([("word " * length, "x") for length in lengths], None)
    bands = [rows for name, rows in found.items() if name.startswith("question")]
    assert len(bands) <= 3 and sorted(row for rows in bands for row in rows) == list(range(len(lengths)))


def test_repaired_rows_are_never_downloaded(tmp_path):
    assert repaired_test_rows("demo", tmp_path) == repaired_test_rows("mine", tmp_path) == set()
    assert repaired_test_rows("geo", tmp_path) is None and not list(tmp_path.iterdir())
    damaged = tmp_path / CORPORA["geo"].files["test"].path
    damaged.parent.mkdir(parents=True)
    damaged.write_text("cut short")
    assert repaired_test_rows("geo", tmp_path) is None


def test_repaired_rows_of_the_public_corpora(mirror):
    counts = {name: len(rows) for name in CORPORA if (rows := repaired_test_rows(name, mirror))}
    assert counts == {"geo_question_split": 12, "atis_question_split": 21}


def marked(pieces):
    return "".join(f"[{piece.text}]" if piece.differs else piece.text for piece in pieces)


def test_a_diff_marks_what_differs_and_keeps_the_spelling():
    gold, prediction, reordered = diff_forms("price(boots, York)", "price(red hats, York)")
    assert (marked(gold), marked(prediction), reordered) == ("price([boots], York)", "price([red hats], York)", False)


def test_a_diff_does_not_blame_the_order_of_conjuncts():
    gold, prediction, reordered = diff_forms("( and ( b x ) ( a y ) )", "( and ( a z ) ( b x ) )")
    assert (marked(gold), marked(prediction)) == ("( and ( a [y] ) ( b x ) )", "( and ( a [z] ) ( b x ) )")
    assert reordered


@pytest.mark.parametrize(
    ("prediction", "kind"),
    [
        ("SELECT v.day FROM visits v JOIN vets t ON v.vet = t.id WHERE t.name = 'Okafor'", "entity"),
        ("SELECT v.fee FROM visits v JOIN vets t ON v.vet = t.id WHERE t.name = 'Ada Okafor'", "predicate"),
        ("SELECT day FROM visits WHERE vet = 'Ada Okafor'", "structure"),
        ("SELECT a.day FROM visits a JOIN vets b ON a.vet = b.id WHERE b.name = 'Ada Okafor'", "variable names"),
        ("SELECT FROM", "structure"),
    ],
)
def test_kinds_of_error_in_sql_never_blame_a_valid_gold_query(prediction, kind):
    gold = "SELECT v.day FROM visits v JOIN vets t ON v.vet = t.id WHERE t.name = 'Ada Okafor'"
    assert error_kind(gold, prediction, {"SELECT"}, "sql") == kind


def test_only_templates_that_training_lacks_group_their_examples():
    asked = [("size", "ohio"), ("age", "ohio"), ("size", "utah"), ("name", "utah"), ("age", "new york")]
    test = [(f"{head} of {place}", f"( {head} {place} )") for head, place in asked]
    assert template_groups(test, [("size of iowa", "( size iowa )")]) == [0, 1, 2, 3, 1]
