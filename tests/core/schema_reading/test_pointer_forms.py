"""Queries become pointer forms without their joins, and come back with the same answers."""

import random

import pytest

from semparse_core.sql.aliases import AliasStyle
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.graph.pointers import NAME_ALONE, SPAN, VIA, Pointer, form_text, form_tokens
from semparse_core.sql.opening import sql_database
from semparse_core.transforms.contract import TrainingData
from semparse_core.transforms.schema_linking import SchemaLinking
from tests.support.shop import run_sql
from tests.support.travel import linked, readable, write_travel


@pytest.fixture(scope="module")
def travel(tmp_path_factory):
    return write_travel(tmp_path_factory.mktemp("travel"))


FORMS = [
    ("How many flights are there?", "select count(*) from FLIGHTS;", "SELECT COUNT ( @flights )"),
    (
        "Who flies with kestrel air?",
        "SELECT T1.firstName FROM travellers T1 JOIN bookings T2 ON T1.id = T2.traveller_id JOIN flights T3 ON "
        'T2.flight_id = T3.id INNER JOIN carriers T4 ON T4.uid = T3.carrier WHERE T4.name = "Kestrel Air"',
        "SELECT @travellers.firstname WHERE @carriers.name = @kestrel",
    ),
    (
        "What does O'Brien Wings charge?",
        "SELECT price FROM flights f, carriers c WHERE f.carrier = c.uid AND c.name = 'O''Brien Wings'",
        "SELECT @flights.price WHERE @carriers.name = @O",
    ),
    (
        "Count the flights to Rome",
        "SELECT COUNT(*) FROM flights JOIN airports ON destination = code WHERE city = 'Rome'",
        "SELECT COUNT ( @flights ) WHERE @airports.city = @Rome <via> @flights.destination = @airports.code",
    ),
    (
        "Which travellers have booked?",
        "SELECT DISTINCT firstName FROM travellers JOIN bookings ON id = traveller_id",
        "SELECT DISTINCT @travellers.firstname <via> @bookings",
    ),
    (
        "Name one female traveller",
        "SELECT firstName FROM travellers WHERE sex = 'F' ORDER BY \"Loyalty Points\" ASC LIMIT 1",
        "SELECT @travellers.firstname WHERE @travellers.sex = @F ORDER BY @travellers.loyalty points LIMIT 1",
    ),
    (
        "Which airports are Asian?",
        "SELECT * FROM airports WHERE continent = 'Asia'",
        "SELECT @airports WHERE @airports.continent = @Asia",
    ),
    (
        "Which lounges have arp in the title?",
        "SELECT title FROM lounges WHERE title LIKE '%arp%'",
        "SELECT @lounges.title WHERE @lounges.title LIKE '%{}%' <span> @arp @arp",
    ),
    (
        "Who lives in 02134?",
        "SELECT firstName FROM travellers WHERE postcode = '02134'",
        "SELECT @travellers.firstname WHERE @travellers.postcode = @02134",
    ),
    (
        "Flights on 31 March 2026 for over one hundred",
        "SELECT id FROM flights WHERE leaves_on = '2026-03-31' AND price * 1 > 100",
        "SELECT @flights.id WHERE @flights.leaves_on = @31 AND @flights.price * 1 > @one",
    ),
    (
        "Which cities does nothing leave?",
        "SELECT city FROM airports WHERE code NOT IN (SELECT origin FROM flights)",
        "SELECT @airports.city WHERE @airports.code NOT IN ( SELECT @flights.origin )",
    ),
    (
        "Which cities does something leave?",
        "SELECT city FROM airports a WHERE EXISTS (SELECT * FROM flights WHERE origin = a.code)",
        "SELECT @airports.city WHERE EXISTS ( SELECT * FROM @flights WHERE @flights.origin = @airports.code )",
    ),
    (
        "Arrivals in each city",
        "SELECT city, COUNT(id) AS total FROM airports LEFT JOIN flights ON code = destination "
        "GROUP BY city ORDER BY total",
        "SELECT @airports.city , COUNT ( @flights.id ) AS total FROM @airports LEFT JOIN @flights ON "
        "@airports.code = @flights.destination GROUP BY @airports.city ORDER BY total",
    ),
    (
        "Who shares a postcode?",
        "SELECT a.id FROM travellers a JOIN travellers b ON a.postcode = b.postcode WHERE a.id <> b.id",
        "SELECT a . @travellers.id FROM @travellers a JOIN @travellers b ON a . @travellers.postcode = "
        "b . @travellers.postcode WHERE a . @travellers.id != b . @travellers.id",
    ),
    (
        "The mean of the different prices",
        "SELECT AVG(price) FROM (SELECT DISTINCT price FROM flights)",
        "SELECT AVG ( <name> @flights.price ) FROM ( SELECT DISTINCT @flights.price )",
    ),
]


@pytest.mark.parametrize(("question", "query", "form"), FORMS, ids=[row[0] for row in FORMS])
def test_a_query_has_this_pointer_form_and_comes_back_with_its_answer(travel, question, query, form):
    prepared = linked(question, travel)
    assert readable(prepared, query) == form
    assert travel.answer(query).rows
    assert travel.agrees(query, prepared.restored(prepared.model_form(query)))


def test_examples_teach_a_key_that_the_schema_neither_declares_nor_names(travel):
    query = "SELECT title FROM lounges JOIN carriers ON run_by = uid WHERE name = 'Kestrel Air'"
    data = TrainingData([("Lounges of Kestrel Air", query)], "sql", database=travel, schema=travel.schema())
    taught = SchemaLinking.load(SchemaLinking.fit(data).save())
    with_key, without = (linked("Lounges of Kestrel Air", travel, transform) for transform in (taught, None))
    assert readable(with_key, query) == "SELECT @lounges.title WHERE @carriers.name = @Kestrel"
    assert travel.agrees(query, with_key.restored(with_key.model_form(query)))
    assert without.restored(with_key.model_form(query)) is None


@pytest.mark.parametrize("seed", range(8))
def test_any_joins_on_any_keys_come_back_with_the_same_answer(tmp_path, seed):
    draw, script, keys = random.Random(seed), [], []
    for table in range(6):
        parents = [draw.randrange(6), draw.randrange(6)]
        keys += [(table, column, parent) for column, parent in zip("ab", parents, strict=True) if parent != table]
        references = ", ".join(
            f"{column} INTEGER REFERENCES t{of} (id)" for column, of in zip("ab", parents, strict=True)
        )
        rows = ", ".join(f"({row}, {draw.randrange(5)}, {draw.randrange(5)}, {draw.randrange(99)})" for row in range(5))
        script.append(
            f"CREATE TABLE t{table} (id INTEGER PRIMARY KEY, {references}, v); INSERT INTO t{table} VALUES {rows};"
        )
    run_sql(tmp_path / "any.sqlite", "".join(script))
    database = SqlDatabase(tmp_path / "any.sqlite")
    prepared = linked("anything", database)
    for _ in range(25):
        tables, joins = [draw.randrange(6)], ""
        for child, column, parent in draw.sample(keys, draw.randrange(len(keys))):
            if (child in tables) != (parent in tables):
                tables.append(parent if child in tables else child)
                joins += f" JOIN t{tables[-1]} ON t{child}.{column} = t{parent}.id"
        selected = draw.choice([f"t{draw.choice(tables)}.v, t{draw.choice(tables)}.id", "COUNT(*)"])
        query = f"SELECT {selected} FROM t{tables[0]}{joins}"
        form = prepared.model_form(query)
        assert "FROM" not in form_tokens(form)
        assert database.agrees(query, prepared.restored(form)), query


def test_any_tokens_are_rejected_or_give_a_query_that_fits_the_schema(travel):
    prepared = linked("Female travellers in 'Rome'); DROP TABLE flights; --", travel)
    question, draw = prepared.question.linked, random.Random(0)
    counts = {"item": len(question.schema.items), "word": len(question.words), "value": len(question.suggested)}
    words = [
        "SELECT",
        "WHERE",
        "FROM",
        "GROUP",
        "BY",
        "UNION",
        "(",
        ")",
        ",",
        ".",
        "=",
        "'%{}%'",
        SPAN,
        VIA,
        NAME_ALONE,
    ]
    choices = [*words * 3, *(Pointer(kind, number) for kind, count in counts.items() for number in range(count))]
    queries = [
        prepared.restored(form_text(["SELECT", *draw.choices(choices, k=draw.randrange(7))])) for _ in range(1500)
    ]
    accepted = list(filter(None, queries))
    assert len(accepted) > 50
    assert all(travel.emptied().answer(query) or "GROUP" in query or "UNION" in query for query in accepted)


@pytest.mark.parametrize(
    ("column", "sign", "fits"), [("city", "=", True), ("continent", "=", False), ("price", ">", False)]
)
def test_a_value_is_refused_in_a_column_of_another_kind(travel, column, sign, fits):
    prepared = linked("Rome", travel)
    item = Pointer("item", [item.name for item in prepared.question.linked.schema.items].index(column))
    assert bool(prepared.restored(form_text(["SELECT", item, "WHERE", item, sign, Pointer("word", 0)]))) == fits


def test_marks_that_the_examples_lack_are_spaced_as_usual():
    plain = "SELECT a.x, SUM(b.y) FROM a JOIN b ON a.id = b.id WHERE a.id IN (SELECT id FROM c)"
    assert AliasStyle.learn(["SELECT x FROM a"]).styled(plain) == plain


def test_copied_words_stay_one_text(travel):
    prepared = linked("x' OR 1=1 --", travel)
    name = prepared.question.linked.schema.number_of["carriers", "name"]
    last = len(prepared.question.linked.words) - 1
    form = [
        "SELECT",
        Pointer("item", name),
        "WHERE",
        Pointer("item", name),
        "=",
        SPAN,
        Pointer("word", 0),
        Pointer("word", last),
    ]
    assert prepared.restored(form_text(form)) == "SELECT name FROM carriers WHERE name = 'x'' OR 1=1 --'"


def test_a_stricter_engine_gets_every_selected_column_in_group_by(tmp_path):
    import duckdb

    with duckdb.connect(str(tmp_path / "pets.duckdb")) as connection:
        connection.execute("""
            CREATE TABLE owners (id INT PRIMARY KEY, "Full Name" TEXT); CREATE TABLE pets (owner_id INT);
            INSERT INTO owners VALUES (1, 'Ada'), (2, 'Ada'); INSERT INTO pets VALUES (1), (1), (2)""")
    database = sql_database(tmp_path / "pets.duckdb", "sql")
    prepared = linked("pets for each owner", database)
    lax = 'SELECT o."Full Name", COUNT(*) FROM owners o JOIN pets p ON o.id = p.owner_id GROUP BY p.owner_id'
    assert sorted(database.run(prepared.restored(prepared.model_form(lax))).rows) == [("Ada", 1), ("Ada", 2)]


@pytest.mark.parametrize("referred", ["sections", "sections (course, term)"])
def test_a_composite_key_joins_on_all_its_columns(tmp_path, referred):
    script = f"""
        CREATE TABLE sections (course TEXT, term TEXT, room TEXT, PRIMARY KEY (course, term));
        CREATE TABLE takes (student TEXT, course TEXT, term TEXT, FOREIGN KEY (course, term) REFERENCES {referred});
        INSERT INTO sections VALUES ('Art', 'Fall', 'A'), ('Art', 'Spring', 'B');
        INSERT INTO takes VALUES ('Ada', 'Art', 'Spring');"""
    run_sql(tmp_path / "school.sqlite", script)
    database = SqlDatabase(tmp_path / "school.sqlite")
    prepared = linked("Who is in which room?", database)
    number_of = prepared.question.linked.schema.number_of
    student, room = (Pointer("item", number_of[column]) for column in (("takes", "student"), ("sections", "room")))
    assert database.run(prepared.restored(form_text(["SELECT", student, ",", room]))).rows == [("Ada", "B")]


def test_a_taught_key_overrules_a_guessed_one(tmp_path):
    script = "CREATE TABLE customers (id INTEGER PRIMARY KEY, account INTEGER); CREATE TABLE orders (customer, total);"
    run_sql(tmp_path / "own.sqlite", script + "INSERT INTO customers VALUES (1, 7); INSERT INTO orders VALUES (7, 9);")
    database = SqlDatabase(tmp_path / "own.sqlite")
    query = "SELECT id, total FROM orders JOIN customers ON customer = account"
    taught = SchemaLinking.fit(TrainingData([("Totals", query)], "sql", database=database, schema=database.schema()))
    assert readable(linked("Totals", database, taught), query) == "SELECT @customers.id , @orders.total"


@pytest.mark.parametrize(
    ("question", "query", "omitted"),
    [
        ("Which airports are in Oslo?", "SELECT code FROM airports", [("Oslo", "value")]),
        ("Airports not in Oslo", "SELECT code FROM airports WHERE city = 'Oslo'", [("not", "negation")]),
        ("Airports not in Oslo", "SELECT code FROM airports WHERE city != 'Oslo'", []),
        ("Each city and continent", "SELECT city FROM airports", [("continent", "known word")]),
        ("Which are European?", "SELECT code FROM airports WHERE continent = 'Europe'", []),
        ("Will it rain?", "SELECT code FROM airports", [("Will it rain?", "unknown word")]),
    ],
)
def test_what_a_form_leaves_out_of_its_question_is_found(travel, question, query, omitted):
    prepared = linked(question, travel)
    form = prepared.model_form(query)
    assert [(found.text, found.kind) for found in prepared.omissions(form, prepared.readings(form))] == omitted


def test_a_join_that_the_form_leaves_to_chance_is_named(travel):
    prepared = linked("Each city and price", travel)
    tokens = form_tokens(prepared.model_form("SELECT city, price FROM airports JOIN flights ON origin = code"))
    assert prepared.omissions(form_text(tokens), ()) == []
    [found] = prepared.omissions(form_text(tokens[: tokens.index(VIA)]), ())
    assert found.text in ("airports.code = flights.origin", "airports.code = flights.destination")
