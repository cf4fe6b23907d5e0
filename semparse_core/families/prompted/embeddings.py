"""Retrieves examples with a sentence encoder. It is apart from retrieval.py because it imports torch."""

from collections.abc import Sequence

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

from semparse_core.families.hub.loading import fetch_model, most_positions
from semparse_core.families.hub.suitability import encoder_parts
from semparse_core.families.prompted.retrieval import Similarities
from semparse_core.neural.operations import without_cudnn_attention

_BATCH_SIZE = 64
_DEFAULT_POSITIONS = 512


class EmbeddingRetriever:
    """Compares questions by the cosine of their mean token vectors."""

    def __init__(self, questions: Sequence[str], name: str, revision: str | None, device: str) -> None:
        settings, self._tokeniser = encoder_parts(name, revision)
        self._model = fetch_model(transformers.AutoModel, "model.embedder", name, revision, settings).to(device)
        batches = [questions[start : start + _BATCH_SIZE] for start in range(0, len(questions), _BATCH_SIZE)]
        self._vectors = torch.cat([self._embed(batch) for batch in batches])

    def similarities(self, question: str) -> Similarities:
        return (self._vectors @ self._embed([question])[0]).cpu().numpy()

    @torch.inference_mode()
    def _embed(self, questions: Sequence[str]) -> torch.Tensor:
        positions = most_positions(self._model.config.to_dict()) or _DEFAULT_POSITIONS
        rows = self._tokeniser(list(questions), truncation=True, max_length=positions - 2)["input_ids"]
        ids = pad_sequence([torch.tensor(row or [0]) for row in rows], batch_first=True, padding_value=-1)
        ids = ids.to(self._model.device)
        ids, mask = ids.clamp(min=0), ids >= 0
        with without_cudnn_attention():
            states = self._model(input_ids=ids, attention_mask=mask).last_hidden_state
        return torch.nn.functional.normalize((states * mask[..., None]).sum(dim=1), dim=1)
