"""Anonymisers from the public lexicons and from a user's own."""

from pathlib import Path

from semparse_core.corpora.atis import entities as atis
from semparse_core.corpora.catalogue import CORPORA, RemoteFile
from semparse_core.corpora.download import fetch
from semparse_core.corpora.geo import entities as geo
from semparse_core.logic.languages import LAMBDA
from semparse_core.transforms.anonymisation.anonymiser import Anonymiser
from semparse_core.transforms.anonymisation.lexicon_files import read_entity_list, read_lexicon

UNIMER_FILES = "JasperGuo/Unimer/b61e8ed68fdbd934c195fa968445540bfa897f2f/data"
PUBLIC_LEXICONS = {
    "geo": RemoteFile(
        f"{UNIMER_FILES}/geo/geo_entities.json",
        "fe0f78e34f7ae9de4816607053d1a21e3491a7b6713fc6fd0820c0414a8c0955",
    ),
    "atis": RemoteFile(
        f"{UNIMER_FILES}/atis/db/lexicon.txt",
        "4606ddbbf6128287b10d56765031a7935167ccc1623b6d9063a0972f201740ce",
    ),
}


def corpus_anonymiser(name: str, cache: Path) -> Anonymiser | None:
    """What turns a raw question into one of the corpus's, or None where the corpus is not anonymised."""
    if name not in PUBLIC_LEXICONS:
        return None
    path = fetch(PUBLIC_LEXICONS[name], cache)
    entries = geo.entries(read_entity_list(path)) if name == "geo" else atis.entries(read_lexicon(path, warn=False))
    return Anonymiser(entries, stem=True, conventions=name)


def raw_corpus_anonymiser(name: str, cache: Path) -> Anonymiser | None:
    """For a raw corpus, whose forms have constants without types. None for any other."""
    if CORPORA[name].anonymised or CORPORA[name].source is None or CORPORA[name].language != LAMBDA:
        return None
    if CORPORA[name].source == "ATIS":
        entries = atis.entries(read_lexicon(fetch(PUBLIC_LEXICONS["atis"], cache), warn=False))
        return Anonymiser(entries, stem=False, conventions="raw atis")
    return Anonymiser(geo.untyped_entries(read_lexicon(fetch(PUBLIC_LEXICONS["geo"], cache), warn=False)), stem=False)


def lexicon_anonymiser(path: Path, *, stem: bool, language: str = LAMBDA) -> Anonymiser:
    return Anonymiser(read_lexicon(path), stem=stem, conventions="plain" if stem or language == LAMBDA else "typed")
