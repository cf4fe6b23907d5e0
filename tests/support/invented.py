"""Invented names, and three small databases in a folder with generated questions about them."""

import json
import sqlite3
from contextlib import closing

FIRST = [
    "Ada",
    "Björn",
    "Céline",
    "Dara",
    "Emeka",
    "Farid",
    "Greta",
    "Hiro",
    "Inés",
    "Jonas",
    "Kavya",
    "Lior",
    "Marta",
    "Nuno",
    "Oona",
    "Pavel",
]
LAST = [
    "Abara",
    "Brandt",
    "Castillo",
    "D'Souza",
    "Eklund",
    "Fournier",
    "Gallo",
    "Horváth",
    "Ivanov",
    "Jansen",
    "Kowalski",
    "Lindqvist",
]

# For each: its table, a number, a category, and that category's values.
_SMALL_DATABASES = {
    "zoo": ("animal", "age", "habitat", ["Savanna", "Tundra", "Wetland"]),
    "fleet": ("truck", "mileage", "depot", ["Harbour", "Airport", "Quarry"]),
    "orchard": ("tree", "height", "field", ["Meadow", "Hillside", "Riverside"]),
}
_SMALL_QUESTIONS = [
    ("How many rows does {table} have?", "SELECT COUNT(*) FROM {table}"),
    ("Which {table} has {number} above {limit}?", "SELECT name FROM {table} WHERE {number} > {limit}"),
    ("Which {table} has the {category} {value}?", "SELECT name FROM {table} WHERE {category} = '{value}'"),
    ("What is the mean {number} of each {table}?", "SELECT AVG({number}) FROM {table}"),
    ("Count each {table} with {number} below {limit}", "SELECT COUNT(*) FROM {table} WHERE {number} < {limit}"),
    ("Show the top {number} in {value}", "SELECT MAX({number}) FROM {table} WHERE {category} = '{value}'"),
]


def write_small_databases(folder, questions=36):
    """Three databases as Spider lays them out, and questions.json with that many about each."""
    rows = []
    for name, (table, number, category, values) in _SMALL_DATABASES.items():
        (folder / "database" / name).mkdir(parents=True)
        with closing(sqlite3.connect(folder / "database" / name / f"{name}.sqlite")) as connection, connection:
            connection.execute(f"CREATE TABLE {table} (name TEXT, {number} INTEGER, {category} TEXT)")
            held = [(FIRST[row], 3 * row, values[row % 3]) for row in range(12)]
            connection.executemany(f"INSERT INTO {table} VALUES (?, ?, ?)", held)
        for row in range(questions):
            turn, shape = divmod(row, len(_SMALL_QUESTIONS))
            slots = {
                "table": table,
                "number": number,
                "category": category,
                "limit": 4 + 5 * turn,
                "value": values[turn % 3],
            }
            question, query = (text.format(**slots) for text in _SMALL_QUESTIONS[shape])
            rows.append({"db_id": name, "question": question, "query": query})
    (folder / "questions.json").write_text(json.dumps(rows))
