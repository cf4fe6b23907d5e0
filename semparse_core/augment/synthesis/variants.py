"""Makes a condition into its negation, a list or another comparison. Each function returns None where it cannot."""

import re
from dataclasses import replace
from random import Random

from semparse_core.augment.synthesis import wording
from semparse_core.augment.synthesis.conditions import OUTSIDE, WITHIN, Condition
from semparse_core.augment.synthesis.domain import Domain
from semparse_core.augment.synthesis.periods import in_some_period, new_year
from semparse_core.data import english
from semparse_core.sql.kinds import DATE, NUMBER
from semparse_core.sql.markers import kind_of

_COMPLEMENTS = {
    **{"=": "!=", ">": "<=", "<": ">=", ">=": "<", "<=": ">", "IS": "IS NOT", "IS NOT": "IS", WITHIN: OUTSIDE},
    **{operator: f"NOT {operator}" for operator in ("IN", "BETWEEN", "LIKE", "ILIKE")},
}
_OTHER_TRUTH = {"0": "1", "1": "0", "TRUE": "FALSE", "FALSE": "TRUE"}
_BE = re.compile(" (is|are|was|were) ")
_LIST_LENGTHS = (2, 2, 3, 3, 3, 4, 4)
_SHARE_EXCEPTED, _SHARE_NEITHER = 0.15, 0.25


def listed(condition: Condition, domain: Domain, random: Random) -> Condition | None:
    """Ask for any of several values: "in Leeds" becomes "in Leeds, Porto or Graz"."""
    mentions, markers = list(domain.mention.finditer(condition.words)), domain.markers(" ".join(condition.operands))
    if condition.operator not in ("=", "!=") or len(mentions) != 1 or len(markers) != 1:
        return None
    (mention,), (marker,) = mentions, markers
    if kind_of(marker) == DATE or (
        kind_of(marker) == NUMBER and condition.field in domain.amounts(condition.field.table)
    ):
        return None
    first = domain.unused_number(condition.words)
    *middle, last = further = [f"{kind_of(marker)}{first + count}" for count in range(random.choice(_LIST_LENGTHS) - 1)]
    joint = random.choice(("or", "or", "or", "and"))
    separator = random.choice((",", ",", ",", joint))
    comma = ", " if middle and separator == "," and random.random() < 0.3 else ""
    items = "".join(f" {separator} {item}" for item in middle) + f" {comma}{joint} {last}"
    return replace(
        condition,
        operator="IN" if condition.operator == "=" else "NOT IN",
        operands=tuple(condition.operands[0].replace(marker, item) for item in (marker, *further)),
        words=condition.words[: mention.end()] + items + condition.words[mention.end() :],
    )


def with_other_bound(condition: Condition, domain: Domain, random: Random) -> Condition | None:
    """Compare in another way: "over 5" becomes "at most 5" or "5 or more", and "before May 2024" "in 2023"."""
    values = list(domain.mention.finditer(condition.words))
    if len(values) != 1 or len(condition.operands) != 1 or wording.NEGATION.search(condition.words):
        return None
    field, (value,) = condition.field, values
    is_date = field.role == "date" and bool(new_year(field))
    if is_date:
        said = [word for word, operator in wording.DATE_PREPOSITIONS.items() if operator == condition.operator]
    else:
        said = list(wording.COMPARISONS.get(condition.operator, ())) if field in domain.amounts(field.table) else []
    lead = re.search(rf"\b(?:{'|'.join(said)}) ([$€£] ?)?$", condition.words[: value.start()])
    if not said or not lead or not (is_date or condition.operands[0] in domain.markers(value[0])):
        return None
    before, after = condition.words[: lead.start()], condition.words[value.end() :]
    if is_date:
        period = in_some_period(field, domain, random)
        return replace(period, words=before + period.words + after, part=condition.part, link=condition.link)
    operator, amount = random.choice((">", "<", ">=", ">=", "<=", "<=")), (lead[1] or "") + value[0] + after
    wordings = [f"{words} {amount}" for words in (*wording.COMPARISONS[operator], operator)]
    wordings += [f"{amount} {words}" for words in wording.COMPARISONS_AFTER_NUMBER.get(operator, ())]
    return replace(condition, operator=operator, words=before + random.choice(wordings))


def negated(condition: Condition, domain: Domain, random: Random) -> Condition | None:
    """Ask for the other rows: "in Leeds" becomes "not in Leeds", "outside Leeds" or "except those in Leeds"."""
    if condition.operator not in _COMPLEMENTS or wording.NEGATION.search(condition.words):
        return None
    if condition.words.startswith("does "):  # "does Acme have"
        return None
    said = _denied(condition, domain, random)
    other_truth = _OTHER_TRUTH.get(condition.operands[0].upper())
    if condition.operator == "=" and other_truth and (other_truth.isalpha() or domain.is_flag(condition.field)):
        return replace(said, operands=(domain.keywords(other_truth),))
    return replace(said, operator=_COMPLEMENTS[condition.operator])


def _denied(condition: Condition, domain: Domain, random: Random) -> Condition:
    """Return the condition with words that say the opposite."""
    words, part = condition.words, condition.part
    if condition.is_in_noun:  # "active" is denied as "are active" is
        words, part = f"are {words}", "predicate"
    if random.random() < _SHARE_EXCEPTED or (words.startswith("whose ") and not _BE.search(words)):
        # "except those that earn over 100", "except those in Leeds"
        rows = f"those that {words}" if part == "predicate" else f"those {words}"
        if condition.part == "noun" or (condition.part == "adjective" and domain.markers(words)):
            rows = condition.words  # "except women", "except Sales"
        return replace(condition, words=f"{random.choice(wording.EXCEPTIONS)} {rows}", part="modifier")
    if condition.operator == "IN" and " or " in words and " the " not in words and random.random() < _SHARE_NEITHER:
        # "in neither Leeds nor Porto"
        words = domain.mention.sub(r"neither \g<0>", words.replace(" or ", " nor "), count=1)
        return replace(condition, words=words, part=part)
    if condition.operator in ("=", "IN") and (others := _other_values(condition, words, domain, random)):
        return replace(condition, words=others, part=part)
    first, _, rest = words.partition(" ")
    if part == "predicate":  # "do not live in Leeds"
        words = wording.denied_predicate(words, random)
    elif first == "whose":  # "whose town is not Leeds"
        words = _BE.sub(r" \1 not ", words, count=1)
    elif first == "with":  # "without a garden", "do not have a garden"
        words, part = random.choice(((f"without {rest}", part), (f"do not have {rest}", "predicate")))
    elif random.random() < 0.3:  # "are not in Leeds"
        words, part = wording.denied_predicate(f"are {words}", random), "predicate"
    if words == condition.words:  # "not in Leeds"
        words = f"not {words}"
    return replace(condition, words=words, part=part)


def _other_values(condition: Condition, words: str, domain: Domain, random: Random) -> str | None:
    """Sometimes return words that deny the value, and not the verb: "went to a country other than Peru"."""
    found = re.search(rf"\b({'|'.join(sorted(wording.PLACING))}) (the )?(?={domain.mention.pattern})", words)
    if not found or not condition.field.is_text or random.random() < 0.5:
        return None
    preposition, article = found.groups("")
    name = english.singular(domain.nouns[condition.field.column[0]][0]) if condition.link else ""
    name = name if condition.field in domain.labels.values() and name else domain.words(condition.field)
    ways = [] if article else [f"{preposition} a {name} other than", f"{preposition} {wording.plural(name)} other than"]
    ways += [f"{preposition} any {name} {random.choice(('but', 'except', 'other than', 'besides'))}"]
    if preposition in ("in", "at"):
        ways += ["outside", "outside", "outside", "outside of"]
    else:
        ways += [f"{preposition} outside", f"{preposition} anywhere {random.choice(('but', 'except', 'other than'))}"]
    return f"{words[: found.start()]}{random.choice(ways)} {article}{words[found.end() :]}"
