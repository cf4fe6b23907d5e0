"""The questions that can be asked of any table, worded with the names in the schema."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from random import Random
from typing import NamedTuple

from semparse_core.augment.synthesis import wording
from semparse_core.augment.synthesis.conditions import Condition, noun_phrase
from semparse_core.augment.synthesis.domain import Domain, SqlPair
from semparse_core.augment.synthesis.phrasebook import Phrasebook
from semparse_core.data import english
from semparse_core.sql.kinds import NUMBER
from semparse_core.sql.schema import Field

_TRIES_PER_CONDITION = 3
_SHARE_IN_NOUN = 0.35  # of the conditions that stand beside another
_SHARE_WITH_CONJUNCTION = 0.5  # of the pairs of conditions that allow one


@dataclass(frozen=True)
class _Rows:
    """Some of a table's rows."""

    domain: Domain
    table: str
    conditions: list[Condition]
    random: Random
    conjunction: str = ""  # "and" or "or", if the question has one between its last two conditions

    @property
    def is_joined(self) -> bool:
        return any(condition.link for condition in self.conditions)

    @property
    def is_negated(self) -> bool:
        return any(map(_is_negated, self.conditions))

    def column(self, field: Field) -> str:
        return self.domain.column(field, self.is_joined)

    def some_amount(self) -> Field | None:
        fields = self.domain.amounts(self.table)
        return self.random.choice(fields) if fields else None

    def words(self, verb: str = "", singular: bool = False) -> str:
        """Return a noun phrase for these rows, with the verb after the noun where the conditions allow one."""
        noun = self.random.choice(self.domain.nouns[self.table])
        is_sentence = bool(verb) and not verb.startswith("that")
        conditions = self.conditions
        if self.conjunction:  # "are insured or are female", "are insured or female"
            first, second = map(_as_predicate, conditions[-2:])
            if first.startswith("are ") and conditions[-1].part != "predicate" and self.random.random() < 0.5:
                second = conditions[-1].words
            both = replace(conditions[-1], words=f"{first} {self.conjunction} {second}", part="predicate")
            conditions = [*conditions[:-2], both]
        return noun_phrase(english.singular(noun) if singular else noun, conditions, verb, is_sentence)

    def select(self, selected: str, *further_tests: str) -> str:
        """Return the query that selects this from these rows."""
        domain, link = self.domain, next((condition.link for condition in self.conditions if condition.link), None)
        source = domain.joins[link] if link else domain.name(domain.labels[self.table].table)
        tests = list(further_tests)
        tests += [condition.sql(domain, self.is_joined) for condition in self.conditions]
        if self.conjunction == "or":
            tests[-2:] = [domain.keywords("({} OR {})" if len(tests) > 2 else "{} OR {}", *tests[-2:])]
        where = domain.keywords(" WHERE {}", domain.keywords(" AND ").join(tests)) if tests else ""
        return domain.keywords("SELECT {} FROM {}{}", selected, source, where)


def pair_from_schema(phrasebook: Phrasebook, domain: Domain, random: Random) -> SqlPair | None:
    """Return a random question about a random table, or None if the table lacks what that question needs.

    The tables that the examples use come up most.
    """
    tables = [table for table in domain.tables if table in domain.labels]
    if not tables:
        return None
    (table,) = random.choices(tables, [(0.1 + domain.uses[table]) ** 0.5 for table in tables])
    (shape,) = random.choices(_SHAPES, [shape.weight for shape in _SHAPES])
    conditions = _conditions(table, random.choice(shape.condition_counts), phrasebook, domain, random)
    conjunction = ""
    if len(conditions) == 2 and all(map(_takes_conjunction, conditions)) and random.random() < _SHARE_WITH_CONJUNCTION:
        conjunction = random.choice(("or", "or", "and"))
        random.shuffle(conditions)
        noun = phrasebook.draw_in_noun(table, random) if random.random() < _SHARE_IN_NOUN else None
        if noun and all(noun.field != condition.field for condition in conditions):  # "dogs that are male or insured"
            conditions.insert(0, noun.apart_from(" ".join(condition.words for condition in conditions), domain))
    asked = shape.ask(_Rows(domain, table, conditions, random, conjunction))
    if asked is None:
        return None
    question, form = asked
    return SqlPair(" ".join(question.split()), domain.finished(form), domain.sql)


def _conditions(table: str, count: int, phrasebook: Phrasebook, domain: Domain, random: Random) -> list[Condition]:
    """Return up to `count` conditions that can be said together, in the order of their words."""
    conditions: list[Condition] = []
    for _ in range(count * _TRIES_PER_CONDITION):
        if len(conditions) == count:
            break
        in_noun = phrasebook.draw_in_noun(table, random) if count > 1 and random.random() < _SHARE_IN_NOUN else None
        condition = in_noun or phrasebook.draw(table, random, may_join=not any(earlier.link for earlier in conditions))
        if condition and not any(_clash(earlier, condition) for earlier in conditions):
            conditions.append(condition.apart_from(" ".join(earlier.words for earlier in conditions), domain))
    # Words that followed a negation would seem to be negated too.
    return sorted(
        conditions,
        key=lambda condition: (_is_negated(condition), condition.part != "adjective", condition.part != "noun"),
    )


def _clash(first: Condition, second: Condition) -> bool:
    are_negated = _is_negated(first) and _is_negated(second)
    return first.field == second.field or first.part == second.part == "noun" or are_negated


def _is_negated(condition: Condition) -> bool:
    return wording.NEGATION.search(condition.words) is not None


def _takes_conjunction(condition: Condition) -> bool:
    """Return whether the condition can stand beside an "or". A join would drop the rows that have no parent."""
    return not (condition.link or _is_negated(condition) or condition.words.startswith("whose "))


def _as_predicate(condition: Condition) -> str:
    if condition.part == "predicate":
        return condition.words
    return f"have {condition.words[5:]}" if condition.words.startswith("with ") else f"are {condition.words}"


_Asked = tuple[str, str] | None  # a question and its query


def _listing(rows: _Rows) -> _Asked:
    opening = rows.random.choice(wording.LIST_OPENINGS)
    verbs = ("are", "are", "do we have", "") if opening in ("which", "what") else ("", "", "that are")
    verb = rows.random.choice(verbs)
    words = rows.words(verb if rows.conditions else "")
    return f"{opening} {words}", rows.select(rows.domain.listing(rows.table, rows.is_joined))


def _count(rows: _Rows) -> _Asked:
    opening = rows.random.choice(wording.COUNT_OPENINGS)
    verb = rows.random.choice(("are", "are", "are there", "do we have", "were", "")) if opening == "how many" else ""
    return f"{opening} {rows.words(verb)}", rows.select(rows.domain.keywords("COUNT(*)"))


def _aggregate(rows: _Rows) -> _Asked:
    if not (field := rows.some_amount()):
        return None
    random, function = rows.random, rows.random.choice(("AVG", "AVG", "SUM", *wording.AGGREGATES))
    opening = f"{random.choice(wording.VALUE_OPENINGS)} {random.choice(wording.AGGREGATES[function])}"
    words = f"{rows.domain.words(field)} {random.choice(('of', 'of', 'of the', 'for', 'of all'))} {rows.words()}"
    if len(rows.conditions) == 1 and random.random() < 0.3:  # the column's name may say which table is meant
        (condition,), name = rows.conditions, rows.domain.words(field)
        if condition.part in ("adjective", "modifier"):
            words = noun_phrase(name, [condition])
    return f"{opening} {words}", rows.select(rows.domain.keywords(function + "({})", rows.column(field)))


def _superlative(rows: _Rows) -> _Asked:
    if not (field := rows.some_amount()) or rows.is_negated:
        return None
    domain, random, direction = rows.domain, rows.random, rows.random.choice(list(wording.DIRECTIONS))
    extreme = f"the {random.choice(wording.DIRECTIONS[direction])} {domain.words(field)}"
    row = rows.words(singular=True)
    wordings = (f"which {row} has {extreme}", f"{random.choice(wording.VALUE_OPENINGS)} {row} with {extreme}")
    listing, column = domain.listing(rows.table, rows.is_joined), rows.column(field)
    if domain.nests_superlatives:
        inner = rows.select(domain.keywords("MAX({})" if direction == "DESC" else "MIN({})", column))
        return random.choice(wordings), rows.select(listing, f"{column} = ({inner})")
    return random.choice(wordings), rows.select(listing) + _ordered(domain, column, direction, "1")


def _top_few(rows: _Rows) -> _Asked:
    field, count = rows.some_amount(), f"{NUMBER}{rows.domain.unused_number(rows.words())}"
    if not field or rows.is_negated:
        return None
    random, name, direction = rows.random, rows.domain.words(field), rows.random.choice(list(wording.DIRECTIONS))
    wordings = (
        f"{'top' if direction == 'DESC' else 'bottom'} {count} {rows.words()} by {name}",
        f"{count} {rows.words()} with the {random.choice(wording.DIRECTIONS[direction])} {name}",
    )
    form = rows.select(rows.domain.listing(rows.table, rows.is_joined))
    question = f"{random.choice(wording.LIST_OPENINGS)} {random.choice(wordings)}"
    return question, form + _ordered(rows.domain, rows.column(field), direction, count)


def _by_category(rows: _Rows) -> _Asked:
    domain, random = rows.domain, rows.random
    if not (categories := domain.categories(rows.table)):
        return None
    category, field = random.choice(categories), rows.some_amount()
    each = f"{random.choice(('per', 'by', 'in each', 'for each'))} {domain.words(category)}"
    question, measure = f"{random.choice(wording.COUNT_OPENINGS)} {rows.words()} {each}", domain.keywords("COUNT(*)")
    if field and random.random() < 0.5:
        function = random.choice(("AVG", "SUM"))
        question = f"{random.choice(wording.AGGREGATES[function])} {domain.words(field)} of {rows.words()} {each}"
        measure = domain.keywords(function + "({})", rows.column(field))
    column = rows.column(category)
    return question, rows.select(f"{column}, {measure}") + domain.keywords(" GROUP BY {}", column)


def _property(rows: _Rows) -> _Asked:
    """Ask about one row: for a column of its own, or for the name of its parent."""
    domain, random, label = rows.domain, rows.random, rows.domain.labels[rows.table]
    noun = english.singular(random.choice(domain.nouns[rows.table]))
    if kind := domain.kind(label):
        thing, value = random.choice(("", "", "the ", f"{noun} ")) + f"{kind}0", domain.string(f"{kind}0")
    elif label.role == "key" and not domain.is_stored_as_text(label):
        thing, value = f"{noun} {random.choice(('', '', '#', 'number'))} {NUMBER}0", f"{NUMBER}0"
    else:
        return None
    fields = domain.schema.of_table(rows.table, "name", "category", "number", "date")
    links = [link for link in domain.links_from(rows.table) if link.key.column[0] in domain.labels]
    wanted = [(field, domain.words(field), None) for field in fields if field != label]
    parents = [
        (domain.labels[link.key.column[0]], domain.words(link.foreign).removesuffix(" id"), link) for link in links
    ]
    if not wanted and not parents:
        return None
    field, name, join = random.choice([*wanted, *parents])
    opening = random.choice(wording.VALUE_OPENINGS)
    wordings = [f"{opening} {name} of {thing}", f"{opening} {name} for {thing}"]
    wordings += [f"{opening.removesuffix('the')} {thing} 's {name}", f"{thing} {name}"]
    wordings += [f"what {name} does {thing} have"]
    if field.role == "date":
        wordings += [f"when was {thing} {name}"] * 2
    elif field.role == "category" or join:
        wordings += [f"{random.choice(('which', 'what'))} {name} is {thing} {random.choice(('in', 'from', ''))}"] * 2
    row = _Rows(domain, rows.table, [Condition(label, "=", (value,), thing, link=join)], random)
    return random.choice(wordings), row.select(row.column(field))


def _ordered(domain: Domain, column: str, direction: str, count: str) -> str:
    return domain.keywords(f" ORDER BY {{}} {direction} LIMIT {{}}", column, count)


class _Shape(NamedTuple):
    """A sort of question."""

    ask: Callable[[_Rows], _Asked]
    condition_counts: tuple[int, ...]  # from which the number of its conditions is drawn
    weight: int  # how often it is asked


_SHAPES = [
    _Shape(_listing, (0, 1, 1, 1, 1, 1, 2, 2, 2, 2), weight=5),
    _Shape(_count, (0, 1, 1, 1, 1, 1, 2, 2, 2, 2), weight=5),
    _Shape(_aggregate, (0, 1, 1, 1, 2), weight=4),
    _Shape(_property, (0,), weight=4),
    _Shape(_superlative, (0, 0, 1), weight=2),
    _Shape(_top_few, (0, 0, 1), weight=1),
    _Shape(_by_category, (0,), weight=1),
]
