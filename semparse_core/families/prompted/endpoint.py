"""A model behind OpenAI's chat completions API, which many servers also speak.

This file decides what to ask for: how many replies, and with how much room. `connection.py` sends each request.
"""

import json
import math
import threading
from collections import Counter
from typing import Any

from semparse_core.families.prompted.completions import CHARACTERS_PER_TOKEN, Choice, Completion, guessed_tokens
from semparse_core.families.prompted.config import ROOM_FIELDS, PromptedConfig
from semparse_core.families.prompted.connection import Connection
from semparse_core.families.prompted.prompts import Messages
from semparse_core.families.prompted.refusals import Cause, Refusal
from semparse_core.families.prompted.replies import CUT_OFF, FILTERED, NO_ANSWER, Replies, Surroundings, TooLong

_LEAST_ROOM, _MOST_ROOM_TO_THINK = 256, 32_768  # tokens
_MORE_AFTER_A_CUT, _MORE_TO_THINK = 4, 16
_TEMPERATURE = 0.7  # of the replies after the first
_SMALLEST_WINDOW = 512
_PADDING_WORDS = 128
_SHARE_KEPT_AFTER_A_CUT = 0.8  # of a prompt that the server did not read whole


class Endpoint:
    def __init__(self, config: PromptedConfig, surroundings: Surroundings) -> None:
        self._connection = Connection(config, surroundings)
        self._most_prompt_tokens = config.prompt_tokens
        rooms = map(config.request.get, ROOM_FIELDS)
        self._users_room = next((room for room in rooms if isinstance(room, int)), None)
        self._room_to_think = 0  # what the model has needed so far
        self._tokens_read_whole = 0  # the server is known to read a prompt of this many
        self._first_request, self._has_asked = threading.Lock(), False
        self.identity: list[object] = [config.endpoint, config.pretrained]
        if config.request:
            self.identity.append(json.dumps(config.request, sort_keys=True))

    def fits(self, messages: Messages, reply_tokens: int) -> bool:
        return guessed_tokens(messages) <= self._most_prompt_tokens

    def reply_tokens(self, longest_form: str) -> int:
        return max(_LEAST_ROOM, len(longest_form))

    def reply(self, messages: Messages, count: int, reply_tokens: int) -> Replies:
        """Return the likeliest reply, and then drawn ones.

        The first question is asked alone, since it shows what the server refuses and what a request costs.
        """
        with self._first_request:
            if not self._has_asked:
                self._has_asked = True
                return self._reply(messages, count, reply_tokens)
        return self._reply(messages, count, reply_tokens)

    def _reply(self, messages: Messages, count: int, reply_tokens: int) -> Replies:
        completions, room = self._likeliest(messages, reply_tokens)
        choices = completions[-1].choices[:1]
        # Some servers give one choice, whatever `n` is.
        while choices[0].is_whole and len(choices) < count:
            wanted = count - len(choices)
            several = {"n": wanted} if wanted > 1 else {}
            drawn = self._connection.complete(messages, room, temperature=_TEMPERATURE, seed=len(choices), **several)
            if isinstance(drawn, Refusal):
                break
            completions.append(drawn)
            choices += drawn.choices
        input_tokens = sum(completion.input_tokens for completion in completions)
        output_tokens = sum(completion.output_tokens for completion in completions)
        return Replies(_scored(choices), input_tokens, output_tokens, problem=_problem_with(choices[0]))

    def _likeliest(self, messages: Messages, reply_tokens: int) -> tuple[list[Completion], int]:
        """Ask at temperature 0, with more room while the reply is cut off. Return each attempt, and the last room."""
        room = self._users_room or max(reply_tokens, self._room_to_think)
        attempts: list[Completion] = []
        while True:
            completion, given_room = self._with_room_that_fits(messages, room, temperature=0)
            attempts.append(completion)
            choice = completion.choices[0]
            if len(attempts) == 1 and self._is_prompt_cut(messages, completion):
                shorter = _SHARE_KEPT_AFTER_A_CUT * guessed_tokens(messages)
                self._most_prompt_tokens = int(min(self._most_prompt_tokens, completion.input_tokens, shorter))
                raise TooLong
            if not choice.is_cut_off or given_room < room or self._users_room:
                return attempts, given_room
            if (choice.has_thoughts or not choice.text.strip()) and room < _MOST_ROOM_TO_THINK:
                room = self._room_to_think = min(room * _MORE_TO_THINK, _MOST_ROOM_TO_THINK)
            elif room == reply_tokens:
                room *= _MORE_AFTER_A_CUT
            else:
                return attempts, room

    def _with_room_that_fits(self, messages: Messages, room: int, **options: Any) -> tuple[Completion, int]:
        """Halve the room for the reply while the server refuses it. Only then is the prompt taken to be too long."""
        while isinstance(answer := self._connection.complete(messages, room, **options), Refusal):
            if answer.cause is Cause.FILTERED:
                return Completion([Choice(finish_reason="content_filter")]), room
            if answer.cause is Cause.RAN_OUT_OF_ROOM:
                return Completion([Choice(finish_reason="length")], guessed_tokens(messages), room), room
            if room <= _LEAST_ROOM or self._users_room:
                raise TooLong(answer.message)
            room = max(_LEAST_ROOM, room // 2)
        return answer, room

    def _is_prompt_cut(self, messages: Messages, completion: Completion) -> bool:
        """Tell whether the server read only a part of the prompt, as Ollama does without an error.

        Its count of tokens is suspect if it is a usual size for a window, or far too small for the text. The prompt
        is then sent with some more words, and a server whose count does not grow has a full window.
        """
        read = completion.input_tokens
        if not completion.is_counted or read < self._tokens_read_whole:
            return False
        window = max(_SMALLEST_WINDOW, 2 ** round(math.log2(read)))
        is_too_few = read >= 2 * _SMALLEST_WINDOW and guessed_tokens(messages) > 2 * read
        if abs(read - window) > window / 100 and not is_too_few:
            return False
        *earlier, last = messages
        padded = [*earlier, {**last, "content": "and " * _PADDING_WORDS + last["content"]}]
        longer = self._connection.complete(padded, _LEAST_ROOM, temperature=0)
        if isinstance(longer, Refusal):
            return False
        if longer.input_tokens < read + _PADDING_WORDS / CHARACTERS_PER_TOKEN:
            return True
        self._tokens_read_whole = longer.input_tokens
        return False


def _scored(choices: list[Choice]) -> list[tuple[str, float]]:
    """Return the whole replies, best first, by their log-probabilities or, without those, by their shares of votes."""
    whole = [choice for choice in choices if choice.is_whole]
    scores: dict[str, float] = {}
    if all(choice.log_probability is not None for choice in whole):
        for choice in whole:
            scores.setdefault(choice.text, choice.log_probability or 0.0)
    else:
        votes = Counter(choice.text for choice in whole)
        scores = {text: math.log(number / len(choices)) for text, number in votes.items()}
    return sorted(scores.items(), key=lambda scored: -scored[1])


def _problem_with(choice: Choice) -> str | None:
    if choice.is_whole:
        return None
    if choice.finish_reason == "content_filter":
        return FILTERED
    return CUT_OFF if choice.is_cut_off and choice.text.strip() and not choice.has_thoughts else NO_ANSWER
