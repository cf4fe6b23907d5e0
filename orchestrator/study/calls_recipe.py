"""The recipe of `orch study init` for tool calls and other JSON."""

import math
from dataclasses import dataclass

from orchestrator.study.recipe import ENCODER, Choice, Recipe, Section
from semparse_core.augment.commands.augmenter import pairs_with_commands

_SYNTHETIC_PAIRS, _SYNTHETIC_PAIRS_IF_LONG, _MOST_SYNTHETIC_PAIRS = 5000, 3000, 30_000
_LONG_QUESTION = 40  # words, with the context. The encoder's states for all the pairs are held in memory
_BATCH_SIZE, _FEWEST_EPOCHS, _MOST_EPOCHS, _MOST_STEPS = 32, 2, 5, 5000


@dataclass(frozen=True)
class CallsRecipe(Recipe):
    """Trains a small Transformer to write short forms, on the examples and on many variants of them."""

    def space(self) -> Section:
        return {"model.heads": Choice([4, 8]), "model.dropout": Choice([0.1, 0.15])}

    @property
    def _is_long(self) -> bool:
        return self.data.question_words > _LONG_QUESTION

    def _model(self) -> Section:
        encoder = {
            "encoder": Choice(ENCODER, "it knows wordings that your examples lack; a download of 90 MB"),
            "encoder_rate": Choice(0, "keep the encoder frozen"),
            "encoder_layers": Choice(1 if self._is_long else 3, "its lower layers keep more of each word itself"),
        }
        return {
            "family": Choice("transformer"),
            "width": Choice(64),
            "blocks": Choice(2),
            "feed_forward_ratio": Choice(2),
            "norm": Choice("pre"),
            "positions": Choice("relative", "read a phrase the same way wherever it stands in a command"),
            "copy": Choice(True, "point at the words that give each value"),
            "copy_spans": Choice(True, "keep values of several words whole"),
            **(encoder if self.has_encoder else {}),
            "word_dropout": Choice(0.2, "hide some words in training, to cope with new wordings"),
            "rerankers": Choice(["tagger"], "a shallow network has a second say on the tool and on each word"),
        }

    def _training(self) -> Section:
        synthetic = _SYNTHETIC_PAIRS_IF_LONG if self._is_long else _SYNTHETIC_PAIRS
        synthetic = max(synthetic, min(self.data.examples, _MOST_SYNTHETIC_PAIRS))
        steps_in_an_epoch = math.ceil(pairs_with_commands(self.data.examples, synthetic) / _BATCH_SIZE)
        epochs = min(_MOST_EPOCHS, max(_FEWEST_EPOCHS, round(_MOST_STEPS / steps_in_an_epoch)))
        return {
            "synthetic_pairs": Choice(synthetic, "your examples with other values, and lines that get no call"),
            "optimiser": Choice("muon"),
            "learning_rate": Choice(3e-3),
            "weight_decay": Choice(0.05),
            "label_smoothing": Choice(0, "smoothing would favour the shortest form, which is no call"),
            "batch_size": Choice(_BATCH_SIZE),
            "max_epochs": Choice(epochs, f"{epochs * steps_in_an_epoch:,} steps in all"),
            "eval_every": Choice(epochs, "epochs between evaluations on dev; the last epoch is nearly always the best"),
        }

    def _decoding(self) -> Section:
        return {"beam_size": Choice(16, "the candidates that are checked against the command's words")}
