"""A parser's reply to a question, as the command line, an exported folder and a served model all give it."""

import json
import math
from collections.abc import Sequence
from typing import Any

from semparse_core.base.candidate import Candidate, Reading
from semparse_core.base.errors import InputError
from semparse_core.data.readers.source import printable
from semparse_core.logic.answer import Database, NoAnswer
from semparse_core.parsing.parser import SemanticParser
from semparse_core.sql.value_index import value_key

CandidateJson = dict[str, Any]
ReplyJson = dict[str, Any]  # has "question", "candidates", "values", "unexplained" and "unasked"


def check_min_confidence(parser: SemanticParser, min_confidence: float | None) -> None:
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise InputError(f"The minimum confidence is {min_confidence:g}. Give a chance from 0 to 1.")
    if min_confidence and not parser.is_calibrated:
        raise InputError(
            "This model has no confidences, which are learned on dev. Train it again, with dev or with search.folds."
        )


def reply_to(
    question: str, candidates: Sequence[Candidate], min_confidence: float | None, database: Database | None
) -> ReplyJson:
    """Return the candidates with at least that confidence, each with its answer if there is a database to give one.

    The reply also says how the best candidate read the question, even if that one is left out.
    """
    confident = [candidate for candidate in candidates if candidate.reaches(min_confidence)]
    readings, omissions = (candidates[0].readings, candidates[0].omissions) if candidates else ((), ())
    return {
        "question": question,
        "candidates": [_as_json(candidate, database) for candidate in confident],
        "values": [_reading_json(reading) for reading in readings],
        "unexplained": [omission.text for omission in omissions if omission.kind != "unasked symbol"],
        "unasked": [omission.text for omission in omissions if omission.kind == "unasked symbol"],
    }


def format_reply(reply: ReplyJson, as_json: bool, as_list: bool) -> tuple[str, list[str]]:
    """Return the text for standard output, and the messages for standard error."""
    if as_json:
        # `json` escapes only the first 32 control characters, and a terminal obeys others too.
        line = json.dumps(reply, ensure_ascii=False)
        return "".join(letter if letter.isprintable() else json.dumps(letter)[1:-1] for letter in line), []
    listed = reply["candidates"]
    messages = _notes(reply, hides_form=bool(listed) and "answer" in listed[0])
    messages += [f"No answer to {found['logical_form']}: {found['error']}." for found in listed if "error" in found]
    messages = list(map(printable, messages))
    if as_list:
        return "".join(map(_list_line, listed)), messages
    if not listed:
        return "", messages
    best = listed[0]
    return _answer_text(best) if "answer" in best else printable(best["logical_form"]), messages


def _notes(reply: ReplyJson, hides_form: bool) -> list[str]:
    """Say what was read as what, and what is unexplained. A value that the form shows as it was typed needs no note."""
    notes = []
    for read in reply["values"]:
        typed, value, remark = read["typed"], read["value"], read["remark"]
        if value is None:
            notes.append(f'Could not read "{typed}": {remark}.')
        elif remark or hides_form or value_key(typed) not in value_key(value):
            notes.append(f'Read "{typed}" as {value} ({read["taken_for"]}){f": {remark}" if remark else ""}.')
    if unexplained := ", ".join(f'"{words}"' for words in reply["unexplained"]):
        notes.append(f"The best parse does not account for {unexplained}.")
    if unasked := ", ".join(reply["unasked"]):
        notes.append(f"The best parse has {unasked}, which no word of the question asks for.")
    return notes


def _reading_json(reading: Reading) -> dict[str, str | None]:
    return {"typed": reading.typed, "value": reading.value, "taken_for": reading.taken_for, "remark": reading.remark}


def _as_json(candidate: Candidate, database: Database | None) -> CandidateJson:
    described: CandidateJson = {"logical_form": candidate.form, "score": candidate.score}
    if candidate.confidence is not None:
        described["confidence"] = candidate.confidence
    if database:
        try:
            described["answer"] = [list(map(_plain_value, row)) for row in database.run(candidate.form).rows]
        except NoAnswer as error:
            described |= {"answer": None, "error": str(error)}
    return described


def _plain_value(value: Any) -> Any:
    """Return a database's value as JSON can hold it."""
    if isinstance(value, float):
        if value.is_integer():
            return int(value)
        return value if math.isfinite(value) else str(value)
    if isinstance(value, str):  # a byte that is not UTF-8 is written out, as in \xfc
        return value.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return value.hex() if isinstance(value, bytes) else value


def _list_line(candidate: CandidateJson) -> str:
    cells = [f"{candidate['score']:.4f}", printable(candidate["logical_form"])]
    if "answer" in candidate:
        cells.append(_answer_text(candidate))
    return "\t".join(cells) + "\n"


def _answer_text(candidate: CandidateJson) -> str:
    rows = (", ".join("NULL" if value is None else str(value) for value in row) for row in candidate["answer"] or ())
    return printable("; ".join(rows))
