"""Finds the parts of a question that a form does not account for.

A network passes over whatever it does not understand, and its score does not show that. So each form is checked
against the question's values, its negations, its unknown words, and the cues of its other words.
"""

from collections import Counter
from collections.abc import Sequence

from semparse_core.base.candidate import Omission, Reading
from semparse_core.data.english import FILLERS, NEGATION, PHRASE, name_words, uninflected
from semparse_core.data.words import plain_words
from semparse_core.parsing.cues import NOT, WordCues, cue_words, roles, symbols_of
from semparse_core.sql.kinds import YEARLIKE
from semparse_core.transforms.contract import Question
from semparse_core.transforms.known_words import WORD, KnownWords


def omissions(question: Question, model_form: str, readings: Sequence[Reading], cues: WordCues) -> list[Omission]:
    """Return the values and words of a prepared question that one of the model's forms omits or misuses."""
    symbols = Counter(symbols_of(model_form, cues.language))
    # A word is accounted for if the form spells it out, in a name or in a value that was read from it.
    spelt_out = {word for symbol in symbols for word in [*plain_words(symbol), *name_words(symbol)]}
    spelt_out |= {word for reading in readings if reading.taken_for != WORD for word in plain_words(reading.typed)}
    stems = set(map(uninflected, spelt_out))

    omitted = [Omission(reading.typed, "value") for reading in readings if not reading.is_used]
    omitted += [Omission(word, "unknown word") for word in _unknown(question, cues) if uninflected(word) not in stems]
    negating = cues.of_word[NOT].symbols if NOT in cues.of_word else []
    expressed = sum(symbols[symbol] for symbol in negating)
    omitted += [Omission(typed, "negation") for typed in NEGATION.findall(question.text)[expressed:]]
    passed_over = {*FILLERS, NOT, YEARLIKE, *(question.markers or ())}
    for word in dict.fromkeys(cue_words(question.text)):
        cue = cues.of_word.get(word)
        if word.removeprefix(f"{NOT}_") in passed_over or uninflected(word) in stems:
            continue
        if cue and cue.weight and symbols.keys().isdisjoint(cue.symbols):
            omitted.append(Omission(word.replace("_", " "), "known word", cue.weight))
    for role, wording, symbol in roles(question.text, model_form, cues.language):
        if (cue := cues.of_role.get(role)) and symbol not in cue.symbols:
            omitted.append(Omission(wording.replace("_", " "), "known word", cue.weight))
    return list({omission.typed: omission for omission in omitted}.values())


def _unknown(question: Question, cues: WordCues) -> list[str]:
    """Return the words and phrases that training never had, apart from markers and those that ask for nothing."""
    phrases = [phrase.lower().replace(" ", "_") for phrase in PHRASE.findall(question.text)]
    text = NEGATION.sub(" ", PHRASE.sub(" ", question.text))
    known = (question.known_words or KnownWords()).words
    unknown = [word for word in plain_words(text) if word not in known and word not in (question.markers or ())]
    unknown += [phrase for phrase in phrases if phrase not in cues.of_word]
    return [word.replace("_", " ") for word in unknown if word not in FILLERS]
