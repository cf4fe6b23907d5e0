"""Loads the paper's five data sets, the compositional benchmarks and the synthetic `demo`."""

import hashlib
from pathlib import Path

from semparse_core.corpora.catalogue import CORPORA
from semparse_core.corpora.cogs.language import COGS
from semparse_core.corpora.demo.questions import demo_dataset
from semparse_core.corpora.download import fetch
from semparse_core.data.examples import Dataset, Example, from_pairs
from semparse_core.logic.languages import LAMBDA


def load_corpus(name: str, cache: Path) -> Dataset:
    if name == "demo":
        return demo_dataset()
    corpus = CORPORA[name]
    contents = {part: fetch(file, cache).read_bytes() for part, file in corpus.files.items()}
    if corpus.language == COGS:
        parts = {part: _read_cases(content, part.startswith("test")) for part, content in contents.items()}
    elif corpus.language == LAMBDA:
        parts = {part: _read_corpus_file(content) for part, content in contents.items()}
    else:
        stems = (part.removesuffix(".src") for part in contents if part.endswith(".src"))
        parts = {part: _read_parallel(contents[f"{part}.src"], contents[f"{part}.tgt"]) for part in stems}
    named = {part.removeprefix("test."): examples for part, examples in parts.items() if part.startswith("test.")}
    test = next(iter(named.values())) if named else parts["test"]
    return Dataset(parts["train"], parts.get("dev", []), test, named, corpus.language, corpus.split)


def _read_cases(content: bytes, with_cases: bool) -> list[Example]:
    rows = (line.split("\t") for line in content.decode().splitlines())
    return [Example(question, form, slice=case if with_cases else None) for question, form, case in rows]


def _read_parallel(questions: bytes, forms: bytes) -> list[Example]:
    return from_pairs(zip(*(map(str.strip, lines.decode().splitlines()) for lines in (questions, forms)), strict=True))


def _read_corpus_file(content: bytes) -> list[Example]:
    rows = (line.split("\t") for line in content.decode().splitlines())
    return from_pairs((question.strip(), repair_brackets(form)) for question, form in rows)


def repaired_test_rows(name: str, cache: Path) -> set[int] | None:
    """The rows whose gold the loader mends. It never downloads: None when the pinned file is not in `cache`."""
    file = CORPORA[name].files.get("test") if name in CORPORA else None
    if file is None:
        return set()
    try:
        content = (cache / file.path).read_bytes()
    except OSError:
        return None
    if hashlib.sha256(content).hexdigest() != file.sha256:
        return None
    shipped = (line.split("\t")[1] for line in content.decode().splitlines())
    return {row for row, form in enumerate(shipped) if repair_brackets(form).split() != form.split()}


def repair_brackets(form: str) -> str:
    """Mend the slips in these corpora's gold forms. Never applied to predictions or to users' data."""
    tokens = form.replace("((", "(").replace("(", " ( ").replace(")", " ) ").split()
    if tokens.count(")") > tokens.count("("):
        tokens.insert(0, "(")
    return " ".join(tokens + [")"] * (tokens.count("(") - tokens.count(")")))
