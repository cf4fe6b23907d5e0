"""Constrains a local model to forms like the training forms, with a Lark grammar that llguidance enforces."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from semparse_core.base.errors import InputError
from semparse_core.families.prompted.prompts import Messages
from semparse_core.logic.grammar import Arity, Grammar
from semparse_core.logic.languages import ENGINES, LAMBDA, Language
from semparse_core.logic.tree import read_forms
from semparse_core.tools.definitions import ToolSet

# Takes the next token's scores and the reply so far. Returns the scores, with -inf for each token that is barred.
TokenMask = Callable[[torch.Tensor, tuple[int, ...]], torch.Tensor]

_NAME = re.compile(r"\w+")
_ANY_LITERAL = r"""LITERAL: /'([^'\n]|'')*'/ | /"[^"\n]*"/"""
_ESCAPING_LITERAL = r"""LITERAL: /'([^'\\\n]|\\.|'')*'/ | /"([^"\\\n]|\\.)*"/"""
_POSTGRES_STRINGS = r""" | /[eE]'([^'\\\n]|\\.|'')*'/ | /\$\w*\$[^$\n]*\$\w*\$/"""


class FormGrammar:
    """The grammar of a data set's forms.

    S-expressions keep to the heads and arities of the training forms, and other forms keep their brackets balanced.
    In both, a word must come from a training form or from the prompt, or be a number or a quoted literal.
    JSON keeps to its tools instead.
    """

    def __init__(self, forms: Sequence[str], language: Language, tools: ToolSet | None = None) -> None:
        self._tools_rules = _calls(tools) if tools else None
        if language.name in (LAMBDA, "sexpr"):
            self._words = {token for form in forms for token in language.tokens(form)} - {"(", ")"}
            self._word_pattern = re.compile(r"[^\s()]+")
            structure = _s_expressions(Grammar.learn(read_forms(forms, "model.grammar", language.tokens)))
        else:
            self._words = {word for form in forms for word in _NAME.findall(form)}
            self._word_pattern = _NAME
            structure = _bracketed({mark for form in forms for mark in re.findall(r"[^\w\s()\[\]'\"]", form)})
        self._structure = f"{structure}\n{_literal_rule(language)}"
        self.rules = self._with_words("")

    def token_mask(self, vocabulary: Any, messages: Messages) -> TokenMask:
        """Return the function that masks tokens for one prompt. `vocabulary` is llguidance's tokeniser."""
        from llguidance import LLMatcher

        rules = self._with_words(f"{messages[0]['content']} {messages[-1]['content']}")
        matcher = LLMatcher(vocabulary, LLMatcher.grammar_from_lark(rules), log_level=0)
        if matcher.is_error():
            raise InputError(f"model.grammar cannot describe these forms: {matcher.get_error()[:200]}. Remove it.")
        consumed: list[int] = []

        def masked(scores: torch.Tensor, reply: tuple[int, ...]) -> torch.Tensor:
            if reply[: len(consumed)] != tuple(consumed):
                matcher.reset()
                consumed.clear()
            matcher.consume_tokens(list(reply[len(consumed) :]))
            consumed[:] = reply
            allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)[: len(scores)]
            return scores.masked_fill(allowed.to(scores.device) == 0, -torch.inf)

        return masked

    def _with_words(self, prompt: str) -> str:
        """Return the complete grammar, which also allows the words of `prompt`."""
        if self._tools_rules:
            return self._tools_rules
        words = self._words.union(
            self._word_pattern.findall(prompt), _NAME.findall(prompt), _NAME.findall(prompt.lower())
        )
        return f"{self._structure}\nWORD: /[0-9]+/ | {_any_of(words)}"


def _literal_rule(language: Language) -> str:
    """Return the Lark rule for a quoted literal, with the escapes that a dialect of SQL has."""
    if language.name in ENGINES and language.backslash_escapes:
        return _ESCAPING_LITERAL
    return _ANY_LITERAL + _POSTGRES_STRINGS if language.name in ENGINES and language.literal("E''") else _ANY_LITERAL


def _s_expressions(grammar: Grammar) -> str:
    """Return Lark rules for S-expressions in which each head has as many items as it had in training."""

    def items(arity: Arity, fewer: int = 0) -> str:
        """Return the rule for a head's items, less the first `fewer`. It has no upper bound where `most` is ""."""
        most = "" if arity.most_arguments is None else arity.most_arguments * max(1, grammar.longest_run) - fewer
        return "" if most == 0 else f'(" " item){{{max(0, arity.fewest_items - fewer)},{most}}}'

    nodes = [
        f"{json.dumps(head, ensure_ascii=False)} {items(arity)}" for head, arity in grammar.arities.items() if head
    ]
    node = f' | "(" " "? ({" | ".join(nodes)}) " "? ")"' if nodes else ""
    return f'start: " "? item {items(grammar.arities[""], fewer=1)}\nitem: WORD | LITERAL{node}'


def _calls(tools: ToolSet) -> str:
    """Return Lark rules for one call or a list of any number, each with arguments that fit its tool's schema."""
    # llguidance ignores a keyword that it lacks. The transform still rejects a call that breaks one.
    options = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}
    rules = [
        f"arguments_{number}: %json {json.dumps({**tool.parameters, 'x-guidance': options})}"
        for number, tool in enumerate(tools.tools)
    ]
    if not tools.has_calls:
        return "\n".join(['start: " "? arguments_0', *rules])
    openings = (f'{{"name": {json.dumps(tool.name, ensure_ascii=False)}, "arguments": ' for tool in tools.tools)
    calls = " | ".join(f'{_any_of({opening})} arguments_{number} "}}"' for number, opening in enumerate(openings))
    return "\n".join(['start: " "? (call | "[" (call (", " call)*)? "]")', f"call: {calls}", *rules])


def _bracketed(marks: set[str]) -> str:
    """Return Lark rules for words, literals and punctuation `marks` in any order, within balanced brackets."""
    return (
        "start: items\n"
        "items: WORD? (between WORD?)*\n"
        f'between: LITERAL | "(" items ")" | "[" items "]" | {_any_of({" ", *marks})}'
    )


def _any_of(texts: set[str]) -> str:
    return " | ".join(json.dumps(text, ensure_ascii=False) for text in sorted(texts))
