"""What the schema and the examples show of each table: its nouns, what listing it selects, and its joins."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from semparse_core.data.words import plain_words
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql import english
from semparse_core.sql.linking import ValueLinker
from semparse_core.sql.markers import compared_columns, literals
from semparse_core.sql.schema import Field, Schema
from semparse_core.sql.scopes import Query, folded_name
from semparse_core.sql.syntax import sqlite_accepts

SQL = LANGUAGES["sql"]
OPENING = re.compile(
    r"(?i)(?:(?P<counts>how many|count|(?:what is the |the )?number of)"
    r"|(?:what|who|which) are|which|what(?! \w+ the\b)|list|show(?: me)?|give me|find|name|get)"
    r"(?: all)?(?: of)?(?: the| our)? "
)


@dataclass(frozen=True)
class SqlPair:
    """A question with markers for its values, and its query in plain SQL."""

    question: str
    form: str

    @cached_property
    def query(self) -> Query:
        return Query(SQL.tokens(self.form))

    @cached_property
    def selected(self) -> range:
        """The places between the outermost SELECT and its FROM."""
        return range(1, self.place_of("FROM"))

    def place_of(self, *keywords: str) -> int:
        """Of the first of these in the outermost SELECT, or else its end."""
        query = self.query
        own = (at for at, scope in enumerate(query.scopes) if scope is query.scopes[0])
        return next((at for at in own if query.word(at) in (*keywords, ";")), len(query.tokens))

    def spliced(self, places: range, text: str) -> str:
        tokens = self.query.tokens
        return SQL.write([*tokens[: places.start], *SQL.tokens(text), *tokens[places.stop :]])


@dataclass(frozen=True)
class Link:
    """A foreign key, or a join that the examples make."""

    own: Field
    key: Field


def _counted(pair: SqlPair) -> tuple[str, str] | None:
    """Of `SELECT COUNT(x) FROM table`, the table and the x."""
    query = pair.query
    sources = query.scopes[0].sources if query.scopes[0] else []
    if len(pair.selected) != 4 or query.word(1) != "COUNT" or len(sources) != 1 or not sources[0].table:
        return None
    return folded_name(sources[0].table), query.tokens[3]


class Domain:
    def __init__(self, examples: Sequence[SqlPair], schema: Schema, linker: ValueLinker) -> None:
        self.examples, self.schema, self.linker = examples, schema, linker
        tokens = Counter(token for one in examples for token in one.query.tokens)
        names = {name for column in schema.fields for name in column}
        self._spellings = {token.lower(): token for token, _ in reversed(tokens.most_common()) if token.isidentifier()}
        used = [self._spellings[name] for name in names if name in self._spellings]
        self._names_in_capitals = bool(used) and all(map(str.isupper, used))
        self._keywords_in_lower_case = tokens["select"] > tokens["SELECT"]
        self._ending = [";"] if 2 * tokens[";"] > len(examples) else []
        quotes = Counter(one.query.tokens[at][0] for one in examples for at, _ in literals(one.query))
        self.quote = max("'\"", key=quotes.__getitem__)
        self.uses = Counter(folded_name(one.table) for pair in examples for _, one in pair.query.sources if one.table)
        self.tables = sorted({table for table, _ in schema.fields})
        self.is_english = english.is_english([one.question for one in examples])
        forms = [one.form.upper() for one in examples]
        nested = sum(bool(re.search(r"= \( SELECT (MAX|MIN) ", form)) for form in forms)
        self.nests_superlatives = nested > sum(bool(re.search(r"LIMIT 1\b", form)) for form in forms)
        self._counts = Counter(filter(None, map(_counted, examples)))

    def counting_as_usual(self, pair: SqlPair) -> SqlPair:
        """Where the examples mostly write COUNT(name), a pair with COUNT(*) would teach a second way to say it."""
        counted, by_stars = _counted(pair), sum(count for (_, what), count in self._counts.items() if what == "*")
        if counted is None or counted[1] != "*" or 2 * by_stars >= self._counts.total():
            return pair
        shown = (what for (table, what), _ in self._counts.most_common() if table == counted[0])
        names = (self._spellings.get(field.name.lower()) for field in self.schema.of_table(counted[0], "name"))
        return SqlPair(pair.question, pair.spliced(range(3, 4), next(shown, None) or next(filter(None, names), "*")))

    def name(self, name: str) -> str:
        """A table's or a column's, as the examples would write it."""
        if _needs_quotes(name):
            return "`" + name.replace("`", "``") + "`"
        return self._spellings.get(name.lower(), name.upper() if self._names_in_capitals else name)

    def column(self, field: Field, is_joined: bool) -> str:
        return f"{self.name(field.table)}.{self.name(field.name)}" if is_joined else self.name(field.name)

    def keywords(self, template: str, *parts: str) -> str:
        """`template` is SQL in capitals, with braces for the parts."""
        usual = str.lower if self._keywords_in_lower_case else str.upper
        return re.sub("[A-Z]+", lambda word: self._spellings.get(word[0].lower(), usual(word[0])), template).format(
            *parts
        )

    def finished(self, form: str) -> str:
        return SQL.write([*SQL.tokens(form), *self._ending])

    def field_at(self, query: Query, at: int) -> Field | None:
        if query.word(at - 1) != "." and not query.is_bare_name(at):
            return None
        columns = ((table, folded_name(query.tokens[at])) for table in query.tables_of(at))
        return next((self.schema.fields[one] for one in columns if one in self.schema.fields), None)

    def compared_field(self, query: Query, at: int) -> Field | None:
        return next((self.schema.fields[one] for one in compared_columns(query, at) if one in self.schema.fields), None)

    def kind(self, field: Field) -> str | None:
        return self.linker.kind_of_column.get(field.column)

    def categories(self, table: str) -> list[Field]:
        return [one for one in self.schema.of_table(table, "name", "category") if self._is_category(one)]

    def words(self, field: Field) -> str:
        """Without its table's name, which `customer_city` repeats."""
        words, own = english.name_words(field.name), map(english.singular, english.name_words(field.table))
        return " ".join(words[1:] if words[1:] and words[0] in own else words)

    @cached_property
    def labels(self) -> dict[str, Field]:
        """The column that says which row is meant: a name, or else the key."""
        selected = Counter(self.field_at(one.query, at) for one in self.examples for at in one.selected)
        labels = dict(self.schema.primary_keys)
        for table in self.tables:
            texts = self.schema.of_table(table, "name", "category")
            called = [one for one in texts if self.words(one) in ("name", "title", "full name", "label")]
            if names := called or [one for one in texts if one.role == "name" and selected[one] + self._compared[one]]:
                labels[table] = max(names, key=lambda one: (one.role == "name", selected[one] + self._compared[one]))
        return labels

    @cached_property
    def links(self) -> list[Link]:
        links = [Link(*one) for one in self.schema.references if one[0].table != one[1].table]
        for query in (one.query for one in self.examples):
            for at in (at for at, token in enumerate(query.tokens) if token == "=" and query.word(at + 2) == "."):
                sides = self.field_at(query, at - 1), self.field_at(query, min(at + 3, len(query.tokens) - 1))
                for own, key in (sides, sides[::-1]):
                    if own and key and own.table != key.table and self.schema.primary_keys.get(key.column[0]) == key:
                        links.append(Link(own, key))
        return list(dict.fromkeys(links))

    @cached_property
    def joins(self) -> dict[Link, str]:
        """Each link's FROM clause: the examples' own, if they join just these two tables in this way."""
        clauses = dict.fromkeys(
            SQL.write(one.query.tokens[one.selected.stop + 1 : one.place_of("WHERE", "GROUP", "ORDER")])
            for one in self.examples
        )
        joins = {}
        for link in self.links:
            ends = self.column(link.key, True), self.column(link.own, True)
            shown = (one for one in clauses if one.count("=") == 1 and "(" not in one and set(ends) <= set(one.split()))
            tables = self.name(link.own.table), self.name(link.key.table)
            joins[link] = next(shown, self.keywords("{} JOIN {} ON {} = {}", *tables, *ends))
        return joins

    def listed_table(self, pair: SqlPair) -> str | None:
        """The table whose rows it lists or counts, if it does just that."""
        query = pair.query
        if not query.sources or query.word(pair.place_of("GROUP", "ORDER", "LIMIT", "UNION")) not in ("", ";"):
            return None
        if [query.word(at) for at in pair.selected] in (["COUNT", "(", "*", ")"], ["*"]):
            own = [folded_name(one.table or "") for scope, one in query.sources if scope is query.scopes[0]]
            parents = {link.key.column[0] for link in self.links if link.own.column[0] in own}
            return next((table for table in own if table in self.labels and table not in parents), None)
        fields = [self.field_at(query, at) for at in pair.selected]
        if "(" in query.tokens[: pair.selected.stop]:
            return None
        return next((table for table, label in self.labels.items() if label in fields), None)

    def listing(self, table: str, is_joined: bool) -> str:
        """What a question that asks for its rows selects."""
        fields = self._listings.get(table, (self.labels[table],))
        if not fields:
            return f"{self.name(self.labels[table].table)}.*" if is_joined else "*"
        return ", ".join(self.column(one, is_joined) for one in fields)

    @cached_property
    def nouns(self) -> dict[str, list[str]]:
        """In the plural: each table's own name, and what the examples call its rows."""
        nouns = {}
        for table, label in self.labels.items():
            nouns[table] = [english.plural(" ".join(english.name_words(label.table)))] * 2
        for one in self.examples:
            opening, listed = OPENING.match(one.question), self.listed_table(one)
            rest = self.linker.marker_pattern.sub("", one.question[opening.end() if opening else 0 :])
            noun, after, *_ = [*plain_words(rest), "", ""]
            is_noun = (
                noun.isalpha() and noun not in english.COMMON_WORDS and (not after or after in english.COMMON_WORDS)
            )
            if listed and is_noun and (opening or noun.endswith("s")) and noun not in nouns[listed]:
                nouns[listed].append(noun)
        return nouns

    @cached_property
    def _compared(self) -> Counter[Field | None]:
        return Counter(self.compared_field(one.query, at) for one in self.examples for at, _ in literals(one.query))

    @cached_property
    def _listings(self) -> dict[str, tuple[Field, ...]]:
        """Empty for `*`."""
        votes: dict[str, Counter[tuple[Field, ...]]] = defaultdict(Counter)
        for one in self.examples:
            if (table := self.listed_table(one)) and one.query.word(1) != "COUNT":
                fields = tuple(filter(None, (self.field_at(one.query, at) for at in one.selected)))
                votes[table][fields] += all(field.column[0] == table for field in fields)
        return {table: own.most_common(1)[0][0] for table, own in votes.items() if own.total()}

    def _is_category(self, field: Field) -> bool:
        """In a small table, a city may not repeat."""
        is_filtered_by = field.role == "category" or self._compared[field] > 0
        return is_filtered_by and self.kind(field) is not None and field != self.labels.get(field.column[0])


@cache
def _needs_quotes(name: str) -> bool:
    return not name.isidentifier() or not sqlite_accepts(f"SELECT {name} FROM {name}")
