"""Finds times of day."""

import re
from collections.abc import Iterator

from semparse_core.data.quantities.number_words import BELOW_HUNDRED, value_of
from semparse_core.data.quantities.quantity import FLAGS, Quantity

_HALF_OF_DAY = r"(?P<half>[ ]?[ap](?:m\b|\.m\b\.?)|[ ]in[ ]the[ ](?:morning|afternoon|evening)\b|[ ]at[ ]night\b)"
_START = r"(?:(?<![\w$])(?<!\d[.,:/])|(?<=\dT))"
_PATTERNS = [
    re.compile(_START + pattern, FLAGS)
    for pattern in (
        rf"""(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?
             (?:{_HALF_OF_DAY} | (?=(?P<zone>Z\b|(?<=:\d\d:\d\d)[-+](?:0\d|1[0-4]):?[03]0(?![:\d]))) | (?![\w]|:\d))""",
        rf"""(?P<hour>\d\d?|{BELOW_HUNDRED})(?:[.\ -]?(?:oh[ ])?(?P<minute>(?<=[\d.])\d\d|{BELOW_HUNDRED}))?
             (?P<clock>[ ]o'?clock\b)? {_HALF_OF_DAY}? (?(half)|(?(clock)|(?!)))""",
        rf"""(?P<offset>half[ ]past|(?:a[ ])?quarter[ ](?:past|to))[ ]
             (?P<hour>\d\d?\b|{BELOW_HUNDRED}){_HALF_OF_DAY}?""",
        r"(?:12[ ])?(?P<name>noon|midday|midnight)\b",
    )
]
_COULD_HOLD_A_TIME = re.compile(
    r"\d:\d|[\d ][ap]\.?m\b|clock|noon|midday|night|morning|evening|half[ ]past|quarter", FLAGS
)


def possible_times(text: str) -> Iterator[Quantity]:
    """Yield the times of day. They may overlap. Without "am" or "pm", 5:30 has two readings, and 05:30 has one."""
    if not _COULD_HOLD_A_TIME.search(text):
        return
    for pattern in _PATTERNS:
        for match in pattern.finditer(text):
            parts = {name: part.lower() for name, part in match.groupdict().items() if part}
            yield Quantity(*match.span(), "time", _readings(parts), match.groupdict().get("zone") or "")


def _readings(parts: dict[str, str]) -> tuple[str, ...]:
    if "name" in parts:
        return ("00:00",) if parts["name"] == "midnight" else ("12:00",)
    hour, minute, second = (_value(parts.get(name, "0")) for name in ("hour", "minute", "second"))
    if hour is None or minute is None or second is None or hour > 23 or max(minute, second) > 59:
        return ()
    half = parts.get("half", "").strip()
    is_early = half.startswith(("am", "a.")) or "morning" in half or ("night" in half and hour % 12 < 5)
    if hour > 12 and is_early:
        return ()
    if half:
        hours = [hour % 12 + (0 if is_early else 12)]
    elif hour > 12 or parts["hour"].startswith("0") or "second" in parts:
        hours = [hour]
    else:
        hours = [hour, (hour + 12) % 24]
    if offset := parts.get("offset"):
        minute = 30 if "half" in offset else 15 if "past" in offset else -15
    seconds = f":{second:02}" if "second" in parts else ""
    return tuple(f"{(hour + minute // 60) % 24:02}:{minute % 60:02}{seconds}" for hour in hours)


def _value(typed: str) -> int | None:
    return int(typed) if typed.isdigit() else value_of(typed)
