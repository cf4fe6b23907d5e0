"""Files of calls, of chats, of tools, and of lines to decline."""

import json

import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from semparse_core.base.errors import InputError
from semparse_core.data.own_data import load_own_data, read_examples, read_questions
from semparse_core.data.own_data_config import OwnData
from semparse_core.data.readers import Columns
from semparse_core.tools.definitions import read_tools
from semparse_core.tools.gold_check import checked_tools
from tests.support.helpdesk import COMMANDS, OPENAI_TOOLS, PAIRS, PARAMETERS, TOOLS, assistant, call, user, write_lines

HOLD, TRACK = call("hold", minutes=5), call("track", code="AB-123")


@pytest.fixture
def read(tmp_path):
    def read(*records, **columns):
        examples, language = read_examples(write_lines(tmp_path / "a.jsonl", records), Columns(**columns))
        assert language == "json"
        return [(example.question, example.context, json.loads(example.form)) for example in examples]

    return read


@pytest.mark.parametrize(
    "record",
    [
        lambda question, form: {"question": question, "call": form},
        lambda question, form: {"question": question, "call": json.dumps(form)},
        lambda question, form: {"question": question, "call": assistant(form)["tool_calls"][0]},
        lambda question, form: {"messages": [{"role": "system", "content": "Help."}, user(question), assistant(form)]},
        lambda question, form: {"messages": [user(question)], "call": form},
        lambda question, form: {
            "messages": [
                user([{"type": "text", "text": question}]),
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "name": form["name"], "input": form["arguments"]}],
                },
            ]
        },
    ],
)
def test_each_usual_format_gives_the_same_examples(read, record):
    expected = [(question, None, form) for question, form in COMMANDS]
    assert read(*(record(*command) for command in COMMANDS), form="call") == expected
    assert read(record(*COMMANDS[0]), form="call") == expected[:1]


def test_numbers_keep_their_spelling_and_strings_stay_strings(tmp_path):
    form = '{"a": 1.50, "b": "7", "c": [12345678901234567890123, true]}'
    (tmp_path / "a.jsonl").write_text(f'{{"question": "q", "logical_form": {form}}}')
    assert read_examples(tmp_path / "a.jsonl")[0][0].form == form


def test_parquet_does_not_give_each_call_the_keys_of_all(tmp_path):
    rows = [{"question": "wait", "logical_form": HOLD}, {"question": "where", "logical_form": TRACK}]
    parquet.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    parquet.write_table(pa.Table.from_pylist([{"messages": [user("wait"), assistant(HOLD)]}]), tmp_path / "b.parquet")
    assert [json.loads(example.form) for example in read_examples(tmp_path / "a.parquet")[0]] == [HOLD, TRACK]
    assert json.loads(read_examples(tmp_path / "b.parquet")[0][0].form) == HOLD


def test_earlier_turns_are_the_context_and_a_reply_may_have_any_number_of_calls(read):
    first = [user("Where is AB-123?"), assistant(TRACK)]
    later = [
        {"role": "tool", "content": "In Ely"},
        assistant(content="It is\nin Ely."),
        user("Thanks"),
        assistant(content="Bye"),
    ]
    context = f"user: Where is AB-123? assistant: {json.dumps(TRACK)} tool: In Ely assistant: It is in Ely."
    chats = [first, first + later, [user("Track it"), user("and wait"), assistant(TRACK, HOLD)]]
    assert read(*({"messages": chat} for chat in chats)) == [
        ("Where is AB-123?", "", TRACK),
        ("Thanks", context, []),
        ("Track it and wait", "", [TRACK, HOLD]),
    ]


def test_a_long_chat_keeps_its_latest_turns(read):
    chat = [turn for number in range(300) for turn in (user(f"wait {number}"), assistant(HOLD))]
    examples = read({"messages": chat})
    assert len(examples) == 300 and "wait 298" in examples[-1][1] and len(examples[-1][1]) < 800


def test_a_chat_that_awaits_its_reply_can_be_parsed(tmp_path):
    path = write_lines(tmp_path / "a.jsonl", [{"messages": [user("wait")]}])
    assert [example.question for example in read_questions(path, Columns())] == ["wait"]


def test_null_is_no_call_only_among_calls(read):
    assert read({"question": "hi", "logical_form": None}, {"question": "wait", "logical_form": HOLD})[0][2] is None
    with pytest.raises(InputError, match="line 1: no form follows 'hi'"):
        read({"question": "hi", "logical_form": None}, {"question": "wait", "logical_form": "( wait )"})


@pytest.mark.parametrize(
    ("messages", "said"),
    [
        ([user("wait")], "no turn of the user's with a reply"),
        ([{"from": "human", "value": "wait"}], "a message has the role 'None'"),
        ([user("wait"), {"role": "assistant", "tool_calls": [{"function": {}}]}], "a call has no name"),
        ([user("a"), {"role": "assistant", "function_call": {"name": "f", "arguments": '{"a": '}}], "not valid JSON"),
        ([user("a"), {"role": "assistant", "function_call": {"name": "f", "arguments": "[1]"}}], "not an object"),
    ],
)
def test_a_broken_chat_is_refused_with_its_line(read, messages, said):
    with pytest.raises(InputError, match=f"line 2: .*{said}"):
        read({"messages": [user("wait"), assistant(HOLD)]}, {"messages": messages})


@pytest.mark.parametrize(
    "records",
    [
        [OPENAI_TOOLS],
        OPENAI_TOOLS[::-1],
        [{"model": "m", "tools": OPENAI_TOOLS}],
        [[{"type": "function", "name": name, "parameters": schema} for name, schema in PARAMETERS.items()]],
        [[{"name": name, "input_schema": schema} for name, schema in PARAMETERS.items()]],
        [{"messages": [], "tools": OPENAI_TOOLS[:3]}, {"messages": []}, {"messages": [], "tools": OPENAI_TOOLS[1:]}],
    ],
)
def test_each_layout_of_tools_gives_the_same_ones(tmp_path, records):
    assert read_tools(write_lines(tmp_path / "tools.json", records)).to_bytes() == TOOLS.to_bytes()


@pytest.mark.parametrize(
    ("tools", "said"),
    [
        ([], "no tools"),
        ([{"type": "web_search"}], "not a tool with a name"),
        ([{"name": "f"}, {"name": "f", "description": "g"}], "defined in two ways"),
        ([{"name": "f", "parameters": {"type": "string"}}], '"type": "object"'),
        ([{"name": "f", "parameters": {"properties": {"a": {"type": "str"}}}}], r"at properties\.a\.type"),
        ([{"name": "f", "parameters": {"properties": {"a": {"pattern": "("}}}}], "not valid JSON Schema"),
        ([{"name": "f", "parameters": {"properties": {"enum": {"$ref": "#/$defs/a"}}}}], "not within it"),
        ([{"name": "f", "parameters": {"properties": {"a": {"$ref": "other.json"}}}}], "not within it"),
        ([{"name": "f", "parameters": {"anyOf": [{"$ref": "#"}]}}], "as itself"),
    ],
)
def test_unusable_tools_are_refused(tmp_path, tools, said):
    with pytest.raises(InputError, match=said):
        read_tools(write_lines(tmp_path / "tools.json", [tools]))


def dataset_of(tmp_path, pairs, **keys):
    train = write_lines(
        tmp_path / "a.jsonl", [{"question": question, "logical_form": form} for question, form in pairs]
    )
    return load_own_data(OwnData(name="a", train=str(train), **keys))


@pytest.mark.parametrize(
    ("form", "said"),
    [
        (call("Hold", minutes=1), "there is no tool 'Hold'. Did you mean"),
        (call("hold"), "'minutes' is a required property"),
        (call("open_till", till="east"), r"open_till\.till: 'east' is not one of"),
        ('{"name": "hold"', "not valid JSON"),
        ({"minutes": 1}, "it is not a call"),
    ],
)
def test_a_form_that_does_not_fit_the_tools_is_named(tmp_path, form, said):
    tools = str(write_lines(tmp_path / "tools.json", [OPENAI_TOOLS]))
    with pytest.raises(InputError, match=f"The form of 'odd' does not fit .*{said}"):
        checked_tools(tools, dataset_of(tmp_path, [*PAIRS, ("odd", form)], tools=tools))


def test_unlabelled_lines_join_the_training_part_unless_they_have_a_call(tmp_path, caplog):
    lines = tmp_path / "log.txt"
    lines.write_bytes("\ufeffHello, you\r\n\r\nopen the north till!\r\nhello,  you\r\n[unclear]\r\n".encode())
    added = dataset_of(tmp_path, PAIRS, decline=str(lines)).train[len(PAIRS) :]
    assert [(example.question, example.form) for example in added] == [("hello, you", "[]"), ("[unclear]", "[]")]
    assert "'open the north till!'" in caplog.text
    with pytest.raises(InputError, match="Lines to decline are for tool calls"):
        dataset_of(tmp_path, [("wait", "( wait )")], decline=str(lines))
