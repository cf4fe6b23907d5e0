"""What raw questions cost a model that was trained on anonymised ones.

    python -m tests.benchmarks.raw_questions DATASET CHECKPOINT_FOLDER [--part train|dev|test]

One model is scored twice: on the corpus's anonymised questions against the corpus's forms, and on Unimer's
raw questions (Guo et al. 2020), anonymised, parsed and restored, against Unimer's forms. Those hold the real
entities, so a wrong restoration is a wrong answer.

Unimer spells forms in its own way. `respell` rewrites each gold form by fixed rules that see neither the
question, the anonymiser nor the prediction; predictions are not touched. The two sources name variables
differently, so both sides are scored by `renamed_accuracy`. They also annotate a few questions differently.
Those count against the raw side, and the last line printed gives a lower bound on their number.

With `look-up` for the folder, a table of the part's own examples stands in for the model, so that the gap
comes from the anonymiser and those annotations alone.
"""

import argparse
import re
import tempfile
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import semparse_core
from semparse_core.corpora.catalogue import CORPORA, RemoteFile
from semparse_core.corpora.download import fetch
from semparse_core.corpora.loading import load_corpus
from semparse_core.corpora.paper_data import UNIMER, repair_brackets
from semparse_core.data.examples import pairs
from semparse_core.evaluation.matching import match
from semparse_core.logic.canonical import rename_variables, sort_conjuncts
from semparse_core.logic.markers import restore_constants
from semparse_core.logic.tokens import form_tokens
from semparse_core.logic.tree import read_tree, write_tree

RAW_HASHES = {
    ("geo", "train"): "77643b53ab83368a8c9d6aee9457947af9ca8ff4115cdc62b24f47026a5cdbe5",
    ("geo", "test"): "929bfeae45f099e7bbf339e11b5d49c8c2aa3fb22ca3ffa98c8aa7265d0ba5f4",
    ("atis", "train"): "5858bfd5592cd217db2d315322ada3cc42251adee6dc505b0446f6b27de2c722",
    ("atis", "dev"): "c44ff0bb2479d338db291d8207be1878e43b619b8ff53c807e071079c84a10c7",
    ("atis", "test"): "02ade84b7196b6c3941c7285025537fa8665bc1bb88e4fca356af169ecbb0065",
}
RAW_FILES = {"geo": "geo/geo_lambda_calculus_{}.tsv", "atis": "atis/atis_lambda_{}.tsv"}

GEO_BINDERS = {"argmax", "argmin", "count", "exists", "sum", "the"}
GEO_UNTYPED = GEO_BINDERS | {"and", "or", "not", ">", "<"}
GEO_RENAMED = {"capital2": "capital", "=": "equals"}


class Candidate(NamedTuple):
    form: str
    score: float


class LookUpParser:
    """Knows the examples that it was given, and nothing else."""

    def __init__(self, examples, anonymiser):
        self.forms = dict(examples)
        self.anonymiser = anonymiser

    def parse(self, questions, anonymised=False):
        return [self._candidates(question, anonymised) for question in questions]

    def _candidates(self, question, anonymised):
        entities = {}
        if not anonymised:
            seen = self.anonymiser.anonymise(question)
            question, entities = seen.question, seen.entities
        if question not in self.forms:
            return []
        return [Candidate(restore_constants(self.forms[question], entities), 0.0)]


def raw_examples(dataset, part, cache):
    file = RemoteFile(f"{UNIMER}/data/{RAW_FILES[dataset].format(part)}", RAW_HASHES[dataset, part])
    rows = (line.split("\t") for line in fetch(file, cache).read_text(encoding="utf-8").splitlines())
    return [(question, respell(dataset, form)) for question, form in rows]


def respell(dataset, form):
    """Unimer's form in the corpus's spelling, its constants kept."""
    if dataset == "atis":
        # `( _to $0 x:_ci )` is `( to $0 x:ci )`.
        form = re.sub(r"(?<![^\s:])_", "", repair_brackets(form))
        # Where a question asks for several things, the corpus binds the second with `exists`.
        return re.sub(r"^\( lambda \$0 e \( lambda \$1 e", "( lambda $0 e ( exists $1", form)
    return write_tree(_respell_geo(read_tree(form_tokens(form))))


def _respell_geo(tree):
    if isinstance(tree, str):
        # The corpus marks a peak as a mountain wherever Unimer types it as a place.
        return re.sub(r":p$", ":m", tree)
    head, *arguments = tree
    if head == "lambda":
        return ("lambda", _variable(tree), "e", _respell_geo(tree[2]))
    name, _, signature = head.partition(":")
    if name in GEO_BINDERS:
        # `(argmax (lambda $0 A) (lambda $0 B))` is `( argmax $0 A B )`.
        variable = _variable(arguments[0])
        bodies = (_substitute(function[2], _variable(function), variable) for function in arguments)
        return (name, variable, *map(_respell_geo, bodies))
    # A predicate keeps its result type alone: `loc:<lo,<lo,t>>` is `loc:t`.
    result = signature.rstrip(">").rpartition(",")[2]
    head = name if name in GEO_UNTYPED else f"{GEO_RENAMED.get(name, name)}:{result}"
    return (head, *map(_respell_geo, arguments))


def _variable(function):
    return function[1].partition(":")[0]


def _substitute(tree, old, new):
    if isinstance(tree, str):
        return new if tree == old else tree
    return tuple(_substitute(child, old, new) for child in tree)


def accuracy(parser, examples, anonymised):
    questions, golds = zip(*examples, strict=True)
    found = parser.parse(list(questions), anonymised=anonymised)
    return fmean(match(gold, own[0].form if own else "").renamed for gold, own in zip(golds, found, strict=True))


def annotated_differently(raw, corpus):
    """How many raw forms equal none of the corpus's, even with entities and markers blanked."""
    shapes = {_shape(form) for _, form in corpus}
    return sum(_shape(form) not in shapes for _, form in raw)


def _shape(form):
    blanked = re.sub(r"(?<!\( )(?<!\S)(?:\S+:[a-z]+|[a-z]+\d)(?!\S)", "entity", form)
    tree = read_tree(form_tokens(blanked))
    return blanked if tree is None else sort_conjuncts(rename_variables(tree))


def main(arguments=None):
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    options.add_argument("dataset", choices=sorted(RAW_FILES))
    options.add_argument("checkpoint", help="a checkpoint folder, or `look-up`")
    options.add_argument("--part", choices=["train", "dev", "test"], default="test")
    chosen = options.parse_args(arguments)
    if (chosen.dataset, chosen.part) not in RAW_HASHES:
        options.error(f"{chosen.dataset} has no {chosen.part} part")

    with tempfile.TemporaryDirectory() as folder:
        cache = Path(folder)
        corpus = pairs(load_corpus(chosen.dataset, cache).parts()[chosen.part])
        raw = raw_examples(chosen.dataset, chosen.part, cache)
        if chosen.checkpoint == "look-up":
            parser = LookUpParser(corpus, CORPORA[chosen.dataset].lexicon(cache))
        else:
            parser = semparse_core.load_parser(Path(chosen.checkpoint))

    on_corpus, on_raw = accuracy(parser, corpus, anonymised=True), accuracy(parser, raw, anonymised=False)
    print(f"pre-anonymised  {on_corpus:7.2%} of {len(corpus)}")
    print(f"raw             {on_raw:7.2%} of {len(raw)}")
    print(f"gap             {100 * (on_corpus - on_raw):6.2f} points")
    print(f"raw gold forms that the corpus annotates differently: at least {annotated_differently(raw, corpus)}")


if __name__ == "__main__":
    main()
