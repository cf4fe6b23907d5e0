"""Invented databases with generated questions: two companies', and three small ones in a folder."""
# ruff: noqa: E501

import csv
import json
import random
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from itertools import product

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
TOWNS = {
    "North": ["Aldmoor", "Brigwell", "Carrow Bay", "Dunsford"],
    "Coast": ["Eastmere", "Fenwick", "Port Gale", "Harlow"],
    "Highlands": ["Invermay", "Kelso Bridge", "Lochan"],
}
PLACES = [(town, region) for region, towns in TOWNS.items() for town in towns]


@dataclass(frozen=True)
class Company:
    schema: str
    rows: object  # takes a generator, and gives each table's rows
    slots: dict  # what fills {name}: a query for its values, or a range
    # A query, then its wordings. The last two are kept for later.
    shapes: list
    new_shapes: list  # none of whose wordings is trained on


def people(generator, count):
    return generator.sample([f"{first} {last}" for first, last in product(FIRST, LAST)], count)


def day(generator, first_year, last_year):
    return f"{generator.randint(first_year, last_year)}-{generator.randint(1, 12):02}-{generator.randint(1, 28):02}"


def clinic_rows(g):
    names = people(g, 130)
    wards = ["Cardiology", "Oncology", "Maternity", "Neurology", "Emergency", "Paediatrics", "Care"]
    drugs = [
        a + b for a, b in product(["Amo", "Beta", "Cefa", "Dolo", "Flu", "Keto"], ["zil", "prine", "xacin", "mab"])
    ]
    return {
        "wards": [(n, name, g.randint(1, 6), g.randint(8, 60)) for n, name in enumerate(wards, 1)],
        "doctors": [
            (
                n,
                name,
                g.choice(["Consultant", "Registrar", "Surgeon"]),
                g.randint(1, 7),
                g.randint(60, 300),
                f"x{n + 400}",
            )
            for n, name in enumerate(names[:40], 1)
        ],
        "patients": [
            (
                n,
                name,
                *g.choice(PLACES),
                g.randint(1, 95),
                g.choice(["Medisure", "Blue Oak", "Vitalia"]),
                g.randint(1, 40),
            )
            for n, name in enumerate(names[40:], 1)
        ],
        "medicines": [
            (n, name, g.choice(["tablet", "syrup", "injection"]), g.randint(200, 9000) / 100, g.randint(0, 900))
            for n, name in enumerate(drugs, 1)
        ],
        "visits": [
            (
                n,
                g.randint(1, 90),
                day(g, 2018, 2025),
                g.choice(["admitted", "discharged", "referred"]),
                g.randint(40, 2000),
            )
            for n in range(5001, 5700)
        ],
        "prescriptions": [(g.randint(5001, 5699), g.randint(1, 24), g.randint(1, 30)) for _ in range(1500)],
    }


CLINIC = Company(
    """
    CREATE TABLE wards(id INTEGER PRIMARY KEY, name TEXT, floor INT, beds INT);
    CREATE TABLE doctors(id INTEGER PRIMARY KEY, name TEXT, grade TEXT, ward_id INT REFERENCES wards, fee REAL, pager TEXT);
    CREATE TABLE patients(id INTEGER PRIMARY KEY, name TEXT, town TEXT, region TEXT, age INT, insurer TEXT,
        doctor_id INT REFERENCES doctors);
    CREATE TABLE medicines(id INTEGER PRIMARY KEY, name TEXT, form TEXT, unit_cost REAL, packs INT);
    CREATE TABLE visits(id INTEGER PRIMARY KEY, patient_id INT REFERENCES patients, seen TEXT, outcome TEXT, bill REAL);
    CREATE TABLE prescriptions(visit_id INT REFERENCES visits, medicine_id INT REFERENCES medicines, days INT);
    """,
    clinic_rows,
    {
        **{"ward": "wards.name", "doctor": "doctors.name", "grade": "doctors.grade", "patient": "patients.name"},
        **{"town": "patients.town", "region": "patients.region", "insurer": "patients.insurer"},
        **{"drug": "medicines.name", "form": "medicines.form", "outcome": "visits.outcome"},
        **{"visit": range(5001, 5700), "year": range(2018, 2026), "few": range(3, 10), "age": range(20, 90, 5)},
        **{"fee": range(80, 280, 10), "cost": range(10, 80, 5)},
    },
    [
        """SELECT age FROM patients WHERE name = '{patient}'
        How old is {patient}? | Age of {patient} | What is {patient}'s age? | Tell me how old {patient} is | {patient} is what age?""",
        """SELECT insurer FROM patients WHERE name = '{patient}'
        Who insures {patient}? | {patient}'s insurer | Which company covers {patient}? | Who is {patient} insured with? | Look up the insurer for {patient}""",
        """SELECT d.name FROM doctors d JOIN patients p ON p.doctor_id = d.id WHERE p.name = '{patient}'
        Who treats {patient}? | Who is {patient}'s doctor? | Which physician looks after {patient}? | Name the doctor treating {patient} | Who is responsible for {patient}?""",
        """SELECT name FROM patients WHERE town = '{town}'
        Which patients live in {town}? | Patients from {town} | Who do we have in {town}? | Show everyone living in {town} | I want a list of our {town} patients""",
        """SELECT COUNT(*) FROM patients WHERE region = '{region}'
        How many patients live in the {region}? | Count the people from {region} | Number of {region} patients | How many of our patients come from {region}? | What is the patient count for {region}?""",
        """SELECT name FROM patients WHERE age > {age}
        Patients older than {age} | Who is over {age}? | List people aged above {age} | Which patients are more than {age} years old? | Everyone past the age of {age}""",
        """SELECT pager FROM doctors WHERE name = '{doctor}'
        How do I page {doctor}? | {doctor}'s pager | What is the pager number of Dr {doctor}? | I need to reach {doctor} | Get me the pager for {doctor}""",
        """SELECT fee FROM doctors WHERE name = '{doctor}'
        What does {doctor} charge? | Fee for seeing {doctor} | How much is a consultation with {doctor}? | How much does {doctor} cost? | What is the fee that {doctor} asks?""",
        """SELECT d.name FROM doctors d JOIN wards w ON w.id = d.ward_id WHERE w.name = '{ward}'
        Who works in {ward}? | List the doctors of the {ward} ward | {ward} staff | Which physicians are assigned to {ward}? | Give me the team in {ward}""",
        """SELECT AVG(d.fee) FROM doctors d JOIN wards w ON w.id = d.ward_id WHERE w.name = '{ward}'
        Average fee in {ward} | What do doctors in {ward} charge on average? | Typical {ward} fee | What is the mean fee on the {ward} ward? | How much is the average consultation in {ward}?""",
        """SELECT beds FROM wards WHERE name = '{ward}'
        How many beds does {ward} have? | Capacity of {ward} | Beds in the {ward} ward | What is the bed count of {ward}? | How many beds are there in {ward}?""",
        """SELECT packs FROM medicines WHERE name = '{drug}'
        How much {drug} is left? | Packs of {drug} in the pharmacy | Do we have any {drug}? | How many packs of {drug} remain? | Is there {drug} left in the pharmacy?""",
        """SELECT name FROM medicines WHERE form = '{form}' AND unit_cost < {cost}
        Which {form} medicines cost less than ${cost}? | Drugs in {form} form under {cost} | Any {form} cheaper than {cost} dollars? | Show {form} drugs below ${cost} | What can we get as a {form} for under {cost}?""",
        """SELECT name FROM medicines ORDER BY unit_cost DESC LIMIT {few}
        The {few} most expensive medicines | Top {few} drugs by cost | Which {few} medicines cost most? | List the {few} dearest drugs | What are our {few} costliest medicines?""",
        """SELECT outcome FROM visits WHERE id = {visit}
        How did visit {visit} end? | Outcome of visit #{visit} | What happened at visit {visit}? | What was the result of visit {visit}? | Visit {visit} outcome""",
        """SELECT m.name FROM prescriptions r JOIN medicines m ON m.id = r.medicine_id WHERE r.visit_id = {visit}
        What was prescribed at visit {visit}? | Medicines given in visit #{visit} | List the drugs for visit {visit} | Which medicines came out of visit {visit}? | Show prescriptions from visit {visit}""",
        """SELECT SUM(bill) FROM visits WHERE seen LIKE '{year}%'
        How much did we bill in {year}? | Total income for {year} | Takings in {year} | What was billed during {year}? | Sum of all bills of {year}""",
        """SELECT COUNT(*) FROM visits WHERE outcome = '{outcome}' AND seen LIKE '{year}%'
        How many were {outcome} in {year}? | In {year}, how many visits ended {outcome}? | Count {outcome} cases for {year} | Number of {outcome} visits during {year} | {year} {outcome} count""",
        """SELECT SUM(v.bill) FROM visits v JOIN patients p ON p.id = v.patient_id WHERE p.name = '{patient}'
        How much have we billed {patient}? | Total bills of {patient} | What has {patient} paid in all? | What do the bills of {patient} add up to? | How much has {patient} been charged?""",
        """SELECT p.name FROM visits v JOIN patients p ON p.id = v.patient_id GROUP BY p.id ORDER BY COUNT(*) DESC LIMIT {few}
        Which {few} patients visit most? | Our {few} most frequent patients | Top {few} patients by visits | Who are the {few} people that come most often? | Show the {few} patients with the most visits""",
    ],
    [
        """SELECT COUNT(*) FROM patients WHERE town = '{town}'
        How many patients live in {town}? | Count our patients from {town}""",
        """SELECT name FROM patients WHERE insurer = '{insurer}'
        Which patients are with {insurer}? | List patients insured by {insurer}""",
        """SELECT COUNT(*) FROM doctors d JOIN wards w ON w.id = d.ward_id WHERE w.name = '{ward}'
        How many doctors work in {ward}? | Number of staff in {ward}""",
        """SELECT name FROM patients WHERE age < {age}
        Who is under {age}? | Patients younger than {age}""",
        """SELECT town FROM patients WHERE name = '{patient}'
        Which town is {patient} from? | Where does {patient} live?""",
        """SELECT AVG(age) FROM patients WHERE region = '{region}'
        What is the average age of patients in the {region}? | Mean age in {region}""",
        """SELECT name FROM doctors WHERE fee > {fee}
        Which doctors charge more than {fee}? | Doctors with a fee above ${fee}""",
        """SELECT COUNT(*) FROM visits WHERE seen LIKE '{year}%'
        How many visits were there in {year}? | Count the visits of {year}""",
        """SELECT bill FROM visits WHERE id = {visit}
        What was the bill for visit {visit}? | How much did we bill for visit #{visit}?""",
        """SELECT p.name FROM patients p JOIN doctors d ON d.id = p.doctor_id WHERE d.name = '{doctor}'
        List the patients of {doctor} | Which patients does {doctor} treat?""",
    ],
)


def library_rows(g):
    names = people(g, 120)
    words = ["Silent", "Broken", "Winter", "Golden", "Last", "Hidden", "Salt", "Paper"]
    titles = [
        f"The {a} {b}" for a, b in product(words, ["River", "Garden", "Letter", "Kingdom", "Hour", "Map", "House"])
    ]
    genres = ["Mystery", "Science Fiction", "History", "Poetry", "Travel"]
    return {
        "Author": [
            (n, name, g.choice(["Irish", "Kenyan", "Chilean", "Korean"]), g.randint(1920, 1995))
            for n, name in enumerate(names[:20], 1)
        ],
        "Branch": [(n, f"{town} Library", region, g.randint(3, 30)) for n, (town, region) in enumerate(PLACES, 1)],
        "Book": [
            (
                n,
                title,
                g.randint(1, 20),
                g.choice(genres),
                g.choice(["English", "Spanish", "Welsh"]),
                g.randint(90, 900),
            )
            for n, title in enumerate(titles, 1)
        ],
        "Member": [
            (
                n,
                name,
                g.randint(1, 11),
                g.choice(["Student", "Adult", "Senior"]),
                g.randint(0, 4000) / 100,
                day(g, 2015, 2025),
            )
            for n, name in enumerate(names[20:], 1)
        ],
        "Loan": [
            (
                n,
                g.randint(1, 56),
                g.randint(1, 100),
                day(g, 2020, 2025),
                g.choice(["open", "returned", "overdue", "lost"]),
            )
            for n in range(1, 900)
        ],
    }


_BY_AUTHOR = "FROM Book AS T1 JOIN Author AS T2 ON T1.AuthorId = T2.AuthorId"
_AT_BRANCH = "FROM Member AS T1 JOIN Branch AS T2 ON T1.BranchId = T2.BranchId"
_TO_MEMBER = "FROM Loan AS T1 JOIN Member AS T2 ON T1.MemberId = T2.MemberId"
_OF_BOOK = "FROM Loan AS T1 JOIN Book AS T2 ON T1.BookId = T2.BookId"

LIBRARY = Company(
    """
    CREATE TABLE Author(AuthorId INTEGER PRIMARY KEY, Name TEXT, Nationality TEXT, BirthYear INT);
    CREATE TABLE Branch(BranchId INTEGER PRIMARY KEY, Name TEXT, Region TEXT, Staff INT);
    CREATE TABLE Book(BookId INTEGER PRIMARY KEY, Title TEXT, AuthorId INT, Genre TEXT, Language TEXT, Pages INT);
    CREATE TABLE Member(MemberId INTEGER PRIMARY KEY, FullName TEXT, BranchId INT, Plan TEXT, Fines REAL, Joined TEXT);
    CREATE TABLE Loan(LoanId INTEGER PRIMARY KEY, BookId INT, MemberId INT, Borrowed TEXT, State TEXT);
    """,
    library_rows,
    {
        **{"author": "Author.Name", "nation": "Author.Nationality", "branch": "Branch.Name", "region": "Branch.Region"},
        **{"book": "Book.Title", "genre": "Book.Genre", "language": "Book.Language", "member": "Member.FullName"},
        **{"plan": "Member.Plan", "state": "Loan.State", "loan": range(1, 900), "year": range(2020, 2026)},
        **{"few": range(2, 9), "pages": range(150, 800, 50), "fine": range(5, 35, 5)},
    },
    [
        f"""SELECT T2.Name {_BY_AUTHOR} WHERE T1.Title = '{{book}}';
        Who wrote {{book}}? | Author of "{{book}}" | {{book}} is by whom? | Who is the writer of {{book}}? | Which author penned {{book}}?""",
        f"""SELECT T1.Title {_BY_AUTHOR} WHERE T2.Name = '{{author}}';
        What has {{author}} written? | Books by {{author}} | List the titles of {{author}} | Which novels did {{author}} write? | Do we stock anything by {{author}}?""",
        """SELECT Pages FROM Book WHERE Title = '{book}';
        How long is {book}? | Page count of {book} | How many pages has {book}? | What is the length of {book}? | Number of pages in {book}""",
        """SELECT Genre FROM Book WHERE Title = '{book}';
        What kind of book is {book}? | Genre of {book} | Which shelf does {book} go on? | What genre does {book} belong to? | What sort of book is {book}?""",
        """SELECT Title FROM Book WHERE Genre = '{genre}';
        Show our {genre} books | What do we have in {genre}? | List titles under {genre} | I'm looking for {genre} | Which books count as {genre}?""",
        """SELECT count(*) FROM Book WHERE Language = '{language}';
        How many books are in {language}? | Number of {language} titles | Count what we hold in {language} | How big is the {language} collection? | How many {language} books do we own?""",
        """SELECT Title FROM Book WHERE Genre = '{genre}' AND Pages < {pages};
        {genre} books under {pages} pages | Any {genre} shorter than {pages} pages? | Which {genre} titles have fewer than {pages} pages? | Find {genre} with less than {pages} pages | Short {genre} reads, below {pages} pages""",
        """SELECT Title FROM Book ORDER BY Pages DESC LIMIT {few};
        The {few} longest books | Top {few} titles by page count | Which {few} books have the most pages? | What are our {few} thickest books? | List the {few} longest titles""",
        """SELECT Nationality FROM Author WHERE Name = '{author}';
        Where is {author} from? | Nationality of {author} | What country does {author} come from? | What is {author}'s nationality? | Which country is {author} from?""",
        """SELECT Fines FROM Member WHERE FullName = '{member}';
        How much does {member} owe? | {member}'s fines | What is the balance of {member}? | Does {member} owe us anything? | Outstanding fines for {member}""",
        """SELECT FullName FROM Member WHERE Fines > {fine};
        Who owes more than £{fine}? | Members with fines over {fine} | List readers owing above {fine} pounds | Which members have run up more than {fine} in fines? | Everyone whose debt exceeds £{fine}""",
        """SELECT count(*) FROM Member WHERE Joined LIKE '{year}%';
        How many people joined in {year}? | New members in {year} | Count the sign-ups of {year} | How many readers signed up during {year}? | Number of members who joined in {year}""",
        f"""SELECT T1.FullName {_AT_BRANCH} WHERE T2.Name = '{{branch}}';
        Who is registered at {{branch}}? | Members of {{branch}} | List the readers at {{branch}} | Which people use {{branch}}? | Show me who belongs to {{branch}}""",
        f"""SELECT sum(T1.Fines) {_AT_BRANCH} WHERE T2.Name = '{{branch}}';
        Total fines at {{branch}} | How much is owed to {{branch}}? | What do members of {{branch}} owe altogether? | Sum up the fines of {{branch}} | What is the total debt at {{branch}}?""",
        """SELECT Staff FROM Branch WHERE Name = '{branch}';
        How many people work at {branch}? | Staff of {branch} | Headcount at {branch} | How many staff has {branch} got? | What is the headcount of {branch}?""",
        """SELECT State FROM Loan WHERE LoanId = {loan};
        Is loan {loan} back? | State of loan #{loan} | What happened to loan {loan}? | Has loan {loan} come back yet? | Check loan number {loan}""",
        f"""SELECT T1.LoanId {_TO_MEMBER} WHERE T2.FullName = '{{member}}' AND T1.State = '{{state}}';
        Which loans of {{member}} are {{state}}? | {{member}}'s {{state}} loans | Does {{member}} have anything {{state}}? | Show {{state}} loans for {{member}} | What has {{member}} got that is {{state}}?""",
        f"""SELECT count(*) {_OF_BOOK} WHERE T2.Title = '{{book}}';
        How often was {{book}} borrowed? | Number of loans of {{book}} | How popular is {{book}}? | How many times has {{book}} gone out? | Count the loans for {{book}}""",
        f"""SELECT T2.Title {_OF_BOOK} GROUP BY T2.BookId ORDER BY count(*) DESC LIMIT {{few}};
        The {{few}} most borrowed books | Top {{few}} titles by loans | Which {{few}} books are most popular? | What {{few}} books get borrowed the most? | Our {{few}} most popular titles""",
    ],
    [
        """SELECT count(*) FROM Book WHERE Genre = '{genre}';
        How many {genre} books are there? | Number of titles in {genre}""",
        """SELECT Title FROM Book WHERE Language = '{language}';
        Show our {language} books | What do we have in {language}?""",
        f"""SELECT count(*) {_BY_AUTHOR} WHERE T2.Name = '{{author}}';
        How many books has {{author}} written? | Count the books by {{author}}""",
        """SELECT Name FROM Author WHERE Nationality = '{nation}';
        Which authors are {nation}? | List {nation} writers""",
        """SELECT Language FROM Book WHERE Title = '{book}';
        What language is {book} in? | Language of {book}""",
        """SELECT avg(Pages) FROM Book WHERE Genre = '{genre}';
        Average page count of {genre} books | How long is the average {genre} book?""",
        """SELECT Title FROM Book WHERE Pages > {pages};
        Books over {pages} pages | Which titles are longer than {pages} pages?""",
        """SELECT count(*) FROM Loan WHERE State = '{state}';
        How many loans are {state}? | Count {state} loans""",
        f"""SELECT count(*) {_AT_BRANCH} WHERE T2.Name = '{{branch}}';
        How many members does {{branch}} have? | Number of readers at {{branch}}""",
        """SELECT Joined FROM Member WHERE FullName = '{member}';
        When did {member} join? | What date has {member} joined?""",
    ],
)

COMPANIES = {"clinic": CLINIC, "library": LIBRARY}


def write_company(name, folder, pairs=150, later=40):
    """Writes NAME.sqlite, NAME.csv, and later.csv with `later` questions of each kind."""
    company, generator = COMPANIES[name], random.Random(name)
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / f"{name}.sqlite")) as connection, connection:
        connection.executescript(company.schema)
        for table, rows in company.rows(generator).items():
            connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        values = {slot: _values(connection, source) for slot, source in company.slots.items()}

    def asked(shapes, wordings, count, changed=str):
        for number in range(count):
            form, listed = shapes[number % len(shapes)].split("\n")
            filled = {slot: str(generator.choice(values[slot])) for slot in re.findall(r"{(\w+)}", form)}
            question = generator.choice(listed.strip().split(" | ")[wordings]).format(**filled)
            yield changed(question), form.format(**{slot: text.replace("'", "''") for slot, text in filled.items()})

    kinds = {
        "new value": asked(company.shapes, slice(-2), later),
        "new wording": asked(company.shapes, slice(-2, None), later),
        "lower case": asked(company.shapes, slice(-2), later, str.lower),
        "new shape": asked(company.new_shapes, slice(None), later),
    }
    _write(folder / f"{name}.csv", ["question", "sql"], asked(company.shapes, slice(-2), pairs))
    _write(folder / "later.csv", ["question", "sql", "kind"], [(*one, kind) for kind in kinds for one in kinds[kind]])


def _values(connection, source):
    if isinstance(source, range):
        return source
    table, column = source.split(".")
    return [value for (value,) in connection.execute(f"SELECT DISTINCT {column} FROM {table}")]


def _write(path, header, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])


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
