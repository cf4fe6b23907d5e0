import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.base.config import TrainingConfig
from semparse_core.base.errors import InputError
from semparse_core.data.training_set import TrainingSet

FIELDS = {"Upper Field": "upper field", "old barn yard": "old_barn_yard:place", "pond": "pond"}
BIGGEST = "( argmax $0 ( field $0 ) ( size $0 ) )"


def cats_in(place):
    return f"( count $0 ( and ( cat $0 ) ( in $0 {place} ) ) )"


def drawn(examples, seeds=200, **settings):
    data = TrainingSet(examples, "lambda", TrainingConfig(**settings))
    return {example for seed in range(seeds) for example in data.draw(seed)}


def test_entities_of_any_length_swap_within_their_place_only():
    examples = [
        ("count cats in Upper Field", cats_in("upper field")),
        ("are cats in old barn yard", "( exists $0 ( in $0 old_barn_yard:place ) )"),
        ("are cats in pond", "( exists $0 ( in $0 pond ) )"),
        ("age of rex", "( age rex )"),
        ("age of the boss", "( age tom )"),
    ]
    assert drawn(examples, entity_swaps=1.0) == {
        *((f"count cats in {words}", cats_in(tokens)) for words, tokens in FIELDS.items()),
        *((f"are cats in {words}", f"( exists $0 ( in $0 {tokens} ) )") for words, tokens in FIELDS.items()),
        *examples[3:],
    }


@given(st.lists(st.permutations(["rex", "tom", "old sam", "bo"]), min_size=1, max_size=6), st.integers(0, 99))
def test_swapped_questions_still_mean_their_forms_and_different_entities_stay_different(orders, seed):
    examples = [(f"does {one} chase {two}", f"( and ( hunter {one} ) ( prey {two} ) )") for one, two, *_ in orders]
    for question, form in TrainingSet(examples, "lambda", TrainingConfig(entity_swaps=1.0)).draw(seed):
        one, two = question.removeprefix("does ").split(" chase ")
        assert one != two
        assert form == f"( and ( hunter {one} ) ( prey {two} ) )"


def test_a_phrase_takes_an_entity_s_place_with_variables_of_its_own():
    wet = "( exists $1 ( and ( field $1 ) ( wet $1 ) ( in $0 $1 ) ) )"
    examples = [
        ("count cats in pond", cats_in("pond")),
        ("name the biggest field", BIGGEST),
        ("name wet fields", "( lambda $0 e ( and ( field $0 ) ( wet $0 ) ) )"),
        ("name the oldest dog", "( argmax $0 ( dog $0 ) ( age $0 ) )"),
        ("count cats in the biggest field", cats_in(BIGGEST.replace("$0", "$1"))),
        ("list dogs in pond", "( lambda $0 e ( and ( dog $0 ) ( in $0 pond ) ) )"),
        ("list dogs in wet fields", f"( lambda $0 e ( and ( dog $0 ) {wet} ) )"),
    ]
    assert drawn(examples, phrase_swaps=0.5) - set(examples) == {
        ("count cats in wet fields", f"( count $0 ( and ( cat $0 ) {wet} ) )"),
        (
            "list dogs in the biggest field",
            "( lambda $0 e ( and ( dog $0 ) ( in $0 ( argmax $1 ( field $1 ) ( size $1 ) ) ) ) )",
        ),
    }


@pytest.mark.parametrize("setting", [{"entity_swaps": 0.5}, {"phrase_swaps": 0.5}])
def test_forms_that_are_no_trees_are_refused_before_training(setting):
    with pytest.raises(InputError, match="example 1 is not one"):
        TrainingSet([("count cats", "SELECT COUNT(*) FROM cats")], "lambda", TrainingConfig(**setting))


def test_swapping_s_expressions_leaves_their_literals_as_they_are():
    examples = [(f"size of {town}", f'( size {town} "in  (km)" )') for town in ("arden", "ely")]
    drawn = TrainingSet(examples, "sexpr", TrainingConfig(entity_swaps=1.0, phrase_swaps=0.1)).draw(0)
    assert set(drawn) <= set(examples)
