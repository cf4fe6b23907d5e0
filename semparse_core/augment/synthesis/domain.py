"""What the schema and the examples show of each table: its nouns, what listing it selects, and its joins."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from semparse_core.augment.synthesis import wording
from semparse_core.data.words import plain_words
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql import english
from semparse_core.sql.linking import ValueLinker
from semparse_core.sql.markers import compared_columns, literals
from semparse_core.sql.rewriting import quoted_name
from semparse_core.sql.schema import Field, Schema
from semparse_core.sql.scopes import Query, folded_name
from semparse_core.sql.syntax import sqlite_accepts
from semparse_core.sql.value_index import Column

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
        """The indexes of the tokens between the outermost SELECT and its FROM."""
        return range(1, self.place_of("FROM"))

    def place_of(self, *keywords: str) -> int:
        """Return the index of the first of these keywords in the outermost SELECT, or else that SELECT's end."""
        query = self.query
        outermost = (index for index, scope in enumerate(query.scopes) if scope is query.scopes[0])
        return next((index for index in outermost if query.word(index) in (*keywords, ";")), len(query.tokens))

    def spliced(self, places: range, text: str) -> str:
        """Return the query with `text` in place of the tokens at these indexes."""
        tokens = self.query.tokens
        return SQL.write([*tokens[: places.start], *SQL.tokens(text), *tokens[places.stop :]])


@dataclass(frozen=True)
class Link:
    """A foreign key, or a join that the examples make."""

    foreign: Field
    key: Field  # the one that it refers to


def _counted(pair: SqlPair) -> tuple[str, str] | None:
    """Return the table and the x of `SELECT COUNT(x) FROM table`, or None for any other query."""
    query = pair.query
    sources = query.scopes[0].sources if query.scopes[0] else []
    if len(pair.selected) != 4 or query.word(1) != "COUNT" or len(sources) != 1 or not sources[0].table:
        return None
    return folded_name(sources[0].table), query.tokens[3]


class Domain:
    """The words and the style of SQL in which the user's examples speak of one database."""

    def __init__(self, examples: Sequence[SqlPair], schema: Schema, linker: ValueLinker) -> None:
        self.examples, self.schema, self.linker = examples, schema, linker
        self.tables = sorted({table for table, _ in schema.fields})
        self.is_english = wording.is_english([pair.question for pair in examples])
        queries = [pair.query for pair in examples]
        read_tables = (source.table for query in queries for _, source in query.sources)
        self.uses = Counter(folded_name(table) for table in read_tables if table)

        tokens = Counter(token for query in queries for token in query.tokens)
        self._spellings = {token.lower(): token for token, _ in reversed(tokens.most_common()) if token.isidentifier()}
        names = {name for column in schema.fields for name in column}
        used_names = [self._spellings[name] for name in names if name in self._spellings]
        self._names_in_capitals = bool(used_names) and all(map(str.isupper, used_names))
        self._keywords_in_lower_case = tokens["select"] > tokens["SELECT"]
        self._ending = [";"] if 2 * tokens[";"] > len(examples) else []
        quotes = Counter(query.tokens[index][0] for query in queries for index, _ in literals(query))
        self.quote = max("'\"", key=quotes.__getitem__)

        forms = [pair.form.upper() for pair in examples]
        by_nesting = sum(bool(re.search(r"= \( SELECT (MAX|MIN) ", form)) for form in forms)
        by_limit = sum(bool(re.search(r"LIMIT 1\b", form)) for form in forms)
        self.nests_superlatives = by_nesting > by_limit
        self._counts = Counter(filter(None, map(_counted, examples)))

    def counting_as_usual(self, pair: SqlPair) -> SqlPair:
        """Return the pair with COUNT(name) for its COUNT(*), where the examples mostly count so.

        Otherwise it would teach a second way to say the same thing.
        """
        counted = _counted(pair)
        by_star = sum(count for (_, argument), count in self._counts.items() if argument == "*")
        if counted is None or counted[1] != "*" or 2 * by_star >= self._counts.total():
            return pair
        table = counted[0]
        shown = [argument for (its_table, argument), _ in self._counts.most_common() if its_table == table]
        names = [self._spellings.get(field.name.lower()) for field in self.schema.of_table(table, "name")]
        argument = next(filter(None, [*shown, *names]), "*")
        return SqlPair(pair.question, pair.spliced(range(3, 4), argument))

    def name(self, name: str) -> str:
        """Return a table's or a column's name as the examples would write it."""
        if _needs_quotes(name):
            return quoted_name(name)
        return self._spellings.get(name.lower(), name.upper() if self._names_in_capitals else name)

    def column(self, field: Field, is_joined: bool) -> str:
        return f"{self.name(field.table)}.{self.name(field.name)}" if is_joined else self.name(field.name)

    def keywords(self, template: str, *parts: str) -> str:
        """Fill a template with the parts, and write its keywords, which are in capitals, as the examples do."""
        usual_case = str.lower if self._keywords_in_lower_case else str.upper
        respelt = re.sub("[A-Z]+", lambda word: self._spellings.get(word[0].lower(), usual_case(word[0])), template)
        return respelt.format(*parts)

    def finished(self, form: str) -> str:
        """Return the query spaced as plain SQL is, and with a semicolon if the examples have one."""
        return SQL.write([*SQL.tokens(form), *self._ending])

    def field_at(self, query: Query, index: int) -> Field | None:
        """Return the field that the token at this index names."""
        if query.word(index - 1) != "." and not query.is_bare_name(index):
            return None
        return self._first_field((table, folded_name(query.tokens[index])) for table in query.tables_of(index))

    def compared_field(self, query: Query, index: int) -> Field | None:
        """Return the field that the value at this index is compared with."""
        return self._first_field(compared_columns(query, index))

    def kind(self, field: Field) -> str | None:
        return self.linker.kind_of_column.get(field.column)

    def categories(self, table: str) -> list[Field]:
        return [field for field in self.schema.of_table(table, "name", "category") if self._is_category(field)]

    def words(self, field: Field) -> str:
        """Return the words of a column's name, without its table's name, which `customer_city` repeats."""
        words = english.name_words(field.name)
        table_words = [english.singular(word) for word in english.name_words(field.table)]
        return " ".join(words[1:] if words[1:] and words[0] in table_words else words)

    @cached_property
    def labels(self) -> dict[str, Field]:
        """For each table, the column that says which row is meant: a name, or else the key."""
        selected = Counter(self.field_at(pair.query, index) for pair in self.examples for index in pair.selected)
        uses = selected + self._compared
        labels = dict(self.schema.primary_keys)
        for table in self.tables:
            texts = self.schema.of_table(table, "name", "category")
            called_names = [field for field in texts if self.words(field) in ("name", "title", "full name", "label")]
            used_as_names = [field for field in texts if field.role == "name" and uses[field]]
            if names := called_names or used_as_names:
                labels[table] = max(names, key=lambda field: (field.role == "name", uses[field]))
        return labels

    @cached_property
    def links(self) -> list[Link]:
        """The schema's foreign keys between two tables, and the joins to a primary key that the examples make."""
        links = [Link(foreign, key) for foreign, key in self.schema.references if foreign.table != key.table]
        for pair in self.examples:
            for left, right in self._equated_fields(pair.query):
                for foreign, key in ((left, right), (right, left)):
                    if foreign.table != key.table and self.schema.primary_keys.get(key.column[0]) == key:
                        links.append(Link(foreign, key))
        return list(dict.fromkeys(links))

    @cached_property
    def joins(self) -> dict[Link, str]:
        """Each link's FROM clause. It is the examples' own, if they join just these two tables in this way."""
        clauses = dict.fromkeys(
            SQL.write(pair.query.tokens[pair.selected.stop + 1 : pair.place_of("WHERE", "GROUP", "ORDER")])
            for pair in self.examples
        )
        simple_clauses = [clause for clause in clauses if clause.count("=") == 1 and "(" not in clause]
        joins = {}
        for link in self.links:
            ends = self.column(link.key, True), self.column(link.foreign, True)
            shown = (clause for clause in simple_clauses if set(ends) <= set(clause.split()))
            tables = self.name(link.foreign.table), self.name(link.key.table)
            joins[link] = next(shown, self.keywords("{} JOIN {} ON {} = {}", *tables, *ends))
        return joins

    def links_from(self, table: str) -> list[Link]:
        return [link for link in self.links if link.foreign.column[0] == table]

    def listed_table(self, pair: SqlPair) -> str | None:
        """Return the table whose rows the pair lists or counts, if it does just that."""
        query = pair.query
        if not query.sources or query.word(pair.place_of("GROUP", "ORDER", "LIMIT", "UNION")) not in ("", ";"):
            return None
        if [query.word(index) for index in pair.selected] in (["COUNT", "(", "*", ")"], ["*"]):
            tables = [folded_name(source.table or "") for scope, source in query.sources if scope is query.scopes[0]]
            parents = {link.key.column[0] for table in tables for link in self.links_from(table)}
            return next((table for table in tables if table in self.labels and table not in parents), None)
        if "(" in query.tokens[: pair.selected.stop]:
            return None
        fields = [self.field_at(query, index) for index in pair.selected]
        return next((table for table, label in self.labels.items() if label in fields), None)

    def listing(self, table: str, is_joined: bool) -> str:
        """Return what a query selects when a question asks for the table's rows."""
        fields = self._listings.get(table, (self.labels[table],))
        if not fields:
            return f"{self.name(self.labels[table].table)}.*" if is_joined else "*"
        return ", ".join(self.column(field, is_joined) for field in fields)

    @cached_property
    def nouns(self) -> dict[str, list[str]]:
        """The plural nouns for each table's rows: its own name, which is listed twice, and those of the examples."""
        nouns = {}
        for table, label in self.labels.items():
            nouns[table] = [wording.plural(" ".join(english.name_words(label.table)))] * 2
        for pair in self.examples:
            listed, noun = self.listed_table(pair), self._noun_asked_for(pair.question)
            if listed and noun and noun not in nouns[listed]:
                nouns[listed].append(noun)
        return nouns

    @cached_property
    def _compared(self) -> Counter[Field | None]:
        """How often the examples compare each field with a string."""
        queries = [pair.query for pair in self.examples]
        return Counter(self.compared_field(query, index) for query in queries for index, _ in literals(query))

    @cached_property
    def _listings(self) -> dict[str, tuple[Field, ...]]:
        """The fields that the examples most often select to list each table. There are none for `*`."""
        votes: dict[str, Counter[tuple[Field, ...]]] = defaultdict(Counter)
        for pair in self.examples:
            if (table := self.listed_table(pair)) and pair.query.word(1) != "COUNT":
                fields = tuple(filter(None, (self.field_at(pair.query, index) for index in pair.selected)))
                if all(field.column[0] == table for field in fields):
                    votes[table][fields] += 1
        return {table: listings.most_common(1)[0][0] for table, listings in votes.items()}

    def _first_field(self, columns: Iterable[Column]) -> Field | None:
        return next((self.schema.fields[column] for column in columns if column in self.schema.fields), None)

    def _equated_fields(self, query: Query) -> Iterator[tuple[Field, Field]]:
        """Yield the two sides of each `a.x = b.y`."""
        for index, token in enumerate(query.tokens):
            if token == "=" and query.word(index + 2) == ".":
                left = self.field_at(query, index - 1)
                right = self.field_at(query, min(index + 3, len(query.tokens) - 1))
                if left and right:
                    yield left, right

    def _noun_asked_for(self, question: str) -> str | None:
        """Return the single noun that a question begins with, as `clients` in "list all clients in ..."."""
        opening = OPENING.match(question)
        rest = self.linker.marker_pattern.sub("", question[opening.end() if opening else 0 :])
        noun, after, *_ = [*plain_words(rest), "", ""]
        is_noun = noun.isalpha() and noun not in english.COMMON_WORDS
        stands_alone = not after or after in english.COMMON_WORDS
        return noun if is_noun and stands_alone and (opening or noun.endswith("s")) else None

    def _is_category(self, field: Field) -> bool:
        """Return whether questions filter by this field. The examples count too: in a small table, nothing repeats."""
        is_filtered_by = field.role == "category" or self._compared[field] > 0
        return is_filtered_by and self.kind(field) is not None and field != self.labels.get(field.column[0])


@cache
def _needs_quotes(name: str) -> bool:
    return not name.isidentifier() or not sqlite_accepts(f"SELECT {name} FROM {name}")
