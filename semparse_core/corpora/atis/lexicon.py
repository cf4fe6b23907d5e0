"""Finds ATIS's entities in a question, as Dong and Lapata (2016) marked them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from semparse_core.corpora.atis.quantities import BEFORE_A_TIME, NUMBER_WORDS, quantities, word_at
from semparse_core.corpora.catalogue import RemoteFile
from semparse_core.corpora.download import fetch
from semparse_core.corpora.paper_data import UNIMER, corpus_words
from semparse_core.transforms.anonymisation.anonymiser import Anonymiser
from semparse_core.transforms.anonymisation.conventions import Conventions
from semparse_core.transforms.anonymisation.lexicon import Entry, Lexicon, Mention, phrase_key, without_overlaps
from semparse_core.transforms.anonymisation.lexicon_files import read_lexicon

LEXICON_FILE = RemoteFile(
    f"{UNIMER}/data/atis/db/lexicon.txt", "4606ddbbf6128287b10d56765031a7935167ccc1623b6d9063a0972f201740ce"
)
# Snowball's English stemmer has changed its mind about these since the corpus was made.
_STEMS = {"evening": "even", "evenings": "even", "international": "intern"}

# The corpus's types are ac aircraft, al airline, ap airport, ci city, da weekday, dn day of the month, do dollars,
# fb fare code, fn flight number, mn month, rc restriction code, st state, ti time and yr year.
# Of a phrase's readings, the earlier type wins. Meals, classes and parts of the day stay words.
_PRIORITY = ["ci", "al", "ap", "da", "mn", "st", "fb", "rc", "ac", "yr", "ti"]


def anonymiser(cache: Path) -> Anonymiser:
    """Build the anonymiser that turns a raw question into one like those of `atis`."""
    return Anonymiser(_public_entries(cache), stem=True, conventions="atis")


def raw_anonymiser(cache: Path) -> Anonymiser:
    """Build the anonymiser for the raw corpus, whose constants have no types."""
    return Anonymiser(_public_entries(cache), stem=False, conventions="raw atis")


def _public_entries(cache: Path) -> list[Entry]:
    return entries(read_lexicon(fetch(LEXICON_FILE, cache), warn=False))


def entries(listed: Iterable[Entry]) -> list[Entry]:
    """Give typed constants to those of the public lexicon's names that the corpus replaces by markers."""
    typed = [
        Entry(phrase, f"{entry.constant}:{entry.type}", entry.type)
        for entry in listed
        if entry.type in _PRIORITY
        for phrase in _phrases(entry)
    ]
    return sorted(typed, key=lambda entry: _PRIORITY.index(entry.type))


def _phrases(entry: Entry) -> Iterator[str]:
    """Yield the phrases that a marker replaces for this entry.

    The corpus keeps the words around a name, as in "fare code fb0" and "the citi of ci0".
    """
    words = phrase_key(entry.phrase)
    if entry.type in ("al", "ap", "fb", "rc", "ac", "mn") and entry.constant.isalnum():
        yield entry.constant
    if entry.type in ("ci", "al", "ap", "yr"):
        name = words[1:] if words[0] == "the" else words
        if name[0] not in ("code", "city") and (entry.type, name[-1]) != ("ci", "airport"):
            yield " ".join(name)
    elif entry.type == "ti":
        if len(words) == 1 and words[0].startswith(("lunch", "dinner")):  # rules read the other times
            yield entry.phrase
    elif len(words) == 1 and entry.type != "mn":
        yield entry.phrase


def _words(question: str) -> list[str]:
    """Split a question into words, and drop "the" before a number, as the corpus does in "show me first flight"."""
    words = corpus_words(question)
    following = [*words[1:], ""]
    return [word for word, after in zip(words, following, strict=False) if word != "the" or after not in NUMBER_WORDS]


def _mentions(words: Sequence[str], lexicon: Lexicon) -> list[Mention]:
    """Find the entities that a question mentions, in reading order. A state that follows a city is none."""
    plausible = [mention for mention in lexicon.mentions(words) if _plausible(mention, words)]
    named = without_overlaps([*_restrictions(words), *plausible])
    found = without_overlaps([*quantities(words, named), *named])
    starts = {mention.start for mention in found}
    city_ends = {mention.end for mention in found if mention.type == "ci"}
    return [
        _as_marked(mention, words, lexicon, starts)
        for mention in found
        if not (mention.type == "st" and mention.start in city_ends)
    ]


def _untyped_mentions(words: Sequence[str], lexicon: Lexicon) -> list[Mention]:
    return [mention._replace(constant=mention.constant.rpartition(":")[0]) for mention in _mentions(words, lexicon)]


def _plausible(mention: Mention, words: Sequence[str]) -> bool:
    """Tell a name or a code from an everyday word that is spelt alike, such as "may" or "us"."""
    if mention.end - mention.start > 1:
        return True
    word = words[mention.start]
    before, after = word_at(words, mention.start - 1), word_at(words, mention.end)
    if word == "may":
        return after not in ("i", "we", "be", "have") and before not in ("i", "we", "you", "that")
    if word in ("as", "us") and mention.type == "al":
        named = before in ("airline", "code", "abbreviation") or after in ("", "mean", "stand", "flight")
        return before not in ("show", "tell", "give", "get") and (named or after.isdigit())
    if mention.type == "ti":
        return before in BEFORE_A_TIME
    return mention.type != "fb" or "meal" not in words


def _restrictions(words: Sequence[str]) -> Iterator[Mention]:
    for place, word in enumerate(words):
        if found := re.fullmatch(r"ap/?(\d\d)", word):
            yield Mention(place, place + 1, f"ap_{found[1]}:rc", "rc")


def _as_marked(mention: Mention, words: Sequence[str], lexicon: Lexicon, starts: set[int]) -> Mention:
    """Adjust a mention to the words that the corpus's marker stands for, which are not always the name's."""
    start, end = mention.start, mention.end
    if mention.type == "al":
        if words[end - 1] == "international":
            return mention._replace(end=end - 1)
        flights = end - start == 1 and end not in starts and word_at(words, end) in ("flight", "flights")
        # A short name, but no code, takes "flights" with it.
        return mention._replace(end=end + 1) if flights and len(words[start]) > 3 else mention
    if mention.type == "ci" and words[end - 1] != "dc":
        # A city's state stays as words.
        for cut in range(start + mention.constant.count("_") + 1, end):
            same_city = any(entry.constant == mention.constant for entry in lexicon.meanings(words[start:cut]))
            twin_city = end - cut > 1 and lexicon.meanings(words[cut:end])
            if same_city and not twin_city:
                return mention._replace(end=cut)
    return mention


CONVENTIONS = Conventions(
    _words,
    _mentions,
    rule_types=frozenset({"ti", "dn", "yr", "fn", "do", "rc"}),
    longest_first=frozenset({"ci", "ap", "dn", "ti", "fn"}),
    stems=_STEMS,
)
RAW_CONVENTIONS = replace(CONVENTIONS, mentions=_untyped_mentions, longest_first=frozenset())
