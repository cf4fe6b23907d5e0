"""Finds days, years, times, flight numbers and prices by rule, since no lexicon could list them all."""

import re
from collections.abc import Iterator, Sequence

from semparse_core.transforms.anonymisation.lexicon import Mention

_CARDINALS = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen twenty"
)
_ORDINALS = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_CARDINAL = {word: value for value, word in enumerate(_CARDINALS.split(), 1)} | {"thirty": 30}
_ORDINAL = {word: value for value, word in enumerate(_ORDINALS.split(), 1)} | {"thirtieth": 30}
NUMBER_WORDS = frozenset(_CARDINAL | _ORDINAL)

_CLOCK = re.compile(r"(\d{1,2}?)(?:[:.]?([0-5]\d))?(am|pm)?")
_NAMED_TIMES = {"noon": 1200, "noontime": 1200, "midnight": 0}
BEFORE_A_TIME = {
    "after",
    "before",
    "at",
    "around",
    "about",
    "by",
    "between",
    "than",
    "until",
    "approximately",
}
_COUNTED = {"stop", "stops", "hour", "hours", "minutes", "days", "flights", "people", "passengers", "seats"}
_HALVES = {"am": "am", "morning": "am", "pm": "pm", "afternoon": "pm", "evening": "pm", "night": "pm"}


def quantities(words: Sequence[str], named: Sequence[Mention]) -> Iterator[Mention]:
    """Yield every reading of a question's numbers, the likelier first.

    `named` has the months, airlines and so on that were already found.
    """
    ends = {mention.end: mention.type for mention in named}
    starts = {mention.start: mention.type for mention in named}
    for place in range(len(words)):
        yield from _prices(words, place)
        yield from _flight_numbers(words, place, ends)
        yield from _days(words, place, starts, ends)
        if re.fullmatch(r"199\d", words[place]):  # no time has ninety minutes
            yield Mention(place, place + 1, f"{words[place]}:yr", "yr")
        yield from _times(words, place, aircraft=starts.get(place) == "ac")


def word_at(words: Sequence[str], place: int) -> str:
    """Return the word at this place, or an empty string if the place is outside the question."""
    return words[place] if 0 <= place < len(words) else ""


def _prices(words: Sequence[str], place: int) -> Iterator[Mention]:
    if found := re.fullmatch(r"(\$?)(\d+)", words[place]):
        if word_at(words, place + 1) in ("dollar", "dollars"):
            yield Mention(place, place + 2, f"{found[2]}:do", "do")
        elif found[1] or _is_price_limit(words, place):
            yield Mention(place, place + 1, f"{found[2]}:do", "do")


def _is_price_limit(words: Sequence[str], place: int) -> bool:
    """Tell a price, as in "under 300", from another limit, as in "under 2 hours"."""
    limit = word_at(words, place - 1) == "under" or list(words[max(place - 2, 0) : place]) == ["less", "than"]
    return limit and len(words[place]) > 2 and word_at(words, place + 1) != "minutes"


def _flight_numbers(words: Sequence[str], place: int, ends: dict[int, str]) -> Iterator[Mention]:
    if not re.fullmatch(r"\d{2,}", words[place]) or word_at(words, place + 1) in ("am", "pm", "o'clock"):
        return
    constant = f"{words[place]}:fn"
    before = [word_at(words, place - 2), word_at(words, place - 1)]
    if before[1] == "flight":
        yield Mention(place - 1, place + 1, constant, "fn")
    elif ends.get(place) == "al" or (before[1] == "number" and before[0] != "aircraft"):
        yield Mention(place, place + 1, constant, "fn")


def _days(words: Sequence[str], place: int, starts: dict[int, str], ends: dict[int, str]) -> Iterator[Mention]:
    value, end, ordinal = _number(words, place)
    if not 1 <= value <= 31:
        return
    start = place - (word_at(words, place - 1) == "the")
    after_month = ends.get(place) == "mn" or (ordinal and ends.get(start) == "mn")
    before_month = ordinal and starts.get(end + (word_at(words, end) == "of")) == "mn"
    if word_at(words, end) in ("class", "am", "pm", "o'clock"):
        return
    # "the first flight" is no date, but "the twelfth" always is.
    if after_month or before_month or (ordinal and value > 2):
        yield Mention(start, end, f"{value}:dn", "dn")


def _number(words: Sequence[str], place: int) -> tuple[int, int, bool]:
    """Read the number at this place. Return its value (0 if there is none), its end, and whether it is an ordinal."""
    word, following = words[place], word_at(words, place + 1)
    if found := re.fullmatch(r"(\d{1,2})(st|nd|rd|th)?", word):
        return int(found[1]), place + 1, bool(found[2])
    units = _CARDINAL.get(following) or _ORDINAL.get(following, 0)
    if word in ("twenty", "thirty") and 0 < units < 10:
        return _CARDINAL[word] + units, place + 2, following in _ORDINAL
    return _CARDINAL.get(word) or _ORDINAL.get(word, 0), place + 1, word in _ORDINAL


def _times(words: Sequence[str], place: int, aircraft: bool) -> Iterator[Mention]:
    word, following = words[place], word_at(words, place + 1)
    if word in _NAMED_TIMES:
        start = place - (word_at(words, place - 1) == "12")
        ends_the_day = word == "midnight" and word_at(words, start - 1) == "and"
        yield Mention(start, place + 1, f"{2400 if ends_the_day else _NAMED_TIMES[word]}:ti", "ti")
    clock_follows = following in ("am", "pm", "o'clock")
    cued = word_at(words, place - 1) in BEFORE_A_TIME or "between" in words[max(place - 4, 0) : place]
    found = _CLOCK.fullmatch(str(_CARDINAL.get(word, word)))
    if not found or int(found[1]) > 24 or following in _COUNTED:
        return
    hour, minutes = int(found[1]), int(found[2] or 0)
    half = found[3] or _half_of_day(hour, words[place + 1 :])
    if word in _CARDINAL:  # "at one in the afternoon", but not "at one airport"
        is_time = clock_follows or (cued and half)
    else:
        is_time = clock_follows or cued or found[3] or ((half or found[2]) and not aircraft)
    if is_time:
        if hour <= 12 and (half or not word.startswith("0")):
            is_pm = (half or _likelier_half(hour, words)) == "pm"
            hour = hour % 12 + (12 if is_pm else 0)
        end = place + 1 + (following in ("am", "pm"))
        yield Mention(place, end, f"{hour * 100 + minutes}:ti", "ti")


def _half_of_day(hour: int, following: Sequence[str]) -> str | None:
    """Read am or pm from the words after an hour: "pm", "o'clock in the evening" or, in a range, "and 7pm"."""
    for word in following:
        if word in _HALVES:
            return _HALVES[word]
        if range_end := _CLOCK.fullmatch(word):
            if int(range_end[1]) % 12 < hour % 12:  # "between 10 and 2pm" spans noon
                break
            if range_end[3]:
                return range_end[3]
        elif word not in ("o'clock", "in", "the", "at", "and", "on") and not word.endswith("day"):
            break
    return None


def _likelier_half(hour: int, words: Sequence[str]) -> str:
    """Guess am or pm, from the part of the day that the question speaks of, or else from when people fly."""
    halves = {_HALVES[word] for word in words if word in ("morning", "evening", "night")}
    if len(halves) == 1 and 4 < hour < 12:
        return halves.pop()
    return "am" if 7 <= hour <= 11 else "pm"
