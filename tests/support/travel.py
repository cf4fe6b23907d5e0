"""A travel agency's database, whose keys are of every sort, and a way to link questions with any database."""

from semparse_core.data.examples import Example
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.graph.pointers import form_tokens
from semparse_core.transforms.pipeline import Pipeline
from semparse_core.transforms.schema_linking import SchemaLinking
from tests.support.shop import run_sql

SCHEMA = """
CREATE TABLE airports (code TEXT PRIMARY KEY, city TEXT, continent TEXT);
CREATE TABLE carriers (uid INTEGER PRIMARY KEY, name TEXT);
CREATE TABLE flights (
    id INTEGER PRIMARY KEY, carrier INTEGER, price REAL, leaves_on TEXT,
    origin TEXT REFERENCES airports (code), destination TEXT REFERENCES airports (code)
);
CREATE TABLE travellers (id INTEGER PRIMARY KEY, firstName TEXT, sex TEXT, postcode TEXT, "Loyalty Points" INTEGER);
CREATE TABLE bookings (traveller_id INTEGER, flight_id INTEGER, seat TEXT);
CREATE TABLE lounges (title TEXT, run_by INTEGER);
INSERT INTO airports VALUES ('OSL', 'Oslo', 'Europe'), ('FCO', 'Rome', 'Europe'), ('ICN', 'Seoul', 'Asia');
INSERT INTO carriers VALUES (1, 'Kestrel Air'), (2, 'O''Brien Wings');
INSERT INTO flights VALUES
    (1, 1, 90, '2026-03-01', 'OSL', 'FCO'), (2, 1, 700, '2026-03-31', 'FCO', 'ICN'),
    (3, 2, 120, '2026-04-02', 'FCO', 'OSL');
INSERT INTO travellers VALUES
    (1, 'Ada', 'F', '02134', 10), (2, 'Emeka', 'M', '10115', 0), (3, 'Greta', 'F', '10115', 5);
INSERT INTO bookings VALUES (1, 1, '1A'), (2, 1, '1B'), (1, 2, '9C'), (3, 3, '4D');
INSERT INTO lounges VALUES ('The Nest', 1), ('Harp Room', 2);
"""


def write_travel(folder):
    run_sql(folder / "travel.sqlite", SCHEMA)
    return SqlDatabase(folder / "travel.sqlite")


def linked(question, database, transform=None):
    """Return the question as the transform prepares it."""
    [prepared] = Pipeline({"schema_linking": transform or SchemaLinking()}).prepare([Example(question)], database)
    return prepared


def readable(prepared, query):
    """Return a query's pointer form, with @ before what each pointer points at."""
    question = prepared.question.linked

    def shown(token):
        if isinstance(token, str):
            return token
        if token.kind == "item":
            table, column = question.schema.column(token.number)
            return f"@{table}" if question.schema.items[token.number].is_table else f"@{table}.{column}"
        return "@" + (question.words if token.kind == "word" else question.suggested)[token.number].text

    return " ".join(map(shown, form_tokens(prepared.model_form(query))))
