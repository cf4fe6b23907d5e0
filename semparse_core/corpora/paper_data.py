"""What the paper's files of GeoQuery and ATIS have in common: their place, format, typos and spelling."""

import re
from collections.abc import Mapping

from semparse_core.corpora.catalogue import Parts, RemoteFile
from semparse_core.data.examples import Example
from semparse_core.data.words import question_words
from semparse_core.transforms.anonymisation.lexicon import is_punctuation

_PAPER_FILES = "akennardi/Semantic-Parsing/81d24382349321a9df981f630f9aacb79ef54809/Data"
# The repository that has both corpora's lexicons and raw questions, and GeoQuery's facts.
UNIMER = "JasperGuo/Unimer/b61e8ed68fdbd934c195fa968445540bfa897f2f"
# The system with the best known accuracy on both anonymised corpora.
BRANCH_ORDER_SYSTEM = "tranX with a learned branch order, one checkpoint (README of DeepLearnXMU/CG-RL)"


def paper_files(folder: str, **hashes: str) -> dict[str, RemoteFile]:
    """Return the files in one of the paper's folders, given the hash of each part."""
    return {part: RemoteFile(f"{_PAPER_FILES}/{folder}/{part}.txt", sha256) for part, sha256 in hashes.items()}


def read_paper_files(contents: Mapping[str, bytes]) -> Parts:
    """Read files that have a question, a tab and a form on each line, and repair the forms' brackets."""
    return {
        part: [Example(question.strip(), repair_brackets(form)) for question, form in _rows(content)]
        for part, content in contents.items()
    }


def rows_with_bad_brackets(content: bytes) -> set[int]:
    return {row for row, (_, form) in enumerate(_rows(content)) if repair_brackets(form).split() != form.split()}


def _rows(content: bytes) -> list[list[str]]:
    return [line.split("\t") for line in content.decode().splitlines()]


def repair_brackets(form: str) -> str:
    """Balance the brackets of a gold form. This is never applied to predictions or to users' data."""
    tokens = form.replace("((", "(").replace("(", " ( ").replace(")", " ) ").split()
    if tokens.count(")") > tokens.count("("):
        tokens.insert(0, "(")
    unclosed = tokens.count("(") - tokens.count(")")
    return " ".join(tokens + [")"] * unclosed)


def corpus_words(question: str) -> list[str]:
    """Split a question into words as these corpora spell them, in lower case and without punctuation.

    `1,000` becomes `1000`, `one-way` becomes two words, and `p.m.` becomes `pm`.
    """
    question = re.sub(r"(?<=\d),(?=\d{3}\b)", "", question)
    question = re.sub(r"(?<=\w)-(?=\w)", " ", question)
    words = question_words(question.lower())
    return [re.sub(r"(?<=[a-z])\.", "", word) for word in words if not is_punctuation(word)]
