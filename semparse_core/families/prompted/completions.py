"""Reads the body of a chat completion, in the different shapes that servers give it."""

from dataclasses import dataclass
from typing import Any

from semparse_core.families.prompted.extraction import without_thinking
from semparse_core.families.prompted.prompts import Messages
from semparse_core.families.prompted.replies import Failure

CHARACTERS_PER_TOKEN = 3  # fewer than is usual, since the server's tokeniser is not known


@dataclass(frozen=True)
class Choice:
    """One reply within a completion."""

    text: str = ""
    finish_reason: str | None = None
    log_probability: float | None = None
    has_thinking: bool = False

    @property
    def failure(self) -> Failure | None:
        """Why the reply cannot be used, or None if it is complete."""
        if self.finish_reason == "content_filter":
            return Failure.FILTERED
        if self.finish_reason == "length":
            return Failure.STILL_THINKING if self.has_thinking or not self.text.strip() else Failure.CUT_OFF
        return None if without_thinking(self.text) else Failure.EMPTY


@dataclass(frozen=True)
class Completion:
    """The server's answer to one request."""

    choices: list[Choice]
    input_tokens: int = 0
    output_tokens: int = 0  # thinking included
    has_usage: bool = False  # whether the server counted the tokens. Otherwise they are estimates

    @classmethod
    def read(cls, body: Any, messages: Messages) -> "Completion":
        """Read the JSON that came back for `messages`. Raise ValueError where it is not a chat completion."""
        try:
            usage = body.get("usage") or {}
            has_thinking_tokens = bool(_unlisted_tokens(usage) or _reasoning_tokens(usage))
            choices = [_read_choice(choice, has_thinking_tokens) for choice in body["choices"]]
            if input_tokens := usage.get("prompt_tokens"):
                output_tokens = (usage.get("completion_tokens") or 0) + _unlisted_tokens(usage)
                return cls(choices, input_tokens, output_tokens, has_usage=True)
            characters = sum(len(choice.text) for choice in choices)
            characters += sum(len(_thinking_text(choice)) for choice in body["choices"])
        except (AttributeError, KeyError, TypeError) as error:
            raise ValueError("it is not a chat completion") from error
        return cls(choices, estimated_tokens(messages), characters // CHARACTERS_PER_TOKEN)


def estimated_tokens(messages: Messages) -> int:
    return sum(len(message["content"]) for message in messages) // CHARACTERS_PER_TOKEN


def _read_choice(choice: dict[str, Any], has_thinking_tokens: bool) -> Choice:
    content = (choice.get("message") or {}).get("content") or ""
    if isinstance(content, list):
        content = "".join(map(_text_of_part, content))
    tokens = (choice.get("logprobs") or {}).get("content")
    log_probability = sum(token["logprob"] for token in tokens) if tokens else None
    has_thinking_tags = without_thinking(content) != content.strip()
    has_thinking = has_thinking_tokens or has_thinking_tags or bool(_thinking_text(choice))
    return Choice(content, choice.get("finish_reason"), log_probability, has_thinking)


def _text_of_part(part: str | dict[str, Any]) -> str:
    """Return the text in one part of a reply's content, or "" for a part of another type, such as thinking."""
    if isinstance(part, str):
        return part
    is_answer = part.get("type", "text") in ("text", "output_text")
    return (part.get("text") or "") if is_answer else ""


def _thinking_text(choice: dict[str, Any]) -> str:
    message = choice.get("message") or {}
    return str(message.get("reasoning_content") or message.get("reasoning") or "")


def _reasoning_tokens(usage: dict[str, Any]) -> int:
    return (usage.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0


def _unlisted_tokens(usage: dict[str, Any]) -> int:
    """Return the tokens of thinking that `completion_tokens` leaves out. Gemini counts them only in the total."""
    listed, reasoning = usage.get("completion_tokens") or 0, _reasoning_tokens(usage)
    only_in_total = (usage.get("total_tokens") or 0) - (usage.get("prompt_tokens") or 0) - listed
    return max(only_in_total, reasoning if reasoning > listed else 0)
