"""Writes tokens back as the training forms were written: `f(a,b)` for one user, `( f a b )` for another."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from semparse_core.logic.languages import Language

Gap = tuple[str, str]  # what stands on either side

_REMEMBERED = 10_000


@dataclass(frozen=True)
class Spelling:
    """Where the training forms put a space between two tokens, by majority in the most specific context seen."""

    spaced: dict[str, bool]  # by context

    @classmethod
    def learn(cls, forms: Iterable[str], language: Language) -> "Spelling":
        gaps: Counter[Gap] = Counter()
        for form, count in Counter(forms).items():
            pairs = list(language.spaced_tokens(form))
            for (spaced, _), gap in zip(pairs[1:], _gaps([token for _, token in pairs]), strict=True):
                gaps[gap] += count if spaced else -count
        votes: Counter[str] = Counter()
        for gap, vote in gaps.items():
            for context in _contexts(*gap):
                votes[context] += vote
        # Spaces are the default, so forms that have them everywhere need no table.
        glued = any(vote < 0 for vote in votes.values())
        return cls({context: vote >= 0 for context, vote in votes.items()} if glued else {})

    def write(self, tokens: Sequence[str], language: Language) -> str:
        """Join tokens into a form. Where the learned spacing would fuse two tokens, use the language's own."""
        if not self.spaced and not language.is_space_sensitive:
            return " ".join(tokens)
        pieces = list(tokens[:1])
        is_spaced = self._is_spaced
        pieces += (
            " " + token if is_spaced(gap) else token for token, gap in zip(tokens[1:], _gaps(tokens), strict=True)
        )
        text = "".join(pieces)
        return text if language.has_tokens(text, tokens) else language.write(tokens)

    @cached_property
    def _is_spaced(self) -> Callable[[Gap], bool]:
        spaced = self.spaced

        @lru_cache(_REMEMBERED)
        def is_spaced(gap: Gap) -> bool:
            return next((spaced[context] for context in _contexts(*gap) if context in spaced), True)

        return is_spaced


def _gaps(tokens: Sequence[str]) -> Iterator[Gap]:
    """Yield each pair of neighbouring tokens, with quotes and literals reduced to what decides their spacing."""
    marked = []
    quote = None
    for token in tokens:
        if token in ('"', "'") and quote in (None, token):
            # An opening and a closing quote are spaced in opposite ways.
            marked.append(token + ("<" if quote is None else ">"))
            quote = token if quote is None else None
        elif len(token) > 1 and token[0] == token[-1] in "'\"":
            marked.append("(literal)")
        else:
            marked.append(token)
    return pairwise(marked)


def _contexts(left: str, right: str) -> tuple[str, ...]:
    """Describe a gap in several ways, from the most specific to the least."""
    return (
        f"{left} {right}",
        f"{left} {_kind(right)}",
        f"{_kind(left)} {right}",
        f"{_kind(left)} {_kind(right)}",
        # Punctuation tends to be spaced in one way whatever stands beside it.
        *([f"(any) {right}"] if _kind(right) == right else []),
        *([f"{left} (any)"] if _kind(left) == left else []),
    )


def _kind(token: str) -> str:
    return "(word)" if any(character.isalnum() for character in token) else token
