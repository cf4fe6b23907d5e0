"""Says which token may come next in a short form, so that a model writes only calls that fit the tools.

A state is the stack of what is still open, as nested pairs of a frame and the state that follows it.
"""

from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from semparse_core.data.notation.constraint import END_OF_FORM
from semparse_core.data.notation.spans import CLOSE, OPEN
from semparse_core.data.words import CONTEXT_MARK
from semparse_core.tools.definitions import WHOLE_FORM
from semparse_core.tools.mentions import Span, Wording
from semparse_core.tools.places import Place
from semparse_core.tools.short_form import (
    CLOSE_ARRAY,
    CLOSE_OBJECT,
    NO_CALL,
    OPEN_ARRAY,
    OPEN_OBJECT,
    OTHER_READING,
    ShortForms,
    constant_symbol,
    symbol,
)

Steps = Iterator[tuple[str | int, Hashable]]
_BEFORE_CALLS, _AFTER_A_CALL, _AT_THE_END = "before the calls", "after a call", "at the end"


class _Value(NamedTuple):
    place: Place


class _Object(NamedTuple):
    place: Place
    keys: tuple[str, ...]  # that it has so far


class _Array(NamedTuple):
    place: Place
    length: int


class _Quote(NamedTuple):
    place: Place
    starts: tuple[int, ...]  # of the spans that begin with the pieces so far
    length: int


class _AfterQuote(NamedTuple):
    other_readings: int


class _State(NamedTuple):
    kind: type  # of the frame, since frames of two kinds may be equal as tuples
    frame: Any
    then: Hashable


def _state(frame: Any, then: Hashable) -> _State:
    return _State(type(frame), frame, then)


class ShortFormAutomaton:
    """The `Constraint` on the short forms of one question."""

    def __init__(self, short_forms: ShortForms, wording: Wording) -> None:
        self._short_forms, self.wording = short_forms, wording

    @property
    def start(self) -> Hashable:
        if self._short_forms.tools.has_calls:
            return _BEFORE_CALLS
        return _state(_Value(self._short_forms.places[WHOLE_FORM]), _AT_THE_END)

    def following(self, state: Any) -> dict[str | int, Hashable]:
        return dict(self._steps(state))

    def _steps(self, state: Any) -> Steps:
        if isinstance(state, str):
            return self._between_calls(state)
        _, frame, then = state
        if isinstance(frame, _Value):
            return self._value(frame.place, then)
        if isinstance(frame, _Object):
            return self._object(frame, then)
        if isinstance(frame, _Array):
            return self._array(frame, then)
        return self._quote(frame, then) if isinstance(frame, _Quote) else self._after_quote(frame, then)

    def _between_calls(self, state: str) -> Steps:
        yield (NO_CALL if state == _BEFORE_CALLS else END_OF_FORM), _AT_THE_END
        if state == _BEFORE_CALLS or (state == _AFTER_A_CALL and self._short_forms.has_several_calls):
            for token, place in self._short_forms.places_by_symbol.items():
                yield token, _state(_Object(place, ()), _AFTER_A_CALL)

    def _value(self, place: Place, then: Hashable) -> Steps:
        yield from ((constant_symbol(value), then) for value in place.constants)
        if place.layouts:
            yield OPEN_OBJECT, _state(_Object(place, ()), then)
        if place.item:
            yield OPEN_ARRAY, _state(_Array(place, 0), then)
        starts = (
            range(len(self.wording.pieces)) if place.takes_any_text else {span[0] for span in self._quotable(place)}
        )
        if starts:
            yield f'{OPEN}"', _state(_Quote(place, tuple(sorted(starts)), 0), then)

    def _object(self, frame: _Object, then: Hashable) -> Steps:
        place, keys = frame
        layouts = [layout for layout in place.layouts if layout.allowed.issuperset(keys)]
        if any(layout.required.issubset(keys) for layout in layouts):
            yield CLOSE_OBJECT, then
        order = list(place.members)
        for index in range(order.index(keys[-1]) + 1 if keys else 0, len(order)):
            key, still_possible = order[index], {*keys, *order[index:]}
            if any(key in layout.allowed and layout.required <= still_possible for layout in layouts):
                after = _state(_Object(place, (*keys, key)), then)
                yield symbol("key", key), _state(_Value(place.members[key]), after)

    def _array(self, frame: _Array, then: Hashable) -> Steps:
        place, length = frame
        fewest, most = place.lengths
        if length >= fewest:
            yield CLOSE_ARRAY, then
        if length < most and place.item:
            yield from self._value(place.item, _state(_Array(place, length + 1), then))

    def _quote(self, frame: _Quote, then: Hashable) -> Steps:
        place, starts, length = frame
        wording, quotable = self.wording, self._quotable(place)
        ending = (Span(start, start + length) for start in starts if length)
        ending = (span for span in ending if place.takes_any_text or span in quotable)
        if readings := next(filter(None, (wording.values(place, span) for span in ending)), None):
            yield CLOSE, _state(_AfterQuote(len(readings) - 1), then)
        if not place.takes_any_text:
            starts = tuple(sorted({start for start, end in quotable if start in starts and end > start + length}))
        by_piece: dict[str, list[int]] = {}
        for start in starts:
            if wording.folded[start + length : start + length + 1] not in ([], [CONTEXT_MARK]):
                by_piece.setdefault(wording.folded[start + length], []).append(start)
        for alike in by_piece.values():
            after = _state(_Quote(place, tuple(alike), length + 1), then)
            yield from ((start + length, after) for start in alike)

    def _after_quote(self, frame: _AfterQuote, then: Hashable) -> Steps:
        yield from self._steps(then)
        if frame.other_readings:
            yield OTHER_READING, _state(_AfterQuote(frame.other_readings - 1), then)

    def _quotable(self, place: Place) -> set[Span]:
        """Return the spans that are read as a value which a model does not simply name."""
        mentions = self.wording.mentions(place)
        return {span for span, values in mentions.items() if not all(map(place.is_named, values))}
