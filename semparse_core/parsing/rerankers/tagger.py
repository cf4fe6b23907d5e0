"""A reranker for the short forms of JSON, which classifies a command and tags each of its words.

From a few examples of each tool, a decoder learns their wordings by heart, and it loses its way in a new one. This
network is too shallow for that. It judges the tool by the command's overall sense, and a word by its neighbours.
"""

import json
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import accumulate
from random import Random
from typing import Any, NamedTuple, Self

import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from semparse_core.base.content import Content
from semparse_core.base.errors import InputError
from semparse_core.data.english import FUNCTION_WORDS
from semparse_core.data.notation.constraint import Constrained
from semparse_core.families.contract import EncodesWords, ModelConfig, Parser, ReadFile, Task
from semparse_core.neural.randomness import RandomStream
from semparse_core.parsing.rerankers.contract import Pair, Reranker, register_reranker
from semparse_core.tools.mentions import Wording
from semparse_core.tools.short_form import NO_CALL, Outline, outline

_LABELS, _WEIGHTS = "labels.json", "weights.safetensors"
_WIDTH, _DROPOUT, _WORD_DROPOUT = 96, 0.3, 0.2
_FEWEST_STEPS, _MOST_STEPS, _PASSES = 150, 800, 6
_BATCH_SIZE, _LEARNING_RATE, _WEIGHT_DECAY = 32, 5e-3, 0.1
_MOST_CHARACTERS = 600_000  # of the questions that it trains on, whose states are held in memory
_STEM_LENGTH = 5
_FEWEST_USES = 3  # of a word with a tool, since the augmenter puts remarks before commands at random
_SHAPES = 8  # whether a word has a capital, has a digit, and is in the context
_IGNORED = -100
_SCORED_AT_ONCE = 256


@dataclass(frozen=True)
class _Labels:
    """The network's vocabularies. In each, whatever is not listed has the id 0."""

    stems: list[str]
    tools: list[str]
    keys: list[str]
    constants: list[str]  # each with its key
    loose: dict[str, list[str]]  # by tool, the stems that its commands have had outside their quotes
    encoder_width: int = 0

    @cached_property
    def ids(self) -> dict[str, dict[str, int]]:
        lists = {"stems": self.stems, "tools": self.tools, "keys": self.keys, "constants": self.constants}
        return {kind: {name: id_ for id_, name in enumerate(names, 1)} for kind, names in lists.items()}


class _Words(NamedTuple):
    """A question as the network reads it. Each tensor has a row for each word."""

    stems: Tensor
    shapes: Tensor
    states: Tensor  # the family's encoder's, with no columns if it has none


class _Targets(NamedTuple):
    """What a form says of its question."""

    tools: Tensor  # the share of its calls that each tool has
    constants: Tensor  # 1 for each that it names
    tags: Tensor  # for each word: 0 outside any quote, and otherwise its key and whether it is the quote's first


class _Network(nn.Module):
    def __init__(self, labels: _Labels) -> None:
        super().__init__()
        tools, constants, stems = len(labels.tools) + 1, len(labels.constants) + 1, len(labels.stems) + 1
        self.stems = nn.Embedding(stems, _WIDTH)
        self.shapes = nn.Embedding(_SHAPES, _WIDTH)
        self.states = nn.Linear(labels.encoder_width + 1, _WIDTH)
        self.given_tools = nn.Linear(tools, _WIDTH)
        self.window = nn.Linear(3 * _WIDTH, _WIDTH)
        self.tags = nn.Linear(_WIDTH, 2 * len(labels.keys) + 2)
        self.constants = nn.Linear(_WIDTH, constants)
        self.tools_by_stems = nn.Embedding(stems, tools)
        self.tools_by_states = nn.Linear(labels.encoder_width + 1, tools)
        for table, deviation in ((self.stems, 0.1), (self.shapes, 0.1), (self.tools_by_stems, 0.0)):
            nn.init.normal_(table.weight, std=deviation)

    def forward(self, questions: Sequence[_Words], forms: Sequence[_Targets]) -> Tensor:
        """Return the log-probabilities of each form's tools, tags and constants, as [forms, 3]."""
        stems, shapes, states = (pad_sequence(list(part), batch_first=True) for part in zip(*questions, strict=True))
        tools, constants = torch.stack([form.tools for form in forms]), torch.stack([form.constants for form in forms])
        tags = pad_sequence([form.tags for form in forms], batch_first=True, padding_value=_IGNORED)
        is_word = (tags != _IGNORED)[:, :, None]
        states = states.float()
        if self.training:
            stems = stems * (torch.rand(stems.shape) >= _WORD_DROPOUT)
            states = states * functional.dropout(torch.ones_like(states[:, :1]), _DROPOUT)
        states = functional.pad(states * max(1, states.shape[2]) ** -0.25, (0, 1))

        is_asked = is_word & (shapes < _SHAPES // 2)[:, :, None]
        mean_state = (states * is_asked).sum(dim=1) / is_asked.sum(dim=1).clamp(min=1)
        tool_logits = self.tools_by_states(mean_state) + (self.tools_by_stems(stems) * is_word).sum(dim=1)

        words = self.stems(stems) + self.shapes(shapes) + self.states(states)
        words = functional.pad(functional.dropout(words, _DROPOUT, self.training) * is_word, (0, 0, 1, 1))
        windows = torch.cat([words[:, :-2], words[:, 1:-1], words[:, 2:]], dim=2)
        hidden = functional.relu(self.window(windows) + self.given_tools(tools)[:, None])
        hidden = functional.dropout(hidden, _DROPOUT, self.training)
        constant_logits = self.constants(hidden).masked_fill(~is_word, -torch.inf).amax(dim=1)
        costs = [
            functional.cross_entropy(tool_logits, tools, reduction="none"),
            functional.cross_entropy(self.tags(hidden).transpose(1, 2), tags, reduction="none").sum(dim=1),
            functional.binary_cross_entropy_with_logits(constant_logits, constants, reduction="none").sum(dim=1),
        ]
        return -torch.stack(costs, dim=1)


@register_reranker("tagger")
class Tagger(Reranker):
    """Reads the words of a question, and their states in the family's frozen encoder if it has one."""

    def __init__(self, trained: tuple[_Labels, _Network] | None, examples: Sequence[Pair] = (), seed: int = 0) -> None:
        """Wrap a trained network, or else wait for `attach` to train one on the examples."""
        self._examples, self._seed = examples, seed
        self._encoder: EncodesWords | None = None
        if trained:
            self._labels, self._network = trained

    @classmethod
    def learner(cls, task: Task, model: ModelConfig, training: Any, seed: int, device: str) -> Self:
        if not any(isinstance(question, Constrained) for question, _ in task.examples):
            raise InputError("The reranker tagger is for trained models in the language json. Remove it.")
        examples = Random(seed).sample(task.examples, len(task.examples))
        lengths = list(accumulate(len(question) for question, _ in examples))
        return cls(None, examples[: bisect(lengths, _MOST_CHARACTERS)], seed)

    @classmethod
    def load(cls, read_file: ReadFile, device: str) -> Self:
        labels = _Labels(**json.loads(read_file(_LABELS)))
        with torch.random.fork_rng(devices=[]):  # initialising must not move the caller's generator
            network = _Network(labels)
        network.load_state_dict(safetensors.torch.load(read_file(_WEIGHTS)))
        return cls((labels, network.eval()))

    def attach(self, parser: Parser) -> None:
        self._encoder = parser if isinstance(parser, EncodesWords) else None
        if self._examples:
            with RandomStream(self._seed, torch.device("cpu")).drawing():
                self._train()
            self._examples = ()

    def save(self) -> dict[str, Content]:
        weights = safetensors.torch.save(self._network.state_dict())
        return {_LABELS: json.dumps(asdict(self._labels)).encode(), _WEIGHTS: weights}

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self._network.parameters())

    def propose(self, question: str) -> Sequence[str]:
        return [NO_CALL] if NO_CALL in self._labels.tools else []

    @torch.no_grad()
    def scores(self, pairs: Sequence[Pair]) -> list[Mapping[str, float]]:
        found: list[Mapping[str, float]] = []
        for start in range(0, len(pairs), _SCORED_AT_ONCE):
            batch = pairs[start : start + _SCORED_AT_ONCE]
            wordings = {question: Wording(question) for question, _ in batch}
            words = self._words(wordings, self._states(list(wordings)))
            outlines = [(outline(form, wordings[question]), wordings[question]) for question, form in batch]
            targets = [self._targets(*parts) for parts in outlines]
            rows = self._network([words[question] for question, _ in batch], targets).tolist()
            found += (
                dict(zip(("tools", "tags", "constants"), row, strict=True)) | self._counts(*parts)
                for row, parts in zip(rows, outlines, strict=True)
            )
        return found

    def _counts(self, found: Outline, wording: Wording) -> dict[str, float]:
        """Count the words outside a form's quotes that its tools' commands have not had there."""
        is_declined = found.tools == [NO_CALL]  # it has no arguments to get wrong, so it needs a handicap of its own
        usual = {stem for tool in found.tools for stem in self._labels.loose.get(tool, ())}
        new = [] if is_declined else [stem for stem in _loose_stems(found, wording) if stem not in usual]
        function_words = sum(stem in FUNCTION_WORDS for stem in new)
        return {"no call": is_declined, "new words": len(new) - function_words, "new function words": function_words}

    def _train(self) -> None:
        wordings = {question: Wording(question) for question, _ in self._examples}
        outlines = [outline(form, wordings[question]) for question, form in self._examples]
        uses = Counter(stem for wording in wordings.values() for stem in _stems(wording))
        loose = Counter(
            (tool, stem)
            for found, (question, _) in zip(outlines, self._examples, strict=True)
            for tool in found.tools
            for stem in _loose_stems(found, wordings[question])
        )
        usual: dict[str, list[str]] = {}
        for tool, stem in sorted(key for key, count in loose.items() if count >= _FEWEST_USES and key[0] != NO_CALL):
            usual.setdefault(tool, []).append(stem)
        states = self._states(list(wordings))
        self._labels = _Labels(
            sorted(stem for stem, count in uses.items() if count > 1),
            sorted({tool for found in outlines for tool in found.tools}),
            sorted({key for found in outlines for key, _ in found.quotes}),
            sorted({constant for found in outlines for constant in found.constants}),
            usual,
            states[0].shape[1] if states else 0,
        )
        words = self._words(wordings, states)
        questions = [words[question] for question, _ in self._examples]
        targets = [
            self._targets(found, wordings[pair[0]]) for found, pair in zip(outlines, self._examples, strict=True)
        ]
        self._network = _Network(self._labels)
        optimiser = torch.optim.AdamW(self._network.parameters(), _LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
        steps = min(_MOST_STEPS, max(_FEWEST_STEPS, _PASSES * len(questions) // _BATCH_SIZE))
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1.0, 0.0, steps)
        for _ in range(steps):
            rows = torch.randint(len(questions), (_BATCH_SIZE,)).tolist()
            loss = -self._network([questions[row] for row in rows], [targets[row] for row in rows]).mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
        self._network.eval()

    def _states(self, questions: Sequence[str]) -> list[Tensor] | None:
        states = self._encoder.word_states(questions) if self._encoder else None
        return None if states is None else list(map(torch.from_numpy, states))

    def _words(self, wordings: Mapping[str, Wording], states: Sequence[Tensor] | None) -> dict[str, _Words]:
        words, ids = {}, self._labels.ids["stems"]
        for row, (question, wording) in enumerate(wordings.items()):
            shapes = [
                piece[0][0].isupper() + 2 * any(map(str.isdigit, piece[0])) + 4 * (index >= wording.question_length)
                for index, piece in enumerate(wording.pieces)
            ]
            stems = torch.tensor([ids.get(stem, 0) for stem in _stems(wording)])
            words[question] = _Words(
                stems, torch.tensor(shapes), states[row] if states else torch.zeros(len(shapes), 0)
            )
        return words

    def _targets(self, found: Outline, wording: Wording) -> _Targets:
        def counts(kind: str, names: Iterable[str]) -> Tensor:
            ids = self._labels.ids[kind]
            listed = torch.tensor([ids.get(name, 0) for name in names], dtype=torch.long)
            return torch.bincount(listed, minlength=len(ids) + 1).float()

        tags = [0] * len(wording.pieces)
        for key, (start, end) in found.quotes:
            first = 2 * self._labels.ids["keys"].get(key, 0)
            tags[start:end] = [first, *[first + 1] * (end - start - 1)]
        tools = counts("tools", found.tools)
        return _Targets(
            tools / tools.sum().clamp(min=1), counts("constants", found.constants).clamp(max=1), torch.tensor(tags)
        )


def _loose_stems(found: Outline, wording: Wording) -> list[str]:
    quoted = {index for _, span in found.quotes for index in range(*span)}
    stems = _stems(wording)[: wording.question_length]
    return [stem for index, stem in enumerate(stems) if index not in quoted and stem.isalpha()]


def _stems(wording: Wording) -> list[str]:
    """Return the start of each word. One of the context is told apart, since it says less of the tool."""
    return ["^" * (index >= wording.question_length) + word[:_STEM_LENGTH] for index, word in enumerate(wording.folded)]
