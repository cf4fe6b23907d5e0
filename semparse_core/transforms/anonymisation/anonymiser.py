"""Replaces the entities that a question mentions with markers, as in "rivers in s0" for "rivers in Texas"."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import snowballstemmer

from semparse_core.base.candidate import Reading
from semparse_core.base.errors import InputError
from semparse_core.data.words import placed_words
from semparse_core.logic.languages import LAMBDA
from semparse_core.transforms.anonymisation.conventions import conventions_named
from semparse_core.transforms.anonymisation.lexicon import Entry, Lexicon, Mention
from semparse_core.transforms.anonymisation.lexicon_files import read_lexicon

FORMAT_VERSION = 1

_Markers = dict[tuple[str, str], str]  # by type and constant


@dataclass(frozen=True)
class Anonymised:
    question: str  # as the model sees it
    entities: dict[str, str]  # marker -> constant
    readings: tuple[Reading, ...] = field(default=(), compare=False)


class Anonymiser:
    """A lexicon, with the conventions by which it is applied to questions."""

    def __init__(self, entries: Iterable[Entry], *, stem: bool, conventions: str = "plain") -> None:
        self._lexicon = Lexicon(entries)
        self._stem = stem
        self._conventions_name = conventions
        self._conventions = conventions_named(conventions)
        types = {entry.type for entry in self._lexicon.entries} | self._conventions.rule_types
        # One digit is enough to tell anonymised text, and more would take codes such as ap57 for markers.
        self._marker = re.compile(rf"(?<![\w$])(?:{'|'.join(map(re.escape, sorted(types)))})\d(?!\w)")

    @property
    def entries(self) -> list[Entry]:
        return self._lexicon.entries

    def anonymise(self, question: str) -> Anonymised:
        words = self._conventions.words(question)
        mentions = self._conventions.mentions(words, self._lexicon)
        markers = self._markers_for(mentions, taken=set(words))
        entities = {marker: constant for (_, constant), marker in markers.items()}
        readings = tuple(
            Reading(" ".join(words[mention.start : mention.end]), mention.constant, mention.type)
            for mention in mentions
        )
        if self._conventions.keeps_text:
            return Anonymised(_marked_in_place(question, mentions, markers), entities, readings)
        words = self._stemmed(words)
        for mention in reversed(mentions):
            words[mention.start : mention.end] = [markers[mention.type, mention.constant]]
        return Anonymised(" ".join(words), entities, readings)

    def are_anonymised(self, examples: Sequence[tuple[str, str]]) -> bool:
        """Return whether more examples have a marker in both question and form than mention a name.

        So a single word such as `gate1` decides nothing.
        """
        marked = sum(
            not set(self._marker.findall(question)).isdisjoint(self._marker.findall(form))
            for question, form in examples
        )
        if not marked:
            return False
        return marked > sum(bool(self.anonymise(question).entities) for question, _ in examples)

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

    def _markers_for(self, mentions: Sequence[Mention], taken: set[str]) -> _Markers:
        """Give each type and constant one marker, however often it is mentioned. No marker is in `taken`."""

        def priority(mention: Mention) -> int:
            return mention.start - mention.end if mention.type in self._conventions.longest_first else 0

        markers: _Markers = {}
        for mention in sorted(mentions, key=priority):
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


def lexicon_anonymiser(path: Path, *, stem: bool, language: str = LAMBDA) -> Anonymiser:
    """Read a user's lexicon. Outside lambda calculus, a question keeps its spelling unless `stem` is set."""
    return Anonymiser(read_lexicon(path), stem=stem, conventions="plain" if stem or language == LAMBDA else "typed")


def _marked_in_place(question: str, mentions: Sequence[Mention], markers: _Markers) -> str:
    """Put in the markers, and leave the rest of the question as it was typed."""
    question = unicodedata.normalize("NFC", question)
    places = placed_words(question)
    for mention in reversed(mentions):
        before = question[: places[mention.start].start()]
        after = question[places[mention.end - 1].end() :]
        question = f"{before.rstrip()} {markers[mention.type, mention.constant]} {after.lstrip()}".strip()
    return question
