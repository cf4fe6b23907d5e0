"""Infers how a column stores its dates, and converts dates to and from that format."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from semparse_core.data.quantities.dates import MONTHS, date_text, full_year, month_number

Order = Literal["year-first", "day-first", "month-first", "unsettled"]

_FIELDS = {
    "YYYY": r"(?P<year>\d{4})",
    "YY": r"(?P<year>\d\d)",
    "MM": r"(?P<month>\d\d)",
    "M": r"(?P<month>[1-9]\d?)",
    "DD": r"(?P<day>\d\d)",
    "D": r"(?P<day>[1-9]\d?)",
    "Month": f"(?P<month>{'|'.join(MONTHS)})",
    "Mon": f"(?P<month>{'|'.join(month[:3] for month in MONTHS)})",
    "MON": f"(?P<month>{'|'.join(month[:3].upper() for month in MONTHS)})",
}
_FIELD = re.compile("|".join(sorted(_FIELDS, key=len, reverse=True)))
_TIME = r"(?P<time>(?:T|,? )\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?(?: ?(?:Z|UTC|[-+]\d\d(?::?\d\d)?))?)?"
_PADDINGS = (("DD", "MM"), ("D", "M"))
# Where several fit a column, the earliest is taken.
_LAYOUTS = [
    *(mark.join(("YYYY", month, day)) for day, month in _PADDINGS for mark in "-/."),
    *("YYYYMMDD", "YYYY-MM", "YYYY/MM", "MM/YYYY"),
    *(
        mark.join((*fields, year))
        for year in ("YYYY", "YY")
        for day, month in _PADDINGS
        for fields in ((day, month), (month, day))
        for mark in "/-."
        if mark != "." or (fields[0] == day and (year == "YYYY" or day == "DD"))
    ),
    *(
        layout
        for name in ("Mon", "Month", "MON")
        for day in ("DD", "D")
        for layout in (
            *(f"{day} {name} YYYY", f"{day}-{name}-YYYY", f"{day}-{name}-YY"),
            *(f"{name} {day}, YYYY", f"{name} {day} YYYY", f"{name} YYYY"),
        )
    ),
]
_LEAST_SHARE = 0.9  # of a column's values that must fit. The rest may be "n/a" and the like
_PLAUSIBLE_YEARS = range(1800, 2200)  # where nothing but the digits says that they are a date


@dataclass(frozen=True)
class DateFormat:
    """How a column writes its dates."""

    layout: str  # such as "DD/MM/YYYY" or "Mon D, YYYY". D and M have no leading zero
    order: Order  # if it is unsettled, no value told the day from the month, and the layout has the day first
    has_time: bool = False  # whether a time of day follows the date in any value

    @property
    def sorts_as_text(self) -> bool:
        """Whether comparing two values as text compares them as dates."""
        return re.fullmatch(r"YYYY\W?MM(?:\W?DD)?", self.layout) is not None

    def write(self, reading: str) -> str | None:
        """Write "2023-11-20" as the column would, with no time. Return None if the format cannot express it.

        A month, "2023-11", is written as what its days' values start with, if the format sorts as text.
        """
        parts = re.fullmatch(r"(\d{4})-(0[1-9]|1[0-2])(?:-(\d\d))?", reading)
        if not parts:
            return None
        year, month, day = parts.groups("")
        layout = self.layout
        if not day and self.sorts_as_text:
            layout = layout[: layout.index("MM") + 2]
        if ("D" in layout) != bool(day) or ("YYYY" not in layout and full_year(year[2:]) != int(year)):
            return None
        name = MONTHS[int(month) - 1]
        fields = {"YYYY": year, "YY": year[2:], "MM": month, "M": month.lstrip("0"), "DD": day, "D": day.lstrip("0")}
        fields |= {"Month": name, "Mon": name[:3], "MON": name[:3].upper()}
        return _FIELD.sub(lambda field: fields[field[0]], layout)

    def read(self, value: str) -> str | None:
        """Return a stored value's date as a reading, without its time. Return None if it is not in this format."""
        return _read(self.layout, value)


def date_format_of(values: Sequence[str]) -> DateFormat | None:
    """Return the format of a column's sampled values, or None if they are not dates in one format."""
    values = [value for value in values if value.strip()]
    samples = [value for value in values[:: max(1, len(values) // 10)] if any(map(str.isdigit, value))]
    layouts = [layout for layout in _LAYOUTS if any(_pattern(layout).fullmatch(value) for value in samples)]
    fits = Counter({layout: sum(_read(layout, value) is not None for value in values) for layout in layouts})
    if not fits or max(fits.values()) < _LEAST_SHARE * len(values):
        return None
    [(layout, count)] = fits.most_common(1)
    has_time = any(match["time"] for value in values if (match := _pattern(layout).fullmatch(value)))
    if layout.startswith("YYYY"):
        return DateFormat(layout, "year-first", has_time)
    if not layout.startswith("D"):
        return DateFormat(layout, "month-first", has_time)
    swapped = re.sub(r"^(D+)(\W)(M+)\b", r"\3\2\1", layout)
    return DateFormat(layout, "unsettled" if swapped != layout and fits[swapped] == count else "day-first", has_time)


@lru_cache(maxsize=len(_LAYOUTS))
def _pattern(layout: str) -> re.Pattern[str]:
    return re.compile(_FIELD.sub(lambda field: _FIELDS[field[0]], re.escape(layout)) + _TIME, re.ASCII)


def _read(layout: str, value: str) -> str | None:
    match = _pattern(layout).fullmatch(value)
    if not match:
        return None
    year, day = full_year(match["year"]), match.groupdict().get("day")
    if (layout == "YYYYMMDD" or day is None) and year not in _PLAUSIBLE_YEARS:
        return None
    return date_text(year, month_number(match["month"]), int(day) if day else None)
