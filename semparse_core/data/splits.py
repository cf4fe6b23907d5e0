"""Seeded question and query splits, after Finegan-Dollak et al. (2018), and splits by database, length and compound."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence

from semparse_core.base.errors import InputError
from semparse_core.data.duplicates import form_key, question_key, template_key
from semparse_core.data.earlier_parts import NO_EARLIER_PARTS, EarlierParts
from semparse_core.data.examples import Dataset, Example, Split
from semparse_core.data.hard_splits import HARD_SPLITS, hardest_groups

SHARES = {"test": 0.2, "dev": 0.1}


def split_examples(
    examples: list[Example], split: Split, seed: int, language: str, earlier: EarlierParts = NO_EARLIER_PARTS
) -> Dataset:
    """No question is in two parts; in a query split, no form is either, whatever its entities."""
    if split in HARD_SPLITS:
        return _hard_split(examples, split, seed, language, earlier)
    keys = [_keys(example, split, language) for example in examples]
    groups = _linked_rows(keys)
    if len(groups) < 2 and split == "database":
        raise InputError("a split by database needs questions about at least two. Use the question split.")
    if len(groups) < 2:
        raise InputError(
            "a query split needs forms that differ in more than their entities. Use the question split."
            if split == "query" and len({row[0] for row in keys}) > 1
            else "a split needs at least two different questions. Add examples."
        )
    # Ordering by a hash of the content gives the same split when the file's rows are sorted differently.
    groups.sort(key=lambda rows: hashlib.sha256(f"{seed} {min(keys[row] for row in rows)}".encode()).digest())
    quotas = {part: round(share * len(examples)) for part, share in SHARES.items()}
    quotas["test"] = max(quotas["test"], min(map(len, groups)))
    parts: dict[str, list[int]] = {"train": [], "dev": [], "test": []}
    was_test = earlier.were_in_test(examples)
    for rows in groups:
        if any(was_test[row] for row in rows):  # a new example may link a test question to one that was trained on
            parts["test"] += [row for row in rows if was_test[row] is not False]
            parts["train"] += [row for row in rows if was_test[row] is False]
    for rows in (rows for rows in groups if not any(was_test[row] for row in rows)):
        open_parts = ["dev"] if any(was_test[row] is False for row in rows) else quotas
        fitting = (part for part in open_parts if len(parts[part]) + len(rows) <= quotas[part])
        parts[next(fitting, "train")] += rows
    train, dev, test = ([examples[row] for row in sorted(rows)] for rows in parts.values())
    return Dataset(train, dev, test, language=language, split=split)


def _hard_split(examples: list[Example], split: Split, seed: int, language: str, earlier: EarlierParts) -> Dataset:
    """Test is taken from all, and dev from the rest by the same rule."""
    groups, was_test = inseparable_rows(examples, "question", language), earlier.were_in_test(examples)
    test = {row for rows in groups if any(was_test[row] for row in rows) for row in rows if was_test[row] is not False}
    quota = max(1, round(SHARES["test"] * len(examples)))
    hardest = hardest_groups(examples, groups, split, language, quota, seed) if len(groups) > 1 else []
    # What an earlier round trained on stays out of test.
    test.update(row for rows in hardest if all(was_test[row] is None for row in rows) for row in rows)
    if not test:
        raise InputError(f"these forms are too few or too alike for a {split} split. Use the question split.")
    rest = [rows for rows in groups if test.isdisjoint(rows)]
    hardest = hardest_groups(examples, rest, split, language, round(SHARES["dev"] * len(examples)), seed)
    dev = {row for rows in hardest for row in rows}
    parts = (set(range(len(examples))) - test - dev, dev, test)
    train_part, dev_part, test_part = ([examples[row] for row in sorted(rows)] for rows in parts)
    return Dataset(train_part, dev_part, test_part, language=language, split=split)


def inseparable_rows(examples: list[Example], split: Split, language: str) -> list[list[int]]:
    """The groups that a split of this kind keeps together. Folds of a hard split keep templates together."""
    return _linked_rows([_keys(example, split, language) for example in examples])


def _keys(example: Example, split: Split, language: str) -> tuple[str, ...]:
    if split == "database":
        return (f"database {example.database}",)
    question, form = example.text, example.form
    asked = f"question {question_key(question)}"
    if split == "question":
        return (asked,)
    return asked, f"form {form_key(form, language)}", f"form {template_key(question, form, language)}"


def _linked_rows(keys: Sequence[tuple[str, ...]]) -> list[list[int]]:
    """The groups of rows that share a key, directly or through other rows."""
    from scipy.sparse import coo_matrix, csgraph  # slow to import

    first_with_key: dict[str, int] = {}
    links = [(row, first_with_key.setdefault(key, row)) for row, own in enumerate(keys) for key in own]
    if not links:
        return []
    graph = coo_matrix(([True] * len(links), tuple(zip(*links, strict=True))), shape=(len(keys), len(keys)))
    groups = defaultdict(list)
    for row, group in enumerate(csgraph.connected_components(graph, directed=False)[1].tolist()):
        groups[group].append(row)
    return list(groups.values())
