"""Reads the body of a chat completion, in the shapes that servers give it."""

from dataclasses import dataclass
from typing import Any

from semparse_core.families.prompted.extraction import without_thinking
from semparse_core.families.prompted.prompts import Messages

CHARACTERS_PER_TOKEN = 3  # fewer than is usual, since the tokeniser is not known


@dataclass(frozen=True)
class Choice:
    text: str = ""
    finish_reason: str | None = None
    log_probability: float | None = None
    has_thoughts: bool = False

    @property
    def is_cut_off(self) -> bool:
        return self.finish_reason == "length"

    @property
    def is_whole(self) -> bool:
        return self.finish_reason not in ("length", "content_filter") and bool(without_thinking(self.text))


@dataclass(frozen=True)
class Completion:
    choices: list[Choice]
    input_tokens: int = 0
    output_tokens: int = 0  # with those of thinking
    is_counted: bool = False  # by the server. Otherwise the numbers of tokens are guesses

    @classmethod
    def read(cls, body: Any, messages: Messages) -> "Completion":
        """Raises ValueError where the body is not a completion."""
        try:
            usage = body.get("usage") or {}
            choices = [_choice(choice, _thinking_tokens(usage) > 0) for choice in body["choices"]]
            if input_tokens := usage.get("prompt_tokens"):
                return cls(choices, input_tokens, (usage.get("completion_tokens") or 0) + _unlisted_tokens(usage), True)
            written = sum(len(choice.text) for choice in choices) + sum(map(len, map(_thoughts, body["choices"])))
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError("it is not a chat completion") from error
        return cls(choices, guessed_tokens(messages), written // CHARACTERS_PER_TOKEN)


def guessed_tokens(messages: Messages) -> int:
    return sum(len(message["content"]) for message in messages) // CHARACTERS_PER_TOKEN


def _choice(choice: dict[str, Any], has_thinking_tokens: bool) -> Choice:
    content = (choice.get("message") or {}).get("content") or ""
    if isinstance(content, list):
        content = "".join(map(_text_of_part, content))
    tokens = (choice.get("logprobs") or {}).get("content")
    log_probability = sum(token["logprob"] for token in tokens) if tokens else None
    has_thoughts = has_thinking_tokens or bool(_thoughts(choice)) or without_thinking(content) != content.strip()
    return Choice(content, choice.get("finish_reason"), log_probability, has_thoughts)


def _text_of_part(part: str | dict[str, Any]) -> str:
    if isinstance(part, str):
        return part
    is_answer = part.get("type", "text") in ("text", "output_text")
    return (part.get("text") or "") if is_answer else ""


def _thoughts(choice: dict[str, Any]) -> str:
    message = choice.get("message") or {}
    return str(message.get("reasoning_content") or message.get("reasoning") or "")


def _thinking_tokens(usage: dict[str, Any]) -> int:
    return _unlisted_tokens(usage) or _reasoning_tokens(usage)


def _reasoning_tokens(usage: dict[str, Any]) -> int:
    return (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0


def _unlisted_tokens(usage: dict[str, Any]) -> int:
    """Return the thinking that `completion_tokens` leaves out. Gemini counts it only in the total."""
    written, reasoning = usage.get("completion_tokens") or 0, _reasoning_tokens(usage)
    beyond_both = (usage.get("total_tokens") or 0) - (usage.get("prompt_tokens") or 0) - written
    return max(beyond_both, reasoning if reasoning > written else 0)
