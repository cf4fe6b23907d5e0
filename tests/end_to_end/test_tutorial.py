import json
import re
import subprocess
from pathlib import Path

from tests.services.servers import free_ports
from tests.support.studies import Orch


def test_the_tutorials_commands_go_from_a_csv_file_to_an_http_answer_and_through_sql_and_top(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
    script = "\n".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL))
    for shown, free in zip((5001, 5002), free_ports(2), strict=True):
        script = re.sub(rf"(?<=[ :]){shown}", str(free), script)
    environment = Orch(tmp_path).environment | {"no_proxy": "127.0.0.1"}
    with (tmp_path / "out").open("w") as out, (tmp_path / "err").open("w") as err:
        shell = subprocess.Popen(
            ["bash", "-ec", script], cwd=tmp_path, env=environment, stdout=out, stderr=err, start_new_session=True
        )
        try:
            assert shell.wait(600) == 0, (tmp_path / "err").read_text()
        finally:
            subprocess.run(["kill", "-KILL", "--", f"-{shell.pid}"], capture_output=True)
    printed = (tmp_path / "out").read_text()
    assert "price(boots,York)" in printed.splitlines()
    assert "[IN:GET_WEATHER Rain in [SL:LOCATION Zürich ] ? ]" in printed.splitlines()
    (answer,), (added, doubted) = (
        json.loads(one)["predictions"] for one in re.findall(r'\{"predictions".*\]\}', printed)
    )
    assert answer["logical_form"] == "count(stock(hats,Bath))" and answer["confidence"] > 0.5 and not answer["answer"]
    assert added["logical_form"] == "SELECT town FROM staff WHERE name = 'Zoë O''Neill'" and added["answer"] == [
        ["Cork"]
    ]
    assert not doubted["logical_form"] and "likely enough" in doubted["error"]
