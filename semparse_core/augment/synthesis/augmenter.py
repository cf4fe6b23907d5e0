"""The augmenter that makes SQL pairs from a database's schema and the user's examples.

The pairs have markers in place of values, so they hold none of the database's rows.
"""

import re
from collections.abc import Sequence
from functools import cache
from random import Random

from semparse_core.augment.contract import SYNTHESIS, Augmenter, AugmenterTask, Pair, register_augmenter
from semparse_core.augment.synthesis.domain import Domain, SqlPair
from semparse_core.augment.synthesis.from_schema import pair_from_schema
from semparse_core.augment.synthesis.phrasebook import Phrasebook, reordered
from semparse_core.augment.synthesis.wording import is_english
from semparse_core.data.duplicates import question_key
from semparse_core.data.words import without_context
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.kinds import DATE, NUMBER, YEARLIKE
from semparse_core.sql.language import sql_language
from semparse_core.sql.linking import ValueLinker
from semparse_core.sql.markers import kind_of, with_values
from semparse_core.sql.schema import Schema

_EXAMPLES_PER_SYNTHETIC_PAIR = 0.5
_EXAMPLES_PER_UNMARKED_COPY = 10
_SHARE_REORDERED = 0.02
_SHARE_LIKE_YEARS = 0.1
_TRIES_PER_PAIR = 20


@register_augmenter(SYNTHESIS)
class Synthesis(Augmenter):
    """Adds `training.synthetic_pairs` new pairs, and repeats the user's examples so that those are not drowned.

    It runs wherever a database's values are marked, even with no synthetic pairs, because it also adds some examples
    once more without their markers. Those teach a model to copy a value that the database lacks.
    """

    def __init__(self, task: AugmenterTask) -> None:
        super().__init__(task)
        assert task.grounding is not None
        self._grounding = task.grounding
        self._schema = task.grounding.database.schema()

    def draw(self, examples: Sequence[Pair], seed: int) -> list[Pair]:
        grounding, count = self._grounding, self.task.training.synthetic_pairs
        bare_examples = [(without_context(text), form) for text, form in examples]
        empty = grounding.database.emptied()
        made = synthetic_pairs(bare_examples, count, self._schema, grounding.linker, empty, seed, self.task.language)
        # Where examples have a context, the new pairs take that of the first.
        context = examples[0][0].removeprefix(bare_examples[0][0])
        rows = list(range(len(examples))) * _repeats(len(examples), count, missing=count - len(made))
        unmarked_rows = Random(seed).sample(rows, len(rows) // _EXAMPLES_PER_UNMARKED_COPY)
        return [
            *(examples[row] for row in rows),
            *map(grounding.unmarked, unmarked_rows),
            *((question + context, form) for question, form in made),
        ]


def pairs_with_synthesis(examples: int, synthetic: int) -> int:
    """Return about how many pairs an epoch has, with this many examples and synthetic pairs."""
    return examples * _repeats(examples, synthetic) + synthetic


def _repeats(examples: int, synthetic: int, missing: int = 0) -> int:
    """Return how often an epoch has each example. More repeats make up for `missing` synthetic pairs."""
    return max(1, round((_EXAMPLES_PER_SYNTHETIC_PAIR * synthetic + missing) / examples))


def synthetic_pairs(
    examples: Sequence[Pair],
    count: int,
    schema: Schema,
    linker: ValueLinker,
    empty: SqlDatabase,
    seed: int,
    language: str = "sql",
) -> list[Pair]:
    """Return up to `count` new pairs whose queries run on the `empty` database.

    The examples' queries are plain SQL. No new pair repeats one of their questions. There are none unless those
    are in English.
    """
    sql = sql_language(empty.dialect if language == "sql" else language)  # plain `sql` may be for any engine
    selects = [
        SqlPair(question, form, sql) for question, form in dict.fromkeys(examples) if form[:6].upper() == "SELECT"
    ]
    if not count or not is_english([pair.question for pair in selects]):
        return []
    random, domain = Random(seed), Domain(selects, schema, linker, empty.engine.tables())
    known_questions = {question_key(question) for question, _ in examples}
    phrasebook = Phrasebook(domain)
    in_other_order = [other for pair in selects if (other := reordered(pair, domain))]

    @cache
    def runs(form: str) -> bool:
        values = {marker: "2000-01-01" if kind_of(marker) == DATE else "2000" for marker in domain.markers(form)}
        return empty.answer(with_values(form, values, sql.name)) is not None

    made: list[Pair] = []
    for _ in range(_TRIES_PER_PAIR * count):
        is_reordered = in_other_order and random.random() < _SHARE_REORDERED
        pair = random.choice(in_other_order) if is_reordered else pair_from_schema(phrasebook, domain, random)
        if not pair:
            continue
        pair = pair.changed(*domain.renumbered([pair.question, pair.form]))
        if question_key(pair.question) not in known_questions and runs(pair.form):
            made.append((_as_typed(pair.question, random), domain.counting_as_usual(pair).form))
        if len(made) == count:
            break
    return made


def _as_typed(question: str, random: Random) -> str:
    """Vary a synthetic question as users' questions vary.

    An amount may happen to look like a year, and a question mark must not tell a model which pairs are the user's.
    """
    if YEARLIKE not in question and random.random() < _SHARE_LIKE_YEARS:
        question = re.sub(rf"\b{NUMBER}0\b", rf"{YEARLIKE} \g<0>", question)
    return question.rstrip("?. ") + random.choice(("", "?"))
