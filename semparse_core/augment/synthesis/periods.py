"""The conditions on a date column: in, before or after a year, a month or a day."""

import re
from random import Random

from semparse_core.augment.synthesis import wording
from semparse_core.augment.synthesis.conditions import WITHIN, Condition
from semparse_core.augment.synthesis.domain import Domain
from semparse_core.sql.kinds import DATE, NUMBER, YEARLIKE
from semparse_core.sql.markers import NEXT
from semparse_core.sql.schema import Field


def in_some_period(field: Field, domain: Domain, random: Random) -> Condition:
    """Return a condition whose words are only a preposition and a marker, as in "after 2023" or "on 5 May 2024"."""
    if random.random() < 0.5:
        # One marker stands for a day or a month. as_stored.py makes it a range where the column needs one.
        preposition = random.choice(("on", "in", *wording.DATE_PREPOSITIONS))
        operator, date = wording.DATE_PREPOSITIONS[preposition], f"{DATE}0"
        return Condition(field, operator, (domain.string(date),), f"{preposition} {date}")
    year = f"{NUMBER}0"
    start, end = domain.string(year + new_year(field)), domain.string(year + NEXT + new_year(field))
    tests: dict[str, tuple[str, tuple[str, ...]]] = {
        # Only SQLite keeps dates as text.
        "in": ("LIKE", (domain.string(f"{year}%"),)) if domain.sql.dialect == "sqlite" else (WITHIN, (start, end)),
        "before": ("<", (start,)),
        "since": (">=", (start,)),
        "after": (">=", (end,)),
    }
    preposition = random.choice(("in", "in", "after", *tests))
    return Condition(field, *tests[preposition], f"{preposition} {YEARLIKE} {year}")


def new_year(field: Field) -> str:
    """Return what follows the year in the first date of a year, as "-01-01", or nothing if no mark sets it off."""
    rest = field.date_format.layout.removeprefix("YYYY") if field.date_format else "-MM-DD"
    return "" if rest[0].isalnum() else re.sub("[MD]+", "01", rest)
