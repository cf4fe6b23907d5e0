"""The recipe of a search that names no `model.family`: a small Transformer that learns on a laptop.

It lies under all that the study sets. The profile `published` leaves it out, and so trains the paper's Transformer,
whose settings are the family's defaults.

These values are part of what version 4 of a study file means. To change one, add a version and its migration.
"""

from orchestrator.study.settings import Layer, Setting

PUBLISHED = "published"

_LAPTOP_RECIPE = {
    "model.width": 64,
    "model.blocks": 2,
    "model.heads": 4,
    "model.feed_forward_ratio": 2,
    "model.norm": "pre",
    "model.copy": True,
    "model.dropout": 0.1,
    "model.word_dropout": 0.05,
    "training.learning_rate": 3e-3,
    "training.batch_size": 16,
    "training.max_epochs": 60,
    "training.eval_every": 10,
}


def default_recipe(settings: Layer, profile: str, origin: str) -> Layer:
    """Return the layer to put under a search's settings. It is empty where they name a family."""
    if "model.family" in settings or profile == PUBLISHED:
        return {}
    return {key: Setting(value, origin) for key, value in _LAPTOP_RECIPE.items()}
