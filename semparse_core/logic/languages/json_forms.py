"""JSON, and above all tool calls: `{"name": "set_timer", "arguments": {"minutes": 10}}`."""

import decimal
import re
from collections.abc import Sequence
from typing import Any

from semparse_core.logic.json_values import (
    NAME_KEYS,
    Numeral,
    calls_in,
    read_json,
    without_envelope,
    write_json,
)
from semparse_core.logic.languages.language import Language, register_language
from semparse_core.logic.tree import Tree

JSON = "json"
_OBJECT, _ARRAY = "{", "["  # the heads of their trees. A member's head is its key
_NAME_TOKENS = frozenset(map(write_json, NAME_KEYS))
_EXACT = decimal.Context(prec=decimal.MAX_PREC, Emax=decimal.MAX_EMAX, Emin=decimal.MIN_EMIN)


@register_language
class Json(Language):
    """Any JSON value. A list of one call is the same as that call, and `null` is the same as a list of none."""

    name = JSON
    comparison = "as JSON, with keys in any order, and with 10 equal to 10.0"
    lexer = re.compile(r'"(?:[^"\\]|\\.)*+"|[^\s"{}\[\]:,]+|\S', re.DOTALL)
    constant_runs = False
    masked_value = '"\u25a1"'

    def write(self, tokens: Sequence[str]) -> str:
        written = []
        for before, token in zip(["[", *tokens], tokens, strict=False):
            written.append(token if before in ("{", "[") or token in ("}", "]", ",", ":") else f" {token}")
        return "".join(written)

    def tree(self, tokens: Sequence[str]) -> "Tree | None":
        try:
            return _tree(read_json(" ".join(tokens), Numeral))
        except ValueError:
            return None

    def tokens_of(self, tree: Tree) -> list[str]:
        if isinstance(tree, str):
            return [tree]
        inside = [token for child in tree[1:] for token in (",", *self.tokens_of(child))][1:]
        head = str(tree[0]) if tree else _ARRAY
        return [head, *inside, "}" if head == _OBJECT else "]"] if head in (_OBJECT, _ARRAY) else [head, ":", *inside]

    def canonical(self, form: str, renamed: bool) -> "Tree | None":
        try:
            value = without_envelope(read_json(form, Numeral))
            calls = calls_in(value)
            return canonical_tree(value if calls is None else [call._asdict() for call in calls])
        except (ValueError, ArithmeticError):
            return None

    def sort_children(self, tree: Tree) -> Tree:
        """Sort the members of each object. A tool's name stays before its arguments."""
        if isinstance(tree, str):
            return tree
        children = list(map(self.sort_children, tree[1:]))
        if tree[0] == _OBJECT:
            children.sort(key=lambda member: (member[0] not in _NAME_TOKENS, str(member[0])))
        return (tree[0], *children)

    def is_well_formed(self, form: str) -> bool:
        return self.canonical(form, renamed=False) is not None

    def literal(self, token: str) -> tuple[str, str] | None:
        return ('"', token[1:-1]) if len(token) > 1 and token[0] == token[-1] == '"' else None

    def value_positions(self, tokens: Sequence[str]) -> list[bool]:
        """Say for each token whether it is a string or a number, but neither a key nor the name of a tool."""
        are_values, open_objects = [], 0
        for key, token, after in zip(["", "", *tokens], tokens, [*tokens[1:], ""], strict=False):
            open_objects += (token == "{") - (token == "}")
            is_name = open_objects == 1 and key in _NAME_TOKENS and after != ":"
            are_values.append(token[0] in '"-0123456789' and after != ":" and not is_name)
        return are_values

    def tidied(self, form: str) -> str:
        """Write a form on one line, with its calls out of any API's envelope. Keys and numbers stay as they are."""
        try:
            return write_json(without_envelope(read_json(form, Numeral)))
        except ValueError:
            return super().tidied(form)


def canonical_tree(value: Any) -> Tree:
    """Return a tree that is equal for equal JSON values. Unlike in Python, `true` does not equal 1."""
    if isinstance(value, dict):
        return (_OBJECT, *((write_json(key), canonical_tree(value[key])) for key in sorted(value)))
    if isinstance(value, list):
        return (_ARRAY, *map(canonical_tree, value))
    if type(value) in (Numeral, int, float):
        return str(decimal.Decimal(str(value)).normalize(_EXACT) or 0)
    return write_json(value)


def _tree(value: Any) -> Tree:
    if isinstance(value, dict):
        return (_OBJECT, *((write_json(key), _tree(inner)) for key, inner in value.items()))
    return (_ARRAY, *map(_tree, value)) if isinstance(value, list) else write_json(value)
