"""Teaches a value linker how the training questions mention values, and how their queries use them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from semparse_core.data.english import COMMON_WORDS, FUNCTION_WORDS
from semparse_core.data.quantities import find_quantities
from semparse_core.sql.as_stored import columns_given_ranges, unindexed_literals
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.linking import ValueLinker, agreed
from semparse_core.sql.mentions import Mention, Values, possible_mentions, typed_day_first
from semparse_core.sql.query_check import absent_literals, is_made_up, mismatches, shapes_of_patterns
from semparse_core.sql.schema import Schema
from semparse_core.sql.typed_words import TypedQuestion


def learn_linker(
    examples: Sequence[tuple[str, str]], database: SqlDatabase, schema: Schema, language: str = "sql"
) -> ValueLinker:
    """Return a linker that has learned from the examples which mentions their queries use."""
    linker = ValueLinker.of_schema(database, schema, language)
    values = linker.values_in(database)
    orders = {typed_day_first(question, find_quantities(question)) for question, _ in examples} - {None}
    linker = replace(linker, day_first=agreed(orders)) if orders else linker
    linker = _with_wordings(linker, examples, values)
    uses: Counter[str] = Counter()  # for each value's key: the queries that have it, less those that omit it
    for question, form in examples:
        for mention in linker.mentions(question, values):
            uses[linker.key_of(mention)] += 1 if _is_used(linker, mention, form) else -1
    absent_values = [found for _, form in examples for found in absent_literals(linker, form, values)]
    return replace(
        linker,
        absent_values=sorted({text for _, text in absent_values if is_made_up(linker, text)}),
        kinds_with_absent_values=sorted({linker.kind_of_column[column] for column, _ in absent_values}),
        optional_values=sorted(key for key, count in uses.items() if count < 0 and key),
        columns_without_ranges=sorted(
            {column for _, form in examples for column in columns_given_ranges(linker, form)}
        ),
        unindexed_texts=sorted({text for _, form in examples for _, text in unindexed_literals(linker, form)}),
        pattern_shapes=sorted({shape for _, form in examples for shape in shapes_of_patterns(linker, form)}),
        mixed_kinds=sorted({mismatch for _, form in examples for mismatch in mismatches(linker, form, values)}),
    )


def _with_wordings(linker: ValueLinker, examples: Sequence[tuple[str, str]], values: Values) -> ValueLinker:
    """Return a linker that knows the examples' ordinary words, and which mentions win and stand where."""
    ordinary_words = set(linker.ordinary_words)
    before, after = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    votes: Counter[str] = Counter()  # for each label: its mentions that were used, less those that lost
    for text, form in examples:
        question = TypedQuestion(text)
        mentions = possible_mentions(question, values, COMMON_WORDS, linker.day_first)
        used = [mention for mention in mentions if _is_used(linker, mention, form)]
        outside = {word for word in question.words if not any(mention.covers(word) for mention in used)}
        ordinary_words.update(word.key for word in outside)
        for mention in mentions:
            if mention not in used:
                if any(mention.overlaps(rival) and mention.rank < rival.rank for rival in used):
                    votes.subtract(mention.labels)
                continue
            votes.update(mention.labels)
            is_plain = linker.key_of(mention) not in FUNCTION_WORDS
            if is_plain or question.is_typed_as_name(mention.start, mention.end):
                beside = question.word_before(mention.start), question.word_after(mention.end)
                for words, word in zip((before, after), beside, strict=True):
                    for kind in mention.values.keys() & linker.kinds.keys() if word in outside else ():
                        words[kind].add(word.key if word else "")
    return replace(
        linker,
        ordinary_words=sorted(ordinary_words),
        yielding_kinds=sorted(label for label, count in votes.items() if count < 0),
        marked_quantity_types=sorted(
            label for label, count in votes.items() if count > 0 and label not in linker.kinds
        ),
        words_before={kind: sorted(words) for kind, words in before.items()},
        words_after={kind: sorted(words) for kind, words in after.items()},
    )


def _is_used(linker: ValueLinker, mention: Mention, form: str) -> bool:
    """Return whether the query has one of the mention's values."""
    return linker.with_markers(form, {f"{kind}0": value for kind, value in mention.values.items()}) != form
