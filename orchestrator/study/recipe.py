"""Chooses the recipe that `orch study init` writes, from the size and the forms of train and dev. It ignores test."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from semparse_core.augment.commands.english import are_english
from semparse_core.augment.recombination.survey import Survey
from semparse_core.augment.synthesis.augmenter import pairs_with_synthesis
from semparse_core.augment.synthesis.wording import is_english
from semparse_core.data.examples import Dataset, forms, pairs
from semparse_core.data.notation import learn_notation
from semparse_core.data.splits import HARD_SPLITS, inseparable_rows
from semparse_core.logic.languages import JSON, LANGUAGES, is_sql
from semparse_core.transforms.pipeline import in_model_terms

_SAMPLE_SIZE = 500
_VERY_FEW_EXAMPLES, _FEW_EXAMPLES, _MANY_EXAMPLES = 300, 1000, 10_000
_FOLDS = 3
_STEPS_FOR_FEW_EXAMPLES, _STEPS = 3000, 5000
_STEPS_FOR_MOSTLY_SYNTHETIC = 1500
_MOST_EPOCHS = 150
_MOST_SYNTHETIC_PAIRS = 30  # for each example
_LONG_FORM = 30  # tokens
_LANGUAGES_WITH_TREES = ("lambda", "sexpr", "prolog", "funql", "top", "cogs")
_LEAST_COVERAGE = 0.3  # the share of the examples on which recombination, or the induced grammar, must work
_LEAST_COPYING = 0.2  # the share of forms that must repeat a word of their question
ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


class Choice(NamedTuple):
    """A setting's value, and the comment that is written beside it."""

    value: Any
    why: str = ""


Section = dict[str, Choice]


@dataclass(frozen=True)
class DataProfile:
    """The facts about a data set that a recipe depends on."""

    examples: int  # in train and dev
    separable_groups: int  # the groups that the split's rule keeps together; counted only for few examples
    form_tokens: float  # the mean number in a form
    copies_values: bool  # whether forms repeat the questions' words
    are_trees: bool
    language: str
    split: str
    is_english: bool = True
    has_many_databases: bool = False
    question_words: float = 0.0  # the mean number in a question with its context
    survey: Survey = field(default_factory=Survey)

    @property
    def gains_by_encoder(self) -> bool:
        """Whether this is like the data on which a frozen `ENCODER` has been measured to help."""
        is_few_and_usual = self.examples < _MANY_EXAMPLES and self.split not in HARD_SPLITS
        return self.is_english and (self.has_many_databases or is_few_and_usual)

    @classmethod
    def of(cls, dataset: Dataset) -> "DataProfile":
        known = dataset.train + dataset.dev
        sample = pairs(known[:: 1 + len(known) // _SAMPLE_SIZE])
        notation = learn_notation(sample, dataset.language)
        words = [[notation.copied(word, ()) for word in notation.words(question)] for question, _ in sample]
        tokens = [notation.tokens(form, question) for question, form in sample]
        repeats_a_word = [
            any(word.isalnum() and word in form_tokens for word in question_words)
            for question_words, form_tokens in zip(words, tokens, strict=True)
        ]
        is_few = len(known) < _FEW_EXAMPLES
        rules = LANGUAGES[dataset.language]
        are_trees = rules.name in _LANGUAGES_WITH_TREES and all(map(rules.is_well_formed, set(forms(known))))
        return cls(
            examples=len(known),
            separable_groups=len(inseparable_rows(known, dataset.split, dataset.language)) if is_few else len(known),
            form_tokens=fmean(map(len, tokens)),
            copies_values=fmean(repeats_a_word) > _LEAST_COPYING,
            are_trees=are_trees,
            language=dataset.language,
            split=dataset.split,
            is_english=(are_english if dataset.language == JSON else is_english)([question for question, _ in sample]),
            question_words=fmean(map(len, words)),
            has_many_databases=known[0].database is not None,
            survey=Survey.of(
                pairs(known), dataset.language, in_model_terms, with_parsing=are_trees and len(known) < _MANY_EXAMPLES
            ),
        )


@dataclass(frozen=True)
class Recipe:
    """The sections of a study file that suit a data set and this machine."""

    data: DataProfile
    has_database: bool
    cores: int
    has_encoder: bool = False

    def sections(self) -> dict[str, Section]:
        return {
            "model": self._model(),
            "training": self._training(),
            "decoding": self._decoding(),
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
        return {"cpu": Choice({"resources.cpus": 1, "resources.gpus": 0}, "what each trial takes"), "gpu": Choice(gpu)}

    @property
    def _folds(self) -> int:
        if self.data.split in HARD_SPLITS:  # no fold would be as hard as test
            return 0
        return _FOLDS if self.data.examples < _FEW_EXAMPLES and self.data.separable_groups >= _FOLDS else 0

    @property
    def _synthetic_pairs(self) -> int:
        data = self.data
        tests_new_shapes = is_sql(data.language) and data.split == "query" and data.examples < _MANY_EXAMPLES
        if data.has_many_databases or not data.is_english or not (self.has_database or tests_new_shapes):
            return 0
        if data.examples < _VERY_FEW_EXAMPLES:
            return min(3000, _MOST_SYNTHETIC_PAIRS * data.examples)
        return 1500 if tests_new_shapes else 500

    @property
    def _recombines_words(self) -> bool:
        return (
            self.data.survey.with_words >= _LEAST_COVERAGE
            and not self._synthetic_pairs
            and not self.data.has_many_databases
        )

    @property
    def _recombines_phrases(self) -> bool:
        survey = self.data.survey
        return (self.data.are_trees or survey.is_flat) and survey.with_phrases >= _LEAST_COVERAGE

    @property
    def _pairs_in_an_epoch(self) -> int:
        return pairs_with_synthesis(self.data.examples, self._synthetic_pairs)

    @property
    def _batch_size(self) -> int:
        return 32 if self._pairs_in_an_epoch > 3000 else 16

    @property
    def _epochs(self) -> int:
        """The number of epochs that spends the budget of steps."""
        steps = _STEPS_FOR_FEW_EXAMPLES if self.data.examples < _FEW_EXAMPLES else _STEPS
        if self._synthetic_pairs and self.data.examples < _VERY_FEW_EXAMPLES:
            steps = _STEPS_FOR_MOSTLY_SYNTHETIC
        epochs = min(_MOST_EPOCHS, max(2, round(steps * self._batch_size / self._pairs_in_an_epoch)))
        # Each epoch then has more to teach. Where flat forms have phrases, their grammar does most of the parsing.
        is_mostly_new = self._recombines_phrases and self.data.are_trees and not self.has_encoder
        return 2 * epochs if is_mostly_new else epochs

    @property
    def _word_dropout(self) -> float:
        if self.data.examples >= _MANY_EXAMPLES:
            return 0.02
        return 0.1 if self.data.examples < _VERY_FEW_EXAMPLES else 0.05

    def _model(self) -> Section:
        data = self.data
        model = {
            "family": Choice("transformer"),
            "width": Choice(64, "a wider model is slower on a CPU, and no better on this much data"),
            **(
                {"blocks": Choice(2, "two blocks are enough for so few examples")}
                if data.examples < _VERY_FEW_EXAMPLES
                else {}
            ),
            "feed_forward_ratio": Choice(2),
            "norm": Choice("pre"),
            "copy": Choice(True, "copy names from the question, even ones that were never seen in training"),
        }
        if data.has_many_databases or (data.copies_values and not self.has_database):
            model["copy_spans"] = Choice(True, "copy names of several words in one step")
        if self.has_encoder:
            model["encoder"] = Choice(ENCODER, "it knows wordings that your examples lack; a download of 90 MB")
            model["encoder_rate"] = Choice(0, "keep the encoder frozen")
            model["encoder_layers"] = Choice(4, "read its lower layers too, which keep more of each word")
        model["word_dropout"] = Choice(self._word_dropout, "hide some words in training, to cope with new wordings")
        if self._recombines_phrases or (self._recombines_words and not is_sql(data.language)):
            model["positions"] = Choice("relative", "read a phrase the same way wherever it stands in a question")
        if data.are_trees and (self._recombines_phrases or data.examples < _FEW_EXAMPLES):
            model["grammar"] = Choice(True, "all your forms are trees, so write only well-formed trees")
        elif data.form_tokens >= _LONG_FORM and not data.has_many_databases:
            most = 60 if data.examples >= _MANY_EXAMPLES or data.examples < _FEW_EXAMPLES else 300
            model["phrases"] = Choice(
                most, f"forms average {data.form_tokens:.0f} tokens, so write common sequences in one step"
            )
        model["rerankers"] = Choice(["matching", "coverage"], "prefer forms that account for the question's words")
        if data.survey.parsed >= _LEAST_COVERAGE:
            why = f"add candidates from a learned grammar, which finds {data.survey.parsed:.0%} of held-out forms"
            # The others' scores grow with a form's length, and could outweigh a flat grammar that is all but exact.
            others = [] if data.survey.is_flat and self._recombines_phrases else model["rerankers"].value
            model["rerankers"] = Choice([*others, "induced_grammar"], why)
        return model

    def _training(self) -> Section:
        data, epochs = self.data, self._epochs
        steps = epochs * math.ceil(self._pairs_in_an_epoch / self._batch_size)
        training = {
            "learning_rate": Choice(3e-3),
            "batch_size": Choice(self._batch_size),
            "max_epochs": Choice(epochs, f"{steps:,} steps in all"),
            "eval_every": Choice(
                epochs if self._folds or self._recombines_words else math.ceil(epochs / 2),
                "epochs between evaluations on dev; the last epoch is nearly always the best",
            ),
        }
        if self.has_encoder and _VERY_FEW_EXAMPLES <= data.examples < _FEW_EXAMPLES and not self._recombines_phrases:
            training["consistency"] = Choice(0.5, "run each batch twice, and make the two agree under dropout")
        if self._synthetic_pairs:
            training["synthetic_pairs"] = Choice(
                self._synthetic_pairs, "train on this many generated pairs too, for new shapes of query"
            )
        # A frozen encoder must read each new question, which is worth its time for phrases but not for words alone.
        share = 0.1 if self.has_encoder and not self._recombines_phrases else 0.5
        if self._recombines_words:
            why = f"swap words between examples, which works for {data.survey.with_words:.0%} of yours"
            training["recombine_words"] = Choice(share, why)
        if self._recombines_phrases:
            why = f"swap and nest phrases between examples, which works for {data.survey.with_phrases:.0%} of yours"
            training["recombine_phrases"] = Choice(share, why)
        return training

    def _decoding(self) -> Section:
        beam = 5 if self.data.examples >= _MANY_EXAMPLES else 10
        decoding = {"beam_size": Choice(beam, "the candidates that the rerankers choose among")}
        if self.has_database:
            decoding["must_execute"] = Choice(True, "skip candidate queries that do not run")
        return decoding

    def _search(self) -> Section:
        trials = min(8, max(2, self.cores))
        search = {
            "trials": Choice(trials, f"chosen for {self.cores} cores; to extend the study, raise it and run again")
        }
        if self._folds:
            search["folds"] = Choice(self._folds, "cross-validate, since there are too few examples for a dev part")
        if self.has_database:
            search["objective"] = Choice("answer_accuracy", "a query counts as right if it returns the right rows")
        return search | {"pruner": Choice("none", "these runs are too short to gain by stopping early")}

    def _final(self) -> Section:
        final = {"seeds": Choice(3, "train the best settings this many times, and score each run on test")}
        if self._folds:
            final["train_on_dev"] = Choice(
                True, "train on train and dev together; confidence is calibrated on the folds"
            )
        return final
