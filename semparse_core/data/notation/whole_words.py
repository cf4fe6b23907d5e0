"""The notation of lambda calculus: a form's tokens as they stand, and copying of whole words."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass

from semparse_core.data.words import question_words
from semparse_core.logic.grammar import Grammar
from semparse_core.logic.languages import LAMBDA, LANGUAGES
from semparse_core.logic.spelling import Spelling
from semparse_core.logic.tokens import form_tokens
from semparse_core.logic.tree import Tree

_CASES: dict[str, Callable[[str], str]] = {
    "typed": str,
    "lower": str.lower,
    "upper": str.upper,
    "title": str.capitalize,
}


@dataclass(frozen=True)
class WordNotation:
    copy_case: str  # the letter case in which a word is copied
    spelling: Spelling

    @classmethod
    def learn(cls, examples: Sequence[tuple[str, str]]) -> "WordNotation":
        copies: Counter[str] = Counter(dict.fromkeys(_CASES, 0))
        for question, form in examples:
            words, tokens = question_words(question), set(form_tokens(form))
            for name, case in _CASES.items():
                copies[name] += len(tokens.intersection(map(case, words)))
        # On a tie the text was all lower case, so a capital in a later question is the typist's alone.
        case_name = "lower" if copies["lower"] == max(copies.values()) else copies.most_common(1)[0][0]
        return cls(case_name, Spelling.learn((form for _, form in examples), LANGUAGES[LAMBDA]))

    def words(self, question: str) -> list[str]:
        return question_words(question)

    def copied(self, word: str, known_tokens: Container[str]) -> str:
        """Return the token that copying the word writes."""
        return _CASES[self.copy_case](word)

    def tokens(self, form: str, question: str) -> list[str]:
        return form_tokens(form)

    def form(self, tokens: Sequence[str], question: str) -> str:
        return self.spelling.write(tokens, LANGUAGES[LAMBDA])

    def grammar(self, forms: Sequence[tuple[Tree, ...]]) -> Grammar:
        return Grammar.learn(forms)

    def is_well_formed(self, form: str) -> bool:
        return True  # whatever keeps to the grammar is
