"""A prompted parser stays within its budget, pays for nothing twice, and caches only what is worth keeping."""

import stat
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from semparse_core import InputError
from semparse_core.base.errors import OverBudget, Unavailable
from semparse_core.base.storage import Folder
from semparse_core.families.prompted import connection, payments
from semparse_core.families.prompted.environment import study_environment
from semparse_core.families.prompted.payments import Account, Payments
from semparse_core.testing import TOY_EXAMPLES
from tests.support.chat_server import ChatServer, completion, failure, nearest_example
from tests.support.prompting import FORM, QUESTION, forms, prompted

QUESTIONS, GOLD = map(list, zip(*TOY_EXAMPLES[:8], strict=True))
PRICE = 1000  # for a million tokens of reply, so a thousand tokens cost a dollar


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(connection, "_RETRY_PAUSES", (0.01,) * 4)


def parser_in(storage, server, budget=None, **model):
    account = Account(Folder.at(storage / "payments"), "run", budget) if budget else None
    with study_environment(Folder.at(storage), account):
        return prompted(endpoint=server.url, output_price=PRICE, **model)


def paid(storage):
    return sum(Payments(Folder.at(storage / "payments")).by_payer().values())


def thinks_to_the_limit(request):
    return completion("", finish_reason="length", completion_tokens=request["max_tokens"], total_tokens=0)


def test_a_model_that_thinks_to_its_token_limit_stays_within_the_budget(tmp_path):
    with ChatServer(usual=thinks_to_the_limit) as server, pytest.raises(OverBudget, match=r"could cost \$32\.77"):
        forms(parser_in(tmp_path, server, budget=10))
    assert paid(tmp_path) == pytest.approx(sum(request["max_tokens"] for request in server.requests) / 1000)
    assert paid(tmp_path) <= 10


def test_each_sampled_reply_is_reserved(tmp_path):
    with ChatServer() as server, pytest.raises(OverBudget):
        forms(parser_in(tmp_path, server, budget=1), n_best=9)
    assert len(server.requests) == 1


def test_a_request_whose_reply_is_lost_counts_at_its_worst_case(tmp_path):
    with ChatServer(usual=(200, b'{"choices": [{"mess', {})) as server, pytest.raises(OverBudget):
        forms(parser_in(tmp_path, server, budget=2.5), max_length=1000)
    assert len(server.requests) == 2 == paid(tmp_path)


def test_requests_take_turns_where_the_budget_covers_only_one_worst_case(tmp_path):
    open_requests, most_open = [], []

    def slowly(request):
        open_requests.append(request)
        most_open.append(len(open_requests))
        time.sleep(0.03)
        open_requests.pop()
        return nearest_example(request)

    with ChatServer(usual=slowly) as server, ThreadPoolExecutor(2) as pool:
        parsers = [parser_in(tmp_path, server, budget=1.5) for _ in range(2)]
        halves = [QUESTIONS[:4], QUESTIONS[4:]]
        found = pool.map(lambda parser, questions: forms(parser, *questions, max_length=1000), parsers, halves)
        assert list(found) == [GOLD[:4], GOLD[4:]]
    assert max(most_open) == 1 and paid(tmp_path) == pytest.approx(8 * 0.01)


def test_an_empty_reply_is_asked_for_again_and_never_cached(tmp_path, caplog):
    with ChatServer(nearest_example, completion("")) as server:
        assert forms(parser_in(tmp_path, server), *QUESTIONS[:2]) == GOLD[:2]
        server.usual = completion(" ")
        assert forms(parser_in(tmp_path, server, parallel_requests=1), *QUESTIONS[:3]) == GOLD[:2]
        server.usual = nearest_example
        assert forms(parser_in(tmp_path, server), *QUESTIONS[:3]) == GOLD[:3]
    assert "reply was empty" in caplog.text and "max_length" not in caplog.text


def test_a_model_that_gives_only_empty_replies_is_stopped(tmp_path):
    with ChatServer(usual=completion("")) as server, pytest.raises(InputError, match="reply was empty"):
        forms(parser_in(tmp_path, server), *QUESTIONS)


@pytest.mark.parametrize(
    ("text", "fields", "advice"),
    [
        ("", {}, "decoding.max_length above 32768"),
        ("( colour", {}, "decoding.max_length above 1024"),
        ("", {"max_tokens": 50}, "model.request.max_tokens above 50"),
        ("( colour", {"max_completion_tokens": 50}, "model.request.max_completion_tokens above 50"),
    ],
)
def test_the_advice_on_a_reply_that_is_cut_off_names_the_limit_that_held(tmp_path, caplog, text, fields, advice):
    with ChatServer(usual=completion(text, finish_reason="length")) as server:
        assert forms(parser_in(tmp_path, server, request=fields)) == []
    assert advice in caplog.text


@pytest.mark.parametrize(
    ("answered", "n_best"),
    [([nearest_example], 3), ([thinks_to_the_limit] * 2, 1), ([completion(FORM, prompt_tokens=512)], 1)],
    ids=["before sampling", "before a higher token limit", "before the test of the context window"],
)
def test_a_question_that_is_interrupted_between_its_requests_pays_for_none_twice(tmp_path, answered, n_best):
    with ChatServer(*answered, usual=failure(402)) as server:
        with pytest.raises(Unavailable):
            forms(parser_in(tmp_path, server), n_best=n_best)
        refused = server.requests[-1]
        server.requests.clear()
        server.usual = lambda request: completion(*[FORM] * request.get("n", 1), prompt_tokens=700)
        assert forms(parser_in(tmp_path, server), n_best=n_best) == [FORM]
    assert [{**request, "at": 0} for request in server.requests] == [{**refused, "at": 0}]
    assert len(list(tmp_path.glob(".replies/**/*.json"))) == 1


def test_only_their_owner_can_read_cached_replies(tmp_path):
    with ChatServer() as server:
        forms(parser_in(tmp_path, server), QUESTION)
        (cached,) = tmp_path.glob(".replies/**/*.json")
        assert stat.S_IMODE(cached.stat().st_mode) == 0o600
        cached.chmod(0o644)  # as an earlier release left it
        forms(parser_in(tmp_path, server), QUESTION)
    assert stat.S_IMODE(cached.stat().st_mode) == 0o600 and len(server.requests) == 1


def test_a_reservation_holds_while_it_is_renewed_and_counts_as_spent_once_it_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(payments, "_RENEWAL_SECONDS", 0.05)
    monkeypatch.setattr(payments, "_ABANDONED_SECONDS", 2.0)
    folder = Folder.at(tmp_path / "payments")
    folder.write(f"dead_ab_1_0_0usd_0requests_3reserved{int(time.time())}", b"")
    with Account(folder, "slow", most_usd=10).reserve(2) as charge:
        assert paid(tmp_path) == 0
        with pytest.raises(OverBudget), Account(folder, "waiting", most_usd=10).reserve(8):
            pass
        time.sleep(1.1)
        assert paid(tmp_path) == 3
        charge.usd = 1
    assert paid(tmp_path) == 4


def test_the_record_gives_the_mean_cost_of_each_payers_requests(tmp_path):
    folder = Folder.at(tmp_path)
    Account(folder, "machines").add(7)
    for usd in (1, 0, 2):  # the second was refused
        with Account(folder, "run").reserve(5) as charge:
            charge.usd = usd
    record = Payments(folder)
    assert (record.by_payer(), record.usd_per_request()) == ({"machines": 7, "run": 3}, {"run": 1.5})
