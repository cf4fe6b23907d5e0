"""The grammar of a data set whose forms are flat, as texts go in and out of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from random import Random
from typing import Any

from semparse_core.augment.contract import Pair
from semparse_core.augment.recombination.flat.chart import Chart
from semparse_core.augment.recombination.flat.induction import induced
from semparse_core.augment.recombination.flat.rules import Alphabet, Derivation, Frame, Rule
from semparse_core.augment.recombination.flat.slots import SlotModel
from semparse_core.data.words import pieces
from semparse_core.logic.languages import LANGUAGES, Language
from semparse_core.logic.spelling import Spelling

_MOST_EXAMPLES = 800
_EXAMPLES_OF_A_WORD = 3  # that a sample has, where the data has as many
_MOST_WORDS_TO_LEARN, _MOST_TOKENS_TO_LEARN = 24, 200  # of an example
_RELIABLE = 0.7  # the share of its examples that a grammar must explain
_MOST_WORDS = 60  # of a question to parse. The work grows as their cube


@dataclass(frozen=True)
class FlatGrammar:
    language: str
    spelling: Spelling
    words: Alphabet
    tokens: Alphabet
    frame: Frame  # what all forms begin and end with, which the rules leave out
    rules: list[Rule]
    model: SlotModel
    explained: float  # the share of the examples that it parses rightly, by rules that other examples need too

    @classmethod
    def learn(cls, examples: Sequence[Pair], language: str, most_examples: int = _MOST_EXAMPLES) -> "FlatGrammar":
        return cls._of_sample(tuple(_sample(examples, most_examples)), language)

    @classmethod
    @lru_cache(maxsize=4)  # recombination and the reranker ask for the same one
    def _of_sample(cls, sample: tuple[Pair, ...], language: str) -> "FlatGrammar":
        sides = [(words_of(question), LANGUAGES[language].tokens(form)) for question, form in sample]
        sides = [
            (words, tokens)
            for words, tokens in sides
            if 0 < len(words) <= _MOST_WORDS_TO_LEARN and 0 < len(tokens) <= _MOST_TOKENS_TO_LEARN
        ]
        words, tokens = (Alphabet(item for pair in sides for item in pair[side]) for side in (0, 1))
        encoded = list(dict.fromkeys(Rule(words.encoded(said), tokens.encoded(written)) for said, written in sides))
        frame = Frame.of([example.form for example in encoded])
        found = induced([Rule(question, inner) for question, form in encoded if (inner := frame.inside(form))])
        spelling = Spelling.learn([form for _, form in sample], LANGUAGES[language])
        explained = len(found.explained) / max(1, len(encoded))
        return cls(language, spelling, words, tokens, frame, found.rules, found.model, explained)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "FlatGrammar":
        words, tokens, slots = Alphabet(stored["words"]), Alphabet(stored["tokens"]), stored["slots"]
        model = SlotModel(
            {(rule, hole): dict(listed) for rule, hole, listed, _ in slots},
            {(rule, hole): of_others for rule, hole, _, of_others in slots},
        )
        frame = Frame(*map(tokens.encoded, stored["frame"]))
        rules = [Rule(words.encoded(question), tokens.encoded(form)) for question, form in stored["rules"]]
        spelling = Spelling(**stored["spelling"])
        return cls(stored["language"], spelling, words, tokens, frame, rules, model, stored["explained"])

    def to_json(self) -> dict[str, Any]:
        """Return it with each rule as its words and its tokens, among which a number is a hole."""
        words, tokens, model = self.words, self.tokens, self.model
        return {
            "language": self.language,
            "spelling": asdict(self.spelling),
            "words": words.items,
            "tokens": tokens.items,
            "frame": list(map(tokens.decoded, self.frame)),
            "rules": [[words.decoded_with_holes(said), tokens.decoded_with_holes(form)] for said, form in self.rules],
            "slots": [[*slot, list(listed.items()), model.of_others[slot]] for slot, listed in model.of_rules.items()],
            "explained": self.explained,
        }

    @property
    def is_reliable(self) -> bool:
        """Whether the examples are, apart from some noise, a language that it has learned."""
        return self.explained >= _RELIABLE

    def derivation(self, example: Pair) -> Derivation | None:
        """Return the derivation of an example, if its question's best parse has its form."""
        question, form = example
        parses = self.chart.parses(self._encoded(question), self.model.score)
        is_right = parses and self._tokens_of(parses[0].form) == LANGUAGES[self.language].tokens(form)
        return parses[0].derivation if is_right else None

    def parse(self, question: str, count: int) -> dict[str, float]:
        """Return the question's best forms, with their scores."""
        parses = self.chart.parses(self._encoded(question), self.model.score)
        return {self.written(parse.form): parse.score for parse in parses[:count]}

    def written(self, form: str) -> str:
        return self.spelling.write(self._tokens_of(form), LANGUAGES[self.language])

    @cached_property
    def chart(self) -> Chart:
        return Chart(self.rules)

    def _tokens_of(self, form: str) -> list[str]:
        return self.tokens.decoded(form.join(self.frame))

    def _encoded(self, question: str) -> str:
        """Return a question as a string, or an empty one if it cannot be parsed. Unknown punctuation is passed over."""
        words = [word for word in words_of(question) if word in self.words or any(map(str.isalnum, word))]
        is_known = len(words) <= _MOST_WORDS and all(word in self.words for word in words)
        return self.words.encoded(words) if is_known else ""


def is_flat(language: str) -> bool:
    """Return whether a language's forms are only tokens, with no trees of its own."""
    return type(LANGUAGES[language]).tree is Language.tree


def words_of(question: str) -> list[str]:
    """Return a question's words and punctuation marks, in one letter case."""
    return [piece[0].casefold() for piece in pieces(question)]


def _sample(examples: Sequence[Pair], count: int) -> list[Pair]:
    """Return up to `count` distinct examples. Up to half are the shortest that have each word, and the rest random."""
    distinct = sorted(set(examples))
    Random(0).shuffle(distinct)
    if len(distinct) <= count:
        return distinct
    uses: Counter[str] = Counter()
    chosen = []
    for example in sorted(distinct, key=lambda example: len(example[0])):
        words = set(words_of(example[0]))
        if any(uses[word] < _EXAMPLES_OF_A_WORD for word in words):
            uses.update(words)
            chosen.append(example)
            if 2 * len(chosen) >= count:
                break
    return list(dict.fromkeys([*chosen, *distinct]))[:count]
