"""The questions that can be asked of any table, worded with the names in the schema."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from semparse_core.augment.synthesis.conditions import Condition, random_condition
from semparse_core.augment.synthesis.domain import Domain, SqlPair
from semparse_core.sql import english
from semparse_core.sql.kinds import NUMBER
from semparse_core.sql.schema import Field, Role


@dataclass(frozen=True)
class _Rows:
    """Some of a table's rows."""

    domain: Domain
    table: str
    conditions: list[Condition]
    random: Random

    @property
    def is_joined(self) -> bool:
        return any(one.link for one in self.conditions)

    def column(self, field: Field) -> str:
        return self.domain.column(field, self.is_joined)

    def some_field(self, *roles: Role) -> Field | None:
        fields = self.domain.schema.of_table(self.table, *roles)
        return self.random.choice(fields) if fields else None

    def words(self, verb: str = "", as_one: bool = False) -> str:
        noun = self.random.choice(self.domain.nouns[self.table])
        before = [one.words for one in self.conditions if one.is_adjective]
        after = [one.words for one in self.conditions if not one.is_adjective]
        takes_verb = not after or not after[0].startswith(("does", "have", "whose"))
        return " ".join([*before, english.singular(noun) if as_one else noun, verb if takes_verb else "", *after])

    def select(self, selected: str, *further_tests: str) -> str:
        domain, link = self.domain, next((one.link for one in self.conditions if one.link), None)
        source = domain.joins[link] if link else domain.name(domain.labels[self.table].table)
        tests = [*further_tests, *(f"{self.column(one.field)} {one.test}" for one in self.conditions)]
        where = domain.keywords(" WHERE {}", domain.keywords(" AND ").join(tests)) if tests else ""
        return domain.keywords("SELECT {} FROM {}{}", selected, source, where)


def pair_from_schema(domain: Domain, random: Random) -> SqlPair | None:
    """None where the table that it drew lacks what the question needs. Tables that the examples use come up most."""
    tables = [table for table in domain.tables if table in domain.labels]
    if not tables:
        return None
    (table,) = random.choices(tables, [(0.1 + domain.uses[table]) ** 0.5 for table in tables])
    ((ask, counts),) = random.choices(list(_SHAPES), list(_SHAPES.values()))
    conditions = [random_condition(domain, table, random, may_join=not at) for at in range(random.choice(counts))]
    markers = [marker for one in conditions if one for marker in domain.linker.marker_pattern.findall(one.words)]
    if len(set(markers)) < len(markers):
        return None
    asked = ask(_Rows(domain, table, list(filter(None, conditions)), random))
    return SqlPair(" ".join(asked[0].split()), domain.finished(asked[1])) if asked else None


_Asked = tuple[str, str] | None


def _listing(rows: _Rows) -> _Asked:
    opening = rows.random.choice(english.LIST_OPENINGS)
    verb = rows.random.choice(
        ("are", "are", "do we have", "") if opening in ("which", "what") else ("", "", "that are")
    )
    words = rows.words(verb if rows.conditions else "")
    return f"{opening} {words}", rows.select(rows.domain.listing(rows.table, rows.is_joined))


def _count(rows: _Rows) -> _Asked:
    opening = rows.random.choice(english.COUNT_OPENINGS)
    verb = rows.random.choice(("are", "are", "are there", "do we have", "were", "")) if opening == "how many" else ""
    return f"{opening} {rows.words(verb)}", rows.select(rows.domain.keywords("COUNT(*)"))


def _aggregate(rows: _Rows) -> _Asked:
    if not (field := rows.some_field("number")):
        return None
    random, function = rows.random, rows.random.choice(("AVG", "AVG", "SUM", *english.AGGREGATES))
    opening = f"{random.choice(english.VALUE_OPENINGS)} {random.choice(english.AGGREGATES[function])}"
    words = f"{rows.domain.words(field)} {random.choice(('of', 'of', 'of the', 'for', 'of all'))} {rows.words()}"
    if len(rows.conditions) == 1 and random.random() < 0.3:  # the column's name may say which table is meant
        (one,), name = rows.conditions, rows.domain.words(field)
        words = f"{one.words} {name}" if one.is_adjective else f"{name} {one.words}"
    return f"{opening} {words}", rows.select(rows.domain.keywords(function + "({})", rows.column(field)))


def _superlative(rows: _Rows) -> _Asked:
    if not (field := rows.some_field("number")):
        return None
    domain, random, direction = rows.domain, rows.random, rows.random.choice(list(english.DIRECTIONS))
    extreme, one = f"the {random.choice(english.DIRECTIONS[direction])} {domain.words(field)}", rows.words(as_one=True)
    wordings = (f"which {one} has {extreme}", f"{random.choice(english.VALUE_OPENINGS)} {one} with {extreme}")
    listing, column = domain.listing(rows.table, rows.is_joined), rows.column(field)
    if domain.nests_superlatives:
        inner = rows.select(domain.keywords("MAX({})" if direction == "DESC" else "MIN({})", column))
        return random.choice(wordings), rows.select(listing, f"{column} = ({inner})")
    return random.choice(wordings), rows.select(listing) + _ordered(domain, column, direction, "1")


def _top_few(rows: _Rows) -> _Asked:
    field, count = rows.some_field("number"), f"{NUMBER}0"
    if not field or any(count in one.words for one in rows.conditions):
        return None
    random, name, direction = rows.random, rows.domain.words(field), rows.random.choice(list(english.DIRECTIONS))
    wordings = (
        f"{'top' if direction == 'DESC' else 'bottom'} {count} {rows.words()} by {name}",
        f"{count} {rows.words()} with the {random.choice(english.DIRECTIONS[direction])} {name}",
    )
    form = rows.select(rows.domain.listing(rows.table, rows.is_joined))
    question = f"{random.choice(english.LIST_OPENINGS)} {random.choice(wordings)}"
    return question, form + _ordered(rows.domain, rows.column(field), direction, count)


def _by_category(rows: _Rows) -> _Asked:
    domain, random = rows.domain, rows.random
    if not (categories := domain.categories(rows.table)):
        return None
    category, field = random.choice(categories), rows.some_field("number")
    each = f"{random.choice(('per', 'by', 'in each', 'for each'))} {domain.words(category)}"
    question, measure = f"{random.choice(english.COUNT_OPENINGS)} {rows.words()} {each}", domain.keywords("COUNT(*)")
    if field and random.random() < 0.5:
        function = random.choice(("AVG", "SUM"))
        question = f"{random.choice(english.AGGREGATES[function])} {domain.words(field)} of {rows.words()} {each}"
        measure = domain.keywords(function + "({})", rows.column(field))
    column = rows.column(category)
    return question, rows.select(f"{column}, {measure}") + domain.keywords(" GROUP BY {}", column)


def _property(rows: _Rows) -> _Asked:
    """Of one row: a column of its own, or the name of its parent."""
    domain, random, label = rows.domain, rows.random, rows.domain.labels[rows.table]
    noun = english.singular(random.choice(domain.nouns[rows.table]))
    if kind := domain.kind(label):
        thing, test = random.choice(("", "", "the ", f"{noun} ")) + f"{kind}0", f"= {domain.quote}{kind}0{domain.quote}"
    elif label.role == "key":
        thing, test = f"{noun} {random.choice(('', '', '#', 'number'))} {NUMBER}0", f"= {NUMBER}0"
    else:
        return None
    fields = domain.schema.of_table(rows.table, "name", "category", "number", "date")
    links = [one for one in domain.links if one.own.column[0] == rows.table and one.key.column[0] in domain.labels]
    wanted = [(field, domain.words(field), None) for field in fields if field != label]
    parents = [(domain.labels[one.key.column[0]], domain.words(one.own).removesuffix(" id"), one) for one in links]
    if not wanted and not parents:
        return None
    field, name, link = random.choice([*wanted, *parents])
    opening = random.choice(english.VALUE_OPENINGS)
    wordings = [f"{opening} {name} of {thing}", f"{opening} {name} for {thing}"]
    wordings += [f"{opening.removesuffix('the')} {thing} 's {name}", f"{thing} {name}"]
    wordings += [f"what {name} does {thing} have"]
    if field.role == "date":
        wordings += [f"when was {thing} {name}"] * 2
    elif field.role == "category" or link:
        wordings += [f"{random.choice(('which', 'what'))} {name} is {thing} {random.choice(('in', 'from', ''))}"] * 2
    one = _Rows(domain, rows.table, [Condition(label, test, thing, link=link)], random)
    return random.choice(wordings), one.select(one.column(field))


def _ordered(domain: Domain, column: str, direction: str, count: str) -> str:
    return domain.keywords(f" ORDER BY {{}} {direction} LIMIT {{}}", column, count)


# Each with the numbers of conditions to draw from, and how often it is asked.
_SHAPES: dict[tuple[Callable[[_Rows], _Asked], tuple[int, ...]], int] = {
    (_listing, (0, 1, 1, 1, 1, 1, 1, 2)): 5,
    (_count, (0, 1, 1, 1, 1, 1, 1, 2)): 5,
    (_aggregate, (0, 1, 1, 1)): 4,
    (_property, (0,)): 5,
    (_superlative, (0, 0, 1)): 2,
    (_top_few, (0, 0, 1)): 1,
    (_by_category, (0,)): 1,
}
