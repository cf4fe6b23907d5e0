"""The recipe of a search that names no `model.family`: a small Transformer that learns on a laptop.

It lies under all that the study sets. The profile `published` leaves it out, and so trains the paper's Transformer,
whose settings are the family's defaults. A plug-in's Transformer starts from the same values as the study's plain one,
so that the two differ only in the plug-in.

These values are part of what version 4 of a study file means. To change one, add a version and its migration.
"""

from orchestrator.study.settings import Layer, Setting
from semparse_core.families.contract import FAMILIES
from semparse_core.families.transformer.config import TransformerConfig
from semparse_core.parsing.trial_config import DEFAULT_FAMILY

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


def is_transformer(family: object) -> bool:
    """Return whether a family is the Transformer, or a plug-in's subclass of it."""
    return str(family) in FAMILIES and issubclass(FAMILIES[str(family)], TransformerConfig)


def default_recipe(settings: Layer, profile: str, origin: str, study_names_transformer: bool) -> Layer:
    """Return the layer to put under a search's settings.

    It is empty where they name a family, except for a plug-in's Transformer in a study that never names the plain one.
    """
    family = settings.get("model.family")
    is_plugin = family is not None and family.value != DEFAULT_FAMILY and is_transformer(family.value)
    if profile == PUBLISHED or (family and (study_names_transformer or not is_plugin)):
        return {}
    return {key: Setting(value, origin) for key, value in _LAPTOP_RECIPE.items()}
