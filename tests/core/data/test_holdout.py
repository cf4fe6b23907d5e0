import pytest

from semparse_core.data.examples import Dataset, from_pairs, pairs
from semparse_core.data.splits import search_data

ROWS = [
    (f"{opening} {kind} of {town}{mark}", f"SELECT {kind} FROM towns WHERE name = '{town}'")
    for kind in [f"fact{number}" for number in range(12)]
    for town in ("Ely", "Bath")
    for opening, mark in (("the", ""), ("The", "?"))
]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("split", ["question", "query"])
def test_the_held_out_share_follows_the_data_sets_split_rule(split, seed):
    nothing = []
    data = search_data(Dataset(from_pairs(ROWS), nothing, nothing, language="sql", split=split), 0.25, seed)
    train, dev = (
        {tuple(question.strip("?").split()[1:]) for question, _ in pairs(part)} for part in (data.train, data.dev)
    )
    assert data.held_out == 12 and not train & dev
    assert bool({words[0] for words in train} & {words[0] for words in dev}) == (split == "question")
