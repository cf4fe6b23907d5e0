"""Questions to markers, and markers back to constants."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import snowballstemmer

from semparse_core.base.errors import InputError
from semparse_core.data.words import placed_words
from semparse_core.transforms.anonymisation.conventions import CONVENTIONS
from semparse_core.transforms.anonymisation.lexicon import Entry, Lexicon, Mention

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Anonymised:
    question: str  # as the model sees it
    entities: dict[str, str]  # marker -> constant


class Anonymiser:
    def __init__(self, entries: Iterable[Entry], *, stem: bool, conventions: str = "plain") -> None:
        self._lexicon = Lexicon(entries)
        self._stem = stem
        self._conventions_name = conventions
        self._conventions = CONVENTIONS[conventions]
        types = {entry.type for entry in self._lexicon.entries} | self._conventions.rule_types
        # One digit is enough to tell anonymised text, and more would take codes such as ap57 for markers.
        self._marker = re.compile(rf"(?<![\w$])(?:{'|'.join(map(re.escape, sorted(types)))})\d(?!\w)")

    @property
    def entries(self) -> list[Entry]:
        return self._lexicon.entries

    def anonymise(self, question: str) -> Anonymised:
        words = self._conventions.words(question)
        mentions = self._conventions.mentions(words, self._lexicon)
        markers = self._number(mentions, taken=set(words))
        entities = {marker: constant for (_, constant), marker in markers.items()}
        if self._conventions.keeps_text:
            question = unicodedata.normalize("NFC", question)
            places = placed_words(question)
            for mention in reversed(mentions):
                before, after = question[: places[mention.start].start()], question[places[mention.end - 1].end() :]
                question = f"{before.rstrip()} {markers[mention.type, mention.constant]} {after.lstrip()}".strip()
            return Anonymised(question, entities)
        seen = self._stemmed(words)
        for mention in reversed(mentions):
            seen[mention.start : mention.end] = [markers[mention.type, mention.constant]]
        return Anonymised(" ".join(seen), entities)

    def are_anonymised(self, examples: Sequence[tuple[str, str]]) -> bool:
        """Whether more of them hold a marker than a name. One word such as `gate1` decides nothing."""
        marked = sum(
            not set(self._marker.findall(question)).isdisjoint(self._marker.findall(form))
            for question, form in examples
        )
        return marked > 0 and marked > sum(bool(self.anonymise(question).entities) for question, _ in examples)

    def has_markers(self, text: str) -> bool:
        return self._marker.search(text) is not None

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "conventions": self._conventions_name,
            "stem": self._stem,
            "entries": [list(entry) for entry in self._lexicon.entries],
        }

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Anonymiser":
        if saved.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"The saved anonymiser has format version {saved.get('format_version')}, and this release "
                f"reads version {FORMAT_VERSION}. Load it with the release that saved it."
            )
        try:
            entries = [Entry(*entry) for entry in saved["entries"]]
            return cls(entries, stem=saved["stem"], conventions=saved["conventions"])
        except (KeyError, TypeError) as error:
            raise InputError(f"The saved anonymiser is damaged ({error!r}). Copy it again.") from None

    def _number(self, mentions: Sequence[Mention], taken: set[str]) -> dict[tuple[str, str], str]:
        """One marker for each type and constant, however often it is mentioned."""
        by_length = self._conventions.longest_first
        markers: dict[tuple[str, str], str] = {}
        for mention in sorted(mentions, key=lambda at: at.start - at.end if at.type in by_length else 0):
            if (mention.type, mention.constant) not in markers:
                numbered = (f"{mention.type}{number}" for number in itertools.count())
                marker = next(marker for marker in numbered if marker not in taken)
                markers[mention.type, mention.constant] = marker
                taken.add(marker)
        return markers

    def _stemmed(self, words: Sequence[str]) -> list[str]:
        if not self._stem:
            return list(words)
        # A stemmer holds state, so threads that serve one model must not share it.
        stemmer = snowballstemmer.stemmer("english")
        return [self._conventions.stems.get(word) or stemmer.stemWord(word) for word in words]
