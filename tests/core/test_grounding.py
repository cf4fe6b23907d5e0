"""Finding a database's values in a question, keeping queries to its schema, and making pairs from it."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.augment.synthesis.augmenter import synthetic_pairs
from semparse_core.data.phrases import PhraseBook, common_phrases
from semparse_core.logic.languages import LANGUAGES
from semparse_core.sql.aliases import AliasStyle, plain_sql
from semparse_core.sql.description import describe
from semparse_core.sql.executor import SqlDatabase
from semparse_core.sql.linker_training import learn_linker
from semparse_core.sql.markers import with_markers, with_values
from semparse_core.sql.query_check import fits_schema, fits_values
from semparse_core.sql.schema import Schema
from tests.support.shop import EXAMPLES, run_sql, write_shop

SQL = LANGUAGES["sql"]


class Shop:
    def __init__(self, folder, skipped=()):
        self.path = write_shop(folder)
        self.database, self.schema = SqlDatabase(self.path, skipped), Schema.read(self.path)
        self.linker = learn_linker(EXAMPLES, self.database, self.schema)

    def marked(self, question):
        return self.linker.marked(question, self.linker.values_in(self.database))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return Shop(tmp_path_factory.mktemp("shop"))


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("ZURICH", {"clients_town0": "Zürich"}),
        ("bjorn oneill", {"clients_name0": "Björn O'Neill"}),
        ("Celine Mrash", {"clients_name0": "Céline Marsh"}),
        ("Portugall", {"clients_country0": "Portugal"}),
        ("porto or leeds", {"clients_town0": "Porto", "clients_town1": "Leeds"}),
        ("1,200", {"number0": "1200"}),
        ("Gray", {}),  # too short for a slip to be told from another word
        ("the weather", {}),
    ],
)
def test_a_value_is_found_with_its_column_however_it_is_typed(shop, typed, found):
    assert shop.marked(f"What about {typed}?").entities == found


def test_a_row_that_is_added_later_is_found_and_no_row_is_kept(tmp_path):
    shop = Shop(tmp_path)
    assert not shop.marked("Where does Yusuf Tan live?").entities
    run_sql(shop.path, "INSERT INTO clients VALUES (9, 'Yusuf Tan', 'Leeds', 'England')")
    assert shop.marked("Where does yusuf tan live?").entities == {"clients_name0": "Yusuf Tan"}
    assert "okafor" not in repr(shop.linker).lower()


def test_a_skipped_column_is_not_looked_in(tmp_path):
    shop = Shop(tmp_path, ["Clients.Name"])
    assert shop.marked("Is Ada Okafor in Leeds?").entities == {"clients_town0": "Leeds"}


@pytest.mark.parametrize(
    ("query", "fits"),
    [
        ("SELECT name FROM clients WHERE town = 'Porto'", True),
        ("SELECT town FROM clients WHERE name = 'Nobody Known'", True),
        ("SELECT name FROM client", False),
        ("SELECT id FROM orders WHERE town = 'Porto'", False),
        ("SELECT name FROM clients WHERE town = 'Portugal'", False),
        ("SELECT c.name FROM clients AS c WHERE c.country IN ('Austria', 'Graz')", False),
    ],
)
def test_a_query_must_fit_the_schema_and_each_value_its_column(shop, query, fits):
    values = shop.linker.values_in(shop.database)
    assert (fits_schema(query, shop.database.emptied()) and fits_values(query, shop.linker, values)) == fits


@given(st.text("ab '\";-%\\", min_size=1, max_size=8), st.sampled_from(["'clients_name0'", "clients_name0"]))
def test_any_value_stays_text_in_its_query(shop, value, marker):
    assert shop.database.run(with_values(f"SELECT {marker}", {"clients_name0": value})).rows == [(value,)]


def test_synthetic_pairs_run_repeat_with_their_seed_and_have_shapes_that_training_lacks(shop):
    marked = [(shop.marked(question), form) for question, form in EXAMPLES]
    examples = [(one.question, with_markers(form, one.entities, shop.linker.kind_of_column)) for one, form in marked]
    made, again = (synthetic_pairs(examples, 600, shop.schema, shop.linker, shop.database.emptied(), 1) for _ in "ab")
    assert made == again and len(made) == 600
    for question, form in made:
        markers = shop.linker.marker_pattern.findall(form)
        assert {marker.removesuffix("_next") for marker in markers} <= set(shop.linker.marker_pattern.findall(question))
        assert shop.database.answer(with_values(form, dict.fromkeys(markers, "1"))) is not None, form
    assert SQL.key("SELECT COUNT(*) FROM clients WHERE town = 'clients_town0'") in {SQL.key(form) for _, form in made}


def test_a_description_has_the_tables_their_keys_and_the_values_that_are_mentioned(shop):
    described = describe("is bjorn o'neill in zurich?", None, shop.database, None)
    assert described.tables == ["clients(id, name, town, country)", "orders(id, client_id -> clients.id, total)"]
    assert described.values == ["clients.name = 'Björn O''Neill'", "clients.town = 'Zürich'"]
    assert described.respelt == "is Björn O'Neill in Zürich?"


ALIASED = [
    "SELECT {a}.name FROM clients AS {a} WHERE {a}.town = 'Porto'",
    "SELECT {a}.name, {b}.total FROM clients AS {a} JOIN orders AS {b} ON {a}.id = {b}.client_id",
    "SELECT {a}.name FROM clients AS {a}, clients AS {b} WHERE {a}.town = {b}.town AND {a}.id < {b}.id",
    "SELECT {a}.id FROM orders AS {a} WHERE {a}.total > "
    "(SELECT AVG({b}.total) FROM orders AS {b} WHERE {b}.client_id = {a}.client_id)",
    "SELECT {a}.name FROM clients AS {a} WHERE EXISTS (SELECT 1 FROM orders AS {b} WHERE {b}.id = {a}.id + 9)",
    "SELECT MAX({a}.n) FROM (SELECT COUNT({b}.id) AS n FROM clients AS {b} GROUP BY {b}.town) AS {a}",
]


@given(st.sampled_from(ALIASED), st.permutations(["T1", "T2", "c", "o"]))
def test_plain_sql_and_its_way_back_keep_the_answer(shop, shape, names):
    query = shape.format(a=names[0], b=names[1])
    style = AliasStyle.learn([one.format(a="T1", b="T2") for one in ALIASED[:2]], ["name", "town", "total"])
    answers = [shop.database.run(form).rows for form in (query, plain_sql(query), style.styled(plain_sql(query)))]
    assert answers[0] and answers[0] == answers[1] == answers[2]


def test_plain_sql_drops_the_aliases_and_a_regular_style_comes_back_exactly():
    queries = [one.format(a="T1", b="T2") for one in ALIASED[:2]]
    assert plain_sql(queries[0]) == "SELECT name FROM clients WHERE town = 'Porto'"
    assert [AliasStyle.learn(queries).styled(plain_sql(query)) for query in queries] == queries


@given(st.lists(st.sampled_from("abc"), max_size=12))
def test_phrases_lose_no_token_and_leave_out_those_that_are_copied(tokens):
    phrases = common_phrases([({"c"}, list("ababcab"))] * 10, 3)
    assert "a b" in phrases and not any("c" in phrase for phrase in phrases)
    assert " ".join(PhraseBook(phrases).joined(tokens)).split() == tokens
