"""Finds the parts of a question that a form does not account for.

A network passes over whatever it does not understand, and its score does not show that. So each form is checked
against the question's values, its negations, its unknown words, and the cues of its other words.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from semparse_core.base.candidate import Omission, Reading
from semparse_core.data.english import FILLERS, FUNCTION_WORDS, NEGATION, PHRASE, base_forms, name_words
from semparse_core.data.words import plain_words
from semparse_core.parsing.cues import NOT, Cue, WordCues, cue_words, roles, symbols_of
from semparse_core.sql.kinds import YEARLIKE
from semparse_core.transforms.contract import Question
from semparse_core.transforms.known_words import WORD, KnownWords

_BOUNDS = frozenset(["<", "<=", ">", ">="])
# These hold a query together. None of them expresses a negation, or the English word that it is spelt like.
_STRUCTURE = frozenset(
    ["select", "from", "join", "where", "and", "or", "group", "order", "having", "limit", "like", "="]
)


def omissions(question: Question, model_form: str, readings: Sequence[Reading], cues: WordCues) -> list[Omission]:
    """Return what one of the model's forms omits or misuses of a prepared question, and what it adds unasked."""
    symbols, words = Counter(symbols_of(model_form, cues.language)), cue_words(question.text)
    # A word is accounted for if the form spells it out, in a name or in a value that was read from it.
    spelt_out = _base_forms(
        [*symbols.keys() - _STRUCTURE, *(reading.typed for reading in readings if reading.taken_for != WORD)]
    )
    passed_over = {*FILLERS, NOT, YEARLIKE, *(question.markers or ())}

    found = [Omission(reading.typed, "value") for reading in readings if not reading.is_used]
    found += [
        Omission(word, "unknown word") for word in _unknown(question, cues) if spelt_out.isdisjoint(base_forms(word))
    ]
    negating = cues.of_word[NOT].expected if NOT in cues.of_word else []
    expressed = sum(symbols[symbol] for symbol in negating if symbol not in _STRUCTURE)
    found += [Omission(typed, "negation") for typed in NEGATION.findall(question.text)[expressed:]]
    for word in words:
        cue = cues.of_word.get(word)
        is_accounted_for = word.removeprefix(f"{NOT}_") in passed_over or not spelt_out.isdisjoint(base_forms(word))
        if cue and cue.weight and not is_accounted_for and symbols.keys().isdisjoint(cue.expected):
            found.append(Omission(word.replace("_", " "), "known word"))  # a rare word is no safer to pass over
    found += _misused(question, model_form, cues)
    found += _unasked(symbols, words, readings, cues)
    if FUNCTION_WORDS.issuperset(words):  # it asks for nothing
        found.append(Omission(question.text, "unknown word"))
    return list({omission.text: omission for omission in found}.values())


def _misused(question: Question, model_form: str, cues: WordCues) -> Iterator[Omission]:
    """Yield the words before each value that the form gives another column or operator than they call for.

    A quantity is not taken for a bound after words that training never has before one.
    """
    for role in roles(question.text, model_form, cues.language):
        cue = cues.of_role.get(role.key, Cue([], 1.0) if role.symbol in _BOUNDS else None)
        if cue and role.symbol not in cue.expected and (role.kind or _BOUNDS & {role.symbol, *cue.expected}):
            yield Omission(role.wording.replace("_", " "), "known word", cue.weight)


def _unasked(
    symbols: Counter[str], words: Sequence[str], readings: Sequence[Reading], cues: WordCues
) -> Iterator[Omission]:
    """Yield each symbol that none of the question's words asks for. A value asks for its column."""
    typed = _base_forms([*words, *(reading.taken_for for reading in readings)])
    for symbol, uses in symbols.items():
        cue = cues.of_symbol.get(symbol)
        if cue is None or (not typed.isdisjoint(_base_forms([symbol])) and symbol != NOT):
            continue
        # One negation covers several conditions only if they are joined.
        is_over_negated = cue.expected == [NOT] and uses > words.count(NOT) and {"or", "nor", "and"}.isdisjoint(words)
        if is_over_negated or {*words, *typed}.isdisjoint(cue.expected):
            yield Omission(symbol, "unasked symbol", cue.weight)


def _base_forms(texts: Iterable[str]) -> set[str]:
    words = {word for text in texts for word in (*plain_words(text), *name_words(text))}
    return {base for word in words for base in base_forms(word)}


def _unknown(question: Question, cues: WordCues) -> list[str]:
    """Return the words and phrases that training never had, apart from markers and those that ask for nothing."""
    phrases = [phrase.lower().replace(" ", "_") for phrase in PHRASE.findall(question.text)]
    text = NEGATION.sub(" ", PHRASE.sub(" ", question.text))
    known = (question.known_words or KnownWords()).words
    unknown = [word for word in plain_words(text) if word not in known and word not in (question.markers or ())]
    unknown += [phrase for phrase in phrases if phrase not in cues.of_word]
    return [word.replace("_", " ") for word in unknown if word not in FILLERS and word != YEARLIKE]
