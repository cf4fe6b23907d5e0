"""A model from Hugging Face that runs in this process.

The first reply is the greedy one, and further replies branch off where the model was least sure.

A form is mostly copied from the prompt's examples. So each forward pass also checks a few tokens that are guessed from
the prompt (prompt lookup decoding), which is faster and changes no reply. A hybrid model's recurrent state cannot be
rolled back after a wrong guess, so such a model writes one token in each pass.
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
from semparse_core.families.prompted.form_grammar import FormGrammar, TokenMask
from semparse_core.families.prompted.prompts import Messages, without_system_role
from semparse_core.families.prompted.replies import MAX_THINKING_TOKENS, Failure, Replies
from semparse_core.neural.operations import without_cudnn_attention
from semparse_core.sql.sqlite_files import file_stamp

Ids = tuple[int, ...]
_Branch = tuple[float, Ids]  # the cost (negative log-probability) of the start of a reply, and its tokens

_GUESSED_TOKENS, _LONGEST_MATCH = 12, 6
_MIN_LOG_SHARE = math.log(0.1)  # a branch is followed if it has this share of the first reply's probability
_T5_POSITIONS = 512  # T5 has no limit, but was trained on no more
_PROBLEMS = {
    Failure.CUT_OFF: "The reply was cut off. Raise decoding.max_length.",
    Failure.STILL_THINKING: (
        "The model gave no answer, because it thought until its context window was full. "
        "Use a shorter prompt, or set model.grammar, under which it does not think."
    ),
}


class LocalModel:
    """A `LanguageModel` that is causal, or an encoder and a decoder."""

    def __init__(self, config: PromptedConfig, revision: str | None, grammar: FormGrammar | None, device: str) -> None:
        self._name, self._revision = config.pretrained, revision
        self._grammar, self._device = grammar, device
        self._settings, self._tokeniser = generator_parts(config.pretrained, revision)
        self._is_causal = not self._settings.is_encoder_decoder
        default_positions = MAX_THINKING_TOKENS if self._is_causal else _T5_POSITIONS
        self._positions = most_positions(self._settings.to_dict()) or default_positions
        self._max_tokens = min(config.prompt_tokens, self._positions)
        self._decoder_start = self._settings.to_dict().get("decoder_start_token_id") or 0
        self._dtype = weight_type(self._settings, device)
        # A model in a local folder has no revision, so its files identify it.
        stamps = [file_stamp(path) for path in sorted(Path(self._name).glob("*.safetensors"))]
        self.identity: list[object] = [self._name, revision or stamps, str(self._dtype), grammar and grammar.rules]
        self._cache: Any = None  # the key-value cache of a causal model, or else the encoder's output
        self._cached_ids: Ids = ()  # the tokens in the key-value cache
        self._prefix: Ids = ()  # those of them that every prompt starts with

    def fits(self, messages: Messages, token_limit: int) -> bool:
        reply_positions = token_limit if self._is_causal else 0
        return len(self._ids(messages)) + reply_positions <= self._max_tokens

    def default_token_limit(self, longest_form: str) -> int:
        return min(self._max_tokens // 2, 3 * len(self._tokeniser.encode(longest_form)) // 2 + 16)

    def reply(self, messages: Messages, count: int, token_limit: int) -> Replies:
        with torch.inference_mode(), without_cudnn_attention():
            return self._reply(messages, count, token_limit)

    def _reply(self, messages: Messages, count: int, token_limit: int) -> Replies:
        prompt = self._ids(messages)
        self._begin(prompt, self._ids([messages[0], {"role": "user", "content": ""}]))
        mask = self._grammar.token_mask(self._grammar_vocabulary, messages) if self._grammar else None
        branches: list[_Branch] = [(0.0, ())]
        scored: list[tuple[str, float]] = []
        output_tokens, first_cost, failure = 0, None, Failure.CUT_OFF
        for _ in range(count):
            if not branches or (first_cost is not None and first_cost - branches[0][0] < _MIN_LOG_SHARE):
                break
            cost, start = heapq.heappop(branches)
            cost, reply = self._greedy(prompt, start, cost, token_limit, mask, branches)
            if not mask and self._has_begun_to_think(prompt, reply):
                thinking_limit = max(token_limit, min(self._positions - len(prompt), MAX_THINKING_TOKENS))
                cost, reply = self._greedy(prompt, reply, cost, thinking_limit, mask, branches)
                failure = Failure.STILL_THINKING
            output_tokens += len(reply) - len(start)
            if first_cost is None:
                first_cost = cost
            if self._has_ended(reply):
                scored.append((self._text(reply), -cost))
        if not scored:
            return Replies([], len(prompt), output_tokens, failure=failure, problem=_PROBLEMS[failure])
        scored.sort(key=lambda reply: -reply[1])
        return Replies(scored, len(prompt), output_tokens)

    def _has_begun_to_think(self, prompt: Ids, reply: Ids) -> bool:
        """Return whether the reply, or the end of the prompt, opens a `<think>` tag.

        Some models think although their template is told not to, and some templates write the tag themselves.
        """
        is_opened_in_prompt = self._tokeniser.decode(prompt[-8:]).rstrip().endswith(THINK)
        return self._is_causal and (is_opened_in_prompt or THINK in self._tokeniser.decode(reply))

    def _text(self, reply: Ids) -> str:
        """Return a reply without its special tokens and its thinking, whose tags may be special tokens too."""
        end_of_thinking = self._tokeniser.get_added_vocab().get(END_OF_THINKING)
        if end_of_thinking in reply:
            reply = reply[reply.index(end_of_thinking) + 1 :]
        return without_thinking(self._tokeniser.decode(reply, skip_special_tokens=True))

    def _greedy(
        self, prompt: Ids, reply: Ids, cost: float, token_limit: int, mask: TokenMask | None, branches: list[_Branch]
    ) -> _Branch:
        """Continue a reply greedily, and return its cost and tokens. Each step's runner-up is added to `branches`."""
        while not self._has_ended(reply) and len(reply) < token_limit:
            guess = _guess(prompt + reply)[: token_limit - len(reply) - 1] if self._can_roll_back else ()
            rows = self._next_scores(prompt, reply + guess, len(guess) + 1)
            for scores, guessed in zip(rows, (*guess, None), strict=True):
                top = (mask(scores, reply) if mask else scores).topk(2)
                best_score, second_score = top.values.tolist()
                token, runner_up = top.indices.tolist()
                if second_score > -math.inf:
                    heapq.heappush(branches, (cost - second_score, (*reply, runner_up)))
                cost, reply = cost - best_score, (*reply, token)
                if token != guessed or self._has_ended(reply):
                    break
        return cost, reply

    def _begin(self, prompt: Ids, with_no_question: Ids) -> None:
        """Prepare the cache for a new prompt.

        The instructions and the schema are kept from the last prompt. They always get a forward pass of their own,
        so that rounding does not depend on which question came first.
        """
        if not self._is_causal:
            self._cache = self._model.get_encoder()(input_ids=self._tensor(prompt))
            return
        if not self._can_roll_back:
            self._cache, self._cached_ids = None, ()
            return
        prefix = _common_prefix(prompt[:-1], with_no_question)
        if self._cache is None or prefix != self._prefix:
            self._cache, self._cached_ids, self._prefix = transformers.DynamicCache(), (), prefix
            if prefix:
                self._next_scores(prefix, (), 1)
        self._roll_back(len(prefix))

    def _next_scores(self, prompt: Ids, reply: Ids, places: int) -> torch.Tensor:
        """Return the log-probabilities of the next token, after each of the last `places` tokens."""
        if self._is_causal:
            ids = prompt + reply
            if self._can_roll_back:
                self._roll_back(len(_common_prefix(self._cached_ids, ids[: len(ids) - places])))
            elif not self._cached_ids or self._cached_ids != ids[:-1]:
                self._cache, self._cached_ids = transformers.DynamicCache(config=self._model.config), ()
            inputs = {"input_ids": self._tensor(ids[len(self._cached_ids) :]), "logits_to_keep": places}
            output = self._model(**inputs, cache=self._cache, use_cache=True)
            self._cached_ids = ids
        else:
            ids = (self._decoder_start, *reply)
            output = self._model(encoder_outputs=self._cache, decoder_input_ids=self._tensor(ids), use_cache=False)
        return output.logits[0, -places:].float().log_softmax(dim=1)

    def _roll_back(self, length: int) -> None:
        """Roll the key-value cache back to its first `length` tokens."""
        if length < len(self._cached_ids):
            self._cache.crop(length - len(self._cached_ids))
            self._cached_ids = self._cached_ids[:length]

    def _has_ended(self, reply: Ids) -> bool:
        """Return whether a reply is complete.

        A model with no chat template would go on to invent more examples, so its reply ends with its first line.
        """
        if not reply:
            return False
        if reply[-1] in self._end_tokens:
            return True
        return not self._tokeniser.chat_template and "\n" in self._tokeniser.decode(reply).lstrip()

    def _ids(self, messages: Messages) -> Ids:
        """Return a prompt's tokens, laid out by the model's chat template if it has one."""
        messages = [{**turn, "content": self._escaped(turn["content"])} for turn in messages]
        if not self._tokeniser.chat_template:
            layouts = {"system": "{}\n\n", "user": "{}\nAnswer:", "assistant": " {}\n\n"}
            parts = (layouts[turn["role"]].format(turn["content"].removesuffix("\nAnswer:")) for turn in messages)
            return tuple(self._tokeniser.encode("".join(parts), verbose=False))
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        try:
            text = self._tokeniser.apply_chat_template(messages, **options)
        except jinja2.TemplateError:  # it has no system role
            text = self._tokeniser.apply_chat_template(without_system_role(messages), **options)
        return tuple(self._tokeniser.encode(text, add_special_tokens=False, verbose=False))

    def _escaped(self, content: str) -> str:
        """Break up any special token in a text, so that a user's `<|im_end|>` ends no turn."""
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
        """The network, which is loaded only once a reply is missing from the cache."""
        kind = generator_kind(not self._is_causal)
        return fetch_model(kind, PRETRAINED, self._name, self._revision, self._settings, self._dtype).to(self._device)

    @cached_property
    def _can_roll_back(self) -> bool:
        """Whether tokens can be removed from the model's cache, as they can where every layer is plain attention."""
        if not self._is_causal:
            return True
        layers = transformers.DynamicCache(config=self._model.config).layers
        is_stateful = getattr(self._model, "_is_stateful", False)
        return not is_stateful and all(type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers)

    @cached_property
    def _end_tokens(self) -> list[int]:
        """The tokens that end a reply, by the tokeniser or by the model's own settings."""
        configured = self._model.generation_config.eos_token_id
        if not isinstance(configured, list):
            configured = [] if configured is None else [configured]
        return [self._tokeniser.eos_token_id, *configured]

    @cached_property
    def _grammar_vocabulary(self) -> Any:
        from llguidance.hf import from_tokenizer

        return from_tokenizer(self._tokeniser, n_vocab=self._model.get_output_embeddings().out_features)


def _common_prefix(first: Ids, second: Ids) -> Ids:
    for index, (first_token, second_token) in enumerate(zip(first, second, strict=False)):
        if first_token != second_token:
            return first[:index]
    return first[: len(second)]


def _guess(ids: Ids) -> Ids:
    """Guess the next tokens: return what followed the longest earlier match of the last ones, or the latest such."""
    ending_backwards = ids[-_LONGEST_MATCH:][::-1]
    best_end, best_length = 0, 0
    for end in range(len(ids) - 1, 0, -1):
        if ids[end - 1] == ids[-1]:
            length = len(_common_prefix(ids[max(0, end - _LONGEST_MATCH) : end][::-1], ending_backwards))
            if length > best_length:
                best_end, best_length = end, length
    return ids[best_end : best_end + min(_GUESSED_TOKENS, 3 * best_length)]
