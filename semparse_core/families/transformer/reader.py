"""A pretrained encoder, such as MiniLM, BERT or XLM-R, whose output feeds the Transformer's own encoder."""

import json
from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any, cast

import torch
import transformers
from tokenizers import Tokenizer, normalizers
from torch import Tensor, nn

from semparse_core.data.codec import Codec, EncodedQuestion
from semparse_core.families.hub.loading import built, fetch_model, most_positions, plain_tokeniser, shape_of, too_long
from semparse_core.families.hub.suitability import ENCODER, encoder_parts
from semparse_core.neural.batching import IGNORED, Questions
from semparse_core.neural.hardware import multiplies_in_bfloat16

RESERVED_POSITIONS = 2  # RoBERTa and its kin number their positions from 2
_MOST_READ_AHEAD = 10_000  # questions: about 100 MB for each layer of MiniLM
_BATCH_SIZE = 48

_States = dict[tuple[int, ...], Tensor]


@dataclass(frozen=True)
class ReaderCodec(Codec):
    """A codec that also splits words into the encoder's subwords. Its JSON is enough to build the encoder again."""

    tokeniser: str = ""
    encoder_shape: str = ""

    def problem_with(self, question: str) -> str | None:
        pieces = len(self._untruncated_tokeniser.encode(self.notation.words(question), is_pretokenized=True))
        return too_long(pieces, self._positions - RESERVED_POSITIONS) if self._positions else None

    def encode_question(self, question: str) -> EncodedQuestion:
        words = self.notation.words(question)
        split = self._tokeniser.encode(words, is_pretokenized=True)
        first_piece_of: dict[int | None, int] = {}
        for piece, word in enumerate(split.word_ids):
            first_piece_of.setdefault(word, piece)
        # The end mark, which follows the words, gets piece 0, which stands for the whole question.
        starts = [first_piece_of.get(word, 0) for word in range(len(words) + 1)]
        return replace(super().encode_question(question), pieces=split.ids or [0], piece_starts=starts)

    @cached_property
    def _untruncated_tokeniser(self) -> Tokenizer:
        return plain_tokeniser(self.tokeniser)

    @cached_property
    def _positions(self) -> int | None:
        return most_positions(json.loads(self.encoder_shape))

    @cached_property
    def _tokeniser(self) -> Tokenizer:
        tokeniser = plain_tokeniser(self.tokeniser)
        if self._positions:  # recombination can make a training question longer than any that was checked
            tokeniser.enable_truncation(self._positions - RESERVED_POSITIONS)
        return tokeniser


class PretrainedReader(nn.Module):
    """Runs the pretrained encoder, and projects its output to the Transformer's width.

    Several `layers` are evenly spaced from the embeddings to the last. The lower ones keep more of each word itself.
    """

    def __init__(self, model: Any, width: int, layers: int = 1) -> None:
        super().__init__()
        model.pooler = None  # unused, so it would get no gradient
        self.model = model
        self._layers = layers
        read_width = layers * model.config.hidden_size
        self.into = nn.Sequential(nn.LayerNorm(read_width), nn.Linear(read_width, width))
        # A frozen encoder's outputs, by a question's subwords: for the training examples, and for an epoch's new ones.
        self._of_examples: _States = {}
        self._of_epoch: _States = {}

    def forward(self, questions: Questions) -> Tensor:
        """Return a row for each word, from the encoder's output for its first subword."""
        pieces, starts = cast(Tensor, questions.pieces), cast(Tensor, questions.piece_starts)
        if self._is_frozen and self.model.training:
            self.model.eval()
        states = self._read_already(pieces) if self.training and self._is_frozen and pieces.is_cpu else None
        if states is None:
            states = self._read(pieces)
        rows = questions.packing.sequences * states.shape[1] + starts
        return self.into(states.flatten(0, 1).index_select(0, rows))

    def read_ahead(self, examples: Sequence[EncodedQuestion], of_epoch: Sequence[EncodedQuestion]) -> None:
        """Run a frozen encoder on an epoch's questions, in large batches. The examples' are kept for later epochs.

        Rounding depends on the batch, so the batches depend on the arguments alone, and a resumed run is the same.
        """
        if not self._is_frozen or not self.into[0].weight.is_cpu:
            return
        self.model.eval()
        if not self._of_examples:
            self._of_examples = self._read_all(tuple(question.pieces) for question in examples[:_MOST_READ_AHEAD])
        new = (pieces for question in of_epoch if (pieces := tuple(question.pieces)) not in self._of_examples)
        self._of_epoch = self._read_all(islice(new, _MOST_READ_AHEAD))

    def word_states(self, questions: Sequence[EncodedQuestion]) -> list[Any]:
        """Return the frozen encoder's output for the words of each question, as a numpy array."""
        self.model.eval()
        keys = [tuple(question.pieces) for question in questions]
        states = ChainMap(self._of_examples, self._read_all(key for key in keys if key not in self._of_examples))
        rows = (states[key][list(question.piece_starts[:-1])] for key, question in zip(keys, questions, strict=True))
        return [nn.functional.layer_norm(row.float(), row.shape[-1:]).detach().half().cpu().numpy() for row in rows]

    @property
    def _is_frozen(self) -> bool:
        return not any(parameter.requires_grad for parameter in self.model.parameters())

    def _read(self, pieces: Tensor) -> Tensor:
        """Return the states of the chosen layers side by side, as [questions, pieces, layers * their width]."""
        inputs = {"input_ids": pieces.clamp(min=0), "attention_mask": pieces != IGNORED}
        if self._layers == 1:
            return self.model(**inputs).last_hidden_state
        states = self.model(**inputs, output_hidden_states=True).hidden_states
        chosen = [states[round(place * (len(states) - 1) / (self._layers - 1))] for place in range(self._layers)]
        return torch.cat([nn.functional.layer_norm(layer, layer.shape[-1:]) for layer in chosen], dim=2)

    def _read_all(self, questions: Iterable[tuple[int, ...]]) -> _States:
        states: _States = {}
        shortest_first = iter(sorted(dict.fromkeys(questions), key=len))
        with torch.autocast("cpu", enabled=multiplies_in_bfloat16(torch.device("cpu"))):
            while batch := list(islice(shortest_first, _BATCH_SIZE)):
                pieces = nn.utils.rnn.pad_sequence(list(map(torch.tensor, batch)), True, IGNORED)
                read = zip(batch, self._read(pieces.to(self.model.device)), strict=True)
                states.update((question, rows[: len(question)].half()) for question, rows in read)
        return states

    def _read_already(self, pieces: Tensor) -> Tensor | None:
        """Return a batch's states from `read_ahead`, or None unless it has read all its questions."""
        keys = [tuple(piece for piece in row if piece != IGNORED) for row in pieces.tolist()]
        states = [self._of_examples.get(key, self._of_epoch.get(key)) for key in keys]
        if any(found is None for found in states):
            return None
        return nn.utils.rnn.pad_sequence(cast(list[Tensor], states), batch_first=True).float()


def fetch_encoder(name: str, revision: str | None, codec: Codec) -> tuple[Any, ReaderCodec]:
    settings, tokeniser = encoder_parts(name, revision)
    model = fetch_model(transformers.AutoModel, ENCODER, name, revision, settings)
    return model, _reader_codec(
        codec, for_split_words(tokeniser.backend_tokenizer.to_str()), json.dumps(shape_of(model))
    )


def for_split_words(stored: str) -> str:
    """Return a tokeniser's JSON, adapted to questions that are already split into words.

    A byte-level tokeniser, such as RoBERTa's, would take a word with no space before it for the end of another.
    """
    tokeniser = plain_tokeniser(stored)
    if tokeniser.encode(["is", "the"], is_pretokenized=True).ids == tokeniser.encode("is the").ids:
        return stored
    tokeniser.normalizer = normalizers.Sequence([*filter(None, [tokeniser.normalizer]), normalizers.Prepend(" ")])
    return tokeniser.to_str()


def stored_encoder(stored: dict[str, Any]) -> tuple[Any, ReaderCodec]:
    codec = _reader_codec(Codec.from_json(stored), stored["tokeniser"], stored["encoder_shape"])
    return built(transformers.AutoModel, json.loads(codec.encoder_shape)), codec


def _reader_codec(codec: Codec, tokeniser: str, shape: str) -> ReaderCodec:
    return ReaderCodec(
        codec.source_words,
        codec.target_tokens,
        codec.longest_form,
        codec.notation,
        tokeniser,
        shape,
        has_shapes=codec.has_shapes,
    )
