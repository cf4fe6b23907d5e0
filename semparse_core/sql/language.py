"""The language `sql`, which is SQLite's, and the base of every other engine's language in dialects.py.

The tree that a model learns keeps every token, clause by clause. What a query means is read by sqlglot.

Code that reads or writes SQL is given the name of its language, and never assumes `sql`:

    is_sql(name)                                       # whether a language is SQL, in any dialect
    sql = sql_language(name)                           # of a data set or a model
    sql = sql_language(database.dialect)               # of a database. Its name is language_of_dialect(dialect)
    sql.tokens(query), sql.write(tokens)
    sql.written_name("Order Date"), sql.name_of(token)  # `quoted_name` always quotes
    sql.string_literal("O'Hare"), sql.string_value(token)

The first and `language_of_dialect` are in `semparse_core.logic.languages`, for the layers below this one.
"""

import re
from collections.abc import Hashable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import cast

from semparse_core.logic.languages import LANGUAGES, language_of_dialect
from semparse_core.logic.languages.language import SEQUENCE, Language, register_language
from semparse_core.logic.tree import Tree, read_tree
from semparse_core.sql.constructs import engines_written_for, likeliest_engine
from semparse_core.sql.syntax import could_be_for_another_engine, sqlite_accepts

_BRACKETS = "()"
STATEMENTS = {"SELECT", "WITH", "INSERT", "UPDATE", "DELETE"}
_CLAUSES = {
    *(*STATEMENTS, "FROM", "JOIN", "ON", "WHERE", "AND", "OR", "GROUP", "HAVING", "ORDER", "LIMIT"),
    *("UNION", "INTERSECT", "EXCEPT", "SET", "VALUES"),
}
_VALUE_WORDS = {"NULL", "TRUE", "FALSE", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP"}
# Other engines' operators. Stored models know each as several tokens.
_CUT_OPERATORS = {
    *(("~", "*"), ("~", "~"), ("!", "~"), ("@", ">"), ("<", "@"), ("@", "@"), ("&", "&")),
    *(("#", ">"), ("#", ">>"), ("?", "|"), ("?", "&"), ("/", "/")),
}
_WORD = r"""[^\s!"%&'()*+,\-./;<=>?\[\\\]^`{|}~]"""
# Standard strings first. One that would end in the middle of a word is MySQL's, as in 'O\'Dell'.
_STRING = re.compile("|".join(rf"{q}(?:[^{q}]|{q}{q})*+{q}(?!\w)|{q}(?:[^{q}\\]|\\.|{q}{q})*+{q}" for q in "'\""))


@register_language
class Sql(Language):
    name = "sql"
    dialect = "sqlite"  # as sqlglot names it
    engine = "SQLite"  # for messages
    query_words = frozenset({"SELECT", "WITH", "VALUES"})  # those that a query can start with
    comparison = "as syntax trees, with AND and OR in any order, and keywords and unquoted names in any letter case"
    lexer = re.compile(
        rf"""(?P<comment>--[^\n]*|/\*.*?\*/)
        | [bBeEnNxX]'(?:[^']|'')*+' | {_STRING.pattern} | `(?:[^`]|``)*+` | \[[^\]]*\]
        | \d+\.\d+(?:[eE][-+]?\d+)? | {_WORD}+ | [<>=!]+ | \|\| | ->>? | \S
        """,
        re.VERBOSE | re.DOTALL,
    )
    backslash_escapes = False
    doubles_quotes = True

    def write(self, tokens: Sequence[str]) -> str:
        pieces = list(tokens[:1])
        for before, token in pairwise(tokens):
            pieces.append(token if self._are_glued(before, token) else f" {token}")
        return "".join(pieces)

    def _are_glued(self, before: str, token: str) -> bool:
        """Return whether two tokens are written with no space between them."""
        is_qualified = "." in (before, token) and not (before[0].isdigit() or token[0].isdigit())
        return is_qualified or (before, token) in _CUT_OPERATORS

    def proposed_for(self, forms: Sequence[str]) -> str:
        """Return the language of the engine that the queries were written for, if enough of them show it."""
        return likeliest_engine([self.tokens(form) for form in forms]) or self.name

    def tree(self, tokens: Sequence[str]) -> "Tree | None":
        nested = read_tree(["(", *tokens, ")"])
        return (SEQUENCE, *_clauses(nested)) if isinstance(nested, tuple) and nested else None

    def tokens_of(self, tree: Tree) -> list[str]:
        if isinstance(tree, str):
            return [tree]
        inner = super().tokens_of(tree)
        if tree[0] == _BRACKETS:
            return ["(", *inner, ")"]
        return inner if tree[0] == SEQUENCE else [str(tree[0]), *inner]

    def canonical(self, form: str, renamed: bool) -> "Tree | None":
        return _canonical(self, form, renamed)

    def fingerprint(self, form: str) -> Hashable:
        """Return its strings and clauses, and the columns that it compares."""
        return self._fingerprint_of(self.tokens(form))

    def _fingerprint_of(self, tokens: Sequence[str]) -> Hashable:
        tokens = [token for token in tokens if token not in "()"]
        compared = [token for token, after in pairwise(tokens) if after[0] in "<>=!" and token[0].isalpha()]
        strings_and_clauses = [token for token in tokens if token[0] == "'" or token.upper() in _CLAUSES]
        return tuple(sorted(token.lower() for token in (*compared, *strings_and_clauses)))

    def is_well_formed(self, form: str) -> bool:
        return self.is_sqlite(form) or self.canonical(form, renamed=False) is not None

    def is_sqlite(self, form: str) -> bool:
        """Return whether SQLite's parser accepts every statement of it."""
        ends = [match.end() for match in self.lexer.finditer(form) if match[0] == ";"]
        statements = (form[start:end] for start, end in pairwise([0, *ends, len(form)]))
        return _is_statement(self.tokens(form)) and all(map(sqlite_accepts, statements))

    def literal(self, token: str) -> tuple[str, str] | None:
        return (token[0], token[1:-1]) if _STRING.fullmatch(token) else None

    def value_positions(self, tokens: Sequence[str]) -> list[bool]:
        return [self.literal(token) is not None or token[0].isdigit() for token in tokens]

    def string_literal(self, text: str) -> str:
        """Return the token that stands for exactly this text."""
        if self.backslash_escapes:
            text = text.replace("\\", "\\\\")
        return "'" + text.replace("'", "''" if self.doubles_quotes else "\\'") + "'"

    def string_value(self, token: str) -> str | None:
        """Return the text that a string stands for, or None for any other token."""
        quote, inside = self.literal(token) or ("", "")
        if not quote:
            return None
        if quote in inside.replace(2 * quote, ""):  # it is spelt as MySQL would
            return re.sub(rf"\\.|{quote}{quote}", lambda escape: escape[0][1], inside)
        return inside.replace(2 * quote, quote)

    def quoted_name(self, name: str) -> str:
        """Return the name of a table or a column in quotes."""
        return "`" + name.replace("`", "``") + "`"  # in double quotes, SQLite takes an unknown name for a string

    def written_name(self, name: str) -> str:
        """Return the name of a table or a column as people write it: in quotes only if it needs them."""
        is_plain = name.isidentifier() and not self.is_reserved(name)
        return name if is_plain and sqlite_accepts(f"SELECT {name} FROM {name}") else self.quoted_name(name)

    def is_reserved(self, word: str) -> bool:
        """Return whether a word that is a column's name after a dot is something else on its own."""
        return word.upper() in _VALUE_WORDS

    def name_of(self, token: str) -> str:
        """Return the name that a token stands for, without its quotes and in the case in which the engine seeks it."""
        is_quoted = len(token) > 1 and token[0] in '"`['
        return token[1:-1].replace(2 * token[-1], token[-1]) if is_quoted else token


def sql_language(name: str) -> Sql:
    """Return the SQL language of this name, or of this dialect."""
    return cast(Sql, LANGUAGES[language_of_dialect(name)])


@lru_cache(maxsize=8192)  # each evaluation compares the same gold queries
def _canonical(sql: Sql, form: str, renamed: bool) -> "Tree | None":
    if tree := _canonical_for_sqlite(sql, form, renamed):
        return tree
    engines = engines_written_for(sql.tokens(form)) or []
    trees = ((engine, LANGUAGES[engine].canonical(form, renamed)) for engine in engines)
    return next(((f"for {engine}", tree) for engine, tree in trees if tree), None)


def _canonical_for_sqlite(sql: Sql, form: str, renamed: bool) -> "Tree | None":
    """Return the canonical tree of a query that SQLite accepts, or that sqlglot can read as SQLite's."""
    tokens, is_sqlite = sql.tokens(form), sql.is_sqlite(form)
    if not is_sqlite and not (_is_statement(tokens) and could_be_for_another_engine(tokens)):
        return None
    from semparse_core.sql.canonical import canonical_query, folded  # sqlglot is slow to import

    tree = canonical_query(sql.write(tokens), tokens, renamed)
    if is_sqlite:
        return tree or ("words", *folded(tokens))
    # The mark keeps a query that SQLite rejects from ever matching one that it accepts.
    return ("for another engine", tree) if tree else None


def _is_statement(tokens: Sequence[str]) -> bool:
    return first_word(tokens) in STATEMENTS


def first_word(tokens: Sequence[str]) -> str:
    """Return in capitals the first token that is no opening bracket."""
    return next((token.upper() for token in tokens if token != "("), "")


def _clauses(items: tuple[Tree, ...]) -> list[Tree]:
    """Return what comes before the first keyword, and then a subtree for each keyword."""
    parts: list[list[Tree]] = [[]]
    for item in items:
        if isinstance(item, str) and item.upper() in _CLAUSES:
            parts.append([])
        parts[-1].append(item if isinstance(item, str) else (_BRACKETS, *_clauses(item)))
    return [*parts[0], *map(tuple, parts[1:])]
