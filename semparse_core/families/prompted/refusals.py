"""Reads an endpoint's error reply: what the server says, and what that asks of the next request.

Servers word these differently, and their statuses say little: an option may be refused with a 400, a 403 or a 500.
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from enum import Enum, auto
from http import HTTPStatus
from typing import Any

SYSTEM_ROLE = "system"  # among the things that a server may refuse, beside the names of options

_MOST_CHARACTERS = 400
_SHORTEST_PART_OF_A_KEY = 4
_PASSING_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_FILTER_CODES = ("content_filter", "content_policy_violation", "invalid_prompt")
_ROOM = r"max_(completion_|output_|new_)?tokens"
_RAN_OUT = re.compile(rf"could not finish the message because {_ROOM}", re.IGNORECASE)
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|too long|too many tokens|maximum model length|maximum number of tokens"
    rf"|{_ROOM}.*(too large|at most|less than|exceed|<=|range|> \d)",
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
    PASSING = auto()  # such as a limit on the rate, or an outage
    NO_CREDIT = auto()
    FILTERED = auto()  # this one prompt
    RAN_OUT_OF_ROOM = auto()  # while the model was thinking
    TOO_LONG = auto()  # the prompt, or the room that is asked for the reply
    UNSUPPORTED = auto()
    KEY = auto()
    OTHER = auto()


@dataclass(frozen=True)
class Refusal:
    cause: Cause
    message: str  # the server's own, without the key
    unsupported: str = ""  # an option's name, or SYSTEM_ROLE


def read_refusal(status: int, body: str, droppable: Collection[str], key: str | None) -> Refusal:
    """`droppable` has those parts of the request that it could do without."""
    error = _error_in(body)
    said = " ".join(str(error.get("message") or error.get("detail") or body).split())
    message, codes = _without_key(said, key)[:_MOST_CHARACTERS], (error.get("code"), error.get("type"))
    if "insufficient_quota" in codes or status == HTTPStatus.PAYMENT_REQUIRED:
        return Refusal(Cause.NO_CREDIT, message)
    if status in _PASSING_STATUSES:
        return Refusal(Cause.PASSING, message)
    if status == HTTPStatus.UNAUTHORIZED:
        return Refusal(Cause.KEY, message)
    if any(code in _FILTER_CODES for code in codes):
        return Refusal(Cause.FILTERED, message)
    if _RAN_OUT.search(said):
        return Refusal(Cause.RAN_OUT_OF_ROOM, message)
    is_servers_fault = status >= HTTPStatus.INTERNAL_SERVER_ERROR
    # A gateway that says "took too long" means time.
    if status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE or (
        _TOO_LONG.search(said) and (not is_servers_fault or "context" in said.lower())
    ):
        return Refusal(Cause.TOO_LONG, message)
    for part, pattern in (("n", _ONE_CHOICE), (SYSTEM_ROLE, _NO_SYSTEM_ROLE)):
        if part in droppable and pattern.search(said):
            return Refusal(Cause.UNSUPPORTED, message, part)
    option = _named_option(said, error.get("param"), set(droppable) - {SYSTEM_ROLE})
    if option and status != HTTPStatus.NOT_FOUND and (not is_servers_fault or _UNSUPPORTED.search(said)):
        return Refusal(Cause.UNSUPPORTED, message, option)
    if is_servers_fault:
        return Refusal(Cause.PASSING, message)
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


def _named_option(said: str, param: object, options: Collection[str]) -> str | None:
    """Return the option that the error is about: its `param`, or else the first that its message names."""
    words = (word.removeprefix("top_") for word in re.findall(r"[\w\\/-]+", said.lower()))
    return next((word for word in (str(param), *words) if word in options), None)


def _without_key(said: str, key: str | None) -> str:
    """Hide the key, and any word that shows its start or its end, as `sk-ab***wxyz` does."""
    if not key:
        return said
    start, end = key[:_SHORTEST_PART_OF_A_KEY], key[-_SHORTEST_PART_OF_A_KEY:]

    def hidden(word: re.Match[str]) -> str:
        text = word[0].rstrip(".")
        return "***" if start in text or text.endswith(end) or "**" in text else word[0]

    return re.sub(r"[\w*.…-]+", hidden, said.replace(key, "***"))
