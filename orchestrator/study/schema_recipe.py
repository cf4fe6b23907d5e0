"""The recipes of `orch study init` for the Transformer that reads the schema: to train one, and to fine-tune one."""

import math
from dataclasses import dataclass

from orchestrator.study.recipe import ENCODER, Choice, Recipe, Section
from semparse_core.families.transformer.config import TransformerConfig

_STEPS, _BATCH_SIZE, _MOST_EPOCHS = 5000, 32, 100
_FINE_TUNING_STEPS, _FINE_TUNING_BATCH_SIZE = 100, 8
_LEAST_FINE_TUNING_EPOCHS, _MOST_FINE_TUNING_EPOCHS = 12, 30


@dataclass(frozen=True)
class SchemaRecipe(Recipe):
    """Trains a parser on many databases, for it to work on others."""

    def space(self) -> Section:
        return {
            "model.blocks": Choice([6, 7, 8]),
            "model.heads": Choice([4, 8]),
            "model.dropout": Choice([0.15, 0.2]),
        }

    def profiles(self) -> Section:
        gpu = {"search.trials": 8, "final.seeds": 3, "resources.gpu_memory": 4}
        return super().profiles() | {"gpu": Choice(gpu)}

    def _decoding(self) -> Section:
        return super()._decoding() | {"beam_size": Choice(8, "the candidates that are checked against the schema")}

    def _model(self) -> Section:
        encoder = {"encoder": Choice(ENCODER, "it knows what words and names mean; a download of 90 MB")}
        return {
            "family": Choice("transformer"),
            "reads_schema": Choice(True, "point at tables and columns, and infer the joins from their keys"),
            **(encoder if self.has_encoder else {}),
            "width": Choice(128),
            "feed_forward_ratio": Choice(2),
            "norm": Choice("pre"),
            "word_dropout": Choice(0.1, "hide some words and names in training, to cope with new wordings"),
        }

    def _training(self) -> Section:
        steps_in_an_epoch = math.ceil(self.data.examples / _BATCH_SIZE)
        epochs = min(_MOST_EPOCHS, max(2, round(_STEPS / steps_in_an_epoch)))
        return self._schedule(3e-3, _BATCH_SIZE, epochs)

    def _schedule(self, learning_rate: float, batch_size: int, epochs: int) -> Section:
        steps = epochs * math.ceil(self.data.examples / batch_size)
        return {
            "optimiser": Choice("muon"),
            "learning_rate": Choice(learning_rate),
            "weight_decay": Choice(0.05),
            "label_smoothing": Choice(0.05),
            "precision": Choice("bfloat16", "float32 is used on a processor that lacks it"),
            "batch_size": Choice(batch_size),
            "max_epochs": Choice(epochs, f"{steps:,} steps in all"),
            "eval_every": Choice(epochs, "epochs between evaluations on dev; the last epoch is nearly always the best"),
        }

    def _final(self) -> Section:
        return super()._final() | {"seeds": Choice(1, "raise it to see how much the test score varies")}


@dataclass(frozen=True, kw_only=True)
class FineTuningRecipe(SchemaRecipe):
    """Adapts a parser that reads the schema to a user's database."""

    start_from: str
    parent: TransformerConfig

    def space(self) -> Section:
        if self.data.split == "query":
            return {
                "training.learning_rate": Choice([3e-4, 1e-3], "low rates keep more of the parent's kinds of query")
            }
        return {"training.learning_rate": Choice([1e-3, 2e-3], "high rates learn your examples more fully")}

    def _model(self) -> Section:
        kept = ("reads_schema", "encoder", "width", "blocks", "heads", "feed_forward_ratio", "norm", "positions")
        settings = self.parent.model_dump(include={*kept, "dropout", "word_dropout"}, exclude_none=True)
        return {
            "family": Choice(self.parent.family),
            "start_from": Choice(self.start_from, "the parent, whose shape the next lines repeat"),
            **{key: Choice(value) for key, value in settings.items()},
        }

    def _training(self) -> Section:
        epochs = round(_FINE_TUNING_STEPS * _FINE_TUNING_BATCH_SIZE / self.data.examples)
        epochs = min(_MOST_FINE_TUNING_EPOCHS, max(_LEAST_FINE_TUNING_EPOCHS, epochs))
        training = self._schedule(1e-3, _FINE_TUNING_BATCH_SIZE, epochs)
        del training["learning_rate"]  # which is searched
        return training | {"warmup_steps": Choice(10)}

    def _search(self) -> Section:
        return super()._search() | {"trials": Choice(2, "one for each learning rate")}

    def _final(self) -> Section:
        return Recipe._final(self)  # these runs are short enough for the usual number of seeds
