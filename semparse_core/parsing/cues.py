"""Learns from the training examples what each word calls for in a form.

A word calls for symbols, as "average" does for `AVG`. A word before a value also calls for what the value is used
with, as "from" may for the column `origin`, and "at most" does for `<=`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from semparse_core.data.association import associations
from semparse_core.data.english import FILLERS, NEGATION, PHRASE
from semparse_core.data.words import plain_words, without_context
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.kinds import QUANTITIES, YEARLIKE

NOT = "not"  # stands for every negation

_LEAST_ALIGNED = 0.03  # the share of a word's uses that a symbol must be aligned with
_LEAST_LIFT = 1.5  # how much likelier the symbol must be with the word than without it
_LEAST_COVERAGE = 0.95  # the share of a word's examples that must have one of its symbols
_ENOUGH_COVERAGE = 0.98  # past which a less telling symbol is not added
_USES_FOR_FULL_WEIGHT = 5
_MARKER = re.compile(r"(?P<kind>[a-z_]+)\d+")


@dataclass(frozen=True)
class Cue:
    """The symbols of which nearly every training form has one, where its question has some word."""

    symbols: list[str]
    weight: float  # from 0 to 1, growing with the number of examples that show it


@dataclass(frozen=True)
class WordCues:
    """The cues that training shows."""

    language: str  # of the forms as the model writes them
    of_word: dict[str, Cue]  # by the words that `cue_words` gives
    of_role: dict[str, Cue]  # by the wordings that `roles` gives

    @classmethod
    def learn(cls, examples: Sequence[tuple[str, str]], language: str) -> "WordCues":
        examples = [(without_context(question), form) for question, form in examples]
        pairs = [(symbols_of(form, language), cue_words(question)) for question, form in examples]
        uses = defaultdict[str, Counter[str]](Counter)
        for question, form in examples:
            for wording, _, symbol in roles(question, form, language):
                uses[wording][symbol] += 1
        of_role = {
            wording: Cue([symbol], _weight(count))
            for wording, counts in sorted(uses.items())
            for symbol, count in counts.items()
            if count >= _ENOUGH_COVERAGE * counts.total()
        }
        return cls(language, _word_cues(pairs), of_role)


def cue_words(question: str) -> list[str]:
    """Return the words of a question as cues are kept.

    A phrase is one word, such as "at_most". Every negation is "not", and joins the next word, as in "not_active".
    """
    words, is_negated = [], False
    for word in _words(question):
        if word == NOT or word in FILLERS:
            words.append(word)
            is_negated |= word == NOT
        else:
            words.append(f"{NOT}_{word}" if is_negated else word)
            is_negated = False
    return words


def symbols_of(form: str, language: str) -> list[str]:
    """Return a form's tokens without their letter case and their quotes, and without punctuation."""
    tokens = (token.casefold().strip("'\"`%") for token in LANGUAGES[language].tokens(form))
    return [token for token in tokens if token not in ("(", ")", ",", ".", "")]


def roles(question: str, form: str, language: str) -> Iterator[tuple[str, str, str]]:
    """Yield what leads up to each marker: its wording with its kind, the wording alone, and the form's symbol.

    The symbol is a number's operator, or a text's column. A negation changes operators, so then those are left out.
    """
    words, tokens = [word for word in _words(question) if word != YEARLIKE], symbols_of(form, language)
    for place, word in enumerate(words):
        marker = _MARKER.fullmatch(word)
        if not marker or not place or word not in tokens or _MARKER.fullmatch(words[place - 1]):
            continue
        wording = " ".join(words[max(0, place - 1 - (words[place - 1] == "than")) : place])
        before = tokens[: tokens.index(word)]
        if marker["kind"] not in QUANTITIES:
            names = (token for token in before if token[0].isalpha() and token not in ("in", "not"))
            before = [name for name in names if name not in words or not _MARKER.fullmatch(name)]
        elif NOT in words:
            continue
        if before:
            yield f"{wording} {marker['kind']}", wording, before[-1]


def _word_cues(pairs: Sequence[tuple[list[str], list[str]]]) -> dict[str, Cue]:
    """Align the symbols of the examples with their words, and keep the words that reliably call for some."""
    forms_with_symbol = Counter(symbol for symbols, _ in pairs for symbol in set(symbols))
    symbol_uses = Counter(symbol for symbols, _ in pairs for symbol in symbols)
    forms_of_word, aligned = defaultdict(list), defaultdict(list)
    for symbols, words in pairs:
        for word in set(words):
            forms_of_word[word].append(set(symbols))
    for symbol, shares in associations(pairs).items():
        if (marker := _MARKER.match(symbol)) and marker[0] in forms_of_word:
            continue  # the question's own marker calls for it
        for word, share in shares.items():
            if share * symbol_uses[symbol] >= _LEAST_ALIGNED * len(forms_of_word[word]):
                aligned[word].append(symbol)

    cues = {}
    for word, forms in sorted(forms_of_word.items()):
        precision = {}  # of each symbol that is likelier with the word: the share of its forms that have the word
        for symbol in aligned[word]:
            together = sum(symbol in form for form in forms)
            rate_apart = (forms_with_symbol[symbol] - together) / max(1, len(pairs) - len(forms))
            if together / len(forms) >= _LEAST_LIFT * rate_apart:
                precision[symbol] = together / forms_with_symbol[symbol]
        symbols, covered = _covering(sorted(precision, key=lambda symbol: (-precision[symbol], symbol)), forms)
        if word == NOT or covered >= _LEAST_COVERAGE * len(forms):
            cues[word] = Cue(symbols, _weight(covered))
        elif PHRASE.fullmatch(word.replace("_", " ")):  # it calls for nothing, but it is known
            cues[word] = Cue([], 0.0)
    return cues


def _covering(symbols: Sequence[str], forms: Sequence[set[str]]) -> tuple[list[str], int]:
    """Take symbols in turn until nearly every form has one. Return them, and the number of forms that have one."""
    taken, uncovered = [], list(forms)
    for symbol in symbols:
        if len(uncovered) <= (1 - _ENOUGH_COVERAGE) * len(forms):
            break
        taken.append(symbol)
        uncovered = [form for form in uncovered if symbol not in form]
    return taken, len(forms) - len(uncovered)


def _weight(examples: int) -> float:
    return min(1.0, examples / _USES_FOR_FULL_WEIGHT)


def _words(question: str) -> list[str]:
    joined = PHRASE.sub(lambda phrase: phrase[0].replace(" ", "_"), question)
    return plain_words(NEGATION.sub(f" {NOT} ", joined))
