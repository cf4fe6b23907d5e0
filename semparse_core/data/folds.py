"""Folds for cross-validation, which keep together what the data set's own split does."""

import random
from dataclasses import replace

from semparse_core.base.errors import InputError
from semparse_core.data.examples import Dataset, Example
from semparse_core.data.lineage import Lineage
from semparse_core.data.splits import inseparable_rows


def with_folds(examples: list[Example], dataset: Dataset, count: int, seed: int, parents: Lineage) -> list[Example]:
    """An example that the `parents` know gets no fold, and so is trained on in all."""
    groups = groups_new_to(parents, inseparable_rows(examples, dataset.split, dataset.language), examples)
    if len(groups) < count:
        unit = {"question": "different questions", "database": "databases"}.get(dataset.split, "templates")
        unit += " that the parent has not seen" if parents.question_hashes else ""
        raise InputError(f"search.folds is {count}, and train and dev have {len(groups)} {unit}. Ask for fewer folds.")
    random.Random(seed).shuffle(groups)
    folds: list[int | None] = [None] * len(examples)
    sizes = [0] * count
    for rows in sorted(groups, key=len, reverse=True):  # the largest first, so that the small ones even out the sizes
        fold = sizes.index(min(sizes))
        sizes[fold] += len(rows)
        for row in rows:
            folds[row] = fold
    return [replace(example, fold=fold) for example, fold in zip(examples, folds, strict=True)]


def groups_new_to(parents: Lineage, groups: list[list[int]], examples: list[Example]) -> list[list[int]]:
    """The groups of which the parents know no row. Failing any, the new rows of the others."""
    new = [[row for row in rows if not parents.has_question(examples[row].text)] for rows in groups]
    return [rows for rows, whole in zip(new, groups, strict=True) if rows == whole] or list(filter(None, new))
