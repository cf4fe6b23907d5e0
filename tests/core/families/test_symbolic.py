"""What is particular to ZC07 and TISP. The contract suite covers the rest."""

import json
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core import InputError, Task, TrialConfig
from semparse_core.base.content import whole
from semparse_core.data.association import associations
from semparse_core.families.symbolic.triggers import call, lambdas
from semparse_core.logic.lambda_terms import LAMBDA, Style, applied, term_of
from semparse_core.logic.tokens import form_tokens
from semparse_core.logic.tree import read_tree

KINDS = {"town": "town", "lake": "lake", "hill": "hill"}
EXAMPLES = [
    example
    for kind, other in product(KINDS, KINDS)
    for example in [
        (f"list every {kind} near pl0", f"( lambda $0 e ( and ( {kind} $0 ) ( near $0 pl0 ) ) )"),
        (f"list every {kind} inside pl0", f"( lambda $0 e ( and ( {kind} $0 ) ( in $0 pl0 ) ) )"),
        (f"which {kind} is largest", f"( argmax $0 ( {kind} $0 ) ( size $0 ) )"),
        (f"count every {kind} near pl0", f"( count $0 ( and ( {kind} $0 ) ( near $0 pl0 ) ) )"),
        (
            f"list every {kind} near the largest {other}",
            f"( lambda $0 e ( and ( {kind} $0 ) ( near $0 ( argmax $1 ( {other} $1 ) ( size $1 ) ) ) ) )",
        ),
        (f"{kind} dy0", f"( lambda $0 e ( and ( {kind} $0 ) ( open $0 dy0 ) ) )"),
        ("near pl0", "( lambda $0 e ( near $0 pl0 ) )"),
    ]
]


def term(form):
    return term_of(read_tree(form_tokens(form)))


@pytest.fixture(scope="module", params=["zc07", "tisp"])
def parse(request):
    config = TrialConfig.model_validate({"model": {"family": request.param}})
    learner = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")
    errors = [learner.train_epoch() for _ in range(4)]
    assert errors[0] > errors[-1] == 0 and learner.coverage == 1
    return lambda question: [one.form for one in learner.parse([question], config.decoding, 1)[0]]


@pytest.mark.parametrize(
    ("question", "form"),
    [
        (  # words that never met
            "count every lake inside the largest hill",
            "( count $0 ( and ( lake $0 ) ( in $0 ( argmax $1 ( hill $1 ) ( size $1 ) ) ) ) )",
        ),
        ("list every town near pl3", "( lambda $0 e ( and ( town $0 ) ( near $0 pl3 ) ) )"),  # a new marker
        ("near pl0 list every town", "( lambda $0 e ( and ( town $0 ) ( near $0 pl0 ) ) )"),  # another order
        ("kindly list every town near pl0", "( lambda $0 e ( and ( town $0 ) ( near $0 pl0 ) ) )"),  # a word to skip
        ("count every hill dy0", "( count $0 ( and ( hill $0 ) ( open $0 dy0 ) ) )"),  # an unspoken role
        ("inside pl0", "( lambda $0 e ( in $0 pl0 ) )"),  # no head
    ],
)
def test_they_compose_what_they_have_learned(parse, question, form):
    assert parse(question) == [form]


def test_a_question_of_unknown_words_has_no_parse(parse):
    assert parse("zebra crossing") == []


def test_forms_of_another_language_are_refused():
    config = TrialConfig.model_validate({"model": {"family": "tisp"}})
    with pytest.raises(InputError, match="composes lambda calculus, and these forms are sql"):
        config.model.check_task(Task([("all", "SELECT 1")], language="sql"), config.training)


def test_applying_captures_no_variable():
    swap = lambdas(3, call(2, 0, 1))
    assert applied(swap, lambdas(2, ("near", 1, 0)), "a") == (LAMBDA, ("near", 0, "a"))
    within = lambdas(2, (" binder", "exists", ("and", call(2, 0), ("in", 1, 0))))
    town = term("( lambda $0 e ( exists $1 ( near $0 $1 ) ) )")
    assert applied(within, town) == term(
        "( lambda $0 e ( exists $1 ( and ( in $0 $1 ) ( exists $2 ( near $1 $2 ) ) ) ) )"
    )


@given(st.sampled_from([form for _, form in EXAMPLES]), st.permutations("0123"))
def test_a_form_comes_back_from_its_term_whatever_its_variables_were_called(form, names):
    style = Style.learn([read_tree(form_tokens(form)) for _, form in EXAMPLES])
    renamed = " ".join(f"${names[int(token[1])]}" if token[0] == "$" else token for token in form.split())
    assert style.form(term(renamed)) == form


def test_a_word_is_associated_with_the_symbol_that_it_alone_brings():
    table = associations([(["the", word], [word.upper()]) for word in "abc" * 3])
    assert table["a"]["A"] > 0.5 > 0.1 > table["the"].get("A", 0)


@pytest.mark.parametrize("family", ["zc07", "tisp"])
def test_a_stored_entry_of_several_words_is_still_used(family):
    """Training learns entries for single words, but earlier releases could learn longer ones."""
    config = TrialConfig.model_validate({"model": {"family": family}})
    learner = config.model.learner(Task(EXAMPLES), config.training, 0, "cpu")
    learner.train_epoch()
    stored = json.loads(whole(learner.save()["model.json"]))
    stored["lexicon"]["body of water"] = stored["lexicon"]["lake"]
    parser = config.model.load(lambda name: json.dumps(stored).encode(), "cpu")
    (candidates,) = parser.parse(["list every body of water near pl0"], config.decoding, 5)
    assert any("( lake $0 )" in candidate.form for candidate in candidates)
