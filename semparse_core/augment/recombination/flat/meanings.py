"""Says which runs of tokens some words may mean on their own, from which of them come together in the examples."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TypeVar

from semparse_core.augment.recombination.flat.rules import HOLES, Frame, Rule

_LONGEST_WORDING, _LONGEST_MEANING = 4, 8
_COMPARED_EXAMPLES = 40
_MOST_MISSES = 0.3  # how often a meaning may be absent where its words are, relative to how often it is anywhere
_FEWEST_USES = 5  # of a word, for its examples to show what it brings
# A run that most forms have goes with a word only if chance would leave it out of this many of the word's examples.
_FEWEST_MISSES = 3
_NEARLY_AS_OFTEN = 0.9
_LEAST_REPLACED = 0.25  # the share of a wording's places in which another must be seen

_Item = TypeVar("_Item")
_Place = tuple[str, str]  # the words on either side


class Meanings:
    """The candidate translations of each n-gram of words: the runs of tokens that nearly always occur with it.

    An n-gram has any only if others can take its place and bring other runs. That leaves out words like `then`, which
    bring a token but join phrases instead of being one.
    """

    def __init__(self, examples: Sequence[Rule]) -> None:
        self._count = len(examples)
        self._runs = {example.form: _runs(example.form) for example in examples}
        self._forms_with = Counter(run for example in examples for run in self._runs[example.form])
        self._uses: dict[str, list[tuple[_Place, Rule]]] = defaultdict(list)  # of each wording
        self._wordings_at: dict[_Place, set[str]] = defaultdict(set)
        for example in examples:
            for wording, place in _wordings(example.question):
                self._uses[wording].append((place, example))
                self._wordings_at[place].add(wording)
        frame = Frame.of([example.question for example in examples])
        questions = [frame.inside(question) or question for question, _ in examples]
        self._firsts, self._lasts = ({*HOLES, *(question[edge] for question in questions)} for edge in (0, -1))
        self._companions = cache(self._runs_that_come_with)
        self._runs_without = cache(self._runs_that_come_apart)
        self._meanings = cache(self._meanings_of)

    def looks_whole(self, words: str) -> bool:
        """Return whether it is one word, or begins and ends as some question does. A hole may do both."""
        return len(words) == 1 or (words[0] in self._firsts and words[-1] in self._lasts)

    def owed_to(self, words: str, others: str) -> list[str]:
        """Return the meanings of some words, or none if the other words of their question may bring one too."""
        if not (runs := self._meanings(words)) or words in others:
            return []
        return [] if any(run in runs for word in others for run in self._runs_without(word, words)) else runs

    def _meanings_of(self, wording: str) -> list[str]:
        runs = self._companions(wording)

        def is_rival(other: str) -> bool:
            others = self._companions(other) if set(other).isdisjoint(wording) and self.looks_whole(other) else []
            return bool(others) and set(runs).isdisjoint(others)

        places = [place for place, _ in _sample(self._uses[wording])] if runs else []
        replaced = sum(any(map(is_rival, self._wordings_at[place])) for place in places)
        if not runs or replaced < _LEAST_REPLACED * len(places):
            return []
        of_parts = {run for part, _ in _wordings(wording) if part != wording for run in self._meanings(part)}
        return [run for run in runs if run not in of_parts]

    def _runs_that_come_with(self, wording: str) -> list[str]:
        forms = [example.form for _, example in _sample(self._uses.get(wording, []))]
        # One example shows nothing about a wording of several words, and has very many of them.
        return self._usual_runs(forms) if len(forms) > 1 or len(wording) == 1 else []

    def _runs_that_come_apart(self, word: str, absent: str) -> list[str]:
        """Return the runs that come with a word in the questions that lack some other words."""
        if not self._companions(word):
            return []
        forms = _sample([example.form for _, example in self._uses[word] if absent not in example.question])
        return self._usual_runs(forms) if len(forms) >= _FEWEST_USES else []

    def _usual_runs(self, forms: list[str]) -> list[str]:
        counts = Counter(run for form in forms for run in self._runs[form])
        usual = []
        for run, count in counts.items():
            absent = 1 - self._forms_with[run] / self._count
            is_telling = absent > 0.5 or absent * len(forms) >= _FEWEST_MISSES
            if is_telling and 1 - count / len(forms) < _MOST_MISSES * absent:
                usual.append(run)
        most = max((counts[run] for run in usual), default=0)
        return [run for run in usual if counts[run] >= _NEARLY_AS_OFTEN * most]


def _sample(items: list[_Item]) -> list[_Item]:
    return items[:: 1 + len(items) // _COMPARED_EXAMPLES]


def _wordings(question: str) -> Iterator[tuple[str, _Place]]:
    for start in range(len(question)):
        for end in range(start + 1, min(len(question), start + _LONGEST_WORDING) + 1):
            yield question[start:end], (question[max(0, start - 1) : start], question[end : end + 1])


def _runs(form: str) -> list[str]:
    lengths = range(1, _LONGEST_MEANING + 1)
    return list(dict.fromkeys(form[start : start + length] for length in lengths for start in range(len(form))))
