"""Finds like examples by a sentence encoder's mean vectors."""

from collections.abc import Sequence

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from semparse_core.families.hub.loading import fetch_model, most_positions
from semparse_core.families.hub.suitability import encoder_parts
from semparse_core.families.prompted.retrieval import Likeness
from semparse_core.neural.operations import without_cudnn_attention

_BATCH = 64
_USUAL_POSITIONS = 512


class ByEmbeddings:
    def __init__(self, questions: Sequence[str], name: str, revision: str | None, device: str) -> None:
        settings, self._tokeniser = encoder_parts(name, revision)
        self._model = fetch_model(transformers.AutoModel, "model.embedder", name, revision, settings).to(device)
        self._vectors = torch.cat(
            [self._embedded(questions[at : at + _BATCH]) for at in range(0, len(questions), _BATCH)]
        )

    def likeness(self, question: str) -> Likeness:
        return (self._vectors @ self._embedded([question])[0]).cpu().numpy()

    @torch.inference_mode()
    def _embedded(self, questions: Sequence[str]) -> torch.Tensor:
        most = (most_positions(self._model.config.to_dict()) or _USUAL_POSITIONS) - 2
        rows = self._tokeniser(list(questions), truncation=True, max_length=most)["input_ids"]
        ids = pad_sequence([torch.tensor(row or [0]) for row in rows], True, -1).to(self._model.device)
        ids, mask = ids.clamp(min=0), ids >= 0
        with without_cudnn_attention():
            states = self._model(input_ids=ids, attention_mask=mask).last_hidden_state
        return torch.nn.functional.normalize((states * mask[..., None]).sum(dim=1), dim=1)
