"""A `transformers` T5 behind the shared trainer and beam search."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import T5ForConditionalGeneration
from transformers.modeling_outputs import BaseModelOutput

from semparse_core.data.codec import END
from semparse_core.neural.batching import IGNORED, Batch, Questions
from semparse_core.neural.network import Network, disagreement

_START = 0  # T5 starts a form with its padding token, where the beam search starts with END


class T5(Network):
    uses_kernels = False

    def __init__(self, model: T5ForConditionalGeneration) -> None:
        super().__init__()
        self.model = model

    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        questions, packing = batch.questions, batch.packing
        logits = self.model(
            input_ids=questions.packing.pad(questions.ids),
            attention_mask=questions.packing.mask,
            decoder_input_ids=packing.pad(batch.previous.masked_fill(batch.previous == END, _START)),
            use_cache=False,
        ).logits
        logits = packing.unpad(logits).float()
        loss = functional.cross_entropy(
            logits, batch.gold, ignore_index=IGNORED, reduction="sum", label_smoothing=label_smoothing
        )
        return loss + consistency * disagreement(logits.log_softmax(dim=1), batch.gold) if consistency else loss

    def start_decoding(self, questions: Questions) -> "CachedState":
        return CachedState(self.model, questions)


class CachedState:
    def __init__(self, model: T5ForConditionalGeneration, questions: Questions) -> None:
        self._model = model
        self._mask = questions.packing.mask
        self._memory = model.encoder(questions.packing.pad(questions.ids), self._mask).last_hidden_state
        self._cache: Any = None

    def step(self, tokens: Tensor) -> Tensor:
        output = self._model(
            encoder_outputs=BaseModelOutput(self._memory),
            attention_mask=self._mask,
            decoder_input_ids=tokens.masked_fill(tokens == END, _START)[:, None],
            cache=self._cache,
            use_cache=True,
        )
        self._cache = output.past_key_values
        scores = output.logits[:, 0].float().log_softmax(dim=1)
        scores[:, _START] = -torch.inf
        return scores

    def reorder(self, rows: Tensor) -> None:
        self._mask, self._memory = self._mask[rows], self._memory[rows]
        if self._cache is not None:
            self._cache.reorder_cache(rows)
