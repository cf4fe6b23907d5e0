"""From a file of chats and one of tools to an exported parser. No Ray runs here."""

import json
import subprocess
import sys
from pathlib import Path

from orchestrator.execution.worker import run_job
from tests.support.commands import orch
from tests.support.helpdesk import COMMANDS, OPENAI_TOOLS, assistant, call, user, write_lines
from tests.support.scripted import drain, launch

SMALL = ("model.width=32", "model.blocks=1", "model.heads=4", "model.dropout=0.0", "training.learning_rate=0.01")
SHORT = ("training.synthetic_pairs=600", "training.max_epochs=16", "training.eval_every=16", "training.warmup_steps=20")
SETTINGS = (*SMALL, *SHORT, "search.trials=1", "search.folds=2", "final.seeds=1")


def test_a_parser_learns_calls_from_chats_and_keeps_its_tools(workspace):
    chats = [[user(question), assistant(form)] for question, form in COMMANDS]
    for who in ("Zoë", "Ann Lee", "Mr Oke", "Bo"):
        first, second = (assistant(call("call_back", who=who, at=time)) for time in ("12:00", "16:00"))
        chats.append([user(f"Ring {who} at noon"), first, user("And again at 4 pm"), second])
    write_lines(Path("desk.jsonl"), [{"messages": chat} for chat in chats])
    write_lines(Path("tools.json"), [OPENAI_TOOLS])
    Path("log.txt").write_text("Mop the aisle\nWhere is the manager?\n")
    later = {
        "Ring Ida Marsh at 7:15 pm": call("call_back", who="Ida Marsh", at="19:15"),
        "Hold the line for an hour": call("hold", minutes=60),
        "Open the drive-in till": call("open_till", till="drive-in"),
        "Where is parcel ZZ-404?": call("track", code="ZZ-404"),
        "Don't unlock the north till": [],
        "Mop the aisle": [],
    }
    write_lines(Path("later.jsonl"), [{"question": question, "logical_form": form} for question, form in later.items()])

    said = orch("study", "init", "desk.jsonl", "--test=later.jsonl", "--tools=tools.json", "--decline=log.txt").stderr
    assert "one of your 5 tools" in said and "examples of what it should decline, and you have 1" in said
    drain(launch(*SETTINGS, study="desk.yaml"), run_job)
    assert list(map(json.loads, orch("parse", "desk/desk", *later).stdout.splitlines())) == list(later.values())

    context = f"user: Ring Eve at noon assistant: {json.dumps(call('call_back', who='Eve', at='12:00'))}"
    reply = json.loads(orch("parse", "desk/desk", "And again at 6 pm", "--context", context, "--json").stdout)
    assert json.loads(reply["candidates"][0]["logical_form"]) == call("call_back", who="Eve", at="18:00")
    assert reply["values"][1] == {"typed": "6 pm", "value": "18:00", "taken_for": "call_back.at", "remark": None}

    write_lines(
        Path("odd.jsonl"), [{"messages": [user("Open the north till"), assistant(call("open_till", till="south"))]}]
    )
    evaluated = orch("evaluate", "desk/desk", "odd.jsonl")
    assert "tool_accuracy      100.00%" in evaluated.stdout and "open_till.till    0.00% of 1" in evaluated.stdout
    assert "1 wrong value" in evaluated.stdout and "(wrong value, confidence" in evaluated.stderr
    assert "call_back.who,1,100" in orch("study", "report", "desk", "--format=csv", "--table=arguments").stdout
    assert "Wrong tool" in orch("study", "report", "desk", "--format=csv", "--table=causes").stdout

    write_lines(Path("tools.json"), [[*OPENAI_TOOLS, {"name": "close"}]])
    assert (
        "the tools data's hash: was"
        in orch("study", "run", "desk.yaml", *(f"--set={key}" for key in SETTINGS), expect=2).stderr
    )
    Path("tools.json").unlink()
    orch("export", "desk/desk", "exported")
    exported = subprocess.run([sys.executable, "exported/parse.py", "Open the drive-in till"], capture_output=True)
    assert json.loads(exported.stdout) == later["Open the drive-in till"]
    assert "jsonschema==" in Path("exported/requirements.txt").read_text()
