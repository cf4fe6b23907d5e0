"""Synthetic pairs mean what they say: each query is run on real rows, and compared with a reading of its question.

The reader below knows the English of one invented clinic, and nothing of how the pairs are made.
"""

import operator
import re
import sqlite3
from collections import Counter
from contextlib import closing
from random import Random

import duckdb
import pytest

from semparse_core.augment.synthesis.augmenter import synthetic_pairs
from semparse_core.augment.synthesis.domain import Domain, SqlPair
from semparse_core.augment.synthesis.phrasebook import reordered
from semparse_core.sql.language import sql_language
from semparse_core.sql.linker_training import learn_linker
from semparse_core.sql.markers import with_markers, with_values
from semparse_core.sql.opening import sql_database

TOWNS, WARDS = ["Leeds", "Porto", "Graz", "Cork", "Lyon", "Turin"], ["Alder", "Birch", "Cedar", "Hazel", "Rowan"]
DAYS = [f"{year}-{day}" for year in range(2018, 2023) for day in ("01-01", "06-15", "12-31")]
COLUMNS = ("name", "ward", "origin", "destination", "sex", "cover", "fee", "admitted")


def patient(number):
    random = Random(number)
    ward, sex, cover, fee, day = map(random.choice, (WARDS, "MF", (0, 1), range(10, 80, 10), DAYS))
    return (f"Name {number}", ward, *random.sample(TOWNS, 2), sex, cover, fee, day)


ROWS = [patient(number) for number in range(150)]
COUNT, NAMES = "SELECT COUNT(*) FROM patients WHERE ", "SELECT name FROM patients WHERE "
EXAMPLES = [
    ("How many patients are in Alder?", COUNT + "ward = 'Alder'"),
    ("Who sleeps in Birch?", NAMES + "ward = 'Birch'"),
    ("List the patients in the Cedar ward", NAMES + "ward = 'Cedar'"),
    ("What is the average fee in Hazel?", "SELECT AVG(fee) FROM patients WHERE ward = 'Hazel'"),
    ("How many patients went from Leeds to Graz?", COUNT + "origin = 'Leeds' AND destination = 'Graz'"),
    ("Show the insured patients", NAMES + "cover = 1"),
    ("Which patients are uninsured?", NAMES + "cover = 0"),
    ("Count the women", COUNT + "sex = 'F'"),
    ("How many patients are men?", COUNT + "sex = 'M'"),
    ("Which patients pay more than 30?", NAMES + "fee > 30"),
    ("List the patients in Rowan with a fee under 40", NAMES + "ward = 'Rowan' AND fee < 40"),
    ('List the patients whose ward is "Birch"', NAMES + "ward = 'Birch'"),
    ("How many patients came after 2019?", COUNT + "admitted > '2019-12-31'"),
    ("List the patients admitted after 2020", NAMES + "admitted >= '2021-01-01'"),
]


def write_clinic(connection, date="TEXT"):
    texts = ", ".join(f"{column} VARCHAR(20)" for column in COLUMNS[:5])
    connection.execute(f"CREATE TABLE patients ({texts}, cover INTEGER, fee INTEGER, admitted {date})")
    connection.executemany("INSERT INTO patients VALUES (?, ?, ?, ?, ?, ?, ?, ?)", ROWS)


class Clinic:
    def __init__(self, path, examples=EXAMPLES):
        self.database = sql_database(path, "sql")
        self.schema = self.database.schema()
        self.linker = learn_linker(examples, self.database, self.schema)
        self.examples = [self.marked(*example) for example in examples]
        pairs = [SqlPair(*example, sql_language("sql")) for example in self.examples]
        self.domain = Domain(pairs, self.schema, self.linker, self.database.engine.tables())

    def marked(self, question, form):
        marked = self.linker.marked(question, self.linker.values_in(self.database))
        return marked.question, with_markers(form, marked.entities, self.linker.kind_of_column)

    def filled(self, question, form, random):
        """Return the pair with a value of the clinic's for each marker."""
        towns, wards, fees = random.sample(TOWNS, 6) * 2, random.sample(WARDS, 5), iter([20, 50, 60, 70])
        values = {}
        for yearlike, marker in re.findall(rf"(yearlike )?({self.linker.marker_pattern.pattern})", question):
            if marker.startswith("date"):
                values[marker] = random.choice(DAYS)
            elif marker.startswith("number"):
                is_year = yearlike and re.search(f"(in|before|since|after) yearlike {marker}", question)
                values[marker] = str(random.randint(2019, 2021) if is_year else next(fees))
            else:
                pools = {"ward": wards, "destination": towns, "sex": "FMFM", "name": ["Name 1", "Name 2"] * 2}
                values[marker] = pools[marker.removeprefix("patients_")[:-1]][int(marker[-1])]
        typed = self.linker.marker_pattern.sub(lambda marker: values[marker[0]], question.replace("yearlike ", ""))
        return typed, with_values(form, values)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("clinic") / "clinic.sqlite"
    with closing(sqlite3.connect(path)) as connection, connection:
        write_clinic(connection)
    return path


@pytest.fixture(scope="module")
def clinic(path):
    return Clinic(path)


@pytest.fixture(scope="module")
def made(clinic):
    return synthetic_pairs(clinic.examples, 1500, clinic.schema, clinic.linker, clinic.database.emptied(), 1)


COMPARISONS = {
    "no less than|at least|>=": operator.ge,
    "no more than|at most|up to|<=": operator.le,
    ">|over|above|exceeding|(?:more|greater|higher|larger) than": operator.gt,
    "<|under|below|(?:less|lower|fewer|smaller) than": operator.lt,
}
AFTER_NUMBER = {"or (?:more|over)": operator.ge, "or (?:less|fewer|under)": operator.le}
DATES = {"in|on": operator.eq, "before": operator.lt, "since": operator.ge, "after": operator.gt, "until": operator.le}
DENIAL = r"n't|\b(?:not|neither|never|without|outside|except|excluding|other than|apart from|besides)\b"
DENIAL += r"|\bany(?:where| \w+) but\b"


def conditions_in(question):
    """Yield where each condition's value ends in the question, and the test of a row that it asks for."""

    def listed(values):
        value = rf"\b(?:{'|'.join(values)})\b"
        return re.finditer(rf'{value}(?:(?: "| ,| or| nor| and)+ {value})*', question)

    for values, column in ((WARDS, "ward"), (["F", "M"], "sex"), (["Name 1", "Name 2"], "name"), (TOWNS, None)):
        for found in listed(values):
            before = re.sub(r"apart from|\bup to|(?:per|by|each) \w+", "", question[: found.start()])
            if before.endswith(" the "):  # "in the Leeds origin"
                before = " ".join(question[found.end() :].split()[:1])
            role = column or re.findall(r"\b(from|to|origin|destination)\b", before)[-1]
            tested = {"from": "origin", "to": "destination"}.get(role, role)
            yield found.end(), lambda row, c=tested, said=found[0]: bool(re.search(rf"\b{row[c]}\b", said))
    codes = {"insured": ("cover", 1), "uninsured": ("cover", 0), "women": ("sex", "F"), "men": ("sex", "M")}
    for found in re.finditer(rf"\b(?:{'|'.join(codes)})\b", question):
        yield found.end(), lambda row, code=codes[found[0]]: row[code[0]] == code[1]
    for words, compare in COMPARISONS.items():
        for found in re.finditer(rf"(?<!no )(?<!\S)(?:{words}) (\d\d)\b", question):
            yield found.end(), lambda row, compare=compare, fee=int(found[1]): compare(row["fee"], fee)
    for words, compare in AFTER_NUMBER.items():
        for found in re.finditer(rf"\b(\d\d)(?: in fee| fee)? {words}\b(?! than| \d)", question):
            yield found.end(), lambda row, compare=compare, fee=int(found[1]): compare(row["fee"], fee)
    for found in re.finditer(r"between (\d+) and (\d+)", question):
        yield found.end(), lambda row, found=found: int(found[1]) <= row["fee"] <= int(found[2])
    for words, compare in DATES.items():
        for found in re.finditer(rf"\b(?:{words}) (\d{{4}}[-\d]*)", question):
            yield found.end(), lambda row, compare=compare, date=found[1]: compare(row["admitted"][: len(date)], date)


def rows_asked_about(question):
    """Return the names of the patients that a question is about. A denial applies to the next condition."""
    rows, start = [dict(zip(COLUMNS, row, strict=True)) for row in ROWS], 0
    groups = [{row["name"] for row in rows}]
    for end, test in sorted(conditions_in(question), key=operator.itemgetter(0)):
        is_denied = re.search(DENIAL, question[start:end]) is not None
        meeting = {row["name"] for row in rows if test(row) != is_denied}
        is_alternative = start and re.match(r"(?: in fee| \w+)?\W* or ", question[start:end])
        groups.append(groups.pop() | meeting if is_alternative else meeting)
        start = end
    return set.intersection(*groups)


def assert_each_means_its_question(clinic, pairs, connection):
    random = Random(2)
    for pair in pairs:
        question, query = clinic.filled(*pair, random)
        connection.execute(query)
        rows = re.sub(r" (GROUP|ORDER) BY .*", "", query[query.index(" FROM ") :])
        found = {name for (name,) in connection.execute("SELECT name" + rows).fetchall()}
        assert found == rows_asked_about(question), (question, query)
        assert bool(re.search("(?i)how many|count |number of", question)) == ("COUNT" in query), (question, query)
        for words, functions in (
            ("average|mean", "AVG"),
            ("total(?! number)|combined|sum", "SUM"),
            ("highest|maximum|largest|biggest|greatest|top|the most", "MAX|DESC"),
            ("lowest|minimum|smallest|bottom|the least", "MIN|ASC"),
        ):
            assert bool(re.search(rf"\b({words})\b", question)) == bool(re.search(functions, query)), (question, query)


def test_each_query_takes_the_rows_that_its_question_is_about(clinic, made, path):
    with closing(sqlite3.connect(path)) as connection:
        assert_each_means_its_question(clinic, made, connection)


@pytest.mark.parametrize("stored", ["substr(admitted, 1, 7)", "replace(admitted, '-', '/')", "admitted || ' 09:30'"])
def test_a_year_is_bounded_as_its_column_writes_dates(tmp_path, stored):
    with closing(sqlite3.connect(path := tmp_path / "clinic.sqlite")) as connection:
        write_clinic(connection, date="DATE")
        connection.executescript(f"UPDATE patients SET admitted = {stored}")
        clinic = Clinic(path, [example for example in EXAMPLES if "admitted" not in example[1]])
        made = synthetic_pairs(clinic.examples, 300, clinic.schema, clinic.linker, clinic.database, 1)
        assert any("admitted < 'number" in form for _, form in made)
        assert_each_means_its_question(clinic, [pair for pair in made if "date0" not in pair[0]], connection)


def test_the_pairs_are_as_right_on_an_engine_with_dates_booleans_and_strict_types(tmp_path):
    with duckdb.connect(path := tmp_path / "clinic.duckdb") as connection:
        write_clinic(connection, date="DATE")
        connection.execute("ALTER TABLE patients ALTER cover TYPE BOOLEAN")
        connection.execute("ALTER TABLE patients RENAME cover TO is_insured")
        connection.execute("ALTER TABLE patients ADD room VARCHAR DEFAULT '101'")
    clinic = Clinic(path, [example for example in EXAMPLES if "cover" not in example[1]])
    made = synthetic_pairs(clinic.examples, 600, clinic.schema, clinic.linker, clinic.database.emptied(), 1)
    for test in ("admitted >= 'number0-01-01' AND admitted < 'number0_next-01-01'", "is_insured = TRUE", "= FALSE"):
        assert any(test in form for _, form in made), test
    with duckdb.connect(path, read_only=True) as connection:
        assert_each_means_its_question(clinic, made, connection)


@pytest.mark.parametrize(
    ("language", "written"),
    [
        ("sql", ["`Order Date`", "`group`", "FEE", "WARD"]),
        ("mysql", ["`Order Date`", "`group`", "Fee", "ward"]),
        ("postgres", ['"Order Date"', '"group"', '"Fee"', "WARD"]),
        ("duckdb", ['"Order Date"', '"group"', "FEE", "WARD"]),
    ],
)
def test_a_name_is_written_as_its_engine_needs_and_otherwise_as_the_examples_would(clinic, language, written):
    example = SqlPair("List the patients", "SELECT NAME FROM PATIENTS", sql_language(language))
    domain = Domain([example], clinic.schema, clinic.linker, {})
    assert [domain.name(name) for name in ("Order Date", "group", "Fee", "ward")] == written


@pytest.mark.parametrize(
    ("question", "query"),
    [
        ("n't ", "!="),
        ("outside patients_ward0", "ward != "),
        ("other than patients_destination0", "origin != "),
        ("patients_ward3", r"ward IN \(( '\w+' ,){3}"),
        ("patients_ward2", "ward NOT IN"),
        ("neither patients_", "NOT IN"),
        ("insured women", "sex = 'F' AND cover|cover = . AND sex"),
        ("not insured", "cover = 0"),
        ("fee of .*women", "AVG .* sex = 'F'"),
        ("insured patients .*ward0", "cover = 1"),
        ("went to patients_destination0 from", "origin = 'patients_destination1'"),
        ("went to patients_destination0[?]?$", "WHERE destination = 'patients_destination0'$"),
        ("went from .*(insured|women|pay)|(insured|women|pay).* went from", "origin .* AND| AND origin"),
        ("before yearlike", "admitted < 'number0-01-01'"),
        ("after yearlike", "admitted >= 'number0_next-01-01'"),
        ("in date0", "admitted = 'date0'"),
        ("on date0", "admitted = 'date0'"),
        ("pays? at most", "fee <= "),
        ("number0 or more", "fee >= "),
        ("(insured|men) or ", " OR "),
        ("(insured|men) and ", " AND "),
        ("(insured|men) .* or ", r"AND \( .* OR "),
        ("total number of", "COUNT"),
        (" do patients_ward0", "ward = "),
    ],
)
def test_the_pairs_have_negations_lists_codes_and_conjunctions(made, question, query):
    assert any(re.search(question, pair[0]) and re.search(query, pair[1]) for pair in made)


def test_markers_are_numbered_as_the_linker_numbers_them(clinic, made):
    for question, _ in made:
        seen = Counter()
        for marker in dict.fromkeys(clinic.linker.marker_pattern.findall(question)):
            assert int(marker[-1]) == seen[marker[:-1]], question
            seen[marker[:-1]] += 1


def test_a_flag_is_no_amount_and_a_code_no_noun(clinic):
    assert [field.name for field in clinic.domain.amounts("patients")] == ["fee"]
    assert set(clinic.domain.nouns["patients"]) == {"patients"}


def test_a_bound_that_includes_its_number_is_not_rare(made):
    operators = Counter(
        re.findall(r"fee ([<>]=?) ", " ".join(form for asked, form in made if not re.search(DENIAL, asked)))
    )
    assert min(operators.values()) > operators.total() / 12 and len(operators) == 4


def test_a_value_that_is_a_noun_and_a_flag_that_is_only_denied(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "zoo.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE keepers (id INTEGER PRIMARY KEY, name TEXT, town TEXT)")
        connection.execute("CREATE TABLE beasts (name TEXT, kind TEXT, tame INT, cubs INT, keeper REFERENCES keepers)")
        for number in range(30):
            connection.execute("INSERT INTO keepers VALUES (?, ?, ?)", (number, f"Kim {number}", TOWNS[number % 6]))
            beast = (f"Rex {number}", ("lion", "zebra")[number % 2], number % 2, number % 5, number)
            connection.execute("INSERT INTO beasts VALUES (?, ?, ?, ?, ?)", beast)
    count, join = "SELECT COUNT(*) FROM beasts ", "JOIN keepers ON beasts.keeper = keepers.id "
    zoo = Clinic(
        path,
        [
            ("How many lions are there?", count + "WHERE kind = 'lion'"),
            ("How many beasts are not tame?", count + "WHERE tame = 0"),
            ("How many beasts have no cubs?", count + "WHERE cubs = 0"),
            ("How many zebras live in Leeds?", f"{count}{join}WHERE beasts.kind = 'zebra' AND keepers.town = 'Leeds'"),
        ],
    )
    assert set(zoo.domain.nouns["beasts"]) == {"beasts"}  # and not "live"
    assert [field.name for field in zoo.domain.named_flags("beasts")] == ["tame"]
    made = synthetic_pairs(zoo.examples, 1000, zoo.schema, zoo.linker, zoo.database, 0)
    for question, query in (
        ("beasts are tame", "tame = 1$"),
        ("tame beasts_kind0", "tame = 1 AND kind = "),
        ("beasts_kind0 .*(not|n't) live in", "kind = .* AND keepers.town != "),
    ):
        assert any(re.search(question, pair[0]) and re.search(query, pair[1]) for pair in made), question


def test_conditions_are_not_reordered_around_a_negation(clinic):
    form = NAMES + "origin = 'Leeds' AND destination != 'Graz'"
    pair = SqlPair(*clinic.marked("Which patients went from Leeds but not to Graz?", form), clinic.domain.sql)
    assert reordered(pair, clinic.domain) is None


def test_no_english_pairs_are_added_to_examples_in_another_language(path):
    german = Clinic(path, [("Wie viele Patienten liegen auf Alder?", COUNT + "ward = 'Alder'")])
    assert not synthetic_pairs(german.examples, 50, german.schema, german.linker, german.database, 0)


def test_a_thing_with_several_rows_is_not_negated_by_one_of_them(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "rivers.sqlite")) as connection, connection:
        connection.execute("CREATE TABLE rivers (name TEXT, town TEXT)")
        connection.executemany("INSERT INTO rivers VALUES (?, ?)", [(a, b) for a in WARDS for b in TOWNS[:3]])
    rivers = Clinic(path, [("Which rivers run through Leeds?", "SELECT name FROM rivers WHERE town = 'Leeds'")])
    made = synthetic_pairs(rivers.examples, 200, rivers.schema, rivers.linker, rivers.database, 0)
    assert any(" IN " in form for _, form in made) and not any(re.search("!=|NOT", form) for _, form in made)
