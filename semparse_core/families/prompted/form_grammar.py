"""Holds a local model to forms like those of training, through llguidance."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch

from semparse_core.base.errors import InputError
from semparse_core.families.prompted.prompts import Messages
from semparse_core.logic.grammar import Arity, Grammar
from semparse_core.logic.languages import LAMBDA, Language
from semparse_core.logic.tree import read_forms

Masks = Callable[[torch.Tensor, tuple[int, ...]], torch.Tensor]  # scores after a reply so far, without those barred

_NAME = re.compile(r"\w+")
_ANY_LITERAL = r"""LITERAL: /'([^'\n]|'')*'/ | /"[^"\n]*"/"""


class FormGrammar:
    """S-expressions keep to the heads and arities of training. Other forms keep their brackets balanced.

    Either way a word is one of a training form's, one of the prompt's, a number or a quoted literal.
    """

    def __init__(self, forms: Sequence[str], language: Language) -> None:
        if language.name in (LAMBDA, "sexpr"):
            self._words = {token for form in forms for token in language.tokens(form)} - {"(", ")"}
            self._word = re.compile(r"[^\s()]+")
            structure = _s_expressions(Grammar.learn(read_forms(forms, "model.grammar", language.tokens)))
        else:
            self._words, self._word = {word for form in forms for word in _NAME.findall(form)}, _NAME
            structure = _bracketed({mark for form in forms for mark in re.findall(r"[^\w\s()\[\]'\"]", form)})
        self._structure = f"{structure}\n{_ANY_LITERAL}"
        self.rules = self._with_words("")

    def masks(self, pieces: Any, messages: Messages) -> Masks:
        from llguidance import LLMatcher

        rules = self._with_words(f"{messages[0]['content']} {messages[-1]['content']}")
        matcher = LLMatcher(pieces, LLMatcher.grammar_from_lark(rules), log_level=0)
        if matcher.is_error():
            raise InputError(f"model.grammar cannot hold these forms: {matcher.get_error()[:200]}. Remove it.")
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
        words = self._words.union(self._word.findall(prompt), _NAME.findall(prompt), _NAME.findall(prompt.lower()))
        return f"{self._structure}\nWORD: /[0-9]+/ | {_any_of(words)}"


def _s_expressions(grammar: Grammar) -> str:
    def items(arity: Arity, fewer: int = 0) -> str:
        most = "" if arity.most_arguments is None else arity.most_arguments * max(1, grammar.longest_run) - fewer
        return "" if most == 0 else f'(" " item){{{max(0, arity.fewest_items - fewer)},{most}}}'

    nodes = [
        f"{json.dumps(head, ensure_ascii=False)} {items(arity)}" for head, arity in grammar.arities.items() if head
    ]
    node = f' | "(" " "? ({" | ".join(nodes)}) " "? ")"' if nodes else ""
    return f'start: " "? item {items(grammar.arities[""], fewer=1)}\nitem: WORD | LITERAL{node}'


def _bracketed(marks: set[str]) -> str:
    return (
        "start: items\n"
        "items: WORD? (between WORD?)*\n"
        f'between: LITERAL | "(" items ")" | "[" items "]" | {_any_of({" ", *marks})}'
    )


def _any_of(texts: set[str]) -> str:
    return " | ".join(json.dumps(text, ensure_ascii=False) for text in sorted(texts))
