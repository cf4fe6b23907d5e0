"""Groups text columns into kinds of value, such as the states that several tables name."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice

from semparse_core.sql.schema import Schema
from semparse_core.sql.value_index import Column, ColumnValues, folded

# Kinds that are found by their spelling, and not in the database.
QUANTITIES = NUMBER, DATE, TIME = "number", "date", "time"
YEARLIKE = "yearlike"  # the word before the marker of a number that could be a year

_YEAR = re.compile(r"(1[89]|20)\d\d")
# The share of the smaller column's values that two columns must have in common, and the same for two of one name.
_SHARED, _SHARED_BY_NAMESAKES = 0.5, 0.01
_SAMPLED_VALUES = 200


def kinds_of_value(schema: Schema, values: Mapping[Column, ColumnValues]) -> dict[str, list[Column]]:
    """Return the columns of each kind, by the kind's name, which is one word.

    Columns are of one kind if they share values, a foreign key, or a category's name.
    """
    groups = {column: [column] for column in values}
    referring = [(field.column, key.column) for field, key in schema.references]
    for first, second in [*referring, *_overlapping(schema, values)]:
        if first in groups and second in groups and groups[first] is not groups[second]:
            joined = groups[first] + groups[second]
            groups |= dict.fromkeys(joined, joined)
    kinds: dict[str, list[Column]] = {}
    for columns in map(sorted, {id(group): group for group in groups.values()}.values()):
        name = "_".join(re.findall(r"[a-z]+", folded(" ".join(columns[0])))) or "value"
        while name in kinds or name in QUANTITIES:
            name += "_x"
        kinds[name] = columns
    return kinds


def _overlapping(schema: Schema, values: Mapping[Column, ColumnValues]) -> Iterator[tuple[Column, Column]]:
    """Yield each pair of columns of which the larger has enough of the smaller's values, judged from a sample."""
    by_size = sorted(values, key=lambda column: len(values[column].by_key))
    sampled_in: dict[str, list[Column]] = defaultdict(list)  # for each key, among the smaller columns
    for larger in by_size:
        keys = values[larger].by_key.keys()
        shared = Counter(smaller for key in keys & sampled_in.keys() for smaller in sampled_in[key])
        for smaller, count in shared.items():
            roles = schema.fields[smaller].role, schema.fields[larger].role
            enough = _SHARED_BY_NAMESAKES if smaller[1] == larger[1] and "category" in roles else _SHARED
            if count >= enough * max(2, min(_SAMPLED_VALUES, len(values[smaller].by_key))):
                yield smaller, larger
        for key in islice(keys, _SAMPLED_VALUES):
            sampled_in[key].append(larger)


def could_be_year(number: str) -> bool:
    return _YEAR.fullmatch(number) is not None
