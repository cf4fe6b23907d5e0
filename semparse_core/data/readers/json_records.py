"""Reads JSON and JSON Lines. Either may come under the other's file name, so one reader takes both."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

from semparse_core.base.config import dotted
from semparse_core.data import limits
from semparse_core.data.readers.chats import MESSAGES, Exchange, exchanges
from semparse_core.data.readers.columns import Columns, position
from semparse_core.data.readers.rows import UNREAD, Row, check_size, warn_of_unused_context
from semparse_core.data.readers.source import Fault, excerpt
from semparse_core.logic.json_values import Numeral

_NOT_A_GAP = re.compile(r"[^\s,\ufeff]")
_LIST_OF_RECORDS = re.compile(r"\s*\[(?=\s*[\[\]{])")
_SHAPE = 'Write each example as {"question": "...", "logical_form": "..."}.'


class Record(NamedTuple):
    """One value of a file, with its place there, such as "line 7", for messages."""

    place: str
    value: Any


def is_json(text: str) -> bool:
    return re.match(r'\s*(\[\s*\{|\{\s*"|\[\s*\]\s*$)', text) is not None


def check_record_count(text: str) -> None:
    """Refuse too many records before any is read, since reading takes far longer than counting."""
    if text.count("{") > limits.MAX_EXAMPLES:
        check_size(text.count("\n{") + 1, 0)
        if key := re.search(r'\{\s*("[^"]+")\s*:', text[1:]):  # each record of a list has it
            check_size(text.count(key[1]), 0)


def json_records(text: str) -> Iterator[Record]:
    """Yield the items of the outer list, or else the values that follow one another."""
    # Numbers stay text, in the spelling of the file.
    decoder = json.JSONDecoder(object_pairs_hook=_object, parse_int=Numeral, parse_float=Numeral, strict=False)
    opening = _LIST_OF_RECORDS.match(text)
    in_list = opening is not None
    position = opening.end() if opening else 0
    line, counted_to, number = 1, 0, 0
    while start := _NOT_A_GAP.search(text, position):
        position = start.start()
        if in_list and text[position] == "]":
            in_list, position = False, position + 1
            continue
        line += text.count("\n", counted_to, position)
        counted_to = position
        number += 1
        place = f"line {line}" + (f", record {number}" if in_list else "")
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            within = f" in the record that starts on line {line}" if error.lineno != line else ""
            rules = "JSON has double quotes only, no comments, and no comma before a closing brace"
            problem = f"not valid JSON{within} ({error.msg}: column {error.colno}). Correct it; {rules}."
            raise Fault(problem, f"line {error.lineno}") from None
        except RecursionError:
            raise Fault(f"nested too deeply. {_SHAPE}", place) from None
        except Fault as fault:
            raise Fault(str(fault), place) from None
        yield Record(place, value)
    if in_list:
        last_line = text.rstrip().count("\n") + 1
        raise Fault("the list is never closed. Is the file cut short?", f"line {last_line}")


def record_rows(records: Iterable[Record], columns: Columns, file_name: str) -> Iterator[Row]:
    """Yield a row for each record that holds anything. A nested field has a dotted name, as in `sql.text`."""
    remaining = iter(records)
    head = list(islice(remaining, 2))
    if len(head) == 1 and isinstance(head[0].value, dict) and not _is_chat(head[0].value, columns):
        head = _unwrap(head[0], columns)
    if head and isinstance(head[0].value, dict):
        warn_of_unused_context(list(head[0].value), columns, file_name)
    header, read_exchanges = None, set[str]()
    for place, value in chain(head, remaining):
        if _is_chat(value, columns):
            yield from _chat_rows(Record(place, value), columns, read_exchanges)
            continue
        if isinstance(value, dict):
            fields = value | dotted(value)
            names, cells = list(fields), list(fields.values())
        elif isinstance(value, list):
            if header is None and all(isinstance(cell, str) for cell in value) and columns.count_in(value):
                header = value
                continue
            if header is None and len(value) > 2 and not columns.given:
                raise Fault(f"the values have no names. Choose by number with --form-column. {_SHAPE}", place)
            names = header or ["question", "logical_form", *[""] * (len(value) - 2)]
            cells = value + [None] * (len(names) - len(value))
        else:
            raise Fault(f"not an example. {_SHAPE}", place)
        if any(cell not in (None, "") for cell in cells):
            yield Row(place, **{role: cells[index] for role, index in columns.locate(names, place).items()})


def _is_chat(value: Any, columns: Columns) -> bool:
    """Tell whether a record is a chat, and has no question of its own beside that."""
    if not isinstance(value, dict) or not isinstance(value.get(MESSAGES), list):
        return False
    others = [name for name, cell in dotted(value).items() if name != MESSAGES and cell is not None]
    first = next(iter(value[MESSAGES]), None)
    is_list_of_examples = isinstance(first, dict) and columns.count_in(list(first)) == 2 and "role" not in first
    return not is_list_of_examples and not replace(columns, reads_forms=False).count_in(others)


def _chat_rows(record: Record, columns: Columns, read_exchanges: set[str]) -> Iterator[Row]:
    """Yield a row for each of the user's turns that has a reply, or without forms for each turn.

    A file may hold a chat at each of its lengths, so a turn before the last is skipped if it is in `read_exchanges`.
    """
    place, fields = record.place, record.value | dotted(record.value)
    names, cells = list(fields), list(fields.values())
    further = {role: name for role, name in columns.given.items() if role not in ("question", "form")}
    named = {role: cells[position(name, role, names, place)] for role, name in further.items()}
    found = list(exchanges(fields[MESSAGES], place))
    beside = fields.get(columns.names["form"] if columns.names["form"] != MESSAGES else "", fields.get("tool_calls"))
    if found and found[-1].calls is None and beside is not None:  # the last reply has a field of its own
        found[-1] = found[-1]._replace(calls=beside if isinstance(beside, list) else [beside])
    found = [exchange for exchange in found if exchange.calls is not None or not columns.reads_forms]
    if not found:
        lacking = "turn of the user's with a reply" if columns.reads_forms else "turn of the user's"
        raise Fault(f"the chat has no {lacking}. Complete it, or delete the record.", place)
    for exchange in found:
        if (key := repr(exchange)) not in read_exchanges or exchange is found[-1]:
            read_exchanges.add(key)
            form = _form_of(exchange) if columns.reads_forms else UNREAD
            yield Row(place, exchange.question, form, **{"context": exchange.context or UNREAD, **named})


def _form_of(exchange: Exchange) -> Any:
    return exchange.calls[0] if exchange.calls and len(exchange.calls) == 1 else exchange.calls


def _unwrap(document: Record, columns: Columns) -> list[Record]:
    """Find the examples in a file that is one object: by column, under one key, or each under a key of its own."""
    fields = document.value
    if columns.count_in(list(fields)) == 2:
        names = list(fields)
        table = {names[index]: fields[names[index]] for index in columns.locate(names, None).values()}
        if all(isinstance(column, dict | list) for column in table.values()):
            return _numbered(_rows_of_columns(table))
        return [document]
    if columns.count_in(list(dotted(fields))) == 2:
        return [document]
    if lists := [key for key, value in fields.items() if _is_list_of_records(value)]:
        if len(lists) > 1:
            found = ", ".join(excerpt(key) for key in lists[:12])
            raise Fault(f"there are several lists in it ({found}). Save each as a file of its own.")
        rows, header = fields[lists[0]], fields.get("columns")
        if isinstance(header, list) and isinstance(rows[0], list):  # pandas's orient="split"
            rows = [dict(zip(map(str, header), row, strict=False)) if isinstance(row, list) else row for row in rows]
        return _numbered(rows)
    if fields and all(isinstance(value, dict) for value in fields.values()):
        return [Record(f"record {excerpt(key)}", value) for key, value in fields.items()]
    return [document]


def _rows_of_columns(table: dict[str, Any]) -> list[dict[str, Any]]:
    """Turn columns into rows. A column is a list or, as pandas writes it, an object with a key for each row."""
    keyed = {name: column if isinstance(column, dict) else dict(enumerate(column)) for name, column in table.items()}
    first, *others = keyed.values()
    if any(other.keys() != first.keys() for other in others):
        raise Fault(f"{len(first)} questions and {len(others[0])} forms do not pair up. {_SHAPE}")
    return [{name: column[key] for name, column in keyed.items()} for key in first]


def _numbered(values: Iterable[Any]) -> list[Record]:
    return [Record(f"record {number}", value) for number, value in enumerate(values, start=1)]


def _is_list_of_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def _object(members: list[tuple[str, Any]]) -> dict[str, Any]:
    """Build a JSON object, and refuse a key that it has twice."""
    fields = dict(members)
    if len(fields) < len(members):
        [(key, _)] = Counter(key for key, _ in members).most_common(1)
        raise Fault(f"the key {excerpt(key)} occurs twice in one object. Keep one.")
    return fields
