"""Groups text columns into kinds of value, such as the states that several tables name."""

import re
from collections.abc import Mapping
from itertools import combinations, islice

from semparse_core.sql.schema import Schema
from semparse_core.sql.value_index import Column, ColumnValues, folded

NUMBER, DATE = "number", "date"  # kinds that are found by their spelling, and not in the database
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
    referring = {frozenset((field.column, key.column)) for field, key in schema.references}
    for first, second in combinations(values, 2):
        if groups[first] is groups[second]:
            continue
        are_namesakes = first[1] == second[1] and "category" in (schema.fields[first].role, schema.fields[second].role)
        enough = _SHARED_BY_NAMESAKES if are_namesakes else _SHARED
        if {first, second} in referring or _overlap(values[first], values[second]) >= enough:
            joined = groups[first] + groups[second]
            groups |= dict.fromkeys(joined, joined)
    kinds: dict[str, list[Column]] = {}
    for columns in dict.fromkeys(tuple(sorted(group)) for group in groups.values()):
        name = "_".join(re.findall(r"[a-z]+", folded(" ".join(columns[0])))) or "value"
        while name in (*kinds, NUMBER, DATE):
            name += "_x"
        kinds[name] = list(columns)
    return kinds


def _overlap(first: ColumnValues, second: ColumnValues) -> float:
    """Return the share of the smaller column's values that the larger has too, judged from a sample."""
    smaller, larger = sorted((first.by_key, second.by_key), key=len)
    sample = list(islice(smaller, _SAMPLED_VALUES))
    return sum(key in larger for key in sample) / max(2, len(sample))


def could_be_year(number: str) -> bool:
    return _YEAR.fullmatch(number) is not None
