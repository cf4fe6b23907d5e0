"""Draws a new value for a place, with the words that say it."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from random import Random
from statistics import fmean
from typing import Any, NamedTuple

from semparse_core.augment.commands.english import other_subjects, uncapitalised
from semparse_core.data.english import FUNCTION_WORDS, dictionary_words, name_words
from semparse_core.data.quantities.dates import MONTHS
from semparse_core.tools.mentions import Span, Wording
from semparse_core.tools.places import Place

_SHARE_SEEN = 0.35  # of the values, which an example has had at the same place
_SHARE_SPLICED = 0.5  # of the other texts, which are made of the words of such values
_SHARE_IN_WORDS = 0.25  # of small numbers
_SPACES_OF_A_SENTENCE, _MOST_WORDS = 1.8, 9  # a place whose texts are as long, on average, may be given any sentence
_STRANGE_RANKS = slice(300, 20_000)  # of the dictionary's words by frequency
_NUMBER_WORDS = dict(enumerate("one two three four five six seven eight nine ten eleven twelve".split(), 1))  # noqa: SIM905
_NUMBER_WORDS |= {15: "fifteen", 18: "eighteen", 20: "twenty", 25: "twenty five", 30: "thirty", 45: "forty-five"}
_DURATIONS = ("half an hour", "an hour", "an hour and a half", "a minute", "a quarter of an hour", "a day", "a week")


class Said(NamedTuple):
    typed: str
    value: Any


class Values:
    """The values that the examples have had, and new ones like them."""

    def __init__(
        self, seen: Iterable[tuple[Place, Said]], questions: Sequence[str], in_english: bool, random: Random
    ) -> None:
        self._random, self._in_english = random, in_english
        self._questions = [question for question in questions if question.count(" ") < _MOST_WORDS] or other_subjects()
        self._seen: dict[Place, list[Said]] = defaultdict(list)
        self._of_key: dict[str, list[Said]] = defaultdict(list)
        for place, said in seen:
            self._seen[place].append(said)
            self._of_key[place.key].append(said)
        words = dictionary_words(_STRANGE_RANKS.stop)[_STRANGE_RANKS]
        self._strange = [word for word in words if word.isalpha() and word not in FUNCTION_WORDS]

    def draw(self, place: Place, like: Said | None = None) -> Said | None:
        """Return a value that a place takes, or None if none was found. It is of the same type as `like`."""
        seen = self._seen.get(place) or self._of_key.get(place.key, [])
        seen = [said for said in seen if like is None or isinstance(said.value, str) == isinstance(like.value, str)]
        if place.enumeration and (like is None or like.value in place.enumeration):
            return self._enumerated(place, seen)
        if seen and self._random.random() < _SHARE_SEEN:
            said = self._random.choice(seen)
            return self._read(place, said.typed if place.string_kind != "text" else str(said.value))
        is_number = place.takes_numbers and (like is None or not isinstance(like.value, str))
        if is_number or place.string_kind == "digits":
            return self._read(place, self._number(place, seen, like))
        if place.string_kind == "text":
            return self._read(place, self._text([str(said.value) for said in seen], place.takes_any_text))
        typed = {"time": self._time, "date": self._date, "date-time": lambda: f"{self._date()} at {self._time()}"}
        return self._read(place, typed[place.string_kind]()) if place.string_kind and self._in_english else None

    def strange_word(self) -> str:
        return self._random.choice(self._strange)

    def _read(self, place: Place, typed: str) -> Said | None:
        wording = Wording(f"- {typed}")  # so that it does not open a sentence
        values = wording.values(place, Span(1, len(wording.pieces))) if len(wording.pieces) > 1 else []
        return Said(typed, values[0]) if values else None

    def _enumerated(self, place: Place, seen: list[Said]) -> Said | None:
        value = self._random.choice(place.enumeration)
        if value is None or isinstance(value, bool):
            return None
        spellings = [said.typed for said in seen if said.value == value]
        words = " ".join(name_words(value)) if isinstance(value, str) and not re.search(r"\d", value) else str(value)
        return Said(self._random.choice(spellings or [words]), value) if words else None

    def _number(self, place: Place, seen: list[Said], like: Said | None) -> str:
        random, unit = self._random, place.unit
        numbers = [float(said.value) for said in seen if re.fullmatch(r"-?\d{1,15}(\.\d+)?", str(said.value))] or [
            1,
            20,
        ]
        least, most = place.bounds
        low = max(min(numbers) / 2 if min(numbers) > 0 else min(numbers), -math.inf if least is None else least)
        high = min(max(numbers) * 1.5, math.inf if most is None else most)
        number = random.randint(*sorted((math.ceil(low), math.floor(high))))
        typed = str(number)
        if self._in_english and number in _NUMBER_WORDS and random.random() < _SHARE_IN_WORDS:
            typed = _NUMBER_WORDS[number]
        elif place.fits(number + 0.5) and random.random() < 0.15:
            typed += ".5"
        if not unit or not self._in_english:
            return typed
        if random.random() < 0.3:
            return random.choice([*_DURATIONS, f"{random.randint(2, 5)} hours", f"{30 * random.randint(1, 6)} seconds"])
        is_singular = like is not None and not like.typed.endswith("s")
        return f"{typed}{random.choice('  -')}{unit}" if is_singular else f"{typed} {unit}s"

    def _text(self, seen: list[str], may_be_anything: bool) -> str:
        """Return a text with as many words as one that was seen, in the same letter case."""
        random = self._random
        if not may_be_anything:  # it has a pattern, which other digits and letters are likely to keep to
            like = random.choice(seen or ["a"])
            like = re.sub(r"\d", lambda _: random.choice("0123456789"), like)
            return re.sub(r"[a-z]{3,}(?=.*\W)", lambda _: self.strange_word(), like)
        if not seen:
            return " ".join(self.strange_word() for _ in range(random.randint(1, 2)))
        words = random.choice(seen).split()
        if (
            self._in_english
            and fmean(text.count(" ") for text in seen) >= _SPACES_OF_A_SENTENCE
            and random.random() < 0.5
        ):
            return uncapitalised(random.choice(random.choice([other_subjects(), self._questions])).rstrip(".?!"))
        if random.random() < _SHARE_SPLICED:
            other = random.choice(seen).split()
            spliced = [*words[: random.randint(0, len(words))], *other[random.randrange(len(other)) :]]
            return " ".join(dict.fromkeys(spliced))
        for index, word in enumerate(words):
            if word.lower() not in FUNCTION_WORDS and (len(words) < 3 or random.random() < 0.5):
                words[index] = self.strange_word().capitalize() if word[0].isupper() else self.strange_word()
        return " ".join(words)

    def _time(self) -> str:
        random = self._random
        hour, minute = random.randint(1, 12), random.choice([0, 15, 30, 30, 45, 5 * random.randrange(12)])
        half = random.choice([" am", " pm", "am", "pm"])
        forms = [
            f"{random.randrange(24)}:{minute:02}",
            f"{hour}:{minute:02}",
            f"{hour}{half}",
            f"{hour}{half}",
            f"{hour}:{minute:02}{half}",
            random.choice([f"{hour}", _NUMBER_WORDS[hour], f"{hour} o'clock", "noon", "midnight"]),
            f"{random.choice(['half past', 'quarter past', 'quarter to'])} {_NUMBER_WORDS[hour]}",
            f"{hour} in the {random.choice(['morning', 'evening', 'afternoon'])}",
        ]
        return random.choice(forms)

    def _date(self) -> str:
        random = self._random
        year, month, day = random.randint(2020, 2035), random.randint(1, 12), random.randint(1, 28)
        name, ordinal = MONTHS[month - 1], f"{day}{'th' if 3 < day < 21 or day % 10 not in (1, 2, 3) else ''}"
        forms = [
            f"{year}-{month:02}-{day:02}",
            f"{day} {name} {year}",
            f"{name} {day}, {year}",
            f"{day}/{month}/{year}",
        ]
        return random.choice([*forms, f"{name} {day}", f"{ordinal} {name}", f"{name} {ordinal}"])
