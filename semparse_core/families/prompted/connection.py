"""Sends one request to an endpoint: it keeps to the rate, pays from the account, and retries transient failures."""

import re
import time
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from semparse_core.base.errors import InputError, Unavailable
from semparse_core.families.prompted.completions import CHARACTERS_PER_TOKEN, Choice, Completion, estimated_tokens
from semparse_core.families.prompted.config import TOKEN_LIMIT_FIELDS, PromptedConfig
from semparse_core.families.prompted.environment import StudyEnvironment
from semparse_core.families.prompted.keys import KEY, key_for
from semparse_core.families.prompted.payments import Charge
from semparse_core.families.prompted.prompts import Messages, without_system_role
from semparse_core.families.prompted.rate import RateLimiter
from semparse_core.families.prompted.refusals import SYSTEM_ROLE, Cause, Refusal, read_refusal
from semparse_core.families.prompted.replies import Failure

_TIMEOUT_SECONDS = 600  # long, since a model may think for minutes, and a request that is given up may still be billed
_CONNECT_TIMEOUT_SECONDS = 20
_RETRY_PAUSES = (1, 2, 4, 8, 15, 30)  # seconds, after each failure in a row
_RETRIES_OF_AN_EMPTY_REPLY = 2
_MAX_RETRY_AFTERS, _LONGEST_RETRY_AFTER = 30, 600  # how often, and for how many seconds, that header is obeyed
_OPTIONAL_FIELDS = ("logprobs", "n", "seed", "temperature", "max_tokens")  # some models refuse each of these
_TOKENS_WITHOUT_A_LIMIT = 131_072  # the worst case of a reply where the user has removed the token limit


class _TransientFailure(Exception):
    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Connection:
    def __init__(self, config: PromptedConfig, environment: StudyEnvironment) -> None:
        self._config = config
        self._address = str(config.endpoint)
        self._account = environment.account if config.has_price else None
        self._key = key_for(self._address)
        timeout = openai.Timeout(_TIMEOUT_SECONDS, connect=_CONNECT_TIMEOUT_SECONDS)
        self._client = openai.OpenAI(
            base_url=self._address, api_key=self._key or "none", timeout=timeout, max_retries=0
        )
        self._rate = RateLimiter(self._address, config.requests_per_minute, environment)
        self._unsupported: set[str] = set()  # what the server has refused, and later requests leave out

    def complete(self, messages: Messages, token_limit: int, **options: Any) -> Completion | Refusal:
        """Return the completion, or a refusal that concerns only this prompt or its token limit.

        An outage raises Unavailable, so that it never counts as a wrong answer. An empty reply is asked for again, but
        is returned in the end, since some models give one to some prompts every time.
        """
        answer = self._send_with_retries(messages, token_limit, options)
        for pause in _RETRY_PAUSES[:_RETRIES_OF_AN_EMPTY_REPLY]:
            if isinstance(answer, Refusal) or any(choice.failure is not Failure.EMPTY for choice in answer.choices):
                break
            time.sleep(pause)
            answer = self._send_with_retries(messages, token_limit, options)
        return answer

    def _send_with_retries(self, messages: Messages, token_limit: int, options: dict[str, Any]) -> Completion | Refusal:
        """Send a request until it is answered, waiting out transient failures and dropping unsupported fields."""
        pauses, failures = iter(_RETRY_PAUSES), 0
        while True:
            self._rate.wait()
            try:
                answer = self._send(messages, token_limit, options)
            except _TransientFailure as failure:
                failures += 1
                pause = failure.retry_after
                if pause is None or pause > _LONGEST_RETRY_AFTER or failures > _MAX_RETRY_AFTERS:
                    pause = next(pauses, None)
                if pause is None or pause < (failure.retry_after or 0):
                    raise Unavailable(f"{self._address} did not answer ({failure})") from None
                self._rate.pause(pause)
                continue
            if isinstance(answer, Completion):
                return answer
            if answer.cause is not Cause.UNSUPPORTED:
                self._raise_if_fatal(answer)
                return answer
            self._unsupported.add(answer.unsupported)

    def _send(self, messages: Messages, token_limit: int, options: dict[str, Any]) -> Completion | Refusal:
        """Send a request once. Where its reply is lost, as after a timeout, it counts at its worst-case cost."""
        body, droppable = self._body(messages, token_limit, options)
        with self._reserve(messages, body) as charge:
            try:
                completion = Completion.read(
                    self._client.post("/chat/completions", body=body, cast_to=object), messages
                )
            except ValueError:
                raise _TransientFailure("its reply is not a whole chat completion") from None
            except openai.APIConnectionError as error:
                if type(error.__cause__).__name__.startswith("Connect"):  # so the server never got the request
                    charge.usd = 0.0
                timed_out = isinstance(error, openai.APITimeoutError)
                raise _TransientFailure("it took too long" if timed_out else "the connection failed") from None
            except openai.APIStatusError as error:
                charge.usd = 0.0
                refusal = read_refusal(error.status_code, error.response.text, droppable, self._key)
                if refusal.cause is Cause.TRANSIENT:
                    cause = f"status {error.status_code}: {refusal.message}"
                    raise _TransientFailure(cause, _retry_after(error.response.headers)) from None
                if refusal.cause is not Cause.TOKEN_LIMIT_REACHED:
                    return refusal
                # This error stands for replies that were cut off, so it is counted as they would be.
                cut_off = [Choice(finish_reason="length")] * body.get("n", 1)
                completion = Completion(cut_off, estimated_tokens(messages), token_limit * len(cut_off))
            charge.usd = self._config.usd_for(completion.input_tokens, completion.output_tokens)
        if not completion.choices:
            raise _TransientFailure("its reply has no choices")
        return completion

    def _reserve(self, messages: Messages, body: dict[str, Any]) -> AbstractContextManager[Charge]:
        """Reserve a request's worst case, in which each of its replies runs to the token limit."""
        if self._account is None:
            return nullcontext(Charge())
        # Bytes are counted, because a character outside ASCII often takes a token of its own.
        prompt_bytes = sum(len(message["content"].encode(errors="replace")) for message in messages)
        token_limit = max(body.get(name, 0) for name in TOKEN_LIMIT_FIELDS) or _TOKENS_WITHOUT_A_LIMIT
        usd = self._config.usd_for(prompt_bytes // CHARACTERS_PER_TOKEN, token_limit * body.get("n", 1))
        return self._account.reserve(usd)

    def _body(self, messages: Messages, token_limit: int, options: dict[str, Any]) -> tuple[dict[str, Any], set[str]]:
        """Return the request's body, and those parts of it that may be dropped. The user's own fields never are."""
        unsupported = set(self._unsupported)  # a copy, since other threads add to it
        user_fields = self._config.request
        our_fields = {name: value for name, value in {**options, "logprobs": True}.items() if name not in unsupported}
        if user_fields.keys().isdisjoint(TOKEN_LIMIT_FIELDS):
            our_fields["max_completion_tokens" if "max_tokens" in unsupported else "max_tokens"] = token_limit
        droppable = {name for name in _OPTIONAL_FIELDS if name in our_fields and name not in user_fields}
        if SYSTEM_ROLE in unsupported:
            messages = without_system_role(messages)
        else:
            droppable.add(SYSTEM_ROLE)
        body = {"model": self._config.pretrained, "messages": messages, **our_fields, **user_fields}
        return {name: value for name, value in body.items() if value is not None}, droppable

    def _raise_if_fatal(self, refusal: Refusal) -> None:
        """Raise an error for a refusal that every other request would get too."""
        server_says = f"It says: {refusal.message}"
        if refusal.cause is Cause.NO_CREDIT:
            raise Unavailable(f"{self._address} has no credit left for this key. {server_says.rstrip('.')}")
        if refusal.cause is Cause.KEY:
            raise InputError(
                f"{self._address} refused access. Set {KEY} to a key that may use the model. On a cluster, set it on "
                f"the head, which passes it to the workers that have none. {server_says}"
            )
        if refusal.cause is Cause.OTHER:
            keys = "model.endpoint, model.pretrained and model.request"
            raise InputError(f"{self._address} refused the request. Check {keys}. {server_says}")


def _retry_after(headers: Any) -> float | None:
    """Return the seconds that the Retry-After header asks us to wait. It holds either seconds or a date."""
    header = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    try:
        retry_at = parsedate_to_datetime(header).replace(tzinfo=UTC)
    except ValueError:
        return None
    return max(0.0, (retry_at - datetime.now(UTC)).total_seconds())
