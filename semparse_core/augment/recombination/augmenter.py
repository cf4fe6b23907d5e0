"""The augmenter that swaps the words and phrases of the examples for others that can stand in their places."""

from collections.abc import Sequence
from functools import cached_property
from random import Random
from typing import cast

from semparse_core.augment.contract import RECOMBINATION, Augmenter, AugmenterTask, Pair, register_augmenter
from semparse_core.augment.recombination.aligned import aligned_examples
from semparse_core.augment.recombination.flat.grammar import is_flat
from semparse_core.augment.recombination.flat.sampling import FlatPhrases
from semparse_core.augment.recombination.lists import Lists
from semparse_core.augment.recombination.phrases import Draft, PhraseGrammar, PhraseSampler
from semparse_core.augment.recombination.words import Lexicon
from semparse_core.augment.recombination.writing import GROWTH, FormWriter
from semparse_core.base.config import TrainingConfig
from semparse_core.base.progress import with_progress
from semparse_core.logic.languages import LANGUAGES

_JOINED = 0.5  # the share of examples that are joined to another list, relative to that which get another phrase


@register_augmenter(RECOMBINATION)
class Recombination(Augmenter):
    each_epoch = True

    def __init__(self, task: AugmenterTask) -> None:
        super().__init__(task)
        training = cast(TrainingConfig, task.training)
        self._word_share, self._phrase_share = training.recombine_words, training.recombine_phrases
        self.growth = GROWTH if self._phrase_share else 1

    def draw(self, examples: Sequence[Pair], seed: int) -> list[Pair]:
        random, parts = Random(seed), self._parts
        urns = parts.lexicon.urns(random)

        def draft_of(row: int) -> Draft:
            if random.random() < self._word_share:
                return parts.lexicon.swapped(row, urns, random)
            return list(parts.aligned[row].words), parts.aligned[row].tree

        with_other_phrase = PhraseSampler(parts.grammar, draft_of, random).sample if parts.grammar else draft_of

        def recombined(example: Pair) -> Pair:
            flat = parts.flat_phrases
            if flat and random.random() < self._phrase_share and (swapped := flat.swapped(example, random)):
                return swapped
            row = parts.rows.get(example)
            if row is None:  # it was not aligned
                return example
            words, tree = with_other_phrase(row) if random.random() < self._phrase_share else draft_of(row)
            if parts.lists and random.random() < _JOINED * self._phrase_share:
                words, tree = parts.lists.lengthened((words, tree), draft_of, random)
            if tree is parts.aligned[row].tree:  # nothing was swapped
                return example
            question, form = "".join(words).strip(), parts.writer.form(tree)
            return (question, form) if form and len(question) <= parts.longest_question else example

        return [recombined(example) for example in with_progress(examples, "Recombining the examples")]

    @cached_property
    def _parts(self) -> "_Parts":
        """Aligning is slow, so it waits for the first draw. Building a learner only to inspect it stays quick."""
        return _Parts(self.task.examples, self.task.language, with_phrases=bool(self._phrase_share))


class _Parts:
    """The words and phrases of the training examples, and where each can stand."""

    def __init__(self, examples: Sequence[Pair], language: str, with_phrases: bool) -> None:
        aligned = aligned_examples(examples, language)
        self.rows = {example: row for row, example in enumerate(aligned)}
        self.aligned = list(aligned.values())
        self.lexicon = Lexicon(self.aligned)
        unordered_heads = LANGUAGES[language].unordered_heads
        self.lists = Lists(self.aligned, unordered_heads) if unordered_heads else None
        self.grammar = PhraseGrammar(self.aligned, self.lexicon) if with_phrases and not is_flat(language) else None
        self.flat_phrases = FlatPhrases(examples, language) if with_phrases and is_flat(language) else None
        self.writer = FormWriter.learn([form for _, form in examples], language)
        self.longest_question = GROWTH * max(len(question) for question, _ in examples)
