"""Finds the words of a question that could fill a place, and the values that they would give it."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from semparse_core.data.english import singulars
from semparse_core.data.quantities import DateFormat, Quantity, find_quantities
from semparse_core.data.quantities.durations import SECONDS_IN, Duration, find_durations
from semparse_core.data.words import CONTEXT_MARK, pieces
from semparse_core.tools.places import Habits, Place, letters_of

# The letter cases in which a place may want its texts. Each is also told whether the text opens its sentence.
CASES: dict[str, Callable[[str, bool], str]] = {
    "unopened": lambda text, opens: text[0].lower() + text[1:] if opens and _is_capitalised(text) else text,
    "typed": lambda text, opens: text,
    "lower": lambda text, opens: text.lower(),
    "name": lambda text, opens: " ".join(map(str.capitalize, text.split(" "))) if text.islower() else text,
    "sentence": lambda text, opens: text[0].upper() + text[1:],
    "upper": lambda text, opens: text.upper(),
}
_ISO_DATES = DateFormat("YYYY-MM-DD", "year-first")
_PARTS_OF_DAY = {"morning": 7, "afternoon": 15, "evening": 19, "tonight": 21}  # with a typical hour
_MOST_PATTERNED_PIECES = 16  # of a text that must match a pattern, such as an address or an order's number
_MOST_PIECES_OF_A_NAME = 8  # in an enumeration
_MOST_BETWEEN_DATE_AND_TIME = 8  # characters, as in ", at "
_MOST_DIGITS = 300  # beyond which a number is no float


class Span(NamedTuple):
    """A run of a question's pieces."""

    start: int
    end: int

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end


class Wording:
    """A question with its context, and what each run of its pieces can stand for."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.pieces = pieces(text)
        self.folded = [piece[0].casefold() for piece in self.pieces]
        self._mentions: dict[Place, dict[Span, list[Any]]] = {}

    @cached_property
    def question_length(self) -> int:
        """The number of pieces before the context."""
        return self.folded.index(CONTEXT_MARK) if CONTEXT_MARK in self.folded else len(self.folded)

    @cached_property
    def quantities(self) -> list[Quantity]:
        return find_quantities(self.text)

    @cached_property
    def durations(self) -> list[Duration]:
        return find_durations(self.text, self.quantities)

    def characters(self, span: Span) -> tuple[int, int]:
        return self.pieces[span.start].start(), self.pieces[span.end - 1].end()

    def typed(self, span: Span) -> str:
        return self.text[slice(*self.characters(span))]

    def span_over(self, start: int, end: int) -> Span:
        """Return the shortest span that covers these characters."""
        first = bisect_right(self.pieces, start, key=re.Match.end)
        return Span(first, bisect_left(self.pieces, end, key=re.Match.start))

    def spans_of(self, text: str) -> list[Span]:
        """Return each span that is this text in any letter case and spacing. Those that are exactly so come first."""
        wanted = [piece[0].casefold() for piece in pieces(text)]
        starts = (start for start, piece in enumerate(self.folded) if [piece] == wanted[:1])
        spans = [Span(start, start + len(wanted)) for start in starts]
        spans = [span for span in spans if self.folded[span.start : span.end] == wanted]
        return sorted(spans, key=lambda span: self.typed(span) != text)

    def values(self, place: Place, span: Span) -> list[Any]:
        """Return what a span could give a place, with the likeliest first."""
        if span in self.mentions(place):
            return self.mentions(place)[span]
        if not place.takes_any_text:
            return []
        text = self.cased(span, place.habits.case)
        return [text] if place.fits(text) else []

    def spans_for(self, place: Place, value: Any) -> list[Span]:
        """Return the spans that could give a place this value."""
        spans = [*self.mentions(place), *(self.spans_of(value) if isinstance(value, str) else ())]
        return [span for span in dict.fromkeys(spans) if rank_of(value, self.values(place, span)) is not None]

    def mentions(self, place: Place) -> dict[Span, list[Any]]:
        """Return the values that each span can give an argument. Text that is merely copied is not listed."""
        if place not in self._mentions:
            found: dict[Span, list[Any]] = {}
            for span, value in self._readings(place):
                if place.fits(value) and rank_of(value, found.get(span, ())) is None:
                    found.setdefault(span, []).append(value)
            self._mentions[place] = found
        return self._mentions[place]

    def opens_sentence(self, index: int) -> bool:
        return index == 0 or self.folded[index - 1] in (".", "?", "!", CONTEXT_MARK)

    def cased(self, span: Span, case: str) -> str:
        return CASES[case](self.typed(span), self.opens_sentence(span.start))

    def _readings(self, place: Place) -> Iterator[tuple[Span, Any]]:
        habits, kind = place.habits, place.string_kind
        yield from self._enumerated(place)
        if kind == "text" and not place.takes_any_text:
            yield from ((span, self.cased(span, habits.case)) for span in self._short_spans())
        found: list[tuple[int, int, Any]] = []
        if place.takes_numbers or any(type(value) in (int, float) for value in place.enumeration):
            found += self.numbers(place.unit)
        if kind == "digits":
            found += self._numerals()
        elif kind == "time":
            found += self._times(habits, habits.has_seconds or not place.fits("17:00"))
        elif kind == "date":
            found += self.dates(habits)
        elif kind == "date-time":
            found += self._moments(habits)
        yield from ((self.span_over(start, end), value) for start, end, value in found)

    def _enumerated(self, place: Place) -> Iterator[tuple[Span, str]]:
        """Yield the spans that spell a string of the enumeration, whatever stands between its words."""
        by_letters = place.values_by_letters
        if not by_letters:
            return
        for start, piece in enumerate(self.folded):
            letters = ""
            for end in range(start + 1, min(start + _MOST_PIECES_OF_A_NAME, len(self.folded)) + 1):
                added = letters_of(self.folded[end - 1])
                letters += added
                if added and letters_of(piece):
                    for spelling in sorted(singulars(letters) & by_letters.keys(), key=len, reverse=True):
                        yield from ((Span(start, end), value) for value in by_letters[spelling])

    def _short_spans(self) -> Iterator[Span]:
        for start in range(len(self.pieces)):
            for end in range(start + 1, min(start + _MOST_PATTERNED_PIECES, len(self.pieces)) + 1):
                if self.folded[end - 1] == CONTEXT_MARK:
                    break
                yield Span(start, end)

    def _numerals(self) -> Iterator[tuple[int, int, str]]:
        for quantity in self.quantities:
            if quantity.kind == "number":
                usable = (reading for reading in quantity.readings if len(reading) <= _MOST_DIGITS)
                yield from ((quantity.start, quantity.end, reading) for reading in usable)
        # Alone it may be a pronoun, so it is no quantity. Only a model can tell "a table for one" from "this one".
        for start, end in (piece.span() for piece in self.pieces if piece[0].lower() == "one"):
            if not any(quantity.start <= start < quantity.end for quantity in self.quantities):
                yield start, end, "1"

    def numbers(self, unit: str | None) -> list[tuple[int, int, int | float]]:
        """Return each number after its start and end. Given a unit of time, lengths of time are converted to it."""
        durations = self.durations if unit else []
        found = [
            (start, end, seconds / SECONDS_IN[str(unit)])
            for start, end, seconds in durations
            if seconds.adjusted() < _MOST_DIGITS
        ]
        found += [
            (start, end, Decimal(number))
            for start, end, number in self._numerals()
            if not any(duration.start <= start < duration.end for duration in durations)
        ]
        return [(start, end, int(number) if number == int(number) else float(number)) for start, end, number in found]

    def _times(self, habits: Habits, has_seconds: bool) -> Iterator[tuple[int, int, str]]:
        """Yield each time of day. A bare number may be an hour.

        Of two readings, the first is the nearer to any part of the day that the question names, or else to the usual.
        """
        named = [_PARTS_OF_DAY[word] for word in self.folded[: self.question_length] if word in _PARTS_OF_DAY]

        def nearness(time: str) -> float:
            distances = (abs(int(time[:2]) - hour) for hour in named or habits.hours)
            return sum(0.5 ** min(distance, 24 - distance) for distance in distances)

        for quantity in self.quantities:
            times: Sequence[str] = quantity.readings if quantity.kind == "time" else ()
            number = "".join(quantity.readings[:1]) if quantity.kind == "number" else ""
            if not quantity.is_ordinal and (clock := re.fullmatch(r"([01]?\d|2[0-3])(?:\.([0-5]\d))?", number)):
                hours = [int(clock[1]), *([(int(clock[1]) + 12) % 24] if 0 < int(clock[1]) <= 12 else [])]
                times = [f"{hour:02}:{clock[2] or '00'}" for hour in hours]
            for time in sorted(times, key=nearness, reverse=True):
                yield quantity.start, quantity.end, f"{time}:00" if has_seconds and time.count(":") == 1 else time

    def dates(self, habits: Habits) -> Iterator[tuple[int, int, str]]:
        """Yield each date after its start and end, as the place writes it."""
        for quantity in self.quantities:
            dates = list(quantity.readings) if quantity.kind == "date" else []
            if quantity.kind == "day" and habits.year:
                dates = [f"{habits.year}-{day}" for day in quantity.readings]
            for date in dates if habits.day_first else reversed(dates):
                if written := (habits.date_format or _ISO_DATES).write(date):
                    yield quantity.start, quantity.end, written

    def _moments(self, habits: Habits) -> Iterator[tuple[int, int, str]]:
        """Yield each date that has a time beside it, in either order."""
        dates, times = list(self.dates(habits)), list(self._times(habits, habits.has_seconds or not habits.types))
        for first, second in pairwise(self.quantities):
            if second.start - first.end <= _MOST_BETWEEN_DATE_AND_TIME:
                starts = (first.start, second.start)
                for date in (date for start, _, date in dates if start in starts):
                    for time in (time for start, _, time in times if start in starts):
                        yield first.start, second.end, f"{date}{habits.separator}{time}{habits.zone}"


def rank_of(value: Any, values: Sequence[Any]) -> int | None:
    """Return the index of the first of `values` that equals this one as JSON, or None if none does."""
    equal = (rank for rank, other in enumerate(values) if other == value)
    return next((rank for rank in equal if isinstance(values[rank], bool) == isinstance(value, bool)), None)


def _is_capitalised(text: str) -> bool:
    """Tell whether a text has just the capital that any word would have at the start of a sentence."""
    return text[1:].islower() and not re.match(r"I\b", text)
