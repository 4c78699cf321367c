"""What a run makes of the replies that real servers send."""

import threading
import time
from contextlib import closing

import pytest

from sigmavortex.chat.messages import ReadRequest, from_user
from sigmavortex.errors import InputError
from sigmavortex.executors.in_process import InProcess
from sigmavortex.models.served import server
from sigmavortex.settings.models import ReaderSpec
from sigmavortex.storage import Location
from stub_server import completion


@pytest.fixture
def run(scripted, stub, monkeypatch):
    monkeypatch.setattr(server, "FIRST_WAIT", 0.005)
    datasets = scripted.dataset("Who designed it?", {"Weir": "Mara Lindt designed it."}, "Mara Lindt")

    def run(reply, **reader):
        stub.fault = lambda path, body: reply if "designed" in str(body) else None
        reader = {"name": "tiny", "base_url": stub.url, "retries": 0, **reader}
        return scripted.run(datasets=datasets, systems=["bm25"], reader=reader).read("queries").iloc[0]

    return run


@pytest.mark.parametrize(
    "reply",
    [
        completion([{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Mara Lindt"}]),
        completion("Mara Lindt", usage={"prompt_tokens": "7", "completion_tokens": "2"}),
    ],
)
def test_a_whole_reply_in_another_form_is_read(run, reply):
    assert run(reply)["em"] == 1


@pytest.mark.parametrize(
    "reply",
    [
        *(completion("Mara", reason) for reason in ("content_filter", "abort", "error")),
        completion("Mara \ud800"),
        completion(""),
        (200, {"choices": [{"message": {"content": "Let me see.", "tool_calls": [{"function": {"name": "f"}}]}}]}, {}),
        (400, {"error": {"message": "\x1b[2Jbad"}}, {}),
    ],
)
def test_a_reply_that_is_not_whole_fails_its_row_and_is_not_cached(run, reply):
    row = run(reply, stop="\n")
    assert row["status"] == "failed" and "\x1b" not in row["error"]
    assert run(completion("Mara Lindt"), stop="\n")["em"] == 1


def test_a_refusal_is_an_abstention(run):
    row = run(completion("I don't know."))
    assert (row["status"], row["reply"]) == ("abstained", "I don't know.")


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((400, {"error": {"message": "Your credit balance is too low."}}, {}), "credit balance"),
        (completion("Mara Lindt", model="another"), "now replies as 'another'"),
    ],
)
def test_a_spent_credit_or_another_model_stops_the_run(run, reply, message):
    with pytest.raises(InputError, match=message):
        run(reply)


def test_a_cached_run_needs_no_server(run, stub):
    run(completion("Mara Lindt"))
    stub.shutdown()
    stub.server_close()
    assert run(None)["em"] == 1
    with pytest.raises(InputError, match="cannot be reached"):
        run(None, seed=1)


def test_nothing_is_sent_that_nobody_waits_for(stub, tmp_path):
    is_asked, may_answer = threading.Event(), threading.Event()
    stub.fault = lambda path, body: (is_asked.set(), may_answer.wait(20), None)[-1]
    model = ReaderSpec(name="tiny", base_url=stub.url, concurrency=2)
    requests = [ReadRequest([from_user(str(number))], 5) for number in range(50)]
    with closing(InProcess(Location.of(tmp_path))) as executor:
        task = executor.submit(lambda services: services.ask(model, "read", requests))
        assert is_asked.wait(20) and task.cancel()
        time.sleep(0.5)
        may_answer.set()
        executor.submit(lambda services: services.ask(model, "read", requests[-1:])).result()
    assert len(stub.requests) <= 3
