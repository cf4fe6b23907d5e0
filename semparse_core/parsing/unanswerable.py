"""Makes questions that a parser cannot answer, for its calibration to learn from.

Every dev question has an answer, so dev alone teaches that a word which the form ignores does no harm. Each made
question is a held-out example with a change that its gold form does not follow. For tool calls they are lines
that no tool fits, from which the rerankers' weights learn too.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from semparse_core.augment.commands.augmenter import held_out_declines
from semparse_core.data.english import AUXILIARIES, FUNCTION_WORDS, NEGATION, PREPOSITIONS, dictionary_words
from semparse_core.data.examples import Example
from semparse_core.data.words import CONTEXT_MARK
from semparse_core.evaluation.matching import is_same_tree
from semparse_core.evaluation.metrics import Prediction
from semparse_core.logic.answer import Database
from semparse_core.parsing.parser import SemanticParser
from semparse_core.transforms.tool_calls import ShortCalls, short_calls_of

_MADE_FOR_EACH_EXAMPLE = 0.4
_DECLINED_FOR_EACH_EXAMPLE = 0.25
_FOREIGN_RANKS = slice(500, 3000)  # of the dictionary's words by frequency. Commoner ones are mostly function words


def predict_unanswerable(
    parser: SemanticParser, held_out: Sequence[Example], database: Database | None
) -> list[Prediction]:
    """Parse changed copies of some examples, and return the predictions that are sure to be wrong.

    Nothing fits a word from outside the domain. A parser may follow an added negation or condition, so there it is
    wrong only if it still gives the example's own form.
    """
    if calls := short_calls_of(parser.pipeline):
        return _predict_declined(parser, calls, held_out)
    if parser.cues is None or len(held_out) < 2:
        return []
    changes = _Changes(held_out, parser.pipeline.known_words.words)
    count = round(_MADE_FOR_EACH_EXAMPLE * len(held_out) / 2)
    foreign = changes.made(count, [changes.with_foreign_word, changes.with_word_replaced])
    narrowed = changes.made(count, [changes.negated, changes.with_another_condition])
    ignored = [
        prediction
        for prediction in parser.predict(narrowed, database)
        if is_same_tree(prediction.gold, prediction.form, prediction.language)
    ]
    return [*parser.predict(foreign, database), *ignored]


def _predict_declined(parser: SemanticParser, calls: ShortCalls, held_out: Sequence[Example]) -> list[Prediction]:
    """Parse lines that no tool fits. Here one form is right, which is no call."""
    if not calls.short_forms.tools.has_calls:
        return []
    pairs = list(map(parser.pipeline.training_pair, held_out))
    known_words = {word for words in calls.accounting.words.values() for word in words if len(word) > 2}
    lines = held_out_declines(calls.short_forms, pairs, known_words, round(_DECLINED_FOR_EACH_EXAMPLE * len(held_out)))
    no_call = calls.short_forms.envelope.no_call
    parts = (line.partition(f" {CONTEXT_MARK}") for line in lines)
    return parser.predict(
        [Example(question, no_call, context.strip() if mark else None) for question, mark, context in parts]
    )


class _Changes:
    """Seeded changes to the words of a question. Each returns None where it does not apply."""

    def __init__(self, examples: Sequence[Example], known_words: frozenset[str]) -> None:
        self._examples = examples
        self._random = Random(0)
        common = dictionary_words(_FOREIGN_RANKS.stop)[_FOREIGN_RANKS]
        self._foreign = [word for word in common if word.isalpha() and word not in known_words | FUNCTION_WORDS]

    def made(self, count: int, changes: Sequence[Callable[[list[str], str], list[str] | None]]) -> list[Example]:
        """Return up to `count` examples, changed in each of these ways in turn."""
        made = []
        for number, example in enumerate(self._random.sample(self._examples, count)):
            text = example.question.rstrip("?.! ")
            if text and (words := changes[number % len(changes)](text.split(), example.form)):
                made.append(replace(example, question=" ".join(words) + example.question[len(text) :]))
        return made

    def with_foreign_word(self, words: list[str], form: str) -> list[str]:
        place = self._random.randint(0, len(words))
        return [*words[:place], self._random.choice(self._foreign), *words[place:]]

    def with_word_replaced(self, words: list[str], form: str) -> list[str] | None:
        places = [place for place, word in enumerate(words) if word.lower() not in FUNCTION_WORDS and word.islower()]
        if not places:
            return None
        place = self._random.choice(places)
        return [*words[:place], self._random.choice(self._foreign), *words[place + 1 :]]

    def negated(self, words: list[str], form: str) -> list[str] | None:
        """Put "not" before the last preposition, or else after an auxiliary verb."""
        places = [place + 1 for place, word in enumerate(words) if word.lower() in AUXILIARIES]
        places += [place for place, word in enumerate(words) if word.lower() in PREPOSITIONS - {"of"}]
        if not places or NEGATION.search(" ".join(words)):
            return None
        return [*words[: places[-1]], "not", *words[places[-1] :]]

    def with_another_condition(self, words: list[str], form: str) -> list[str] | None:
        """Add the last phrase of another example, if that has a value which this one lacks."""
        other = self._random.choice(self._examples)
        other_words = other.question.rstrip("?.! ").split()
        starts = [place for place, word in enumerate(other_words) if word.lower() in PREPOSITIONS]
        phrase = other_words[starts[-1] :] if starts else []
        is_in_form_alone = (
            word.lower() in other.form.lower() and word.lower() not in form.lower()
            for word in phrase
            if word.lower() not in FUNCTION_WORDS
        )
        return [*words, *phrase] if any(is_in_form_alone) else None
