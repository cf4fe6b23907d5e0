"""Groups wrong predictions by the shape of their gold form, which tells a user what examples to add."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Generic, TypeVar

from semparse_core.evaluation.shapes import Shape, shape_of


@dataclass(frozen=True)
class Mistake:
    """An example whose predicted form is not its gold form, or whose answer is wrong."""

    number: int  # its place among the examples, from 1
    question: str
    gold: str
    prediction: str
    confidence: float | None
    answer_is_right: bool | None  # None where no database ran the forms
    gold_fails: bool  # the database refuses the gold form

    @property
    def misleads(self) -> bool:
        """Whether the model would give a user a wrong answer, as far as is known."""
        return not (self.answer_is_right or self.gold_fails)


_Mistake = TypeVar("_Mistake", bound=Mistake)


@dataclass(frozen=True)
class ShapeGroup(Generic[_Mistake]):
    """The mistakes whose gold forms have one shape."""

    shape: str
    training_examples: int | None  # None where that is not known
    examples: int  # that were evaluated, right or wrong
    mistakes: list[_Mistake]

    @property
    def misleading(self) -> int:
        return sum(mistake.misleads for mistake in self.mistakes)


def by_shape(
    mistakes: Iterable[_Mistake],
    examples: Sequence[tuple[str, str]],
    language: str,
    training_counts: Mapping[str, int],
) -> list[ShapeGroup[_Mistake]]:
    """Group the mistakes that were made on `examples`, starting with the shape that has the most misleading ones.

    In a group, the misleading mistakes come first, from the most confident down. `training_counts` is by digest, and
    empty where the training examples are not known.
    """
    shapes = [shape_of(question, gold, language) for question, gold in examples]
    sizes = Counter(shapes)
    found: dict[Shape, list[_Mistake]] = {}
    for mistake in sorted(mistakes, key=lambda mistake: (not mistake.misleads, -(mistake.confidence or 0))):
        found.setdefault(shapes[mistake.number - 1], []).append(mistake)
    groups = [
        ShapeGroup(shape.text, training_counts.get(shape.digest, 0) if training_counts else None, sizes[shape], members)
        for shape, members in found.items()
    ]
    return sorted(groups, key=lambda group: -group.misleading)


def first_mistakes(groups: Sequence[ShapeGroup[_Mistake]], most: int) -> list[ShapeGroup[_Mistake]]:
    """Cut the groups down to `most` mistakes in all. The shapes take turns, and misleading mistakes go first."""
    turns = zip_longest(*(group.mistakes for group in groups))
    in_turn = sorted((mistake for turn in turns for mistake in turn if mistake), key=lambda found: not found.misleads)
    kept = {mistake.number for mistake in in_turn[:most]}
    cut = (replace(group, mistakes=[found for found in group.mistakes if found.number in kept]) for group in groups)
    return [group for group in cut if group.mistakes]
