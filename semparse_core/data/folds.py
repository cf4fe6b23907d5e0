"""Folds for cross-validation, which keep together what the data set's own split does."""

import random
from dataclasses import replace

from semparse_core.base.errors import InputError
from semparse_core.data.examples import Dataset, Example
from semparse_core.data.splits import inseparable_rows


def with_folds(examples: list[Example], dataset: Dataset, count: int, seed: int) -> list[Example]:
    groups = inseparable_rows(examples, dataset.split, dataset.language)
    if len(groups) < count:
        unit = "templates" if dataset.split == "query" else "different questions"
        raise InputError(f"search.folds is {count}, and train and dev have {len(groups)} {unit}. Ask for fewer folds.")
    random.Random(seed).shuffle(groups)
    folds, sizes = [0] * len(examples), [0] * count
    for rows in sorted(groups, key=len, reverse=True):  # the largest first, so that the small ones even out the sizes
        fold = sizes.index(min(sizes))
        sizes[fold] += len(rows)
        for row in rows:
            folds[row] = fold
    return [replace(example, fold=fold) for example, fold in zip(examples, folds, strict=True)]
