"""A `transformers` model behind the shared trainer and beam search."""

import sys
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers.modeling_outputs import BaseModelOutput

from semparse_core.data.codec import END
from semparse_core.families.pretrained.codec import SHIFT
from semparse_core.neural.batching import Batch, Questions
from semparse_core.neural.network import Network, disagreement

_MASKED = -1e4


class Pretrained(Network):
    sorts_batches = True

    def __init__(
        self, model: Any, end_id: int, start_id: int, most_positions: int | None, is_saved_whole: bool
    ) -> None:
        super().__init__()
        self._is_saved_whole = is_saved_whole
        self.model = model
        self._end_id = end_id
        self.start_id = start_id
        self.most_positions = most_positions or sys.maxsize
        self.is_causal: bool = not model.config.is_encoder_decoder

    def saved_weights(self) -> dict[str, Tensor]:
        """Return all the weights, or with LoRA only the adapters."""
        return {name: weight for name, weight in self.named_parameters() if self._is_saved_whole or "lora_" in name}

    def model_ids(self, ids: Tensor) -> Tensor:
        """Turn our ids into the model's. END, as an input, becomes the token that starts the form."""
        return (ids - SHIFT).masked_fill(ids < SHIFT, 0 if self.is_causal else self.start_id)

    def log_probabilities(self, logits: Tensor) -> Tensor:
        """Turn the model's logits into log-probabilities over our ids, in which its end token is END."""
        shifted = functional.pad(logits.float(), (SHIFT, 0), value=_MASKED)
        shifted[:, END] = logits[:, self._end_id]
        shifted[:, SHIFT + self._end_id] = _MASKED
        return shifted.log_softmax(dim=1)

    def loss(self, batch: Batch, label_smoothing: float, consistency: float = 0.0) -> Tensor:
        ids, mask = self.prompts(batch.questions)
        packing = batch.packing
        previous = packing.pad(self.model_ids(batch.previous))
        if self.is_causal:  # the prompt's last piece takes the place of the start
            ids = torch.cat([ids, previous[:, 1:]], dim=1)
            mask = torch.cat([mask, packing.mask[:, 1:]], dim=1)
            inputs = {"input_ids": ids, "position_ids": self.positions_in(mask), "logits_to_keep": previous.shape[1]}
        else:
            inputs = {"input_ids": ids, "decoder_input_ids": previous}
        logits = self.model(**inputs, attention_mask=mask, use_cache=False).logits[:, -previous.shape[1] :]
        scores = self.log_probabilities(packing.unpad(logits))
        loss = (1 - label_smoothing) * functional.nll_loss(scores, batch.gold, reduction="sum")
        if label_smoothing:
            loss = loss - label_smoothing * scores.clamp(min=_MASKED / 100).mean(dim=1).sum()
        return loss + consistency * disagreement(scores, batch.gold) if consistency else loss

    def prompts(self, questions: Questions) -> tuple[Tensor, Tensor]:
        """Return the questions' padded ids and their mask.

        A causal model's are padded on the left, so that every form follows its prompt directly.
        """
        ids, mask = questions.packing.pad(questions.ids), questions.packing.mask
        if not self.is_causal:
            return ids, mask
        order = mask.long().argsort(dim=1, stable=True)
        return ids.gather(1, order), mask.gather(1, order)

    def positions_in(self, mask: Tensor) -> Tensor:
        return (mask.cumsum(dim=1) - 1).clamp(0, self.most_positions - 1)

    def start_decoding(self, questions: Questions) -> "CachedState":
        return CachedState(self, questions)


class CachedState:
    """The beams of a search, over the model's own cache of keys and values."""

    def __init__(self, network: Pretrained, questions: Questions) -> None:
        self._network = network
        self._inputs, self._mask = network.prompts(questions)  # the ids, or below the encoder's output
        if not network.is_causal:
            self._inputs = network.model.get_encoder()(input_ids=self._inputs, attention_mask=self._mask)[0]
        self._cache: Any = None
        self._steps = 0
        self._vocabulary_size = 0

    def step(self, tokens: Tensor) -> Tensor:
        network, ids = self._network, self._network.model_ids(tokens)[:, None]
        self._steps += 1
        if self._steps > network.most_positions:  # a form that has not ended by its last position is no candidate
            return torch.full((len(tokens), self._vocabulary_size), -torch.inf, device=tokens.device)
        if not network.is_causal:
            inputs: dict[str, Any] = {"encoder_outputs": BaseModelOutput(self._inputs), "decoder_input_ids": ids}
        elif self._cache is None:
            inputs = {"input_ids": self._inputs, "position_ids": network.positions_in(self._mask), "logits_to_keep": 1}
        else:
            self._mask = functional.pad(self._mask, (0, 1), value=True)
            inputs = {"input_ids": ids, "position_ids": network.positions_in(self._mask)[:, -1:]}
        output = network.model(**inputs, attention_mask=self._mask, cache=self._cache, use_cache=True)
        self._cache = output.past_key_values
        scores = network.log_probabilities(output.logits[:, -1])
        if network.is_causal:
            scores[self._mask.sum(dim=1) > network.most_positions] = -torch.inf
        else:
            scores[:, SHIFT + network.start_id] = -torch.inf
        self._vocabulary_size = scores.shape[1]
        return scores

    def reorder(self, rows: Tensor) -> None:
        self._mask, self._inputs = self._mask[rows], self._inputs[rows]
        if self._cache is not None:
            self._cache.reorder_cache(rows)
