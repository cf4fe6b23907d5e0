"""Finds the words in which the user's examples say their conditions, so that other questions can say them too.

"How many shipments went to Peru?" shows that "went to" tests the country, and "List the active staff" that "active"
stands for `active = 1`. An example is passed over wherever it is unclear which of its words say the condition.

A "coded" condition is one whose value the question does not contain, so it has no marker: "women" for `sex = 'F'`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from random import Random

from semparse_core.augment.synthesis import wording
from semparse_core.augment.synthesis.conditions import Condition, PartOfSpeech, conditions_of
from semparse_core.augment.synthesis.domain import OPENING, Domain, SqlPair
from semparse_core.augment.synthesis.schema_conditions import schema_condition
from semparse_core.augment.synthesis.variants import listed, negated, with_other_bound
from semparse_core.data import english
from semparse_core.data.words import plain_words
from semparse_core.sql.schema import Field

_SHARE_FROM_EXAMPLES, _SHARE_LISTED, _SHARE_WITH_OTHER_BOUND = 0.5, 0.15, 0.6
_SHARE_NEGATED, _SHARE_OF_CODED_NEGATED = 0.2, 0.35
# A coded condition is known only from the examples, while the schema gives words for any other column.
_WEIGHT_OF_CODED = 3
_LONGEST_PHRASE = 6  # words, without its values
_AFTER_NOUN = re.compile(r"(?i)(?P<verb> (?:are there|do we have))?(?P<relative> (?:that|who|which)\b)? ?(?P<words>.*)")
_TAKES_A_VERB = re.compile(r"(?i)(?:how many|which|what)(?: of)?(?: the| our)? ")
_SAYS_MORE = re.compile(r"(?i)[,;:?.(]|\b(?:and|or|but|their|its|each|per|what|which|how|when|where|only|all|also)\b")
_NOT_A_VERB = re.compile(rf"(?i)(?:{'|'.join(sorted(wording.PLACING))}|whose|not|over|under|above|below|\w+ing) ")
_INVERTED = re.compile(r"(?i)(?:do|does|did|can) (?!not )|(?:has|have|had) (?:we|you|i) ")


class Phrasebook:
    """The conditions that the examples put on each table, by the column that they test."""

    def __init__(self, domain: Domain) -> None:
        self._domain = domain
        self._conditions: dict[str, dict[Field, list[Condition]]] = defaultdict(lambda: defaultdict(list))
        shortened = [shorter for pair in domain.examples for shorter in _with_one_condition(pair, domain)]
        for table, condition in filter(None, map(self._read, [*domain.examples, *shortened])):
            if condition.field != domain.labels[table]:
                self._conditions[table][condition.field] += _usages(condition, domain)

    def draw(self, table: str, random: Random, may_join: bool = True) -> Condition | None:
        """Return a random condition on the table's rows, from the examples or the schema. Some are lists or negated."""
        domain = self._domain
        shown = [said for field, said in self._conditions[table].items() if may_join or field.column[0] == table]
        if shown and random.random() < _SHARE_FROM_EXAMPLES:
            (said,) = random.choices(
                shown, [1 if domain.markers(said[0].words) else _WEIGHT_OF_CODED for said in shown]
            )
            condition = random.choice(said)
        elif from_schema := schema_condition(domain, table, random, may_join):
            condition = from_schema
        else:
            return None
        if random.random() < _SHARE_WITH_OTHER_BOUND:
            condition = with_other_bound(condition, domain, random) or condition
        if random.random() < _SHARE_LISTED:
            condition = listed(condition, domain, random) or condition
        share_negated = _SHARE_NEGATED if domain.markers(condition.words) else _SHARE_OF_CODED_NEGATED
        if random.random() < share_negated and domain.has_a_row_for_each(table):
            condition = negated(condition, domain, random) or condition
        return condition

    def draw_in_noun(self, table: str, random: Random) -> Condition | None:
        """Return a random adjective or noun of the examples' conditions. It fits into almost any question."""
        shown = [[usage for usage in said if usage.is_in_noun] for said in self._conditions[table].values()]
        shown = [said for said in shown if said and not said[0].link]
        return random.choice(random.choice(shown)) if shown else None

    def _read(self, pair: SqlPair) -> tuple[str, Condition] | None:
        """Return a pair's table and its condition in words, if it only asks about the rows that meet one condition."""
        domain, conditions = self._domain, list(conditions_of(pair, self._domain).values())
        table, link = domain.rows_of(pair)
        if not table or len(conditions) != 1 or pair.where.stop != pair.place_of():
            return None
        condition = replace(conditions[0], link=None if conditions[0].field.column[0] == table else link)
        question, markers = pair.question.rstrip("?.! "), domain.markers(pair.form)
        mentions = list(domain.mention.finditer(question))
        if len(mentions) != len(markers) or len(markers) not in (0, len(condition.operands)):
            return None
        noun = domain.noun_in(question, table) or re.match(r"(?i)who\b(?! (?:is|are) the )", question)
        if mentions:
            said = _read_value(question, table, noun, condition, domain)
        else:
            said = _read_coded(question, table, noun, condition, domain)
        selected = filter(None, (domain.field_at(pair.query, index) for index in pair.selected))
        asked_for = {word for field in selected for word in domain.words(field).split()}
        asked_for -= {*domain.words(condition.field).split(), *english.COMMON_WORDS}
        if said and asked_for.isdisjoint(map(english.singular, plain_words(said.words))):
            return table, said
        return None


def _with_one_condition(pair: SqlPair, domain: Domain) -> Iterator[SqlPair]:
    """Yield the pair without each of its two conditions, where the words of that one can be taken out."""
    conditions, (table, _) = conditions_of(pair, domain), domain.rows_of(pair)
    if len(conditions) != 2:
        return
    for places, condition in conditions.items():
        leaves_a_join = len(pair.query.sources) > 1 and condition.field.column[0] != table
        as_noun = table and _value_as_noun(condition, table, pair.question, domain)
        if not leaves_a_join and (span := as_noun or _span_of(condition, pair, domain)):
            is_first = places.start == pair.where.start
            with_its_and = range(places.start - (not is_first), places.stop + is_first)
            noun = domain.nouns[table][0] if table and as_noun else ""
            question = pair.question[: span.start] + noun + pair.question[span.stop :]
            yield pair.changed(question.lstrip(", "), pair.spliced(with_its_and, ""))


def reordered(pair: SqlPair, domain: Domain) -> SqlPair | None:
    """Say two conditions in the other order: from one town to another becomes to the other from the one."""
    spans = [_span_of(condition, pair, domain) for condition in conditions_of(pair, domain).values()]
    if len(spans) != 2 or not spans[0] or not spans[1]:
        return None
    first, second = sorted((spans[0], spans[1]), key=min)
    cuts = (0, first.start, first.stop, second.start, second.stop, len(pair.question))
    before, earlier, between, later, after = (pair.question[cuts[part] : cuts[part + 1]] for part in range(5))
    are_phrases = all(words.split()[0] in wording.PLACING for words in (earlier, later))
    return pair.changed(f"{before}{later} {earlier}{after}", pair.form) if are_phrases and between == " " else None


def _span_of(condition: Condition, pair: SqlPair, domain: Domain) -> range | None:
    """Return the characters that say a condition, if they are an adjective, or a short phrase that stands by itself."""
    question, markers = pair.question, domain.markers(" ".join(condition.operands))
    mentions = [
        mention for mention in domain.mention.finditer(question) if markers[:1] == domain.markers(mention[0])[:1]
    ]
    if len(markers) != 1 or len(mentions) != 1 or domain.markers(pair.form).count(markers[0]) != 1:
        return None
    if wording.NEGATION.search(question):
        return None
    before, after = question[: mentions[0].start()], question[mentions[0].end() :]
    nouns, name = domain.noun_pattern(*domain.tables), re.escape(domain.words(condition.field))
    placing = "|".join(sorted(wording.PLACING))
    if condition.operator in ("=", "LIKE") and re.match(rf"(?i) (?:{nouns})\b", after):
        is_bare = _follows_opening(before) and re.match(
            rf"(?i) (?:{domain.noun_pattern(condition.field.table)})", after
        )
        return range(*mentions[0].span()) if is_bare else None
    comparisons = "|".join(wording.COMPARISONS.get(condition.operator, ()))
    lead = re.search(rf"(?i)\b(?:{placing}) (?:the |an? )?(?:{name} )?(?:(?:{comparisons}) )?$", before)
    tail = re.match(rf"(?i)(?: {name})?(?=\s*(?:[?.,]|$)| (?:({placing})|are|were|is|was|that|who|have)\b)", after)
    if not lead or not tail or (lead.start() and after[tail.end() :].lstrip().startswith(",")):  # "in Austin, Texas"
        return None
    if OPENING.fullmatch(before):  # the "of" of "number of"
        return None
    is_attached = re.search(rf"(?i)(?:^|\b(?:{nouns}|{domain.mention.pattern}) )$", before[: lead.start()])
    follows_verb = tail[1] and plain_words(before[: lead.start()])[-1:] not in (["and"], ["or"], ["both"])
    return range(lead.start(), mentions[0].end() + tail.end()) if is_attached or follows_verb else None


def _value_as_noun(condition: Condition, table: str, question: str, domain: Domain) -> range | None:
    """Return the characters of a value that is the question's noun, as in "list the insured dogs that weigh ..."."""
    opening, markers = OPENING.match(question), domain.markers(" ".join(condition.operands))
    if not opening or condition.operator != "=" or domain.kind(condition.field) not in domain.noun_kinds:
        return None
    value = next((found for found in domain.mention.finditer(question) if domain.markers(found[0]) == markers), None)
    if not value or condition.field.column[0] != table or domain.noun_in(question, table):
        return None
    adjectives = question[opening.end() : value.start()].split()
    return range(*value.span()) if len(adjectives) <= 1 and english.COMMON_WORDS.isdisjoint(adjectives) else None


def _read_value(
    question: str, table: str, noun: re.Match[str] | None, condition: Condition, domain: Domain
) -> Condition | None:
    """Read a question whose condition has markers."""
    mentions = list(domain.mention.finditer(question))
    start, end = mentions[0].start(), mentions[-1].end()
    if noun and noun.start() == end + 1 and _follows_opening(question[:start]):
        return replace(condition, words=question[start:end], part="adjective")
    if _value_as_noun(condition, table, question, domain):
        is_all_said = OPENING.fullmatch(question[:start]) and wording.is_idle(question[end:])
        return replace(condition, words=question[start:end], part="noun") if is_all_said else None
    tail = plain_words(question[end:])
    if condition.field.is_text:  # "in the Sales department"
        is_whole = not tail or (len(tail) == 1 and question[:start].endswith(" the "))
    else:  # "over 20 a year"
        is_whole = len(tail) <= 2 and english.COMMON_WORDS.isdisjoint(tail[-1:])
    if not is_whole or _SAYS_MORE.search(question[end:]):
        return None
    if noun and noun.end() < start:
        lead = question[noun.end() : start]
        is_clear = len(lead.split()) <= _LONGEST_PHRASE and not _SAYS_MORE.search(lead.removeprefix(" which"))
        return _read_after_noun(question, noun, condition) if is_clear and lead.strip() else None
    # With no noun, as in "the average salary in Sales".
    found = re.search(r"(?i)(?<= )(?:in|from|for|at|of) (?:the )?$", question[:start])
    if not found or wording.NEGATION.search(question) or condition.operator not in ("=", "IN", "LIKE"):
        return None
    if not domain.says_column(question[: found.start()], table, "number") and not tail:
        return None  # a verb may be what chooses the column, as in "who do we buy from"
    return replace(condition, words=question[found.start() :])


def _read_coded(
    question: str, table: str, noun: re.Match[str] | None, condition: Condition, domain: Domain
) -> Condition | None:
    """Read a question whose condition has no marker, so that words of its own stand for it."""
    opening = OPENING.match(question)
    first, _, rest = question[opening.end() if opening else 0 :].partition(" ")
    is_column = any(domain.says_column(first, table, role) for role in ("name", "category", "number", "date"))
    is_all_said = wording.is_idle(re.sub(domain.noun_pattern(table), "", rest))
    if opening and wording.is_plural(first) and is_all_said and not is_column and not domain.noun_in(first, table):
        return replace(condition, words=first, part="noun")
    if not noun:
        return None
    before, after = question[: noun.start()], question[noun.end() :]
    if _follows_opening(before):
        is_clear = len(after.split()) <= _LONGEST_PHRASE and not _SAYS_MORE.search(after)
        has_words = not wording.is_idle(after)
        return _read_after_noun(question, noun, condition) if is_clear and has_words else None
    words = before.split()
    for length in (1, 2):
        start, adjective = "".join(f"{word} " for word in words[:-length]), " ".join(words[-length:]).lower()
        is_adjective = re.fullmatch(r"[\w -]+", adjective) and english.COMMON_WORDS.isdisjoint(adjective.split())
        if is_adjective and _follows_opening(start) and wording.is_idle(after):
            return replace(condition, words=adjective, part="adjective")
    return None


def _read_after_noun(question: str, noun: re.Match[str], condition: Condition) -> Condition | None:
    """Read a question in which all that follows the noun says the condition."""
    before, after = question[: noun.start()], _AFTER_NOUN.match(question[noun.end() :])
    assert after is not None
    verb, relative, words = after.groups("")
    is_sentence = not verb and not relative and (noun[0].lower() == "who" or bool(_TAKES_A_VERB.fullmatch(before)))
    if _INVERTED.match(words) or (not is_sentence and not relative and words.split()[0] in english.AUXILIARIES):
        return None
    part: PartOfSpeech = "predicate" if relative or (is_sentence and not _NOT_A_VERB.match(words)) else "modifier"
    has_a_clause = re.search(r"(?i)^(?!whose ).* (?:are|is|were|was|have|has|that|who|which) ", words)
    if part == "modifier" and has_a_clause:  # "heads OF DEPARTMENTS are older than 50"
        return None
    return replace(condition, words=words, part=part)


def _follows_opening(before: str) -> bool:
    """Return whether a noun phrase would begin after these words."""
    words = plain_words(before)
    return not words or words[-1] in ("the", "all", "of", "our", "for") or bool(OPENING.fullmatch(before))


def _usages(condition: Condition, domain: Domain) -> list[Condition]:
    """Return the ways in which other questions may say a condition: "are active" gives "active" too, and back."""
    if condition.part == "predicate":
        condition = replace(condition, words=wording.plural_predicate(condition.words))
    if condition.is_in_noun:
        return [condition, replace(condition, words=f"are {condition.words}", part="predicate")]
    word = re.fullmatch(r"(?:are|were) (\w+)", condition.words)
    if not word or domain.markers(word[1]):
        return [condition]
    return [condition, replace(condition, words=word[1], part="noun" if wording.is_plural(word[1]) else "adjective")]
