"""The form that a schema-reading model writes, and how a query's names and values become its pointers and back.

A pointer form is SQL, token by token, with these differences.

- A table or a column is a pointer at its item.
- A value is a pointer at the first word that mentions it, or at a suggested value. Other words are copied by SPAN and
  pointers at the first and the last. A pattern such as `'%{}%'` may come before any of these.
- `IS NULL` is `=` and a pointer, where the question suggests that the column is empty. Elsewhere it is `= 'null'`, and
  its opposite `!= 'null'`, which is how Spider writes them.
- Most SELECTs have no FROM clause. `from_clauses.py` takes it out and puts it back. VIA comes before the joins that
  the keys do not imply, and NAME_ALONE before a column that has no table in front of it.

The queries here have markers in place of the values that their question mentions, as in `name = 'customers_name0'`.
`../markers.py` swaps those, and knows about dates and letter case.
"""

import re
from collections.abc import Iterator, Sequence
from typing import Any, cast

from semparse_core.sql.aliases import plain_sql
from semparse_core.sql.graph.from_clauses import with_from_clauses, without_from_clauses
from semparse_core.sql.graph.linked_question import NULL, LinkedQuestion
from semparse_core.sql.graph.pointers import NAME_ALONE, SPAN, Pointer, Token, is_item, is_pointer
from semparse_core.sql.graph.schema_graph import Item, SchemaGraph
from semparse_core.sql.kinds import NUMBER, could_be_year
from semparse_core.sql.language import Sql
from semparse_core.sql.linking import ValueLinker
from semparse_core.sql.markers import NEXT, kind_of
from semparse_core.sql.scopes import Query, Source, folded_name, is_name
from semparse_core.sql.value_index import value_key

_GAP = "{}"  # where a pattern takes its value
_NULL_AS_TEXT = "'null'"
_SYNONYMS = {"<>": "!=", "==": "="}
_NEEDLESS = (";", "ASC", "INNER")
_COMPARISONS = ("=", "!=", "<>", "<", "<=", ">", ">=", "LIKE", "ILIKE", "BETWEEN")
_WITHIN_A_COMPARISON = (*_COMPARISONS, "AND", "NOT", "IN", "(", ",")
_AFTER_A_FIRST_VALUE = ("+", "-", "*", "/", "||", "IN", "NOT", "BETWEEN", "<", "<=", ">", ">=")  # of a condition
_END_OF_A_DATE = re.compile(r"\{\}(-\d\d)+")
_INTERVAL = re.compile(r"(?i)[-+]?\{\} (?:second|minute|hour|day|week|month|year)s?")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_NUMERAL = re.compile(r"\d+(\.\d+)?")


# From SQL


def pointer_form(form: str, question: LinkedQuestion, linker: ValueLinker) -> list[Token]:
    """Return the pointer form of a query that has markers."""
    query = Query(linker.sql.tokens(plain_sql(form, linker.language)))
    tokens: list[Token] = []
    for index, written in enumerate(with_item_pointers(query, question.schema, linker.sql)):
        is_limit_of_one = query.word(index - 1) == "LIMIT" and question.marked.entities.get(query.tokens[index]) == "1"
        if is_limit_of_one:  # whatever the question may say of "one"
            tokens.append("1")
        elif len(written) == 1 and isinstance(written[0], str):
            tokens += _value_pointers(written[0], query.tokens[index], query.word(index - 1), question, linker)
        else:
            tokens += written
    return without_from_clauses(_with_implied_values(tokens, question), question.schema)


def _with_implied_values(tokens: Sequence[Token], question: LinkedQuestion) -> list[Token]:
    """Point at the truth value or the NULL that a column is compared with, where the question suggests it."""
    pointers = {
        (Pointer("item", value.column), "IS" if value.literal == NULL else "=", value.literal): Pointer("value", number)
        for number, value in enumerate(question.suggested)
        if value.literal
    }
    written: list[Token] = []
    for token in tokens:
        written.append(token)
        if pointer := pointers.get(cast(Any, tuple(written[-3:]))):
            written[-2:] = ["=", pointer]
        elif written[-2:] == ["IS", NULL]:
            written[-2:] = ["=", _NULL_AS_TEXT]
        elif written[-3:] == ["IS", "NOT", NULL] and (written[-4], "IS", NULL) not in pointers:
            written[-3:] = ["!=", _NULL_AS_TEXT]
    return written


def with_item_pointers(query: Query, schema: SchemaGraph, sql: Sql) -> list[list[Token]]:
    """Return what each token of a query becomes: a pointer, its usual spelling, or nothing.

    The query must have been through `plain_sql`. The tokens `orders . total` become nothing, nothing and a pointer.
    Where an alias is needed, `o . total` becomes `o`, `.` and a pointer, and a bare `total` gets NAME_ALONE before it.
    """
    own_names = query.output_names().union(source.name for _, source in query.sources)
    written: list[list[Token]] = [_respelt(token, own_names, sql) for token in query.tokens]
    for _, source in query.sources:
        place = source.alias_places.start - 1
        if (table := schema.number_of.get(folded_name(source.table or ""))) is not None:
            written[place] = [Pointer("item", table)]
            if query.word(place - 1) == ".":  # the item knows its own namespace
                written[place - 2] = written[place - 1] = []
    qualifiers = dict(query.qualifiers())
    for index, token in enumerate(query.tokens):
        qualifier = qualifiers.get(index - 2)
        if qualifier is None and not _may_be_bare_column(query, index):
            continue
        table = schema.number_of.get(folded_name(qualifier.table or "")) if qualifier and not qualifier.alias else None
        if token == "*" and table is not None:
            written[index - 2] = [Pointer("item", table)]
        elif (column := _column_among(query.tables_of(index), token, schema)) is not None:
            has_alias = any(
                source.alias and folded_name(source.table or "") == schema.column(column)[0]
                for source in _own_sources(query, index)
            )
            written[index] = _column_pointer(column, is_alone=has_alias and not qualifier)
            if table is not None:
                written[index - 2] = written[index - 1] = []
        else:  # it may be a column that a subquery passes on
            tables = [folded_name(source.table or "") for _, source in query.sources]
            if (column := _column_among(tables, token, schema)) is not None:
                written[index] = _column_pointer(column, is_alone=not qualifier)
    return written


def _column_pointer(column: int, is_alone: bool) -> list[Token]:
    return [NAME_ALONE, Pointer("item", column)] if is_alone else [Pointer("item", column)]


def _respelt(token: str, own_names: set[str], sql: Sql) -> list[Token]:
    """Return a token in the one spelling that the model learns. The names that a query gives keep their case."""
    if token.upper() in _NEEDLESS:
        return []
    is_keyword = token.isidentifier() and token.lower() not in own_names and sql.string_value(token) is None
    return [token.upper() if is_keyword else _SYNONYMS.get(token, token)]


def _may_be_bare_column(query: Query, index: int) -> bool:
    token = query.tokens[index]
    if token[0] == '"' and query.word(index - 1) in _COMPARISONS:  # SQLite's users quote texts so
        return False
    is_own_name = folded_name(token) in query.output_names() and query.word(index - 1) in ("BY", ",")
    words_before = [query.word(before) for before in range(index) if query.scopes[before] is query.scopes[index]]
    return query.is_bare_name(index) and not (is_own_name and "ORDER" in words_before)


def _own_sources(query: Query, index: int) -> Sequence[Source]:
    scope = query.scopes[index]
    return scope.sources if scope else []


def _column_among(tables: Sequence[str], token: str, schema: SchemaGraph) -> int | None:
    columns = (schema.number_of.get((table, folded_name(token))) for table in tables if is_name(token))
    return next((column for column in columns if column is not None), None)


def _value_pointers(
    respelt: str, token: str, before: str, question: LinkedQuestion, linker: ValueLinker
) -> list[Token]:
    """Return the pointers that give a value. Any other token, or a value that none gives, stays as it is."""
    text = linker.sql.string_value(token)
    if marker := linker.marker_pattern.search(token if text is None else text):
        name = marker[0].lower().removesuffix(NEXT)
        mentioned = kind_of(name), question.marked.entities.get(name)
        for word, mention in question.mention_at.items():
            if mentioned in mention.values.items():
                return [*_pattern(marker.string.replace(name, _GAP, 1), linker.sql), Pointer("word", word)]
    if text is None and (before == "LIMIT" or not _NUMERAL.fullmatch(token)):
        return [respelt]
    value = token if text is None else text.strip("%")
    pattern = _pattern(text.replace(value, _GAP, 1), linker.sql) if text and value else []
    for number, suggested in enumerate(question.suggested):
        if suggested.text.casefold() == value.casefold() and not (pattern or suggested.literal):
            return [Pointer("value", number)]
    if span := _span_of(value, question):
        return [*pattern, SPAN, *(Pointer("word", word) for word in span)]
    return [respelt if text is None else linker.sql.string_literal(text)]


def _pattern(text: str, sql: Sql) -> list[Token]:
    return [] if text == _GAP else [sql.string_literal(text)]


def _span_of(value: str, question: LinkedQuestion) -> tuple[int, int] | None:
    """Return the first and last of the words that spell a value. One in the same letter case is preferred."""
    words = question.words
    for change_case in (str, str.casefold):
        for first, word in enumerate(words):
            for last in range(first, len(words)):
                typed = question.text[word.start : words[last].end]
                if change_case(typed) == change_case(value):
                    return first, last
                if len(typed) > len(value):
                    break
    return None


# To SQL


def query_with_markers(tokens: Sequence[Token], question: LinkedQuestion, linker: ValueLinker) -> str | None:
    """Return the query of a pointer form, or None if its pointers are misplaced or no keys join its tables."""
    complete = with_from_clauses(_without_implied_values(tokens, question), question.schema)
    if complete is None:
        return None
    written = list(_written(complete, question, linker))
    if None in written:
        return None
    return plain_sql(linker.sql.write([token for token in written if token]), linker.language)


def _without_implied_values(tokens: Sequence[Token], question: LinkedQuestion) -> list[Token]:
    """Undo `_with_implied_values`: turn each comparison with NULL into a test for it.

    For "with no email" both `=` and `!=` become IS NULL, and for "not active" both become `= FALSE`, since the
    suggested value has taken the negation into account already.
    """
    empty = {Pointer("item", value.column) for value in question.suggested if value.literal == NULL}
    written: list[Token] = []
    for token in tokens:
        value = question.suggested[token.number] if is_pointer(token, "value") else None
        if len(written) < 2 or written[-1] not in ("=", "!="):
            written.append(token)
        elif token == _NULL_AS_TEXT or (value and value.literal == NULL):
            is_negated = written[-1] == "!=" and written[-2] not in empty
            written[-1:] = ["IS", "NOT", NULL] if is_negated else ["IS", NULL]
        else:
            written[-1:] = ["=" if value and value.is_negative else written[-1], token]
    return written


def _written(tokens: Sequence[Token], question: LinkedQuestion, linker: ValueLinker) -> Iterator[str | None]:
    """Yield the SQL tokens of a pointer form that has its FROM clauses, and None for a pointer that is misplaced."""
    sql, schema = linker.sql, question.schema
    column: int | None = None  # the one that a value would be compared with
    pattern, index, is_in_between = None, 0, False
    while index < len(tokens):
        token, before = tokens[index], tokens[index - 1] if index else ""
        index += 1
        starts_a_condition = before in ("WHERE", "OR") or (before == "AND" and not is_in_between)
        is_in_between = before == "BETWEEN" or (is_in_between and before != "AND")
        if is_item(token):
            yield from _name_of(token.number, before not in (".", NAME_ALONE), schema, sql)
            column = None if schema.items[token.number].is_table else token.number
        elif isinstance(token, Pointer) or token == SPAN:
            pointers = tokens[index : index + 2] if token == SPAN else [token]
            index += 2 * (token == SPAN)
            is_operand = any(following in _AFTER_A_FIRST_VALUE for following in tokens[index : index + 1])
            is_misplaced = starts_a_condition and not is_operand  # as in `WHERE 'in' = 2023`
            yield None if is_misplaced else _value(pointers, pattern, column, question, linker)
            pattern = None
        elif _GAP in (sql.string_value(token) or "") and _starts_a_value(tokens[index : index + 1]):
            pattern = sql.string_value(token)
        elif token != NAME_ALONE:
            text = sql.string_value(token) or ""
            is_misplaced = any(map(str.isalpha, text)) and column is not None and _holds_no_text(schema.items[column])
            yield None if is_misplaced or (_GAP in text and text != _GAP) else token
            is_within = token in _WITHIN_A_COMPARISON and not (token == "," and is_item(before))
            column = column if is_within else None


def _starts_a_value(tokens: Sequence[Token]) -> bool:
    return any(token == SPAN or (isinstance(token, Pointer) and not is_item(token)) for token in tokens)


def _name_of(number: int, is_qualified: bool, schema: SchemaGraph, sql: Sql) -> list[str]:
    item = schema.items[number]
    qualifier = item.namespace if item.is_table else schema.items[item.table].name * is_qualified
    return (
        [sql.written_name(qualifier), ".", sql.written_name(item.name)] if qualifier else [sql.written_name(item.name)]
    )


def _value(
    pointers: Sequence[Token], pattern: str | None, column: int | None, question: LinkedQuestion, linker: ValueLinker
) -> str | None:
    """Return the literal that a pointer, or the two of a span, stand for."""
    words = [pointer.number for pointer in pointers if is_pointer(pointer, "word")]
    if len(pointers) == 1 and is_pointer(pointers[0], "value"):
        suggested = question.suggested[pointers[0].number]
        if suggested.literal:
            return suggested.literal if suggested.column == column and suggested.literal != NULL else None
        text, is_number = suggested.text, False
    elif not words or len(words) < len(pointers) or words[0] > words[-1]:
        return None
    elif len(words) == 1 and (marker := _marker_at(words[0], column, question, linker)):
        text, is_number = marker, kind_of(marker) == NUMBER
    else:
        text = question.text[question.words[words[0]].start : question.words[words[-1]].end]
        is_number = _NUMERAL.fullmatch(text) is not None
        if not value_key(text) and pattern is None and len(words) == 1:
            return None
    value = question.marked.entities.get(text, text)
    if pattern and _END_OF_A_DATE.fullmatch(pattern) and not _DAY.fullmatch(pattern.replace(_GAP, value)):
        pattern = None  # `'{}-12-31'` completes only a year. `as_stored` completes a month
    if pattern and _INTERVAL.fullmatch(pattern) and not is_number:
        return None
    item = None if column is None or pattern else question.schema.items[column]
    is_a_date = item is not None and item.role == "date" and could_be_year(value)
    if pattern is None and is_number and not (item and item.is_declared_text) and not is_a_date:
        return text
    if item and _holds_no_text(item):
        return None
    return linker.sql.string_literal((pattern or _GAP).replace(_GAP, text, 1))


def _holds_no_text(column: Item) -> bool:
    return bool(column.true_literal) or (column.role in ("number", "key") and not column.is_declared_text)


def _marker_at(word: int, column: int | None, question: LinkedQuestion, linker: ValueLinker) -> str | None:
    """Return the marker of the value that a word mentions. Of several, it is the one of the column's kind."""
    mention = question.mention_at.get(word)
    if mention is None or not mention.values:
        return None
    wanted = None if column is None else linker.kind_of_column.get(question.schema.column(column))
    kind = min(mention.values, key=lambda kind: (kind != wanted, kind != NUMBER))
    entities = question.marked.entities.items()
    return next(marker for marker, value in entities if (kind_of(marker), value) == (kind, mention.values[kind]))
