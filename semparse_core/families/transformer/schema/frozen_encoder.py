"""A pretrained encoder that is never trained, so that its vectors for a question or a name are computed only once."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import safetensors.torch
import torch
import transformers
from numpy.typing import NDArray

from semparse_core.base.content import Content
from semparse_core.base.progress import with_progress
from semparse_core.families.contract import ReadFile
from semparse_core.families.hub.loading import built, fetch_model, most_positions, plain_tokeniser, shape_of
from semparse_core.families.hub.suitability import ENCODER, encoder_parts
from semparse_core.families.transformer.reader import RESERVED_POSITIONS, for_split_words
from semparse_core.neural.tensor_files import tensor_chunks

Words = tuple[str, ...]
Vectors = NDArray[np.float16]  # [words, 2, the encoder's width]: each word by itself, and then in its context

_SETTINGS, _WEIGHTS = "encoder.json", "encoder.safetensors"
_MOST_CACHED_WORDS = 200_000  # 300 MB for MiniLM
_TEXTS_PER_BATCH = 64


class FrozenEncoder:
    def __init__(self, model: Any, tokeniser: str) -> None:
        model.pooler = None
        self.model = model.eval().requires_grad_(False)
        self.width: int = model.config.hidden_size
        self._stored_tokeniser = tokeniser
        self._tokeniser = plain_tokeniser(tokeniser)
        if positions := most_positions(shape_of(model)):
            self._tokeniser.enable_truncation(positions - RESERVED_POSITIONS)
        self._cache: dict[Words, Vectors] = {}
        self._cached_words = 0

    @classmethod
    def fetch(cls, name: str, revision: str | None) -> Self:
        settings, tokeniser = encoder_parts(name, revision)
        model = fetch_model(transformers.AutoModel, ENCODER, name, revision, settings)
        return cls(model, for_split_words(tokeniser.backend_tokenizer.to_str()))

    @classmethod
    def load(cls, read_file: ReadFile) -> Self:
        stored = json.loads(read_file(_SETTINGS))
        with torch.random.fork_rng(devices=[]):
            encoder = cls(built(transformers.AutoModel, stored["shape"]), stored["tokeniser"])
        encoder.model.load_state_dict(safetensors.torch.load(read_file(_WEIGHTS)))
        return encoder

    def save(self) -> dict[str, Content]:
        settings = {"shape": shape_of(self.model), "tokeniser": self._stored_tokeniser}
        return {_SETTINGS: json.dumps(settings).encode(), _WEIGHTS: tensor_chunks(self.model.state_dict())}

    def vectors(self, texts: Iterable[Words]) -> list[Vectors]:
        """Return the vectors of each text's words. Texts that are new are encoded together, which is quicker."""
        texts = list(texts)
        if self._cached_words > _MOST_CACHED_WORDS:
            self._cache, self._cached_words = {}, 0
        new = sorted({text for text in texts if text not in self._cache}, key=lambda text: (len(text), text))
        for start in with_progress(range(0, len(new), _TEXTS_PER_BATCH), "Running the pretrained encoder"):
            batch = new[start : start + _TEXTS_PER_BATCH]
            self._cache.update(zip(batch, self._encoded(batch), strict=True))
            self._cached_words += sum(map(len, batch))
        return [self._cache[text] for text in texts]

    @torch.no_grad()
    def _encoded(self, texts: Sequence[Words]) -> list[Vectors]:
        """Encode some texts. A word's vector is the mean of its subwords', scaled to a root mean square of 1."""
        splits = [self._tokeniser.encode(list(text), is_pretokenized=True) for text in texts]
        pieces = torch.zeros(len(texts), max(1, *map(len, splits)), dtype=torch.long)
        is_piece = torch.zeros_like(pieces)
        pieces_of_words = torch.zeros(len(texts), max(map(len, texts)), pieces.shape[1])
        for row, split in enumerate(splits):
            pieces[row, : len(split)], is_piece[row, : len(split)] = torch.tensor(split.ids), 1
            places = [(word, piece) for piece, word in enumerate(split.word_ids) if word is not None]
            pieces_of_words[row, [word for word, _ in places], [piece for _, piece in places]] = 1
        layers = self.model(input_ids=pieces, attention_mask=is_piece, output_hidden_states=True).hidden_states
        in_context = layers[len(layers) // 2]  # the last layers of a sentence encoder blur its words together
        alone = self.model.get_input_embeddings()(pieces)
        alone = torch.nn.functional.pad(alone, (0, self.width - alone.shape[-1]))  # ALBERT's are narrower
        vectors = torch.stack([pieces_of_words @ alone, pieces_of_words @ in_context], dim=2)
        scaled = torch.nn.functional.layer_norm(vectors, [self.width], eps=1e-9).half().numpy()
        return [scaled[row, : len(text)].copy() for row, text in enumerate(texts)]
