"""What a search trains on and chooses on."""

import random
from dataclasses import dataclass

from semparse_core.base.errors import InputError
from semparse_core.data.examples import Dataset, Example
from semparse_core.data.folds import groups_new_to, with_folds
from semparse_core.data.hard_splits import HARD_SPLITS, hardest_groups
from semparse_core.data.lineage import Lineage
from semparse_core.data.splits import inseparable_rows

MIN_DEV_EXAMPLES = 50
_NO_PARENTS = Lineage()


class NothingNewToParent(InputError):
    pass


@dataclass(frozen=True)
class SearchData:
    """Has no test part, so that nothing which holds one can read test."""

    train: list[Example]
    dev: list[Example]
    held_out: int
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
    """Where dev is too small to choose on, a seeded share of train joins it.

    Every `train_fraction` has the same dev, and a smaller one's training examples are among a larger one's.
    `by_row` draws the share without regard to the data set's split rule.
    With `folds`, train has all the examples of both parts, each with its fold, and dev those that have a fold.
    No question that the `parents` of a warm start were trained on is in dev or has a fold.
    """
    size, dev = len(dataset.train), [one for one in dataset.dev if not parents.has_question(one.text)]
    if folds or len(dev) >= MIN_DEV_EXAMPLES:
        held = set()
    elif by_row:
        held = set(random.Random(seed).sample(range(size), max(1, round(size * share))))
    else:
        held = _held_out_rows(dataset, share, seed, parents)
    shuffled = random.Random(f"train_fraction {seed}").sample(range(size), size)
    used = sorted(shuffled[: round(size * train_fraction)])
    trained_on = [dataset.train[row] for row in used if row not in held]
    if not trained_on:
        raise InputError(
            f"A train_fraction of {train_fraction:g} leaves none of {size} examples to train on. Raise it."
        )
    final_train = [dataset.train[row] for row in used]
    if folds:
        both = with_folds(final_train + dataset.dev, dataset, folds, seed, parents)
        return SearchData(both, [one for one in both if one.fold is not None], len(used), final_train)
    if not dev and not held:
        raise NothingNewToParent(
            "the parent was trained on all of these questions, so none is left to choose an epoch and a winner on. "
            "Add new examples or a new dev part, or train for a fixed number of epochs with search.trials: 0."
        )
    return SearchData(trained_on, dev + [dataset.train[row] for row in sorted(held)], len(held), final_train)


def _held_out_rows(dataset: Dataset, share: float, seed: int, parents: Lineage) -> set[int]:
    """By the data set's own rule, so that dev is as new to the model as test will be."""
    if dataset.split in HARD_SPLITS:
        groups = groups_new_to(parents, inseparable_rows(dataset.train, "question", dataset.language), dataset.train)
        quota = min(round(len(dataset.train) * share), sum(map(len, groups)) // 2)
        if hardest := hardest_groups(dataset.train, groups, dataset.split, dataset.language, quota, seed):
            return {row for rows in hardest for row in rows}
    groups = inseparable_rows(dataset.train, dataset.split, dataset.language)
    if len(groups) < 2:  # one template
        groups = inseparable_rows(dataset.train, "question", dataset.language)
    if len(groups) < 2:
        raise InputError("The training part has one question, so none can be held out for dev. Add examples.")
    random.Random(seed).shuffle(groups)
    quota = round(len(dataset.train) * share)
    if len(new := groups_new_to(parents, groups, dataset.train)) < len(groups):
        # Half of the new examples stay, or the trials would have nothing to learn.
        groups, quota = new, min(quota, sum(map(len, new)) // 2)
    quota = max(quota, min(map(len, groups), default=0))
    held: set[int] = set()
    for rows in groups:
        if len(held) + len(rows) <= quota:
            held.update(rows)
    return held
