import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pydantic import ValidationError

from sigmavortex.errors import InputError
from sigmavortex.models import sources
from sigmavortex.models.host import ModelHost
from sigmavortex.models.served import server
from sigmavortex.model_io import Failure
from sigmavortex.settings.models import EncoderSpec, ReaderSpec

KEY = "sk-not-a-real-key"
VLLM_OVERFLOW = 400, {"message": "This model's maximum context length is 64 tokens."}, {}
LLAMA_OVERFLOW = 400, {"error": {"message": "too many tokens", "type": "exceed_context_size_error"}}, {}


def resolved(stub, kind=ReaderSpec, **settings):
    return sources.resolve(kind(**{"name": "tiny", "base_url": stub.url, "retries": 0} | settings), on_gpu=False)


def host(stub, kind=ReaderSpec, **settings):
    spec = resolved(stub, kind, **settings)
    sources.prepare(spec)
    stub.requests.clear()
    return ModelHost(spec)


def read(model, *prompts):
    return model.run("read", [(prompt, 5) for prompt in prompts])[0]


def on_prompt(prompt, fault):
    return lambda path, body: fault if body["messages"][0]["content"] == prompt else None


def reply(content, finish_reason="stop"):
    return 200, {"choices": [{"message": {"content": content}, "finish_reason": finish_reason}]}, {}


def test_reads_greedily_with_log_probability_and_token_counts(stub):
    assert read(host(stub), "a", "b") == [("re: a", -0.75, 7, 2), ("re: b", -0.75, 7, 2)]
    body = stub.requests[0][1]
    assert (body["temperature"], body["top_p"], body["repetition_penalty"], body["max_tokens"]) == (0, 1, 1, 5)


@pytest.mark.parametrize(("field", "logprob"), [("logprobs", None), ("repetition_penalty", -0.75)])
def test_a_field_that_the_server_refuses_is_left_out(stub, field, logprob):
    stub.fault = lambda path, body: (400, {"error": {"message": "unknown field"}}, {}) if field in body else None
    assert resolved(stub).omit == (field,)
    assert read(host(stub), "a") == [("re: a", logprob, 7, 2)]


def test_what_the_server_does_not_report_is_none(stub):
    model = host(stub)
    stub.fault = lambda path, body: reply("yes")
    assert read(model, "a") == [("yes", None, None, None)]


def test_concurrency_is_used_and_bounded_across_callers(stub):
    model = host(stub, concurrency=3)
    together, slots = threading.Barrier(3, timeout=20), threading.Semaphore(3)

    def fault(path, body):
        if not slots.acquire(blocking=False):
            return 400, "a fourth request", {}
        together.wait()
        slots.release()
        return None

    stub.fault = fault
    with ThreadPoolExecutor(6) as callers:
        replies = list(callers.map(lambda prompt: read(model, prompt)[0][0], "abcdefghijkl"))
    assert replies == [f"re: {prompt}" for prompt in "abcdefghijkl"]


@pytest.mark.parametrize("status", [429, 503])
def test_waits_as_long_as_retry_after_says(stub, monkeypatch, status):
    model, waits = host(stub, retries=1), []
    monkeypatch.setattr(time, "sleep", waits.append)
    stub.fault = lambda path, body: (status, {}, {"Retry-After": 17}) if len(stub.requests) == 1 else None
    assert read(model, "a")[0][0] == "re: a"
    assert sum(waits) == pytest.approx(17, abs=1)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (VLLM_OVERFLOW, "reader.max_input_tokens"),
        (LLAMA_OVERFLOW, "reader.max_input_tokens"),
        ((500, {"error": {"message": "it broke"}}, {}), "HTTP 500: it broke"),
        (reply(" "), "empty"),
        (reply(None, "length"), "reader.max_new_tokens"),
        ((200, {"choices": []}, {}), "not of the OpenAI protocol"),
        ((200, '{"choi', {}), "not of the OpenAI protocol"),
        ((200, "<html>", {"Content-Type": "text/html"}), "not of the OpenAI protocol"),
    ],
)
def test_a_fault_fails_only_its_own_prompt(stub, fault, reason):
    model = host(stub, concurrency=1)
    stub.fault = on_prompt("bad", fault)
    failure, good = read(model, "bad", "good")
    assert reason in failure.reason
    assert good[0] == "re: good"


def test_a_reply_that_never_comes_times_out(stub):
    model, released = ModelHost(resolved(stub).model_copy(update={"timeout": 0.2})), threading.Event()
    stub.fault = lambda path, body: released.wait(20) and None
    assert "did not answer in time" in read(model, "a")[0].reason
    released.set()


def test_a_server_that_is_down_is_left_alone_until_it_is_back(stub, monkeypatch):
    model = host(stub, concurrency=2)
    stub.fault = lambda path, body: (503, {"error": {"message": "Loading model"}}, {})
    assert all("Loading model" in failure.reason for failure in read(model, *map(str, range(200))))
    assert len(stub.requests) <= 4
    stub.fault = lambda path, body: None
    monkeypatch.setattr(server, "PAUSE", 0)
    assert read(model, "a")[0][0] == "re: a"


def test_prompts_fit_the_servers_context_and_keep_their_question(stub):
    stub.listed["max_model_len"] = 120
    model = host(stub)
    fits, _ = model.run("fit", [("Read.", ["a" * 200, "b" * 200, "c" * 50], "Why?"), ("Read.", ["a"], "Why?" * 100)])
    assert fits[0] == ([0, 2], None)
    assert isinstance(fits[1], Failure)


def test_a_wrong_url_or_model_fails_on_resolving(stub):
    with pytest.raises(InputError, match="Did you mean 'tiny'"):
        resolved(stub, name="tinny")
    with pytest.raises(InputError, match=r"HTTP 404.*ends in /v1"):
        resolved(stub, base_url=stub.url.removesuffix("/v1"))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="cannot be reached"):
            resolved(stub, base_url=f"http://127.0.0.1:{unused.getsockname()[1]}/v1")


def test_a_server_need_not_list_its_models(stub):
    stub.fault = lambda path, body: (404, {}, {}) if path == "/v1/models" else None
    assert read(host(stub), "a")[0][0] == "re: a"


def test_only_what_can_change_a_result_changes_the_cache_key(stub, monkeypatch):
    monkeypatch.setenv("STUB_KEY", KEY)
    key = resolved(stub).key
    assert resolved(stub, concurrency=1, timeout=9, retries=2, api_key_env="STUB_KEY").key == key
    assert resolved(stub, omit=["logprobs"]).key != key
    stub.listed["meta"] = {"n_params": 135}
    assert resolved(stub).key != key


@pytest.mark.parametrize("status", [400, 401, 500])
def test_the_key_goes_to_the_server_and_nowhere_else(stub, monkeypatch, caplog, status):
    monkeypatch.setenv("STUB_KEY", f"{KEY}\n")
    caplog.set_level(logging.DEBUG)
    spec = resolved(stub, api_key_env="STUB_KEY")
    assert {headers["authorization"] for _, _, headers in stub.requests} == {f"Bearer {KEY}"}
    stub.fault = lambda path, body: (status, {"error": {"message": f"bad key {KEY}"}}, {})
    with pytest.raises(InputError, match=str(status)) as refusal:
        resolved(stub, api_key_env="STUB_KEY")
    assert refusal.value.__context__ is None
    assert KEY not in f"{spec.model_dump_json()} {read(ModelHost(spec), 'a')} {refusal.value} {caplog.text}"


def test_openai_variables_do_not_reach_a_server_they_were_not_named_for(stub, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"authorization: Bearer {KEY}\nX-Gateway-Key: {KEY}")
    read(ModelHost(resolved(stub)), "a")
    assert stub.requests
    assert KEY not in str(stub.requests)


@pytest.mark.parametrize(
    "settings",
    [
        {"api_key": KEY},
        {"api_key_env": KEY},
        {"base_url": f"http://me:{KEY}@127.0.0.1/v1"},
        {"base_url": f"http://127.0.0.1/v1?key={KEY}"},
    ],
)
def test_a_key_in_the_job_is_refused_without_being_quoted(settings):
    with pytest.raises(InputError, match="api_key_env") as refusal:
        ReaderSpec(**{"base_url": "http://127.0.0.1/v1"} | settings)
    assert KEY not in str(refusal.value)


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


def test_served_encoder_keeps_the_order_and_adds_prefixes(stub):
    stub.listed["id"] = "intfloat/e5-small-v2"
    model, sizes = host(stub, EncoderSpec, name=stub.listed["id"]), [size * 37 % 1500 + 1 for size in range(80)]
    texts = ["x" * size for size in sizes]
    assert lengths(model.run("encode_queries", texts)[0]) == [len("query: ") + size for size in sizes]
    assert 1 < len(stub.requests) < 10
    assert lengths(model.run("encode_passages", ["x"])[0]) == [len("passage: x")]


def test_served_encoder_cuts_long_texts_and_fails_only_refused_ones(stub):
    def fault(path, body):
        if "bad" in body["input"]:
            return 400, {"error": {"message": "refused"}}, {}
        return (500, "input is too large to process", {}) if max(map(len, body["input"])) > 160 else None

    model = host(stub, EncoderSpec, retries=5)
    stub.fault = fault
    *vectors, failure = model.run("encode_passages", ["abc", "x" * 200, "bad"])[0]
    assert lengths(vectors) == [3, 150]
    assert "refused" in failure.reason
    assert sum(body["input"] == ["x" * 200] for _, body, _ in stub.requests) == 1
