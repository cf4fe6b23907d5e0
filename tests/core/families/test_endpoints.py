"""What a prompted parser makes of the replies and refusals of different servers, and what it pays them."""

import json
import multiprocessing
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from semparse_core import InputError
from semparse_core.base.errors import OverBudget, Unavailable
from semparse_core.base.storage import Folder
from semparse_core.families.prompted import claims, connection, rate
from semparse_core.families.prompted.environment import CURRENT_ENVIRONMENT, study_environment
from semparse_core.families.prompted.payments import Account, Payments
from semparse_core.testing import TOY_EXAMPLES
from tests.support.chat_server import ChatServer, completion, failure, nearest_example
from tests.support.prompting import FORM, QUESTION, forms, prompted

QUESTIONS = [question for question, _ in TOY_EXAMPLES[:8]]
GOLD = [form for _, form in TOY_EXAMPLES[:8]]


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(connection, "_RETRY_PAUSES", (0.01,) * 2)


def refusing(is_refused, refusal):
    return lambda request: refusal if is_refused(request) else nearest_example(request)


def from_gemini(message):
    return 400, [{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}], {}


def has_system_role(request):
    return request["messages"][0]["role"] == "system"


def has_several(request):
    return request.get("n", 1) > 1


REFUSALS = {
    "openai-logprobs": ("logprobs", failure(403, "You are not allowed to request logprobs from this model")),
    "gemini-logprobs": ("logprobs", from_gemini('Invalid JSON payload received. Unknown name "logprobs".')),
    "gemini-not-enabled": ("logprobs", from_gemini("Logprobs is not enabled for models/gemini")),
    "gemini-seed": ("seed", from_gemini('Invalid JSON payload received.\nUnknown name "seed": Cannot find field.')),
    "llama.cpp-500": (has_several, failure(500, "Only one completion choice is allowed")),
    "llama.cpp-slots": (has_several, failure(400, "n_cmpl cannot be greater than the number of slots")),
    "vllm-system": (has_system_role, (400, {"object": "error", "message": "System role not supported"}, {})),
    "vllm-alternate": (has_system_role, failure(400, "Conversation roles must alternate user/assistant/user/...")),
}


@pytest.mark.parametrize(("refused", "refusal"), REFUSALS.values(), ids=REFUSALS)
def test_a_request_goes_on_without_what_the_server_refuses(refused, refusal):
    is_refused = refused if callable(refused) else lambda request: refused in request
    with ChatServer(usual=refusing(is_refused, refusal)) as server:
        assert forms(prompted(endpoint=server.url), *QUESTIONS[:4], n_best=3) == GOLD[:4]
    assert sum(map(is_refused, server.requests)) == 1
    assert all("Translate each question" in request["messages"][0]["content"] for request in server.requests)


@pytest.mark.parametrize(
    ("refusal", "error", "said"),
    [
        (from_gemini("User location is not supported."), InputError, "It says: User location is not supported."),
        (failure(403, "Your project may not use this model."), InputError, "Your project may not use this model"),
        (failure(401, "Incorrect API key provided: sk-pr***wxyz."), InputError, r"provided: \*\*\*$"),
        (failure(429, "Check your billing details.", code="insufficient_quota"), Unavailable, "no credit.*billing"),
    ],
)
def test_a_refusal_that_lasts_is_not_tried_again_and_has_the_servers_words(monkeypatch, refusal, error, said):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-proj-abcdefwxyz")
    with ChatServer(usual=refusal) as server, pytest.raises(error, match=said):
        forms(prompted(endpoint=server.url))
    assert len(server.requests) == 1


def test_an_outage_has_the_servers_words():
    with ChatServer(usual=failure(503, "Still loading.")) as server, pytest.raises(Unavailable, match="Still loading"):
        forms(prompted(endpoint=server.url))


@pytest.mark.parametrize(
    "azure",
    [failure(400, "Filtered.", "prompt", "content_filter"), completion("( colour )", finish_reason="content_filter")],
)
def test_a_filtered_question_alone_gets_no_parse(caplog, azure):
    with ChatServer(usual=refusing(lambda request: "rude" in request["messages"][-1]["content"], azure)) as server:
        assert forms(prompted(endpoint=server.url), QUESTIONS[0], "a rude one", QUESTIONS[1]) == GOLD[:2]
    assert "'a rude one': No parse. The endpoint's content filter" in caplog.text


def test_content_may_be_a_list_of_parts():
    status, body, headers = completion("")
    thoughts = {"type": "thinking", "thinking": [{"type": "text", "text": "( draft )"}]}
    parts = [thoughts, {"type": "text", "text": FORM[:5]}, {"type": "text", "text": FORM[5:]}]
    body["choices"][0]["message"]["content"] = parts
    with ChatServer((status, body, headers)) as server:
        assert forms(prompted(endpoint=server.url)) == [FORM]


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 2010, "total_tokens": 2110, "completion_tokens_details": {"reasoning_tokens": 2000}},
        {"total_tokens": 2110, "completion_tokens_details": {"reasoning_tokens": 2000}},
        {"total_tokens": 2110},
        {"completion_tokens_details": {"reasoning_tokens": 2000}},
    ],
)
def test_thinking_is_counted_once_wherever_the_server_reports_it(usage):
    with ChatServer(completion(FORM, **usage)) as server:
        forms(learner := prompted(endpoint=server.url, input_price=1, output_price=10))
    used = learner.take_usage()
    assert (used.tokens, used.paid_usd) == (2110, pytest.approx((100 + 2010 * 10) / 1e6))


STILL_THINKING = [
    completion("", finish_reason="length"),
    completion("<think>( draft )", finish_reason="length"),
    failure(400, "Could not finish the message because max_tokens or model output limit was reached."),
]


@pytest.mark.parametrize("still_thinking", STILL_THINKING)
def test_a_model_that_thinks_gets_a_higher_token_limit_and_later_questions_start_with_that(still_thinking):
    with ChatServer(usual=refusing(lambda request: request.get("max_tokens", 0) < 9000, still_thinking)) as server:
        assert forms(prompted(endpoint=server.url), *QUESTIONS) == GOLD
    assert len(server.requests) == len(QUESTIONS) + 2


def test_a_model_that_never_answers_is_stopped_and_its_silence_is_not_cached(tmp_path):
    CURRENT_ENVIRONMENT.storage = Folder.at(tmp_path)
    with ChatServer(usual=STILL_THINKING[0]) as server:
        with pytest.raises(InputError, match="reasoning_effort"):
            forms(prompted(endpoint=server.url, parallel_requests=1), *QUESTIONS)
        assert len(server.requests) < len(QUESTIONS)
        server.usual = nearest_example
        assert forms(prompted(endpoint=server.url), *QUESTIONS) == GOLD


def test_one_question_that_the_model_cannot_finish_is_paid_for_once_and_always_warned_of(tmp_path, caplog):
    CURRENT_ENVIRONMENT.storage = Folder.at(tmp_path)
    with ChatServer(nearest_example, usual=STILL_THINKING[0]) as server:
        for _ in range(2):
            assert forms(prompted(endpoint=server.url, parallel_requests=1), QUESTION, "a riddle") == [FORM]
    assert len(server.requests) == 1 + 3 and caplog.text.count("'a riddle': No parse. The model gave no answer") == 2


def test_further_fields_are_sent_as_written_and_replies_to_others_are_not_reused(tmp_path):
    CURRENT_ENVIRONMENT.storage = Folder.at(tmp_path)
    fields = {"reasoning_effort": "low", "thinking": {"budget": 5}, "max_completion_tokens": 50, "temperature": None}
    with ChatServer() as server:
        for request in ({}, fields, dict(reversed(fields.items()))):
            assert forms(prompted(endpoint=server.url, request=request)) == [FORM]
        plain, further = server.requests
        assert {name: further.get(name) for name in fields} == fields
        assert plain.keys() - further.keys() == {"max_tokens", "temperature"}
        server.usual = failure(400, "Unsupported value: 'temperature'.", "temperature")
        with pytest.raises(InputError, match="Unsupported value"):  # the user's own is not dropped in silence
            forms(prompted(endpoint=server.url, request={"temperature": 0.2}))
    with pytest.raises(ValueError, match=r"model\.request\.stream"):
        prompted(endpoint=server.url, request={"stream": True})


def characters_in(request):
    return sum(len(message["content"]) for message in request["messages"])


def test_where_the_window_is_short_the_token_limit_is_lowered_before_the_prompt_loses_examples():
    vllm = failure(400, "This model's maximum context length is 1024 tokens. However, you requested more.")
    too_long = refusing(lambda request: characters_in(request) // 4 + request["max_tokens"] > 1024, vllm)
    with ChatServer(usual=too_long) as server:
        assert forms(prompted(endpoint=server.url), max_length=4000) == [FORM]
    assert server.requests[-1]["messages"] == server.requests[0]["messages"]


@pytest.mark.parametrize("window", [512, None])
def test_a_prompt_that_the_server_cuts_in_silence_is_shortened_and_one_of_just_that_size_is_not(window):
    def ollama(request):
        tokens = characters_in(request) // 4
        if window is None:  # the first prompt happens to be as long as a window
            return completion(FORM, prompt_tokens=512 + tokens - characters_in(server.requests[0]) // 4)
        return completion(FORM if tokens <= window else "( cut )", prompt_tokens=min(tokens, window))

    with ChatServer(usual=ollama) as server:
        assert forms(prompted(endpoint=server.url, examples=60)) == [FORM]
    assert (len(server.requests[-1]["messages"]) == 2 + 2 * 60) == (window is None)


def test_nodes_that_share_a_home_divide_the_rate_once(monkeypatch, tmp_path):
    slept, now = [], [1000.0]

    def sleep(seconds):
        slept.append(seconds)
        now[0] += seconds

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(rate, "time", type("Clock", (), {"time": lambda: now[0], "sleep": sleep}))
    with ChatServer() as server:
        for number, node in enumerate("abab"):
            with study_environment(Folder.at(tmp_path), None, machines=2, node=node):
                forms(prompted(endpoint=server.url, requests_per_minute=60), QUESTIONS[number])
    assert slept == [2]  # each node sends one request in two seconds


def slowly(request):
    time.sleep(0.05)
    return nearest_example(request)


def test_parsers_that_run_together_pay_once_for_each_prompt(tmp_path):
    CURRENT_ENVIRONMENT.storage = Folder.at(tmp_path)
    with ChatServer(usual=slowly) as server, ThreadPoolExecutor(3) as pool:
        learners = [prompted(endpoint=server.url) for _ in range(3)]
        assert list(pool.map(lambda learner: forms(learner, *QUESTIONS, *QUESTIONS), learners)) == [GOLD * 2] * 3
    asked = [json.dumps(request["messages"]) for request in server.requests]
    assert len(asked) == len(set(asked)) == len(QUESTIONS)
    assert not list(tmp_path.glob(".replies/claims/*"))


def test_a_claim_holds_while_it_is_renewed_and_lapses_when_it_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, "_RENEWAL_SECONDS", 0.02)
    monkeypatch.setattr(claims, "_ABANDONED_SECONDS", 0.5)
    folder, events = Folder.at(tmp_path), []
    folder.write("prompt-of-a-dead-process", b"")

    def hold(_):
        with claims.claimed(folder, "prompt"):
            events.append("enters")
            time.sleep(1.0 if len(events) == 1 else 0)
            events.append("leaves")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(hold, range(2)))
    assert events == ["enters", "leaves"] * 2 and not folder.files()


def test_a_request_is_counted_before_its_reply_comes_and_a_refused_one_costs_nothing(tmp_path):
    record, seen = Folder.at(tmp_path / "payments"), []

    def paid():
        payments = Payments(record)
        payments.by_payer()
        return payments.committed_usd

    def watching(request):
        seen.append(paid())
        return nearest_example(request)

    script = [nearest_example, failure(503), failure(400, "No logprobs here."), watching]
    with ChatServer(*script) as server, study_environment(Folder.at(tmp_path), Account(record, "run")):
        forms(prompted(endpoint=server.url, input_price=1e4, parallel_requests=1), *QUESTIONS[:2])
    assert seen[0] >= 2 and paid() == pytest.approx(2)


def test_a_balance_that_one_listing_misses_still_counts(tmp_path, monkeypatch):
    """A folder on a disk is listed in two steps, so a file that is replaced between them is not listed at all."""
    folder = Folder.at(tmp_path)
    Account(folder, "other").add(1.0)
    whole = folder.files()
    listings = iter([[name for name in whole if "usd" not in name]])
    monkeypatch.setattr(Folder, "files", lambda _: next(listings, whole))
    assert Payments(folder).by_payer() == {"other": 1.0}


def spend_until_refused(folder):
    account, requests = Account(Folder.at(folder), "run", most_usd=40), 0
    while True:
        try:
            with account.reserve(1.0) as charge:
                charge.usd = 1.0
        except OverBudget:
            return requests
        requests += 1


def test_processes_that_pay_together_never_pass_the_limit(tmp_path):
    with multiprocessing.get_context("fork").Pool(3) as pool:
        requests = sum(pool.map(spend_until_refused, [tmp_path] * 3))
    assert 37 < requests <= 40 and Payments(Folder.at(tmp_path)).by_payer() == {"run": requests}


@given(st.lists(st.tuples(st.sampled_from(["a_1", "b"]), st.floats(0, 5), st.floats(0, 5)), max_size=6))
def test_the_record_holds_what_each_payer_was_charged(tmp_path_factory, requests):
    folder = Folder.at(tmp_path_factory.mktemp("payments"))
    accounts, reader = {payer: Account(folder, payer) for payer, _, _ in requests}, Payments(folder)
    for payer, reserved, charged in requests:
        with accounts[payer].reserve(reserved) as charge:
            reader.by_payer()
            charge.usd = charged
    charges = {payer: sum(usd for name, _, usd in requests if name == payer) for payer in accounts}
    assert reader.by_payer() == Payments(folder).by_payer() == pytest.approx(charges, abs=1e-8)
