"""ATIS's entities, as Dong and Lapata (2016) marked them."""

import re
from collections.abc import Iterable, Iterator, Sequence

from semparse_core.corpora.atis.quantities import BEFORE_A_TIME, NUMBER_WORDS, quantities
from semparse_core.transforms.anonymisation.lexicon import Entry, Lexicon, Mention, phrase_key, without_overlaps

RULE_TYPES = frozenset({"ti", "dn", "yr", "fn", "do", "rc"})
# Snowball's English stemmer has changed its mind about these since the corpus was made.
STEMS = {"evening": "even", "evenings": "even", "international": "intern"}

# Of a phrase's readings, the earlier type wins. Meals, classes and parts of the day stay words.
_PRIORITY = ["ci", "al", "ap", "da", "mn", "st", "fb", "rc", "ac", "yr", "ti"]


def entries(listed: Iterable[Entry]) -> list[Entry]:
    typed = [
        Entry(phrase, f"{entry.constant}:{entry.type}", entry.type)
        for entry in listed
        if entry.type in _PRIORITY
        for phrase in _phrases(entry)
    ]
    return sorted(typed, key=lambda entry: _PRIORITY.index(entry.type))


def _phrases(entry: Entry) -> Iterator[str]:
    """The corpus keeps the words around a name: "fare code fb0", "the citi of ci0"."""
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


def without_articles(words: Sequence[str]) -> list[str]:
    """The corpus has "show me first flight" and "mn0 dn0" where a "the" stood before the number."""
    following = [*words[1:], ""]
    return [word for word, after in zip(words, following, strict=False) if word != "the" or after not in NUMBER_WORDS]


def mentions(words: Sequence[str], lexicon: Lexicon) -> list[Mention]:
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


def _plausible(mention: Mention, words: Sequence[str]) -> bool:
    """Some names and codes are also everyday words."""
    if mention.end - mention.start > 1:
        return True
    word = words[mention.start]
    before, after = ["", *words][mention.start], [*words, ""][mention.end]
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
    """The words that the corpus's marker stands for, which are not always the name's."""
    start, end = mention.start, mention.end
    if mention.type == "al":
        if words[end - 1] == "international":
            return mention._replace(end=end - 1)
        flights = end - start == 1 and end not in starts and [*words, ""][end] in ("flight", "flights")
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
