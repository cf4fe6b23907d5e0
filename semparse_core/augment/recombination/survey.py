"""How much of a data set recombination can work on, judged from a sample."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean

from semparse_core.augment.recombination.aligned import aligned_examples
from semparse_core.augment.recombination.chart import ChartParser
from semparse_core.augment.recombination.phrases import PhraseGrammar
from semparse_core.augment.recombination.rules import Rules
from semparse_core.augment.recombination.words import Lexicon
from semparse_core.corpora.cogs.language import COGS
from semparse_core.corpora.cogs.positions import NESTED, WordPositions
from semparse_core.logic.languages import LANGUAGES

_SAMPLE, _PARSED, _CANDIDATES = 2000, 40, 10


@dataclass(frozen=True)
class Survey:
    """Shares of the examples."""

    with_words: float = 0.0  # that have a word which can be swapped
    with_phrases: float = 0.0  # that have a subtree which can
    parsed: float = 0.0  # whose form a grammar that is induced from the others proposes

    @classmethod
    def of(cls, examples: Sequence[tuple[str, str]], language: str, with_parsing: bool) -> "Survey":
        distinct = sorted(set(examples))
        sample = Random(0).sample(distinct, min(_SAMPLE, len(distinct)))
        if language == COGS:
            positions, language = WordPositions.learn(sample), NESTED
            sample = [(question, positions.taken_out(question, form)) for question, form in sample]
        if not (aligned := list(aligned_examples(sample, language).values())):
            return cls()
        lexicon = Lexicon(aligned)
        phrases = PhraseGrammar(aligned, lexicon).of_example
        with_phrases = fmean(any(one.path and one.kind.is_subtree for one in own) for own in phrases)
        parsed = _parsed_share(sample, language) if with_parsing and with_phrases and len(sample) > 2 * _PARSED else 0.0
        return cls(lexicon.share_with_entries, with_phrases, parsed)


def _parsed_share(sample: Sequence[tuple[str, str]], language: str) -> float:
    parser, key = ChartParser(Rules.learn(sample[_PARSED:], language)), LANGUAGES[language].key
    return fmean(key(form) in map(key, parser.parse(question, _CANDIDATES)) for question, form in sample[:_PARSED])
