import random
import re

import pytest

from semparse_core.augment import TrainingSet
from semparse_core.base.config import TrainingConfig
from semparse_core.base.errors import InputError
from semparse_core.data.codec import Codec
from semparse_core.data.examples import Example
from semparse_core.data.notation import learn_notation
from semparse_core.data.own_data import load_own_data
from semparse_core.data.own_data_config import OwnData
from semparse_core.evaluation.matching import match
from semparse_core.logic.grammar import START, Grammar
from semparse_core.logic.languages import LANGUAGES
from semparse_core.transforms.child_order import ChildOrder, with_learned_order
from semparse_core.transforms.contract import Question, TrainingData
from semparse_core.transforms.pipeline import Pipeline

FRUITS = ["apple", "fig", "kiwi", "lime", "pear", "plum"]
UNORDERED = "sexpr with unordered BOWL"


def bowls(arrange, count=80, item="(FRUIT {})"):
    generator = random.Random(0)
    lists = [generator.sample(FRUITS, generator.randint(1, 4)) for _ in range(count)]
    return [
        (
            "a bowl of " + " and ".join(fruits),
            "(BOWL " + " ".join(item.format(name.upper()) for name in arrange(fruits)) + ")",
        )
        for fruits in lists
    ]


@pytest.mark.parametrize(
    ("language", "gold", "reordered", "wrong"),
    [
        (UNORDERED, "(BOWL (PAIR a b) (FRUIT c))", "(BOWL (FRUIT c) (PAIR a b))", "(BOWL (PAIR b a) (FRUIT c))"),
        ("funql with unordered all, any", "all(f(a,b),c,c)", "all(c,f(a,b),c)", "all(c,f(a,b))"),
        ("prolog with unordered both", "q(A,both(f(A,B),g(B)))", "q(X,both(g(Y),f(X,Y)))", "q(A,both(f(B,A),g(B)))"),
    ],
)
def test_only_the_named_heads_ignore_order(language, gold, reordered, wrong):
    assert match(gold, reordered, language).tree
    assert not match(gold, reordered, language).string
    assert not match(gold, wrong, language).renamed
    assert not match(gold, reordered, language.split()[0]).renamed


def test_a_head_is_unordered_if_the_forms_keep_a_convention_that_the_questions_do_not():
    assert with_learned_order(bowls(sorted), "sexpr") == UNORDERED
    assert with_learned_order(bowls(lambda fruits: sorted(fruits, key=lambda name: name[::-1])), "sexpr") == UNORDERED


@pytest.mark.parametrize(
    "examples",
    [bowls(list), bowls(reversed), bowls(sorted, count=4), bowls(sorted, item="{}")],
    ids=["a sequence", "a sequence backwards", "too few", "bare arguments"],
)
def test_order_is_kept_where_it_may_have_a_meaning(examples):
    assert with_learned_order(examples, "sexpr") == "sexpr"


def test_a_model_learns_the_questions_order_and_its_forms_get_the_conventional_one():
    examples = bowls(lambda fruits: sorted(fruits, reverse=True))
    saved = ChildOrder.fit(TrainingData(examples, UNORDERED)).save()
    pipeline = Pipeline({"child_order": ChildOrder.load(saved)})
    for (question, form), (_, as_asked) in zip(examples, bowls(list), strict=True):
        [prepared] = pipeline.prepare([Example(question)])
        assert prepared.model_form(form) == as_asked
        assert prepared.restored(as_asked) == form


def test_a_repeated_word_goes_with_its_own_child():
    language = "sexpr with unordered BOWL TRAY"
    order = ChildOrder.fit(TrainingData(bowls(sorted), language))
    question = Question("plum and fig then fig and apple", None, None)
    written = order.rewrite_form("(TRAY (BOWL (FRUIT APPLE) (FRUIT FIG)) (BOWL (FRUIT FIG) (FRUIT PLUM)))", question)
    assert written == "(TRAY (BOWL (FRUIT PLUM) (FRUIT FIG)) (BOWL (FRUIT FIG) (FRUIT APPLE)))"


def test_an_unordered_head_takes_more_children_than_training_had():
    grammar, prefix = Grammar.learn([(("BOWL", ("FRUIT", "a")),)], unordered_heads=["BOWL"]), START
    for token in ["(", "BOWL", "(", "FRUIT", "a", ")", "(", "FRUIT", "a", ")", ")"]:
        assert grammar.permits(grammar.choices(prefix), token)
        prefix = grammar.advance(prefix, token)


def test_a_misspelt_head_or_language_is_refused(tmp_path):
    (tmp_path / "train.tsv").write_text("".join(f"{question}\t{form}\n" for question, form in bowls(sorted)))
    with pytest.raises(InputError, match="names BOWLS as unordered, and no form has that head"):
        load_own_data(OwnData(name="bowls", train=str(tmp_path / "train.tsv"), language="sexpr with unordered BOWLS"))
    for name in ("sql with unordered SELECT", "sexpr unordered BOWL"):
        with pytest.raises(InputError, match="LANGUAGE with unordered HEAD HEAD"):
            LANGUAGES[name]


def test_recombination_joins_two_lists_into_a_longer_one():
    examples = [(question, form) for question, form in bowls(list) if question.count(" and ") < 2]
    drawn = TrainingSet(examples, UNORDERED, TrainingConfig(recombine_phrases=1)).draw(0)
    assert sum(form.count("FRUIT") > 2 for _, form in drawn) > len(drawn) / 10
    for question, form in drawn:
        assert [word for word in question.split() if word in FRUITS] == re.findall(r"fruit (\w+)", form.lower())


def test_a_word_is_copied_as_the_symbol_that_is_its_singular_if_the_examples_have_both():
    examples = bowls(list)
    plurals = [(re.sub("(fig|lime|plum)", r"\1s", question), form) for question, form in examples[:20]]
    for added, copied in (([], "PEARS"), (plurals, "PEAR")):
        codec = Codec.learn(examples + added, learn_notation(examples + added, "sexpr"))
        assert Codec.from_json(codec.to_json()).encode_question("pears mangos").words == [copied, "MANGOS"]


def test_lists_are_joined_by_their_conjunction_and_not_by_an_article():
    examples = [
        (question.replace("a bowl of", "a").replace(" and ", ", a ", 1).replace(" and ", " and a ") + ".", form)
        for question, form in bowls(list)
    ]
    drawn = TrainingSet(examples, UNORDERED, TrainingConfig(recombine_phrases=1)).draw(0)
    assert max(form.count("FRUIT") for _, form in drawn) > 4
    assert not any(" a a " in question or ". " in question for question, _ in drawn)
