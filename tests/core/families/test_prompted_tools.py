"""A prompted model is shown the tools, and held to them."""

import json

import pytest
import torch

from semparse_core import Task
from semparse_core.data.resource_names import TOOLS as TOOLS_RESOURCE
from semparse_core.families.prompted.extraction import extract_form
from semparse_core.logic.languages import LANGUAGES
from semparse_core.parsing.trial_config import TrialConfig
from semparse_core.runs.fold_learners import FoldLearners
from semparse_core.runs.trial_data import TrialData
from tests.support.chat_server import ChatServer, completion
from tests.support.helpdesk import EXAMPLES, PAIRS, TOOLS, assistant, call
from tests.support.prompting import forms, prompted
from tests.support.tiny_models import write_tiny_model

RESOURCES = {TOOLS_RESOURCE: TOOLS.to_bytes()}
HOLD = json.dumps(call("hold", minutes=5))


@pytest.mark.parametrize(
    ("reply", "form"),
    [
        (f"Sure [see below]:\n```json\n{json.dumps(json.loads(HOLD), indent=2)}\n```\nOr [].", HOLD),
        (f"<think>[]</think><tool_call>{HOLD}</tool_call>\n<tool_call>{HOLD}</tool_call>", f"[{HOLD}, {HOLD}]"),
        (json.dumps(assistant(json.loads(HOLD))["tool_calls"][0]), HOLD),
        ("No tool fits, so [].", "[]"),
        ("null", "null"),
        ("I cannot help.", ""),
        (f"[{HOLD}, {{", f"[{HOLD}, {{"),
    ],
)
def test_the_json_in_a_reply_is_found(reply, form):
    assert extract_form(reply, LANGUAGES["json"], {"{"}) == form


def test_the_prompt_has_the_tools_and_a_reply_that_breaks_them_is_dropped():
    replies = [completion(json.dumps(call("open_till", till=till))) for till in ("east", "drive-in")]
    with ChatServer(*replies) as server:
        model = {"family": "prompted", "pretrained": "m", "endpoint": server.url, "requests_per_minute": 1e6}
        config = TrialConfig.model_validate({"model": model, "decoding": {"n_best": 1}})
        parser = FoldLearners(config, 0, TrialData(EXAMPLES, None, language="json", resources=RESOURCES), "cpu").parser
        assert parser.parse(["Open the east till"]) == [[]]
        assert json.loads(parser.parse(["Open the drive-in"])[0][0].form) == call("open_till", till="drive-in")
        forms_again = config.model.load(parser.proposer.parser.save().__getitem__, "cpu")
        forms_again.config = config
        forms(forms_again, "Ring Al at 4 pm")
    first, *_, last = (request["messages"] for request in server.requests)
    assert '"enum": ["north", "south", "drive-in"]' in first[0]["content"] and first[0] == last[0]
    assert json.loads(first[-2]["content"])["name"] == "open_till"


def test_a_local_model_can_be_kept_to_the_tools(tmp_path):
    task = Task(PAIRS, language="json", resources=RESOURCES)
    model = prompted(task, pretrained=write_tiny_model(tmp_path, "gpt2"), grammar=True)._model
    masks = model._grammar.token_mask(model._grammar_vocabulary, [{"content": ""}])

    def admits(form):
        ids = (*model._tokeniser.encode(form), model._tokeniser.eos_token_id)
        return all(masks(torch.zeros(len(model._tokeniser)), ids[:at])[ids[at]] == 0 for at in range(len(ids)))

    order = json.dumps(call("order.place", lines=[{"dish": "buns", "count": 2}]))
    assert all(map(admits, [HOLD, "[]", f"[{HOLD}, {order}]"]))
    assert not any(admits(json.dumps(form)) for form in (call("Hold"), call("hold"), call("open_till", till="east")))
