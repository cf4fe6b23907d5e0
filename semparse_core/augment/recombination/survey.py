"""How much of a data set recombination can work on, judged from a sample."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from statistics import fmean

from semparse_core.augment.contract import Pair
from semparse_core.augment.recombination.aligned import aligned_examples
from semparse_core.augment.recombination.chart import ChartParser
from semparse_core.augment.recombination.flat.grammar import FlatGrammar, is_flat
from semparse_core.augment.recombination.phrases import PhraseGrammar
from semparse_core.augment.recombination.rules import Rules
from semparse_core.augment.recombination.words import Lexicon
from semparse_core.logic.languages import LANGUAGES

_SAMPLED_EXAMPLES = 2000
_PARSED_EXAMPLES = 40  # which are held out of the sample, to try the induced grammar on
_FEWEST_FLAT_EXAMPLES, _MOST_FLAT_EXAMPLES = 30, 400  # to induce a grammar from
_CANDIDATES = 10


@dataclass(frozen=True)
class Survey:
    """The shares of the examples on which each part of recombination works."""

    with_words: float = 0.0  # that have a word which can be swapped
    with_phrases: float = 0.0  # that have a phrase which can be swapped
    parsed: float = 0.0  # whose form is proposed by a grammar that is induced from the others
    is_flat: bool = False  # whether phrases are spans of the forms, and not subtrees

    @classmethod
    def of(
        cls,
        examples: Sequence[Pair],
        language: str,
        in_model_terms: Callable[[Sequence[Pair], str], tuple[list[Pair], str]],
        with_parsing: bool,
    ) -> "Survey":
        """Survey a sample of the examples. `in_model_terms` gives pairs and their language as a family learns them.

        Flat forms are parsed even without `with_parsing`, since only their grammar shows their phrases.
        """
        distinct = sorted(set(examples))
        sample = Random(0).sample(distinct, min(_SAMPLED_EXAMPLES, len(distinct)))
        sample, language = in_model_terms(sample, language)
        aligned = list(aligned_examples(sample, language).values())
        if not aligned:
            return cls()
        lexicon = Lexicon(aligned)
        if is_flat(language):
            return cls(lexicon.share_with_entries, *_flat_shares(sample, language), is_flat=True)
        with_phrases = fmean(
            any(phrase.path and phrase.kind.is_subtree for phrase in phrases)
            for phrases in PhraseGrammar(aligned, lexicon).of_example
        )
        can_parse = with_parsing and with_phrases > 0 and len(sample) > 2 * _PARSED_EXAMPLES
        parsed = _parsed_share(sample, language) if can_parse else 0.0
        return cls(lexicon.share_with_entries, with_phrases, parsed)


def _flat_shares(sample: Sequence[Pair], language: str) -> tuple[float, float]:
    """Return the shares `with_phrases` and `parsed`. The phrases of a grammar that is not reliable do not count."""
    if len(sample) < _FEWEST_FLAT_EXAMPLES:
        return 0.0, 0.0
    count, key = min(_PARSED_EXAMPLES, len(sample) // 5), LANGUAGES[language].key
    grammar = FlatGrammar.learn(sample[count:], language, _MOST_FLAT_EXAMPLES)
    parsed = fmean(key(form) in map(key, grammar.parse(question, _CANDIDATES)) for question, form in sample[:count])
    return grammar.explained if grammar.is_reliable and parsed else 0.0, parsed


def _parsed_share(sample: Sequence[Pair], language: str) -> float:
    held_out, others = sample[:_PARSED_EXAMPLES], sample[_PARSED_EXAMPLES:]
    parser, key = ChartParser(Rules.learn(others, language)), LANGUAGES[language].key
    return fmean(key(form) in map(key, parser.parse(question, _CANDIDATES)) for question, form in held_out)
