"""A lexicon of phrases, and where a question mentions them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from semparse_core.data.words import question_words


class Entry(NamedTuple):
    phrase: str
    constant: str  # as forms spell it
    type: str  # the marker, without its number


class Mention(NamedTuple):
    start: int  # the index of its first word
    end: int
    constant: str
    type: str


class Lexicon:
    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = list(dict.fromkeys(entries))
        self._meanings: dict[tuple[str, ...], list[Entry]] = {}
        for entry in self.entries:
            self._meanings.setdefault(phrase_key(entry.phrase), []).append(entry)
        self._longest = max(map(len, self._meanings), default=0)

    def meanings(self, words: Sequence[str]) -> list[Entry]:
        """Return the entries for exactly these words, in the order in which they were listed."""
        return self._meanings.get(tuple(map(_word_key, words)), [])

    def mentions(self, words: Sequence[str]) -> Iterator[Mention]:
        """Yield every meaning of every phrase, overlapping ones too. Punctuation inside a phrase is ignored."""
        places = [place for place, word in enumerate(words) if not is_punctuation(word)]
        keys = [_word_key(words[place]) for place in places]
        for first in range(len(keys)):
            for last in range(first, min(first + self._longest, len(keys))):
                for entry in self._meanings.get(tuple(keys[first : last + 1]), []):
                    yield Mention(places[first], places[last] + 1, entry.constant, entry.type)


def without_overlaps(mentions: Iterable[Mention]) -> list[Mention]:
    """Choose mentions that do not overlap, and return them in reading order.

    The longest wins, then the leftmost, then the one that was offered first.
    """
    taken: set[int] = set()
    chosen = []
    for mention in sorted(mentions, key=lambda mention: (mention.start - mention.end, mention.start)):
        span = range(mention.start, mention.end)
        if taken.isdisjoint(span):
            taken.update(span)
            chosen.append(mention)
    return sorted(chosen)


def phrase_key(phrase: str) -> tuple[str, ...]:
    """Return a key that is equal for phrases that differ only in letter case, spacing, punctuation or a possessive."""
    return tuple(_word_key(word) for word in question_words(phrase) if not is_punctuation(word))


def is_punctuation(word: str) -> bool:
    return not any(character.isalnum() for character in word)


def _word_key(word: str) -> str:
    return word.casefold().removesuffix("'s")
