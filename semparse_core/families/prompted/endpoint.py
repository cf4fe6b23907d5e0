"""A model behind OpenAI's chat completions API, which many servers also speak."""

import math
import re
from collections import Counter
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from semparse_core.base.errors import InputError, Unavailable
from semparse_core.families.prompted.config import PromptedConfig
from semparse_core.families.prompted.keys import KEY, key_for
from semparse_core.families.prompted.prompts import Messages
from semparse_core.families.prompted.rate import SharedRate
from semparse_core.families.prompted.replies import Replies, TooLong

_CHARACTERS_PER_TOKEN = 3  # fewer than is usual, since the tokeniser is not known
_LEAST_REPLY_TOKENS, _MORE_AFTER_A_CUT = 256, 4
_TEMPERATURE = 0.7  # of the replies after the first
_PAUSES = (1, 2, 4, 8, 15, 30)  # seconds, after each failure in a row
_MOST_REFUSALS, _LONGEST_RETRY_AFTER = 30, 600
_OPTIONAL = ("logprobs", "n", "seed", "temperature", "max_tokens")  # some models refuse each
_PROMPT_TOO_LONG = re.compile(r"context[ _](length|size|window)|too long|too many tokens", re.IGNORECASE)


class Endpoint:
    def __init__(self, config: PromptedConfig) -> None:
        self._config, self._address = config, str(config.endpoint)
        self._key = key_for(self._address)
        self._client = openai.OpenAI(
            base_url=self._address, api_key=self._key or "none", timeout=config.timeout_seconds, max_retries=0
        )
        self._rate = SharedRate(self._address, config.requests_per_minute)
        self._refused: set[str] = set()
        self.identity: list[object] = [self._address, config.pretrained]

    def fits(self, messages: Messages, reply_tokens: int) -> bool:
        return _tokens_in(messages) <= self._config.prompt_tokens

    def reply_tokens(self, longest_form: str) -> int:
        return max(_LEAST_REPLY_TOKENS, len(longest_form))

    def reply(self, messages: Messages, count: int, reply_tokens: int) -> Replies:
        """The likeliest reply, and then drawn ones. Scores are log-probabilities or, without those, shares of votes."""
        answers = [self._completion(messages, max_tokens=reply_tokens, temperature=0)]
        if answers[0].choices[0].finish_reason == "length":
            reply_tokens *= _MORE_AFTER_A_CUT
            answers.append(self._completion(messages, max_tokens=reply_tokens, temperature=0))
        choices = answers[-1].choices[:1]
        while len(choices) < count:  # some servers give one choice, whatever `n` is
            drawn = {"temperature": _TEMPERATURE, "n": count - len(choices), "seed": len(choices)}
            answers.append(self._completion(messages, max_tokens=reply_tokens, **drawn))
            choices += answers[-1].choices
        whole = [one for one in choices if one.finish_reason != "length" and one.message and one.message.content]
        votes = Counter(one.message.content for one in whole)
        if all(one.logprobs and one.logprobs.content for one in whole):
            scores = {one.message.content: sum(token.logprob for token in one.logprobs.content) for one in whole[::-1]}
        else:
            scores = {text: math.log(number / len(choices)) for text, number in votes.items()}
        scored = sorted(((text, scores[text]) for text in votes), key=lambda one: -one[1])
        inputs, outputs = zip(*(_usage(answer, messages) for answer in answers), strict=True)
        return Replies(scored, sum(inputs), sum(outputs))

    def _completion(self, messages: Any, **options: Any) -> Any:
        """Raises Unavailable once waiting has not helped, so that an outage never counts as a wrong answer."""
        pauses, refusals = iter(_PAUSES), 0
        while True:
            self._rate.wait()
            sent = {name: value for name, value in {**options, "logprobs": True}.items() if name not in self._refused}
            if "max_tokens" in self._refused:
                sent["max_completion_tokens"] = options["max_tokens"]
            asked_for = None
            try:
                answer = self._client.chat.completions.create(model=self._config.pretrained, messages=messages, **sent)
                if getattr(answer, "choices", None):
                    return answer
                cause = "its reply has no choices"
            except (openai.APIConnectionError, ValueError) as error:  # the second is a body that was cut short
                cause = "it took too long" if isinstance(error, openai.APITimeoutError) else "the connection failed"
            except openai.APIStatusError as error:
                if error.status_code < 500 and error.status_code not in (408, 409, 429):
                    self._learn_from(error, sent)
                    continue
                cause, asked_for = f"status {error.status_code}", _retry_after(error.response.headers)
                refusals += 1
            is_told = asked_for is not None and asked_for <= _LONGEST_RETRY_AFTER and refusals <= _MOST_REFUSALS
            if (pause := asked_for if is_told else next(pauses, None)) is None or (asked_for or 0) > pause:
                raise Unavailable(f"{self._address} did not answer ({cause})")
            self._rate.hold(pause)

    def _learn_from(self, error: openai.APIStatusError, sent: dict[str, Any]) -> None:
        """Gives up an option that the model refuses. Raises where the fault is another."""
        said = " ".join(error.message.replace(self._key or "\0", "***").split())[:300]
        if error.status_code in (401, 403):  # whose text may quote a part of the key
            raise InputError(
                f"{self._address} refused the key. Set {KEY} to a valid one on each machine that runs this."
            )
        if _PROMPT_TOO_LONG.search(said):
            raise TooLong
        named = [
            name for name in _OPTIONAL if name in sent and (name == error.param or re.search(rf"\b{name}\b", said))
        ]
        if error.status_code not in (400, 422) or not named:
            raise InputError(f"{self._address} refused the request. Check model.endpoint and model.pretrained. {said}")
        self._refused.add(named[0])


def _retry_after(headers: Any) -> float | None:
    """In seconds. The header holds those, or a date."""
    given = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", given):
        return float(given)
    try:
        return max(0.0, (parsedate_to_datetime(given).replace(tzinfo=UTC) - datetime.now(UTC)).total_seconds())
    except ValueError:
        return None


def _usage(answer: Any, messages: Messages) -> tuple[int, int]:
    """Guessed, where the server does not say."""
    if answer.usage:
        return answer.usage.prompt_tokens or 0, answer.usage.completion_tokens or 0
    written = [{"content": one.message.content or ""} for one in answer.choices if one.message]
    return _tokens_in(messages), _tokens_in(written)


def _tokens_in(messages: Messages) -> int:
    return sum(len(message["content"]) for message in messages) // _CHARACTERS_PER_TOKEN
