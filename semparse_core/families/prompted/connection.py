"""Sends one request to an endpoint: it keeps to the rate, counts the cost, and tries again after a passing failure."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

import openai

from semparse_core.base.errors import InputError, Unavailable
from semparse_core.families.prompted.completions import Completion, guessed_tokens
from semparse_core.families.prompted.config import ROOM_FIELDS, PromptedConfig
from semparse_core.families.prompted.keys import KEY, key_for
from semparse_core.families.prompted.prompts import Messages, without_system_role
from semparse_core.families.prompted.rate import SharedRate
from semparse_core.families.prompted.refusals import SYSTEM_ROLE, Cause, Refusal, read_refusal
from semparse_core.families.prompted.replies import Surroundings

_PAUSES = (1, 2, 4, 8, 15, 30)  # seconds, after each failure in a row
_MOST_RETRY_AFTERS, _LONGEST_RETRY_AFTER = 30, 600
_OPTIONAL = ("logprobs", "n", "seed", "temperature", "max_tokens")  # some models refuse each


class _PassingFailure(Exception):
    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Connection:
    def __init__(self, config: PromptedConfig, surroundings: Surroundings) -> None:
        self._config, self._address, self._account = config, str(config.endpoint), surroundings.account
        self._key = key_for(self._address)
        self._client = openai.OpenAI(
            base_url=self._address, api_key=self._key or "none", timeout=config.timeout_seconds, max_retries=0
        )
        self._rate = SharedRate(self._address, config.requests_per_minute, surroundings)
        self._unsupported: set[str] = set()

    def complete(self, messages: Messages, room: int, **options: Any) -> Completion | Refusal:
        """Return the completion, or a refusal that concerns only this prompt or the `room` for its reply.

        Raises Unavailable once waiting has not helped, so that an outage never counts as a wrong answer.
        """
        pauses, retry_afters = iter(_PAUSES), 0
        while True:
            self._rate.wait()
            try:
                answer = self._attempt(messages, room, options)
            except _PassingFailure as failure:
                pause, retry_afters = failure.retry_after, retry_afters + 1
                if pause is None or pause > _LONGEST_RETRY_AFTER or retry_afters > _MOST_RETRY_AFTERS:
                    pause = next(pauses, None)
                if pause is None or pause < (failure.retry_after or 0):
                    raise Unavailable(f"{self._address} did not answer ({failure})") from None
                self._rate.hold(pause)
                continue
            if isinstance(answer, Completion):
                return answer
            if answer.cause is not Cause.UNSUPPORTED:
                self._raise_if_lasting(answer)
                return answer
            self._unsupported.add(answer.unsupported)

    def _attempt(self, messages: Messages, room: int, options: dict[str, Any]) -> Completion | Refusal:
        """Send the request once. Its likely cost is counted first, and stands unless the reply shows another."""
        fields, droppable = self._fields(messages, room, options)
        prompt_tokens = guessed_tokens(messages)
        account = self._account if self._config.has_price else None
        reserved = charged = account.reserve(self._config.usd_for(prompt_tokens, 0)) if account else 0.0
        try:
            completion = Completion.read(self._client.post("/chat/completions", body=fields, cast_to=object), messages)
            charged = self._config.usd_for(completion.input_tokens, completion.output_tokens)
        except ValueError:
            raise _PassingFailure("its reply is not a whole chat completion") from None
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__.startswith("Connect"):  # so the server never got it
                charged = 0.0
            is_late = isinstance(error, openai.APITimeoutError)
            raise _PassingFailure("it took too long" if is_late else "the connection failed") from None
        except openai.APIStatusError as error:
            refusal = read_refusal(error.status_code, error.response.text, droppable, self._key)
            charged = self._config.usd_for(prompt_tokens, room) if refusal.cause is Cause.RAN_OUT_OF_ROOM else 0.0
            if refusal.cause is not Cause.PASSING:
                return refusal
            cause = f"status {error.status_code}: {refusal.message}"
            raise _PassingFailure(cause, _retry_after(error.response.headers)) from None
        finally:
            if account:
                account.settle(reserved, charged)
        if not completion.choices:
            raise _PassingFailure("its reply has no choices")
        return completion

    def _fields(self, messages: Messages, room: int, options: dict[str, Any]) -> tuple[dict[str, Any], set[str]]:
        """Return the request's body, and the parts of it that may be given up. The user's own fields never are."""
        unsupported, users = set(self._unsupported), self._config.request
        ours = {name: value for name, value in {**options, "logprobs": True}.items() if name not in unsupported}
        if users.keys().isdisjoint(ROOM_FIELDS):
            ours["max_completion_tokens" if "max_tokens" in unsupported else "max_tokens"] = room
        droppable = {name for name in _OPTIONAL if name in ours and name not in users}
        if SYSTEM_ROLE in unsupported:
            messages = without_system_role(messages)
        else:
            droppable.add(SYSTEM_ROLE)
        fields = {"model": self._config.pretrained, "messages": messages, **ours, **users}
        return {name: value for name, value in fields.items() if value is not None}, droppable

    def _raise_if_lasting(self, refusal: Refusal) -> None:
        """Raise where every other request would be refused too."""
        said = f"It says: {refusal.message}"
        if refusal.cause is Cause.NO_CREDIT:
            raise Unavailable(f"{self._address} has no credit left for this key. {said.rstrip('.')}")
        if refusal.cause is Cause.KEY:
            raise InputError(
                f"{self._address} refused access. Set {KEY} to a key that may use the model, "
                f"on each machine that runs this. {said}"
            )
        if refusal.cause is Cause.OTHER:
            keys = "model.endpoint, model.pretrained and model.request"
            raise InputError(f"{self._address} refused the request. Check {keys}. {said}")


def _retry_after(headers: Any) -> float | None:
    """Return the seconds that the server asks us to wait. The header holds those, or a date."""
    given = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", given):
        return float(given)
    try:
        return max(0.0, (parsedate_to_datetime(given).replace(tzinfo=UTC) - datetime.now(UTC)).total_seconds())
    except ValueError:
        return None
