import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.services.servers import free_ports
from tests.support.engines import on
from tests.support.studies import Orch

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
ENGINES = {"duckdb": "DuckDB", "postgres": "PostgreSQL", "mysql": "MySQL or MariaDB"}


def commands_in(text):
    return re.findall(r"```sh\n(.*?)```", text, re.DOTALL)


def run(commands, tmp_path):
    """Return what the commands print, and the predictions of each HTTP reply in that."""
    script = "\n".join(commands)
    for shown, free in zip((5001, 5002), free_ports(2), strict=True):
        script = re.sub(rf"(?<=[ :]){shown}\b", str(free), script)
    no_hub = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}  # so that `init` proposes no download
    environment = Orch(tmp_path).environment | {"no_proxy": "127.0.0.1", **no_hub}
    with (tmp_path / "out").open("w") as out, (tmp_path / "err").open("w") as err:
        shell = subprocess.Popen(
            ["bash", "-ec", script], cwd=tmp_path, env=environment, stdout=out, stderr=err, start_new_session=True
        )
        try:
            assert shell.wait(600) == 0, (tmp_path / "err").read_text()
        finally:
            subprocess.run(["kill", "-KILL", "--", f"-{shell.pid}"], capture_output=True)
    printed = (tmp_path / "out").read_text()
    return printed, [json.loads(reply)["predictions"] for reply in re.findall(r'\{"predictions".*\]\}', printed)]


def assert_answers_about_the_new_row(added, doubted):
    assert added["logical_form"] == "SELECT town FROM staff WHERE name = 'Zoë O''Neill'"
    assert added["answer"] == [["Cork"]]
    assert not doubted["logical_form"] and "likely enough" in doubted["error"]


def test_the_tutorials_commands_go_from_a_csv_file_to_an_http_answer_and_through_sql_and_top(tmp_path):
    printed, ((answer,), about_staff) = run(commands_in(PAGE), tmp_path)
    assert "price(boots,York)" in printed.splitlines()
    assert "[IN:GET_WEATHER Rain in [SL:LOCATION Zürich ] ? ]" in printed.splitlines()
    assert answer["logical_form"] == "count(stock(hats,Bath))" and answer["confidence"] > 0.5 and not answer["answer"]
    assert_answers_about_the_new_row(*about_staff)


@pytest.mark.services
@on(*ENGINES)
def test_the_sql_path_ends_with_a_served_answer_on_each_other_engine(home, tmp_path):
    first_line = re.search(rf"\| {ENGINES[home.dialect]} \| `(.*)` \|", PAGE)[1]
    if url := home.url:  # the page's server has the usual user and port
        first_line = re.sub(r"\w+://localhost/staff", home.location, first_line)
        first_line = first_line.replace(" staff;", f" -h {url.host} -P {url.port} -u {url.username} {url.database};")
    _, *others = commands_in(PAGE.partition("## Text to SQL")[2].partition("\n## ")[0])
    exports = re.findall("^export .*", PAGE, re.MULTILINE)
    _, (about_staff,) = run([*exports, first_line, *others], tmp_path)
    assert_answers_about_the_new_row(*about_staff)
    if url:
        files = (path for path in tmp_path.rglob("*") if path.is_file())
        assert not [path for path in files if url.password.encode() in path.read_bytes()]
