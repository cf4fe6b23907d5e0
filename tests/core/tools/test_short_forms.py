"""What a model writes in place of JSON, how it is kept to the tools, and the pairs that are made for it."""

import json
import re
from random import Random

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semparse_core.augment import augmented
from semparse_core.base.config import TrainingConfig
from semparse_core.data.examples import Example, from_pairs
from semparse_core.data.notation import learn_notation
from semparse_core.data.notation.constraint import END_OF_FORM
from semparse_core.data.resource_names import TOOLS as TOOLS_RESOURCE
from semparse_core.data.words import clean_text
from semparse_core.evaluation.matching import is_same_tree
from semparse_core.tools.definitions import Tool, ToolSet
from semparse_core.tools.inference import inferred_tools
from semparse_core.tools.mentions import Wording
from semparse_core.tools.short_form import symbol
from semparse_core.transforms.contract import TrainingData
from semparse_core.transforms.pipeline import Pipeline, fit_transforms
from semparse_core.transforms.tool_calls import ShortCalls
from tests.support.helpdesk import COMMANDS, PAIRS, PARAMETERS, TEXT, TOOLS, call, strict


def pipeline_of(pairs, tools=None):
    """Return the transform as a checkpoint would give it back."""
    pairs = [(question, form if isinstance(form, str) else json.dumps(form)) for question, form in pairs]
    data = TrainingData(pairs, "json", resources={TOOLS_RESOURCE: tools.to_bytes()} if tools else {})
    saved = fit_transforms(["short_calls"], from_pairs(pairs), data).transforms["short_calls"].save()
    return Pipeline({"short_calls": ShortCalls.load(json.loads(json.dumps(saved)))})


HELPDESK = pipeline_of(PAIRS, TOOLS)
SHORT_FORMS = HELPDESK.transforms["short_calls"].short_forms
SHORT_PAIRS = [HELPDESK.training_pair(example) for example in from_pairs(PAIRS)]
NOTATION = learn_notation(SHORT_PAIRS, "tokens")


def prepared(question, context=None, pipeline=HELPDESK):
    return pipeline.prepare([Example(question, context=context)])[0]


def restored(question, short_form, pipeline=HELPDESK):
    form = prepared(question, pipeline=pipeline).restored(short_form)
    return form and json.loads(form)


@pytest.mark.parametrize("tools", [TOOLS, None])
def test_every_training_form_comes_back(tools):
    pipeline = pipeline_of(PAIRS, tools)
    for question, form in COMMANDS:
        assert restored(question, pipeline.training_pair(Example(question, json.dumps(form)))[1], pipeline) == form


def test_a_short_form_has_its_keys_in_order_and_points_at_what_was_typed():
    assert dict(SHORT_PAIRS)["Hold the line for half an hour with music"] == (
        'tool_hold key_minutes "half an hour" key_music value_true }'
    )


@given(st.text(min_size=1, max_size=20).map(clean_text).filter(lambda text: text and "\u2016" not in text))
def test_any_text_of_a_question_can_be_a_value(text):
    pipeline = pipeline_of([("say Hi there", call("say", text="Hi there")), ("say so", call("say", text="so"))])
    question, form = f"say {text}", json.dumps(call("say", text=text))
    _, short_form = pipeline.training_pair(Example(question, form))
    as_decoded = NOTATION.form(NOTATION.tokens(short_form, question), question)
    assert restored(question, as_decoded, pipeline) == json.loads(form)


@given(st.lists(st.text("_x2e.é f", max_size=6), min_size=2, max_size=2, unique=True))
def test_no_two_names_share_a_symbol(names):
    assert symbol("key", names[0]) != symbol("key", names[1])


def automaton_tokens(question):
    """Return the automaton of a question, and a function that spells its steps as a notation's tokens."""
    found = prepared(*question.split(" \u2016 "))
    words, automaton = NOTATION.words(found.text), found.text.constraint
    return found, lambda state: {
        words[token] if isinstance(token, int) else token: after for token, after in automaton.following(state).items()
    }


def test_the_automaton_admits_every_training_form():
    for question, short_form in SHORT_PAIRS:
        found, following = automaton_tokens(question)
        state = found.text.constraint.start
        for token in NOTATION.tokens(short_form, question):
            state = following(state)[token]
        assert END_OF_FORM in following(state)


@pytest.mark.parametrize("seed", range(3))
def test_whatever_the_automaton_admits_fits_the_tools(seed):
    random, tools = Random(seed), set()
    question = 'Send 500 "odd" buns (0 teas) to KM-907 for 3 hours at 5 pm on 2031-01-02 \u2016 user: Ann Lee, 7'
    found, following = automaton_tokens(question)
    for _ in range(150):
        state, tokens = found.text.constraint.start, []
        while END_OF_FORM not in (steps := following(state)):
            tokens.append(random.choice(sorted(steps)))
            state = steps[tokens[-1]]
        form = json.loads(found.restored(NOTATION.form(tokens, found.text)))
        if form:
            jsonschema.validate(form["arguments"], PARAMETERS[form["name"]])
            assert "\u2016" not in json.dumps(form, ensure_ascii=False)
            tools.add(form["name"])
    assert tools == PARAMETERS.keys()


@pytest.mark.parametrize(
    "short_form",
    [
        'tool_Hold key_minutes "5" }',
        "tool_hold }",
        'tool_hold key_minutes "500" }',
        'tool_hold key_minutes "6" }',
        'tool_hold key_minutes "5" key_minutes "5" }',
        'tool_hold key_minutes "5" other_reading }',
        'tool_hold key_minutes "5"',
        'tool_open_till key_till "east" }',
        'tool_track key_code "east" }',
        "no_call no_call",
        "",
    ],
)
def test_a_form_that_does_not_fit_is_rejected(short_form):
    assert restored("east 5 or 500", short_form) is None


@pytest.mark.parametrize(
    ("schema", "examples", "question", "typed", "value"),
    [
        ({"type": "integer"}, {"for 2": 2}, "for four", "four", 4),
        ({"type": "number"}, {"at 2": 2}, "at -1,200.5kg", "-1,200.5kg", -1200.5),
        ({"type": "integer"}, {"2 minutes": 120}, "an hour and a half", "an hour and a half", 5400),
        ({"type": "integer"}, {"2 minutes": 2}, "1 hour and 5 mins", "1 hour and 5 mins", 65),
        ({"type": "number", "description": "In hours"}, {}, "90 minutes", "90 minutes", 1.5),
        (TEXT, {"for two": "2"}, "for four", "four", "4"),
        (TEXT, {"at 6 am": "06:00"}, "at 5 pm", "5 pm", "17:00"),
        (TEXT, {"at 6 am": "06:00:00"}, "at 7", "7", "07:00:00"),
        (TEXT, {"at 8 pm": "20:00"}, "at 7:30", "7:30", "19:30"),
        (TEXT, {"at 6 am": "06:00"}, "tonight at 9", "9", "21:00"),
        (TEXT, {"at 6 am": "6 am"}, "at 5 pm", "5 pm", "5 pm"),
        ({**TEXT, "format": "date"}, {}, "on March 5, 2031", "March 5, 2031", "2031-03-05"),
        (TEXT, {"on 20 May": "20/05/2031"}, "on 2nd June", "2nd June", "02/06/2031"),
        (TEXT, {"on 05/06/2031": "2031-05-06"}, "on 01/02/2031", "01/02/2031", "2031-01-02"),
        (
            TEXT,
            {"1 May 2031 at noon": "2031-05-01T12:00:00Z"},
            "5 pm on 2 May 2031",
            "5 pm on 2 May 2031",
            "2031-05-02T17:00:00Z",
        ),
        (TEXT, {"in Ely": "Ely"}, "in buenos aires", "buenos aires", "Buenos Aires"),
        (TEXT, {"get eggs": "eggs"}, "Green tea, please", "Green tea", "green tea"),
        (TEXT, {"get eggs": "eggs"}, "get Earl Grey", "Earl Grey", "Earl Grey"),
        ({"enum": [f"gate_{number}" for number in range(99)]}, {}, "at Gate 41", "Gate 41", "gate_41"),
    ],
)
def test_a_span_is_read_as_the_schema_and_the_examples_write_it(schema, examples, question, typed, value):
    pairs = [(text, call("f", x=written)) for text, written in examples.items()]
    pipeline = pipeline_of([*pairs, ("bare", call("f"))], ToolSet([Tool("f", "", strict(x=schema))]))
    assert restored(question, f'tool_f key_x "{typed}" }}', pipeline) == call("f", x=value)


def test_recursive_combined_and_open_schemas_are_followed():
    node = {
        "anyOf": [strict("is", **{"is": TEXT}), strict("any", any={"type": "array", "items": {"$ref": "#/$defs/node"}})]
    }
    schema = {
        "allOf": [{"properties": {"where": {"$ref": "#/$defs/node"}}}, {"required": ["tags"]}],
        "$defs": {"node": node},
    }
    form = call("f", where={"any": [{"is": "red"}, {"any": [{"is": "blue"}]}]}, tags={"size": 4, "new": None})
    pipeline = pipeline_of([("red or blue in size 4", form)], ToolSet([Tool("f", "", schema)]))
    _, short_form = pipeline.training_pair(Example("red or blue in size 4", json.dumps(form)))
    assert restored("red or blue in size 4", short_form, pipeline) == form


@pytest.mark.parametrize(
    ("form", "no_call"),
    [([{"tool": "f", "args": {"x": "Ely"}}], None), ({"intent": "go", "to": ["Ely"]}, "rejected")],
)
def test_predictions_are_spelt_as_the_training_forms_are(form, no_call):
    pipeline = pipeline_of([("go to Ely", form), *([] if no_call else [("hi", None)])])
    _, short_form = pipeline.training_pair(Example("go to Ely", json.dumps(form)))
    assert restored("go to Ely", short_form, pipeline) == form
    assert prepared("hi", pipeline=pipeline).restored("no_call") == (None if no_call else "null")


def test_tools_are_learned_from_the_forms():
    tools = inferred_tools(PAIRS)
    assert tools.by_name.keys() == PARAMETERS.keys()
    assert tools.by_name["open_till"].parameters == strict("till", till={"type": "string", "enum": ["north", "south"]})
    assert tools.by_name["call_back"].parameters == strict("at who", at=TEXT, who=TEXT)  # though these values recur
    assert tools.by_name["hold"].parameters == strict("minutes", minutes={"type": "number"}, music={"type": "boolean"})
    assert not any(tools.problem_with(form) for _, form in PAIRS)


@pytest.mark.parametrize(
    ("question", "short_form", "omitted"),
    [
        ("Don't open the north till", "tool_open_till key_till is_north }", [("Don't", "negation")]),
        ("Open any till but never the north one", "tool_open_till key_till is_north }", [("never", "negation")]),
        ("Don't open the north till", "no_call", []),
        ("Don't forget: open the north till", "tool_open_till key_till is_north }", []),
        ("Open the north till at 5 pm", "tool_open_till key_till is_north }", [("5 pm", "value")]),
        ("Open the south till", "tool_open_till key_till is_north }", [("south", "value")]),
        (
            "Open the north till and ring Bo at noon",
            'tool_call_back key_who "Bo" key_at "noon" }',
            [("north", "value")],
        ),
        ('Ring Al "Bo" at noon', r'tool_call_back key_who "Al \"Bo" key_at "noon" }', [('Al "Bo', "value")]),
        ("Ring No Doubt at noon", 'tool_call_back key_who "No Doubt" key_at "noon" }', []),
    ],
)
def test_a_call_must_account_for_negations_and_values(question, short_form, omitted):
    found = prepared(question).omissions(short_form, ())
    assert [(omission.text, omission.kind) for omission in found if omission.kind != "unknown word"] == omitted


def test_a_number_out_of_its_range_is_doubted_as_a_text():
    tools = ToolSet([Tool("dim", "", strict(level={"type": "integer", "maximum": 100}, scene=TEXT))])
    pipeline = pipeline_of([("dim to 5", call("dim", level=5))], tools)
    for number, omitted in (("250", ["250"]), ("25", [])):
        found = prepared(f"dim to {number}", pipeline=pipeline).omissions(f'tool_dim key_scene "{number}" }}', ())
        assert [omission.text for omission in found] == omitted


def test_made_pairs_fit_the_tools_and_cover_what_the_examples_lack():
    examples = [pair for pair in SHORT_PAIRS if "tool_hold" not in pair[1]]
    training = TrainingConfig(synthetic_pairs=500)
    pairs = augmented(examples, "tokens", training, 1, short_forms=SHORT_FORMS)
    assert pairs == augmented(examples, "tokens", training, 1, short_forms=SHORT_FORMS)
    assert set(examples) < set(pairs) and len(set(pairs)) > 300
    for text, short_form in pairs:
        assert TOOLS.problem_with(SHORT_FORMS.envelope.form(SHORT_FORMS.read(short_form, Wording(text))[0])) is None
    tokens = {token for _, short_form in pairs for token in short_form.split()}
    assert {"tool_hold", symbol("is", "drive-in"), "is_extra_large"} <= tokens
    declined = [text.lower() for text, short_form in pairs if short_form == "no_call"]
    assert any(re.search("(don't|not|never) ring", text) for text in declined)
    assert not any("where is my parcel" in text for text in declined)  # a general line, but these tools may fit it


_WORDS = [
    "Set",
    "it",
    "to",
    "the",
    "Big",
    "cat",
    "and",
    "5",
    "2.5",
    "-3",
    "5 pm",
    "an hour",
    "3 May 2031",
    "東",
    ",",
    '"',
    "don't",
]
_LEAVES = st.sampled_from(
    [None, True, 5, 2.5, -3, 60, "", "cat", "Big cat", "17:00", "2031-05-03", "東", "5", '"', "a b"]
)
_NESTS = st.recursive(
    _LEAVES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "", "é k"]), inner),
    max_leaves=4,
)
_CALLS = st.builds(lambda name, a, b: call(name, to=a, minutes=b), st.sampled_from(["f", "g.h", "東"]), _NESTS, _LEAVES)
_QUESTIONS = st.lists(st.sampled_from(_WORDS), min_size=1, max_size=8).map(" ".join)


@settings(max_examples=40)
@given(
    st.sampled_from([_CALLS | st.lists(_CALLS, max_size=2), _NESTS]).flatmap(
        lambda forms: st.lists(st.tuples(_QUESTIONS, forms), min_size=1, max_size=6)
    )
)
def test_any_examples_come_back_and_can_be_varied(examples):
    pairs = [(question, json.dumps(form)) for question, form in examples]
    pipeline = pipeline_of(pairs)
    short_pairs = [pipeline.training_pair(example) for example in from_pairs(pairs)]
    for (question, form), (_, short_form) in zip(pairs, short_pairs, strict=True):
        assert is_same_tree(form, prepared(question, pipeline=pipeline).restored(short_form), "json")
    short_forms = pipeline.transforms["short_calls"].short_forms
    made = augmented(short_pairs, "tokens", TrainingConfig(synthetic_pairs=30), 0, short_forms=short_forms)
    assert all(text and short_forms.read(short_form, Wording(text)) for text, short_form in made)
