"""A pretrained encoder, such as MiniLM, BERT or XLM-R, under the Transformer's own."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import transformers
from tokenizers import Tokenizer
from torch import Tensor, nn

from semparse_core.data.codec import Codec, EncodedQuestion
from semparse_core.families.hub.loading import built, fetch_model, fetch_tokeniser, fetching, plain_tokeniser, shape_of
from semparse_core.neural.batching import IGNORED, Questions

_MOST_PIECES = 500  # such encoders have 512 positions
_MOST_REMEMBERED = 10_000  # questions: about 200 MB for MiniLM


@dataclass(frozen=True)
class ReaderCodec(Codec):
    """Also splits each word as the encoder does. Its JSON holds all that it takes to build the encoder again."""

    tokeniser: str = ""
    encoder_shape: str = ""

    def encode_question(self, question: str) -> EncodedQuestion:
        words = self.notation.words(question)
        split = self._tokeniser.encode(words, is_pretokenized=True)
        firsts = {word: place for place, word in reversed(list(enumerate(split.word_ids)))}
        starts = [firsts.get(word, 0) for word in range(len(words) + 1)]  # the end mark takes the whole question's
        return replace(super().encode_question(question), pieces=split.ids or [0], piece_starts=starts)

    @cached_property
    def _tokeniser(self) -> Tokenizer:
        tokeniser = plain_tokeniser(self.tokeniser)
        tokeniser.enable_truncation(_MOST_PIECES)
        return tokeniser


class PretrainedReader(nn.Module):
    def __init__(self, model: Any, width: int) -> None:
        super().__init__()
        model.pooler = None  # unused, so it would get no gradient
        self.model = model
        self.into = nn.Sequential(nn.LayerNorm(model.config.hidden_size), nn.Linear(model.config.hidden_size, width))
        self._remembered: dict[bytes, Tensor] = {}

    def forward(self, questions: Questions) -> Tensor:
        """For each word, from its first piece."""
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
        """Alone, so that the rounding does not depend on the batch, and a resumed run comes out the same."""
        key = pieces.numpy().tobytes()
        if (states := self._remembered.get(key)) is None:
            states = self.model(input_ids=pieces[None]).last_hidden_state[0]
            if len(self._remembered) < _MOST_REMEMBERED:
                self._remembered[key] = states
        return states


def fetch_encoder(name: str, codec: Codec) -> tuple[Any, ReaderCodec]:
    with fetching("model.encoder", name):
        model, tokeniser = fetch_model(transformers.AutoModel, name), fetch_tokeniser(name)
        if model.config.is_encoder_decoder:
            raise ValueError("it has a decoder too, which the family `pretrained` is for")
    return model, _extended(codec, tokeniser.backend_tokenizer.to_str(), json.dumps(shape_of(model)))


def stored_encoder(stored: dict[str, Any]) -> tuple[Any, ReaderCodec]:
    codec = _extended(Codec.from_json(stored), stored["tokeniser"], stored["encoder_shape"])
    return built(transformers.AutoModel, json.loads(codec.encoder_shape)), codec


def _extended(codec: Codec, tokeniser: str, shape: str) -> ReaderCodec:
    return ReaderCodec(codec.source_words, codec.target_tokens, codec.longest_form, codec.notation, tokeniser, shape)
