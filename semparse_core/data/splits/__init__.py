"""Divides examples into train, dev and test, so that no question is on both sides.

`seeded.py` splits one file by a rule, with `hard.py` for the splits by length and by compound, and `listed_parts.py`
splits it by lists of ids. `holdout.py` then chooses a search's dev part or folds. `earlier_parts.py` keeps each
question on its side when a data set grows.
"""

from semparse_core.data.splits.earlier_parts import NO_EARLIER_PARTS, EarlierParts
from semparse_core.data.splits.hard import HARD_SPLITS
from semparse_core.data.splits.holdout import MIN_DEV_EXAMPLES, NothingNewToParent, SearchData, search_data
from semparse_core.data.splits.seeded import inseparable_rows, split_examples

__all__ = [
    "HARD_SPLITS",
    "MIN_DEV_EXAMPLES",
    "NO_EARLIER_PARTS",
    "EarlierParts",
    "NothingNewToParent",
    "SearchData",
    "inseparable_rows",
    "search_data",
    "split_examples",
]
