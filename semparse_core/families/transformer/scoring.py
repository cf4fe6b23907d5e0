"""A parser that can also give the log-probability of a form that it did not write."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any, cast

import torch

from semparse_core.data.codec import END, UNKNOWN, Codec
from semparse_core.families.sequence import SequenceLearner, SequenceParser
from semparse_core.families.transformer.model import Transformer
from semparse_core.neural.batching import pack_batch

_UNWRITABLE = -12.0  # the log-probability of a token that a network can neither write nor copy
_BATCH_SIZE = 128


class TransformerParser(SequenceParser):
    def scores(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return the log-probability of each form given its question. An ensemble gives its members' mean."""
        codec = cast(Codec, self.codec)
        by_member = [_log_probabilities(cast(Transformer, network), codec, pairs) for network in self._members]
        return list(map(fmean, zip(*by_member, strict=True)))

    def word_states(self, questions: Sequence[str]) -> list[Any] | None:
        """Return a frozen encoder's output for each word of each question, or None if there is no such encoder."""
        network = cast(Transformer, self.network)
        if network.reader is None or network.config.encoder_rate:
            return None
        return network.reader.word_states(list(map(self.codec.encode_question, questions)))


class TransformerLearner(SequenceLearner, TransformerParser):
    def word_states(self, questions: Sequence[str]) -> list[Any] | None:
        self.network.start_epoch(self._examples, ())  # so that the examples are read once, for training too
        return super().word_states(questions)


@torch.inference_mode()
def _log_probabilities(network: Transformer, codec: Codec, pairs: Sequence[tuple[str, str]]) -> list[float]:
    network.eval()
    totals = []
    for start in range(0, len(pairs), _BATCH_SIZE):
        examples, targets = [], []
        for source, target in pairs[start : start + _BATCH_SIZE]:
            question, tokens = codec.encode_question(source), codec.form_tokens(target, source)
            ids = codec.encode_tokens(tokens)
            copies = dict(zip(question.words, question.copy_ids, strict=False)) if network.config.copies else {}
            examples.append((question, ids))
            for id_, token in zip(ids, tokens, strict=False):
                targets.append(copies.get(token, UNKNOWN) if id_ == UNKNOWN else id_)
            targets.append(END)
        batch = pack_batch(examples, network.output.weight.device)
        scores = network.token_log_probabilities(*network.teacher_forced(batch))
        chosen = scores.gather(1, torch.tensor(targets, device=scores.device)[:, None])[:, 0].clamp(min=_UNWRITABLE)
        totals += batch.packing.pad(chosen).sum(dim=1).tolist()
    return totals
