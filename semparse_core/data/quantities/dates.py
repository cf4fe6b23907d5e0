"""Finds dates as people type them. A month's name counts only beside a day or a year, so "May I" is no date."""

import re
from collections.abc import Iterator
from datetime import date

from semparse_core.data.quantities.number_words import ORDINAL, value_of
from semparse_core.data.quantities.quantity import FLAGS, Quantity, word_set, words_before

_MONTH_NAMES = "January|February|March|April|May|June|July|August|September|October|November|December"
MONTHS = _MONTH_NAMES.split("|")
_MONTH_NUMBERS = {name[:3].lower(): number for number, name in enumerate(MONTHS, 1)}
MONTH = rf"(?P<month>{_MONTH_NAMES}|(?:sept|{'|'.join(_MONTH_NUMBERS)})(?:\.(?=[ ]?\d))?)(?![a-z])"
_DAY = rf"(?P<day>\d\d?(?:st|nd|rd|th)?|{ORDINAL})"
_YEAR = r"(?P<year>(?:1[5-9]|2[01])\d\d|'\d\d)"
_START = r"(?<![\w/])(?<!\d[.,:])(?<![a-z]-)"
_END = r"(?:(?=T\d\d:)|(?![\w%]|[.,:/]\d|[ ](?:[ap]m|thousand|million|billion)\b))"
_NO_MORE_PARTS = r"(?!-\d{1,3}(?![\d/.])|-[a-z]+\d)"
# After a short year, any word but a few makes it a count: "on 5 May 20 orders", "20 or more orders", "20 to 30 orders".
_COUNTS_NOTHING = (
    r"(?![ ](?!(?:and|or|to|at)\b)\w)(?![ ]or[ ](?:more|less|fewer)\b)"
    rf"(?!(?:-|[ ](?:or|to)[ ])\d+[ ](?!{'|'.join(_MONTH_NUMBERS)}|of\b)[a-z])"
)
_PATTERNS = [
    re.compile(_START + pattern + _END, FLAGS)
    for pattern in (
        rf"(?<!\d-)(?P<year>\d{{4}})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?){_NO_MORE_PARTS}",
        r"(?P<first>\d\d?)(?P<mark>[/.])(?P<second>\d\d?)(?P=mark)(?P<year>\d{4}|(?<=/)\d\d)",
        r"(?<!\d-)(?P<first>\d\d?)(?P<mark>-)(?P<second>\d\d?)-(?P<year>\d{4}|(?<=\d\d-\d\d-)\d\d)(?!-\w)",
        r"(?<!\d-)(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)(?!-\w)",
        r"(?<!\d-)(?P<month>\d\d?(?=/)|0\d|1[0-2](?!-\d\d00))[-/](?P<year>(?:19|20)\d\d)(?!-\w)",
        rf"{_DAY}(?P<mark>[-/]?){MONTH}(?P=mark)(?P<year>\d{{4}}|\d\d)",
        rf"{_DAY}(?:\.?[ ]|-|(?P<of>[ ]of[ ]))?{MONTH}(?:,?[ ](?:of[ ])?{_YEAR})?",
        rf"{_DAY}[ ]{MONTH}[ ](?P<year>\d\d){_COUNTS_NOTHING}",
        rf"{MONTH}(?:[-/\ ]|[ ]the[ ])?{_DAY}(?:(?:,[ ]?|[-/\ ]|[ ]of[ ]){_YEAR})?",
        rf"{MONTH}(?:,?[ ]|[-/]|[ ]of[ ])?{_YEAR}",
        rf"{_YEAR}[-/\ ]{MONTH}[-/\ ]{_DAY}",
        r"(?P<first>\d\d?)(?P<mark>/)(?P<second>\d\d?)",
    )
]
_COULD_HOLD_A_DATE = re.compile(rf"\d[-/.]\d|(?<![a-z])(?:{'|'.join(_MONTH_NUMBERS)})", FLAGS)
_ORDINARY_WORDS = ("may", "march", "mar")
_BEFORE_A_DATE = word_set("on since after before until till by from between to and for of due dated")
_LEAP_YEAR = 2000
_FIRST_SHORT_YEAR = 1969  # '69 is 1969, and '68 is 2068, as in POSIX


def possible_dates(text: str) -> Iterator[Quantity]:
    """Yield the dates, and the days that have no year. They may overlap."""
    if not _COULD_HOLD_A_DATE.search(text):
        return
    for pattern in _PATTERNS:
        for match in pattern.finditer(text):
            parts = {name: part for name, part in match.groupdict().items() if part}
            if "year" in parts or _is_a_day(text, match.start(), parts):
                yield Quantity(*match.span(), "date" if "year" in parts else "day", _readings(parts))


def month_number(month: str) -> int:
    """Return the number of a month that is given in digits or by its English name, which may be shortened."""
    return int(month) if month.isdigit() else _MONTH_NUMBERS[month[:3].lower()]


def full_year(year: str) -> int:
    digits = year.lstrip("'")
    return int(digits) if len(digits) == 4 else _FIRST_SHORT_YEAR + (int(digits) - _FIRST_SHORT_YEAR) % 100


def date_text(year: int | None, month: int, day: int | None) -> str | None:
    """Write a date as a reading, or return None if the calendar has no such date."""
    try:
        text = date(_LEAP_YEAR if year is None else year, month, 1 if day is None else day).isoformat()
    except ValueError:
        return None
    return text[5 if year is None else 0 : 7 if day is None else 10]


def _readings(parts: dict[str, str]) -> tuple[str, ...]:
    year = full_year(parts["year"]) if "year" in parts else None
    if "first" in parts:
        first, second = int(parts["first"]), int(parts["second"])
        day_first, month_first = date_text(year, second, first), date_text(year, first, second)
        # Nobody who puts the month first writes dots.
        readings = [day_first] if day_first and parts["mark"] == "." else [day_first, month_first]
    else:
        readings = [
            date_text(year, month_number(parts["month"]), _day_number(parts["day"]) if "day" in parts else None)
        ]
    return tuple(dict.fromkeys(filter(None, readings)))


def _day_number(day: str) -> int:
    return int(day.lower().rstrip("stndrh")) if day[0].isdigit() else value_of(day) or 0


def _is_a_day(text: str, start: int, parts: dict[str, str]) -> bool:
    """Tell a day with no year from a fraction, and from a number beside a verb, as in "the top 5 may be"."""
    previous, before_that = words_before(text, start)[:2]
    if "first" in parts:
        return previous in ("on", "since", "after", "before", "until", "till", "dated")
    month, day = parts["month"], parts["day"]
    if previous in ("top", "bottom", "first", "last") and text.startswith(day, start):
        return False
    if month.lower() not in _ORDINARY_WORDS or "of" in parts:
        return True
    if previous in _BEFORE_A_DATE or (previous == "the" and before_that in _BEFORE_A_DATE and day[0].isdigit()):
        return True
    starts_with_month = text.startswith(month, start)
    if starts_with_month and day[0].isdigit() and not day.isdigit():  # may 5th
        return True
    return month.istitle() and (day[0].isdigit() or not starts_with_month)  # but "May first-year students..."
