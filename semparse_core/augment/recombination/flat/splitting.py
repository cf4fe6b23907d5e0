"""The ways to split a rule into a part and a rest, which has a hole for the part."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from semparse_core.augment.recombination.flat.meanings import Meanings
from semparse_core.augment.recombination.flat.rules import HOLES, Rule, holes_in, renumbered

_NEW_HOLE = HOLES[-1]
_LONGEST_PART = 10  # in words and holes
_FEWEST_USES = 5  # of two words, to show that they always come together
_WIDEST_MARGIN = 4  # the tokens that a part may have before its first hole, and after its last


class Splitter:
    """Finds the ways to split a rule into a part and the rest. Words that always come together are never parted.

    If it `is_strict`, a part of several words must begin and end as some question does. That keeps `[1] two` and
    `after [1]` from being parts, but also any kind of phrase that is always inside another.
    """

    def __init__(self, examples: Sequence[Rule], meanings: Meanings, is_strict: bool) -> None:
        self._meanings, self._is_strict = meanings, is_strict
        self._partners = _partners([example.question for example in examples])

    def splits(self, rule: Rule) -> Iterator[tuple[Rule, Rule]]:
        """Yield each part of a rule with its rest. The part's hole replaces every copy of its form."""
        question, form = rule
        for start in range(len(question)):
            for end in range(start + 1, min(len(question), start + _LONGEST_PART) + 1):
                words, others = question[start:end], question[:start] + _NEW_HOLE + question[end:]
                for run in self._runs_of(words, others, form) if words != question else ():
                    yield renumbered(words, run), renumbered(others, form.replace(run, _NEW_HOLE))

    def _runs_of(self, words: str, others: str, form: str) -> Iterable[str]:
        if any(words.count(word) != words.count(other) for word in words for other in self._partners.get(word, "")):
            return ()
        if self._is_strict and not self._meanings.looks_whole(words):
            return ()
        if not (holes := holes_in(words)):
            return filter(form.__contains__, self._meanings.owed_to(words, others))
        return _runs_around(holes, form) if len(words) > 1 else ()


def _partners(questions: Sequence[str]) -> dict[str, str]:
    """Return for a word the others that every question has just as often."""
    rows_of: dict[str, list[int]] = defaultdict(list)
    for row, question in enumerate(questions):
        for word in question:
            rows_of[word].append(row)
    together: dict[tuple[int, ...], str] = defaultdict(str)
    for word, rows in rows_of.items():
        together[tuple(rows)] += word
    return {word: words for rows, words in together.items() if len(rows) >= _FEWEST_USES for word in words if words[1:]}


def _runs_around(holes: str, form: str) -> Iterator[str]:
    """Yield the runs of a form whose copies hold every use of these holes, and no other hole."""
    places = [place for place, character in enumerate(form) if character in holes]
    for copies in range(1, form.count(holes[0]) + 1):
        uses, left_over = divmod(len(places), copies)
        first, last = places[0], places[uses - 1]
        core = form[first : last + 1]
        if left_over or form.count(core) != copies or len(holes_in(core)) != uses:
            continue
        for start in range(first, max(0, first - _WIDEST_MARGIN) - 1, -1):
            if start < first and form[start] in HOLES:
                break
            for end in range(last, min(len(form), last + 1 + _WIDEST_MARGIN)):
                if (end > last and form[end] in HOLES) or form.count(form[start : end + 1]) != copies:
                    break
                yield form[start : end + 1]
