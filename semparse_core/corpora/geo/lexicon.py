"""Finds GeoQuery's entities in a question, as Dong and Lapata (2016) marked them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from semparse_core.corpora.catalogue import RemoteFile
from semparse_core.corpora.download import fetch
from semparse_core.corpora.paper_data import UNIMER, corpus_words
from semparse_core.transforms.anonymisation.anonymiser import Anonymiser
from semparse_core.transforms.anonymisation.conventions import Conventions
from semparse_core.transforms.anonymisation.lexicon import Entry, Lexicon, Mention, without_overlaps
from semparse_core.transforms.anonymisation.lexicon_files import read_lexicon

LEXICON_FILE = RemoteFile(
    f"{UNIMER}/data/geo/geo_entities.json", "fe0f78e34f7ae9de4816607053d1a21e3491a7b6713fc6fd0820c0414a8c0955"
)
# The corpus rewords its rarer words, so a model trained on it has never seen them.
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

# Of a bare name's readings, the earlier type wins. A state's code only ever completes a city's name.
_STATE_CODE = "state_code"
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
    path = fetch(LEXICON_FILE, cache)
    abbreviations = [item.get("abbreviation", "") for item in json.loads(path.read_text(encoding="utf-8"))]
    listed = list(zip(read_lexicon(path, warn=False), abbreviations, strict=True))
    return Anonymiser(entries(listed), stem=True, conventions="geo")


def raw_anonymiser(cache: Path) -> Anonymiser:
    """Build the anonymiser for the raw corpora, in which a name stands for itself, whatever kind of thing it names."""
    listed = read_lexicon(fetch(LEXICON_FILE, cache), warn=False)
    untyped = [
        Entry(entry.phrase, entry.phrase, kind)
        for kind in _RAW_TYPES
        for entry in listed
        if entry.type == kind and entry.phrase not in _COMMON_NOUNS
    ]
    return Anonymiser(untyped, stem=False)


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
        if words[state.start] not in ("in", "or", "me"):  # codes that are likelier as words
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
    # "does X flow", but not "which rivers in X flow"
    flows = after[0] in _FLOWING_VERBS and before[-1] not in ("in", "of")
    if flows or before[-1] in ("the", "river"):
        for entry in lexicon.meanings(words[start:end]):
            if entry.type == "r":
                return Mention(start, end, entry.constant, entry.type)
    return mention


def _symbol(words: Iterable[str]) -> str:
    return "_".join(words).replace(".", "")


CONVENTIONS = Conventions(
    corpus_words, _mentions, rule_types=frozenset({"n"}), longest_first=frozenset({"s"}), stems=_STEMS
)
