"""The conditions that a question may put on a table's rows, each in words and in SQL."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random

from semparse_core.augment.synthesis import wording
from semparse_core.augment.synthesis.domain import Domain, Link
from semparse_core.sql import english
from semparse_core.sql.kinds import NUMBER, YEARLIKE
from semparse_core.sql.schema import Field


@dataclass(frozen=True)
class Condition:
    """A test of one column, and the words that ask for it."""

    field: Field
    test: str  # the SQL that follows the column
    words: str
    is_adjective: bool = False  # and so stands before the noun
    link: Link | None = None  # to the table that has the column


def random_condition(domain: Domain, table: str, random: Random, may_join: bool = True) -> Condition | None:
    """Return a random condition on the table's rows, or None if it has none. Its markers are numbered from 0."""
    schema, makers = domain.schema, list[Callable[[Domain, Random], Condition]]()
    makers += [partial(_category, field, None) for field in domain.categories(table)] * 3
    makers += [partial(_amount, field) for field in schema.of_table(table, "number")]
    makers += [partial(_year, field) for field in schema.of_table(table, "date")] * 2
    for link in domain.links_from(table) if may_join else ():
        label = domain.labels.get(link.key.column[0])
        if label and domain.kind(label):
            makers += [partial(_parent, label, link)] * 3
        makers += [partial(_category, field, link) for field in domain.categories(link.key.table)]
    return random.choice(makers)(domain, random) if makers else None


def _category(field: Field, link: Link | None, domain: Domain, random: Random) -> Condition:
    """Return a condition on a category of the table, or with a link on one of its parent's."""
    value, name = f"{domain.kind(field)}0", domain.words(field)
    test = f"= {domain.quote}{value}{domain.quote}"
    if link:
        parents = random.choice(domain.nouns.get(link.key.column[0], [""]))
        wordings = (f"of {parents} in {value}", f"from {value} {parents}", f"for {parents} from {value}", f"in {value}")
        return Condition(field, test, f"{random.choice(wordings)} {_role(domain, link)}", link=link)
    if random.random() < 0.3:
        return Condition(field, test, value, is_adjective=True)
    phrases = (
        *(f"{preposition} {value}" for preposition in ("in", "in", "in", "from", "for", "with", "at", "based in")),
        *(f"in the {value} {name}", f"with {name} {value}", f"whose {name} is {value}", value),
    )
    return Condition(field, test, random.choice(phrases))


def _parent(label: Field, link: Link, domain: Domain, random: Random) -> Condition:
    """Return a condition that names the row's parent, as in "orders of Acme"."""
    value, role = f"{domain.kind(label)}0", _role(domain, link)
    test, noun = f"= {domain.quote}{value}{domain.quote}", english.singular(domain.nouns[label.column[0]][0])
    if role:
        return Condition(label, test, random.choice((f"with {role} {value}", f"whose {role} is {value}")), link=link)
    if random.random() < 0.2:
        return Condition(label, test, random.choice((value, f"{value} 's")), True, link)
    preposition = random.choice(("in", "of", "for", "from", "by", "at", "with"))
    wordings = (f"{preposition} {value}", f"{preposition} {value}", f"{preposition} the {value} {noun}")
    return Condition(label, test, random.choice((*wordings, f"does {value} have")), link=link)


def _role(domain: Domain, link: Link) -> str:
    """Return the words of the foreign key's name where a table has several to one parent, and else nothing."""
    alike = [other for other in domain.links_from(link.foreign.column[0]) if other.key == link.key]
    return domain.words(link.foreign).removesuffix(" id") if len(alike) > 1 else ""


def _amount(field: Field, domain: Domain, random: Random) -> Condition:
    name, first, second = domain.words(field), f"{NUMBER}0", f"{NUMBER}1"
    operator = random.choice((">", ">", ">", "<", "<", "<", ">=", "<=", "BETWEEN"))
    if operator == "BETWEEN":
        test, amount = domain.keywords("BETWEEN {} AND {}", first, second), f"between {first} and {second}"
    else:
        test, amount = f"{operator} {first}", f"{random.choice(wording.COMPARISONS[operator])} {first}"
    wordings = (
        *(f"with a {name} {amount}", f"with {name} {amount}", f"whose {name} is {amount}"),
        *(f"with {amount} {name}", f"have {amount} in {name}", f"{name} {amount}"),
    )
    return Condition(field, test, random.choice(wordings))


def _year(field: Field, domain: Domain, random: Random) -> Condition:
    year, quote = f"{NUMBER}0", domain.quote
    tests = {
        "in": domain.keywords("LIKE {}", f"{quote}{year}%{quote}"),
        "before": f"< {quote}{year}-01-01{quote}",
        "since": f">= {quote}{year}-01-01{quote}",
        "after": f">= {quote}{year}_next-01-01{quote}",
    }
    preposition = random.choice(("in", "in", "in", *tests))
    is_only_date = len(domain.schema.of_table(field.table, "date")) == 1
    name = "" if is_only_date and random.random() < 0.5 else domain.words(field)
    return Condition(field, tests[preposition], f"{name} {preposition} {YEARLIKE} {year}")
