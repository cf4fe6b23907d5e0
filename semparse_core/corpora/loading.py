"""Downloads and reads a registered corpus."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import get_args

from semparse_core.base.errors import InputError, suggest
from semparse_core.corpora.catalogue import CORPORA, Corpus, Parts, find_corpus
from semparse_core.corpora.download import fetch
from semparse_core.data.examples import PLAIN_NAME, Dataset, Example, Split
from semparse_core.logic.languages import LANGUAGES


def load_corpus(name: str, cache: Path, with_entities: bool = False) -> Dataset:
    """Return a corpus's examples. `with_entities` adds what their markers stand for, which a database needs."""
    corpus = CORPORA[name]
    contents = {key: fetch(file, cache).read_bytes() for key, file in corpus.files.items()}
    parts = corpus.read(contents)
    _check(corpus, parts)
    named_tests = {part.removeprefix("test."): parts[part] for part in parts if part.startswith("test.")}
    test = next(iter(named_tests.values()), parts.get("test", []))
    dataset = Dataset(parts["train"], parts.get("dev", []), test, named_tests, corpus.language, corpus.split)
    if with_entities and corpus.add_entities:
        return corpus.add_entities(dataset, cache)
    return dataset


def _check(corpus: Corpus, parts: Parts) -> None:
    """Refuse the mistakes that a plug-in's corpus may have, before they surface in a trial."""
    if corpus.language not in LANGUAGES:
        raise InputError(f"The corpus {corpus.name}: {LANGUAGES.unknown(corpus.language)}")
    if corpus.split not in get_args(Split):
        hint = suggest(corpus.split, get_args(Split))
        raise InputError(f"The corpus {corpus.name}: '{corpus.split}' is not a split. {hint}")
    if not isinstance(parts, Mapping) or not parts.get("train"):
        raise InputError(f"The corpus {corpus.name} has no training examples. Its `read` must return them as `train`.")
    for part, examples in parts.items():
        if not re.fullmatch(rf"train|dev|test|test\.{PLAIN_NAME}", part):
            raise InputError(
                f"The corpus {corpus.name} has a part called '{part}'. Use train, dev, and test or test.NAME."
            )
        if not isinstance(examples, list) or not all(isinstance(example, Example) for example in examples):
            raise InputError(f"The {part} part of the corpus {corpus.name} must be a list of `Example`.")
    if "test" in parts and any(part.startswith("test.") for part in parts):
        raise InputError(f"The corpus {corpus.name} has several test parts, so call each of them test.NAME.")


def load_database(name: str, cache: Path) -> bytes:
    """Return the content of a corpus's database, which `databases.open_database` can open."""
    file = CORPORA[name].database
    if file is None:
        raise InputError(f"The corpus {name} has no database.")
    return fetch(file, cache).read_bytes()


def repaired_test_rows(name: str, cache: Path) -> set[int] | None:
    """Return the test rows whose gold form is corrected when the corpus is read.

    This never downloads anything. It returns None when the pinned file is not in `cache`.
    """
    corpus = find_corpus(name)
    if corpus is None or corpus.repaired_rows is None:
        return set()
    file = corpus.files["test"]
    try:
        content = (cache / file.path).read_bytes()
    except OSError:
        return None
    if hashlib.sha256(content).hexdigest() != file.sha256:
        return None
    return corpus.repaired_rows(content)
