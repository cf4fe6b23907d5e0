"""Loads the paper's five data sets and the synthetic `demo`."""

import hashlib
from pathlib import Path

from semparse_core.data.catalogue import CORPORA
from semparse_core.data.demo import demo_dataset
from semparse_core.data.download import fetch
from semparse_core.data.examples import Dataset, Example, from_pairs
from semparse_core.data.own_data_config import Split


def load_corpus(name: str, cache: Path) -> Dataset:
    if name == "demo":
        return demo_dataset()
    parts = {part: _read_corpus_file(fetch(file, cache).read_bytes()) for part, file in CORPORA[name].files.items()}
    split: Split = "query" if name.endswith("query_split") else "question"
    return Dataset(parts["train"], parts.get("dev", []), parts["test"], split=split)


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
