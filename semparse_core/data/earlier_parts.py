"""Which questions were in test before a data set grew, and which were not. Each stays on its side."""

from dataclasses import dataclass, replace

from semparse_core.data.examples import Dataset, Example
from semparse_core.data.lineage import question_hash


@dataclass(frozen=True)
class EarlierParts:
    """As hashes, so that no run can read a test question from them."""

    test: frozenset[str] = frozenset()
    others: frozenset[str] = frozenset()

    def __or__(self, other: "EarlierParts") -> "EarlierParts":
        return EarlierParts(self.test | other.test, self.others | other.others)

    def was_test(self, example: Example) -> bool | None:
        """None for a new question, and for one that the user's own files had on both sides."""
        if not self.test and not self.others:
            return None
        key = question_hash(example.text)
        return None if (key in self.test) == (key in self.others) else key in self.test

    def kept_in(self, dataset: Dataset) -> Dataset:
        """For parts that the user divides. A test question that has strayed into train or dev is taken back."""
        strays = [one for one in (*dataset.train, *dataset.dev) if self.was_test(one)]
        if not strays:
            return dataset
        present = {question_hash(one.text) for test in dataset.tests.values() for one in test}
        test = dataset.test + [one for one in strays if question_hash(one.text) not in present]
        named = dataset.named_tests | dict.fromkeys(list(dataset.named_tests)[:1], test)
        train, dev = ([one for one in part if not self.was_test(one)] for part in (dataset.train, dataset.dev))
        return replace(dataset, train=train, dev=dev, test=test, named_tests=named)


NO_EARLIER_PARTS = EarlierParts()
