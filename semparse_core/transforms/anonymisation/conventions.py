"""How each kind of data spells its questions, finds its entities and numbers its markers."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from semparse_core.corpora.atis import entities as atis
from semparse_core.corpora.geo import entities as geo
from semparse_core.data.words import question_words
from semparse_core.transforms.anonymisation.lexicon import Lexicon, Mention, is_punctuation, without_overlaps


@dataclass(frozen=True)
class Conventions:
    words: Callable[[str], list[str]]
    mentions: Callable[[Sequence[str], Lexicon], list[Mention]]
    # Types that rules produce, which the lexicon need not hold.
    rule_types: frozenset[str] = frozenset()
    # Types whose longer names get the lower numbers. The others are numbered in reading order.
    longest_first: frozenset[str] = frozenset()
    # Words that the corpus has otherwise than Snowball stems them.
    stems: Mapping[str, str] = field(default_factory=dict)
    # Whether the rest of the question stays as it was typed, so that a value can be copied from it.
    keeps_text: bool = False


def _typed_words(question: str) -> list[str]:
    return question_words(question.lower())


def _corpus_words(question: str) -> list[str]:
    """The corpora have no punctuation: `one-way` is two words and `p.m.` is `pm`."""
    words = _typed_words(re.sub(r"(?<=\w)-(?=\w)", " ", re.sub(r"(?<=\d),(?=\d{3}\b)", "", question)))
    return [re.sub(r"(?<=[a-z])\.", "", word) for word in words if not is_punctuation(word)]


def _atis_words(question: str) -> list[str]:
    return atis.without_articles(_corpus_words(question))


def _listed_mentions(words: Sequence[str], lexicon: Lexicon) -> list[Mention]:
    return without_overlaps(lexicon.mentions(words))


def _untyped_atis_mentions(words: Sequence[str], lexicon: Lexicon) -> list[Mention]:
    return [found._replace(constant=found.constant.rpartition(":")[0]) for found in atis.mentions(words, lexicon)]


_ATIS = Conventions(_atis_words, atis.mentions, atis.RULE_TYPES, frozenset({"ci", "ap", "dn", "ti", "fn"}), atis.STEMS)
CONVENTIONS = {
    "plain": Conventions(_typed_words, _listed_mentions),
    "typed": Conventions(question_words, _listed_mentions, keeps_text=True),
    "geo": Conventions(_corpus_words, geo.mentions, geo.RULE_TYPES, frozenset({"s"}), geo.STEMS),
    "atis": _ATIS,
    "raw atis": replace(_ATIS, mentions=_untyped_atis_mentions, longest_first=frozenset()),
}
