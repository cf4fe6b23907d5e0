"""How JSON forms are read, compared and scored."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.evaluation.calls import call_scores, compare_calls
from semparse_core.evaluation.differences import diff_forms
from semparse_core.evaluation.matching import is_same_tree
from semparse_core.evaluation.shapes import shape_of
from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.languages.proposal import proposed_language
from tests.support.helpdesk import PAIRS, call

JSON = LANGUAGES["json"]
SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3), max_leaves=8
)
HOLD = call("hold", minutes=10, music=True)


@given(VALUES)
def test_any_value_survives_tidying_and_its_tree_and_equals_itself_in_any_layout(value):
    form = JSON.tidied(json.dumps(value, indent=2))
    assert json.loads(form) == value and form.isprintable()
    assert JSON.write(JSON.tokens_of(JSON.tree(JSON.tokens(form)))) == form
    assert is_same_tree(form, json.dumps(value, sort_keys=True, separators=(",", ":")), "json")


@given(st.text('{}[]":, a1\\-.etrun', max_size=14), VALUES)
def test_a_form_has_a_kind_of_error_exactly_when_it_is_wrong(prediction, gold):
    gold = json.dumps(gold)
    assert (compare_calls(gold, prediction).error is None) == is_same_tree(gold, prediction, "json")


@given(VALUES, VALUES)
def test_so_has_any_other_value(gold, prediction):
    for pair in ((gold, prediction), (call("f", x=gold), call("f", x=prediction))):
        forms = list(map(json.dumps, pair))
        assert (compare_calls(*forms).error is None) == is_same_tree(*forms, "json")


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ('{"a": 10, "b": [1]}', '{"b":[1.0],"a":1e1}', True),
        ('{"a": "\\u00e9"}', '{"a": "é"}', True),
        ('{"a": 0}', '{"a": -0.0}', True),
        ("[]", "null", True),
        ('{"name": "f", "arguments": {}}', '[{"id": "1", "function": {"name": "f", "arguments": "{}"}}]', True),
        ('{"a": 1}', '{"a": true}', False),
        ('{"a": 1}', '{"a": "1"}', False),
        ('{"a": [1, 2]}', '{"a": [2, 1]}', False),
        ('{"a": "x  y"}', '{"a": "x y"}', False),
        ('{"a": 1}', '{"a": 2, "a": 1}', False),
        ('{"a": null}', "{}", False),
        (f'{{"a": {10**40}}}', f'{{"a": {10**40 + 1}}}', False),
    ],
)
def test_forms_are_compared_as_json(first, second, is_same):
    assert is_same_tree(first, second, "json") == is_same


@pytest.mark.parametrize(
    "form", ["", "{'a': 1}", '{"a": NaN}', '{"a": 1,}', "[" * 5000, "[" * 50 + "]" * 50, "1e" + "9" * 30]
)
def test_what_is_no_json_is_ill_formed(form):
    assert not JSON.is_well_formed(form)


def test_json_is_proposed_and_a_shape_keeps_the_tool_and_its_keys():
    assert proposed_language([form for _, form in PAIRS] + ["[]"]) == "json"
    assert proposed_language(['{"a":1}']) == "json" and proposed_language(["[IN:A b ]"]) == "top"
    shape = shape_of("hold on", json.dumps(call("hold", minutes=-3, name="hold")), "json")
    assert shape.text == '{"name": "hold", "arguments": {"minutes": □, "name": □}}'


@pytest.mark.parametrize(
    ("prediction", "kind"),
    [
        (call("hold", music=True, minutes=10.0), None),
        ("", "no parse"),
        ([], "missing call"),
        ([HOLD, HOLD], "needless call"),
        (call("track", minutes=10, music=True), "wrong tool"),
        (call("hold", minutes=9), "missing argument"),
        (call("hold", minutes=10, music=True, loud=True), "extra argument"),
        (call("hold", minutes=10, music=1), "wrong value"),
    ],
)
def test_each_error_has_its_kind(prediction, kind):
    assert compare_calls(json.dumps(HOLD), json.dumps(prediction) if prediction != "" else "").error == kind


def test_each_tool_and_argument_is_scored():
    nested = call("send", to={"city": "Ely", "zip": "1"})
    pairs = [(HOLD, HOLD), (HOLD, call("hold", minutes=9, music=True)), (HOLD, []), ([], [])]
    scores = call_scores(tuple(map(json.dumps, pair)) for pair in [*pairs, (nested, call("send", to={"city": "Ely"}))])
    assert {name: part["accuracy"] for name, part in (scores["tools"] | scores["arguments"]).items()} == {
        "(no call)": 1,
        "hold": 2 / 3,
        "hold.minutes": 1 / 3,
        "hold.music": 2 / 3,
        "send": 1,
        "send.to.city": 1,
        "send.to.zip": 0,
    }
    assert [kind for kind, count in scores["error_kinds"].items() if count] == [
        "missing call",
        "missing argument",
        "wrong value",
    ]


def test_the_order_of_keys_is_not_marked_as_a_difference():
    diff = diff_forms(json.dumps(HOLD), json.dumps(call("hold", music=True, minutes=9)), "json")
    assert [piece.text for piece in diff.prediction if piece.differs] == ["9"]
