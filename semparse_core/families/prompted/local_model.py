"""A model from Hugging Face, run here.

A form is mostly copied from the prompt's examples, so each pass checks a run of tokens that is guessed from those. The
replies are just those of greedy decoding. Further ones branch off where the model was least sure.

A hybrid model's recurrent state cannot be taken back after a wrong guess, so such a model writes one token a pass.
"""

import heapq
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
import torch
import transformers
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from semparse_core.families.hub.loading import fetch_model, generator_kind, most_positions, weight_type
from semparse_core.families.hub.suitability import PRETRAINED, generator_parts
from semparse_core.families.prompted.config import PromptedConfig
from semparse_core.families.prompted.extraction import END_OF_THINKING, THINK, without_thinking
from semparse_core.families.prompted.form_grammar import FormGrammar, Masks
from semparse_core.families.prompted.prompts import Messages, without_system_role
from semparse_core.families.prompted.replies import CUT_OFF, NO_ANSWER, Replies
from semparse_core.neural.operations import without_cudnn_attention
from semparse_core.sql.sqlite_files import file_stamp

Ids = tuple[int, ...]
_Branch = tuple[float, Ids]  # the start of a reply, after its cost: the negated log-probability

_GUESSED_TOKENS, _LONGEST_MATCH = 12, 6
_LEAST_SHARE = math.log(0.1)  # of the first reply's chance, for a branch to be followed
_MOST_TO_THINK = 32_768  # tokens
_T5_POSITIONS = 512  # it has no limit, but was trained on no more


class LocalModel:
    def __init__(self, config: PromptedConfig, revision: str | None, grammar: FormGrammar | None, device: str) -> None:
        self._name, self._revision, self._grammar, self._device = config.pretrained, revision, grammar, device
        self._settings, self._tokeniser = generator_parts(config.pretrained, revision)
        self._is_causal = not self._settings.is_encoder_decoder
        positions = most_positions(self._settings.to_dict()) or (_MOST_TO_THINK if self._is_causal else _T5_POSITIONS)
        self._positions, self._most_tokens = positions, min(config.prompt_tokens, positions)
        self._start = self._settings.to_dict().get("decoder_start_token_id") or 0
        self._type = weight_type(self._settings, device)
        stamps = [file_stamp(path) for path in sorted(Path(self._name).glob("*.safetensors"))]  # of a folder's files
        self.identity: list[object] = [self._name, revision or stamps, str(self._type), grammar and grammar.rules]
        self._cache: Any = None
        self._cached: Ids = ()  # the tokens that it holds
        self._head: Ids = ()

    def fits(self, messages: Messages, reply_tokens: int) -> bool:
        return len(self._ids(messages)) + reply_tokens * self._is_causal <= self._most_tokens

    def reply_tokens(self, longest_form: str) -> int:
        return min(self._most_tokens // 2, 3 * len(self._tokeniser.encode(longest_form)) // 2 + 16)

    def reply(self, messages: Messages, count: int, reply_tokens: int) -> Replies:
        with torch.inference_mode(), without_cudnn_attention():
            return self._reply(messages, count, reply_tokens)

    def _reply(self, messages: Messages, count: int, reply_tokens: int) -> Replies:
        prompt = self._ids(messages)
        self._begin(prompt, self._ids([messages[0], {"role": "user", "content": ""}]))
        masks = self._grammar.masks(self._pieces, messages) if self._grammar else None
        branches: list[_Branch] = [(0.0, ())]
        scored, written, first_cost, problem = [], 0, None, CUT_OFF
        for _ in range(count):
            if not branches or (first_cost is not None and first_cost - branches[0][0] < _LEAST_SHARE):
                break
            cost, start = heapq.heappop(branches)
            cost, reply = self._greedy(prompt, start, cost, reply_tokens, masks, branches)
            if not masks and self._has_begun_to_think(prompt, reply):
                room = max(reply_tokens, min(self._positions - len(prompt), _MOST_TO_THINK))
                cost, reply = self._greedy(prompt, reply, cost, room, masks, branches)
                problem = NO_ANSWER
            written, first_cost = written + len(reply) - len(start), cost if first_cost is None else first_cost
            if self._has_ended(reply):
                scored.append((self._text(reply), -cost))
        scored.sort(key=lambda reply: -reply[1])
        return Replies(scored, len(prompt), written, problem=None if scored else problem)

    def _has_begun_to_think(self, prompt: Ids, reply: Ids) -> bool:
        """Some models think whatever their template is told, and some templates write the opening tag themselves."""
        is_opened_in_prompt = self._tokeniser.decode(prompt[-8:]).rstrip().endswith(THINK)
        return self._is_causal and (is_opened_in_prompt or THINK in self._tokeniser.decode(reply))

    def _text(self, reply: Ids) -> str:
        """Return a reply without its special tokens and its thoughts, whose tags may be special tokens too."""
        end_of_thinking = self._tokeniser.get_added_vocab().get(END_OF_THINKING)
        if end_of_thinking in reply:
            reply = reply[reply.index(end_of_thinking) + 1 :]
        return without_thinking(self._tokeniser.decode(reply, skip_special_tokens=True))

    def _greedy(
        self, prompt: Ids, reply: Ids, cost: float, most: int, masks: Masks | None, branches: list[_Branch]
    ) -> _Branch:
        while not self._has_ended(reply) and len(reply) < most:
            guess = _guess(prompt + reply)[: most - len(reply) - 1] if self._can_take_back else ()
            for row, guessed in zip(
                self._next_scores(prompt, reply + guess, len(guess) + 1), (*guess, None), strict=True
            ):
                (best, second), (token, rival) = (one.tolist() for one in (masks(row, reply) if masks else row).topk(2))
                if second > -math.inf:
                    heapq.heappush(branches, (cost - second, (*reply, rival)))
                cost, reply = cost - best, (*reply, token)
                if token != guessed or self._has_ended(reply):
                    break
        return cost, reply

    def _begin(self, prompt: Ids, with_no_question: Ids) -> None:
        """The instructions and the schema are read once, and always on their own, so that they round alike."""
        if not self._is_causal:
            self._cache = self._model.get_encoder()(input_ids=self._tensor(prompt))
            return
        if not self._can_take_back:
            self._cache, self._cached = None, ()
            return
        head = _shared_start(prompt[:-1], with_no_question)
        if self._cache is None or head != self._head:
            self._cache, self._cached, self._head = transformers.DynamicCache(), (), head
            if head:
                self._next_scores(head, (), 1)
        self._keep(len(head))

    def _next_scores(self, prompt: Ids, reply: Ids, places: int) -> torch.Tensor:
        """The log-probabilities of what follows each of the last tokens."""
        if self._is_causal:
            ids = prompt + reply
            if self._can_take_back:
                self._keep(len(_shared_start(self._cached, ids[: len(ids) - places])))
            elif not self._cached or self._cached != ids[:-1]:
                self._cache, self._cached = transformers.DynamicCache(config=self._model.config), ()
            inputs = {"input_ids": self._tensor(ids[len(self._cached) :]), "logits_to_keep": places}
            output = self._model(**inputs, cache=self._cache, use_cache=True)
            self._cached = ids
        else:
            ids = (self._start, *reply)
            output = self._model(encoder_outputs=self._cache, decoder_input_ids=self._tensor(ids), use_cache=False)
        return output.logits[0, -places:].float().log_softmax(dim=1)

    def _keep(self, length: int) -> None:
        if length < len(self._cached):
            self._cache.crop(length - len(self._cached))
            self._cached = self._cached[:length]

    def _has_ended(self, reply: Ids) -> bool:
        """A model with no chat template would go on to invent more examples."""
        if not reply or reply[-1] in self._ends:
            return bool(reply)
        return not self._tokeniser.chat_template and "\n" in self._tokeniser.decode(reply).lstrip()

    def _ids(self, messages: Messages) -> Ids:
        messages = [{**one, "content": self._as_text(one["content"])} for one in messages]
        if not self._tokeniser.chat_template:
            answers = {"system": "{}\n\n", "user": "{}\nAnswer:", "assistant": " {}\n\n"}
            parts = (answers[one["role"]].format(one["content"].removesuffix("\nAnswer:")) for one in messages)
            return tuple(self._tokeniser.encode("".join(parts), verbose=False))
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        try:
            text = self._tokeniser.apply_chat_template(messages, **options)
        except jinja2.TemplateError:  # it has no system role
            text = self._tokeniser.apply_chat_template(without_system_role(messages), **options)
        return tuple(self._tokeniser.encode(text, add_special_tokens=False, verbose=False))

    def _as_text(self, content: str) -> str:
        """A user's `<|im_end|>` ends no turn."""
        for token in self._special_tokens:
            content = content.replace(token, f"{token[0]} {token[1:]}")
        return content

    def _tensor(self, ids: Sequence[int]) -> torch.Tensor:
        return torch.tensor([ids], device=self._device)

    @cached_property
    def _special_tokens(self) -> list[str]:
        return [token.content for token in self._tokeniser.added_tokens_decoder.values() if token.special]

    @cached_property
    def _model(self) -> Any:
        """Only when a reply is not in the cache."""
        kind = generator_kind(not self._is_causal)
        return fetch_model(kind, PRETRAINED, self._name, self._revision, self._settings, self._type).to(self._device)

    @cached_property
    def _can_take_back(self) -> bool:
        """Whether tokens can be removed from the model's cache, as they can where every layer is plain attention."""
        if not self._is_causal:
            return True
        layers = transformers.DynamicCache(config=self._model.config).layers
        is_stateful = getattr(self._model, "_is_stateful", False)
        return not is_stateful and all(type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers)

    @cached_property
    def _ends(self) -> list[int]:
        own = self._model.generation_config.eos_token_id
        return [self._tokeniser.eos_token_id, *(own if isinstance(own, list) else [own] if own is not None else [])]

    @cached_property
    def _pieces(self) -> Any:
        from llguidance.hf import from_tokenizer

        return from_tokenizer(self._tokeniser, n_vocab=self._model.get_output_embeddings().out_features)


def _shared_start(first: Ids, second: Ids) -> Ids:
    pairs = enumerate(zip(first, second, strict=False))
    return first[: next((at for at, (one, other) in pairs if one != other), len(second))]


def _guess(ids: Ids) -> Ids:
    """What followed the latest earlier place that ends most like this text."""
    best, best_length = 0, 0
    for end in range(len(ids) - 1, 0, -1):
        if ids[end - 1] == ids[-1]:
            length = len(_shared_start(ids[max(0, end - _LONGEST_MATCH) : end][::-1], ids[-_LONGEST_MATCH:][::-1]))
            best, best_length = (end, length) if length > best_length else (best, best_length)
    return ids[best : best + min(_GUESSED_TOKENS, 3 * best_length)]
