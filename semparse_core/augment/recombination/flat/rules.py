"""Rules over strings, such as `[1] twice -> [1] [1]`, and the derivations that are built of them.

Each word, token and hole is one character here, so that Python's string methods do the searching and replacing.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

HOLES = "".join(map(chr, range(32)))  # the first hole of a question is HOLES[0], and so on
Slot = tuple[int, int]  # the number of a rule, and that of one of its holes
WHOLE: Slot = (-1, 0)  # the slot of a whole question
MOST_HOLES = 4  # of a finished rule
_NEARLY_ALL = 0.9


class Rule(NamedTuple):
    """Words and the tokens that they mean. Each hole is once in the question, and once or more in the form.

    An example is a rule without holes.
    """

    question: str
    form: str

    @property
    def holes(self) -> str:
        return holes_in(self.question)

    @property
    def words(self) -> set[str]:
        return set(self.question).difference(HOLES)

    def with_hole_filled(self, hole: int, inner: "Rule") -> "Rule":
        apart = HOLES[len(self.holes) :]  # for the inner rule's holes
        question, form = (
            side.replace(HOLES[hole], filled(inner_side, apart)) for side, inner_side in zip(self, inner, strict=True)
        )
        return renumbered(question, form)


class Derivation(NamedTuple):
    """The number of a rule, with a derivation for each of its holes."""

    rule: int
    children: tuple["Derivation", ...]

    def uses(self, slot: Slot = WHOLE) -> Iterator[tuple[int, Slot]]:
        """Yield each of its rules, with the slot in which that stands."""
        yield self.rule, slot
        for hole, child in enumerate(self.children):
            yield from child.uses((self.rule, hole))


class Frame(NamedTuple):
    """What nearly all of some strings begin with, and what they end with."""

    start: str
    end: str

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Frame":
        start = _usual_start(texts)
        return cls(start, _usual_start([text.removeprefix(start)[::-1] for text in texts])[::-1])

    def inside(self, text: str) -> str:
        """Return what a string has inside the frame, which is nothing if it lacks the frame."""
        has_frame = text.startswith(self.start) and text.endswith(self.end)
        return text[len(self.start) : len(text) - len(self.end)] if has_frame else ""


class Alphabet:
    """Gives each word, or each token, its character."""

    def __init__(self, items: Iterable[str]) -> None:
        self.items = list(dict.fromkeys(items))
        self._characters = {item: chr(number) for number, item in enumerate(self.items, len(HOLES))}

    def __contains__(self, item: str) -> bool:
        return item in self._characters

    def encoded(self, items: Iterable[str | int]) -> str:
        """Return the string for these items, of which a number stands for that hole."""
        return "".join(HOLES[item] if isinstance(item, int) else self._characters[item] for item in items)

    def decoded(self, text: str) -> list[str]:
        return [self.items[ord(character) - len(HOLES)] for character in text]

    def decoded_with_holes(self, text: str) -> list[str | int]:
        return [ord(character) if character in HOLES else self.decoded(character)[0] for character in text]


def holes_in(text: str) -> str:
    return "".join(filter(HOLES.__contains__, text))


def filled(text: str, fillers: Sequence[str]) -> str:
    """Return one side of a rule, with these strings in its holes."""
    return text.translate(dict(enumerate(fillers))) if fillers else text


def renumbered(question: str, form: str) -> Rule:
    """Return the rule with these sides, with its holes numbered in the order of the question."""
    numbers = {ord(hole): number for number, hole in enumerate(holes_in(question))}
    return Rule(question.translate(numbers), form.translate(numbers))


def _usual_start(texts: Sequence[str]) -> str:
    start = ""
    while counts := Counter(text[: len(start) + 1] for text in texts if len(text) > len(start) + 1):
        [(longer, count)] = counts.most_common(1)
        if count < _NEARLY_ALL * len(texts):
            break
        start = longer
    return start
