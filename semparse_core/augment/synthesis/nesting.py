"""Puts what one example asks for in the place of another's value: rivers in a state, rivers in the largest state."""

import re
from collections import defaultdict
from random import Random

from semparse_core.augment.synthesis.domain import Domain, SqlPair
from semparse_core.sql.linking import OR
from semparse_core.sql.markers import kind_of, literals

_OPENING = re.compile(
    r"(?i)(?:(?:what|which|who) (?:is|are)|give me|show me|name|list) (?=the )|(?:what|which) (?=\w+s )"
)
_NESTS = re.compile(r"(?i)\b(IN|=) \( SELECT [\w.]+ FROM")
_GIVES_ONE_ROW = re.compile(r"(?i)= \( SELECT (MAX|MIN) |LIMIT 1\b")


class Nesting:
    """An edit that nests one example in another. It is of use only where the user's own queries nest."""

    def __init__(self, domain: Domain) -> None:
        self.is_shown = any(_NESTS.search(pair.form) for pair in domain.examples)
        self._phrases: dict[str, list[SqlPair]] = defaultdict(list)  # by the kind of what they select
        for pair in domain.examples:
            opening, field = _OPENING.match(pair.question), domain.field_at(pair.query, pair.selected.stop - 1)
            is_one_column = "," not in pair.query.tokens[: pair.selected.stop]
            if opening and field and is_one_column and (kind := domain.kind(field)):
                without_semicolon = pair.spliced(range(pair.place_of(), len(pair.query.tokens)), "")
                self._phrases[kind].append(pair.changed(pair.question[opening.end() :], without_semicolon))

    def __call__(self, pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
        """Return the pair with a phrase in place of its value, if it has just one, at the end of its question."""
        question, markers = pair.question.rstrip("?. "), domain.linker.marker_pattern.findall(pair.question)
        if len(markers) != 1 or OR in question or not question.endswith(markers[0]):
            return None
        (marker,) = markers
        if any(domain.says_column(question.removesuffix(marker), table, "name", "category") for table in domain.tables):
            return None  # "with the title" needs a title after it, and no phrase
        places = [index for index, text in literals(pair.query, pair.sql.name) if text == marker]
        phrases = self._phrases.get(kind_of(marker))
        if not phrases or not places or any(pair.query.word(index - 1) != "=" for index in places):
            return None
        phrase, tokens = random.choice(phrases), list(pair.query.tokens)
        operator = "=" if _GIVES_ONE_ROW.search(phrase.form) else domain.keywords("IN")
        for index in reversed(places):
            tokens[index - 1 : index + 1] = [operator, "(", *phrase.query.tokens, ")"]
        return pair.changed(re.sub(rf"(the )?{marker}$", "", question) + phrase.question, pair.sql.write(tokens))
