"""The prompted family: its prompts, a local model with random weights, and a stand-in for an endpoint."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import pytest
import torch
import transformers

from semparse_core import InputError, Task
from semparse_core.base.errors import Unavailable
from semparse_core.families.prompted import connection, keys
from semparse_core.testing import TOY_EXAMPLES, FamilyContract, saved_files
from tests.support.chat_server import ChatServer, completion, failure, nearest_example
from tests.support.prompting import FORM, forms, prompted
from tests.support.shop import EXAMPLES
from tests.support.tiny_models import NEWER_KINDS, NEWER_POSITIONS, write_tiny_model, write_tiny_t5


class TestEndpoint(FamilyContract):
    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def _server(cls):
        with ChatServer() as server:
            model = {"family": "prompted", "pretrained": "m", "endpoint": server.url, "requests_per_minute": 1e6}
            cls.settings = {"model": model}
            yield


@pytest.mark.services
class TestSmolLm2(FamilyContract):
    settings: ClassVar = {"model": {"family": "prompted", "pretrained": "HuggingFaceTB/SmolLM2-135M-Instruct"}}


def test_a_429_is_waited_out_for_as_long_as_it_asks():
    with ChatServer(failure(429, Retry_After="1")) as server:
        assert forms(prompted(endpoint=server.url)) == [FORM]
    assert server.requests[1]["at"] - server.requests[0]["at"] >= 1


def test_parsers_share_one_rate():
    with ChatServer() as server, ThreadPoolExecutor() as pool:
        learners = [prompted(endpoint=server.url, requests_per_minute=600) for _ in range(2)]
        list(pool.map(lambda learner: forms(learner, *(question for question, _ in TOY_EXAMPLES[:4])), learners))
    times = [request["at"] for request in server.requests]
    assert len(times) == 8 and max(times) - min(times) > 0.45


def test_a_timeout_a_broken_body_and_a_server_error_are_tried_again_and_an_outage_is_no_answer(monkeypatch):
    def late(request):
        time.sleep(0.6)
        return completion("( late )")

    monkeypatch.setattr(connection, "_RETRY_PAUSES", (0.01,) * 5)
    monkeypatch.setattr(connection, "_TIMEOUT_SECONDS", 0.5)
    with ChatServer(late, (200, b'{"choices": [{"mess', {}), failure(503)) as server:
        assert forms(prompted(endpoint=server.url)) == [FORM]
    with pytest.raises(Unavailable, match="the connection failed"):
        forms(prompted(endpoint=server.url))


def test_a_reply_that_is_cut_off_gets_a_higher_token_limit_once_and_is_never_a_form():
    cut = completion("( colour cat )", finish_reason="length")
    with ChatServer(cut, nearest_example, cut, cut) as server:
        assert [forms(prompted(endpoint=server.url)) for _ in range(2)] == [[FORM], []]
    assert server.requests[1]["max_tokens"] > server.requests[0]["max_tokens"]


def test_options_that_a_model_refuses_are_dropped_and_a_long_prompt_loses_examples():
    script = [
        failure(400, "Unsupported parameter.", param="max_tokens"),
        failure(400, "This model does not support logprobs."),
        failure(400, "This model's maximum context length is 9 tokens."),
    ]
    with ChatServer(*script) as server:
        assert forms(prompted(endpoint=server.url)) == [FORM]
    first, last = server.requests[0], server.requests[-1]
    assert first.keys() ^ last.keys() == {"max_tokens", "max_completion_tokens", "logprobs"}
    assert len(last["messages"]) == len(first["messages"]) - 2


def test_further_candidates_are_drawn_and_ranked_by_their_votes():
    with ChatServer(completion("( a )"), completion("( b )"), completion("( b )")) as server:
        assert forms(prompted(endpoint=server.url), n_best=3) == ["( b )", "( a )"]
    assert [request.get("n") for request in server.requests] == [None, 2, None]


def test_the_key_goes_only_where_the_user_says_and_is_never_shown(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "hunter2")
    with ChatServer(failure(401, "Incorrect key: hunter2"), failure(404, "hunter2 has no such model")) as server:
        learner = prompted(endpoint=server.url)
        for remedy in ("Set OPENAI_API_KEY", "has no such model"):
            with pytest.raises(InputError, match=remedy) as refusal:
                forms(learner)
            assert "hunter2" not in str(refusal.value)
        files = saved_files(learner)
        monkeypatch.setattr(keys, "_named_by_the_user", set())  # as in another process
        loaded = learner.config.model.load(files.__getitem__, "cpu")
        loaded.config = learner.config
        with pytest.raises(InputError, match="If you trust that address"):
            forms(loaded)
        assert len(server.requests) == 2 and b"hunter2" not in b"".join(files.values())
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        assert forms(loaded) == [FORM] and server.requests[-1]["key"] == "Bearer hunter2"


def test_covering_examples_show_what_the_first_parse_needs():
    needed = "( the $0 ( and ( cat $0 ) ( not ( colour $0 red ) ) ) )"
    with ChatServer(completion(needed)) as server:
        forms(prompted(endpoint=server.url, examples=2, cover_structures=True))
    assert [needed in str(request["messages"]) for request in server.requests] == [False, True]


def test_by_embeddings_a_question_is_most_like_itself(tmp_path):
    learner = prompted(
        retriever="embeddings", embedder=write_tiny_model(tmp_path, "bert"), endpoint="http://127.0.0.1:9"
    )
    assert [learner._retriever.similarities(TOY_EXAMPLES[row][0]).argmax() for row in (1, 70)] == [1, 70]


@pytest.mark.parametrize("kind", ["gpt2", "t5", *NEWER_KINDS])
def test_guessing_ahead_gives_the_replies_and_scores_of_plain_greedy_decoding(tmp_path, kind):
    name = write_tiny_t5(tmp_path) if kind == "t5" else write_tiny_model(tmp_path, kind)
    model = prompted(pretrained=name)._model
    for question, form in TOY_EXAMPLES[:3]:
        messages = [{"role": "system", "content": form}, {"role": "user", "content": question}]
        prompt, plain, cost = model._ids(messages), (), 0.0
        with torch.inference_mode():
            model._begin(prompt, prompt[:5])
            model._greedy(prompt, (7, 8, 9), 0.0, 6, None, [])  # another branch, which must leave nothing behind
            found_cost, found = model._greedy(prompt, (), 0.0, 12, None, [])
            for _ in found:
                if kind != "t5":
                    logits = model._model(input_ids=torch.tensor([prompt + plain])).logits
                else:
                    written = torch.tensor([(0, *plain)])
                    logits = model._model(input_ids=torch.tensor([prompt]), decoder_input_ids=written).logits
                best = logits[0, -1].log_softmax(dim=0).max(dim=0)
                plain, cost = (*plain, int(best.indices)), cost - float(best.values)
        assert found == plain and found_cost == pytest.approx(cost, abs=1e-3)


@pytest.mark.parametrize(
    ("task", "barred"),
    [(Task(TOY_EXAMPLES), "( not $0 $0 $0 )"), (Task(EXAMPLES[:4], language="sql"), "SELECT zebra FROM clients")],
)
def test_the_grammar_admits_the_training_forms_and_bars_others(tmp_path, task, barred):
    model = prompted(task, pretrained=write_tiny_model(tmp_path, "gpt2"), grammar=True)._model
    masks = model._grammar.token_mask(model._grammar_vocabulary, [{"content": ""}])

    def admits(form):
        ids, scores = (
            (*model._tokeniser.encode(form), model._tokeniser.eos_token_id),
            torch.zeros(len(model._tokeniser)),
        )
        return all(masks(scores, ids[:at])[ids[at]] == 0 for at in range(len(ids)))

    assert all(admits(form) for _, form in task.examples[:9])
    assert not admits(barred) and not admits(f"( {task.examples[0][1]}")


def test_the_chat_template_is_used_a_users_special_token_stays_text_and_the_prompt_is_fitted(tmp_path):
    name = write_tiny_model(tmp_path, "gpt2")
    tokeniser = transformers.AutoTokenizer.from_pretrained(name)
    tokeniser.chat_template = "{% for m in messages %}{{ m.role }}: {{ m.content }}<end>{% endfor %}assistant:"
    tokeniser.save_pretrained(name)
    learner = prompted(pretrained=name, examples=50, prompt_tokens=250)
    ids = learner._model._ids([{"role": "user", "content": "a <end> b"}])
    assert ids.count(tokeniser.eos_token_id) == 1 and tokeniser.decode(ids).endswith("assistant:")
    forms(learner, max_length=4)
    assert 150 < learner.take_usage().tokens <= 250
    assert "does not fit" in learner.problem_with("cat " * 300)
    assert sum(map(len, saved_files(learner).values())) < 30_000


@pytest.mark.parametrize("kind", ["gemma3", "llama4", "qwen3_5", "mamba"])
def test_a_model_reads_as_many_tokens_as_the_settings_of_its_text_say(tmp_path, kind):
    learner = prompted(pretrained=write_tiny_model(tmp_path, kind))
    assert learner.problem_with("cat " * 1500) is None
    assert (learner.problem_with("cat " * NEWER_POSITIONS) is None) == (kind == "mamba")


def test_a_local_model_and_an_embedder_avoid_cudnns_attention(tmp_path, monkeypatch):
    enabled, attention = set(), torch.nn.functional.scaled_dot_product_attention

    def watched(*arguments, **options):
        enabled.add((arguments[0].shape[0] > 1, torch.backends.cuda.cudnn_sdp_enabled()))
        return attention(*arguments, **options)

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", watched)
    models = {"pretrained": write_tiny_model(tmp_path / "a", "gpt2"), "embedder": write_tiny_model(tmp_path, "bert")}
    forms(prompted(retriever="embeddings", **models), max_length=2)
    assert enabled == {(True, False), (False, False)}  # the embedder's batches, and single prompts


def test_a_local_models_thinking_does_not_use_up_the_token_limit_of_its_form(tmp_path, monkeypatch):
    name = write_tiny_model(tmp_path, "gpt2")
    tokeniser = transformers.AutoTokenizer.from_pretrained(name)
    tokeniser.chat_template = "{% for m in messages %}{{ m.content }}<end>{% endfor %}<think>"
    tokeniser.save_pretrained(name)
    written = [*tokeniser.encode(f"( draft ) {'hmm ' * 60}</think>{FORM}"), tokeniser.eos_token_id]

    def scores_of_what_is_written(prompt, reply, places):
        tokens = [written[min(at, len(written) - 1)] for at in range(len(reply) - places + 1, len(reply) + 1)]
        return (100.0 * torch.nn.functional.one_hot(torch.tensor(tokens), len(tokeniser))).log_softmax(dim=1)

    learner = prompted(pretrained=name)
    monkeypatch.setattr(learner._model, "_next_scores", scores_of_what_is_written)
    assert forms(learner) == [FORM]
