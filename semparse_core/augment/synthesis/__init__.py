"""Makes further training pairs from the schema and the user's examples. They have markers, and so none of the rows."""

from collections.abc import Sequence
from functools import cache
from random import Random

from semparse_core.augment.synthesis import edits
from semparse_core.augment.synthesis.domain import Domain, Pair
from semparse_core.augment.synthesis.from_schema import pair_from_schema
from semparse_core.augment.synthesis.nesting import Nesting
from semparse_core.data.duplicates import question_key
from semparse_core.logic.answer import Database
from semparse_core.sql.kinds import NUMBER, YEARLIKE
from semparse_core.sql.schema import Schema
from semparse_core.transforms.database_values import ValueLinker
from semparse_core.transforms.sql_markers import with_values

_SHARE_FROM_SCHEMA = 0.6
_SHARE_LIKE_YEARS = 0.1
_TRIES_FOR_EACH = 20


def synthetic_pairs(
    examples: Sequence[tuple[str, str]], count: int, schema: Schema, linker: ValueLinker, empty: Database, seed: int
) -> list[tuple[str, str]]:
    """Up to `count` that run on the `empty` database. None repeats a question of the examples, which are plain SQL."""
    random, made = Random(seed), list[tuple[str, str]]()
    domain = Domain([Pair(*one) for one in dict.fromkeys(examples) if one[1][:6].upper() == "SELECT"], schema, linker)
    changes = [*edits.IN_ANY_LANGUAGE, *(edits.IN_ENGLISH if domain.is_english else ())]
    if domain.is_english and (nesting := Nesting(domain)).is_shown:
        changes += [nesting] * 2
    asked = {question_key(question) for question, _ in examples}

    def edited() -> Pair | None:
        pair = random.choice(changes)(random.choice(domain.examples), domain, random)
        return (pair and (random.random() < 0.5 and random.choice(changes)(pair, domain, random))) or pair

    @cache
    def runs(form: str) -> bool:
        return empty.answer(with_values(form, dict.fromkeys(linker.marker_pattern.findall(form), "1"))) is not None

    from_schema = round(count * _SHARE_FROM_SCHEMA) if domain.is_english else 0
    for wanted, make in ((from_schema, lambda: pair_from_schema(domain, random)), (count, edited)):
        for _ in range(_TRIES_FOR_EACH * wanted if domain.examples else 0):
            if len(made) >= wanted:
                break
            if (pair := make()) and question_key(pair.question) not in asked and runs(pair.form):
                made.append((_as_typed(pair.question, random), domain.counting_as_usual(pair).form))
    return made


def _as_typed(question: str, random: Random) -> str:
    """A question mark must not tell which pairs are the user's, and an amount may happen to look like a year."""
    if YEARLIKE not in question and random.random() < _SHARE_LIKE_YEARS:
        question = question.replace(f"{NUMBER}0", f"{YEARLIKE} {NUMBER}0")
    return question.rstrip("?. ") + random.choice(("", "?"))
