"""The parser and learner of any network that writes a form token by token."""

import copy
import json
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, Protocol, Self, cast

import safetensors.torch
import torch

from semparse_core.augment.training_set import TrainingSet
from semparse_core.base.candidate import Candidate
from semparse_core.base.config import DecodingConfig, TrainingConfig
from semparse_core.base.content import Content
from semparse_core.base.errors import InputError, OutOfMemory
from semparse_core.base.progress import with_progress
from semparse_core.data.codec import UNKNOWN, Codec, EncodedQuestion
from semparse_core.data.notation import Notation, SpanNotation
from semparse_core.data.notation.constraint import Constrained, Constraint
from semparse_core.families.contract import Parser, ReadFile
from semparse_core.logic.grammar import Grammar
from semparse_core.neural.batching import EncodedExample
from semparse_core.neural.beam_search import DecoderState, beam_search
from semparse_core.neural.decoder_states import ConstrainedState, EnsembleState, GrammarAutomaton, GrammarState
from semparse_core.neural.device_errors import is_out_of_memory
from semparse_core.neural.network import Network
from semparse_core.neural.randomness import RandomStream
from semparse_core.neural.tensor_files import tensor_chunks
from semparse_core.neural.trainer import Trainer

CODEC, GRAMMAR, WEIGHTS = "codec.json", "grammar.json", "weights.safetensors"
_WIDEST_BEAM = 256


class TokenCodec(Protocol):
    """Turns questions and forms into ids, and ids back into forms."""

    @property
    def longest_form(self) -> int: ...

    @property
    def target_tokens(self) -> list[str]: ...

    @property
    def notation(self) -> Notation: ...

    def problem_with(self, question: str) -> str | None: ...

    def encode_question(self, question: str) -> EncodedQuestion: ...

    def encode_form(self, form: str, question: str = "") -> list[int]: ...

    def decode_form(self, ids: Sequence[int], question: EncodedQuestion) -> str: ...

    def to_json(self) -> dict[str, Any]: ...


class SequenceParser:
    """Parses by beam search over one network, or over an ensemble of them."""

    _rows_per_batch = 640  # questions times the beam's size

    def __init__(self, network: Network, codec: TokenCodec, grammar: Grammar | None, device: str) -> None:
        self.device = torch.device(device)
        self.network = network.to(self.device)
        self.codec = codec
        self._grammar = grammar
        self._automaton: GrammarAutomaton | None = None
        self._members = [self.network]

    @classmethod
    def load(
        cls,
        build: Callable[[], Network],
        codec: TokenCodec,
        grammar: Grammar | None,
        read_file: ReadFile,
        device: str,
    ) -> Self:
        with torch.random.fork_rng(devices=[]):  # initialising must not move the caller's generator
            network = build()
        network.load_weights(safetensors.torch.load(read_file(WEIGHTS)))
        return cls(network, codec, grammar, device)

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for network in self._members for parameter in network.parameters())

    def save(self) -> dict[str, Content]:
        files: dict[str, Content] = {
            CODEC: json.dumps(self.codec.to_json()).encode(),
            WEIGHTS: tensor_chunks(self.network.saved_weights()),
        }
        if self._grammar:
            files[GRAMMAR] = json.dumps(self._grammar.to_json()).encode()
        return files

    def joined(self, others: Sequence[Parser]) -> "SequenceParser":
        ensemble = copy.copy(self)
        ensemble._members = [self.network, *(cast(SequenceParser, other).network for other in others)]
        return ensemble

    def parse(self, questions: Sequence[str], decoding: DecodingConfig, n_best: int) -> list[list[Candidate]]:
        """Return each question's candidates. One that the grammar leaves with none is retried with a wider beam."""
        parses = self.parse_once(questions, decoding, n_best)
        beam_size = max(decoding.beam_size, n_best)
        # A grammar of tokens cannot see all of a language's syntax, so a whole beam may end in refused forms.
        unparsed = [row for row, candidates in enumerate(parses) if not candidates]
        if self._grammar and unparsed and beam_size < _WIDEST_BEAM:
            wider = decoding.model_copy(update={"beam_size": min(4 * beam_size, _WIDEST_BEAM)})
            retried = self.parse([questions[row] for row in unparsed], wider, n_best)
            for row, candidates in zip(unparsed, retried, strict=True):
                parses[row] = candidates
        return parses

    @torch.inference_mode()
    def parse_once(self, questions: Sequence[str], decoding: DecodingConfig, n_best: int) -> list[list[Candidate]]:
        """Search once, in batches of questions of similar length. A batch that runs out of memory is halved."""
        for network in self._members:
            if network.training:
                network.eval()
        encoded = [self.codec.encode_question(question) for question in questions]
        order = sorted(range(len(encoded)), key=lambda row: len(encoded[row].ids))
        beam_size = max(decoding.beam_size, n_best)
        parses: dict[int, list[Candidate]] = {}
        while len(parses) < len(order):
            rows = order[len(parses) : len(parses) + max(1, self._rows_per_batch // beam_size)]
            try:
                found = self._parse_batch([encoded[row] for row in rows], decoding, beam_size, n_best)
            except (MemoryError, RuntimeError) as error:
                if not is_out_of_memory(error):
                    raise
                if len(rows) == 1:
                    raise OutOfMemory(
                        "out of memory in decoding a single question; lower decoding.beam_size or decoding.max_length"
                    ) from error
                self._rows_per_batch = len(rows) // 2 * beam_size
            else:
                parses.update(zip(rows, found, strict=True))
        return [parses[row] for row in range(len(encoded))]

    def _parse_batch(
        self, questions: Sequence[EncodedQuestion], decoding: DecodingConfig, beam_size: int, n_best: int
    ) -> list[list[Candidate]]:
        def is_well_formed(row: int, tokens: list[int]) -> bool:
            return self.codec.notation.is_well_formed(self.codec.decode_form(tokens, questions[row]))

        max_length = self.codec.longest_form * 5 // 4 + 5
        if self._constraints(questions):  # a form may then quote all of a question, however long
            max_length += max(len(question.ids) for question in questions)
        found = beam_search(
            self._start_decoding(questions),
            len(questions),
            beam_size=beam_size,
            max_length=decoding.max_length or max_length,
            n_best=n_best,
            length_penalty=decoding.length_penalty,
            device=self.device,
            accepts=is_well_formed if self._grammar else None,
        )
        return [
            [Candidate(self.codec.decode_form(result.tokens, question), result.score) for result in hypotheses]
            for question, hypotheses in zip(questions, found, strict=True)
        ]

    def _start_decoding(self, questions: Sequence[EncodedQuestion]) -> DecoderState:
        packed = self.network.pack_questions(questions, self.device)
        states = [network.start_decoding(packed) for network in self._members]
        state = EnsembleState(states) if len(states) > 1 else states[0]
        if constraints := self._constraints(questions):
            return ConstrainedState(state, questions, constraints, self.codec.target_tokens)
        return self.constrain(self._grammar, state, questions) if self._grammar else state

    def _constraints(self, questions: Sequence[EncodedQuestion]) -> list[Constraint]:
        """Return each question's decoding constraint, or none if the network writes trees or phrases."""
        texts = [question.text for question in questions if isinstance(question.text, Constrained)]
        if len(texts) < len(questions) or not isinstance(self.codec, Codec):
            return []
        notation, has_phrases = self.codec.notation, any(" " in token for token in self.codec.target_tokens)
        is_plain = isinstance(notation, SpanNotation) and not notation.as_trees and not has_phrases
        return [text.constraint for text in texts] if is_plain else []

    def constrain(self, grammar: Grammar, state: DecoderState, questions: Sequence[EncodedQuestion]) -> DecoderState:
        """Wrap a decoder state so that it keeps to the grammar."""
        self._automaton = self._automaton or GrammarAutomaton(grammar, self.codec.target_tokens)
        return GrammarState(state, self._automaton)


class SequenceLearner(SequenceParser):
    """A `SequenceParser` that builds a new network and trains it."""

    def __init__(
        self,
        build: Callable[[], Network],
        codec: TokenCodec,
        grammar: Grammar | None,
        data: TrainingSet,
        training: TrainingConfig,
        seed: int,
        device: str,
    ) -> None:
        for row, (question, _) in enumerate(data.examples, 1):
            if problem := codec.problem_with(question):
                raise InputError(f"Training question {row}, '{question[:60]}...', {problem}")
        self._randomness = RandomStream(seed, torch.device(device))
        with self._randomness.drawing():
            super().__init__(build(), codec, grammar, device)
        self._data = data
        self._examples = [self._encode(*example) for example in with_progress(data.examples, "Encoding the examples")]
        self._trainer = Trainer(self.network, self._examples, training, self.device)

    def train_epoch(self) -> float:
        with self._randomness.drawing():
            if not self._data.varies:
                return self._trainer.train_epoch()
            # The seed comes from the random stream, so a resumed run draws the same examples.
            drawn = self._data.draw(int(torch.randint(2**62, ())))
            return self._trainer.train_epoch([self._encode_drawn(pair, row) for row, pair in enumerate(drawn)])

    def snapshot(self) -> Content:
        with self._randomness.drawing():
            return self._trainer.snapshot()

    def restore(self, snapshot: BinaryIO) -> None:
        with self._randomness.drawing():
            self._trainer.restore(snapshot)

    def _encode(self, question: str, form: str) -> EncodedExample:
        return self.codec.encode_question(question), self.codec.encode_form(form, question)

    def _encode_drawn(self, drawn: tuple[str, str], row: int) -> EncodedExample:
        """Encode an augmented pair. Where the network could not read or write it, return the original at `row`."""
        if drawn == self._data.examples[row] or self.codec.problem_with(drawn[0]):
            return self._examples[row]
        question, form = self._encode(*drawn)
        is_writable = UNKNOWN not in form and len(form) <= self.codec.longest_form + 1
        return (question, form) if is_writable else self._examples[row]
