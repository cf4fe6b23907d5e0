"""A study and its questions on 300 tables and ten million rows: python -m tests.benchmarks.large_database

The server is PostgreSQL on loopback, which tests/services/install_databases.sh installs. The questions are about three
of the tables. The others have more distinct texts than the value index has room for.
"""

import csv
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from itertools import pairwise
from pathlib import Path

import sqlalchemy

from orchestrator import load_parser
from semparse_core.base.addresses import Address
from semparse_core.parsing.replies import reply_to
from tests.services.servers import postgres
from tests.support.studies import saved_epochs

TABLES, ROWS = 300, 10_000_000
CUSTOMERS, PRODUCTS, ORDERS = 200_000, 5_000, 3_000_000
QUESTIONS = 200
TEMPLATES = {
    "Where does {customer} live?": "SELECT town FROM customers WHERE name = '{customer}'",
    "How many customers live in {town}?": "SELECT COUNT(*) FROM customers WHERE town = '{town}'",
    "What does the {product} cost?": "SELECT price FROM products WHERE title = '{product}'",
    "How many orders has {customer} placed?": "SELECT COUNT(*) FROM orders JOIN customers "
    "ON orders.customer_id = customers.id WHERE customers.name = '{customer}'",
}


def word(number, letters=7):
    """Return SQL for a made-up word that depends only on the expression `number`."""
    return f"initcap(translate(left(md5(({number})::text), {letters}), '0123456789', 'ioulmnrstk'))"


def fill(execute):
    execute(
        f"""
        CREATE UNLOGGED TABLE customers AS SELECT n AS id, {word("n % 900", 5)} || ' ' || {word("n")} AS name,
            {word("-1 - n % 400")} AS town FROM generate_series(1, {CUSTOMERS}) n;
        CREATE UNLOGGED TABLE products AS SELECT n AS id, {word("n || 'p'", 9)} AS title, n % 90 + 0.5 AS price
            FROM generate_series(1, {PRODUCTS}) n;
        CREATE UNLOGGED TABLE orders AS SELECT n AS id, 1 + n % {CUSTOMERS} AS customer_id,
            1 + n % {PRODUCTS} AS product_id, (ARRAY['open', 'paid', 'sent'])[1 + n % 3] AS status,
            date '2020-01-01' + n % 2000 AS placed_on FROM generate_series(1, {ORDERS}) n;
        ALTER TABLE customers ADD PRIMARY KEY (id);
        CREATE INDEX ON customers (name); CREATE INDEX ON customers (town); CREATE INDEX ON orders (customer_id)
        """
    )
    rows = -((CUSTOMERS + PRODUCTS + ORDERS - ROWS) // (TABLES - 3))
    for table in range(TABLES - 3):
        name = "".join(chr(ord("a") + int(digit)) for digit in f"{table:03}")
        labels = rows if table % 2 else 500
        execute(
            f"""
            CREATE UNLOGGED TABLE log_{name} AS SELECT n AS id, {word(f"n % {labels} || '{name}'", 10)} AS label,
                {word(f"n % 12 || 'kind{table % 40}'")} AS kind, n % 977 * 1.5 AS amount,
                date '2020-01-01' + n % 2000 AS made_on FROM generate_series(1, {rows}) n
            """
        )
    execute("VACUUM ANALYZE")


def pairs(execute, count, seed):
    draw = random.Random(seed)
    for _ in range(count):
        customer, town = execute(f"SELECT name, town FROM customers WHERE id = {draw.randint(1, CUSTOMERS)}").one()
        (product,) = execute(f"SELECT title FROM products WHERE id = {draw.randint(1, PRODUCTS)}").one()
        yield [text.format(customer=customer, town=town, product=product) for text in draw.choice([*TEMPLATES.items()])]


def time_study(url):
    orch = [sys.executable, "-m", "orchestrator", "study"]
    began = time.monotonic()
    subprocess.run([*orch, "init", "shop.csv", "--database", url], check=True)
    print(f"init_seconds {time.monotonic() - began:.1f}", flush=True)

    shorter = ["--trials", "0", "--set", "final.seeds=1", "--set", "training.max_epochs=8"]
    lines = [time.monotonic()]  # when it began, and when it said something

    def listen(study):
        for line in study.stdout:
            lines.append(time.monotonic())
            print(f"  {lines[-1] - lines[0]:5.0f} s  {line}", end="", file=sys.stderr)

    command = [*orch, "run", "shop.yaml", *shorter]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as study:
        (listening := threading.Thread(target=listen, args=[study])).start()
        while study.poll() is None and not any(epochs for epochs, _ in saved_epochs("runs/studies").values()):
            time.sleep(0.5)
        times = [*lines, time.monotonic()]
        listening.join()
    assert study.returncode == 0
    print(f"seconds_to_first_saved_epoch {times[-1] - times[0]:.1f}")
    print(f"longest_silence_seconds {max(later - earlier for earlier, later in pairwise(times)):.1f}", flush=True)


def time_questions(parser, asked, name):
    seconds, right = [], 0
    for question, query in asked:
        began = time.perf_counter()
        reply = reply_to(question, parser.parse([question])[0], None, parser.database)
        seconds.append(time.perf_counter() - began)
        right += any(found["answer"] == [*map(list, parser.database.run(query).rows)] for found in reply["candidates"])
    median, slow = statistics.median(seconds), statistics.quantiles(seconds, n=20)[-1]
    print(f"{name}_ms median {1000 * median:.0f}, 95% {1000 * slow:.0f}, most {1000 * max(seconds):.0f}", end="")
    print(f"; {right} of {len(asked)} right", flush=True)


def main(url):
    engine = sqlalchemy.create_engine(url, isolation_level="AUTOCOMMIT")
    os.environ["PGPASSWORD"] = engine.url.password
    with engine.connect().execution_options(no_parameters=True) as connection:
        execute = connection.exec_driver_sql
        fill(execute)
        with Path("shop.csv").open("w", newline="") as file:
            csv.writer(file).writerows([("question", "logical_form"), *pairs(execute, 400, seed=0)])
        time_study(str(Address(url)))

        asked, began = list(pairs(execute, QUESTIONS, seed=1)), time.monotonic()
        parser = load_parser("shop/shop")
        parser.parse([asked[0][0]])
        print(f"first_question_seconds {time.monotonic() - began:.1f}")
        time_questions(parser, asked, "question")

        done = threading.Event()

        def write():
            while not done.wait(0.02):
                execute("INSERT INTO orders VALUES (0, 0, 0, 'open', current_date)")

        asked = list(pairs(execute, QUESTIONS, seed=2))
        (writing := threading.Thread(target=write)).start()
        time_questions(parser, asked, "question_while_orders_are_added")
        done.set()
        writing.join()
    print(f"parser_peak_mib {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10}")


if __name__ == "__main__":
    for variable in ("ORCH_HOME", "ORCH_STORAGE", "ORCH_DATABASE", "MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
        os.environ.pop(variable, None)
    with tempfile.TemporaryDirectory() as scratch, postgres(Path(scratch, "server")) as address:
        os.chdir(scratch)
        main(address)
