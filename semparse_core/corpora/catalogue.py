"""The record that describes a corpus, and the registry of corpora.

This module imports nothing heavy. A built-in corpus's own module is imported when its record is first asked for.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from semparse_core.base.registry import Registry
from semparse_core.data.examples import Dataset, Example, Split

if TYPE_CHECKING:
    from semparse_core.transforms.anonymisation import Anonymiser

Parts = Mapping[str, list[Example]]  # by name: `train`, `dev`, and either `test` or several `test.NAME`


@dataclass(frozen=True)
class RemoteFile:
    """A file on GitHub, or in the mirror that ORCH_DATA_MIRROR names, pinned by its hash."""

    path: str  # OWNER/REPO/COMMIT/PATH
    sha256: str


@dataclass(frozen=True)
class Published:
    """A test accuracy that somebody has published, as a fraction, and where it comes from."""

    accuracy: float
    source: str


@dataclass(frozen=True, kw_only=True)
class Corpus:
    """A data set that a study can name. In the functions below, a `Path` is the folder that caches downloads."""

    name: str
    description: str
    # Makes the examples from the contents of `files`, which it gets under the same keys.
    read: Callable[[Mapping[str, bytes]], Parts]
    files: Mapping[str, RemoteFile] = field(default_factory=dict)
    language: str = "lambda"
    # How the test part differs from the training part. A dev part is held out by the same rule.
    split: Split = "question"
    # Corpora with the same source are other splits or spellings of the same questions.
    source: str | None = None
    # Whether a program wrote the questions only to try things out. Reports say so beside each figure.
    synthetic: bool = False
    # The names of the transforms that every run on this corpus uses, beside those of its language.
    transforms: tuple[str, ...] = ()

    # Whether the files have markers in place of entities.
    anonymised: bool = False
    # Builds what replaces a question's entities by markers. A raw corpus uses it only under `training.anonymise`.
    lexicon: Callable[[Path], "Anonymiser"] | None = None
    # The file that forms run on.
    database: RemoteFile | None = None
    # Adds to each example of an anonymised corpus what its markers stand for, which the database needs to know.
    add_entities: Callable[[Dataset, Path], Dataset] | None = None
    # Finds the rows whose gold form `read` corrects, from the content of the file `test`.
    repaired_rows: Callable[[bytes], set[int]] | None = None

    best_known: Published | None = None
    # Test accuracy in percent, by `ModelConfig.system`, in the paper that `published.py` describes.
    paper_accuracies: Mapping[str, float] = field(default_factory=dict)
    # The settings behind those figures, by system and dotted key, where they are not the family's published ones.
    paper_settings: Mapping[str, Mapping[str, float]] = field(default_factory=dict)


CORPORA: Registry[Corpus] = Registry(
    "corpus",
    {
        "geo": "semparse_core.corpora.geo.corpus",
        "geo_question_split": "semparse_core.corpora.geo.corpus",
        "geo_query_split": "semparse_core.corpora.geo.corpus",
        "atis": "semparse_core.corpora.atis.corpus",
        "atis_question_split": "semparse_core.corpora.atis.corpus",
        "geo_funql_standard": "semparse_core.corpora.geo.corpus",
        "geo_funql_template": "semparse_core.corpora.geo.corpus",
        "geo_funql_tmcd": "semparse_core.corpora.geo.corpus",
        "geo_funql_length": "semparse_core.corpora.geo.corpus",
        "cogs": "semparse_core.corpora.cogs.corpus",
        "demo": "semparse_core.corpora.demo.corpus",
    },
)


def register_corpus(corpus: Corpus) -> Corpus:
    """Make a corpus known to study files and to `orch data`, under its name."""
    calling_module = sys._getframe(1).f_globals["__name__"]
    CORPORA.add(corpus.name, corpus, calling_module)
    return corpus


def find_corpus(name: str) -> Corpus | None:
    """Return the corpus of this name, if there is one.

    Most names that are asked about belong to a user's own data, so no installed plug-in is loaded to look for it.
    """
    return CORPORA[name] if name in list(CORPORA) else None


def built_in(name: str, language: str) -> Corpus | None:
    """Return the corpus that a data set of this name and language is, or None if it is a user's own.

    Only the names of corpora in `lambda` are reserved. A user's data set may have the name of any other.
    """
    corpus = find_corpus(name)
    return corpus if corpus and corpus.language in (language, "lambda") else None


def is_synthetic(name: str) -> bool:
    corpus = find_corpus(name)
    return corpus is not None and corpus.synthetic


def has_public_database(name: str) -> bool:
    corpus = find_corpus(name)
    return corpus is not None and corpus.database is not None
