"""Remembers which questions were in test before a data set grew, so that each stays on its side."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from semparse_core.data.examples import Dataset, Example
from semparse_core.data.lineage import question_hash
from semparse_core.data.words import without_context


@dataclass(frozen=True)
class EarlierParts:
    """The questions of earlier rounds, as hashes, so that no run can read a test question from them.

    A question is known by its text with its context. Its wording is that text without the context.
    """

    test: frozenset[str] = frozenset()
    others: frozenset[str] = frozenset()  # those of train and dev
    wordings: dict[str, str] = field(default_factory=dict)  # the hash of each question's wording
    test_names: dict[str, str] = field(default_factory=dict)  # by wording, where the test sets have names

    @classmethod
    def of(cls, tests: Mapping[str, Sequence[str]], others: Iterable[str]) -> "EarlierParts":
        """Record the questions of each test set, by its name, and those of train and dev."""
        in_test = {question_hash(text): _wording_hash(text) for texts in tests.values() for text in texts}
        elsewhere = {question_hash(text): _wording_hash(text) for text in others}
        names = {_wording_hash(text): name for name, texts in tests.items() if name for text in texts}
        return cls(frozenset(in_test), frozenset(elsewhere), in_test | elsewhere, names)

    def __or__(self, other: "EarlierParts") -> "EarlierParts":
        return EarlierParts(
            self.test | other.test,
            self.others | other.others,
            self.wordings | other.wordings,
            self.test_names | other.test_names,
        )

    def were_in_test(self, examples: Sequence[Example]) -> list[bool | None]:
        """Say for each of a data set's examples whether it was in test. None means a new one, or one on both sides.

        An example takes the side of a question that has left the data and had its wording, since only the context
        has then changed. While that question is still there, the same words in another context are a new question.
        """
        if not self.test and not self.others:
            return [None] * len(examples)
        hashes = [question_hash(example.text) for example in examples]
        gone = self.wordings.keys() - hashes
        gone_from_test = {self.wordings[question] for question in gone & self.test}
        gone_from_others = {self.wordings[question] for question in gone & self.others}
        sides: list[bool | None] = []
        for example, question in zip(examples, hashes, strict=True):
            in_test, in_others = question in self.test, question in self.others
            if gone and not in_test and not in_others:
                wording = _wording_hash(example.text)
                in_test, in_others = wording in gone_from_test, wording in gone_from_others
            sides.append(None if in_test == in_others else in_test)
        return sides

    def kept_in(self, dataset: Dataset) -> Dataset:
        """Move each test question that the user's files now have in train or dev back into its test set."""
        tests = {name: list(test) for name, test in dataset.tests.items()} or {"": []}
        in_tests = [example for test in tests.values() for example in test]
        examples = [*dataset.train, *dataset.dev, *in_tests]
        were_in_test = self.were_in_test(examples)[: len(examples) - len(in_tests)]
        strays = [example for example, was_in_test in zip(examples, were_in_test, strict=False) if was_in_test]
        if not strays:
            return dataset
        present = {question_hash(example.text) for example in in_tests}
        first_test = next(iter(tests.values()))
        for example in strays:
            if question_hash(example.text) not in present:
                test_name = self.test_names.get(_wording_hash(example.text), "")
                tests.get(test_name, first_test).append(example)
        moved = set(strays)
        train = [example for example in dataset.train if example not in moved]
        dev = [example for example in dataset.dev if example not in moved]
        return replace(dataset, train=train, dev=dev, test=first_test, named_tests=tests if dataset.named_tests else {})

    def new_to(self, trained_on: frozenset[str], examples: Iterable[Example], dataset: Dataset) -> list[Example]:
        """Return the examples that a model has not seen, not even in a context that the data no longer gives them.

        `trained_on` holds the hashes of its training questions, and `examples` are from the present `dataset`.
        """
        present = {question_hash(example.text) for part in dataset.parts().values() for example in part}
        gone = {self.wordings.get(question, question) for question in trained_on - present}
        return [
            example
            for example in examples
            if question_hash(example.text) not in trained_on and _wording_hash(example.text) not in gone
        ]


def _wording_hash(text: str) -> str:
    return question_hash(without_context(text))


NO_EARLIER_PARTS = EarlierParts()
