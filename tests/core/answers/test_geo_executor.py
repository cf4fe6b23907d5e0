import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core.corpora.databases import open_database
from semparse_core.corpora.loading import load_corpus, load_database
from semparse_core.data.examples import pairs
from semparse_core.logic.answer import NoAnswer
from tests.support.geography import FACTS

DATABASE = open_database(FACTS.encode())


def which(condition):
    return f"(lambda $0 e {condition})"


WORKED = {
    which("(state $0)"): ["north moor", "tarn", "wold"],
    which("(town $0)"): ["ferry", "kettle", "sleet", "st. anne"],
    which("(major $0)"): ["ferry", "kettle", "tarn"],
    which("(or (lake $0) (mountain $0))"): ["crag", "mere"],
    which("(and (place $0) (loc $0 north moor))"): ["mount crag", "sea"],
    which("(and (capital $0) (not (major $0)))"): ["sleet"],
    which("(next_to $0 north moor)"): ["tarn", "wold"],
    which("(next_to $0 beck)"): [],
    which("(high_point:t tarn:s $0)"): ["knoll"],
    which("(capital $0 kettle)"): ["north moor"],
    which("(loc:t kettle_nm:c $0)"): ["north moor"],
    which("(loc:t wold:s $0)"): ["usa"],
    which("(exists $1 (and (river $1) (len $1 $0)))"): [40, 900],
    which("(exists $1 (and (lake $1) (named $1 $0)))"): ["mere"],
    which("(and (state $0) (> (area $0) (area north moor)))"): ["wold"],
    which("(and (place $0) (< (elevation $0) 0:i))"): ["sea"],
    which("(equals $0 (capital: wold))"): ["sleet"],
    which("(and (river $0) (= (len $0) 40))"): ["beck"],
    "(count $0 (and (city $0) (named $0 ferry)))": [2],
    "(count $0 (and (state $0) (in tarn:r $0)))": [2],
    "(sum $0 (state $0) (population $0))": [1_700_000],
    "(argmin $0 (state $0) (population $0))": ["tarn", "wold"],
    "(argmin $0 (capital $0) (size $0))": ["ferry"],
    "(argmax $0 (state $0) (count $1 (next_to $0 $1)))": ["north moor"],
    "(density (the $0 (capital2 $0 ferry ta)))": [4000],
    "(density kettle)": [],
    "(size united states)": [1200],
    "(size beck)": [40],
    "(size mount crag)": [700],
    "(population st anne)": [5000],
    "(population ferry)": [1000, 160_000],
    "north moor": ["north moor"],
    # A raw name is whatever fits its place, and raw forms may have `loc` the wrong way round.
    "(len tarn)": [900],
    "(size tarn)": [100],
    which("(and (state $0) (loc $0 tarn))"): ["north moor", "wold"],
    which("(and (state:t $0) (loc:t $0 tarn:r))"): [],
    "(argmax:<<e,t>,<<e,i>,e>> (lambda $0:e (river:<r,t> $0)) (lambda $0:e (len:<r,i> $0)))": ["tarn"],
}


@pytest.mark.parametrize(("form", "expected"), WORKED.items())
def test_worked_cases(form, expected):
    assert DATABASE.run(form).rows == [(value,) for value in expected]


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ("", "not a well-formed"),
        ("(size tarn", "not a well-formed"),
        ("(size atlantis)", "'atlantis' names nothing"),
        ("(size $3)", "names nothing"),
        ("(state tarn)", "`state` with 1 argument is not a value"),
        (which("(and (next_to $0 beck) (flight $0))"), "`flight` with 1 argument is not a condition"),
        (which("(size $0)"), "not a condition"),
        ("(argmax $0 (state $0))", "`argmax` is not a value"),
        (
            which("(exists $1 (exists $2 (exists $3 (exists $4 (not (or (= $0 $0) (= $1 $2) (= $3 $4)))))))"),
            "too many steps",
        ),
    ],
)
def test_a_form_that_cannot_run_says_why(form, cause):
    with pytest.raises(NoAnswer, match=cause):
        DATABASE.run(form)
    assert DATABASE.answer(form) is None


def test_an_anonymised_form_runs_with_its_entities():
    assert DATABASE.answer("( area:i s0 )", {"s0": "wold:s"}).rows == [(800,)]


TOKENS = sorted({token for form in WORKED for token in form.replace("(", " ( ").replace(")", " ) ").split()})


@given(
    st.sampled_from(sorted(WORKED)), st.lists(st.tuples(st.integers(0, 40), st.sampled_from(["", *TOKENS])), max_size=3)
)
def test_a_damaged_form_gives_rows_or_no_answer(form, edits):
    tokens = form.replace("(", " ( ").replace(")", " ) ").split()
    for place, token in edits:
        tokens[place % len(tokens)] = token
    answer = DATABASE.answer(" ".join(tokens))
    assert answer is None or all(isinstance(value, str | float) for (value,) in answer.rows)


def as_set(values):
    return {float(f"{float(value):.6g}") if str(value).lstrip("-")[:1].isdigit() else str(value) for value in values}


def test_the_raw_gold_forms_run_and_agree_with_the_gold_sql(mirror, tmp_path):
    if not (listing := mirror / "geo_answers.jsonl").exists():
        pytest.skip("needs the answers of the gold SQL")
    by_sql = {row["question"]: as_set(row["answer"]) for row in map(json.loads, listing.read_text().splitlines())}
    database, counts = open_database(load_database("geo", tmp_path)), Counter()
    for part in load_corpus("geo_question_split", tmp_path).parts().values():
        for question, form in pairs(part):
            answer = database.answer(form)
            counts["fails" if answer is None else "runs" if answer.rows else "empty"] += 1
            if question in by_sql:
                counts[
                    "agrees" if answer and as_set(row[0] for row in answer.rows) == by_sql[question] else "differs"
                ] += 1
    assert counts == {"runs": 838, "empty": 35, "fails": 4, "agrees": 808, "differs": 67}


def test_the_anonymised_test_forms_find_their_entities_and_run(mirror, tmp_path):
    test = load_corpus("geo", tmp_path, with_entities=True).test
    database, rows = open_database(load_database("geo", tmp_path)), [(one.form, one.entities) for one in test]
    assert sum(all(token in own for token in form.split() if token in ("s0", "c0", "r0")) for form, own in rows) >= 272
    assert all(database.answer(*row) for row in rows)
