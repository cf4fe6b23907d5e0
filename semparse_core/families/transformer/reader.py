"""A pretrained encoder, such as MiniLM, BERT or XLM-R, under the Transformer's own."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import transformers
from tokenizers import Tokenizer, normalizers
from torch import Tensor, nn

from semparse_core.data.codec import Codec, EncodedQuestion
from semparse_core.families.hub.loading import built, fetch_model, most_positions, plain_tokeniser, shape_of, too_long
from semparse_core.families.hub.suitability import ENCODER, encoder_parts
from semparse_core.neural.batching import IGNORED, Questions

RESERVED_POSITIONS = 2  # RoBERTa and its kin number their positions from 2
_MAX_CACHED = 10_000  # questions: about 200 MB for MiniLM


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
    """Runs the pretrained encoder, and projects its output to the Transformer's width."""

    def __init__(self, model: Any, width: int) -> None:
        super().__init__()
        model.pooler = None  # unused, so it would get no gradient
        self.model = model
        self.into = nn.Sequential(nn.LayerNorm(model.config.hidden_size), nn.Linear(model.config.hidden_size, width))
        self._cache: dict[bytes, Tensor] = {}

    def forward(self, questions: Questions) -> Tensor:
        """Return a row for each word, from the encoder's output for its first subword."""
        pieces, starts = cast(Tensor, questions.pieces), cast(Tensor, questions.piece_starts)
        is_frozen = not any(parameter.requires_grad for parameter in self.model.parameters())
        if is_frozen and self.model.training:
            self.model.eval()
        if is_frozen and self.training and pieces.is_cpu:
            states = nn.utils.rnn.pad_sequence([self._read_once(row[row != IGNORED]) for row in pieces], True)
        else:
            states = self.model(input_ids=pieces.clamp(min=0), attention_mask=pieces != IGNORED).last_hidden_state
        rows = questions.packing.sequences * states.shape[1] + starts
        return self.into(states.flatten(0, 1).index_select(0, rows))

    def _read_once(self, pieces: Tensor) -> Tensor:
        """Return the frozen encoder's output for one question, from the cache if it is there.

        The question is encoded alone, so that rounding does not depend on its batch and a resumed run is the same.
        """
        key = pieces.numpy().tobytes()
        if (states := self._cache.get(key)) is None:
            states = self.model(input_ids=pieces[None]).last_hidden_state[0]
            if len(self._cache) < _MAX_CACHED:
                self._cache[key] = states
        return states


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
