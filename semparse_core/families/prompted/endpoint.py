"""A model behind OpenAI's chat completions API, which many other servers also speak.

This file decides what to ask for: how many replies, and with which token limit. connection.py sends each request.
"""

import json
import math
import threading
from collections import Counter
from dataclasses import asdict
from typing import Any

from semparse_core.families.prompted.cache import CacheFile
from semparse_core.families.prompted.completions import CHARACTERS_PER_TOKEN, Choice, Completion, estimated_tokens
from semparse_core.families.prompted.config import TOKEN_LIMIT_FIELDS, PromptedConfig
from semparse_core.families.prompted.connection import Connection
from semparse_core.families.prompted.environment import StudyEnvironment
from semparse_core.families.prompted.prompts import Messages
from semparse_core.families.prompted.refusals import Cause, Refusal
from semparse_core.families.prompted.replies import MAX_THINKING_TOKENS, Failure, PromptTooLong, Replies

_MIN_TOKEN_LIMIT = 256
_GROWTH_AFTER_A_CUT, _GROWTH_FOR_THINKING = 4, 16  # the factors by which a token limit is raised
_SAMPLING_TEMPERATURE = 0.7
_SMALLEST_WINDOW = 512  # tokens
_PADDING_WORDS = 128
_SHARE_KEPT_AFTER_TRUNCATION = 0.8  # of a prompt that the server did not read whole


class _Exchange:
    """The requests for one prompt. Each completion is saved as it comes, until the prompt's replies are complete.

    Where an outage or the budget interrupts the exchange, a later one replays those completions instead of paying
    for them again. It starts from the same token limit, so that it makes the same requests.
    """

    def __init__(self, connection: Connection, file: CacheFile, messages: Messages, first_limit: int) -> None:
        self._connection, self._file, self.messages = connection, file, messages
        saved = file.read() or {}
        self.first_limit: int = saved.get("first_limit", first_limit)
        self._completions: dict[str, dict[str, Any]] = saved.get("completions", {})

    def complete(self, token_limit: int, padding: str = "", **options: Any) -> Completion | Refusal:
        """Make one request. Any `padding` goes at the start of the last message."""
        request = json.dumps([token_limit, len(padding), options])
        if saved := self._completions.get(request):
            return Completion(**{**saved, "choices": [Choice(**choice) for choice in saved["choices"]]})
        *earlier, last = self.messages
        messages = [*earlier, {**last, "content": padding + last["content"]}]
        answer = self._connection.complete(messages, token_limit, **options)
        if isinstance(answer, Completion):
            self._completions[request] = asdict(answer)
            self._file.write({"first_limit": self.first_limit, "completions": self._completions})
        return answer


class Endpoint:
    """A `LanguageModel` on a server. Several threads may use it at once."""

    def __init__(self, config: PromptedConfig, environment: StudyEnvironment) -> None:
        self.identity: list[object] = [config.endpoint, config.pretrained]
        if config.request:
            self.identity.append(json.dumps(config.request, sort_keys=True))
        self._connection = Connection(config, environment)
        self._storage = environment.storage
        self._max_prompt_tokens = config.prompt_tokens
        self._fixed_limit: int | None = None  # the user's, which is never raised or lowered
        self._limit_key = "decoding.max_length"  # the setting that raises the token limit
        for name in TOKEN_LIMIT_FIELDS:
            if isinstance(limit := config.request.get(name), int):
                self._fixed_limit, self._limit_key = limit, f"model.request.{name}"
                break
        self._thinking_limit = 0  # the token limit that the model's thinking has needed so far
        self._known_window = 0  # the server is known to read a prompt of this many tokens whole
        self._first_prompt_lock, self._has_asked = threading.Lock(), False

    def fits(self, messages: Messages, token_limit: int) -> bool:
        return estimated_tokens(messages) <= self._max_prompt_tokens

    def default_token_limit(self, longest_form: str) -> int:
        return max(_MIN_TOKEN_LIMIT, len(longest_form))

    def reply(self, messages: Messages, count: int, token_limit: int) -> Replies:
        """Return the greedy reply, and sampled ones up to `count`.

        The first prompt is sent alone, since it shows what the server refuses and what a request costs.
        """
        with self._first_prompt_lock:
            if not self._has_asked:
                self._has_asked = True
                return self._run_exchange(messages, count, token_limit)
        return self._run_exchange(messages, count, token_limit)

    def _run_exchange(self, messages: Messages, count: int, token_limit: int) -> Replies:
        file = CacheFile(self._storage, ["unfinished", self.identity, messages, count, token_limit])
        first_limit = self._fixed_limit or max(token_limit, self._thinking_limit)
        try:
            replies = self._ask(_Exchange(self._connection, file, messages, first_limit), count, token_limit)
        except PromptTooLong:
            file.delete()  # the server may have a larger window next time
            raise
        file.delete()
        return replies

    def _ask(self, exchange: _Exchange, count: int, form_limit: int) -> Replies:
        completions, token_limit = self._ask_greedily(exchange, form_limit)
        choices = completions[-1].choices[:1]
        failure = choices[0].failure
        while not failure and len(choices) < count:  # some servers give one choice, whatever `n` is
            missing = count - len(choices)
            options: dict[str, Any] = {"n": missing} if missing > 1 else {}
            sampled = exchange.complete(token_limit, temperature=_SAMPLING_TEMPERATURE, seed=len(choices), **options)
            if isinstance(sampled, Refusal):
                break
            completions.append(sampled)
            choices += sampled.choices
        return Replies(
            _scored(choices),
            input_tokens=sum(completion.input_tokens for completion in completions),
            output_tokens=sum(completion.output_tokens for completion in completions),
            failure=failure,
            problem=self._explain(failure, token_limit) if failure else None,
        )

    def _ask_greedily(self, exchange: _Exchange, form_limit: int) -> tuple[list[Completion], int]:
        """Ask at temperature 0, and again with a higher token limit while the reply is cut off.

        Return every attempt, and the last limit. `form_limit` is the limit that should do for a form without thinking.
        """
        token_limit = exchange.first_limit
        attempts: list[Completion] = []
        while True:
            completion, accepted_limit = self._ask_within_window(exchange, token_limit)
            attempts.append(completion)
            if len(attempts) == 1 and self._is_prompt_truncated(exchange, completion):
                shorter = _SHARE_KEPT_AFTER_TRUNCATION * estimated_tokens(exchange.messages)
                self._max_prompt_tokens = int(min(self._max_prompt_tokens, completion.input_tokens, shorter))
                raise PromptTooLong
            if accepted_limit < token_limit or self._fixed_limit:
                return attempts, accepted_limit
            failure = completion.choices[0].failure
            if failure is Failure.STILL_THINKING and token_limit < MAX_THINKING_TOKENS:
                token_limit = min(token_limit * _GROWTH_FOR_THINKING, MAX_THINKING_TOKENS)
                self._thinking_limit = max(self._thinking_limit, token_limit)
            elif failure is Failure.CUT_OFF and token_limit == form_limit:
                token_limit *= _GROWTH_AFTER_A_CUT
            else:
                return attempts, token_limit

    def _ask_within_window(self, exchange: _Exchange, token_limit: int) -> tuple[Completion, int]:
        """Return the greedy completion, and the token limit that the server accepted for it.

        While the server finds the request too long, the limit is halved. Only then is the prompt to blame.
        """
        while isinstance(answer := exchange.complete(token_limit, temperature=0), Refusal):
            if answer.cause is Cause.FILTERED:
                return Completion([Choice(finish_reason="content_filter")]), token_limit
            if token_limit <= _MIN_TOKEN_LIMIT or self._fixed_limit:
                raise PromptTooLong(answer.message)
            token_limit = max(_MIN_TOKEN_LIMIT, token_limit // 2)
        return answer, token_limit

    def _is_prompt_truncated(self, exchange: _Exchange, completion: Completion) -> bool:
        """Return whether the server read only a part of the prompt, as Ollama does without an error.

        Its count of tokens is suspect if it is a usual size for a context window, or far too small for the text. The
        prompt is then sent with some more words, and a server whose count does not grow has a full window.
        """
        tokens_read = completion.input_tokens
        if not completion.has_usage or tokens_read < self._known_window:
            return False
        window = max(_SMALLEST_WINDOW, 2 ** round(math.log2(tokens_read)))
        is_window_size = abs(tokens_read - window) <= window / 100
        is_too_few = tokens_read >= 2 * _SMALLEST_WINDOW and estimated_tokens(exchange.messages) > 2 * tokens_read
        if not (is_window_size or is_too_few):
            return False
        padded = exchange.complete(_MIN_TOKEN_LIMIT, padding="and " * _PADDING_WORDS, temperature=0)
        if isinstance(padded, Refusal):
            return False
        if padded.input_tokens < tokens_read + _PADDING_WORDS / CHARACTERS_PER_TOKEN:
            return True
        self._known_window = padded.input_tokens
        return False

    def _explain(self, failure: Failure, token_limit: int) -> str:
        """Return what went wrong with a reply, and what the user can do about it."""
        higher_limit = f"{self._limit_key} above {token_limit}, if the server allows that"
        return {
            Failure.FILTERED: "The endpoint's content filter blocked the prompt or the reply.",
            Failure.CUT_OFF: f"The reply was cut off. Raise {higher_limit}.",
            Failure.STILL_THINKING: (
                "The model gave no answer, because it used its whole token limit for thinking. Ask for less thinking, "
                f"as with model.request.reasoning_effort: low, or raise {higher_limit}."
            ),
            Failure.EMPTY: "The endpoint's reply was empty each time. It is not cached, so a new run asks again.",
        }[failure]


def _scored(choices: list[Choice]) -> list[tuple[str, float]]:
    """Return the complete replies, best first. A score is a log-probability or, without those, a log share of votes."""
    complete = [choice for choice in choices if not choice.failure]
    scores: dict[str, float] = {}
    if all(choice.log_probability is not None for choice in complete):
        for choice in complete:
            scores.setdefault(choice.text, choice.log_probability or 0.0)
    else:
        for text, votes in Counter(choice.text for choice in complete).items():
            scores[text] = math.log(votes / len(choices))
    return sorted(scores.items(), key=lambda scored: -scored[1])
