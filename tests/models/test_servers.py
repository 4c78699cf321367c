"""Served models, through their queues, against a stub."""

import logging
import socket
import threading
import time
from contextlib import closing
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from pydantic import ValidationError

from sigmavortex.chat.messages import Completion, ReadRequest, from_user
from sigmavortex.errors import InputError
from sigmavortex.executors.in_process import InProcess
from sigmavortex.model_io import Failure
from sigmavortex.models.resolving import resolve
from sigmavortex.models.served import server
from sigmavortex.settings.models import EncoderSpec, ReaderSpec
from sigmavortex.storage import Location
from stub_server import Stub, completion

KEY = "sk-not-a-real-key"
VLLM_OVERFLOW = 400, {"message": "This model's maximum context length is 64 tokens."}, {}
LLAMA_OVERFLOW = 400, {"error": {"message": "too many tokens", "type": "exceed_context_size_error"}}, {}


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(server, "FIRST_WAIT", 0.005)
    monkeypatch.setattr(server, "LONGEST_WAIT", 0.02)


def resolved(stub, kind=ReaderSpec, **settings):
    with TemporaryDirectory() as records:
        spec = resolve(
            kind(**{"name": "tiny", "base_url": stub.url, "retries": 0} | settings), False, Location(records)
        )
    stub.probes, stub.requests = stub.requests, []
    return spec


@pytest.fixture
def ask(tmp_path):
    with closing(InProcess(Location.of(tmp_path))) as executor:
        yield lambda *call: [served.output for served in executor.submit(lambda services: services.ask(*call)).result()]


@pytest.fixture
def read(ask):
    def read(model, *prompts):
        outputs = ask(model, "read", [ReadRequest([from_user(prompt)], 5) for prompt in prompts])
        return [output if isinstance(output, Failure) else Completion(*output) for output in outputs]

    return read


def texts(replies):
    return [reply.text.strip() for reply in replies]


def on_prompt(prompt, fault):
    return lambda path, body: fault if body["messages"][0]["content"] == prompt else None


def refusing(*fields):
    return lambda path, body: (400, {"error": {"message": "unknown field"}}, {}) if body.keys() & fields else None


def test_reads_greedily_with_log_probabilities_and_token_counts(stub, read):
    assert read(resolved(stub), "a") == [Completion(" re: a\n", False, 7, 2, ["re", ":"], [-0.5, -0.25], "", [])]
    body = stub.requests[0][1]
    assert (body["temperature"], body["max_tokens"], body.keys() & {"top_p", "repetition_penalty"}) == (0, 5, set())
    assert len(stub.probes) == 2  # the list of models, and one test


@pytest.mark.parametrize("field", ["logprobs", "repetition_penalty", "top_p"])
def test_a_field_that_the_server_refuses_is_left_out(stub, read, field):
    stub.listed["owned_by"], stub.fault = "vllm", refusing(field)
    model = resolved(stub)
    assert (model.omit, texts(read(model, "a"))) == ((field,), ["re: a"])


def test_a_reasoning_model_that_refuses_most_fields_gets_the_others_and_room_to_reason(stub, read):
    stub.fault = refusing("max_tokens", "temperature", "top_p", "logprobs", "repetition_penalty")
    model = resolved(stub)
    assert (texts(read(model, "a")), model.reasoning_tokens) == (["re: a"], 4096)
    assert stub.requests[0][1].keys() == {"model", "messages", "max_completion_tokens"}


def test_a_temperature_that_the_user_set_is_never_left_out(stub):
    stub.fault = refusing("temperature")
    with pytest.raises(InputError, match="unknown field"):
        resolved(stub, temperature=0.7)


def test_what_the_server_does_not_report_is_none(stub, read):
    model = resolved(stub)
    stub.fault = lambda path, body: completion("yes")
    assert read(model, "a") == [Completion("yes", False, None, None, [], [], "", [])]


def test_concurrency_is_used_and_bounded(stub, read):
    model = resolved(stub, concurrency=40)
    together, slots = threading.Barrier(40, timeout=20), threading.Semaphore(40)

    def fault(path, body):
        if not slots.acquire(blocking=False):
            return 400, "one request too many", {}
        together.wait()
        slots.release()
        return None

    stub.fault = fault
    assert texts(read(model, *map(str, range(120)))) == [f"re: {number}" for number in range(120)]


def test_one_slow_reply_holds_up_no_other(stub, read):
    model, others_done = resolved(stub, concurrency=2), threading.Event()

    def fault(path, body):
        if len(stub.requests) == 30:
            others_done.set()
        return None if body["messages"][0]["content"] != "0" or others_done.wait(20) else (400, "stalled", {})

    stub.fault = fault
    assert texts(read(model, *map(str, range(30))))[0] == "re: 0"


def test_a_rate_limit_uses_up_no_retries_and_its_retry_after_is_honoured(stub, read):
    model, times = resolved(stub), []

    def fault(path, body):
        times.append((time.monotonic(), body["messages"][0]["content"]))
        return len(times) <= 8 and (429, {}, {"Retry-After": 0.05})

    stub.fault = fault
    assert texts(read(model, "a")) == ["re: a"]
    assert np.diff([at for at, prompt in times if prompt == "a"]).min() >= 0.05


def test_a_rate_limit_that_lets_the_test_request_through_is_waited_out_too(stub, read):
    model, times = resolved(stub), []

    def fault(path, body):
        if body["messages"][0]["content"] != "a":
            return None
        times.append(time.monotonic())
        return times[-1] - times[0] < 0.4 and (429, {}, {"Retry-After": 0.1})

    stub.fault = fault
    [reply] = read(model, "a")
    assert np.diff(times).min() >= 0.1
    assert texts([reply]) == ["re: a"]


def test_a_request_that_alone_always_meets_the_rate_limit_fails_alone(stub, read):
    model = resolved(stub)
    stub.fault = lambda path, body: body["messages"][0]["content"] == "a" and (429, {}, {})
    refused, *others = read(model, "a", "b", "c")
    assert isinstance(refused, Failure)
    assert texts(others) == ["re: b", "re: c"]


def test_an_outage_pauses_the_requests_and_fails_none(stub, read):
    model = resolved(stub, concurrency=4)
    stub.fault = lambda path, body: (
        (503, {"error": {"message": "Loading model"}}, {}) if len(stub.requests) < 20 else None
    )
    assert texts(read(model, *map(str, range(100)))) == [f"re: {number}" for number in range(100)]
    # While it was down, only the test request was sent again.
    assert sum(prompt.isdigit() for prompt in stub.prompts()) <= 100 + 4


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ((503, "down", {}), r"no reply within reader\.max_wait"),
        ((429, "slow down", {}), r"no reply within reader\.max_wait"),
        (
            (429, {"error": {"message": "You exceeded your quota", "code": "insufficient_quota"}}, {}),
            "stopped: .* quota",
        ),
    ],
)
def test_a_long_outage_or_a_spent_quota_stops_the_run(stub, read, fault, message):
    model = resolved(stub, max_wait=0.1)
    stub.fault = lambda path, body: fault
    with pytest.raises(InputError, match=f"{message}.*same command to resume"):
        read(model, *"abc")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (VLLM_OVERFLOW, "reader.max_input_tokens"),
        (LLAMA_OVERFLOW, "reader.max_input_tokens"),
        ((500, {"error": {"message": "it broke"}}, {}), "HTTP 500: it broke"),
        ((413, "Payload Too Large", {}), "reader.max_input_tokens"),
        ((400, {"error": {"message": "over the maximum input length"}}, {}), "reader.max_input_tokens"),
        (completion(" "), "empty"),
        ((200, {"choices": []}, {}), "not of the OpenAI protocol"),
        ((200, '{"choi', {}), "not of the OpenAI protocol"),
        ((200, "<html>", {"Content-Type": "text/html"}), "not of the OpenAI protocol"),
    ],
)
def test_a_fault_fails_only_its_own_prompt(stub, read, fault, reason):
    model = resolved(stub, concurrency=1)
    stub.fault = on_prompt("bad", fault)
    failure, good = read(model, "bad", "good")
    assert reason in failure.reason
    assert texts([good]) == ["re: good"]


def test_a_reply_that_never_comes_times_out(stub, read):
    model, released = resolved(stub).model_copy(update={"timeout": 0.5}), threading.Event()
    stub.fault = lambda path, body: body["messages"][0]["content"] == "a" and released.wait(20) and None
    assert "did not answer in time" in read(model, "a")[0].reason
    released.set()


@pytest.mark.parametrize(("count", "is_cut"), [(lambda words: min(words, 512), True), (lambda words: 512, False)])
def test_a_server_that_cuts_prompts_in_silence_is_found_out(stub, read, count, is_cut):
    model = resolved(stub, concurrency=1)
    stub.fault = lambda path, body: completion(
        "x", usage={"prompt_tokens": count(len(body["messages"][0]["content"].split()))}
    )
    whole, long = read(model, "abc " * 510, "abc " * 530)
    assert (isinstance(whole, Failure), isinstance(long, Failure)) == (False, is_cut)
    assert not is_cut or "read only 512 tokens" in long.reason


def test_the_budget_is_the_servers_own_where_it_says(stub):
    assert resolved(stub).max_input_tokens is None
    stub.listed["max_model_len"] = 8020
    assert (resolved(stub).max_input_tokens, resolved(stub, max_input_tokens=500).max_input_tokens) == (6000, 500)


def test_a_wrong_url_or_model_fails_on_resolving(stub):
    stub.fault = lambda path, body: (404, "no such model", {}) if body.get("model") == "tinny" else None
    with pytest.raises(InputError, match="Did you mean 'tiny'"):
        resolved(stub, name="tinny")
    with pytest.raises(InputError, match=r"HTTP 404.*ends in /v1"):
        resolved(stub, base_url=stub.url.removesuffix("/v1"))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot be reached"):
            resolved(stub, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")


@pytest.mark.parametrize(
    "listing", [(404, {}, {}), (200, [{"id": "tiny"}], {}), (200, {"data": [{"id": "a"}, {"id": "b"}]}, {})]
)
def test_the_test_request_decides_and_not_the_list_of_models(stub, read, listing):
    stub.fault = lambda path, body: listing if path == "/v1/models" else None
    assert texts(read(resolved(stub), "a")) == ["re: a"]


def test_with_a_revision_the_address_is_no_part_of_the_key(stub):
    with Stub.running() as other:
        assert resolved(stub).key != resolved(other).key
        assert (
            resolved(stub, revision="v1").key == resolved(other, revision="v1").key != resolved(stub, revision="v2").key
        )


def test_only_what_can_change_a_result_changes_the_cache_key(stub, monkeypatch):
    monkeypatch.setenv("STUB_KEY", KEY)
    key = resolved(stub).key
    assert resolved(stub, concurrency=1, timeout=9, retries=2, api_key_env="STUB_KEY").key == key
    assert resolved(stub, omit=["logprobs"]).key != key
    stub.listed["meta"] = {"n_params": 135}
    assert resolved(stub).key != key


@pytest.mark.parametrize("status", [400, 401, 500])
def test_the_key_goes_to_the_server_and_nowhere_else(stub, read, monkeypatch, caplog, status):
    monkeypatch.setenv("STUB_KEY", f"{KEY}\n")
    caplog.set_level(logging.DEBUG)
    spec = resolved(stub, api_key_env="STUB_KEY")
    assert {headers["authorization"] for _, _, headers in stub.probes} == {f"Bearer {KEY}"}
    stub.fault = lambda path, body: (status, {"error": {"message": f"bad key {KEY}"}}, {})
    with pytest.raises(InputError, match=str(status)) as refusal:
        resolved(stub, api_key_env="STUB_KEY")
    assert refusal.value.__context__ is None
    stub.fault = on_prompt("a", (status, {"error": {"message": f"bad key {KEY}"}}, {}))
    assert KEY not in f"{spec.model_dump_json()} {read(spec, 'a')} {refusal.value} {caplog.text}"


def test_openai_variables_do_not_reach_a_server_they_were_not_named_for(stub, read, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"authorization: Bearer {KEY}\nX-Gateway-Key: {KEY}")
    read(resolved(stub), "a")
    assert stub.requests
    assert KEY not in str(stub.requests)


@pytest.mark.parametrize(
    "settings",
    [
        {"api_key": KEY},
        {"api_key_env": KEY},
        {"extra_body": {"api_key": KEY}},
        {"extra_body": {"api_key": 20240301}},
        {"base_url": f"http://me:{KEY}@127.0.0.1/v1"},
        {"base_url": f"http://127.0.0.1/v1?key={KEY}"},
    ],
)
def test_a_key_in_the_job_is_refused_without_being_quoted(settings):
    with pytest.raises(InputError, match="api_key_env") as refusal:
        ReaderSpec(**{"base_url": "http://127.0.0.1/v1"} | settings)
    assert KEY not in str(refusal.value)


def test_a_key_in_the_requests_body_may_come_from_the_environment(stub, monkeypatch):
    monkeypatch.setenv("STUB_KEY", KEY)
    resolved(stub, extra_body={"api_key": {"env": "STUB_KEY"}})
    assert stub.probes[-1][1]["api_key"] == KEY


def test_settings_that_cannot_work_are_refused(stub, monkeypatch):
    for settings in ({"base_url": "localhost:8000"}, {"base_url": stub.url, "precision": "int8"}, {"api_key_env": "K"}):
        with pytest.raises(ValidationError):
            ReaderSpec(**settings)
    monkeypatch.delenv("STUB_KEY", raising=False)
    with pytest.raises(InputError, match="unset"):
        resolved(stub, api_key_env="STUB_KEY")


def lengths(vectors):
    """The stub encodes a text as (its length, 1)."""
    rows = np.frombuffer(b"".join(vectors), np.float32).reshape(-1, 2)
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1, rtol=1e-6)
    return (rows[:, 0] / rows[:, 1]).round().tolist()


def test_served_encoder_keeps_the_order_and_adds_prefixes(stub, ask):
    stub.listed["id"] = "intfloat/e5-small-v2"
    model, sizes = resolved(stub, EncoderSpec, name=stub.listed["id"]), [size * 37 % 1500 + 1 for size in range(80)]
    questions = ["x" * size for size in sizes]
    assert lengths(ask(model, "encode_queries", questions)) == [len("query: ") + size for size in sizes]
    assert 1 < len(stub.requests) < 10
    assert lengths(ask(model, "encode_passages", ["x"])) == [len("passage: x")]


def test_served_encoder_cuts_long_texts_and_fails_only_refused_ones(stub, ask):
    def fault(path, body):
        if "bad" in body["input"]:
            return 400, {"error": {"message": "refused"}}, {}
        return (500, "input is too large to process", {}) if max(map(len, body["input"])) > 160 else None

    model = resolved(stub, EncoderSpec, retries=5)
    stub.fault = fault
    *vectors, failure = ask(model, "encode_passages", ["abc", "x" * 200, "bad"])
    assert lengths(vectors) == [3, 150]
    assert "refused" in failure.reason
    assert sum(body["input"] == ["x" * 200] for _, body, _ in stub.requests) == 1


@pytest.mark.parametrize("vector", [[1.0, 2.0, 3.0], [0.0, 0.0], [float("nan"), 1.0]])
def test_a_vector_that_cannot_be_right_is_never_cached(stub, ask, vector):
    model = resolved(stub, EncoderSpec)
    stub.fault = lambda path, body: (200, {"data": [{"embedding": vector}]}, {})
    assert isinstance(ask(model, "encode_passages", ["abc"])[0], Failure)
    stub.fault = lambda path, body: None
    assert lengths(ask(model, "encode_passages", ["abc"])) == [3]
