"""The notation of languages with literals. A literal is written piece by piece, so that a value can be copied."""

import re
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress, takewhile

from semparse_core.data.english import singular
from semparse_core.data.notation.literal_text import MARK, QuestionSpans, escaped, piece_token, unescaped
from semparse_core.data.words import is_spaced_word, pieces
from semparse_core.logic.grammar import Grammar
from semparse_core.logic.languages import LANGUAGES, Language
from semparse_core.logic.spelling import Spelling
from semparse_core.logic.tree import Tree, read_tree, subtrees, tree_tokens

OPEN, CLOSE = f"{MARK}open", f"{MARK}close"  # the first is followed by the quote, if there is one
_AS_KNOWN = "known"  # as typed, unless training has the word in lower case
_FEWEST_INFLECTED = 3
_CASES: dict[str, Callable[[str], str]] = {
    "typed": str,
    "lower": str.lower,
    "upper": str.upper,
    "title": lambda word: word.capitalize() if word.islower() else word,
}


@dataclass(frozen=True)
class SpanNotation:
    """Writes a literal as a mark that opens it, the pieces of its text, and a mark that closes it."""

    language: str
    as_trees: bool
    copy_case: str
    backslash: bool  # whether a backslash escapes a quote inside a literal; otherwise the quote is doubled
    spelling: Spelling
    copies_inflections: bool = False  # whether copying "olive" writes OLIVES, if training has only that

    @classmethod
    def learn(cls, examples: Sequence[tuple[str, str]], name: str, as_trees: bool) -> "SpanNotation":
        language, forms = LANGUAGES[name], [form for _, form in examples]
        literals = [found for form in forms for token in language.tokens(form) if (found := language.literal(token))]
        backslashed = sum(text.count("\\" + quote) for quote, text in literals if quote)
        doubled = sum(text.count(2 * quote) for quote, text in literals if quote)
        backslash = not language.doubles_quotes if backslashed == doubled else backslashed > doubled
        copy_case = _copy_case(examples, language)
        copies_inflections = not literals and _has_inflected_symbols(examples, language, _CASES.get(copy_case, str))
        return cls(name, as_trees, copy_case, backslash, Spelling.learn(forms, language), copies_inflections)

    def words(self, question: str) -> list[str]:
        return [piece_token(piece[0]) for piece in pieces(question)]

    def copied(self, word: str, known_tokens: Container[str]) -> str:
        """Return the token that copying the word writes."""
        if word.startswith(MARK):
            return word
        if self.copy_case == _AS_KNOWN:
            return word.lower() if word.lower() in known_tokens else word
        case = _CASES[self.copy_case]
        spellings = map(case, [word, *_inflections(word)] if self.copies_inflections else [])
        return next((token for token in spellings if token in known_tokens), case(word))

    def tokens(self, form: str, question: str) -> list[str]:
        language, spans = LANGUAGES[self.language], QuestionSpans(question)
        tokens = language.normalised(language.tokens(form))
        if self.as_trees:
            return tree_tokens(self._opened(language.tree(tokens) or (), spans))
        written = []
        for token in tokens:
            opened = self._opened(token, spans)
            if isinstance(opened, str):
                written.append(opened)
            else:
                written += [*map(str, opened), CLOSE]
        return written

    def form(self, tokens: Sequence[str], question: str) -> str:
        language, spans = LANGUAGES[self.language], QuestionSpans(question)
        if self.as_trees:
            items = read_tree(["(", *tokens, ")"]) or ()
            written = [token for item in items for token in language.tokens_of(self._closed(item, spans))]
        else:
            written = [str(self._closed(item, spans)) for item in _grouped(iter(tokens))]
        return self.spelling.write(list(filter(None, written)), language)

    def grammar(self, forms: Sequence[tuple[Tree, ...]]) -> Grammar:
        heads = {str(node[0]) for items in forms for item in items for node in subtrees(item)}
        text_heads = [head for head in heads if head.startswith(OPEN)]
        language = LANGUAGES[self.language]
        return Grammar.learn(forms, language.constant_runs, text_heads, language.unordered_heads)

    def is_well_formed(self, form: str) -> bool:
        return LANGUAGES[self.language].is_well_formed(form)

    def _opened(self, tree: Tree, spans: QuestionSpans) -> Tree:
        """Replace each literal by a subtree of its pieces."""
        if isinstance(tree, tuple):
            return (*(escaped(str(head)) for head in tree[:1]), *(self._opened(child, spans) for child in tree[1:]))
        if _is_plain(LANGUAGES[self.language], tree):
            return tree
        quote, inside = LANGUAGES[self.language].literal(tree) or (None, tree)
        if quote is None:
            # Without quotes, only a name that the question spells in several pieces needs opening.
            parts = [piece[0] for piece in pieces(tree)]
            is_name = len(parts) > 1 and (any(map(is_spaced_word, parts)) or tree.isalnum()) and tree[0] != "$"
            return (OPEN, *spans.tokens(tree)) if is_name and spans.find(tree) else escaped(tree)
        text = self._unquoted(quote, inside)
        return (OPEN + quote, *spans.tokens(text)) if self._quoted(quote, text) == tree else escaped(tree)

    def _closed(self, tree: Tree, spans: QuestionSpans) -> Tree:
        """Join each subtree of pieces into its literal. This is the inverse of `_opened`."""
        if isinstance(tree, str):
            return "" if tree == CLOSE else unescaped(tree)
        if not tree or not str(tree[0]).startswith(OPEN):
            return tuple(self._closed(child, spans) for child in tree)
        inside = [child for child in tree[1:] if isinstance(child, str)]
        return self._quoted(str(tree[0]).removeprefix(OPEN), spans.text(inside))

    def _quoted(self, quote: str, text: str) -> str:
        if not quote:
            return text
        if self._has_escapes:
            text = text.replace("\\", "\\\\")
        return quote + text.replace(quote, ("\\" if self.backslash else quote) + quote) + quote

    def _unquoted(self, quote: str, inside: str) -> str:
        if not quote:
            return inside
        escape = rf"\\.|{quote}{quote}" if self._has_escapes else 2 * quote
        return re.sub(escape, lambda found: found[0][1], inside)

    @property
    def _has_escapes(self) -> bool:
        return self.backslash or LANGUAGES[self.language].backslash_escapes


@lru_cache(maxsize=65_536)
def _is_plain(language: Language, token: str) -> bool:
    """Tell whether a token is written as it stands, whatever the question."""
    return language.literal(token) is None and len(pieces(token)) == 1 and escaped(token) == token


def _grouped(tokens: Iterator[str]) -> Iterator[Tree]:
    """Group the tokens between an opening and a closing mark into a subtree."""
    for token in tokens:
        if token.startswith(OPEN):
            yield (token, *takewhile(lambda inner: inner != CLOSE, tokens))
        else:
            yield token


def _inflections(word: str) -> list[str]:
    return [singular(word), f"{word}s", f"{word}es"] if len(word) > 2 and word.isalpha() else []


def _has_inflected_symbols(examples: Sequence[tuple[str, str]], language: Language, case: Callable[[str], str]) -> bool:
    """Return whether several values of the forms are said in both the singular and the plural."""
    as_typed, inflected = set(), set()
    for question, form in examples:
        tokens, words = language.tokens(form), [piece[0] for piece in pieces(question)]
        values = set(compress(tokens, language.value_positions(tokens)))
        spelt = values.intersection(map(case, words))
        as_typed |= spelt
        inflected |= (values - spelt).intersection(case(other) for word in words for other in _inflections(word))
    return len(as_typed & inflected) >= _FEWEST_INFLECTED


def _copy_case(examples: Sequence[tuple[str, str]], language: Language) -> str:
    """Choose the letter case in which a question's words are copied into a form: the one that fits most values.

    Values in literals decide where there are any, since other tokens may be keywords.
    """
    in_literals: dict[str, set[str]] = {name: set() for name in _CASES}
    elsewhere: dict[str, set[str]] = {name: set() for name in _CASES}
    for question, form in examples:
        words = [piece[0] for piece in pieces(question) if piece[0].lower() != piece[0].upper()]
        quoted: set[str] = set()
        bare: set[str] = set()
        for token in language.tokens(form):
            token_pieces = {piece[0] for piece in pieces(token)}
            if language.literal(token):
                quoted |= token_pieces
            else:
                bare |= token_pieces
        for name, case in _CASES.items():
            in_literals[name] |= quoted.intersection(map(case, words))
            elsewhere[name] |= bare.intersection(map(case, words))
    has_literals = any(in_literals.values()) or any(map(language.literal, language.tokens(examples[0][1])))
    explained = in_literals if has_literals else elsewhere
    best = max(_CASES, key=lambda name: len(explained[name]))
    if best == "typed" and len(explained["lower"]) == len(explained["typed"]):
        # Training had no capitals. A later one is the typist's, unless it is in a value that training lacks.
        return _AS_KNOWN if has_literals else "lower"
    return best
