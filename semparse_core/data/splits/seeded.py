"""Seeded splits by question and by query, after Finegan-Dollak et al. (2018), and by database, length and compound."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Sequence

from semparse_core.base.errors import InputError
from semparse_core.data.duplicates import form_key, question_key, template_key
from semparse_core.data.examples import Dataset, Example, Split
from semparse_core.data.splits.earlier_parts import NO_EARLIER_PARTS, EarlierParts
from semparse_core.data.splits.hard import HARD_SPLITS, hardest_groups

TEST_SHARE = 0.2
DEV_SHARE = 0.1

_Keys = tuple[str, ...]  # of one row. Rows that share a key go to the same part


def split_examples(
    examples: list[Example], split: Split, seed: int, language: str, earlier: EarlierParts = NO_EARLIER_PARTS
) -> Dataset:
    """Divide examples into train, dev and test.

    No question is in two parts. In a query split no form is either, whatever its entities.
    """
    choose = _hardest_rows if split in HARD_SPLITS else _random_rows
    dev, test = choose(examples, split, seed, language, earlier.were_in_test(examples))
    train = set(range(len(examples))) - dev - test

    def part(rows: Collection[int]) -> list[Example]:
        return [examples[row] for row in sorted(rows)]

    return Dataset(part(train), part(dev), part(test), language=language, split=split)


def _random_rows(
    examples: list[Example], split: Split, seed: int, language: str, was_test: Sequence[bool | None]
) -> tuple[set[int], set[int]]:
    """Return the rows of dev and of test, which are filled with whole groups in a seeded order."""
    keys = [_keys(example, split, language) for example in examples]
    groups = _linked_rows(keys)
    if len(groups) < 2:
        raise InputError(_why_indivisible(split, keys))
    # Ordering by a hash of the content gives the same split when the file's rows are sorted differently.
    groups.sort(key=lambda rows: hashlib.sha256(f"{seed} {min(keys[row] for row in rows)}".encode()).digest())
    test_quota = max(round(TEST_SHARE * len(examples)), min(map(len, groups)))
    dev_quota = round(DEV_SHARE * len(examples))

    test = _staying_in_test(groups, was_test)
    dev: set[int] = set()
    for rows in groups:
        if any(was_test[row] for row in rows):
            continue
        is_new = all(was_test[row] is None for row in rows)
        if is_new and len(test) + len(rows) <= test_quota:
            test.update(rows)
        elif len(dev) + len(rows) <= dev_quota:
            dev.update(rows)
    return dev, test


def _why_indivisible(split: Split, keys: Sequence[_Keys]) -> str:
    if split == "database":
        return "a split by database needs questions about at least two. Use the question split."
    if split == "query" and len({question for question, *_ in keys}) > 1:
        return "a query split needs forms that differ in more than their entities. Use the question split."
    return "a split needs at least two different questions. Add examples."


def _hardest_rows(
    examples: list[Example], split: Split, seed: int, language: str, was_test: Sequence[bool | None]
) -> tuple[set[int], set[int]]:
    """Return the rows of dev and of test. Test is the hardest of all, and dev the hardest of the rest."""
    groups = inseparable_rows(examples, "question", language)
    test = _staying_in_test(groups, was_test)
    if len(groups) > 1:
        test_quota = max(1, round(TEST_SHARE * len(examples)))
        for rows in hardest_groups(examples, groups, split, language, test_quota, seed):
            if all(was_test[row] is None for row in rows):  # what an earlier round trained on stays out of test
                test.update(rows)
    if not test:
        raise InputError(f"these forms are too few or too alike for a {split} split. Use the question split.")
    rest = [rows for rows in groups if test.isdisjoint(rows)]
    dev_groups = hardest_groups(examples, rest, split, language, round(DEV_SHARE * len(examples)), seed)
    return {row for rows in dev_groups for row in rows}, test


def _staying_in_test(groups: list[list[int]], was_test: Sequence[bool | None]) -> set[int]:
    """Return the rows that were in test before, and the new rows of their groups.

    A new example may link a test question to one that was trained on. That one stays in train.
    """
    test: set[int] = set()
    for rows in groups:
        if any(was_test[row] for row in rows):
            test.update(row for row in rows if was_test[row] is not False)
    return test


def inseparable_rows(examples: list[Example], split: Split, language: str) -> list[list[int]]:
    """Return the groups of rows that a split of this kind keeps together.

    For a split by length or by compound these are the templates, which its folds keep together.
    """
    return _linked_rows([_keys(example, split, language) for example in examples])


def _keys(example: Example, split: Split, language: str) -> _Keys:
    if split == "database":
        return (f"database {example.database}",)
    question = f"question {question_key(example.text)}"
    if split == "question":
        return (question,)
    form = f"form {form_key(example.form, language)}"
    template = f"form {template_key(example.text, example.form, language)}"
    return question, form, template


def _linked_rows(keys: Sequence[_Keys]) -> list[list[int]]:
    """Return the groups of rows that share a key, directly or through other rows."""
    from scipy.sparse import coo_matrix, csgraph  # slow to import

    if not keys:
        return []
    first_with_key: dict[str, int] = {}
    rows, linked_to = [], []
    for row, row_keys in enumerate(keys):
        for key in row_keys:
            rows.append(row)
            linked_to.append(first_with_key.setdefault(key, row))
    graph = coo_matrix(([True] * len(rows), (rows, linked_to)), shape=(len(keys), len(keys)))
    _, group_of_row = csgraph.connected_components(graph, directed=False)
    groups = defaultdict(list)
    for row, group in enumerate(group_of_row.tolist()):
        groups[group].append(row)
    return list(groups.values())
