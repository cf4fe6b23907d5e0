"""A parser's reply to a question, as the command line, an exported folder and a served model all give it."""

import json
import math
from collections.abc import Sequence
from typing import Any

from semparse_core.base.candidate import Candidate
from semparse_core.base.errors import InputError
from semparse_core.data.readers.source import printable
from semparse_core.logic.answer import Database, NoAnswer
from semparse_core.parsing.parser import SemanticParser

Described = dict[str, Any]  # a candidate, as JSON can hold it


def check_min_confidence(parser: SemanticParser, least: float | None) -> None:
    if least is not None and not 0 <= least <= 1:
        raise InputError(f"The least confidence is {least:g}. Give a chance from 0 to 1.")
    if least and not parser.is_calibrated:
        raise InputError(
            "This model has no confidences, which are learned on dev. Train it again, with dev or with search.folds."
        )


def trusted(candidates: Sequence[Candidate], least: float | None, answering: Database | None) -> list[Described]:
    """Those with at least that confidence, each with its answer where there is a database to give one."""
    return [_described(one, answering) for one in candidates if (one.confidence or 0) >= (least or 0)]


def printed(question: str, listed: Sequence[Described], as_json: bool, as_list: bool) -> tuple[str, list[str]]:
    """What goes to standard output, and why any form has no answer."""
    if as_json:
        # `json` escapes only the first 32 control characters, and a terminal obeys others too.
        line = json.dumps({"question": question, "candidates": listed}, ensure_ascii=False)
        return "".join(one if one.isprintable() else json.dumps(one)[1:-1] for one in line), []
    failures = [printable(f"No answer to {one['logical_form']}: {one['error']}.") for one in listed if "error" in one]
    if as_list:
        rows = ([f"{one['score']:.4f}", printable(one["logical_form"]), *_answer_line(one)] for one in listed)
        return "".join("\t".join(row) + "\n" for row in rows), failures
    return [printable(listed[0]["logical_form"]), *_answer_line(listed[0])][-1] if listed else "", failures


def _described(candidate: Candidate, answering: Database | None) -> Described:
    described: Described = {"logical_form": candidate.form, "score": candidate.score}
    if candidate.confidence is not None:
        described["confidence"] = candidate.confidence
    if answering:
        try:
            described["answer"] = [list(map(_plain_value, row)) for row in answering.run(candidate.form).rows]
        except NoAnswer as error:
            described |= {"answer": None, "error": str(error)}
    return described


def _plain_value(value: Any) -> Any:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value if math.isfinite(value) else str(value)
    if isinstance(value, str):  # a byte that is not UTF-8 is written out, as in \xfc
        return value.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return value.hex() if isinstance(value, bytes) else value


def _answer_line(described: Described) -> list[str]:
    """Empty where no answer was asked for."""
    if "answer" not in described:
        return []
    rows = (", ".join("NULL" if value is None else str(value) for value in row) for row in described["answer"] or ())
    return [printable("; ".join(rows))]
