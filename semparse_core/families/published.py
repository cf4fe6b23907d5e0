"""Finds how a run's settings depart from the published form of its family.

Each setting of a built-in family is in one of the five tables below, and a test fails for a new one that is in none.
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
    "model.reads_schema": "reading of the schema",
    "model.grammar": "the grammar",
    "training.recombine_words": "recombination",
    "training.recombine_phrases": "recombination",
    "training.synthetic_pairs": "synthetic pairs",
    "training.augmenters": "the augmenter {}",
    "training.transforms": "the transform {}",
    "model.rerankers": "rerankers",
    "decoding.must_execute": "a database check",
    "model.tree_positions": "tree positions",
    "model.tree_attention": "tree attention",
    "model.phrases": "phrase tokens",
    "model.sibling_feeding": "sibling feeding",
    "model.word_dropout": "word dropout",
    "model.state_dropout": "state dropout",
    "training.consistency": "consistency training",
}
# Choices among techniques. Any but the published one counts as an addition.
CHOICES = {
    "model.norm": "{}-norm",
    "model.positions": "{} positions",
    "training.optimiser": "the {} optimiser",
}
# Sizes. A run with less than the published value is scaled down.
SIZES = {
    "model.width": "width",
    "model.hidden": "hidden size",
    "model.embedding": "embedding size",
    "model.blocks": "blocks",
    "training.max_epochs": "epochs",
}
# Hyperparameters, which a run may have tuned away from the published values.
HYPERPARAMETERS = {
    "model.heads": "heads",
    "model.feed_forward_ratio": "feed-forward ratio",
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
    # These choose which system it is.
    *("model.family", "model.supervised_attention"),
    # These say how a run is carried out.
    *("training.patience", "training.eval_every", "training.precision", "training.execution"),
    *("decoding.n_best", "decoding.max_length"),
    # These are details of a pretrained model, which is an addition already.
    "model.encoder_layers",
    *("model.encoder_rate", "model.lora_rank", "model.endpoint", "model.examples", "model.retriever", "model.embedder"),
    *("model.cover_structures", "model.template", "model.instructions", "model.show_values", "model.prompt_tokens"),
    *("model.request", "model.parallel_requests", "model.requests_per_minute"),
    *("model.input_price", "model.output_price"),
)


@dataclass(frozen=True)
class PublishedForm:
    """A family's published settings. They are its defaults, apart from these exceptions, which are by dotted key."""

    values: Mapping[str, Sequence[Any]] = field(default_factory=dict)  # all that were published, the least first
    left_open: Collection[str] = ()  # the publication gives no value, so no value departs from it


class Difference(BaseModel):
    """A setting whose value is not the published one."""

    name: str  # in words, such as "learning rate"
    ours: Any
    published: Any


class Departures(BaseModel):
    """How a trained system differs from the published one of its family."""

    published_system: str | None = None  # the `ModelConfig.system` that it is held against. None if there is none
    adds: list[str] = []  # each in words, such as "copying"
    scaled_down: list[Difference] = []
    changed: list[Difference] = []


def additions(settings: Mapping[str, Any], published: Mapping[str, Sequence[Any]]) -> list[str]:
    """Name the techniques that a run adds. `published` has the published values of each dotted key that has any."""
    names = []
    for key, name in ADDITIONS.items():
        if value := settings.get(key):
            names.append(name.format(value))
        names += [name.format(part) for part, is_on in _parts(settings, key).items() if is_on]
    for key, name in CHOICES.items():
        if key in settings and key in published and settings[key] not in published[key]:
            names.append(name.format(settings[key]))
    return list(dict.fromkeys(names))


def differences(
    settings: Mapping[str, Any], published: Mapping[str, Sequence[Any]]
) -> tuple[list[Difference], list[Difference]]:
    """Return the sizes that are below the published ones, and then all other sizes and hyperparameters that differ."""
    scaled_down, changed = [], []
    for key, name in {**SIZES, **HYPERPARAMETERS}.items():
        values = published.get(key)
        ours = settings[key] if key in settings else _parts(settings, key)
        # A search that is older than a key has no value for it.
        if not values or ours in values or ours == {}:
            continue
        if key in SIZES and ours < values[0]:
            scaled_down.append(Difference(name=name, ours=ours, published=values[0]))
        else:
            changed.append(Difference(name=name, ours=ours, published=values[-1 if key in SIZES else 0]))
    return scaled_down, changed


def _parts(settings: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Return the entries of a setting that is a mapping, such as the rerankers, by name."""
    return {name.removeprefix(f"{key}."): value for name, value in settings.items() if name.startswith(f"{key}.")}
