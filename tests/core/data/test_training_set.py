import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semparse_core.augment.recombination.aligned import aligned_examples
from semparse_core.augment.training_set import TrainingSet
from semparse_core.base.config import TrainingConfig
from semparse_core.logic.languages import LANGUAGES
from tests.support.composing import command_examples, film_examples

PLACES = {"Upper Field": "upper field", "old barn yard": "old_barn_yard:place", "pond": "pond"}
ANIMALS, NEIGHBOURS = {"cats": "cat", "dogs": "dog", "hens": "hen"}, {"chasing": "chase", "feeding": "feed"}


def drawn(examples, language, seeds=60, words=0.0, phrases=0.0):
    data = TrainingSet(examples, language, TrainingConfig(recombine_words=words, recombine_phrases=phrases))
    return {example for seed in range(seeds) for example in data.draw(seed)}


def meaning_of(question, language):
    """Of `list cats chasing dogs feeding rex`, at any depth."""
    words = question.split()[1:]

    def call(words):
        if len(words) == 1:
            return f"named('{words[0]}')"
        return f"{ANIMALS[words[0]]}({NEIGHBOURS[words[1]]}({call(words[2:])}))"

    def conjuncts(words, number):
        own, relation = f"${number}", NEIGHBOURS[words[1]]
        kind = f"( {ANIMALS[words[0]]} {own} )"
        if len(words) == 3:
            return f"( and {kind} ( {relation} {own} {words[2]} ) )"
        other = f"${number + 1}"
        return f"( and {kind} ( exists {other} ( {relation} {own} {other} ) {conjuncts(words[2:], number + 1)} ) )"

    return f"ask({call(words)})" if language == "funql" else f"( lambda $0 {conjuncts(words, 0)} )"


def farm(language, depths=(1, 2)):
    phrases = [f"{animal} {verb}" for animal in ANIMALS for verb in NEIGHBOURS]
    chains = {1: phrases, 2: [f"{one} {other}" for one in phrases[:3] for other in phrases[3:]]}
    chains[3] = [f"{phrases[0]} {phrases[3]} {phrases[4]}"]
    questions = [f"list {chain} {name}" for depth in depths for chain in chains[depth] for name in ("rex", "tom", "bo")]
    return [(question, meaning_of(question, language)) for question in questions]


def test_words_are_linked_to_symbols_that_are_spelt_otherwise_and_small_words_to_none():
    examples = film_examples(400)
    links = [
        (one.keys[word], one.symbols[symbol].text)
        for one in aligned_examples(examples, "funql").values()
        for word, symbol in one.links
    ]
    for word, symbol in {"movies": "film", "highest": "top", "many": "count", "know": "friend_of"}.items():
        own = [linked for key, linked in links if key == word]
        assert own.count(symbol) > 0.7 * sum(word in question.split() for question, _ in examples)
    assert sum(key == "the" for key, _ in links) < 0.1 * sum(question.count("the ") for question, _ in examples)


def test_names_of_any_length_swap_within_their_place_only():
    def count(place):
        return f"( count $0 ( and ( cat $0 ) ( in $0 {place} ) ) )"

    examples = [
        ("count cats in Upper Field", count("upper field")),
        ("are cats in old barn yard", "( exists $0 ( in $0 old_barn_yard:place ) )"),
        ("are cats in pond", "( exists $0 ( in $0 pond ) )"),
        ("age of rex", "( age rex )"),
    ]
    assert drawn(examples, "lambda", words=1.0) == {
        *((f"count cats in {words}", count(tokens)) for words, tokens in PLACES.items()),
        *((f"are cats in {words}", f"( exists $0 ( in $0 {tokens} ) )") for words, tokens in PLACES.items()),
        examples[3],
    }


@settings(max_examples=25)
@given(st.lists(st.permutations(["rex", "tom", "old sam", "bo"]), min_size=1, max_size=6), st.integers(0, 99))
def test_swapped_questions_still_mean_their_forms_and_different_names_stay_different(orders, seed):
    examples = [(f"does {one} chase {two}", f"( and ( hunter {one} ) ( prey {two} ) )") for one, two, *_ in orders]
    for question, form in TrainingSet(examples, "lambda", TrainingConfig(recombine_words=1.0)).draw(seed):
        one, two = question.removeprefix("does ").split(" chase ")
        assert one != two
        assert form == f"( and ( hunter {one} ) ( prey {two} ) )"


def test_values_of_sql_swap_within_their_column_with_their_spelling():
    def example(column, value):
        quoted = value.replace("'", "''")
        return f"Who has the {column} {value}?", f"SELECT id FROM staff WHERE {column} = '{quoted}'"

    values = {"town": ["St. Ives", "Ely", "Port Gale"], "surname": ["O'Dell", "Abara"]}
    examples = [example(column, value) for column, own in values.items() for value in own]
    counted = ("How many live in Lochan?", "SELECT COUNT(*) FROM staff WHERE town = 'Lochan'")
    new = drawn([*examples, counted], "sql", words=1.0) - {*examples, counted}
    assert new == {
        example("town", "Lochan"),
        *(tuple(text.replace("Lochan", town) for text in counted) for town in values["town"]),
    }


def test_a_word_that_training_has_only_alone_is_put_wherever_its_like_stand():
    known, later = command_examples()
    new = drawn(known, "tokens", seeds=10, words=1.0) - set(known)
    assert len(new & set(later)) > 0.98 * len(new) > 200


@pytest.mark.parametrize(("language", "depths", "deepest"), [("funql", (1, 2), 5), ("lambda", (1, 2, 3), 3)])
def test_phrases_nest_deeper_than_in_training_and_still_mean_their_forms(language, depths, deepest):
    examples = farm(language, depths)
    new = drawn(examples, language, words=0.5, phrases=1.0) - set(examples)
    shape = re.compile(rf"list( ({'|'.join(ANIMALS)}) ({'|'.join(NEIGHBOURS)}))+ (rex|tom|bo)")
    fluent = [(question, form) for question, form in new if shape.fullmatch(question)]
    assert len(fluent) > 0.8 * len(new) > 100
    assert all(form == meaning_of(question, language) for question, form in fluent)
    assert max(len(question.split()) // 2 - 1 for question, _ in fluent) >= deepest


def test_a_draw_depends_on_its_seed_alone_and_has_only_well_formed_forms():
    examples, config = film_examples(200), TrainingConfig(recombine_words=0.5, recombine_phrases=0.5)
    used, fresh = (TrainingSet(examples, "funql", config) for _ in range(2))
    assert used.draw(1) != used.draw(2) == fresh.draw(2)
    assert all(LANGUAGES["funql"].is_well_formed(form) for _, form in used.draw(3))


@pytest.mark.parametrize("language", ["lambda", "sexpr", "sql", "prolog", "funql", "top", "tokens", "cogs"])
def test_forms_that_are_no_trees_and_questions_without_words_stay_as_they_are(language):
    examples = [("count cats", "SELECT COUNT(* FROM"), ("?", "a"), ("b", ") (")]
    assert drawn(examples, language, seeds=5, words=1.0, phrases=1.0) >= set(examples)


def test_literals_that_no_question_says_stay_as_they_are():
    examples = [(f"size of {town}", f'( size {town} "in  (km)" )') for town in ("arden", "ely")]
    assert drawn(examples, "sexpr", words=1.0, phrases=0.5) == set(examples)
