"""Edits of an example's conditions: negate one, make it a list, add one, drop one, or say two in the other order.

They need English. An edit returns None where it does not apply.
"""

import re
from collections.abc import Callable
from random import Random

from semparse_core.augment.synthesis import wording
from semparse_core.augment.synthesis.conditions import Condition, conditions_of, noun_phrase
from semparse_core.augment.synthesis.domain import Domain, SqlPair
from semparse_core.augment.synthesis.phrasebook import Phrasebook, span_of, with_one_condition
from semparse_core.augment.synthesis.variants import listed, negated
from semparse_core.sql.schema import Field

_SHARE_OF_NEGATIONS_LISTED = 0.2


def with_list(phrasebook: Phrasebook, pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Ask for two to four values in place of one."""
    return _varied(listed, phrasebook, pair, domain, random)


def with_negation(phrasebook: Phrasebook, pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Ask about the rows that do not meet the condition."""
    reading = phrasebook.read(pair)
    if not reading or not domain.has_a_row_for_each(reading.table) or wording.NEGATION.search(pair.question):
        return None
    if reading.condition.field == domain.labels[reading.table]:
        return None  # nobody asks for the salary of all but one person
    if random.random() < _SHARE_OF_NEGATIONS_LISTED:
        pair = with_list(phrasebook, pair, domain, random) or pair
    return _varied(negated, phrasebook, pair, domain, random)


def with_condition(phrasebook: Phrasebook, pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Add a condition, which may be another example's: the best customers become the best customers in a country."""
    query, where = pair.query, pair.where
    tables = [source.name for _, source in query.sources if source.name in domain.labels and not source.alias]
    if not tables or not pair.is_one_select or "OR" in map(query.word, where):
        return None
    table = random.choice(tables)
    tested = [domain.field_at(query, index) for index in range(where.start, len(query.tokens))]
    condition = phrasebook.draw(table, random, may_join=False)
    is_about_one_row = domain.labels[table] in (domain.field_at(query, index) for index in where)
    if not condition or is_about_one_row or _repeats(condition.field, tested, pair, domain):
        return None
    condition = condition.apart_from(pair.question, domain)
    if not (question := _question_with(condition, table, pair, phrasebook, domain, random)):
        return None
    test = condition.sql(domain, is_joined=len(query.sources) > 1)
    # The tests stand in the order of their words, where that is plain.
    if where and not question.endswith(condition.words):
        return pair.changed(question, pair.spliced(range(where.start, where.start), domain.keywords("{} AND", test)))
    clause = domain.keywords("AND {}" if where else "WHERE {}", test)
    return pair.changed(question, pair.spliced(range(where.stop, where.stop), clause))


def without_condition(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Drop one of two conditions, with its words."""
    shorter = list(with_one_condition(pair, domain))
    return random.choice(shorter) if shorter else None


def reordered(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Say two conditions in the other order: from one town to another becomes to the other from the one."""
    spans = [span_of(condition, pair, domain) for condition in conditions_of(pair, domain).values()]
    if len(spans) != 2 or not spans[0] or not spans[1]:
        return None
    first, second = sorted((spans[0], spans[1]), key=min)
    cuts = (0, first.start, first.stop, second.start, second.stop, len(pair.question))
    before, earlier, between, later, after = (pair.question[cuts[part] : cuts[part + 1]] for part in range(5))
    are_phrases = all(words.split()[0] in wording.PLACING for words in (earlier, later))
    return pair.changed(f"{before}{later} {earlier}{after}", pair.form) if are_phrases and between == " " else None


def _varied(
    vary: Callable[[Condition, Domain, Random], Condition | None],
    phrasebook: Phrasebook,
    pair: SqlPair,
    domain: Domain,
    random: Random,
) -> SqlPair | None:
    reading = phrasebook.read(pair)
    if not reading or not (condition := vary(reading.condition, domain, random)):
        return None
    test = condition.sql(domain, is_joined=len(pair.query.sources) > 1)
    return pair.changed(reading.question_with(condition), pair.spliced(pair.where, test))


def _repeats(field: Field, tested: list[Field | None], pair: SqlPair, domain: Domain) -> bool:
    """Return whether the query already tests or groups by this field, or lists its values."""
    shown = [domain.field_at(pair.query, index) for index in pair.selected]
    return field in tested or (field.is_text and field in shown)


def _question_with(
    condition: Condition, table: str, pair: SqlPair, phrasebook: Phrasebook, domain: Domain, random: Random
) -> str | None:
    """Return the question with a further condition's words, at a place where they can only be about the table's rows.

    A negation comes last, since "except those in Leeds with a car" would deny both.
    """
    question, reading = pair.question.rstrip("?.! "), phrasebook.read(pair)
    noun, is_negated = domain.noun_in(question, table), wording.NEGATION.search(question)
    if reading and reading.condition.part == "noun":  # as "women" is
        if condition.part == "noun":
            return None
        noun = re.search(rf"\b{reading.condition.words}\b", question)
    if wording.NEGATION.search(condition.words):
        if is_negated:
            return None
    elif noun and (is_negated or not reading or condition.part in ("adjective", "noun") or random.random() < 0.5):
        if question[noun.end() :].startswith(" and "):  # "the number of dorms and their capacity"
            return None
        return question[: noun.start()] + noun_phrase(noun[0], [condition]) + question[noun.end() :]
    is_only_table = len(pair.query.sources) == 1 and (noun or pair.where.stop == pair.place_of())
    is_clear = is_only_table or (reading and reading.table == table) or condition.field.role == "date"
    if is_negated or not is_clear or condition.part in ("adjective", "noun"):
        return None
    if condition.part == "modifier":
        return f"{question} {condition.words}"
    if not reading or not reading.noun:
        return None
    joints = ("and", "but") if wording.NEGATION.search(condition.words) else ("and",)
    return f"{question} {random.choice(joints) if reading.condition.part == 'predicate' else 'that'} {condition.words}"
