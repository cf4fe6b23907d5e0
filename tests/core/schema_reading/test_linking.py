"""What a question's words match in a schema, which keys are guessed, and which tables of a large schema are read."""

import pytest

from semparse_core.data.english import dictionary_words
from semparse_core.families.transformer.schema.relevance import MOST_ITEMS, relevant_items
from semparse_core.sql.executor import SqlDatabase
from tests.support.shop import run_sql
from tests.support.travel import SCHEMA, linked, write_travel


def database_of(folder, script):
    run_sql(folder / "own.sqlite", script)
    return SqlDatabase(folder / "own.sqlite")


def keys_of(database):
    schema = linked("", database).question.linked.schema
    return {tuple(".".join(schema.column(column)) for column in key) for key in schema.keys}


def test_words_match_names_their_parts_and_stored_values(tmp_path):
    question = linked(
        "First names and points, by post, on kestrel air to the nest", write_travel(tmp_path)
    ).question.linked
    matches = {
        (question.words[word].text, question.schema.items[item].name, kind) for word, item, kind in question.matches
    }
    assert matches >= {
        ("names", "firstName", "whole name"),
        ("points", "Loyalty Points", "word of name"),
        ("post", "postcode", "letters of name"),
        ("air", "name", "whole value"),
        ("nest", "title", "word of value"),
    }
    assert ("points", "Loyalty Points", "whole name") not in matches


def test_a_column_that_is_named_after_a_table_refers_to_its_primary_key(tmp_path):
    assert keys_of(write_travel(tmp_path)) == {
        ("flights.origin", "airports.code"),
        ("flights.destination", "airports.code"),
        ("flights.carrier", "carriers.uid"),
        ("bookings.traveller_id", "travellers.id"),
        ("bookings.flight_id", "flights.id"),
    }


@pytest.mark.parametrize(("column", "is_key"), [("room_no", True), ("name", False), ("colour", False), ("id", False)])
def test_tables_without_keys_are_joined_only_by_namesakes_that_look_like_keys(tmp_path, column, is_key):
    script = "".join(f"CREATE TABLE {table} ({column} TEXT); INSERT INTO {table} VALUES ('a');" for table in "xy")
    assert keys_of(database_of(tmp_path, script)) == ({(f"y.{column}", f"x.{column}")} if is_key else set())


def test_among_hundreds_of_tables_those_that_the_question_needs_are_read(tmp_path):
    names = [word for word in dictionary_words(3000)[2000:] if word.isalpha()][:300]
    columns = ", ".join(f"{name} TEXT" for name in ("name", "city", "price", "notes", "status"))
    others = "".join(f'CREATE TABLE "{name}_log" (id INTEGER PRIMARY KEY, {columns});' for name in names)
    wide = f"CREATE TABLE surveys ({', '.join(f'q{n} TEXT' for n in range(400))}, comfort INTEGER);"
    database = database_of(tmp_path, others + SCHEMA + wide)
    for text, needed in (
        ("The price of the flights of the traveller Greta", {"flights", "bookings", "travellers"}),
        ("Mean comfort in the surveys", {"surveys", "comfort"}),
    ):
        question = linked(text, database).question.linked
        items = relevant_items(question, {})
        assert len(items) <= MOST_ITEMS
        assert needed <= {question.schema.items[item].name for item in items}
