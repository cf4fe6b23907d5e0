"""Edits that each change one thing in a user's example, in its question and its query alike.

An edit returns None where it does not apply.
"""

import re
from collections.abc import Callable, Iterable
from itertools import chain
from random import Random

from semparse_core.augment.synthesis import wording
from semparse_core.augment.synthesis.domain import OPENING, Domain, SqlPair
from semparse_core.data import english
from semparse_core.sql.kinds import NUMBER
from semparse_core.sql.linking import OR
from semparse_core.sql.markers import literals
from semparse_core.sql.schema import Field

Edit = Callable[[SqlPair, Domain, Random], SqlPair | None]

_TURNED_COMPARISONS = {">": "<", "<": ">", ">=": "<=", "<=": ">="}
_TURNED_EXTREMES = {"MAX": "MIN", "MIN": "MAX", "DESC": "ASC", "ASC": "DESC"}


def other_category(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Filter by another category: customers in a country become customers in a city."""
    query = pair.query
    compared = [(index, text, domain.compared_field(query, index)) for index, text in literals(query, pair.sql.name)]
    fitting = [
        (index, text, field) for index, text, field in compared if field and field in domain.categories(field.table)
    ]
    if not fitting or OR in pair.question:
        return None
    index, marker, field = random.choice(fitting)
    other, name = random.choice(domain.categories(field.table)), domain.words(field)
    fields = [domain.field_at(query, place) for place in range(len(query.tokens))]
    is_used_once = domain.markers(pair.question).count(marker) == 1 == pair.form.count(marker) == fields.count(field)
    if other in fields or not is_used_once or query.compared_column(index) != index - 2:
        return None
    if _has(_replaced(pair.question, name, ""), name):
        return None  # it names the column twice
    # Unless the question names the column, its words must suit any category. "From" suits only an origin.
    nouns = domain.noun_pattern(field.table)
    neutral = rf"(?i)\b(?:in|for|are) {marker}\W*$|\b(?:the|all|many) {marker} (?:{nouns})\b"
    is_neutral = not domain.is_english or re.search(neutral, pair.question)
    if not _has(pair.question, name) and not (is_neutral and all(map(domain.is_told_by_value, (field, other)))):
        return None
    new_marker = f"{domain.kind(other)}{domain.unused_number(pair.question)}"
    question = _replaced(_replaced(pair.question, marker, new_marker), name, domain.words(other))
    test = f"{domain.name(other.name)} {query.tokens[index - 1]} {domain.string(new_marker)}"
    return pair.changed(question, pair.spliced(range(index - 2, index + 1), test))


def other_column(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Swap a column that the question names: the salary of someone becomes their email."""
    query = pair.query
    fields = {index: found for index in range(len(query.tokens)) if (found := domain.field_at(query, index))}
    named = [field for field in fields.values() if field.role != "key" and _has(pair.question, domain.words(field))]
    named = [field for field in named if field != domain.labels.get(field.column[0])]
    if not named:
        return None
    field = random.choice(named)
    places, others = [index for index in fields if fields[index] == field], domain.amounts(field.table)
    if len(places) > 1 or (domain.is_english and not _is_said_only_by_name(field, pair.question, domain)):
        return None
    if places[0] < pair.selected.stop and "(" not in query.tokens[: pair.selected.stop]:
        others += domain.schema.of_table(field.table, "name", "category", "date")
    elif field not in others:
        return None
    if not others or (other := random.choice(others)) in fields.values():
        return None
    question = _replaced(pair.question, domain.words(field), domain.words(other))
    return pair.changed(question, pair.spliced(range(places[0], places[0] + 1), domain.name(other.name)))


def other_head(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Ask something else about the same rows: list them, count them, or aggregate a column."""
    table, opening = domain.listed_table(pair), OPENING.match(pair.question)
    if not table or pair.query.word(1) == "DISTINCT":
        return None
    rest, is_joined = pair.question[opening.end() if opening else 0 :], len(pair.query.sources) > 1
    noun = domain.noun_in(rest, table)
    adjectives = domain.mention.sub("", rest[: noun.start()]).split() if noun else rest.split()[:1]
    if len(adjectives) > 1 or not english.COMMON_WORDS.isdisjoint(adjectives) or not (opening or noun):
        return None  # it asks for something of the rows, as in "the names of the staff"
    if not (
        noun[0].lower() in domain.nouns[table]
        if noun
        else opening and opening["counts"] and wording.is_plural("".join(adjectives))
    ):
        return None
    listing, selected = domain.listing(table, is_joined), [pair.query.tokens[index] for index in pair.selected]
    if opening and opening["counts"] and pair.query.word(1) != "COUNT":
        return None  # "how many credits does it have"
    if re.search(r"(?i)[?.] +\w|\band (?:their|its|what|how)\b", rest):
        return None  # the question goes on to ask for more
    if "," in selected and selected != pair.sql.tokens(listing):
        return None
    heads = [(random.choice(wording.LIST_OPENINGS), listing)]
    heads += [(random.choice(wording.COUNT_OPENINGS), domain.keywords("COUNT(*)"))] * 2
    if amounts := domain.amounts(table):
        field, function = random.choice(amounts), random.choice(list(wording.AGGREGATES))
        words = f"{random.choice(wording.AGGREGATES[function])} {domain.words(field)} of"
        aggregate = domain.keywords(function + "({})", domain.column(field, is_joined))
        heads.append((f"{random.choice(wording.VALUE_OPENINGS)} {words}", aggregate))
    words, head = random.choice(heads)
    return pair.changed(f"{words} {rest}".strip(), pair.spliced(pair.selected, head))


def other_aggregate(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Replace a pair's one aggregate function in both its query and its question, as an average by a total."""
    query = pair.query
    places = [index for index in range(len(query.tokens)) if query.word(index) in (*wording.AGGREGATES, "COUNT")]
    places = [index for index in places if query.word(index + 1) == "("]
    if len(places) != 1 or places[0] not in pair.selected or query.word(pair.place_of("ORDER")) == "ORDER":
        return None
    word = _only(pair.question, wording.AGGREGATES.get(query.word(places[0]), ()))
    field = domain.field_at(query, query.tokens.index(")", places[0]) - 1)
    if not word or not field or field not in domain.amounts(field.table) or _has(domain.words(field), word):
        return None
    if not re.search(rf"(?i)(?:^|the ){word} \w", pair.question):  # "how many total credits", "billed in total"
        return None
    function = random.choice(list(wording.AGGREGATES))
    question = _replaced(pair.question, word, random.choice(wording.AGGREGATES[function]))
    return pair.changed(question, pair.spliced(range(places[0], places[0] + 1), domain.keywords(function)))


def opposite(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Turn a comparison or an order round: over becomes under, and the highest the lowest."""
    query, turns = pair.query, _TURNED_COMPARISONS | _TURNED_EXTREMES
    places = [index for index in range(len(query.tokens)) if query.word(index) in turns]
    if len(places) != 1:
        return None
    (index,), is_comparison = places, query.word(places[0]) in _TURNED_COMPARISONS
    pairs = wording.OPPOSITE_COMPARISONS if is_comparison else wording.OPPOSITE_EXTREMES
    opposites = [words for both in pairs for words in (both, both[::-1]) if _has(pair.question, words[0])]
    if not opposites or (is_comparison and not _is_plain_comparison(pair, index, domain)):
        return None
    word, other = max(random.sample(opposites, len(opposites)), key=lambda words: len(words[0]))
    rest = _replaced(pair.question, word, "")
    if any(_has(rest, rival) for rival, _ in opposites) or (not is_comparison and _has(pair.question, f"at {word}")):
        return None  # the question has two such words, and either may be the one that the query follows
    turned = domain.keywords(turns[query.word(index)])
    return pair.changed(_replaced(pair.question, word, other), pair.spliced(range(index, index + 1), turned))


def reworded(pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
    """Paraphrase the question with a synonym, and keep the query."""
    question, words = pair.question, {token.upper() for token in pair.query.tokens}
    groups = (wording.COMPARISONS | wording.DIRECTIONS | wording.AGGREGATES).items()
    # A word is swapped only if the query has what it means, and it is no column's name, as `total` may be.
    present = [(word, group) for meaning, group in groups if meaning in words for word in group if _has(question, word)]
    present = [(word, group) for word, group in present if not _has(pair.form.replace("_", " "), word)]
    present = [(word, group) for word, group in present if not re.search(rf"(?i)\b(?:at|no|in) {word}\b", question)]
    present = [(word, group) for word, group in present if word not in ("most", "least")]  # "most expensive"
    if opening := OPENING.match(question):
        is_count = "COUNT" in words and not _has(question[opening.end() :], "number of")
        if opening["counts"] and is_count:
            present.append((opening[0].strip(), wording.COUNT_OPENINGS))
        elif not opening["counts"] and domain.listed_table(pair) and "COUNT" not in words:
            present.append((opening[0].strip(), wording.LIST_OPENINGS))
    openings = wording.VALUE_OPENINGS
    present += [(word, openings) for word in openings if word and question.lower().startswith(f"{word} ")]
    if not present:
        return None
    word, group = random.choice(present)
    return pair.changed(_replaced(question, word, random.choice(group)).strip(), pair.form)


IN_ANY_LANGUAGE: tuple[Edit, ...] = (other_category, other_column)
IN_ENGLISH: tuple[Edit, ...] = (other_head, other_aggregate, opposite, reworded)


def _is_said_only_by_name(field: Field, question: str, domain: Domain) -> bool:
    """Return whether nothing else in the question points to the column, as "phone number", "kg" and "when" do."""
    name, nouns = re.escape(domain.words(field)), domain.noun_pattern(field.table)
    plain = "|".join(sorted({*english.COMMON_WORDS, *chain(*wording.AGGREGATES.values())} - {"number", "in"}))
    stands_alone = re.search(rf"(?i)(?:^|\b(?:{plain}|s) |, ){name}(?:\s*[?.,]|$| (?:{plain}|in)\b)", question)
    if " " in domain.words(field) and _has(question, f"and {domain.words(field)}"):  # "first and last name"
        return False
    has_unit = re.search(rf"(?i)[$€£] ?{NUMBER}\d|{NUMBER}\d+ (?!(?:{plain}|in|{nouns})\b)\w", question)
    asks_for_a_sort = re.match(r"(?i)(?:who is|when|where|how much|how many)\b(?!.* with)", question)
    return bool(stands_alone) and not has_unit and not asks_for_a_sort


def _is_plain_comparison(pair: SqlPair, index: int, domain: Domain) -> bool:
    """Return whether the query compares with just what the question says, so that its mirror image is right too.

    It is not so where "after 2020" is `>= '2021-01-01'`, or "more than one" is `>= 2`.
    """
    operand = pair.query.tokens[index + 1]
    is_as_said = operand == "(" or domain.markers(operand) == [operand.strip("'\"")]
    is_inclusive = re.search(r"(?i)\bat (?:least|most)\b|\bor (?:more|less|fewer|equal)\b", pair.question)
    is_denied = wording.NEGATION.search(pair.question)  # "not over" is `<=`
    return is_as_said and pair.query.word(index).endswith("=") == bool(is_inclusive or is_denied)


def _has(question: str, words: str) -> bool:
    return bool(words) and re.search(rf"(?i)(?<!\w){re.escape(words)}(?!\w)", question) is not None


def _only(question: str, phrases: Iterable[str]) -> str | None:
    """Return the phrase that the question has, if it has exactly one of them."""
    found = {phrase for phrase in phrases if _has(question, phrase)}
    return found.pop() if len(found) == 1 else None


def _replaced(question: str, words: str, others: str) -> str:
    return re.sub(rf"(?i)(?<!\w){re.escape(words)}(?!\w)", others, question, count=1) if words else question
