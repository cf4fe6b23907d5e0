"""Finds how a run's settings depart from the published form of its family.

Each setting of a published family is in one of the four tables below, and a test fails for a new one that is in none.
Until it is placed, a value other than the published one is still reported, under the setting's key.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

# Techniques, which a run adds by switching them on. `{}` stands for the value, or for the name of a listed part.
ADDITIONS = {
    "model.pretrained": "the pretrained model {}",
    "model.encoder": "the pretrained encoder {}",
    "model.start_from": "a warm start",
    "training.anonymise": "a lexicon",
    "model.copy": "copying",
    "model.copy_spans": "copying of spans",
    "model.grammar": "the grammar",
    "training.recombine_words": "recombination",
    "training.recombine_phrases": "recombination",
    "training.synthetic_pairs": "synthetic pairs",
    "training.augmenters": "the augmenter {}",
    "training.transforms": "the transform {}",
    "model.rerankers": "reranking",
    "decoding.must_execute": "a database check",
    "model.norm": "{}-norm",
    "model.positions": "{} positions",
    "model.tree_positions": "tree positions",
    "model.tree_attention": "tree attention",
    "model.phrases": "phrase tokens",
    "model.sibling_feeding": "sibling feeding",
    "model.word_dropout": "word dropout",
    "model.state_dropout": "state dropout",
    "training.consistency": "consistency training",
    "training.optimiser": "the optimiser {}",
}
# Sizes. A run with less than the published value is scaled down.
SIZES = {
    "model.width": "width",
    "model.hidden": "hidden size",
    "model.embedding": "embedding size",
    "model.blocks": "blocks",
    "model.feed_forward_ratio": "feed-forward ratio",
    "training.max_epochs": "epochs",
}
# Hyperparameters, which a run may have tuned away from the published values.
HYPERPARAMETERS = {
    "model.heads": "heads",
    "model.dropout": "dropout",
    "model.token_dropout": "token dropout",
    "model.cell_dropout": "cell dropout",
    "model.min_word_count": "vocabulary cut-off",
    "model.parent_feeding": "parent feeding",
    "training.learning_rate": "learning rate",
    "training.rate_factors": "rate factors",
    "training.warmup_steps": "warm-up",
    "training.decay": "schedule",
    "training.decay_rate": "decay rate",
    "training.weight_decay": "weight decay",
    "training.label_smoothing": "label smoothing",
    "training.batch_size": "batch size",
    "decoding.beam_size": "beam size",
    "decoding.length_penalty": "length penalty",
}
# Settings that make no departure of their own.
NEUTRAL = (
    *("model.family", "model.supervised_attention"),  # these choose which published system it is
    "model.encoder_rate",  # a detail of an addition
    *("training.patience", "training.eval_every", "training.precision", "training.execution"),
    *("decoding.n_best", "decoding.max_length"),
)


@dataclass(frozen=True)
class PublishedForm:
    """A family's published settings. They are its defaults, apart from these exceptions, which are by dotted key."""

    values: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # all that were published, the least first
    left_open: Collection[str] = ()  # the publication gives no value, so no value departs from it


class Difference(BaseModel):
    """A setting whose value is not the published one."""

    key: str
    ours: Any
    published: Any

    @property
    def name(self) -> str:
        return {**SIZES, **HYPERPARAMETERS}.get(self.key, self.key)


class Departures(BaseModel):
    """How a trained system differs from the published one of its family."""

    adds: list[str] = []  # each in words, such as "copying"
    scaled_down: list[Difference] = []
    changed: list[Difference] = []


def departures(settings: Mapping[str, Any], published: Mapping[str, Sequence[Any]]) -> Departures:
    """Compare a run's settings with the published values of each, both by dotted key.

    `published` lacks the keys that are open, and is empty for a family that was never published.
    """
    found = Departures(adds=_additions(settings, published))
    for key, ours in settings.items():
        values = published.get(key)
        if not values or ours in values or key in ADDITIONS or key in NEUTRAL:
            continue
        if key in SIZES and ours < values[0]:
            found.scaled_down.append(Difference(key=key, ours=ours, published=values[0]))
        else:
            found.changed.append(Difference(key=key, ours=ours, published=values[-1 if key in SIZES else 0]))
    for key, ours in settings.items():
        if key.startswith("training.rate_factors.") and published and ours != 1:
            found.changed.append(Difference(key=key, ours=ours, published=1))
    return found


def _additions(settings: Mapping[str, Any], published: Mapping[str, Sequence[Any]]) -> list[str]:
    names = []
    for key, name in ADDITIONS.items():
        value = settings.get(key)
        # A choice among alternatives, such as an optimiser, is an addition only beside a published choice.
        is_choice = key in ("model.norm", "model.positions", "training.optimiser")
        if value and value not in published.get(key, [value] if is_choice else []):
            names.append(name.format(value))
        parts = (part for part, is_on in settings.items() if part.startswith(f"{key}.") and is_on)
        names += [name.format(part.removeprefix(f"{key}.")) for part in parts]
    return list(dict.fromkeys(names))
