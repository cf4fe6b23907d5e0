"""A literal's text as tokens and back, with nothing lost.

The text is cut as questions are. Where a run of its pieces is a span of the question, the spacing is the span's own;
any other unusual spacing gets a token.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from urllib.parse import quote, unquote

from semparse_core.data.words import is_spaced_word, pieces

MARK = "\u00a7"  # starts each token that the notation adds
_ESCAPE, _GAP = f"{MARK}=", f"{MARK}gap"
_PARTS_OF_A_WORD = re.compile(r"\d+|[^\d_]+|_")


@lru_cache(maxsize=65_536)
def escaped(token: str) -> str:
    """Escape a token that holds white space or starts with MARK, as no token of a model may."""
    return _ESCAPE + quote(token) if token.startswith(MARK) or token.split() != [token] else token


def unescaped(token: str) -> str:
    return unquote(token.removeprefix(_ESCAPE)) if token.startswith(_ESCAPE) else token


@lru_cache(maxsize=65_536)
def piece_token(piece: str) -> str:
    """Return the token for a piece of text, escaped so that it cannot pass for a tree's bracket or a variable."""
    return _ESCAPE + quote(piece) if piece in ("(", ")", "$") else escaped(piece)


class QuestionSpans:
    """Converts literals to tokens and back, by the pieces and spacing of one question."""

    def __init__(self, question: str) -> None:
        self._question = question
        self._pieces = pieces(question)
        self._folded = [piece[0].casefold() for piece in self._pieces]

    def find(self, text: str) -> tuple[int, int] | None:
        """Return the start and end of this text in the question, in any letter case and spacing."""
        wanted = [piece[0].casefold() for piece in pieces(text)]
        start, length = self._longest_span(wanted)
        if not wanted or length < len(wanted):
            return None
        return self._pieces[start].start(), self._pieces[start + length - 1].end()

    def tokens(self, text: str) -> list[str]:
        """Split a literal's text into tokens, with one for each gap that is not the usual one."""
        parts, gaps, end = [], [], 0
        for piece in pieces(text):
            cut = self._cut_at_values(piece[0])
            parts += cut
            gaps += [text[end : piece.start()], *[""] * (len(cut) - 1)]
            end = piece.end()
        tokens = []
        for gap, usual, part in zip([*gaps, text[end:]], self._usual_gaps(parts), [*parts, None], strict=True):
            if gap != usual:
                tokens.append(_GAP + quote(gap))
            if part is not None:
                tokens.append(piece_token(part))
        return tokens

    def text(self, tokens: Sequence[str]) -> str:
        """Join tokens into a literal's text. This is the inverse of `tokens`."""
        parts: list[str] = []
        written_gaps = {}
        for token in tokens:
            if token.startswith(_GAP):
                written_gaps[len(parts)] = unquote(token.removeprefix(_GAP))
            elif token.startswith(_ESCAPE) or not token.startswith(MARK):
                parts.append(unescaped(token))
        gaps = (written_gaps.get(place, usual) for place, usual in enumerate(self._usual_gaps(parts)))
        return "".join(gap + part for gap, part in zip(gaps, [*parts, ""], strict=True))

    def _cut_at_values(self, piece: str) -> list[str]:
        """Cut a piece such as `room_12` into parts if the question has `12`, so that the value can be copied."""
        parts = _PARTS_OF_A_WORD.findall(piece)
        holds_a_value = piece.casefold() not in self._folded and any(part.casefold() in self._folded for part in parts)
        return parts if holds_a_value else [piece]

    def _usual_gaps(self, parts: Sequence[str]) -> list[str]:
        """Return the spacing that needs no token: before each part, and after the last."""
        folded = [part.casefold() for part in parts]
        gaps: list[str] = []
        while (done := len(gaps)) < len(parts):
            is_between_words = done > 0 and is_spaced_word(parts[done - 1]) and is_spaced_word(parts[done])
            gaps.append(" " if is_between_words else "")
            start, length = self._longest_span(folded[done:])
            for place in range(start + 1, start + length):
                gaps.append(self._question[self._pieces[place - 1].end() : self._pieces[place].start()])
        return [*gaps, ""]

    def _longest_span(self, wanted: Sequence[str]) -> tuple[int, int]:
        """Return the start and length of the question's longest span that `wanted` begins with."""
        best = (0, 0)
        starts = [place for place, piece in enumerate(self._folded) if wanted and piece == wanted[0]]
        for start in starts:
            length = 1
            while length < len(wanted) and self._folded[start + length : start + length + 1] == [wanted[length]]:
                length += 1
            if length > best[1]:
                best = (start, length)
        return best
