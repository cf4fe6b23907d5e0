"""Reads chat records, whose `messages` have the user's turns and the assistant's `tool_calls`."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from semparse_core.data.readers.source import Fault, excerpt
from semparse_core.logic.json_values import Numeral, read_json, write_json

MESSAGES = "messages"
_ROLES = {"user": "user", "human": "user", "assistant": "assistant", "model": "assistant", "ai": "assistant"}
_ROLES |= {"tool": "tool", "function": "tool", "system": "system", "developer": "system"}
_LONGEST_TURN, _LONGEST_CONTEXT = 300, 700  # in characters, which leaves room for a question within an encoder's limit
_SHAPE = 'Write each message as {"role": "user", "content": "..."}.'


class Exchange(NamedTuple):
    """A user's turn, with the turns before it and the calls that answered it."""

    question: str
    context: str
    calls: list[Any] | None  # None if the record has no reply to it


class _Turn(NamedTuple):
    role: str
    text: str
    calls: list[Any]
    is_taught: bool  # a reply with `"weight": 0` is only there as context


def exchanges(messages: Sequence[Any], place: str) -> Iterator[Exchange]:
    """Yield each turn of the user's, with the first reply to it. Their turns in a row count as one."""
    turns: list[_Turn] = []
    for turn in (_turn(message, place) for message in messages):
        if turns and turn.role == turns[-1].role == "user":
            turns[-1] = turn._replace(text=f"{turns[-1].text} {turn.text}")
        elif turns and turn.role == turns[-1].role == "assistant":  # "Let me see", and then the call
            turns[-1] = turn._replace(text=f"{turns[-1].text} {turn.text}", calls=turns[-1].calls + turn.calls)
        elif turn.role != "system":
            turns.append(turn)
    for index, turn in enumerate(turns):
        reply = next((after for after in turns[index + 1 : index + 2] if after.role == "assistant"), None)
        if turn.role == "user" and (reply is None or reply.is_taught):
            yield Exchange(turn.text, _context(turns, index), reply and reply.calls)


def _turn(message: Any, place: str) -> _Turn:
    if not isinstance(message, dict) or (role := _ROLES.get(str(message.get("role")).strip().lower())) is None:
        found = f"the role {excerpt(str(message.get('role')))}" if isinstance(message, dict) else "no fields"
        raise Fault(f"a message has {found}. {_SHAPE}", place)
    content = message.get("content")
    parts = [part if isinstance(part, dict) else {"text": part} for part in _listed(content)]
    if parts and all(part.get("type") == "tool_result" for part in parts):
        role = "tool"
        parts = [
            inner if isinstance(inner, dict) else {"text": inner}
            for part in parts
            for inner in _listed(part.get("content"))
        ]
    calls = [*_listed(message.get("tool_calls")), *_listed(message.get("function_call"))]
    calls += [
        {"name": part.get("name"), "arguments": part.get("input")} for part in parts if part.get("type") == "tool_use"
    ]
    text = " ".join(part["text"] for part in parts if isinstance(part.get("text"), str))
    return _Turn(role, text, [_call(call, place) for call in calls], str(message.get("weight")) != "0")


def _call(call: Any, place: str) -> dict[str, Any]:
    fields = (call.get("function") or call) if isinstance(call, dict) else None
    if not isinstance(fields, dict) or type(fields.get("name")) is not str:
        raise Fault('a call has no name. Write it as {"function": {"name": "...", "arguments": "{...}"}}.', place)
    arguments: Any = next((fields[key] for key in ("arguments", "args", "parameters") if fields.get(key)), {})
    try:
        arguments = read_json(arguments.strip() or "{}", Numeral) if isinstance(arguments, str) else arguments
    except ValueError as error:
        problem = f"the arguments of {excerpt(fields['name'])} are not valid JSON ({error})."
        raise Fault(f"{problem} Correct them, or delete the record.", place) from None
    if not isinstance(arguments, dict | None):
        raise Fault(f"the arguments of {excerpt(fields['name'])} are not an object. Correct them.", place)
    return {"name": fields["name"], "arguments": arguments or {}}


def _context(turns: Sequence[_Turn], end: int) -> str:
    """Write as many of the latest turns before `end` as there is room for."""
    context = ""
    for role, text, calls, _ in (turns[index] for index in reversed(range(end))):
        said = " ".join([*text.split(), *map(write_json, calls)])[:_LONGEST_TURN]
        if len(context) + len(said) > _LONGEST_CONTEXT:
            break
        context = f"{role}: {said} {context}" if said else context
    return context.strip()


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]
