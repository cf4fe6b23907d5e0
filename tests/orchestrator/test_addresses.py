import sys
from pathlib import Path
from urllib.parse import quote, unquote

import pytest
import sqlalchemy
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.cluster.jobs import JobRecord
from orchestrator.execution.progress_view import ProgressView
from semparse_core.base.addresses import Address, redacted
from tests.support.commands import orch

SCHEMES = st.sampled_from(["", "http://", "HTTPS://", "postgresql+psycopg://", "s3://", "foo://"])
USERS = st.sampled_from(["", "me", "me@example.org", "a@b@c", "first.last+tag@x", "é", "a%40b", "dom\\me", "a b"])
ODD = st.text("@:/?#&=[] \\'\"é1a", max_size=4)
PASSWORDS = st.tuples(ODD, ODD, ODD).map(lambda odd: f"{odd[0]}hunter{odd[1]}gatherer{odd[2]}")
HOSTS = st.sampled_from(["host", "host:5432/db", "[::1]:5000/a", "host/db?sslmode=require"])


def leaks(text):
    return "hunter" in text or "gatherer" in text


@given(SCHEMES, USERS, PASSWORDS, HOSTS)
def test_no_password_is_shown_and_the_rest_is(scheme, user, password, host):
    if not scheme and password.startswith("//") and user.isalpha():
        return  # which is a URL of the scheme `user`
    text = f"{scheme}{user}:{password}@{host}"
    address = Address(text)
    assert str(address) == f"{scheme}{user}@{host}" and not leaks(f"{address!r} {[address]}")
    for quoted in (text, address.reveal(), password, quote(password, safe="")):
        assert not leaks(redacted(f"could not open '{quoted}' today"))


@given(USERS, PASSWORDS)
def test_the_library_gets_the_login_that_was_typed(user, password):
    url = sqlalchemy.make_url(Address(f"postgresql://{user}:{password}@host:5432/db").reveal())
    assert (url.username or "", url.password, url.host, url.database) == (unquote(user), password, "host", "db")


@pytest.mark.parametrize(
    "url",
    [
        "http://host:5000/a",
        "postgresql://me@x.org@host:5432/db",
        "postgresql://host:5432/db?user=me@x.org",
        "sqlite:///a:b@c/optuna.db",
        "/data/a:b@c/R&D",
    ],
)
def test_an_address_with_no_password_is_left_as_it_is(url):
    assert str(Address(url)) == Address(url).reveal() == redacted(url) == url


def test_a_password_in_an_option_or_in_a_url_that_was_never_an_address_is_hidden():
    assert str(Address("postgresql://db/orch?password=a@b&sslmode=require")) == "postgresql://db/orch?sslmode=require"
    assert redacted("at ftp://me@x.org:pw@host/a now") == "at ftp://me@x.org:***@host/a now"
    assert redacted("models:/toy.pets@champion") == "models:/toy.pets@champion"


@pytest.mark.parametrize(
    "text",
    [
        "host=127.0.0.1 password=hunter dbname=shop",
        "dbname=shop password = 'hunter x=gatherer'",
        "PWD=hunter gatherer;Database=shop",
        "Database=shop;Password={hunter;x=gatherer}",
        "foo://127.0.0.1/shop;password=hunter",
    ],
)
def test_a_password_in_a_connection_string_is_hidden(text):
    address = Address(text)
    assert address.has_password and "shop" in str(address) and not leaks(str(address))
    assert not leaks(redacted(f"could not open {text} today"))


def test_no_command_shows_the_password_of_a_connection_string(workspace):
    database = "host=127.0.0.1 dbname=shop password=hunter"
    Path("pairs.csv").write_text("question,logical_form\n" + "".join(f"ask {n},SELECT {n}\n" for n in range(10)))
    Path("study.yaml").write_text(f"datasets: [{{name: a, file: pairs.csv, split: question, database: {database}}}]")
    for command in (("init", "pairs.csv", "--language=sql", "--database", database), ("check", "study.yaml")):
        said = orch("study", *command, expect=2).stderr
        assert "shop" in said or "needs a URL" in said
        assert not leaks(said)


@pytest.mark.parametrize("scheme", ["http://", "postgresql://", "foo://", ""])
def test_no_command_shows_or_stores_a_password(workspace, monkeypatch, scheme):
    url = f"{scheme}me@example.org:hunter/2@gatherer@127.0.0.1:9/x"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
    with monkeypatch.context() as without_driver:  # with which MLflow would try to connect for minutes
        without_driver.setitem(sys.modules, "psycopg", None)
        said = orch("ui", expect=0 if scheme == "http://" else 2)
    assert "me@example.org@127.0.0.1" in said.stderr and not leaks(said.stdout + said.stderr)
    with ProgressView(Path("log")) as view:
        view.log(f"Warning: {url} is down")
    JobRecord.new("http://me@example.org:hunter@127.0.0.1:8265").write(Path("job.json"))
    assert not leaks(Path("log").read_text() + Path("job.json").read_text())
    monkeypatch.setenv("RAY_ADDRESS", "http://me@example.org:hunter@127.0.0.1:8265")
    assert "hunter" in JobRecord.read(Path("job.json")).address.reveal()
    monkeypatch.setenv("ORCH_DATABASE", url)
    assert not leaks(orch("study", "status", "toy", expect=1 if scheme == "postgresql://" else 2).stderr)


@pytest.mark.parametrize("model", ["foo://x", "foo://me:hunter@x"])
def test_a_model_at_an_address_that_is_no_folder_is_refused(workspace, model):
    said = orch("parse", model, "a question", expect=2).stderr
    assert not leaks(said) and "is not a folder" in said
