"""Finds the words of a question that a form does not account for: negations, unknown words and known ones.

A network passes over whatever it does not understand, and its score does not show that. So training also counts which
symbols each word calls for, such as `AVG` for "average", and a form that has none of them has omitted the word.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from semparse_core.base.candidate import Omission, Reading
from semparse_core.data.association import associations
from semparse_core.data.words import plain_words, without_context
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.english import FILLERS, NEGATION, name_words, uninflected
from semparse_core.transforms.contract import Question
from semparse_core.transforms.known_words import WORD, KnownWords

_NOT = "not"  # stands for every negation
_LEAST_ALIGNED = 0.03  # the share of a word's uses that a symbol must be aligned with
_LEAST_LIFT = 1.5  # how much likelier the symbol must be with the word than without it
_LEAST_COVERAGE = 0.95  # the share of a word's examples that must have one of its symbols
_USES_FOR_FULL_WEIGHT = 10
_MARKER_NUMBER = re.compile(r"(?<=[a-z])\d+(?:_next)?$")


@dataclass(frozen=True)
class Cue:
    """The symbols that a word calls for. Nearly every training form of a question with that word has one of them."""

    symbols: list[str]
    weight: float  # from 0 to 1, growing with the number of examples that show it


@dataclass(frozen=True)
class WordCues:
    """The cue of each word that has one."""

    language: str = "sql"  # of the forms as the model writes them
    of_word: dict[str, Cue] = field(default_factory=dict)

    @classmethod
    def learn(cls, examples: Sequence[tuple[str, str]], language: str) -> "WordCues":
        """Align the words of the examples with their symbols, and keep the words that reliably call for some."""
        pairs = [(_symbols(form, language), _words(without_context(question))) for question, form in examples]
        forms_with_symbol = Counter(symbol for symbols, _ in pairs for symbol in set(symbols))
        symbol_uses = Counter(symbol for symbols, _ in pairs for symbol in symbols)
        forms_of_word = defaultdict(list)
        for symbols, words in pairs:
            for word in set(words):
                forms_of_word[word].append(set(symbols))
        aligned = defaultdict(list)
        for symbol, shares in associations(pairs).items():
            for word, share in shares.items():
                if share * symbol_uses[symbol] >= _LEAST_ALIGNED * len(forms_of_word[word]):
                    aligned[word].append(symbol)

        def goes_with(symbol: str, forms: list[set[str]]) -> bool:
            together = sum(symbol in form for form in forms)
            rate_apart = (forms_with_symbol[symbol] - together) / max(1, len(pairs) - len(forms))
            return together / len(forms) >= _LEAST_LIFT * rate_apart

        cues = {}
        for word, symbols in sorted(aligned.items()):
            forms = forms_of_word[word]
            telling = sorted(symbol for symbol in symbols if goes_with(symbol, forms))
            covered = sum(not form.isdisjoint(telling) for form in forms)
            if word == _NOT or (word not in FILLERS and covered >= _LEAST_COVERAGE * len(forms)):
                cues[word] = Cue(telling, min(1.0, covered / _USES_FOR_FULL_WEIGHT))
        return cls(language, cues)


def omitted_words(question: Question, model_form: str, readings: Sequence[Reading], cues: WordCues) -> list[Omission]:
    """Return the negations and other words of a prepared question that one of the model's forms omits."""
    symbols = Counter(_symbols(model_form, cues.language))
    text, omitted = question.text, []
    if cues.of_word:
        negating = cues.of_word[_NOT].symbols if _NOT in cues.of_word else []
        expressed = sum(symbols[symbol] for symbol in negating)
        omitted = [Omission(typed, "negation") for typed in NEGATION.findall(text)[expressed:]]
        text = NEGATION.sub(" ", text)

    # A word is accounted for if the form spells it out, in a name or in a value that was read from it.
    spelt_out = {word for symbol in symbols for word in [*plain_words(symbol), *name_words(symbol)]}
    spelt_out |= {word for reading in readings if reading.taken_for != WORD for word in plain_words(reading.typed)}
    stems = set(map(uninflected, spelt_out))
    known_words = (question.known_words or KnownWords()).words
    for word in dict.fromkeys(plain_words(text)):
        if word in FILLERS or word in (question.markers or ()) or uninflected(word) in stems:
            continue
        if word not in known_words:
            omitted.append(Omission(word, "unknown word"))
        elif (cue := cues.of_word.get(word)) and symbols.keys().isdisjoint(cue.symbols):
            omitted.append(Omission(word, "known word", cue.weight))
    return omitted


def _words(question: str) -> list[str]:
    return [_MARKER_NUMBER.sub("", word) for word in plain_words(NEGATION.sub(f" {_NOT} ", question))]


def _symbols(form: str, language: str) -> list[str]:
    """Return a form's tokens without their case, quotes or the numbers of markers."""
    tokens = (token.casefold().strip("'\"`%") for token in LANGUAGES[language].tokens(form))
    return [_MARKER_NUMBER.sub("", token) for token in tokens if token not in ("(", ")", ",", ".", "")]
