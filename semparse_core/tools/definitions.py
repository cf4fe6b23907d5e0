"""Reads tools in OpenAI's format, and says why a form does not fit them."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from semparse_core.base.errors import suggest
from semparse_core.data.readers.json_records import json_records
from semparse_core.data.readers.source import Fault, decode, excerpt, read_bytes, reading
from semparse_core.logic.json_values import Call, calls_in, read_json, write_json

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

Schema = dict[str, Any] | bool
WHOLE_FORM = ""  # the name of the one tool of forms that are no calls. Its parameters are the schema of a form
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_DATA_KEYWORDS = ("enum", "const", "default", "examples")  # whose values are no schemas
_SHAPE = 'Write each tool as {"type": "function", "function": {"name": "...", "parameters": {...}}}.'
_CHECKED_FORMATS = ("date", "email")  # whether jsonschema checks any other depends on what else is installed
_LONGEST_MESSAGE = 200


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema

    @cached_property
    def validator(self) -> "Validator":
        import jsonschema  # which takes a tenth of a second
        import referencing

        kind = jsonschema.validators.validator_for(self.parameters, jsonschema.Draft202012Validator)
        formats = jsonschema.FormatChecker(_CHECKED_FORMATS)
        # With a registry of its own, it fetches no schema from the network.
        return kind(self.parameters, registry=referencing.Registry(), format_checker=formats)

    def referred_to(self, reference: str) -> Schema:
        """Return the part of its schema that a `$ref` names. Raise LookupError if there is none."""
        if reference != "#" and not reference.startswith("#/"):
            raise LookupError(reference)
        part: Any = self.parameters
        for step in unquote(reference).split("/")[1:]:
            if not isinstance(part, dict | list):
                raise LookupError(reference)
            is_index = isinstance(part, list) and step.isdecimal()
            part = part[int(step)] if is_index else dict(part if isinstance(part, dict) else {})[_unescaped(step)]
        if not isinstance(part, dict | bool):
            raise LookupError(reference)
        return part

    def problem_with(self, arguments: Any) -> str | None:
        from jsonschema.exceptions import best_match

        error = best_match(self.validator.iter_errors(arguments))
        if error is None:
            return None
        place = ".".join(map(str, filter(None, [self.name, *map(str, error.absolute_path)])))
        return f"{place or 'the form'}: {error.message[:_LONGEST_MESSAGE]}"


@dataclass(frozen=True)
class ToolSet:
    """The tools of a data set, whether they were given or learned from its forms."""

    tools: list[Tool]

    @classmethod
    def from_bytes(cls, content: bytes) -> "ToolSet":
        return cls([Tool(**tool) for tool in json.loads(content)])

    def to_bytes(self) -> bytes:
        """Return the tools in one spelling, however their file was laid out."""
        return json.dumps([asdict(tool) for tool in sorted(self.tools, key=lambda tool: tool.name)]).encode()

    @cached_property
    def by_name(self) -> dict[str, Tool]:
        return {tool.name: tool for tool in self.tools}

    @property
    def has_calls(self) -> bool:
        """Whether its forms are calls. Otherwise they are any other JSON."""
        return WHOLE_FORM not in self.by_name

    def calls(self, value: Any) -> list[Call] | None:
        """Return a form's calls. A form of other JSON counts as the arguments of one."""
        return calls_in(value) if self.has_calls else [Call(WHOLE_FORM, value)]

    def problem_with(self, form: str) -> str | None:
        """Return why a form does not fit the tools, or None if it does."""
        try:
            calls = self.calls(read_json(form))
        except ValueError as error:
            return f"it is not valid JSON ({error})"
        if calls is None:
            return 'it is not a call such as {"name": "...", "arguments": {...}}, or a list of them'
        for call in calls:
            if call.name not in self.by_name:
                return f"there is no tool {excerpt(call.name)}. {suggest(call.name, self.by_name)}".rstrip(" .?")
            if problem := self.by_name[call.name].problem_with(call.arguments):
                return problem
        return None


def read_tools(path: Path) -> ToolSet:
    """Read a list of tools, a tool a line, or requests or chat records that each have `tools`."""
    with reading(path):
        tools: dict[str, Tool] = {}
        for place, value in json_records(decode(read_bytes(path))):
            for entry in _entries(value):
                tool = _tool(entry, place)
                if tool.name not in tools:
                    _check_schema(tool, place)
                if tools.setdefault(tool.name, tool) != tool:
                    raise Fault(f"the tool {excerpt(tool.name)} is defined in two ways. Keep one.", place)
        if not tools:
            raise Fault(f"there are no tools in it. {_SHAPE}")
        return ToolSet(list(tools.values()))


def _entries(value: Any) -> Sequence[Any]:
    if isinstance(value, dict) and "name" not in value:
        lists = [value[key] for key in ("tools", "functions") if isinstance(value.get(key), list)]
        if lists or "messages" in value:
            return [entry for entries in lists for entry in entries]
    return [value]


def _tool(entry: Any, place: str) -> Tool:
    fields = entry.get("function", entry) if isinstance(entry, dict) else None
    if not isinstance(fields, dict) or not isinstance(fields.get("name"), str) or not fields["name"].strip():
        raise Fault(f"not a tool with a name. {_SHAPE}", place)
    name = str(fields["name"])
    schema = next((fields[key] for key in _SCHEMA_KEYS if fields.get(key)), {"additionalProperties": False})
    if not isinstance(schema, dict) or schema.get("type", "object") != "object":
        raise Fault(f'the parameters of {excerpt(name)} are not a schema with "type": "object". {_SHAPE}', place)
    try:
        return Tool(name, str(fields.get("description") or ""), read_json(write_json(schema)))
    except ValueError as error:
        raise Fault(f"the schema of {excerpt(name)} cannot be used, since {error}. Correct it.", place) from None


def _check_schema(tool: Tool, place: str) -> None:
    from jsonschema import SchemaError

    def fault(problem: str) -> Fault:
        return Fault(f"the schema of {excerpt(tool.name)} {problem}", place)

    if not isinstance(tool.parameters.get("$schema", ""), str):
        raise fault("has a $schema that is not text. Remove it.")
    try:
        tool.validator.check_schema(tool.parameters)
    except (SchemaError, re.error) as error:
        where = ".".join(map(str, getattr(error, "absolute_path", ())))
        cause = getattr(error, "message", str(error))[:_LONGEST_MESSAGE]
        raise fault(f"is not valid JSON Schema (at {where or 'its top'}: {cause}). Correct it.") from None
    for reference in _references(tool.parameters):
        try:
            if _leads_to_itself(tool, {"$ref": reference}, frozenset()):
                raise fault(f"defines {excerpt(reference)} as itself. Correct it.")
        except LookupError as error:
            missing = excerpt(reference if isinstance(error, KeyError | IndexError) else str(error))
            raise fault(f"refers to {missing}, which is not within it. Put that under its $defs.") from None


def _references(schema: Any, is_named: bool = False) -> Iterator[str]:
    """Yield each `$ref`. With `is_named`, the keys are names of properties, and so none is a keyword."""
    if isinstance(schema, list):
        for inner in schema:
            yield from _references(inner)
    elif isinstance(schema, dict):
        for key, inner in schema.items():
            if not is_named and key in ("$ref", "$dynamicRef") and isinstance(inner, str):
                yield inner
            elif is_named or key not in _DATA_KEYWORDS:
                yield from _references(inner, not is_named and key in ("properties", "$defs", "definitions"))


def _leads_to_itself(tool: Tool, schema: Schema, followed: frozenset[str]) -> bool:
    """Tell whether references go round without entering an object or an array, so that no check would end."""
    if isinstance(schema, bool):
        return False
    reference = schema.get("$ref")
    if reference in followed:
        return True
    if reference and _leads_to_itself(tool, tool.referred_to(reference), followed | {reference}):
        return True
    parts = (part for keyword in ("anyOf", "oneOf", "allOf") for part in schema.get(keyword, ()))
    return any(_leads_to_itself(tool, part, followed) for part in parts)


def _unescaped(step: str) -> str:
    return step.replace("~1", "/").replace("~0", "~")
