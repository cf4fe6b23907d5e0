"""What a family trains on where the data set's database supplies the values."""

from collections.abc import Sequence
from dataclasses import replace
from random import Random
from typing import Any

from semparse_core.augment.synthesis.augmenter import synthetic_pairs
from semparse_core.data.examples import Example
from semparse_core.parsing.prepare import Preparer
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.schema import Schema

_ONE_UNMARKED_IN = 10
_OWN_FOR_EACH_SYNTHETIC = 0.5


def grounded_examples(
    examples: Sequence[Example],
    preparer: Preparer,
    linker: Any,
    database: SqlDatabase,
    schema: Schema,
    synthetic: int,
    seed: int,
) -> list[Example]:
    """The user's own are repeated, so that synthetic ones do not drown them.

    Some come once more without markers, which teaches a model to copy a value that the database lacks.
    """
    values = linker.values_in(database)
    marked = [preparer.for_training(one, False, values) for one in examples]
    made = synthetic_pairs(
        [(one.question, one.form) for one in marked], synthetic, schema, linker, database.emptied(), seed
    )
    repeats = max(1, round(_OWN_FOR_EACH_SYNTHETIC * len(made) / len(marked)))
    some = Random(seed).sample(list(examples) * repeats, repeats * len(examples) // _ONE_UNMARKED_IN)
    unmarked = [preparer.for_training(one, False) for one in some]
    return [
        *marked * repeats,
        *unmarked,
        *(replace(marked[0], question=question, form=form) for question, form in made),
    ]
