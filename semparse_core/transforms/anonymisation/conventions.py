"""How a kind of data splits its questions into words, finds its entities and numbers its markers."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from semparse_core.data.words import question_words
from semparse_core.transforms.anonymisation.lexicon import Lexicon, Mention, without_overlaps


@dataclass(frozen=True)
class Conventions:
    words: Callable[[str], list[str]]
    mentions: Callable[[Sequence[str], Lexicon], list[Mention]]
    # Types that rules produce, which the lexicon need not hold.
    rule_types: frozenset[str] = frozenset()
    # Types whose longer names get the lower numbers. The others are numbered in reading order.
    longest_first: frozenset[str] = frozenset()
    # The stems of words that the corpus stems otherwise than Snowball does.
    stems: Mapping[str, str] = field(default_factory=dict)
    # Whether the rest of the question stays as it was typed, so that a value can be copied from it.
    keeps_text: bool = False


def _lower_case_words(question: str) -> list[str]:
    return question_words(question.lower())


def _listed_mentions(words: Sequence[str], lexicon: Lexicon) -> list[Mention]:
    return without_overlaps(lexicon.mentions(words))


# A saved anonymiser names its conventions. Those of a corpus are in its own folder, and are imported on first use.
_FOR_USERS_DATA = {
    "plain": Conventions(_lower_case_words, _listed_mentions),
    "typed": Conventions(question_words, _listed_mentions, keeps_text=True),
}
_FOR_CORPORA = {
    "geo": "semparse_core.corpora.geo.lexicon:CONVENTIONS",
    "geo funql": "semparse_core.corpora.geo.lexicon:FUNQL_CONVENTIONS",
    "atis": "semparse_core.corpora.atis.lexicon:CONVENTIONS",
    "raw atis": "semparse_core.corpora.atis.lexicon:RAW_CONVENTIONS",
}


def conventions_named(name: str) -> Conventions:
    """Return the conventions of this name, or raise KeyError."""
    return _FOR_USERS_DATA.get(name) or pkgutil.resolve_name(_FOR_CORPORA[name])
