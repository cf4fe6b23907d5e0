"""Edits that each change one thing in a user's example, in its question and its query alike.

An edit returns None where it does not apply.
"""

import re
from collections.abc import Callable, Iterable
from random import Random

from semparse_core.augment.synthesis import wording
from semparse_core.augment.synthesis.conditions import random_condition
from semparse_core.augment.synthesis.domain import OPENING, SQL, Domain, SqlPair
from semparse_core.sql import english
from semparse_core.sql.kinds import YEARLIKE
from semparse_core.sql.linking import OR
from semparse_core.sql.markers import literals

Edit = Callable[[SqlPair, Domain, Random], SqlPair | None]

_TURNED = {">": "<", "<": ">", ">=": "<=", "<=": ">=", "MAX": "MIN", "MIN": "MAX", "DESC": "ASC", "ASC": "DESC"}
_AFTER_WHERE = ("GROUP", "ORDER", "LIMIT", "UNION", "INTERSECT", "EXCEPT")


def other_category(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Filter by another category: customers in a country become customers in a city."""
    query = pair.query
    compared = [(index, text, domain.compared_field(query, index)) for index, text in literals(query)]
    fitting = [
        (index, text, field) for index, text, field in compared if field and field in domain.categories(field.table)
    ]
    if not fitting or OR in pair.question:
        return None
    index, marker, field = random.choice(fitting)
    other = random.choice(domain.categories(field.table))
    new_marker = f"{domain.kind(other)}0"
    is_used_once = _has(pair.question, marker) and pair.form.count(marker) <= 1
    if new_marker in pair.question or not is_used_once or query.compared_column(index) != index - 2:
        return None
    question = _replaced(_replaced(pair.question, marker, new_marker), domain.words(field), domain.words(other))
    test = f"{domain.name(other.name)} {query.tokens[index - 1]} {domain.quote}{new_marker}{domain.quote}"
    return SqlPair(question, pair.spliced(range(index - 2, index + 1), test))


def other_column(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Swap a column that the question names: the salary of someone becomes their email."""
    query = pair.query
    fields = {index: found for index in range(len(query.tokens)) if (found := domain.field_at(query, index))}
    named = [field for field in fields.values() if field.role != "key" and _has(pair.question, domain.words(field))]
    named = [field for field in named if field != domain.labels.get(field.column[0])]
    if not named:
        return None
    field = random.choice(named)
    places = [index for index in fields if fields[index] == field]
    is_only_shown = places[-1] < pair.selected.stop and "(" not in query.tokens[: pair.selected.stop]
    if not is_only_shown and field.role != "number":
        return None
    others = domain.schema.of_table(field.table, "number", *(("name", "category", "date") if is_only_shown else ()))
    if not others or (other := random.choice(others)) in fields.values():
        return None
    tokens = [domain.name(other.name) if index in places else token for index, token in enumerate(query.tokens)]
    return SqlPair(_replaced(pair.question, domain.words(field), domain.words(other)), SQL.write(tokens))


def other_head(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Ask something else about the same rows: list them, count them, or aggregate a column."""
    table, opening = domain.listed_table(pair), OPENING.match(pair.question)
    rest = pair.question[opening.end() if opening else 0 :]
    first = next(iter(domain.linker.marker_pattern.sub("", rest).lower().split()), "")
    if not table or (not opening and first not in domain.nouns[table]) or first in english.COMMON_WORDS:
        return None
    if opening and not opening["counts"] and wording.plural(first) != first and first not in domain.nouns[table]:
        return None  # it asks for one thing, as in "which river is the longest"
    is_joined = sum(scope is pair.query.scopes[0] for scope, _ in pair.query.sources) > 1
    heads = [(random.choice(wording.LIST_OPENINGS), domain.listing(table, is_joined))]
    heads += [(random.choice(wording.COUNT_OPENINGS), domain.keywords("COUNT(*)"))] * 2
    if amounts := domain.schema.of_table(table, "number"):
        field, function = random.choice(amounts), random.choice(list(wording.AGGREGATES))
        words = f"{random.choice(wording.AGGREGATES[function])} {domain.words(field)} of"
        selected = domain.keywords(function + "({})", domain.column(field, is_joined))
        heads.append((f"{random.choice(wording.VALUE_OPENINGS)} {words}", selected))
    words, selected = random.choice(heads)
    return SqlPair(f"{words} {rest}".strip(), pair.spliced(pair.selected, selected))


def other_aggregate(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Replace a pair's one aggregate function in both its query and its question, as an average by a total."""
    places = [index for index in pair.selected if pair.query.word(index) in wording.AGGREGATES]
    if len(places) != 1 or not (word := _only(pair.question, wording.AGGREGATES[pair.query.word(places[0])])):
        return None
    function = random.choice(list(wording.AGGREGATES))
    question = _replaced(pair.question, word, random.choice(wording.AGGREGATES[function]))
    return SqlPair(question, pair.spliced(range(places[0], places[0] + 1), domain.keywords(function)))


def opposite(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Turn a comparison or an order round: over becomes under, and the highest the lowest."""
    places = [index for index in range(len(pair.query.tokens)) if pair.query.word(index) in _TURNED]
    both_ways = [words for opposites in wording.OPPOSITES for words in (opposites, opposites[::-1])]
    opposites = [(word, other) for word, other in both_ways if _has(pair.question, word)]
    if len(places) != 1 or not opposites:
        return None
    (index,), (word, other) = places, random.choice(opposites)
    if any(word not in rival and rival not in word for rival, _ in opposites):
        return None  # the question has two such words, and either may be the one that the query follows
    turned = domain.keywords(_TURNED[pair.query.word(index)])
    return SqlPair(_replaced(pair.question, word, other), pair.spliced(range(index, index + 1), turned))


def with_condition(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Add a condition: the best customers become the best customers in a country."""
    query = pair.query
    tables = [source.name for _, source in query.sources if source.name in domain.labels and not source.alias]
    compared = [domain.compared_field(query, index) for index in range(len(query.tokens))]
    is_about_one_row = len(query.sources) == 1 and any(label in compared for label in domain.labels.values())
    is_simple = len(set(query.scopes)) == 1 and query.word(pair.place_of("OR")) != "OR"
    if not tables or is_about_one_row or not is_simple:
        return None
    table = random.choice(tables)
    condition = random_condition(domain, table, random, may_join=False)
    if not condition or condition.is_adjective or condition.field in compared or domain.labels[table] in compared:
        return None
    if any(marker in pair.question for marker in domain.linker.marker_pattern.findall(condition.words)):
        return None
    end = pair.place_of(*_AFTER_WHERE)
    test = f"{domain.column(condition.field, is_joined=len(query.sources) > 1)} {condition.test}"
    clause = domain.keywords("AND {}" if pair.place_of("WHERE") < end else "WHERE {}", test)
    return SqlPair(f"{pair.question.rstrip('?. ')} {condition.words.strip()}", pair.spliced(range(end, end), clause))


def without_condition(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Drop one of two conditions, if the question says it only with an adjective, or after a preposition."""
    query, start, end = pair.query, pair.place_of("WHERE") + 1, pair.place_of(*_AFTER_WHERE)
    words = [query.word(index) for index in range(start, end)]
    if words.count("AND") != 1 or not {"(", "OR", "BETWEEN"}.isdisjoint(words) or OR in pair.question:
        return None
    middle = start + words.index("AND")
    dropped = random.choice((range(start, middle + 1), range(middle, end)))
    markers = domain.linker.marker_pattern.findall(SQL.write(query.tokens[dropped.start : dropped.stop]))
    field = next(filter(None, (domain.field_at(query, index) for index in dropped)), None)
    if len(markers) != 1 or not field or field.role not in ("category", "date"):
        return None
    if _has(pair.question, domain.words(field)):  # the column's name would be left over
        return None
    if len(query.sources) > 1 and field.column[0] != domain.listed_table(pair):  # its join would be left over
        return None
    prepositions = "|".join(sorted(english.PREPOSITIONS))
    question = re.sub(rf"(?i)\b(?:(?:{prepositions}) )?(?:{YEARLIKE} )?{markers[0]}\b,?", "", pair.question)
    return SqlPair(" ".join(question.lstrip(", ").split()), pair.spliced(dropped, ""))


def reworded(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Paraphrase the question with a synonym, and keep the query."""
    synonyms = [*wording.COMPARISONS.values(), *wording.DIRECTIONS.values(), *wording.AGGREGATES.values()]
    present = [(word, group) for group in synonyms for word in group if _has(pair.question, word)]
    openings = [wording.COUNT_OPENINGS, wording.VALUE_OPENINGS, wording.LIST_OPENINGS]
    present += [(word, group) for group in openings for word in group if pair.question.lower().startswith(f"{word} ")]
    if not present:
        return None
    word, group = random.choice(present)
    if group is wording.LIST_OPENINGS and not domain.listed_table(pair):
        return None
    return SqlPair(_replaced(pair.question, word, random.choice(group)).strip(), pair.form)


IN_ANY_LANGUAGE: tuple[Edit, ...] = (other_category, other_column)
IN_ENGLISH: tuple[Edit, ...] = (other_head, other_aggregate, opposite, with_condition, without_condition, reworded)


def _has(question: str, words: str) -> bool:
    return bool(words) and re.search(rf"(?i)(?<!\w){re.escape(words)}(?!\w)", question) is not None


def _only(question: str, phrases: Iterable[str]) -> str | None:
    """Return the phrase that the question has, if it has exactly one of them."""
    found = {phrase for phrase in phrases if _has(question, phrase)}
    return found.pop() if len(found) == 1 else None


def _replaced(question: str, words: str, others: str) -> str:
    return re.sub(rf"(?i)(?<!\w){re.escape(words)}(?!\w)", others, question, count=1) if words else question
