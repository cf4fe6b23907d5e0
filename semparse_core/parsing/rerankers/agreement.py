"""Two rerankers that count how well a form fits its question, word for symbol, over the training examples."""

import json
import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property, lru_cache
from typing import Any, Self

from semparse_core.base.content import Content
from semparse_core.data.association import associations
from semparse_core.data.words import plain_words
from semparse_core.families.contract import ModelConfig, ReadFile, Task
from semparse_core.logic.languages import LANGUAGES
from semparse_core.parsing.rerankers.contract import Pair, Reranker, register_reranker

_FLOOR = 0.02  # added to an association before its logarithm is taken
_NAME_SHARE = 0.7  # a symbol is a name if it and the same word occur together in this share of either's examples
_FILE = "agreement.json"


@dataclass(frozen=True)
class _Agreement(Reranker):
    """Holds how strongly each word goes with each symbol in the training examples."""

    language: str
    symbols_of_words: dict[str, dict[str, float]]
    words_of_symbols: dict[str, dict[str, float]]
    names: list[str]  # symbols that are nearly always a word of their question

    @classmethod
    def learner(cls, task: Task, model: ModelConfig, training: Any, seed: int, device: str) -> Self:
        examples, language = task.examples, task.language
        pairs = [(plain_words(question), _symbols(form, language)) for question, form in examples]
        in_forms = Counter(symbol for _, symbols in pairs for symbol in set(symbols))
        in_questions = Counter(word for words, _ in pairs for word in set(words))
        in_both = Counter(symbol for words, symbols in pairs for symbol in set(symbols) & set(words))
        names = sorted(
            name for name, count in in_both.items() if count >= _NAME_SHARE * max(in_forms[name], in_questions[name])
        )
        return cls(language, associations(pairs), associations([(symbols, words) for words, symbols in pairs]), names)

    @classmethod
    def load(cls, read_file: ReadFile, device: str) -> Self:
        return cls(**json.loads(read_file(_FILE)))

    def save(self) -> dict[str, Content]:
        return {_FILE: json.dumps({field.name: getattr(self, field.name) for field in fields(self)}).encode()}

    def scores(self, pairs: Sequence[Pair]) -> list[Mapping[str, float]]:
        return [self.scores_of(*pair) for pair in pairs]

    @abstractmethod
    def scores_of(self, question: str, form: str) -> dict[str, float]: ...


@register_reranker("matching")
class Matching(_Agreement):
    """Scores how far the words account for the symbols, and the symbols for the words."""

    def scores_of(self, question: str, form: str) -> dict[str, float]:
        words, explains = self._read(question)
        symbols = Counter(_symbols(form, self.language))
        return {
            "symbols explained": sum(uses * explains(symbol) for symbol, uses in symbols.items()),
            "words explained": sum(
                uses * _explained(word, symbols, self.words_of_symbols) for word, uses in words.items()
            ),
            "brevity": -float(symbols.total()),
        }

    @cached_property
    def _read(self) -> Callable[[str], tuple[Counter[str], Callable[[str], float]]]:
        """A function from a question to its words, and to how well they explain a symbol.

        It remembers the last question, whose candidates share most of their symbols.
        """

        def read(question: str) -> tuple[Counter[str], Callable[[str], float]]:
            words = Counter(plain_words(question))
            return words, cache(lambda symbol: _explained(symbol, words, self.symbols_of_words))

        return lru_cache(maxsize=1)(read)


@register_reranker("coverage")
class Coverage(_Agreement):
    """Scores whether the form has the question's names, and no others."""

    def scores_of(self, question: str, form: str) -> dict[str, float]:
        words, symbols, names = set(plain_words(question)), set(_symbols(form, self.language)), self._names
        return {
            "names kept": -float(len((words - symbols) & names)),
            "names not made up": -float(len((symbols - words) & names)),
        }

    @cached_property
    def _names(self) -> frozenset[str]:
        return frozenset(self.names)


def _symbols(form: str, language: str) -> list[str]:
    tokens = (token.casefold().strip("'\"") for token in LANGUAGES[language].tokens(form))
    return [token for token in tokens if token not in ("(", ")", "") and not token.startswith("$")]


def _explained(target: str, sources: Collection[str], table: dict[str, dict[str, float]]) -> float:
    """Return the logarithm of the target's strongest association with any of the sources."""
    shares = [table[source].get(target, 0.0) for source in sources if source in table]
    is_copied = target in sources and target not in table.get(target, ())
    return math.log(_FLOOR + max([float(is_copied), *shares]))
