"""Takes the form out of a model's reply, which may also hold thoughts, fences, labels and explanations.

A reply is divided into pieces that are code, and the form is always a whole piece. So a query that is broken gives
no form or an ill-formed one, and never some line of it that happens to run.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import groupby

from semparse_core.logic.languages import Language

THINK, END_OF_THINKING = "<think>", "</think>"

_FENCED = re.compile(r"```+(.*?)(?:```+|\Z)", re.DOTALL)
_FENCE_TAG = re.compile(r"\A[\w+-]*[ \t]*\r?\n|\A(?i:sql|sqlite) ")
# As in `**SQL:**` or `Here's the query:`. A colon inside a literal or a comment ends no label.
_LABEL = re.compile(r"""\s*[\w*#](?:(?!--|\B')[^:()\[\]=<>"`])*:\**(?:\s+|$)""")
_SENTENCE_ENDS = tuple(".!?:\u3002\uff01\uff1f\uff1a")
_HEADING = re.compile(r"\s*(#+ |\*\*|[-*] \D.* |\d+\. |[-=_*]{3,}\s*$|</?\w+>\s*$)")
_QUOTES = "\"'`"
_SQL_OPENINGS = {"select", "with"}
# A piece that starts with one of these goes on from an earlier piece.
_CONTINUATIONS = {
    *("from", "where", "and", "or", "join", "inner", "left", "right", "full", "cross", "on", "group", "having"),
    *("order", "limit", "offset", "union", "intersect", "except", "asc", "desc", "like", "between", ")", "]", ","),
}


class _Kind(Enum):
    CODE = auto()
    PROSE = auto()
    EITHER = auto()  # `Result` may be a heading, or a column


def without_thoughts(reply: str) -> str:
    """Return what follows a model's thinking. A chat template may put the opening tag in the prompt."""
    return reply.rpartition(END_OF_THINKING)[2].partition(THINK)[0].strip()


def opening(form: str, language: Language) -> str:
    """Return a form's first token, in one letter case."""
    return "".join(language.tokens(form)[:1]).casefold()


def form_in(reply: str, language: Language, openings: Collection[str]) -> str:
    """Return the form in a reply, or "" if it has none. `openings` has those of the training forms."""
    return _Reader(language, {*openings, *(_SQL_OPENINGS if language.name == "sql" else ())}).form_in(reply)


@dataclass(frozen=True)
class _Reader:
    language: Language
    openings: Collection[str]

    @property
    def _keywords(self) -> set[str]:
        return {*_CONTINUATIONS, *self.openings}

    def form_in(self, reply: str) -> str:
        """Look in the fenced blocks, then in the lines of the reply, and last in its spans in backticks."""
        reply = without_thoughts(reply)
        fenced = [piece for block in _FENCED.findall(reply) for piece in self._pieces(self._without_tag(block))]
        unfenced = self._pieces(_FENCED.sub("\n---\n", reply))
        spans = [self._tidied(span) for span in re.findall("`([^`]+)`", _FENCED.sub("", reply))]
        for pieces in (fenced, unfenced, spans):
            if any(map(self._opens_a_form, pieces)):
                return self._first_whole(pieces)
        return next(filter(None, [*fenced, *unfenced, self._tidied(reply)]), "")

    def _first_whole(self, pieces: list[str]) -> str:
        """Return the first well-formed piece that is no part of a longer form, or failing that an ill-formed one."""
        whole = [
            piece
            for place, piece in enumerate(pieces)
            if self._opens_a_form(piece)
            and not self._is_continued(piece, pieces[place + 1 : place + 2])
            and not any(self._continues(earlier) and earlier not in piece for earlier in pieces[:place])
            and not any(piece.rstrip(";") in other.rstrip(";")[1:] for other in pieces)
        ]
        return next(filter(self.language.is_well_formed, whole), next(iter(whole), ""))

    def _is_continued(self, piece: str, following: list[str]) -> bool:
        """A clause that is only quoted again, to explain it, continues nothing."""
        return not piece.endswith(";") and any(
            self._continues(later) and later.rstrip(";") not in piece for later in following
        )

    def _pieces(self, text: str) -> list[str]:
        """Return each run of lines between a text's lines of prose, or the whole text if that is the form.

        Only SQL's grammar is strict enough to show that a text has no prose, so other languages try the runs first.
        """
        lines = [part for line in text.splitlines() for part in self._parts(line)]
        whole, shortest = [self._tidied(text)], self._runs(lines, {_Kind.CODE})
        longer = self._runs(lines, {_Kind.CODE, _Kind.EITHER})
        readings = (whole, longer, shortest) if self.language.name == "sql" else (shortest, longer, whole)
        return next((pieces for pieces in readings if pieces and self._is_form(pieces[0])), shortest)

    def _runs(self, lines: list[tuple[_Kind, str]], kinds: set[_Kind]) -> list[str]:
        runs = (run for is_code, run in groupby(lines, key=lambda line: line[0] in kinds) if is_code)
        return [piece for run in runs if (piece := self._tidied("\n".join(line for _, line in run)))]

    def _parts(self, line: str) -> Iterator[tuple[_Kind, str]]:
        """Yield a line with its kind. One such as `Answer: SELECT 1` has two parts."""
        label = _LABEL.match(line)
        if not label or self._starts_as_code(line):
            yield self._kind(line), line
            return
        yield _Kind.PROSE, label[0]
        labelled = line[label.end() :]
        yield self._kind(labelled) if self._opens_a_form(labelled.lstrip(_QUOTES)) else _Kind.PROSE, labelled

    def _kind(self, line: str) -> _Kind:
        """In doubt a line is code, since that can only make a form ill-formed, and never shorter."""
        tokens = self.language.tokens(line)
        if not tokens or self._starts_as_code(line):
            return _Kind.CODE
        if _HEADING.match(line):
            return _Kind.PROSE
        if not line.lstrip()[0].isalpha():
            return _Kind.CODE
        is_keyword, has_operator = tokens[0].casefold() in self._keywords, re.search(r"[=<>]", line)
        if tokens[-1].endswith(_SENTENCE_ENDS):
            return _Kind.CODE if is_keyword and has_operator else _Kind.PROSE
        has_code = has_operator or re.search(r"\w\(|[(,]\s*$", line) or any(map(self._is_keyword_in_capitals, tokens))
        if is_keyword or has_code or not tokens[0].istitle():
            return _Kind.CODE
        return _Kind.PROSE if len(tokens) > 2 and all(map(str.isalpha, tokens[:3])) else _Kind.EITHER

    def _starts_as_code(self, line: str) -> bool:
        """`WHERE` and `where` begin code, but `Where` may begin a sentence."""
        first = "".join(self.language.tokens(line)[:1])
        return first.casefold() in self._keywords and not first.istitle()

    def _is_keyword_in_capitals(self, token: str) -> bool:
        return token.isupper() and token.casefold() in self._keywords

    def _without_tag(self, block: str) -> str:
        """Remove the name of the language that follows an opening fence, unless it is the form's first word."""
        return block if self._opens_a_form(block) else _FENCE_TAG.sub("", block)

    def _tidied(self, text: str) -> str:
        """Put a piece on one line, without quotes around the whole of it."""
        text = text.strip()
        if len(text) > 2 and text[0] == text[-1] in _QUOTES and self._opens_a_form(text[1:-1]):
            text = text[1:-1].strip()
        if self.language.name == "sql":
            text = text.removesuffix(".")
        return self.language.tidied(text).strip()

    def _is_form(self, piece: str) -> bool:
        return self._opens_a_form(piece) and self.language.is_well_formed(piece)

    def _opens_a_form(self, piece: str) -> bool:
        return opening(piece, self.language) in self.openings

    def _continues(self, piece: str) -> bool:
        return opening(piece, self.language) in _CONTINUATIONS and not self._opens_a_form(piece)
