"""What each epoch trains on: the training examples, recombined as the settings ask."""

from collections.abc import Sequence
from functools import cached_property
from random import Random

from semparse_core.augment.recombination.aligned import aligned_examples
from semparse_core.augment.recombination.phrases import Draft, PhraseGrammar, PhraseSampler
from semparse_core.augment.recombination.words import Lexicon
from semparse_core.augment.recombination.writing import GROWTH, FormWriter
from semparse_core.base.config import TrainingConfig


class TrainingSet:
    def __init__(self, examples: Sequence[tuple[str, str]], language: str, config: TrainingConfig) -> None:
        self.examples, self._language, self._config = list(examples), language, config
        self.varies = bool(config.recombine_words or config.recombine_phrases)
        self.growth = GROWTH if config.recombine_phrases else 1

    def draw(self, seed: int) -> list[tuple[str, str]]:
        """Always as many as `examples`, so that the schedule holds."""
        return self._recombiner.draw(self.examples, Random(seed)) if self.varies else list(self.examples)

    @cached_property
    def _recombiner(self) -> "_Recombiner":
        return _Recombiner(self.examples, self._language, self._config)


class _Recombiner:
    def __init__(self, examples: Sequence[tuple[str, str]], language: str, config: TrainingConfig) -> None:
        aligned, self._config = aligned_examples(examples, language), config
        self._rows = {example: row for row, example in enumerate(aligned)}
        self._aligned = list(aligned.values())
        self._lexicon = Lexicon(self._aligned)
        self._grammar = PhraseGrammar(self._aligned, self._lexicon) if config.recombine_phrases else None
        self._writer = FormWriter.learn([form for _, form in examples], language)
        self._longest_question = GROWTH * max(len(question) for question, _ in examples)

    def draw(self, examples: Sequence[tuple[str, str]], generator: Random) -> list[tuple[str, str]]:
        urns, config = self._lexicon.urns(generator), self._config

        def draft_of(row: int) -> Draft:
            if generator.random() < config.recombine_words:
                return self._lexicon.swapped(row, urns, generator)
            return list(self._aligned[row].words), self._aligned[row].tree

        sample = PhraseSampler(self._grammar, draft_of, generator).sample if self._grammar else draft_of
        drawn = list(examples)
        for number, example in enumerate(examples):
            if (row := self._rows.get(example)) is None:
                continue
            words, tree = sample(row) if generator.random() < config.recombine_phrases else draft_of(row)
            if tree is not self._aligned[row].tree and (form := self._writer.form(tree)):
                question = "".join(words).strip()
                drawn[number] = (question, form) if len(question) <= self._longest_question else example
        return drawn
