"""The grammar and the phrases of flat forms, on generated command languages."""

import json
from functools import cache
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semparse_core.augment.recombination.flat.grammar import FlatGrammar
from semparse_core.augment.recombination.flat.meanings import Meanings
from semparse_core.augment.recombination.flat.rules import Rule
from semparse_core.augment.recombination.flat.splitting import Splitter
from semparse_core.augment.training_set import TrainingSet
from semparse_core.base.config import TrainingConfig
from semparse_core.data.limits import MAX_FORM_TOKENS
from tests.support.composing import command_examples, film_examples
from tests.support.flat_languages import by_length, colours, colours_of, knitting, robot_arm, with_noise


@cache
def learned(language, noise=0.0):
    known, longer = by_length(language, 200)
    return FlatGrammar.learn(with_noise(known, noise), "tokens"), longer


def best(grammar, question):
    return next(iter(grammar.parse(question, 1)), None)


@pytest.mark.parametrize(("language", "noise"), [(colours, 0), (colours, 0.1), (knitting, 0), (robot_arm, 0)])
def test_two_hundred_short_examples_teach_every_longer_form(language, noise):
    grammar, longer = learned(language, noise)
    assert grammar.is_reliable and len(longer) > 20
    assert [best(grammar, question) for question, _ in longer] == [form for _, form in longer]


def test_the_rules_are_those_of_the_language_and_noise_adds_none():
    for noise in (0, 0.1):
        rules = learned(colours, noise)[0].to_json()["rules"]
        assert sorted(rule for rule in rules if 0 in rule[0]) == [
            [[0, "blicket", 1], [0, 1, 0]],
            [[0, "fep"], [0, 0, 0]],
            [[0, "kiki", 1], [1, 0]],
        ]
        assert len(rules) == 3 + 5


def test_a_word_that_many_examples_have_only_alone_is_parsed_in_every_place():
    known, later = command_examples()
    grammar = FlatGrammar.learn(known, "tokens", most_examples=150)
    assert all(best(grammar, question) == form for question, form in later)


def test_letter_case_and_unknown_punctuation_do_not_matter_and_an_unknown_word_gets_no_parse():
    grammar, _ = learned(colours)
    assert best(grammar, "Dax fep, kiki LUG!") == "blue red red red"
    assert [grammar.parse(question, 5) for question in ("dax moop", "kiki", "", "?", "dax kiki " * 99)] == [{}] * 5


def test_no_form_is_longer_than_the_limit_on_forms():
    grammar, _ = learned(colours)
    assert len(best(grammar, "dax" + " fep" * 6).split()) == 3**6 < MAX_FORM_TOKENS
    assert best(grammar, "dax" + " fep" * 30) is None


def test_it_parses_alike_after_saving():
    grammar, longer = learned(robot_arm)
    loaded = FlatGrammar.from_json(json.loads(json.dumps(grammar.to_json())))
    assert loaded.is_reliable
    assert all(loaded.parse(question, 5) == grammar.parse(question, 5) for question, _ in longer)


def test_the_grammar_of_varied_wordings_is_not_reliable():
    examples = [(question, form.replace("(", " ").replace(")", "")) for question, form in film_examples(60)]
    assert not FlatGrammar.learn(examples, "tokens").is_reliable


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.text("ab c,", max_size=9), st.text("xy z(", max_size=9)), min_size=1, max_size=8))
def test_any_examples_give_a_grammar_that_can_be_saved_and_drawn_from(examples):
    grammar = FlatGrammar.from_json(json.loads(json.dumps(FlatGrammar.learn(examples, "tokens").to_json())))
    assert 0 <= grammar.explained <= 1
    assert all(form for question, _ in examples for form in grammar.parse(question, 3))
    assert len(TrainingSet(examples, "tokens", TrainingConfig(recombine_phrases=1.0)).draw(0)) == len(examples)


@settings(max_examples=200, derandomize=True)
@given(st.integers(0, 10**6))
def test_a_part_in_the_hole_of_its_rest_gives_the_rule_back(seed):
    random = Random(seed)
    form = "\0\1" + "".join(random.choices("\0\1xy", k=random.randrange(4)))
    rule = Rule(
        "a\0" + random.choice(["", "b"]) + "\1c", "".join(random.sample(form, len(form))) * random.randint(1, 3)
    )
    splits = list(Splitter([], Meanings([]), is_strict=False).splits(rule))
    assert splits
    for part, rest in splits:
        assert rule in [rest.with_hole_filled(hole, part) for hole in range(len(rest.holes))]


def test_recombined_pairs_are_right_longer_than_any_example_and_depend_on_the_seed_alone():
    known, _ = by_length(colours, 200)
    used, fresh = (TrainingSet(known, "tokens", TrainingConfig(recombine_phrases=1.0)) for _ in range(2))
    new = {pair for seed in range(5) for pair in used.draw(seed)} - set(known)
    assert len(new) > 300 and used.draw(9) == fresh.draw(9)
    # The examples do not show how `blicket` groups with itself.
    settled = [pair for pair in new if all(part.count("blicket") < 2 for part in pair[0].split("kiki"))]
    assert len(settled) > 0.8 * len(new) and all(form.split() == colours_of(question) for question, form in settled)
    longest = max(len(form.split()) for _, form in known)
    assert 1.5 * longest < max(len(form.split()) for _, form in new) <= used.growth * longest
