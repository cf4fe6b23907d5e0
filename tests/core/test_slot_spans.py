import random

import pytest

from semparse_core.transforms.contract import Question, TrainingData
from semparse_core.transforms.slot_spans import SlotSpans

AS_TYPED = SlotSpans(lower_case=False, spaces_punctuation=False)


def asked(text):
    return Question(text, None, None)


def random_example(generator):
    """Return a question of a few words, which often repeat, and a form that has them all."""

    def words():
        return [generator.choice(["call", "me", "Bo", "at", "9"]) for _ in range(generator.randint(1, 2))]

    def intent(depth):
        tokens = ["[IN:DO", *words()]
        for _ in range(generator.randint(0, 3)):
            inside = intent(depth + 1) if depth < 2 and generator.random() < 0.2 else words()
            tokens += ["[SL:IT", *inside, "]", *(words() if generator.random() < 0.5 else [])]
        return [*tokens, "]"]

    tokens = intent(0)
    return " ".join(token for token in tokens if token[0] not in "[]"), " ".join(tokens)


def test_any_form_comes_back_from_what_the_model_learns():
    generator = random.Random(0)
    for question, form in (random_example(generator) for _ in range(500)):
        assert AS_TYPED.restore_form(AS_TYPED.rewrite_form(form, asked(question)), asked(question)) == form


def test_the_model_learns_only_the_slots_and_a_word_that_tells_two_places_apart():
    question = asked("tell me to wake me early")
    form = "[IN:WAKE tell me to wake [SL:WHO me ] [SL:WHEN early ] ]"
    assert AS_TYPED.rewrite_form(form, question) == "[IN:WAKE wake [SL:WHO me ] [SL:WHEN early ] ]"


def test_a_slot_is_spelt_as_it_was_typed_and_brackets_stay_out_of_the_form():
    restored = AS_TYPED.restore_form("[IN:CALL [SL:WHO o ' hare ] ]", asked("Call O'Hare [work]!"))
    assert restored == "[IN:CALL Call [SL:WHO O'Hare ] work ! ]"


@pytest.mark.parametrize(
    "form",
    ["[IN:CALL [SL:WHO Al ] ]", "[IN:CALL [SL:WHEN now ] [SL:WHO Bo ] ]", "[IN:CALL [SL:WHO ] ]", "[IN:CALL", ""],
)
def test_a_form_whose_slots_are_not_the_questions_spans_is_rejected(form):
    assert AS_TYPED.restore_form(form, asked("call Bo now")) is None


@pytest.mark.parametrize(
    ("form", "fitted"),
    [
        ("[IN:WAKE Wake me [SL:WHEN at 9:30 ] ]", AS_TYPED),
        ("[IN:WAKE wake me [SL:WHEN at 9 : 30 ] ]", SlotSpans(lower_case=True, spaces_punctuation=True)),
        ("[IN:WAKE [SL:WHEN at 9:30 ] ]", None),
        ("[IN:WAKE Wake me [SL:WHEN 0930 ] ]", None),
    ],
)
def test_it_learns_how_the_forms_spell_their_questions(form, fitted):
    assert SlotSpans.fit(TrainingData([("Wake me at 9:30", form)], "top")) == fitted
