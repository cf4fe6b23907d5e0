"""The languages of the engines other than SQLite, such as `postgres`, `mysql` and `duckdb`.

token_rules.py cuts a query into tokens, engine_syntax.py says whether it is well-formed, and engine_canonical.py makes
the form by which it is compared.
"""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from sqlglot import exp

from semparse_core.logic.canonical import sort_conjuncts
from semparse_core.logic.languages import ENGINES, LANGUAGES
from semparse_core.logic.tree import Tree
from semparse_core.logic.variables import with_canonical_variables
from semparse_core.sql import engine_syntax
from semparse_core.sql.canonical import is_slow_to_parse
from semparse_core.sql.engine_canonical import Name, names_by_position, tree_of_words
from semparse_core.sql.language import STATEMENTS, Sql, first_word
from semparse_core.sql.token_rules import TokenRules

_MORE_QUERY_WORDS = {"postgres": ["TABLE"], "duckdb": ["TABLE", "FROM", "PIVOT", "UNPIVOT"]}
_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class EngineSql(Sql):
    """SQL as one engine reads it. Its rules are worked out when they are first needed."""

    def __init__(self, dialect: str) -> None:
        self.name = self.dialect = dialect
        self.engine = ENGINES[dialect]
        self.comparison = (
            f"as syntax trees, with AND and OR in any order, and names and strings as {self.engine} reads them"
        )
        self.query_words = Sql.query_words.union(_MORE_QUERY_WORDS.get(dialect, ()))
        self.is_space_sensitive = dialect == "mysql"  # which reads COUNT(*), but not COUNT (*)

    @cached_property
    def rules(self) -> TokenRules:
        return TokenRules(self.dialect)

    @cached_property
    def lexer(self) -> re.Pattern[str]:  # type: ignore[override]
        return self.rules.lexer

    @cached_property
    def backslash_escapes(self) -> bool:  # type: ignore[override]
        return self.rules.backslash_escapes

    @cached_property
    def doubles_quotes(self) -> bool:  # type: ignore[override]
        return self.rules.doubles_quotes

    @cached_property
    def _reserved(self) -> set[str]:
        return engine_syntax.reserved_words(self.rules)

    # Tokens

    def _are_glued(self, before: str, token: str) -> bool:
        is_qualified = "." in (before, token) and not (before[-1].isdigit() and before[0] in "0123456789.")
        return (is_qualified and not token[0].isdigit() and before != token) or self._is_unspaced_call(before, token)

    def _is_unspaced_call(self, before: str, token: str) -> bool:
        return self.is_space_sensitive and token == "(" and before.upper() in engine_syntax.UNSPACED_FUNCTIONS

    def has_tokens(self, form: str, tokens: Sequence[str]) -> bool:
        return super().has_tokens(form, tokens) and not self._has_a_spaced_call(form)

    def _has_a_spaced_call(self, form: str) -> bool:
        pairs = pairwise(self.spaced_tokens(form))
        return any(spaced and self._is_unspaced_call(before, token) for (_, before), (spaced, token) in pairs)

    def normalised(self, tokens: list[str]) -> list[str]:
        """Return the tokens with dollar and E-strings as plain strings, into which a model can copy a value."""
        return [token if token[0] in "'\"" else self._plain_string(token) or token for token in tokens]

    def _plain_string(self, token: str) -> str | None:
        text = self.string_value(token)
        needs_escapes = text is not None and token[0] != "$" and not text.isprintable()
        return None if text is None or needs_escapes else self.string_literal(text)

    # Strings and names

    def literal(self, token: str) -> tuple[str, str] | None:
        """Return a string's quote and its inside. That of a dollar or an E-string is spelt as in a plain string."""
        text = self.string_value(token)
        if text is None:
            return None
        return (token[0], token[1:-1]) if token[0] in "'\"" else ("'", self.string_literal(text)[1:-1])

    def string_value(self, token: str) -> str | None:
        return self.rules.string_value(token)

    def value_positions(self, tokens: Sequence[str]) -> list[bool]:
        return [self.literal(token) is not None or token.lstrip(".")[:1].isdigit() for token in tokens]

    def quoted_name(self, name: str) -> str:
        opening, closing = self.rules.name_quotes[0]
        return opening + name.replace(closing, 2 * closing) + closing

    def written_name(self, name: str) -> str:
        quoted = self.quoted_name(name)
        is_plain = _PLAIN_NAME.fullmatch(name) and not self.is_reserved(name)
        return (
            name
            if is_plain and self.key(f"SELECT {name} FROM {name}") == self.key(f"SELECT {quoted} FROM {quoted}")
            else quoted
        )

    def is_reserved(self, word: str) -> bool:
        return word.lower() in self._reserved

    def name_of(self, token: str) -> str:
        unquoted = self.rules.unquoted_name(token)
        identifier = exp.Identifier(this=token if unquoted is None else unquoted, quoted=unquoted is not None)
        return str(self.rules.dialect.normalize_identifier(identifier).name)

    # Comparing

    def is_well_formed(self, form: str) -> bool:
        return self.canonical(form, renamed=False) is not None

    def canonical(self, form: str, renamed: bool) -> "Tree | None":
        return _remembered_canonical(self, form, renamed)

    def fingerprint(self, form: str) -> Hashable:
        def spelt_plainly(token: str) -> str:
            text = self.string_value(token)
            return self.rules.unquoted_name(token) or token if text is None else self.string_literal(text)

        return self._fingerprint_of([spelt_plainly(token) for token in self.tokens(form)])

    def _canonical(self, form: str, renamed: bool) -> "Tree | None":
        tokens = self.tokens(form)
        is_statement = first_word(tokens) in STATEMENTS | self.query_words and self.tree(tokens) is not None
        if not is_statement or self._has_a_spaced_call(form) or engine_syntax.has_a_known_mistake(tokens, self.dialect):
            return None
        text = self.write([self.rules.readable(token) for token in tokens])
        statements = [] if is_slow_to_parse(tokens) else engine_syntax.parsed(text, self.rules, self.dialect)
        if statements is None:
            return None
        names = names_by_position(statements, self._folded, renamed)
        variables = dict.fromkeys(name.text for name in names.values() if name.is_variable)
        try:
            tree = tree_of_words(list(self._words(tokens, text, names)), self.dialect)
            return with_canonical_variables(tree, variables, sort_conjuncts)
        except RecursionError:
            return None

    def _folded(self, identifier: exp.Identifier) -> str:
        """Return a name in the letter case in which the engine compares it."""
        parent = identifier.parent
        is_column = identifier.arg_key == ("this" if isinstance(parent, exp.Column) else "columns")
        is_table = isinstance(parent, exp.Table | exp.TableAlias | exp.Column) and not is_column
        if self.rules.is_mysql and not is_table:  # sqlglot has one rule for all of MySQL's names
            return str(identifier.name).lower()
        return str(self.rules.dialect.normalize_identifier(identifier).name)

    def _words(self, tokens: Sequence[str], text: str, names: Mapping[int, Name]) -> Iterator[str]:
        """Yield the tokens, each in the one spelling of all those that mean the same. Every alias follows AS."""
        starts = (found.start() for found in self.lexer.finditer(text))
        for before, token, start in zip(["", *tokens], tokens, starts, strict=False):
            name, value = names.get(start), self.string_value(token)
            if name and name.declares and before.lower() != "as":
                yield "as"
            if value is not None:
                yield self.string_literal(value)
            elif name and not self._is_value_word(token, before, name):
                yield name.text if name.is_variable else self.quoted_name(name.text)
            elif name is None and (before in (".", ":") or not names) and not self.is_reserved(token):
                yield token  # it may be a name whose case counts
            else:
                yield token.lower() if token.isascii() and token[-1] not in "'\"`]" else token

    def _is_value_word(self, token: str, before: str, name: Name) -> bool:
        """Return whether sqlglot has taken a keyword such as USER for a name."""
        return self.is_reserved(token) and before != "." and not name.declares and not self.rules.is_mysql


@lru_cache(maxsize=8192)  # each evaluation compares the same gold queries
def _remembered_canonical(sql: EngineSql, form: str, renamed: bool) -> "Tree | None":
    return sql._canonical(form, renamed)


for _dialect in ENGINES:
    LANGUAGES.add(_dialect, EngineSql(_dialect), __name__)
