"""A form goes to a model's tokens and back with its literals intact, and a question's values can be copied into it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semparse_core.augment.training_set import TrainingSet
from semparse_core.base.config import TrainingConfig
from semparse_core.data.codec import END, UNKNOWN, Codec
from semparse_core.data.notation import form_items, learn_notation
from semparse_core.data.words import clean_text
from semparse_core.evaluation.matching import match
from semparse_core.logic.grammar import START
from semparse_core.logic.languages import LANGUAGES


def doubled(text):
    return "'" + text.replace("'", "''") + "'"


def backslashed(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


def form_with(language, value):
    atom = doubled(value.replace("\\", "\\\\"))
    return {
        "sql": f"SELECT t.a,b FROM t WHERE c IN (SELECT c FROM u WHERE d={doubled(value)}) AND e>2.5;",
        "prolog": f"ask(_7,(town(_7),\\+ (near(_7,_2),name(_2,{atom})),_2>3,in([a,b]))).",
        "funql": f"count(town(name={backslashed(value)}),old arden,none())",
        "sexpr": f"(lambda $0 (and (town $0) (name $0 {backslashed(value)})))",
        "tokens": f"FIND name {backslashed(value)} ALL",
        "top": f"[IN:FIND [SL:NAME {value} ] ]",
    }[language]


NAMES = ["sql", "prolog", "funql", "sexpr", "tokens", "top"]
SCRIPTS = ["abzOUé", "河海林星", "ĞşİıßÅ", "абвЖЯ", "αβΣς", "سلام\u200c", "नमस्ते", "ภาษาไทย", "서울", "😀👍", "0179"]
PUNCTUATION = " '\"(),;.-_%$#@/:\\§<=\u2019"
values = st.sampled_from(SCRIPTS).flatmap(lambda script: st.text(2 * script + PUNCTUATION, min_size=1, max_size=10))


def literals(language, form):
    return [token for token in LANGUAGES[language].tokens(form) if LANGUAGES[language].literal(token)]


@pytest.mark.parametrize("language", NAMES)
@settings(max_examples=60)
@given(value=values | st.text("a \t\n\u00a0", max_size=6), question=values, as_trees=st.booleans())
def test_printing_what_was_tokenised_gives_an_equivalent_form_with_identical_literals(
    language, value, question, as_trees
):
    form, rules = form_with(language, value), LANGUAGES[language]
    notation = learn_notation([("find Bo", form_with(language, "Bo"))], language, as_trees)
    tokens = notation.tokens(form, question)
    assert all(token.split() == [token] for token in tokens)
    for printed in (rules.write(rules.tokens(form)), rules.tidied(form), notation.form(tokens, question)):
        assert match(form, printed, language).tree and literals(language, printed) == literals(language, form)


@pytest.mark.parametrize("language", NAMES)
@settings(max_examples=60)
@given(
    value=values.map(clean_text).filter(bool),
    asked=st.sampled_from(["Where is {} from?", "{}'s town", "find #{}.", '"{}"']),
    within=st.sampled_from(["{}", "%{}%"]),
    as_trees=st.booleans(),
)
def test_any_value_can_be_copied_exactly(language, value, asked, within, as_trees):
    """By a model that knows only the training tokens, and can point at the question's words."""
    examples = [(asked.format(name), form_with(language, within.format(name))) for name in ("Bo", "Ely")]
    codec = Codec.learn(examples, learn_notation(examples, language, as_trees))
    codec = Codec.from_json(json.loads(json.dumps(codec.to_json())))
    question, form = asked.format(value), form_with(language, within.format(value))
    if within != "{}" and not (value[0].isalnum() and value[-1].isalnum()):
        return  # whether such a mark belongs to the value is anyone's guess
    encoded, ids = codec.encode_question(question), []
    for token, id_ in zip(codec.notation.tokens(form, question), codec.encode_form(form, question), strict=False):
        ids.append(encoded.copy_ids[encoded.words.index(token)] if id_ == UNKNOWN else id_)
    assert literals(language, codec.decode_form(ids, encoded)) == literals(language, form)


@pytest.mark.parametrize(
    ("asked", "written", "word", "copied"),
    [
        ("Where is {} from?", str, "McKay", "McKay"),
        ("Where is {} from?", str.upper, "McKay", "MCKAY"),
        ("Where is {} from?", str.lower, "McKay", "mckay"),
    ],
)
def test_values_decide_the_case_of_a_copy_and_keywords_do_not(asked, written, word, copied):
    examples = [(asked.format(name), f"SELECT a FROM t WHERE b = '{written(name)}'") for name in ("Bo", "Ely")]
    assert learn_notation(examples, "sql").copied(word, ()) == copied


def test_where_training_has_no_capitals_only_a_new_value_keeps_its_own():
    notation = learn_notation([("size of ely", "SELECT a FROM t WHERE b = 'ely'")], "sql")
    assert [notation.copied(word, {"ely"}) for word in ("Ely", "McKay")] == ["ely", "McKay"]


@pytest.mark.parametrize(("language", "form"), [("funql", "size(河海)"), ("sexpr", "( size a-1.b )")])
def test_a_name_without_quotes_is_copied_too(language, form):
    question = "河海 or a-1.b?"
    notation = learn_notation([(question, form)], language)
    tokens = notation.tokens(form, question)
    assert notation.form(tokens, question) == form and {"河", "a"} & set(tokens)


def test_a_model_learns_canonical_names_for_prologs_variables():
    examples = [("a", "ask(_1587,near(_1587,_22))"), ("b", "ask(_9,near(_9,_1587))")]
    codec = Codec.learn(examples, learn_notation(examples, "prolog"))
    ids = {tuple(codec.encode_form(form)) for _, form in examples}
    assert [codec.decode_form(one[: one.index(END)], codec.encode_question("a")) for one in ids] == ["ask(A,near(A,B))"]


@pytest.mark.parametrize("language", NAMES)
def test_the_grammar_allows_a_longer_value_than_training_had(language):
    examples = [("find Bo", form_with(language, "Bo"))]
    notation = learn_notation(examples, language, as_trees=True)
    grammar, prefix = notation.grammar([form_items(notation, *examples[0])]), START
    for token in notation.tokens(form_with(language, "Bo ($5) de la Mer"), "find Bo ($5) de la Mer"):
        assert grammar.permits(grammar.choices(prefix), token), token
        prefix = grammar.advance(prefix, token)
    assert grammar.choices(prefix).ending


@pytest.mark.parametrize("language", NAMES)
def test_swapped_values_change_on_both_sides(language):
    names = ["O'Dell", "河海", "Ely, East"]
    examples = [(f"Home of {name}?", form_with(language, name)) for name in names]
    data = TrainingSet(examples, language, TrainingConfig(recombine_words=1.0))
    drawn = dict(data.draw(seed)[0] for seed in range(30))
    assert len(drawn) == 3 and all(match(form, drawn[question], language).string for question, form in examples)
