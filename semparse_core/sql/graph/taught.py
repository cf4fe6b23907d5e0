"""What a user's examples teach about one database: the keys that join its tables, and the words for its values."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from semparse_core.data.english import COMMON_WORDS, FUNCTION_WORDS, singular
from semparse_core.sql.aliases import plain_sql
from semparse_core.sql.graph.from_clauses import join_conditions
from semparse_core.sql.graph.pointer_form import with_item_pointers
from semparse_core.sql.graph.schema_graph import SchemaGraph
from semparse_core.sql.language import sql_language
from semparse_core.sql.linking import ValueLinker
from semparse_core.sql.markers import compared_columns, literals, query_of
from semparse_core.sql.mentions import Values
from semparse_core.sql.scopes import Query
from semparse_core.sql.typed_words import TypedQuestion
from semparse_core.sql.value_index import Column


def undeclared_keys(forms: Sequence[str], graph: SchemaGraph, language: str) -> list[tuple[Column, Column]]:
    """Return the pairs of columns by which the queries join two tables that no key of the schema joins."""
    sql, keys = sql_language(language), []
    joined = {frozenset(graph.tables_of(key)) for key in graph.keys}
    for form in dict.fromkeys(forms):
        written = with_item_pointers(Query(sql.tokens(plain_sql(form, language))), graph, sql)
        for pair in join_conditions([token for tokens in written for token in tokens], graph):
            if frozenset(graph.tables_of(pair)) not in joined:
                child, parent = sorted(pair, key=lambda column: (graph.items[column].is_primary, column))
                keys.append((graph.column(child), graph.column(parent)))
    return list(dict.fromkeys(keys))


def words_for_values(
    examples: Sequence[tuple[str, str]], linker: ValueLinker, values: Values
) -> dict[str, list[tuple[Column, str]]]:
    """Return the values that words stand for, as "bunnies" may for 'rabbit', by each word's singular.

    A value that a question does not mention is put down to its words that only questions for that value have. Of
    several such words, those that the most questions have are taken.
    """
    uses: Counter[str] = Counter()
    words_with: dict[tuple[Column, str], list[set[str]]] = defaultdict(list)
    for question, form in examples:
        mentions = linker.mentions(question, values)
        free = {word.key for word in TypedQuestion(question).words if linker.is_free(word, mentions)}
        words = set(map(singular, free - COMMON_WORDS - FUNCTION_WORDS))
        uses.update(words)
        mentioned = {value.casefold() for mention in mentions for value in mention.values.values()}
        query = query_of(form, linker.sql)
        unmentioned = []
        for index, text in literals(query, linker.language):
            columns = [column for column in compared_columns(query, index) if column in linker.kind_of_column]
            if columns and text.casefold() not in mentioned and text.casefold() not in question.casefold().split():
                unmentioned.append((columns[0], text))
        for value in dict.fromkeys(unmentioned):  # each once, however often the query has it
            words_with[value].append(words)
    taught: dict[str, list[tuple[Column, str]]] = defaultdict(list)
    for value, questions in words_with.items():
        counts = Counter(word for words in questions for word in words)
        for words in questions:
            telling = {word: counts[word] for word in sorted(words) if counts[word] >= uses[word]}
            for word, count in telling.items():
                if count == max(telling.values()) and value not in taught[word]:
                    taught[word].append(value)
    return dict(taught)
