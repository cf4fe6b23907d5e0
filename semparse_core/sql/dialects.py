"""The languages of the engines other than SQLite, such as `postgres`, `mysql` and `duckdb`."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from sqlglot import exp

from semparse_core.logic.languages import ENGINES, LANGUAGES
from semparse_core.logic.tree import Tree
from semparse_core.sql.canonical import canonical_query
from semparse_core.sql.language import Sql
from semparse_core.sql.token_rules import TokenRules

_MORE_QUERY_WORDS = {"postgres": ["TABLE"], "duckdb": ["TABLE", "FROM", "PIVOT", "UNPIVOT"]}


class EngineSql(Sql):
    """SQL as one engine reads it. Its rules are worked out when they are first needed."""

    comparison = (
        "as syntax trees, with AND and OR in any order, and names in any case that the engine takes as the same"
    )

    def __init__(self, dialect: str) -> None:
        self.name = self.dialect = dialect
        self.engine = ENGINES[dialect]
        self.query_words = Sql.query_words.union(_MORE_QUERY_WORDS.get(dialect, ()))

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

    def write(self, tokens: Sequence[str]) -> str:
        return super().write(tokens)

    def canonical(self, form: str, renamed: bool) -> "Tree | None":
        return _canonical(self, form, renamed)

    def is_well_formed(self, form: str) -> bool:
        return self.canonical(form, renamed=False) is not None

    def literal(self, token: str) -> tuple[str, str] | None:
        text = self.string_value(token)
        if text is None:
            return None
        return (token[0], token[1:-1]) if token[0] in "'\"" else ("'", self.string_literal(text)[1:-1])

    def string_value(self, token: str) -> str | None:
        return self.rules.string_value(token)

    def quoted_name(self, name: str) -> str:
        opening, closing = self.rules.name_quotes[0]
        return opening + name.replace(closing, 2 * closing) + closing

    def written_name(self, name: str) -> str:
        reserved = self.rules.dialect.generator_class.RESERVED_KEYWORDS
        is_plain = super().written_name(name) == name and name.lower() not in {*reserved, "user"}
        return (
            name if is_plain and self.name_of(name) == self.name_of(self.quoted_name(name)) else self.quoted_name(name)
        )

    def name_of(self, token: str) -> str:
        unquoted = self.rules.unquoted_name(token)
        identifier = exp.Identifier(this=unquoted or token, quoted=unquoted is not None)
        return str(self.rules.dialect.normalize_identifier(identifier).name)


@lru_cache(maxsize=8192)  # each evaluation compares the same gold queries
def _canonical(sql: EngineSql, form: str, renamed: bool) -> "Tree | None":
    tokens = sql.tokens(form)
    return canonical_query(sql.write(tokens), tokens, renamed, sql.dialect)


for _dialect in ENGINES:
    LANGUAGES.add(_dialect, EngineSql(_dialect), __name__)
