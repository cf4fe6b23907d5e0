"""Reads an endpoint's error reply: the server's own message, and the cause behind it.

Servers word these differently, and their statuses say little: an field may be refused with a 400, a 403 or a 500.
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from http import HTTPStatus
from typing import Any

SYSTEM_ROLE = "system"  # a server may refuse this role, as it may refuse a field

_MAX_MESSAGE_LENGTH = 400
_SHORTEST_PART_OF_A_KEY = 4
_TRANSIENT_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_LIMIT_FIELD = r"max_(completion_|output_|new_)?tokens"
_LIMIT_REACHED = re.compile(rf"could not finish the message because {_LIMIT_FIELD}", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|too long|too many tokens|maximum model length|maximum number of tokens"
    rf"|{_LIMIT_FIELD}.*(too large|at most|less than|exceed|<=|range|> \d)",
    re.IGNORECASE,
)
_ONE_CHOICE = re.compile(r"only one (completion choice|candidate)|\bn_cmpl\b|multiple candidates", re.IGNORECASE)
_NO_SYSTEM_ROLE = re.compile(
    r"system.{0,12}(role|message|prompt).{0,20}(not|un) ?(supported|allowed)|not support.{0,12}system"
    r"|roles must alternate|developer instruction",
    re.IGNORECASE,
)
_UNSUPPORTED = re.compile(r"unsupported|not (supported|allowed|enabled)", re.IGNORECASE)


class Cause(Enum):
    TRANSIENT = auto()  # such as a rate limit, or an outage
    NO_CREDIT = auto()
    FILTERED = auto()  # a content filter blocked this one prompt
    TOKEN_LIMIT_REACHED = auto()  # while the model was thinking
    TOO_LONG = auto()  # the prompt, or the token limit, does not fit the context window
    UNSUPPORTED = auto()  # a field, or the system role
    KEY = auto()  # the API key is wrong, or may not use the model
    OTHER = auto()


@dataclass(frozen=True)
class Refusal:
    cause: Cause
    message: str  # the server's own, without the key
    unsupported: str = ""  # a field's name, or SYSTEM_ROLE


def read_refusal(status: int, body: str, droppable: Collection[str], key: str | None) -> Refusal:
    """Read an error reply. `droppable` has the parts of the request that could be left out of the next one."""
    error = _error_in(body)
    text = " ".join(str(error.get("message") or error.get("detail") or body).split())
    message = _without_key(text, key)[:_MAX_MESSAGE_LENGTH]
    codes = (error.get("code"), error.get("type"))
    if "insufficient_quota" in codes or status == HTTPStatus.PAYMENT_REQUIRED:
        return Refusal(Cause.NO_CREDIT, message)
    if status in _TRANSIENT_STATUSES:
        return Refusal(Cause.TRANSIENT, message)
    if status == HTTPStatus.UNAUTHORIZED:
        return Refusal(Cause.KEY, message)
    if any(code in _FILTER_CODES for code in codes):
        return Refusal(Cause.FILTERED, message)
    if _LIMIT_REACHED.search(text):
        return Refusal(Cause.TOKEN_LIMIT_REACHED, message)
    is_server_error = status >= HTTPStatus.INTERNAL_SERVER_ERROR
    # A gateway that fails with "took too long" means time, and not length.
    says_too_long = _TOO_LONG.search(text) and (not is_server_error or "context" in text.lower())
    if says_too_long or status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
        return Refusal(Cause.TOO_LONG, message)
    for part, pattern in (("n", _ONE_CHOICE), (SYSTEM_ROLE, _NO_SYSTEM_ROLE)):
        if part in droppable and pattern.search(text):
            return Refusal(Cause.UNSUPPORTED, message, part)
    field = _named_field(text, error.get("param"), set(droppable) - {SYSTEM_ROLE})
    if field and status != HTTPStatus.NOT_FOUND and (not is_server_error or _UNSUPPORTED.search(text)):
        return Refusal(Cause.UNSUPPORTED, message, field)
    if is_server_error:
        return Refusal(Cause.TRANSIENT, message)
    return Refusal(Cause.KEY if status == HTTPStatus.FORBIDDEN else Cause.OTHER, message)


def _error_in(body: str) -> dict[str, Any]:
    """Return the object that describes the error. It may be inside a list, under `error`, or a bare string."""
    try:
        error = json.loads(body)
    except ValueError:
        return {}
    if isinstance(error, list) and error:
        error = error[0]
    if isinstance(error, dict) and error.get("error"):
        error = error["error"]
    return error if isinstance(error, dict) else {"message": error}


def _named_field(text: str, param: object, fields: Collection[str]) -> str | None:
    """Return the field that the error is about: its `param`, or else the first that its message names."""
    words = (word.removeprefix("top_") for word in re.findall(r"[\w\\/-]+", text.lower()))
    return next((word for word in (str(param), *words) if word in fields), None)


def _without_key(text: str, key: str | None) -> str:
    """Hide the key, and any word that shows its start or its end, as `sk-ab***wxyz` does."""
    if not key:
        return text
    start, end = key[:_SHORTEST_PART_OF_A_KEY], key[-_SHORTEST_PART_OF_A_KEY:]

    def hidden(word: re.Match[str]) -> str:
        bare = word[0].rstrip(".")
        return "***" if start in bare or bare.endswith(end) or "**" in bare else word[0]

    return re.sub(r"[\w*.…-]+", hidden, text.replace(key, "***"))
