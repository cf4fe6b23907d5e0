"""The recipe that `orch study init` proposes, from what the training data looks like. Test has no say in it."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from semparse_core.augment.recombination.survey import Survey
from semparse_core.data.examples import Dataset, forms, pairs
from semparse_core.data.notation import learn_notation
from semparse_core.data.splits import HARD_SPLITS, inseparable_rows
from semparse_core.logic.languages import LANGUAGES
from semparse_core.transforms.pipeline import in_model_terms

_SAMPLE = 500
_VERY_FEW_EXAMPLES, _FEW_EXAMPLES, _MANY_EXAMPLES = 300, 1000, 10_000
_FOLDS = 3
_MOST_TOKENS = 16e6  # that a run reads and writes: some ten minutes of one core
_LONG_FORM = 30  # tokens
_LANGUAGES_WITH_TREES = ("lambda", "sexpr", "prolog", "funql", "top", "cogs")
_ENOUGH = 0.3  # the share of the examples on which a kind of recombination must work
_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class Choice(NamedTuple):
    value: Any
    why: str = ""


Section = dict[str, Choice]


@dataclass(frozen=True)
class DataProfile:
    examples: int  # in train and dev
    separable_groups: int  # into which the split's rule can divide them, counted only where they are few
    question_tokens: float  # means
    form_tokens: float
    copies_values: bool  # whether forms repeat the questions' words
    are_trees: bool
    language: str
    split: str
    has_many_databases: bool = False
    survey: Survey = field(default_factory=Survey)

    @classmethod
    def of(cls, dataset: Dataset) -> "DataProfile":
        known = dataset.train + dataset.dev
        sample = pairs(known[:: 1 + len(known) // _SAMPLE])
        notation = learn_notation(sample, dataset.language)
        words = [[notation.copied(word, ()) for word in notation.words(question)] for question, _ in sample]
        tokens = [notation.tokens(form, question) for question, form in sample]
        shared = [
            {word for word in said if word.isalnum()}.intersection(own) for said, own in zip(words, tokens, strict=True)
        ]
        is_few = len(known) < _FEW_EXAMPLES
        rules = LANGUAGES[dataset.language]
        are_trees = dataset.language in _LANGUAGES_WITH_TREES and all(map(rules.is_well_formed, set(forms(known))))
        return cls(
            len(known),
            len(inseparable_rows(known, dataset.split, dataset.language)) if is_few else len(known),
            fmean(map(len, words)),
            fmean(map(len, tokens)),
            copies_values=fmean(map(bool, shared)) > 0.2,
            are_trees=are_trees,
            language=dataset.language,
            split=dataset.split,
            has_many_databases=known[0].database is not None,
            survey=Survey.of(
                pairs(known), dataset.language, in_model_terms, with_parsing=are_trees and len(known) < _MANY_EXAMPLES
            ),
        )


@dataclass(frozen=True)
class Recipe:
    data: DataProfile
    has_database: bool
    cores: int

    def sections(self) -> dict[str, Section]:
        beam = 5 if self.data.examples >= _MANY_EXAMPLES else 10
        decoding = {"beam_size": Choice(beam), "n_best": Choice(beam, "the candidates that the rerankers choose among")}
        if self.has_database:
            decoding["must_execute"] = Choice(True, "passes over queries that do not run")
        return {
            "model": self._model(),
            "training": self._training(),
            "decoding": decoding,
            "search": self._search(),
            "final": self._final(),
        }

    def space(self) -> Section:
        is_large = self.data.examples >= _MANY_EXAMPLES
        depths = {"model.blocks": Choice([2, 3], "deeper models gain little at this width")}
        if self._recombines_phrases and not is_large:
            depths = {"model.blocks": Choice([3, 4], "nested phrases need some depth")}
        return {
            **(depths if self.data.examples >= _VERY_FEW_EXAMPLES else {}),
            "model.heads": Choice([4, 8]),
            "model.dropout": Choice([0.05, 0.1] if is_large else [0.1, 0.15]),
        }

    def profiles(self) -> Section:
        gpu = {"model.width": 128, "training.learning_rate": 2e-3, "search.trials": 8, "resources.gpu_memory": 3}
        return {"cpu": Choice({"resources.cpus": 1, "resources.gpus": 0}, "for each trial"), "gpu": Choice(gpu)}

    @staticmethod
    def pretrained_variant() -> dict[str, Any]:
        return {"model.encoder": _ENCODER, "model.encoder_rate": 0}

    @property
    def _folds(self) -> int:
        if self.data.split in HARD_SPLITS:  # no fold would be as hard as test
            return 0
        return _FOLDS if self.data.examples < _FEW_EXAMPLES and self.data.separable_groups >= _FOLDS else 0

    @property
    def _synthetic_pairs(self) -> int:
        """The fewer the examples, the more shapes of query they lack."""
        data = self.data
        if data.has_many_databases:
            return 0
        tests_new_shapes = data.language == "sql" and data.split == "query"
        if not self.has_database and not (tests_new_shapes and data.examples < _MANY_EXAMPLES):
            return 0
        least = 1500 if tests_new_shapes else 500
        return min(30 * data.examples, max(least, int(round(3000 * min(1, 200 / data.examples) ** 2, -2))))

    @property
    def _recombines_words(self) -> bool:
        return self.data.survey.with_words >= _ENOUGH and not self._synthetic_pairs and not self.data.has_many_databases

    @property
    def _recombines_phrases(self) -> bool:
        return self.data.are_trees and self.data.survey.with_phrases >= _ENOUGH

    @property
    def _epochs(self) -> int:
        data, synthetic = self.data, self._synthetic_pairs
        # More data needs fewer passes, but more steps in all.
        fresh = 2 if self._recombines_phrases else 1  # new pairs go on teaching for longer
        seen = min(
            fresh * 50_000 * (data.examples / 600) ** 0.42, _MOST_TOKENS / (data.question_tokens + data.form_tokens)
        )
        in_an_epoch = max(data.examples, synthetic / 2) + synthetic
        return min(fresh * 150, max(2, round(seen * (1.7 if synthetic > 5 * data.examples else 1) / in_an_epoch)))

    def _model(self) -> Section:
        data = self.data
        model = {
            "family": Choice("transformer"),
            "width": Choice(64, "a wider model is slower on a CPU, and no better on this much data"),
            **({"blocks": Choice(2, "enough for so few examples")} if data.examples < _VERY_FEW_EXAMPLES else {}),
            "feed_forward_ratio": Choice(2),
            "norm": Choice("pre"),
            "copy": Choice(True, "lets the parser copy a name that it never saw from the question"),
        }
        if data.has_many_databases or (data.copies_values and not self.has_database):
            model["copy_spans"] = Choice(
                True, "the forms repeat words of the questions, so it learns to copy whole names"
            )
        hidden = 0.02 if data.examples >= _MANY_EXAMPLES else 0.1 if data.examples < _VERY_FEW_EXAMPLES else 0.05
        model["word_dropout"] = Choice(hidden, "hides some words in training, so that new wordings do less harm")
        if self._recombines_phrases or (self._recombines_words and data.language != "sql"):
            model["positions"] = Choice("relative", "a phrase then reads the same wherever it stands")
        if self._recombines_phrases or (data.are_trees and data.examples < _FEW_EXAMPLES):
            model["grammar"] = Choice(True, "every form is a tree, so it writes only well-formed ones")
        elif data.form_tokens >= _LONG_FORM and not data.has_many_databases:
            most = 60 if data.examples >= _MANY_EXAMPLES or data.examples < _FEW_EXAMPLES else 300
            model["phrases"] = Choice(
                most, f"forms average {data.form_tokens:.0f} tokens, so common runs take one step"
            )
        model["rerankers"] = Choice(["matching", "coverage"], "prefer forms that account for the question's words")
        if data.survey.parsed >= _ENOUGH:
            why = f"a grammar learned from your examples finds {data.survey.parsed:.0%} of new forms, and proposes too"
            model["rerankers"] = Choice([*model["rerankers"].value, "induced_grammar"], why)
        return model

    def _training(self) -> Section:
        data, epochs = self.data, self._epochs
        training = {
            "learning_rate": Choice(3e-3),
            "batch_size": Choice(32 if data.examples + self._synthetic_pairs > 3000 else 16),
            "bucket_batches": Choice(1, "batches of mixed lengths learn faster"),
            "max_epochs": Choice(epochs, f"for {data.examples:,} examples; more of them need fewer passes"),
            "eval_every": Choice(
                epochs if self._folds or self._recombines_words else math.ceil(epochs / 2),
                "the last epoch is nearly always best",
            ),
        }
        if data.language == "sql":
            training["plain_sql"] = Choice(True, "it learns queries without table aliases, and puts yours back")
        if self._synthetic_pairs:
            training["synthetic_pairs"] = Choice(self._synthetic_pairs, "new shapes of query, made from your examples")
        if self._recombines_words:
            why = f"{data.survey.with_words:.0%} of the examples have words that others can stand for"
            training["recombine_words"] = Choice(0.5, why)
        if self._recombines_phrases:
            why = f"{data.survey.with_phrases:.0%} have phrases that can be swapped and nested anew"
            training["recombine_phrases"] = Choice(0.5, why)
        return training

    def _search(self) -> Section:
        trials = min(8, max(2, self.cores))
        search = {"trials": Choice(trials, f"for {self.cores} cores; raise it and run again to extend the study")}
        if self._folds:
            search["folds"] = Choice(self._folds, "so few examples make a poor dev part, so each takes a turn in it")
        if self.has_database:
            search["objective"] = Choice("answer_accuracy", "a query is right if it gives the right rows")
        return search | {"pruner": Choice("none", "these runs are too short to gain by stopping early")}

    def _final(self) -> Section:
        final = {"seeds": Choice(3, "the winner is trained this many times, and each is scored on test")}
        if self._folds:
            final["train_on_dev"] = Choice(True, "on all that is not test, with the confidences that the folds taught")
        return final
