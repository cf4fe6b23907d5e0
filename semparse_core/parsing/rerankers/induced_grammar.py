"""A grammar that is induced from the training examples proposes forms beside the family's, and scores them all."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import lru_cache
from typing import Any, Self

from semparse_core.augment.recombination.chart import ChartParser
from semparse_core.augment.recombination.flat.grammar import FlatGrammar, is_flat
from semparse_core.augment.recombination.rules import Hole, Rule, Rules
from semparse_core.augment.recombination.writing import FormWriter
from semparse_core.base.content import Content
from semparse_core.evaluation.matching import meaning
from semparse_core.families.contract import ModelConfig, ReadFile, Task
from semparse_core.logic.languages import LANGUAGES
from semparse_core.logic.spelling import Spelling
from semparse_core.parsing.rerankers.contract import VOUCHED_FOR, Pair, Reranker, register_reranker

_PROPOSED, _SCORED = 10, 20  # of the grammar's best forms for a question
_FAR_BEHIND = -15.0  # the score of a form that the grammar does not find, less that of its best
_FILE = "rules.json"


@register_reranker("induced_grammar")
class InducedGrammar(Reranker):
    """Its grammar is over trees or, for flat forms, over strings. A reliable flat one vouches for its best parse."""

    def __init__(self, grammar: Rules | FlatGrammar) -> None:
        self._grammar = grammar
        self._language = LANGUAGES[grammar.writer.language if isinstance(grammar, Rules) else grammar.language]
        self._vouches = isinstance(grammar, FlatGrammar) and grammar.is_reliable
        parser = ChartParser(grammar) if isinstance(grammar, Rules) else grammar
        self._parse = lru_cache(maxsize=4096)(lambda question: parser.parse(question, _SCORED))

    @classmethod
    def learner(cls, task: Task, model: ModelConfig, training: Any, seed: int, device: str) -> Self:
        learn = FlatGrammar.learn if is_flat(task.language) else Rules.learn
        return cls(learn(task.examples, task.language))

    @classmethod
    def load(cls, read_file: ReadFile, device: str) -> Self:
        stored = json.loads(read_file(_FILE))
        return cls(FlatGrammar.from_json(stored["flat"]) if "flat" in stored else _stored_rules(stored))

    def save(self) -> dict[str, Content]:
        if isinstance(self._grammar, FlatGrammar):
            return {_FILE: json.dumps({"flat": self._grammar.to_json()}).encode()}
        return {_FILE: json.dumps(vars(self._grammar) | {"writer": asdict(self._grammar.writer)}).encode()}

    def propose(self, question: str) -> Sequence[str]:
        return list(self._parse(question))[:_PROPOSED]

    def scores(self, pairs: Sequence[Pair]) -> list[Mapping[str, float]]:
        return [self._scores_of(*pair) for pair in pairs]

    def _scores_of(self, question: str, form: str) -> dict[str, float]:
        """Score a form by how far it is behind the grammar's best parse of the question."""
        parses, wanted = self._parse(question), meaning(self._language, form)
        best = max(parses.values(), default=0.0)
        gaps = [score - best for parsed, score in parses.items() if meaning(self._language, parsed) == wanted]
        scores = {"induced grammar": max([_FAR_BEHIND, *gaps])}
        return scores | {VOUCHED_FOR: float(0 in gaps)} if self._vouches else scores


def _stored_rules(stored: dict[str, Any]) -> Rules:
    scored = [
        (Rule(kind, pattern, tree, tuple(Hole(*hole) for hole in holes), variables), score)
        for (kind, pattern, tree, holes, variables), score in _as_tuples(stored["scored"])
    ]
    slots = [{int(kind): score for kind, score in kinds.items()} for kinds in stored["kinds_of_slots"]]
    writer = FormWriter(**stored["writer"] | {"spelling": Spelling(**stored["writer"]["spelling"])})
    return Rules(scored, slots, stored["unlinked"], stored["never_unlinked"], writer, stored["known_words"])


def _as_tuples(value: Any) -> Any:
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value
