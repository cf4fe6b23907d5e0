"""The interface that a local model and an endpoint both offer to the parser, and the replies that they return."""

from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Protocol

from semparse_core.families.prompted.prompts import Messages

MAX_THINKING_TOKENS = 32_768


class Failure(StrEnum):
    """Why a prompt got no usable reply."""

    FILTERED = auto()
    CUT_OFF = auto()  # it reached the token limit in the middle of its answer
    STILL_THINKING = auto()  # it reached the token limit before its answer
    EMPTY = auto()  # for no stated reason, so the cause may be transient


@dataclass(frozen=True)
class Replies:
    """A model's replies to one prompt, and what they cost."""

    scored: list[tuple[str, float]]  # each complete reply with its score, best first
    input_tokens: int
    output_tokens: int
    seconds: float = 0.0
    failure: Failure | None = None  # set where `scored` is empty
    problem: str | None = None  # the failure and its remedy, in sentences for the user


class PromptTooLong(Exception):
    """The prompt does not fit the model's context window."""


class LanguageModel(Protocol):
    identity: list[object]  # everything but the request that its replies depend on. It is part of their cache key

    def fits(self, messages: Messages, token_limit: int) -> bool:
        """Return whether the prompt is short enough, given a reply of up to `token_limit` tokens."""

    def default_token_limit(self, longest_form: str) -> int:
        """Return a token limit that is enough for any form like the training forms."""

    def reply(self, messages: Messages, count: int, token_limit: int) -> Replies:
        """Return up to `count` replies. A model that thinks may use more than `token_limit` tokens for each."""
