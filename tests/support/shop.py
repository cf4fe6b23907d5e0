"""A shop's database of a few rows, and questions about it."""

import csv
import sqlite3
from contextlib import closing

TOWNS = {"Leeds": "England", "Zürich": "Switzerland", "Porto": "Portugal", "Graz": "Austria"}
CLIENTS = ["Ada Okafor", "Björn O'Neill", "Céline Marsh", "Dara Quist", "Emeka Stone", "Farid Vance"]
EXAMPLES = [
    *((f"Who lives in {town}?", f"SELECT name FROM clients WHERE town = '{town}'") for town in TOWNS),
    *(
        (f"How many clients are in {land}?", f"SELECT COUNT(*) FROM clients WHERE country = '{land}'")
        for land in TOWNS.values()
    ),
    *(
        (f"Where does {name} live?", "SELECT town FROM clients WHERE name = '{}'".format(name.replace("'", "''")))
        for name in CLIENTS
    ),
    *(
        (f"Which orders are over {total}?", f"SELECT id FROM orders WHERE total > {total}")
        for total in range(10, 70, 10)
    ),
]


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def write_shop(folder):
    """Returns the database's path. Beside it is shop.csv."""
    path, towns = folder / "shop.sqlite", list(TOWNS.items())
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE clients (id INTEGER PRIMARY KEY, name TEXT, town TEXT, country TEXT)")
        connection.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, client_id INTEGER, total REAL)")
        rows = [(number, name, *towns[number % len(towns)]) for number, name in enumerate(CLIENTS)]
        connection.executemany("INSERT INTO clients VALUES (?, ?, ?, ?)", rows)
        connection.executemany("INSERT INTO orders VALUES (?, ?, ?)", [(n, n % 6, 7.5 * n) for n in range(12)])
    write_examples(folder / "shop.csv", EXAMPLES)
    return path


def write_examples(path, rows, header=("question", "logical_form")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
