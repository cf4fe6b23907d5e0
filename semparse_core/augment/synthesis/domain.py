"""What the schema and the examples show of each table: its nouns, what listing it selects, and its joins."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from semparse_core.augment.synthesis import wording
from semparse_core.data import english
from semparse_core.data.words import plain_words
from semparse_core.sql.engines.contract import Tables
from semparse_core.sql.kinds import YEARLIKE
from semparse_core.sql.language import Sql
from semparse_core.sql.linking import OR, ValueLinker
from semparse_core.sql.markers import NEXT, compared_columns, kind_of, literals
from semparse_core.sql.schema import Field, Role, Schema
from semparse_core.sql.scopes import Query, folded_name, is_name
from semparse_core.sql.value_index import Column

OPENING = re.compile(
    r"(?i)(?:(?P<counts>how many|count|(?:what is the |the )?(?:total )?number of)"
    r"|(?:what|who|which) are|which|what(?! \w+ the\b)|list|show(?: me)?|give me|find|name|get)"
    r"(?: all)?(?: of)?(?: the| our)? "
)


@dataclass(frozen=True)
class SqlPair:
    """A question with markers for its values, and its query in plain SQL."""

    question: str
    form: str
    sql: Sql  # the query's language

    def changed(self, question: str, form: str) -> "SqlPair":
        return SqlPair(" ".join(question.split()), form, self.sql)

    @cached_property
    def query(self) -> Query:
        return Query(self.sql.tokens(self.form))

    @cached_property
    def selected(self) -> range:
        """The indexes of the tokens between the outermost SELECT and its FROM."""
        return range(1, self.place_of("FROM"))

    @cached_property
    def where(self) -> range:
        """The indexes of the tokens after the outermost WHERE. Without one, the empty range where it would go."""
        end = self.place_of("GROUP", "HAVING", "ORDER", "LIMIT", "UNION", "INTERSECT", "EXCEPT")
        return range(min(self.place_of("WHERE") + 1, end), end)

    @property
    def is_one_select(self) -> bool:
        return len(set(self.query.scopes)) == 1

    def place_of(self, *keywords: str) -> int:
        """Return the index of the first of these keywords in the outermost SELECT, or else that SELECT's end."""
        query = self.query
        outermost = (index for index, scope in enumerate(query.scopes) if scope is query.scopes[0])
        return next((index for index in outermost if query.word(index) in (*keywords, ";")), len(query.tokens))

    def spliced(self, places: range, text: str) -> str:
        """Return the query with `text` in place of the tokens at these indexes."""
        tokens = self.query.tokens
        return self.sql.write([*tokens[: places.start], *self.sql.tokens(text), *tokens[places.stop :]])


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

    def __init__(self, examples: Sequence[SqlPair], schema: Schema, linker: ValueLinker, tables: Tables) -> None:
        self.examples, self.schema, self.linker = examples, schema, linker
        self.sql = examples[0].sql
        self._types = {
            (table, name.lower()): declared for table in tables for name, declared in tables[table].columns.items()
        }
        self.tables = sorted({table for table, _ in schema.fields})
        queries = [pair.query for pair in examples]
        read_tables = (source.table for query in queries for _, source in query.sources)
        self.uses = Counter(folded_name(table) for table in read_tables if table)

        tokens = Counter(token for query in queries for token in query.tokens)
        self._spellings = {token.lower(): token for token, _ in reversed(tokens.most_common()) if token.isidentifier()}
        self._quoted_names = {folded_name(token): token for token in tokens if is_name(token) and token[0] in '"`['}
        names = {name for column in schema.fields for name in column}
        used_names = [self._spellings[name] for name in names if name in self._spellings]
        self._names_in_capitals = bool(used_names) and all(map(str.isupper, used_names))
        self._keywords_in_lower_case = tokens["select"] > tokens["SELECT"]
        self._ending = [";"] if 2 * tokens[";"] > len(examples) else []
        strings = [(query, index) for query in queries for index, _ in literals(query, self.sql.name)]
        quotes = Counter(query.tokens[index][0] for query, index in strings if not self.field_at(query, index))
        self._quote = max("'\"", key=quotes.__getitem__)
        self.unequal = "<>" if tokens["<>"] > tokens["!="] else "!="
        marker = linker.marker_pattern.pattern
        value = rf"(?:{YEARLIKE} )?{marker}(?: {re.escape(OR)} {marker})*"
        # All that stands for one value in a question: a marker for each of its kinds, and any quotes around them.
        self.mention = re.compile(rf"(?:\" {value} \"|' {value} '|{value})")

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
        return pair.changed(pair.question, pair.spliced(range(3, 4), argument))

    def name(self, name: str) -> str:
        """Return a table's or a column's name as the examples would write it."""
        written, folded = self.sql.written_name(name), name.lower()
        if written != name:
            return self._quoted_names.get(folded, written)
        if self.sql.name_of(name.upper()) != self.sql.name_of(name) and self.sql.dialect != "sqlite":
            return name  # its letter case matters
        usual = self._quoted_names.get(folded, name.upper() if self._names_in_capitals else name)
        return self._spellings.get(folded, usual)

    def column(self, field: Field, is_joined: bool) -> str:
        return f"{self.name(field.table)}.{self.name(field.name)}" if is_joined else self.name(field.name)

    def string(self, text: str) -> str:
        """Return a literal for a text that has no quotes in it."""
        return f"{self._quote}{text}{self._quote}"

    def truth(self, field: Field) -> str:
        """Return the value of a flag that is set."""
        return "1" if field.role == "number" else self.keywords("TRUE")

    def is_stored_as_text(self, field: Field) -> bool:
        return re.search("(?i)char|text|clob|string", self._types.get(field.column, "")) is not None

    def markers(self, text: str) -> list[str]:
        return [marker.removesuffix(NEXT) for marker in self.linker.marker_pattern.findall(text)]

    def unused_number(self, text: str) -> int:
        """Return a number above that of any marker in the text."""
        return max((int(marker.removeprefix(kind_of(marker))) + 1 for marker in self.markers(text)), default=0)

    def renumbered(self, texts: Sequence[str], start: int = 0) -> list[str]:
        """Return the texts with each kind's markers numbered in the order in which the first text has them."""
        names: dict[str, str] = {}
        for marker in dict.fromkeys(self.markers(texts[0])):
            kind = kind_of(marker)
            names[marker] = f"{kind}{start + sum(kind_of(earlier) == kind for earlier in names)}"
        names |= {marker + NEXT: name + NEXT for marker, name in names.items()}
        return [self.linker.marker_pattern.sub(lambda found: names.get(found[0], found[0]), text) for text in texts]

    def keywords(self, template: str, *parts: str) -> str:
        """Fill a template with the parts, and write its keywords, which are in capitals, as the examples do."""
        usual_case = str.lower if self._keywords_in_lower_case else str.upper
        respelt = re.sub("[A-Z]+", lambda word: self._spellings.get(word[0].lower(), usual_case(word[0])), template)
        return respelt.format(*parts)

    def finished(self, form: str) -> str:
        """Return the query spaced as plain SQL is, and with a semicolon if the examples have one."""
        return self.sql.write([*self.sql.tokens(form), *self._ending])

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

    def amounts(self, table: str) -> list[Field]:
        """Return the table's numbers that can be added up and ordered, which flags and postcodes cannot."""
        return [field for field in self.schema.of_table(table, "number") if field in self._amounts]

    def named_flags(self, table: str) -> list[Field]:
        """Return the table's booleans, its numbers with names such as `is_open`, and those that are said as flags."""
        return [
            field
            for field in self.schema.of_table(table, "number", "other")
            if re.fullmatch(r"(?i)bool(ean)?|tinyint\(1\)", self._types.get(field.column, ""))
            or (field.role == "number" and self.words(field).startswith(("is ", "has ")))
            or field in self._said_as_flags
        ]

    def is_flag(self, field: Field) -> bool:
        """Return whether the column holds only 0 and 1, as far as its name and the examples show."""
        tests = self._tests[field]
        is_named = field in self.named_flags(field.table) or self.words(field).endswith(("ed", "ive", "ble", "flag"))
        return tests <= {"= 0", "= 1"} and (is_named or len(tests) == 2)

    def has_codes(self, field: Field) -> bool:
        """Return whether the examples only test the field for values that their questions lack, as in `sex = 'F'`."""
        tests = self._tests[field]
        return bool(tests) and all(re.match(r"= [\d'\"]", test) and not self.markers(test) for test in tests)

    def is_told_by_value(self, field: Field, *other_tables: str) -> bool:
        """Return whether no other column has the field's kind of value, as a destination has that of an origin."""
        tables = {field.table, *other_tables}
        texts = [other for table in tables for other in self.schema.of_table(table, "name", "category")]
        return all(other == field or self.kind(other) != self.kind(field) for other in texts)

    def has_a_row_for_each(self, table: str) -> bool:
        """Return whether each thing has one row. A river with a row for each state is not simply outside one."""
        return table in self.schema.primary_keys or self.labels[table].role == "name"

    def says_column(self, text: str, table: str, *roles: Role) -> bool:
        """Return whether the text ends with the last word of the name of one of the table's columns."""
        endings = {word for field in self.schema.of_table(table, *roles) for word in self.words(field).split()[-1:]}
        return any(english.singular(word) in map(english.singular, endings) for word in plain_words(text)[-1:])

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
            self.sql.write(pair.query.tokens[pair.selected.stop + 1 : pair.place_of("WHERE", "GROUP", "ORDER")])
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

    def rows_of(self, pair: SqlPair) -> tuple[str | None, Link | None]:
        """Return the table that a query selects from, if it reads just that one or also its parent, and their link."""
        query = pair.query
        tables = [folded_name(source.table or "") for _, source in query.sources]
        equated = {frozenset(fields) for fields in self._equated_fields(query)}
        link = next((link for link in self.links if equated == {frozenset((link.foreign, link.key))}), None)
        table = link.foreign.column[0] if link else next(iter(tables), None)
        selected = filter(None, (self.field_at(query, index) for index in pair.selected))
        is_plain = pair.is_one_select and len(tables) == 1 + bool(link) and table in self.labels
        return (table, link) if is_plain and all(field.column[0] == table for field in selected) else (None, None)

    def listed_table(self, pair: SqlPair) -> str | None:
        """Return the table whose rows the pair lists or counts, if it does just that."""
        query, (table, _) = pair.query, self.rows_of(pair)
        if not table or pair.where.stop != pair.place_of():
            return None
        if [query.word(index) for index in pair.selected] in (["COUNT", "(", "*", ")"], ["*"]):
            return table
        is_labelled = self.labels[table] in (self.field_at(query, index) for index in pair.selected)
        return table if is_labelled and "(" not in query.tokens[: pair.selected.stop] else None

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
            # "Women" is no noun for all the staff, and "names" none for anything.
            has_code = any(self._is_constant(pair.query, index) for index in pair.where)
            if listed and noun and noun not in nouns[listed] and not has_code and not self._is_attribute(noun, listed):
                nouns[listed].append(noun)
        return nouns

    def noun_pattern(self, *tables: str) -> str:
        """Return a regular expression for the nouns of these tables' rows, in the plural or the singular."""
        nouns = {noun for table in tables for noun in self.nouns.get(table.lower(), ())} - {"s"}
        return "|".join(sorted({*nouns, *map(english.singular, nouns)}, reverse=True)) or "(?!)"

    def noun_in(self, question: str, table: str) -> re.Match[str] | None:
        """Return the first noun for the table's rows, unless it is a part of a longer one, as in "staff names"."""
        noun = re.search(rf"(?i)(?<![\w-])(?:{self.noun_pattern(table)})(?![\w'\u2019-])", question)
        following = question[noun.end() :].split()[:1] if noun else []
        is_compound = any(self._is_attribute(word, table) or self.markers(word) for word in following)
        return None if is_compound else noun

    @cached_property
    def noun_kinds(self) -> set[str]:
        """The kinds of value that are nouns for rows, as "How many cats are there?" shows a species to be."""
        kinds: set[str] = set()
        for pair in self.examples:
            opening = OPENING.match(pair.question)
            value = opening and self.mention.match(pair.question, opening.end())
            if value and self.listed_table(pair) and wording.is_idle(pair.question[value.end() :]):
                kinds.update(map(kind_of, self.markers(pair.form)))
        return kinds

    @cached_property
    def _tests(self) -> defaultdict[Field, set[str]]:
        """The two tokens that follow each field in the examples' WHERE clauses, as `= 1`."""
        tests = defaultdict(set)
        for pair in self.examples:
            for index in pair.where:
                if field := self.field_at(pair.query, index):
                    tests[field].add(" ".join(pair.query.tokens[index + 1 : index + 3]))
        return tests

    @cached_property
    def _said_as_flags(self) -> set[Field]:
        """The numbers that are only tested for 0 or 1, and whose name an example uses as in "are not insured"."""
        flags = set()
        for pair in self.examples:
            for field in filter(None, (self.field_at(pair.query, index) for index in pair.where)):
                name = re.escape(self.words(field))
                said = rf"(?i)(?:\b(?:is|are|was|were|not) |n't |\bun|\bnon-?){name}\b"
                said += rf"|\b{name} (?:{self.noun_pattern(field.table)})\b" if name.endswith("ed") else ""
                if field.role == "number" and self._tests[field] <= {"= 0", "= 1"} and re.search(said, pair.question):
                    flags.add(field)
        return flags

    @cached_property
    def _amounts(self) -> set[Field]:
        """The numbers, less identifiers, codes that the examples test, and text, in which 9 comes after 10."""
        amounts = set()
        for field in self.schema.fields.values():
            is_coded = bool(self._tests[field]) and all(re.match(r"= [\d'\"]", test) for test in self._tests[field])
            is_named = self.words(field).rpartition(" ")[2] in wording.IDENTIFIERS
            if field.role == "number" and not (is_coded or is_named or self.is_stored_as_text(field)):
                amounts.add(field)
        return amounts.difference(*map(self.named_flags, self.tables))

    @cached_property
    def _compared(self) -> Counter[Field | None]:
        """How often the examples compare each field with a string."""
        queries = [pair.query for pair in self.examples]
        return Counter(
            self.compared_field(query, index) for query in queries for index, _ in literals(query, self.sql.name)
        )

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
        rest = question[opening.end() if opening else 0 :]
        noun, after, *_ = [*plain_words(self.mention.sub("", rest)), "", ""]
        is_noun = noun.isalpha() and noun not in english.COMMON_WORDS
        if self.mention.match(rest) and not wording.is_plural(noun):  # the value is the noun: "how many dogs live in"
            return None
        stands_alone = not after or after in english.COMMON_WORDS - {"and", "or"}
        return noun if is_noun and stands_alone and (opening or noun.endswith("s")) else None

    def _is_constant(self, query: Query, index: int) -> bool:
        token = query.tokens[index]
        is_value = token[0] in "'\"0123456789" or token.upper() in ("TRUE", "FALSE", "NULL")
        return is_value and not self.markers(token) and not self.field_at(query, index)

    def _is_attribute(self, word: str, table: str) -> bool:
        """Return whether the word is for something that the table's rows have, such as their names."""
        is_general = english.singular(word.lower()) in ("name", "id", "detail", "information", "info", "content")
        return is_general or self.says_column(word, table, "name", "category", "number", "date")

    def _is_category(self, field: Field) -> bool:
        """Return whether questions filter by this field. The examples count too: in a small table, nothing repeats."""
        is_filtered_by = field.role == "category" or self._compared[field] > 0
        return is_filtered_by and self.kind(field) is not None and field != self.labels.get(field.column[0])
