"""The conditions that a question may put on any table's rows, worded with the names in the schema."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from random import Random

from semparse_core.augment.synthesis import wording
from semparse_core.augment.synthesis.conditions import Condition
from semparse_core.augment.synthesis.domain import Domain, Link
from semparse_core.augment.synthesis.periods import in_some_period, new_year
from semparse_core.data import english
from semparse_core.sql.kinds import NUMBER
from semparse_core.sql.schema import Field


def schema_condition(domain: Domain, table: str, random: Random, may_join: bool = True) -> Condition | None:
    """Return a random condition on the table's rows, or None if it has none. Its markers are numbered from 0."""
    makers = list[Callable[[Domain, Random], Condition]]()
    for field in domain.categories(table):
        makers += [partial(_category, field, None)] * (1 if domain.has_codes(field) else 3)
    makers += [partial(_amount, field) for field in domain.amounts(table)] * 2
    makers += [partial(_date, field) for field in domain.schema.of_table(table, "date") if new_year(field)] * 5
    makers += [partial(_flag, field) for field in domain.named_flags(table)] * 2
    for link in domain.links_from(table) if may_join else ():
        label = domain.labels.get(link.key.column[0])
        if label and domain.kind(label):
            makers += [partial(_parent, label, link)] * 3
        makers += [partial(_category, field, link) for field in domain.categories(link.key.table)]
    return random.choice(makers)(domain, random) if makers else None


def _category(field: Field, link: Link | None, domain: Domain, random: Random) -> Condition:
    """Return a condition on a category of the table, or with a link on one of its parent's."""
    value, name = f"{domain.kind(field)}0", domain.words(field)
    condition = partial(Condition, field, "=", (domain.string(value),), link=link)
    if link:
        parents, role = random.choice(domain.nouns.get(link.key.column[0], [""])), _role(domain, link)
        if role or not domain.is_told_by_value(field):
            return condition(f"whose {role or english.singular(parents)} has the {name} {value}")
        wordings = [f"of {parents} in {value}", f"from {value} {parents}", f"for {parents} from {value}"]
        return condition(random.choice(wordings + [f"in {value}"] * domain.is_told_by_value(field, link.foreign.table)))
    wordings = [f"with {name} {value}", f"whose {name} is {value}"]
    if domain.is_told_by_value(field):
        if random.random() < 0.3:
            return condition(value, "adjective")
        if random.random() < 0.2:  # or else "do" would be seen only in "do not"
            return condition(f"{random.choice(('do', 'do', 'did', 'are', 'have'))} {value}", "predicate")
        wordings += [f"{place} {value}" for place in ("in", "in", "in", "from", "for", "with", "at", "based in")]
        wordings += [f"in the {value} {name}", value]
    return condition(random.choice(wordings))


def _parent(label: Field, link: Link, domain: Domain, random: Random) -> Condition:
    """Return a condition that names the row's parent, as in "orders of Acme"."""
    value, role = f"{domain.kind(label)}0", _role(domain, link)
    condition = partial(Condition, label, "=", (domain.string(value),), link=link)
    if role:
        return condition(random.choice((f"with {role} {value}", f"whose {role} is {value}")))
    if random.random() < 0.2:
        return condition(random.choice((value, f"{value} 's")), "adjective")
    noun = english.singular(domain.nouns[label.column[0]][0])
    preposition = random.choice(("in", "of", "for", "from", "by", "at", "with"))
    wordings = (f"{preposition} {value}", f"{preposition} {value}", f"{preposition} the {value} {noun}")
    return condition(random.choice((*wordings, f"does {value} have")))


def _role(domain: Domain, link: Link) -> str:
    """Return the words of the foreign key's name where a table has several to one parent, and else nothing."""
    alike = [other for other in domain.links_from(link.foreign.column[0]) if other.key == link.key]
    return domain.words(link.foreign).removesuffix(" id") if len(alike) > 1 else ""


def _amount(field: Field, domain: Domain, random: Random) -> Condition:
    name, first, second = domain.words(field), f"{NUMBER}0", f"{NUMBER}1"
    operator = random.choice((">", ">", ">", "<", "<", "<", "BETWEEN"))
    operands = (first, second) if operator == "BETWEEN" else (first,)
    amount = f"{random.choice(wording.COMPARISONS.get(operator, ['between']))} {' and '.join(operands)}"
    if random.random() < 0.15:
        return Condition(field, operator, operands, f"have {amount} in {name}", "predicate")
    wordings = (
        f"with a {name} {amount}",
        f"with {name} {amount}",
        f"whose {name} is {amount}",
        f"with {amount} {name}",
    )
    return Condition(field, operator, operands, random.choice(wordings))


def _flag(field: Field, domain: Domain, random: Random) -> Condition:
    """Return the condition that a flag such as `active`, `is_open` or `has_garden` names."""
    name = domain.words(field)
    words = name.removeprefix("is ").removeprefix("has ")
    condition = partial(Condition, field, "=", (domain.truth(field),))
    if name.startswith("has "):
        return condition(f"with {words}")
    return random.choice((condition(words, "adjective"), condition(f"are {words}", "predicate")))


def _date(field: Field, domain: Domain, random: Random) -> Condition:
    is_only_date = len(domain.schema.of_table(field.table, "date")) == 1
    name = "" if is_only_date and random.random() < 0.7 else re.sub(" (on|at)$", "", domain.words(field))
    if name and not name.endswith("ed"):
        name = f"with {name}"
    condition = in_some_period(field, domain, random)
    return replace(condition, words=f"{name} {condition.words}".strip())
