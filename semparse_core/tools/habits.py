"""Learns how the training examples fill each place: in which letter case, unit of time, or format of dates."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from semparse_core.data.quantities import date_format_of
from semparse_core.data.quantities.durations import SECONDS_IN
from semparse_core.logic.json_values import Call, write_json
from semparse_core.tools.definitions import ToolSet
from semparse_core.tools.mentions import CASES, Wording
from semparse_core.tools.places import Habits, Path, Place, path_key

_TIME = re.compile(r"(?P<hour>[012]\d):[0-5]\d(?P<seconds>:[0-5]\d)?")
_MOMENT = re.compile(rf".+?(?P<separator>T|,? ){_TIME.pattern}(?P<zone>.*)")
_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "number", float: "number"}
_MOST_USES = 2000  # of a place, that its style is learned from
_LEAST_SHARE = 0.8  # of a place's strings that must be times, or numbers, for it to take those
_MOST_CONSTANTS = 200  # of a place. Each is a token, and the commonest are kept


class _Use(NamedTuple):
    value: Any
    wording: Wording


def learn_habits(tools: ToolSet, examples: Sequence[tuple[Wording, list[Call]]]) -> dict[str, Habits]:
    """Return the habits of every place that the examples fill, by `path_key`."""
    uses: dict[Path, list[_Use]] = defaultdict(list)
    for wording, calls in examples:
        for call in calls:
            for path, value in _parts((call.name,), call.arguments):
                uses[path].append(_Use(value, wording))
    habits = {path_key(path): _style(of_place) for path, of_place in uses.items()}
    # What a question spells out depends on the style.
    for path, place in _places(tools, habits, list(uses)).items():
        unspelt = Counter(
            write_json(value)
            for value, wording in uses[path]
            if not isinstance(value, dict | list) and not wording.spans_for(place, value)
        )
        constants = sorted(value for value, _ in unspelt.most_common(_MOST_CONSTANTS))
        habits[path_key(path)] = replace(place.habits, constants=constants)
    return habits


def _parts(path: Path, value: Any) -> Iterator[tuple[Path, Any]]:
    yield path, value
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _parts((*path, key), inner)
    elif isinstance(value, list):
        for item in value:
            yield from _parts((*path, None), item)


def _places(tools: ToolSet, habits: dict[str, Habits], paths: Sequence[Path]) -> dict[Path, Place]:
    """Return the place at each path. A path comes after those above it."""
    places: dict[Path, Place] = {}
    for path in paths:
        if len(path) == 1:
            tool = tools.by_name[str(path[0])]
            places[path] = Place(tool, path, [tool.parameters], dict(habits))
        elif (above := places.get(path[:-1])) and (
            place := above.item if path[-1] is None else above.members.get(path[-1])
        ):
            places[path] = place
    return places


def _style(uses: Sequence[_Use]) -> Habits:
    habits = Habits(
        types=sorted({_TYPES.get(type(use.value), "null") for use in uses}),
        keys=sorted({key for use in uses if isinstance(use.value, dict) for key in use.value}),
        unit=_unit(uses[:_MOST_USES]),
    )
    uses = [use for use in uses if isinstance(use.value, str) and use.value.strip()][:_MOST_USES]
    texts = [use.value for use in uses]
    if not texts:
        return habits
    if len(times := list(filter(None, map(_TIME.fullmatch, texts)))) >= _LEAST_SHARE * len(texts):
        return _with_times(replace(habits, string_kind="time"), times)
    if date_format := date_format_of(texts):
        habits = _with_dates(replace(habits, string_kind="date", date_format=date_format), uses)
        if moments := list(filter(None, map(_MOMENT.fullmatch, texts))):
            [((separator, zone), _)] = Counter(moment.group("separator", "zone") for moment in moments).most_common(1)
            return _with_times(replace(habits, string_kind="date-time", separator=separator, zone=zone), moments)
        return habits
    # "4" for "four" is a number, and "0207" as it was typed may be any code.
    are_numbers = all(re.fullmatch(r"-?\d+(\.\d+)?", text) for text in texts)
    if are_numbers and not all(use.wording.spans_of(use.value) for use in uses):
        return replace(habits, string_kind="digits")
    return replace(habits, string_kind="text", case=_case(uses))


def _with_times(habits: Habits, times: Sequence[re.Match[str]]) -> Habits:
    has_seconds = 2 * sum(bool(time["seconds"]) for time in times) > len(times)
    return replace(habits, hours=sorted(int(time["hour"]) for time in times), has_seconds=has_seconds)


def _with_dates(habits: Habits, uses: Sequence[_Use]) -> Habits:
    """Learn the year of dates that are typed without one, and whether the day is typed before the month."""
    assert habits.date_format
    years, day_first_votes = set(), 0
    for value, wording in uses:
        date = habits.date_format.read(value) or ""
        for quantity in wording.quantities:
            if quantity.kind == "day" and date[5:] in quantity.readings:
                years.add(date[:4])
            elif quantity.kind == "date" and date in quantity.readings and len(quantity.readings) == 2:
                day_first_votes += 1 if date == quantity.readings[0] else -1
    return replace(habits, year=years.pop() if len(years) == 1 else None, day_first=day_first_votes >= 0)


def _case(uses: Sequence[_Use]) -> str:
    """Return the letter case that gives most of the values from their questions."""
    fits = Counter(dict.fromkeys(CASES, 0))
    for value, wording in uses:
        spans = wording.spans_of(value)
        fits.update(case for case in CASES if any(wording.cased(span, case) == value for span in spans))
    best = [case for case, count in fits.items() if count == max(fits.values())]
    # Where every example is a name in capitals, a later one in lower case is the typist's haste.
    for case, is_so in (("upper", str.isupper), ("name", lambda text: not text[0].islower())):
        if (
            case in best
            and all(is_so(use.value) for use in uses)
            and any(use.value != use.value.lower() for use in uses)
        ):
            return case
    return best[0]


def _unit(uses: Sequence[_Use]) -> str | None:
    """Return the unit of time in which most of a place's numbers are given, if there is one."""
    numbers = [use for use in uses if type(use.value) in (int, float)]
    counts = Counter(
        unit
        for value, wording in numbers
        for unit, seconds in SECONDS_IN.items()
        if any(float(duration.seconds / seconds) == value for duration in wording.durations)
    )
    for unit, count in counts.most_common(1):
        if 2 * count > len(numbers):
            return unit
    return None
