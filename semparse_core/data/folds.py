"""Folds for cross-validation, which keep together what the data set's own split does."""

import random

import pyarrow as pa
import pyarrow.compute as compute

from semparse_core.base.errors import InputError
from semparse_core.data.examples import FOLD, Dataset
from semparse_core.data.splits import inseparable_rows


def with_folds(examples: pa.Table, dataset: Dataset, count: int, seed: int) -> pa.Table:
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
    return examples.append_column(FOLD, pa.array(folds, pa.int64()))


def fold_numbers(examples: pa.Table) -> list[int]:
    """Each row's, or nothing where the table has no folds."""
    return examples[FOLD].to_pylist() if FOLD in examples.column_names else []


def outside_fold(examples: pa.Table, fold: int) -> pa.Table:
    return examples.filter(compute.not_equal(examples[FOLD], fold)).drop_columns(FOLD)
