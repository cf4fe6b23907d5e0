"""Cleans the text of questions, and splits it into words."""

import re
import unicodedata

_UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_PUNCTUATION = r"""?!,;:."'()\[\]{}¿¡“”«»。、،؟।"""
_LETTERS = rf"[^\s{_PUNCTUATION}{_UNSPACED_SCRIPTS}]+"
_WORD = re.compile(
    rf"""
      [{_UNSPACED_SCRIPTS}]
    | {_LETTERS}(?:[.:']{_LETTERS})*  # 3.5, 9:30, o'hare
    | \S
    """,
    re.VERBOSE,
)

# Thai, Lao, Myanmar, Khmer, kana and Han
_ALL_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Listed, since `\w` lacks the vowel signs and joiners that many scripts write within a word.
_MARKS = (
    r"!-/:-@\[-^`{-~\xa1-\xbf\u060c\u061b\u061f\u06d4\u0964\u0965\u2010-\u205e\u20a0-\u20cf\u3001-\u303f"
    r"\uff01-\uff0f\uff1a-\uff20"
)
_SPACED_WORD = re.compile(rf"[^\s{_MARKS}{_ALL_UNSPACED}]+")
_PIECE = re.compile(rf"\d+\.\d+(?!\w)|{_SPACED_WORD.pattern}|\S")
_INVISIBLE = re.compile(r"[\0\ufeff\u200b]|\x1b\[[\d;]*m")  # the last: a terminal's colour codes
CONTEXT_MARK = "\u2016"


def question_words(question: str) -> list[str]:
    """Split a question into words and punctuation marks, in the letter case that they were typed in."""
    return [word[0] for word in placed_words(unicodedata.normalize("NFC", question))]


def plain_words(question: str) -> list[str]:
    """Split a question into case-folded words, without punctuation."""
    return [word.casefold() for word in question_words(question) if any(map(str.isalnum, word))]


def placed_words(question: str) -> list[re.Match[str]]:
    """Split a question into words and punctuation marks, each with its place in the text."""
    return list(_WORD.finditer(question.replace("\u2019", "'")))


def pieces(text: str) -> list[re.Match[str]]:
    """Split a text more finely than into words, changing nothing. Any value in a question is a run of these pieces."""
    return list(_PIECE.finditer(text))


def is_spaced_word(piece: str) -> bool:
    """Tell whether a space would usually separate this piece from the next word."""
    return _SPACED_WORD.match(piece) is not None


def without_artefacts(text: str) -> str:
    """Compose accents, and remove the invisible characters that pasting and saving leave behind."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def clean_text(text: str) -> str:
    """Put a text on one line, singly spaced and without artefacts."""
    return " ".join(without_artefacts(text).split())


def with_context(question: str, context: str | None) -> str:
    """Join a question and its context into one text, which is all that a family reads."""
    return question if context is None else f"{question} {CONTEXT_MARK} {context}".rstrip()


def without_context(text: str) -> str:
    """Return the question alone, from a text that `with_context` made."""
    return text.partition(f" {CONTEXT_MARK}")[0]
