"""Nested terms, `f(a, g(b))`: FunQL and other function calls, and Prolog."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate, compress, pairwise
from string import ascii_uppercase
from typing import ClassVar

from semparse_core.logic.languages.language import QUOTED, SEQUENCE, Language, register_language
from semparse_core.logic.tree import MAX_DEPTH, Tree
from semparse_core.logic.variables import with_canonical_variables

# The heads of what is no call. No functor has such a name.
_LIST, _TUPLE, _CLAUSE = "[]", "()", "clause:."
_BRACKETS = {"(": ")", "[": "]"}
_AND, _OR = "and:,", "or:;"
_VARIABLE = re.compile(r"[A-Z]\w*|_\w+")
_LETTER = re.compile(r"[A-Z]\d*|_\w+")


class _IllFormed(Exception):
    pass


@register_language
class FunctionCalls(Language):
    """Function calls, read by recursive descent.

    The methods that read take their tokens from the end of `rest`, which holds the unread ones in reverse.
    """

    name = "funql"
    comparison = "as trees, with the arguments of and/or in any order"
    lexer = re.compile(rf"""{QUOTED}|(?:[^\s(),;=\[\]"']|(?<=\w)'(?=\w))+|\S""", re.DOTALL)
    constant_runs = False
    connectives: ClassVar[dict[str, str]] = {}  # the head that each one makes, the loosest first

    def write(self, tokens: Sequence[str]) -> str:
        pieces = list(tokens[:1])
        for before, token in pairwise(tokens):
            glued = before in ("(", "[", ",") or token in (")", "]", ",") or (token == "(" and self._is_functor(before))
            pieces.append(token if glued else f" {token}")
        return "".join(pieces)

    def tree(self, tokens: Sequence[str]) -> "Tree | None":
        depths = accumulate((token in _BRACKETS) - (token in _BRACKETS.values()) for token in tokens)
        if max(depths, default=0) > MAX_DEPTH:
            return None
        rest = list(reversed(tokens))
        try:
            tree = self._joined(rest, list(self.connectives))
        except _IllFormed:
            return None
        return None if rest else tree

    def tokens_of(self, tree: Tree) -> list[str]:
        if isinstance(tree, str):
            return [tree]
        head, parts = str(tree[0]), [self._operand_tokens(child, str(tree[0])) for child in tree[1:]]
        connective = next((mark for mark, name in self.connectives.items() if name == head), None)
        if connective or head == SEQUENCE:
            return _separated(parts, connective)
        if head == _LIST:
            return ["[", *_separated(parts, ","), "]"]
        return [*([] if head == _TUPLE else [head]), "(", *_separated(parts, ","), ")"]

    def _operand_tokens(self, tree: Tree, parent: str) -> list[str]:
        """Return the tokens of a child, in brackets where it would otherwise run into its siblings."""
        head, tokens = tree[0] if isinstance(tree, tuple) else None, self.tokens_of(tree)
        return ["(", *tokens, ")"] if head in self.connectives.values() or head == parent == SEQUENCE else tokens

    def _joined(self, rest: list[str], connectives: list[str]) -> Tree:
        """Read operands that the first connective joins. Each may hold the later ones, which bind more tightly."""
        if not connectives:
            return self._sequence(rest)
        loosest, *tighter = connectives
        operands = [self._joined(rest, tighter)]
        while rest[-1:] == [loosest]:
            rest.pop()
            operands.append(self._joined(rest, tighter))
        if len(operands) == 1:
            return operands[0]
        head = self.connectives[loosest]
        children: list[Tree] = []
        for operand in operands:
            if head in (_AND, _OR) and operand[:1] == (head,):  # brackets around a part of these mean nothing
                children += operand[1:]
            else:
                children.append(operand)
        return (head, *children)

    def _sequence(self, rest: list[str]) -> Tree:
        """Read one term, or several with operators between them, or a name of several words."""
        terms = []
        while rest and rest[-1] not in (")", "]", ",", *self.connectives):
            terms.append(self._term(rest))
        if not terms or any(isinstance(left, tuple) and isinstance(right, tuple) for left, right in pairwise(terms)):
            raise _IllFormed
        return terms[0] if len(terms) == 1 else (SEQUENCE, *terms)

    def _term(self, rest: list[str]) -> Tree:
        token = rest.pop()
        if token in ("'", '"'):
            raise _IllFormed
        if token == "[":
            return (_LIST, *self._arguments(rest, "]"))
        if token == "(":
            return self._bracketed(rest)
        if rest[-1:] == ["("] and self._is_functor(token):
            rest.pop()
            return (token, *self._arguments(rest, ")"))
        return token

    def _bracketed(self, rest: list[str]) -> Tree:
        return (_TUPLE, *self._arguments(rest, ")"))

    def _arguments(self, rest: list[str], closing: str) -> list[Tree]:
        arguments: list[Tree] = []
        while rest[-1:] != [closing]:
            if arguments:
                _expect(rest, ",")
            arguments.append(self._joined(rest, [mark for mark in self.connectives if mark != ","]))
        rest.pop()
        return arguments

    def _is_functor(self, token: str) -> bool:
        return token not in ("=", ",", ";", "(", ")", "[", "]") and self.literal(token) is None


@register_language
class Prolog(FunctionCalls):
    """Prolog terms: function calls with variables, connectives and comments."""

    name = "prolog"
    comparison = "as terms, with conjuncts and disjuncts in any order and variables under any names"
    lexer = re.compile(
        rf"""{QUOTED}
        | (?P<comment>%[^\n]*|/\*.*?\*/)
        | \d+\.\d+
        | [-+*/\\^<>=~:.?@&]+
        | (?:[^\s(),;|!%\[\]"'\-+*/\\^<>=~:.?@&]|(?<=\w)'(?=\w))+
        | \S
        """,
        re.VERBOSE | re.DOTALL,
    )
    doubles_quotes = True
    connectives: ClassVar[dict[str, str]] = {":-": "if::-", ";": _OR, "->": "then:->", ",": _AND}

    def tree(self, tokens: Sequence[str]) -> "Tree | None":
        """Parse tokens into a tree, in which a variable's name gets a `$`, as in every language."""
        variables = self.variables(tokens)
        marked = [f"${token}" if is_variable else token for token, is_variable in zip(tokens, variables, strict=True)]
        if marked[-1:] != ["."]:
            return super().tree(marked)
        body = super().tree(marked[:-1])
        return None if body is None else (_CLAUSE, body)

    def tokens_of(self, tree: Tree) -> list[str]:
        if isinstance(tree, str):
            return [tree[1:] if tree.startswith("$") and _VARIABLE.fullmatch(tree[1:]) else tree]
        if tree[0] == _CLAUSE:
            return [*_separated(map(self.tokens_of, tree[1:]), ","), "."]
        return super().tokens_of(tree)

    def canonical(self, form: str, renamed: bool) -> "Tree | None":
        tokens = self.tokens(form)
        tree = self.tree(tokens[:-1] if tokens[-1:] == ["."] else tokens)
        if tree is None:
            return None
        names = {f"${token}" for token, is_variable in zip(tokens, self.variables(tokens), strict=True) if is_variable}
        return with_canonical_variables(_with_ordered_data(tree), names, self.sort_children)

    def normalised(self, tokens: list[str]) -> list[str]:
        """Rename the variables A to Z, and then A1 to Z1 and so on, as they appear."""
        variables = self.variables(tokens)
        names = {}
        for number, name in enumerate(dict.fromkeys(compress(tokens, variables))):
            alphabets, letter = divmod(number, len(ascii_uppercase))
            names[name] = ascii_uppercase[letter] + str(alphabets or "")
        return [names[token] if is_variable else token for token, is_variable in zip(tokens, variables, strict=True)]

    def value_positions(self, tokens: Sequence[str]) -> list[bool]:
        both = zip(super().value_positions(tokens), self.variables(tokens), strict=True)
        return [is_argument and not is_variable for is_argument, is_variable in both]

    def variables(self, tokens: Sequence[str]) -> list[bool]:
        """Say for each token whether it is a variable."""
        # Jia and Liang (2016) write NV for a new variable and V0, V1 for earlier ones, so those names carry meaning.
        by_index = "NV" in tokens
        following = zip(tokens, [*tokens[1:], ""], strict=False)
        capitalised = [not by_index and after != "(" and bool(_VARIABLE.fullmatch(token)) for token, after in following]
        constants = _capitalised_constants(tokens, Counter(compress(tokens, capitalised)))
        return [
            is_capitalised and token not in constants for token, is_capitalised in zip(tokens, capitalised, strict=True)
        ]

    def _bracketed(self, rest: list[str]) -> Tree:
        inner = self._joined(rest, list(self.connectives))
        _expect(rest, ")")
        return inner

    def _is_functor(self, token: str) -> bool:
        return any(character.isalnum() for character in token)


def _capitalised_constants(tokens: Sequence[str], uses: Counter[str]) -> set[str]:
    """Find the capitalised names that are constants, given how often each is used.

    Corpora write `const(M,Volvo)` for `const(M,'Volvo')`. Were that a variable, any other name would match it. A whole
    word is a constant where it is used once, and so links nothing. It is one too where the form's variables are letters
    and the word is never a goal's first argument.
    """
    words = {name for name in uses if not _LETTER.fullmatch(name)}
    has_letters = any(count > 1 for name, count in uses.items() if name not in words)
    subjects = {token for before, token in pairwise(tokens) if before == "("}
    return {word for word in words if uses[word] == 1 or (has_letters and word not in subjects)}


def _expect(rest: list[str], token: str) -> None:
    if not rest or rest.pop() != token:
        raise _IllFormed


def _separated(parts: Iterable[list[str]], separator: str | None) -> list[str]:
    tokens: list[str] = []
    for part in parts:
        tokens += [separator, *part] if tokens and separator else part
    return tokens


def _with_ordered_data(tree: Tree) -> Tree:
    """Turn a conjunction with an atom in it, as in `(1, 2)` or beside a cut, into a tuple, whose order counts."""
    if isinstance(tree, str):
        return tree
    is_data = tree[0] == _AND and any(isinstance(child, str) for child in tree[1:])
    return (_TUPLE if is_data else tree[0], *map(_with_ordered_data, tree[1:]))
