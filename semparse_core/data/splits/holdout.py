"""Chooses what a search trains on and what it evaluates on: the dev part, a held-out share of train, or folds."""

import random
from dataclasses import dataclass, replace

from semparse_core.base.errors import InputError
from semparse_core.data.examples import Dataset, Example
from semparse_core.data.lineage import Lineage
from semparse_core.data.splits.hard import HARD_SPLITS, hardest_groups
from semparse_core.data.splits.seeded import inseparable_rows

MIN_DEV_EXAMPLES = 50
_NO_PARENTS = Lineage()


class NothingNewToParent(InputError):
    """A warm start has no dev part, since its parent was trained on every question."""


@dataclass(frozen=True)
class SearchData:
    """The examples of a search. It has no test part, so that nothing which holds one can read test."""

    train: list[Example]
    dev: list[Example]
    held_out: int  # how many of dev's examples came from the training part
    final_train: list[Example]  # `train`, and the rows that were held out of it


def search_data(
    dataset: Dataset,
    share: float,
    seed: int,
    train_fraction: float = 1.0,
    by_row: bool = False,
    folds: int = 0,
    parents: Lineage = _NO_PARENTS,
) -> SearchData:
    """Choose a search's train and dev. Where dev is too small to choose on, a seeded `share` of train joins it.

    Every `train_fraction` has the same dev, and a smaller one's training examples are among a larger one's.
    `by_row` draws the share without regard to the data set's split rule.
    With `folds`, train has all the examples of both parts, each with its fold, and dev has those that have a fold.
    No question that the `parents` of a warm start were trained on is in dev or has a fold.
    """
    size = len(dataset.train)
    dev = [example for example in dataset.dev if not parents.has_question(example.text)]
    if folds or len(dev) >= MIN_DEV_EXAMPLES:
        held_out = set()
    elif by_row:
        held_out = set(random.Random(seed).sample(range(size), max(1, round(size * share))))
    else:
        held_out = _held_out_rows(dataset, share, seed, parents)

    shuffled = random.Random(f"train_fraction {seed}").sample(range(size), size)
    used = sorted(shuffled[: round(size * train_fraction)])
    train = [dataset.train[row] for row in used if row not in held_out]
    if not train:
        raise InputError(
            f"A train_fraction of {train_fraction:g} leaves none of {size} examples to train on. Raise it."
        )
    final_train = [dataset.train[row] for row in used]

    if folds:
        train = _with_folds(final_train + dataset.dev, dataset, folds, seed, parents)
        dev = [example for example in train if example.fold is not None]
        return SearchData(train, dev, len(used), final_train)
    dev += [dataset.train[row] for row in sorted(held_out)]
    if not dev:
        raise NothingNewToParent(
            "the parent was trained on all of these questions, so none is left to choose an epoch and a winner on. "
            "Add new examples or a new dev part, or train for a fixed number of epochs with search.trials: 0."
        )
    return SearchData(train, dev, len(held_out), final_train)


def _held_out_rows(dataset: Dataset, share: float, seed: int, parents: Lineage) -> set[int]:
    """Choose training rows by the data set's own split rule, so that dev is as new to the model as test will be."""
    train, language = dataset.train, dataset.language
    quota = round(len(train) * share)
    if dataset.split in HARD_SPLITS:
        groups = _groups_new_to(parents, inseparable_rows(train, "question", language), train)
        hardest = hardest_groups(train, groups, dataset.split, language, min(quota, _half_of(groups)), seed)
        if hardest:
            return {row for rows in hardest for row in rows}

    groups = inseparable_rows(train, dataset.split, language)
    if len(groups) < 2:  # all forms have one template
        groups = inseparable_rows(train, "question", language)
    if len(groups) < 2:
        raise InputError("The training part has one question, so none can be held out for dev. Add examples.")
    random.Random(seed).shuffle(groups)
    new_groups = _groups_new_to(parents, groups, train)
    if len(new_groups) < len(groups):
        groups = new_groups
        # Half of the new examples stay, or the trials would have nothing to learn.
        quota = min(quota, _half_of(groups))
    quota = max(quota, min(map(len, groups), default=0))
    held_out: set[int] = set()
    for rows in groups:
        if len(held_out) + len(rows) <= quota:
            held_out.update(rows)
    return held_out


def _half_of(groups: list[list[int]]) -> int:
    return sum(map(len, groups)) // 2


def _with_folds(examples: list[Example], dataset: Dataset, count: int, seed: int, parents: Lineage) -> list[Example]:
    """Give each example a fold, keeping together what the data set's own split does.

    An example that the `parents` know gets no fold, and so is trained on in every one.
    """
    groups = _groups_new_to(parents, inseparable_rows(examples, dataset.split, dataset.language), examples)
    if len(groups) < count:
        unit = {"question": "different questions", "database": "databases"}.get(dataset.split, "templates")
        if parents.question_hashes:
            unit += " that the parent has not seen"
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


def _groups_new_to(parents: Lineage, groups: list[list[int]], examples: list[Example]) -> list[list[int]]:
    """Return the groups of which the parents know no row. If there is none, return the new rows of each group."""
    wholly_new, partly_new = [], []
    for rows in groups:
        new_rows = [row for row in rows if not parents.has_question(examples[row].text)]
        if new_rows == rows:
            wholly_new.append(rows)
        elif new_rows:
            partly_new.append(new_rows)
    return wholly_new or partly_new
