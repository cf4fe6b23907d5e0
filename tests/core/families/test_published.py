"""Every setting is placed as an addition, a size or something else, so that a report can say how a run departs."""

import pytest

from semparse_core.families import published
from semparse_core.families.contract import FAMILIES, built_in_families, setting_keys
from semparse_core.families.published import Difference, additions, differences

TABLES = (published.ADDITIONS, published.CHOICES, published.SIZES, published.HYPERPARAMETERS, published.NEUTRAL)


def test_every_setting_of_a_built_in_family_is_in_exactly_one_table():
    keys = {key for name in built_in_families() for key in setting_keys(FAMILIES[name])}
    placed = [key for table in TABLES for key in table]
    assert not keys - set(placed), "place these in a table of semparse_core/families/published.py"
    assert sorted(placed) == sorted(keys)


@pytest.mark.parametrize("name", [name for name in built_in_families() if FAMILIES[name].published])
def test_a_published_form_names_only_keys_of_its_family(name):
    assert set(FAMILIES[name].published.values) <= set(setting_keys(FAMILIES[name]))


def test_a_part_that_is_switched_off_and_a_published_choice_are_no_additions():
    settings = {
        "model.rerankers.matching": False,
        "training.augmenters.swap": True,
        "training.recombine_words": 0.5,
        "training.recombine_phrases": 0.1,
        "model.norm": "post",
        "training.optimiser": "rmsprop",
    }
    assert additions(settings, {"model.norm": ["post"], "training.optimiser": ["adamw"]}) == [
        "recombination",
        "the augmenter swap",
        "the rmsprop optimiser",
    ]


def test_only_a_size_below_all_the_published_ones_is_scaled_down():
    paper = {"model.blocks": [6, 7, 8], "model.dropout": [0.4], "training.rate_factors": [{}]}
    assert differences({"model.blocks": 7, "model.width": 8}, paper) == ([], [])
    assert differences({"model.blocks": 2}, paper) == ([Difference(name="blocks", ours=2, published=6)], [])
    assert differences({"model.blocks": 9, "model.dropout": 0.1, "training.rate_factors.encoder": 0}, paper) == (
        [],
        [
            Difference(name="blocks", ours=9, published=8),
            Difference(name="dropout", ours=0.1, published=0.4),
            Difference(name="rate factors", ours={"encoder": 0}, published={}),
        ],
    )
