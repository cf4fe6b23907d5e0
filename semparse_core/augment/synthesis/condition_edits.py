"""Edits of an example's conditions: negate one, change its bound, make it a list, add one, drop one, or swap two.

They need English. An edit returns None where it does not apply.
"""

import re
from collections.abc import Callable
from random import Random

from semparse_core.augment.synthesis import wording
from semparse_core.augment.synthesis.conditions import Condition, conditions_of, noun_phrase
from semparse_core.augment.synthesis.domain import Domain, SqlPair
from semparse_core.augment.synthesis.phrasebook import Phrasebook, span_of, with_one_condition
from semparse_core.augment.synthesis.variants import listed, negated, with_other_bound
from semparse_core.sql.schema import Field

_SHARE_OF_NEGATIONS_LISTED, _SHARE_OF_NEGATIONS_NARROWED = 0.2, 0.5
_SHARE_IN_NOUN = 0.4


def with_list(phrasebook: Phrasebook, pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Ask for two to four values in place of one."""
    return _varied(listed, phrasebook, pair, domain, random)


def with_comparison(phrasebook: Phrasebook, pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Compare an amount or a date in another way."""
    return _varied(with_other_bound, phrasebook, pair, domain, random)


def with_negation(phrasebook: Phrasebook, pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Ask about the rows that do not meet the condition.

    Often a second one is added that is not negated, as in "the dogs that are not in Leeds".
    """
    pair = without_condition(pair, domain, random) or pair
    parts = phrasebook.read(pair)
    if not parts or not domain.has_a_row_for_each(parts.table) or wording.NEGATION.search(pair.question):
        return None
    if parts.condition.field == domain.labels[parts.table]:
        return None  # nobody asks for the salary of all but one person
    if random.random() < _SHARE_OF_NEGATIONS_LISTED:
        pair = with_list(phrasebook, pair, domain, random) or pair
    denied = _varied(negated, phrasebook, pair, domain, random)
    if denied and random.random() < _SHARE_OF_NEGATIONS_NARROWED:
        return _adding(phrasebook.draw_in_noun(parts.table, random), phrasebook, denied, domain, random) or denied
    return denied


def with_condition(phrasebook: Phrasebook, pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Add a condition, which may be another example's: the best customers become the best customers in a country."""
    tables = [source.name for _, source in pair.query.sources if source.name in domain.labels and not source.alias]
    if not tables:
        return None
    table = random.choice(tables)
    in_noun = phrasebook.draw_in_noun(table, random) if random.random() < _SHARE_IN_NOUN else None
    return _adding(in_noun or phrasebook.draw(table, random, may_join=False), phrasebook, pair, domain, random)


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
    parts = phrasebook.read(pair)
    if not parts or not (condition := vary(parts.condition, domain, random)):
        return None
    test = condition.sql(domain, is_joined=len(pair.query.sources) > 1)
    return pair.changed(parts.question_with(condition), pair.spliced(pair.where, test))


def _adding(
    condition: Condition | None, phrasebook: Phrasebook, pair: SqlPair, domain: Domain, random: Random
) -> SqlPair | None:
    """Return the pair with a further condition on one of its tables, or None if that does not fit in."""
    query, where = pair.query, pair.where
    if not condition or not pair.is_one_select or "OR" in map(query.word, where):
        return None
    table = condition.field.column[0]
    tested = [domain.field_at(query, index) for index in range(where.start, len(query.tokens))]
    is_about_one_row = domain.labels[table] in (domain.field_at(query, index) for index in where)
    if is_about_one_row or _repeats(condition.field, tested, pair, domain):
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
    question, parts = pair.question.rstrip("?.! "), phrasebook.read(pair)
    noun, is_negated = domain.noun_in(question, table), wording.NEGATION.search(question)
    if parts and parts.condition.part == "noun":  # in "count the women", the noun is itself a condition
        if condition.part == "noun":
            return None
        noun = re.search(rf"(?<!\w){re.escape(parts.condition.words)}(?!\w)", question)
    is_denial = wording.NEGATION.search(condition.words)
    if is_denial and is_negated:
        return None
    # Beside the noun: "list the ACTIVE staff in Leeds", "list the staff WITH A CAR in Leeds".
    if noun and not is_denial and (is_negated or not parts or condition.is_in_noun or random.random() < 0.5):
        if question[noun.end() :].startswith(" and "):  # "the number of dorms and their capacity"
            return None
        return question[: noun.start()] + noun_phrase(noun[0], [condition]) + question[noun.end() :]
    # Otherwise at the end, unless the words could be about another table there, as in "the orders of clients IN LEEDS".
    is_only_table = len(pair.query.sources) == 1 and (noun or pair.where.stop == pair.place_of())
    is_clear = is_only_table or (parts and parts.table == table) or condition.field.role == "date"
    if is_negated or not is_clear or condition.is_in_noun:
        return None
    if condition.part == "modifier":  # "list the staff in Leeds WITH A CAR"
        return f"{question} {condition.words}"
    if not parts or not parts.noun:  # "the average salary in Leeds" has nobody to EARN OVER 100
        return None
    if parts.condition.part != "predicate":  # "list the staff in Leeds THAT EARN OVER 100"
        return f"{question} that {condition.words}"
    joint = random.choice(("and", "but")) if is_denial else "and"  # "who lives in Leeds BUT DOES NOT DRIVE"
    return f"{question} {joint} {condition.words}"
