"""The shape of a form, which is the form with its values taken out.

Errors are grouped by shape, and a checkpoint counts its training examples by the digests of their shapes.
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby

from semparse_core.data.duplicates import masked_form
from semparse_core.logic.languages import LANGUAGES, Language, is_sql
from semparse_core.logic.tree import Tree, read_tree
from semparse_core.sql.aliases import plain_sql
from semparse_core.sql.rewriting import with_strict_names

BLANK = "\u25a1"  # stands for a value, where a shape is shown
_NUMBER = re.compile(r"[-+]?\.?\d[\d.]*([eE][-+]?\d+)?(:\w+)?")  # it may have a type, as in 1200:ti
_SQL_BEFORE_A_SIGN = re.compile(r"[<>=!]+|[-+*/(,]|SELECT|BETWEEN|AND|OR|WHEN|THEN|ELSE|WHERE", re.IGNORECASE)
_SQL_OPTIONAL_WORDS = {"as", "asc", "inner", "outer", ";"}
_SQL_CLAUSES = {"select", "from", "join", "on", "where", "group", "having", "order", "limit"}
_SQL_CLAUSES |= {"union", "intersect", "except", "when", "then", "else", "end"}


@dataclass(frozen=True)
class Shape:
    """A form without its values. Two shapes are equal whatever their order of conjuncts and names of variables."""

    digest: str
    text: str = field(compare=False)


def shape_of(question: str, form: str, language: str) -> Shape:
    """Return the shape of an example's form.

    Its values are its literals and numbers, however the question words them, and any bare name that the question
    spells out.
    """
    rules = LANGUAGES[language]
    if is_sql(language):
        return _shape(rules, _masked_sql(form, rules))
    tokens = rules.tokens(masked_form(question, form, language))
    masked = [
        rules.masked_value if may_be_value and (rules.literal(token) or _NUMBER.fullmatch(token)) else token
        for token, may_be_value in zip(tokens, rules.value_positions(tokens), strict=True)
    ]
    return _shape(rules, rules.write(masked))


def shape_counts(examples: Iterable[tuple[str, str]], language: str) -> dict[str, int]:
    """Count the examples of each shape, by its digest."""
    return dict(Counter(shape_of(question, form, language).digest for question, form in examples))


@lru_cache(maxsize=16_384)
def _shape(rules: Language, masked: str) -> Shape:
    if is_sql(rules.name):
        masked = plain_sql(masked, rules.name)
        key = _sql_key(rules.tokens(masked))
    else:
        key = rules.template(masked)
    text = masked.replace(rules.masked_value, BLANK) if BLANK in rules.masked_value else masked
    return Shape(_digest(key), text)


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:12]


def _masked_sql(query: str, sql: Language) -> str:
    """Mask a query's strings, numbers and flags. A number's sign goes with it, and a name in double quotes stays."""
    tokens = sql.tokens(query)
    strict = sql.tokens(with_strict_names(query)) if sql.name == "sql" else tokens  # only SQLite leaves that open
    are_values = sql.value_positions(strict if len(strict) == len(tokens) else tokens)
    masked: list[str] = []
    for token, is_value in zip(tokens, are_values, strict=True):
        if is_value and token[0].isdigit():
            if masked[-1:] == ["."]:  # as in .5
                masked.pop()
            if len(masked) > 1 and masked[-1] in ("-", "+") and _SQL_BEFORE_A_SIGN.fullmatch(masked[-2]):
                masked.pop()
        is_flag = token.upper() in ("TRUE", "FALSE") and masked[-1:] == ["="]
        masked.append(sql.masked_value if is_value or is_flag else token)
    return sql.write(masked)


def _sql_key(tokens: Sequence[str]) -> str:
    """Return a text that ignores a query's letter case, quotes and optional words, and the order of its conditions.

    The language's own key would not do for a stored digest, since it changes with the version of sqlglot.
    """
    words = ["!=" if token == "<>" else token.strip('"`').lower() or token for token in tokens]
    words = [word for word in words if word not in _SQL_OPTIONAL_WORDS]
    nested = read_tree(["(", *words, ")"])
    return " ".join(words) if nested is None else _unordered_key(nested)


def _unordered_key(tree: Tree) -> str:
    """Return a key for SQL that is nested by its brackets, in which the operands of each OR and AND are sorted."""
    if isinstance(tree, str):
        return tree
    clauses: list[list[str]] = [[""]]  # each starts with its keyword
    for word in map(_unordered_key, tree):
        if word in _SQL_CLAUSES:
            clauses.append([])
        clauses[-1].append(word)
    written = []
    for keyword, *words in clauses:
        alternatives = (sorted(_split(alternative, "and")) for alternative in _split(words, "or"))
        written.append([keyword, sorted(alternatives)])
    return _digest(repr(written))


def _split(words: list[str], separator: str) -> list[list[str]]:
    return [list(run) for is_separator, run in groupby(words, separator.__eq__) if not is_separator]
