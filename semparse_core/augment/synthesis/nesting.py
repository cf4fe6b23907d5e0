"""Puts what one example asks for in the place of another's value: rivers in a state, rivers in the largest state."""

import re
from collections import defaultdict
from random import Random

from semparse_core.augment.synthesis.domain import SQL, Domain, SqlPair
from semparse_core.sql.linking import OR
from semparse_core.sql.markers import kind_of, literals

_OPENING = re.compile(
    r"(?i)(?:(?:what|which|who) (?:is|are)|give me|show me|name|list) (?=the )|(?:what|which) (?=\w+s )"
)


class Nesting:
    """It is of use only where the user's own queries nest."""

    def __init__(self, domain: Domain) -> None:
        self._phrases: dict[str, list[SqlPair]] = defaultdict(list)  # by the kind of what they select
        self.is_shown = any(re.search(r"(?i)\b(IN|=) \( SELECT [\w.]+ FROM", one.form) for one in domain.examples)
        for one in domain.examples:
            opening, field = _OPENING.match(one.question), domain.field_at(one.query, one.selected.stop - 1)
            is_one_column = "," not in one.query.tokens[: one.selected.stop]
            if opening and field and is_one_column and (kind := domain.kind(field)):
                form = one.spliced(range(one.place_of(), len(one.query.tokens)), "")
                self._phrases[kind].append(SqlPair(one.question[opening.end() :], form))

    def __call__(self, pair: SqlPair, domain: Domain, random: Random) -> SqlPair | None:
        question, markers = pair.question.rstrip("?. "), domain.linker.marker_pattern.findall(pair.question)
        if len(markers) != 1 or OR in question or not question.endswith(markers[0]):
            return None
        places = [at for at, text in literals(pair.query) if text == markers[0]]
        phrases = self._phrases.get(kind_of(markers[0]))
        if not phrases or not places or any(pair.query.word(at - 1) != "=" for at in places):
            return None
        phrase, tokens = random.choice(phrases), list(pair.query.tokens)
        is_one_row = re.search(r"(?i)= \( SELECT (MAX|MIN) |LIMIT 1\b", phrase.form)
        for at in reversed(places):
            tokens[at - 1 : at + 1] = ["=" if is_one_row else domain.keywords("IN"), "(", *phrase.query.tokens, ")"]
        return SqlPair(re.sub(rf"(the )?{markers[0]}$", "", question) + phrase.question, SQL.write(tokens))
