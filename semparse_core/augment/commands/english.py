"""The general English that new commands are made with. None of it is about any one set of tools."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from semparse_core.data.english import dictionary_words
from semparse_core.data.words import plain_words, without_context

OPENINGS: tuple[str, ...] = (
    "Please",
    "Can you",
    "Could you",
    "Would you",
    "Hey,",
    "OK,",
    "Now",
    "Just",
    "I'd like you to",
    "Go and",
)
OPENINGS += ("Don't forget to", "Make sure to")
CLOSINGS = (" please", ", please", " for me", ", thanks", " now", ", will you")
_COMMON_WORDS, _LEAST_COMMON, _SAMPLE_SIZE = 20_000, 0.65, 500
_POLITE_OPENING = re.compile(
    r"(?:(?:please|just|now|hey,?|ok(?:ay)?,?|(?:can|could|would|will) you)\s+)*", re.IGNORECASE
)
_REMARK = re.compile(r"(?:I'm|I (?:feel|had|just)|It's|The|My|Hi|Hello|Good|Sorry|Thanks)\b[^\d?]*")


def are_english(commands: Sequence[str]) -> bool:
    """Tell whether most of the words of some commands are common English ones. Commands may lack function words."""
    common = frozenset(dictionary_words(_COMMON_WORDS))
    sample = commands[:: 1 + len(commands) // _SAMPLE_SIZE]
    words = [word for text in sample for word in plain_words(without_context(text)) if word.isalpha()]
    return sum(word in common for word in words) > _LEAST_COMMON * len(words)


@cache
def other_subjects() -> list[str]:
    """Return things that people say to assistants of many kinds."""
    text = files("semparse_core.augment.commands").joinpath("other_subjects.txt").read_text(encoding="utf-8")
    return [line for line in text.splitlines() if not line.startswith("#")]


@cache
def remarks() -> list[str]:
    """Return lines that ask for nothing, and so may come before any command."""
    return list(filter(_REMARK.fullmatch, other_subjects()))


def without_politeness(question: str) -> str:
    opening = _POLITE_OPENING.match(question)
    return question[opening.end() if opening else 0 :].rstrip(" .?!") or question


def uncapitalised(text: str) -> str:
    return text if re.match(r"I\b|\w[A-Z]", text) else text[:1].lower() + text[1:]
