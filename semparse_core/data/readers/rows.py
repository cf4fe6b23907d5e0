"""Turns the rows of any format into clean examples within the stated limits."""

import json
import logging
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from semparse_core.data import limits
from semparse_core.data.examples import SLICE, Example, with_like_contexts
from semparse_core.data.readers.columns import Columns, column_key
from semparse_core.data.readers.source import Fault, excerpt
from semparse_core.data.words import clean_text, question_words, without_artefacts
from semparse_core.logic.json_values import calls_of, write_json
from semparse_core.logic.languages import LAMBDA, LANGUAGES, is_sql
from semparse_core.logic.languages.proposal import looks_like_sql
from semparse_core.logic.tokens import form_tokens
from semparse_core.logic.tree import MAX_DEPTH

DATABASE_COLUMNS = ("dbid", "database")
_CONTEXT_NAMES = (*DATABASE_COLUMNS, "schema", "context", "table", "tableid", "evidence")
UNREAD = object()  # where no such column was asked for

log = logging.getLogger(__name__)


class Row(NamedTuple):
    """One example's cells as a reader found them, not yet known to be text."""

    place: str  # such as "line 7"
    question: object
    form: object = UNREAD
    context: object = UNREAD
    slice: object = UNREAD
    database: object = UNREAD
    id: object = UNREAD


def checked_examples(rows: Iterable[Row]) -> list[Example]:
    """Clean and check each row. The forms keep their white space, which only their language can tidy."""
    examples, characters = list[Example](), 0
    unlabelled = None  # the first form that is null, which only among tool calls is a form
    for row in rows:
        context = _optional_text(row.context, "context", row.place)
        question = clean_text(_text(row.question, "question", row.place))
        form = "" if row.form is UNREAD else without_artefacts(_text(row.form, "form", row.place)).strip()
        if not question:
            raise Fault("the row has no question. Fill it in or delete the row.", row.place)
        if not form and row.form is not UNREAD:
            hint = "" if examples else " If no question has one, `orch parse MODEL --file` parses them."
            fault = Fault(f"no form follows {excerpt(question)}. Fill it in or delete the row.{hint}", row.place)
            if row.form is not None:
                raise fault
            form, unlabelled = "null", unlabelled or fault
        category = _optional_text(row.slice, SLICE, row.place)
        database = _optional_text(row.database, "database", row.place)
        if database == "":
            raise Fault("the row names no database. Fill it in or delete the row.", row.place)
        id_ = _optional_text(row.id, "id", row.place)
        example = Example(question, form, context, slice=category, database=database, id=id_)
        _check_lengths(example.text, form, row.place)
        examples.append(example)
        characters += len(example.text) + len(form)
        check_size(len(examples), characters)  # some formats hold far more text than their size suggests
    if unlabelled and not any(calls_of(example.form) for example in examples):
        raise unlabelled
    if not examples:
        raise Fault("there are no examples in it. Each needs a question and a form.")
    return with_like_contexts(examples)


def tidied_form(form: str, language: str) -> str:
    """Return the form on one line, with single plain spaces everywhere but inside its literals."""
    # A query among forms of another kind must lose its comments too.
    is_stray_query = "\n" in form and language != LAMBDA and not is_sql(language) and looks_like_sql(form)
    return LANGUAGES["sql" if is_stray_query else language].tidied(form) or " ".join(form.split())


def check_size(examples: int, size: int) -> None:
    """Refuse more examples, or more bytes of text, than the limits allow."""
    if examples > limits.MAX_EXAMPLES or size > limits.MAX_FILE_BYTES:
        most = f"{limits.MAX_EXAMPLES:,} examples or {limits.MAX_FILE_BYTES // 2**20} MiB of text"
        raise Fault(f"over the limit of {most}. Use a part of it.")


def warn_of_unused_context(names: Sequence[str], columns: Columns, file_name: str) -> None:
    """Warn of a column that looks like a second input, such as `schema`, but that was not named as one."""
    used = set(map(column_key, columns.given.values()))
    unused = (name for name in names if column_key(name) in _CONTEXT_NAMES and column_key(name) not in used)
    if columns.context is None and (name := next(unused, None)):
        remedy = "name it with --context-column (`context_column` in a study file)"
        if column_key(name) in DATABASE_COLUMNS:
            remedy = "give the folder of its databases with --database (`database` in a study file)"
        log.warning("%s: the model does not see the column %s. If it should, %s.", file_name, excerpt(name), remedy)


def _optional_text(value: object, role: str, place: str) -> str | None:
    return None if value is UNREAD else clean_text(_text(value, role, place))


def _text(value: object, role: str, place: str) -> str:
    """Return a cell as text, or refuse it. A context, a slice or a form that is an object is written as JSON."""
    if isinstance(value, bytes):  # some writers do not mark their strings as text
        value = value.decode(errors="surrogateescape")
    elif value is None or type(value) is int:
        value = "" if value is None else str(value)
    elif not isinstance(value, str) and role in ("context", SLICE):
        value = json.dumps(value, ensure_ascii=False, default=str)
    elif role == "form" and all(isinstance(item, dict) for item in (value if isinstance(value, list) else [value])):
        try:
            value = write_json(value)
        except RecursionError:
            raise Fault("the form is nested too deeply. Shorten it or delete the row.", place) from None
    if not isinstance(value, str):
        remedy = f"Write it as one string, or name a field inside it, as in --{role}-column a.b."
        raise Fault(f"the {role} is a {type(value).__name__}, not text. {remedy}", place)
    if len(value) > limits.MAX_TEXT_CHARACTERS:
        raise _over_limit(f"the {role} has {len(value):,} characters", limits.MAX_TEXT_CHARACTERS, place)
    if re.search("[\ud800-\udfff]", value):
        raise Fault(f"the {role} has half of a \\u escape pair, or is not UTF-8. Correct it.", place)
    return str(value)


def _check_lengths(question: str, form: str, place: str) -> None:
    # Counting characters first spares nearly every row from being tokenised.
    most_words, most_tokens = limits.MAX_QUESTION_WORDS, limits.MAX_FORM_TOKENS
    if len(question) > most_words and (words := len(question_words(question))) > most_words:
        raise _over_limit(f"the question, with any context, has {words:,} words", most_words, place)
    if len(form) > most_tokens and (tokens := len(form_tokens(form))) > most_tokens:
        raise _over_limit(f"the form has {tokens:,} tokens", most_tokens, place)
    if form.count("(") > MAX_DEPTH:
        depth = max(accumulate((character == "(") - (character == ")") for character in form))
        if depth > MAX_DEPTH:
            raise _over_limit(f"the form nests {depth} brackets deep", MAX_DEPTH, place)


def _over_limit(finding: str, limit: int, place: str) -> Fault:
    return Fault(f"{finding}; the limit is {limit:,}. Shorten it or delete the row.", place)
