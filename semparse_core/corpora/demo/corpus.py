"""A synthetic corpus: questions about an invented country, with nested forms, from a seeded grammar."""

import random

from semparse_core.corpora.catalogue import Corpus, register_corpus
from semparse_core.data.examples import Dataset, from_pairs

_PROVINCES = [
    "arden",
    "belmar",
    "corvia",
    "dunmore",
    "elvar",
    "fenwick",
    "galdor",
    "harrow",
    "isolde",
    "jorvik",
]
_KINDS = {"town": "towns", "lake": "lakes", "peak": "peaks"}
_MEASURES = {"town": "population", "lake": "depth", "peak": "height", "province": "area"}
_EXTREMES = {"biggest": "argmax", "greatest": "argmax", "smallest": "argmin"}
_OPENINGS = ["tell me", "give me", "i want", "find"]

_Phrase = tuple[str, str]  # words, form


def demo_dataset(seed: int = 0) -> Dataset:
    """Generate 600 training, 100 dev and 200 test examples. No question occurs twice."""
    rng = random.Random(seed)
    examples: dict[str, str] = {}
    while len(examples) < 900:
        question, form = _question(rng)
        examples[question] = form
    rows = list(examples.items())
    rng.shuffle(rows)
    return Dataset(from_pairs(rows[:600]), from_pairs(rows[600:700]), from_pairs(rows[700:]))


def _question(rng: random.Random) -> _Phrase:
    opening = rng.choice(_OPENINGS)
    kind = rng.choice([*_KINDS, "province"])
    words, condition = _condition(rng, kind, variable=0, depth=rng.randint(0, 1))
    plural = _KINDS.get(kind, "provinces")
    extreme = rng.choice(list(_EXTREMES))
    measure = _MEASURES[kind]
    superlative = f"( {_EXTREMES[extreme]} $0 {condition} ( {measure} $0 ) )"
    return rng.choice(
        [
            (f"{opening} the {plural} {words}", f"( lambda $0 e {condition} )"),
            (f"{opening} the number of {plural} {words}", f"( count $0 {condition} )"),
            (f"{opening} the {extreme} {kind} {words}", superlative),
            (f"{opening} the {measure} of the {extreme} {kind} {words}", f"( {measure} {superlative} )"),
        ]
    )


def _condition(rng: random.Random, kind: str, variable: int, depth: int) -> _Phrase:
    """Draw a condition that puts a thing within or beside a province."""
    words, place = _province(rng, variable + 1, depth)
    relation, link = ("next_to", "beside") if kind == "province" else ("loc", "within")
    fact = f"( {relation} ${variable} {place} )"
    if rng.random() < 0.2:
        link, fact = f"not {link}", f"( not {fact} )"
    return f"{link} {words}", f"( and ( {kind} ${variable} ) {fact} )"


def _province(rng: random.Random, variable: int, depth: int) -> _Phrase:
    """Draw a province: by its name at depth 0, and otherwise by a superlative."""
    if depth == 0:
        name = rng.choice(_PROVINCES)
        return name, name
    words, condition = _condition(rng, "province", variable, depth - 1)
    extreme = rng.choice(list(_EXTREMES))
    form = f"( {_EXTREMES[extreme]} ${variable} {condition} ( area ${variable} ) )"
    return f"the {extreme} province {words}", form


register_corpus(
    Corpus(
        name="demo",
        description="Synthetic geography questions from a seeded grammar",
        read=lambda _: demo_dataset().parts(),
        synthetic=True,
    )
)
