"""Invented tools of a small shop's assistant, and commands for them."""

import json
from itertools import product

from semparse_core.data.examples import Example
from semparse_core.tools.definitions import Tool, ToolSet


def strict(required="", **properties):
    return {"type": "object", "properties": properties, "required": required.split(), "additionalProperties": False}


TEXT = {"type": "string"}
_LINE = strict(
    "dish count", dish=TEXT, count={"type": "integer", "minimum": 1}, size={"enum": ["small", "extra_large"]}
)
PARAMETERS = {
    "call_back": strict("who at", who=TEXT, at={"type": "string", "pattern": r"^\d\d:\d\d$"}),
    "hold": strict("minutes", minutes={"type": "integer", "maximum": 120}, music={"type": "boolean"}),
    "open_till": strict("till", till={"type": "string", "enum": ["north", "south", "drive-in"]}),
    "order.place": {
        **strict(
            "lines",
            lines={"type": "array", "minItems": 1, "maxItems": 3, "items": {"$ref": "#/$defs/line"}},
            send=strict("city", city=TEXT, on={"anyOf": [{"type": "string", "format": "date"}, {"type": "null"}]}),
        ),
        "$defs": {"line": _LINE},
    },
    "track": strict("code", code={"type": "string", "pattern": r"^[A-Z]{2}-\d{3}$"}),
}
TOOLS = ToolSet([Tool(name, "", parameters) for name, parameters in PARAMETERS.items()])
OPENAI_TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": parameters}}
    for name, parameters in PARAMETERS.items()
]


def call(tool, **arguments):
    return {"name": tool, "arguments": arguments}


def _commands():
    times = {"5 pm": "17:00", "9:30 am": "09:30", "noon": "12:00"}
    for who, (typed, time) in product(["Zoë", "Ann Lee", "Mr Oke", "Bo"], times.items()):
        yield f"Ring {who} at {typed}", call("call_back", who=who, at=time)
    for typed, minutes in {"5 minutes": 5, "ten minutes": 10, "half an hour": 30, "12 minutes": 12}.items():
        yield f"Hold the line for {typed}", call("hold", minutes=minutes)
        yield f"Hold the line for {typed} with music", call("hold", music=True, minutes=minutes)
    for verb, till in product(["Open", "Unlock", "Start"], ["north", "south"]):
        yield f"{verb} the {till} till", call("open_till", till=till)
    for (typed, count), dish in product({"two": 2, "3": 3}.items(), ["buns", "crème brûlée", "pork pies"]):
        yield f"Order {typed} {dish}", call("order.place", lines=[{"dish": dish, "count": count}])
        lines = [{"dish": dish, "count": count, "size": "small"}, {"count": 4, "dish": "teas"}]
        send = {"city": "São Paulo", "on": "2031-03-04"}
        yield (
            f"Order {typed} small {dish} and 4 teas to São Paulo on 4 March",
            call("order.place", lines=lines, send=send),
        )
    for code in ["AB-123", "KM-907", "XR-555", "PP-010"]:
        yield f"Where is parcel {code}?", call("track", code=code)


COMMANDS = list(_commands())
PAIRS = [(question, json.dumps(form, ensure_ascii=False)) for question, form in COMMANDS]
EXAMPLES = [Example(*pair) for pair in PAIRS]


def assistant(*calls, content=None):
    wrapped = [
        {"id": "c1", "type": "function", "function": {**found, "arguments": json.dumps(found["arguments"])}}
        for found in calls
    ]
    return {"role": "assistant", "content": content, **({"tool_calls": wrapped} if calls else {})}


def user(content):
    return {"role": "user", "content": content}


def write_lines(path, records):
    path.write_text("".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records), encoding="utf-8")
    return path
