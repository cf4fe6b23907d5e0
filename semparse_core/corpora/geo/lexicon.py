"""Finds GeoQuery's entities in a question, as Dong and Lapata (2016) marked them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from semparse_core.corpora.catalogue import RemoteFile
from semparse_core.corpora.download import fetch
from semparse_core.corpora.paper_data import UNIMER, corpus_words
from semparse_core.data.words import question_words
from semparse_core.transforms.anonymisation.anonymiser import Anonymiser
from semparse_core.transforms.anonymisation.conventions import Conventions
from semparse_core.transforms.anonymisation.lexicon import Entry, Lexicon, Mention, without_overlaps
from semparse_core.transforms.anonymisation.lexicon_files import read_lexicon

LEXICON_FILE = RemoteFile(
    f"{UNIMER}/data/geo/geo_entities.json", "fe0f78e34f7ae9de4816607053d1a21e3491a7b6713fc6fd0820c0414a8c0955"
)
# The corpus rewords its rarer words, so a model trained on it has never seen them. Each is replaced once, by the
# corpus's own stem. It writes a comparative as `-er`.
_STEMS = {
    "adjacent": "neighbor",
    "adjoin": "border",
    "higher": "-er",
    "inhabitants": "peopl",
    "large": "big",
    "longer": "-er",
    "neighbor": "border",
    "peak": "mountain",
    "sparsest": "smallest",
    "spot": "point",
    "stay": "live",
    "tallest": "highest",
    "whats": "what is",
}

# The corpus's types are country, state, city, river and mountain, and `n` for a name as such.
# Of a bare name's readings, the earlier type wins. A state's code only ever completes a city's name.
_STATE_CODE = "state_code"
_CODE_MARKER = "code"  # the same in FunQL, where a marker must be one word
_CODES_LIKE_WORDS = ("in", "or", "me")
_PRIORITY = ["co", "s", "c", "r", "m", _STATE_CODE]
# The pinned lexicon lists a few cities after each state. After the last state come all the others, grouped
# by state but unlabelled: these are the groups' sizes.
_LAST_CITIES = "wy4 al1 az2 ca63 co4 ct7 fl11 ga1 il10 in5 ia2 la4 ma12 mi20 mo1 nj10 ny9 nc3 oh10 pa9 tx24 va6 wi3"
# Several cities share these names, and the training questions mean the capital.
_CAPITALS = {"albany": "ny", "columbus": "oh"}
_RAW_TYPES = ["country", "state", "city", "river", "mountain", "lake"]
_COMMON_NOUNS = {"high point", "country"}
_FLOWING_VERBS = {"flow", "flows", "run", "runs", "traverse", "traverses", "cross", "crosses"}


def anonymiser(cache: Path) -> Anonymiser:
    """Build the anonymiser that turns a raw question into one like those of `geo`."""
    return Anonymiser(entries(_public_lexicon(cache)), stem=True, conventions="geo")


def raw_anonymiser(cache: Path) -> Anonymiser:
    """Build the anonymiser for the raw corpora, in which a name stands for itself, whatever kind of thing it names."""
    return Anonymiser(_untyped_entries(_public_lexicon(cache)), stem=False)


def funql_anonymiser(cache: Path) -> Anonymiser:
    """Build the anonymiser for FunQL, whose forms abbreviate the country, and a state that follows a city's name."""
    listed = _public_lexicon(cache)
    countries = {entry.phrase: abbreviation for entry, abbreviation in listed if entry.type == "country"}
    names = [entry._replace(constant=countries.get(entry.phrase, entry.constant)) for entry in _untyped_entries(listed)]
    peaks = [Entry(entry.phrase, entry.phrase, "place") for entry, _ in listed if entry.type == "highest_point"]
    states = [(entry.phrase, code) for entry, code in listed if entry.type == "state"]
    codes = [Entry(phrase, code, _CODE_MARKER) for name, code in states for phrase in (name, code)]
    return Anonymiser([*names, *peaks, *codes], stem=False, conventions="geo funql")


def _public_lexicon(cache: Path) -> list[tuple[Entry, str]]:
    """Return the entries of the public lexicon, each with its abbreviation or an empty string."""
    path = fetch(LEXICON_FILE, cache)
    abbreviations = [item.get("abbreviation", "") for item in json.loads(path.read_text(encoding="utf-8"))]
    return list(zip(read_lexicon(path, warn=False), abbreviations, strict=True))


def _untyped_entries(listed: Sequence[tuple[Entry, str]]) -> list[Entry]:
    return [
        Entry(entry.phrase, entry.phrase, kind)
        for kind in _RAW_TYPES
        for entry, _ in listed
        if entry.type == kind and entry.phrase not in _COMMON_NOUNS
    ]


def entries(listed: Sequence[tuple[Entry, str]]) -> list[Entry]:
    """Give typed constants to the public lexicon's names. Each comes with its abbreviation, or an empty string."""
    return sorted(_entries(listed), key=lambda entry: _PRIORITY.index(entry.type))


def _entries(listed: Sequence[tuple[Entry, str]]) -> Iterator[Entry]:
    last_cities = (group[:2] for group in _LAST_CITIES.split() for _ in range(int(group[2:])))
    last_state = [abbreviation for entry, abbreviation in listed if entry.type == "state"][-1]
    state = country = ""
    for (name, _, kind), abbreviation in listed:
        symbol = _symbol(name.split())
        if kind == "state":
            state = abbreviation
            yield Entry(name, f"{symbol}:s", "s")
            yield from (Entry(phrase, state, _STATE_CODE) for phrase in (name, state))
        elif kind == "city":
            code = next(last_cities) if state == last_state else state
            constant = f"{symbol}_{_CAPITALS.get(name, code)}:c"
            phrases = (name.replace("-", " "), f"{name} city", f"the city of {name}")
            yield from (Entry(phrase, constant, "c") for phrase in phrases)
        elif kind == "river":
            yield from (Entry(phrase, f"{symbol}_river:r", "r") for phrase in (name, f"{name} river"))
        elif kind == "mountain":
            yield from (Entry(f"{title} {name}", f"mount_{symbol}:m", "m") for title in ("mount", "mt"))
        elif kind == "highest_point":
            yield Entry(name, f"{symbol}:m", "m")
        elif kind == "country":
            country = country or symbol
            yield from (Entry(phrase, f"{country}:co", "co") for phrase in (name, f"continental {name}"))


def _mentions(words: Sequence[str], lexicon: Lexicon) -> list[Mention]:
    """Find the entities that a question mentions, in reading order."""
    found = list(lexicon.mentions(words))
    names = [mention for mention in found if mention.type != _STATE_CODE and _is_name(mention, words)]
    chosen = without_overlaps([*names, *_cities_with_states(found, words)])
    return without_overlaps(_in_context(mention, words, lexicon) for mention in chosen)


def _funql_mentions(words: Sequence[str], lexicon: Lexicon) -> list[Mention]:
    """Find the names in a question. A state straight after a city stands for its code."""
    found = list(lexicon.mentions(words))
    codes = {mention.start: mention for mention in found if mention.type == _CODE_MARKER}
    names = [mention for mention in found if mention.type != _CODE_MARKER and _is_name(mention, words)]
    cities = [
        name for name in names if name.type == "city" and name.end in codes and words[name.end] not in _CODES_LIKE_WORDS
    ]
    rivers = [name for name in names if name.type == "river" and _reads_as_river(name, words)]
    return without_overlaps([*cities, *(codes[city.end] for city in cities), *rivers, *names])


def _is_name(mention: Mention, words: Sequence[str]) -> bool:
    """Tell a name from the everyday words in "the high point of" and "tell us"."""
    after_request = mention.start > 0 and words[mention.start - 1] in ("tell", "give", "show")
    last = words[mention.end - 1]
    return last != "point" and not (last == "us" and after_request)


def _cities_with_states(found: Sequence[Mention], words: Sequence[str]) -> Iterator[Mention]:
    """Join each city to the state that follows it, which tells cities of one name apart."""
    states = {mention.start: mention for mention in found if mention.type == _STATE_CODE}
    for city in found:
        state = states.get(city.end)
        if city.type != "c" or state is None:
            continue
        if words[state.start] not in _CODES_LIKE_WORDS:
            name = city.constant.rpartition("_")[0]
            yield Mention(city.start, state.end, f"{name}_{state.constant}:c", "c")


def _in_context(mention: Mention, words: Sequence[str], lexicon: Lexicon) -> Mention:
    """Decide from the words around a name what it stands for. Many a state's name is also a river's or a city's."""
    start, end = mention.start, mention.end
    before, after = ["", "", "", *words[:start]], [*words[end:], ""]
    name = f"{_symbol(words[start:end])}:n"
    if before[-1] in ("named", "called"):
        return Mention(start - 1, end, name, "n")
    if before[-3:] == ["a", "city", "of"]:
        return Mention(start - 3, end, name, "n")
    if mention.type == "s" and after[0] == "state":
        return mention._replace(end=end + 1)
    if _reads_as_river(mention, words):
        for entry in lexicon.meanings(words[start:end]):
            if entry.type == "r":
                return Mention(start, end, entry.constant, entry.type)
    return mention


def _reads_as_river(mention: Mention, words: Sequence[str]) -> bool:
    before, after = ["", *words][mention.start], [*words, ""][mention.end]
    flows = after in _FLOWING_VERBS and before not in ("in", "of")  # "does X flow", but not "which rivers in X flow"
    return flows or before in ("the", "river")


def _symbol(words: Iterable[str]) -> str:
    return "_".join(words).replace(".", "")


CONVENTIONS = Conventions(
    corpus_words, _mentions, rule_types=frozenset({"n"}), longest_first=frozenset({"s"}), stems=_STEMS
)
FUNQL_CONVENTIONS = Conventions(lambda question: question_words(question.lower()), _funql_mentions)
