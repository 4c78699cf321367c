"""The engine: what is in flight, what is loaded, and what a crash or a second run costs."""

import json
import threading
import time

import pytest
from drivers import assert_same_tables, drivers, wait_until
from rich.console import Console

from sigmavortex.concurrency.metering import Meter
from sigmavortex.errors import InputError
from sigmavortex.executors import opening, progress
from sigmavortex.executors.gpu_places import SearchShare
from sigmavortex.indexing import building
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.models.served import server
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.running.runner import run_plan
from sigmavortex.settings.models import EncoderSpec
from sigmavortex.storage import Location


def served_job(stub, folder, questions, concurrency, **job):
    """BM25 needs no local model."""
    path = folder / "questions.jsonl"
    path.write_text(
        "\n".join(json.dumps({"question": f"Which river is number {number}?"}) for number in range(questions))
    )
    return {
        "datasets": [
            {"name": "many", "path": str(path), "corpus": str(make_plan(load_job("demo")).job.datasets[0].path)}
        ],
        "systems": ["bm25"],
        "reader": {"name": "tiny", "base_url": stub.url, "concurrency": concurrency},
        "report": False,
    } | job


def answer_only_when_full(stub, concurrency):
    """The first requests get no reply until as many as may be in flight are."""
    together, arrived = threading.Barrier(concurrency, timeout=60), []

    def fault(path, body):
        if "river" in str(body):
            arrived.append(None)
            if len(arrived) <= concurrency:
                together.wait()

    stub.fault = fault
    return together


@pytest.mark.parametrize("in_process", [True, False], ids=["in process", "on Ray"])
def test_blocks_and_configurations_fill_a_server_together(stub, tmp_path, in_process):
    job = served_job(stub, tmp_path, 48, 96, block_size=8, sweep={"prompt.system": ["A", "B"]})
    together = answer_only_when_full(stub, 96)
    where = opening.Where(in_process=in_process)
    run = RunFolder(
        run_plan(
            make_plan(load_job(job)), tmp_path / "out", Location.of(tmp_path / "cache"), Console(quiet=True), where
        )
    )
    assert (together.broken, run.record.failed, len(stub.prompts())) == (False, 0, 96 + 1)


def test_a_methods_questions_fill_a_server_and_their_latency_leaves_out_the_queue(scripted, stub, tmp_path):
    job = served_job(stub, tmp_path, 64, 64, systems=[{"name": "mine", "base": "bm25", "set": {"ircot": True}}])
    together = answer_only_when_full(stub, 64)
    assert (scripted.run(**job).record.failed, together.broken) == (0, False)
    stub.fault = lambda path, body: time.sleep(0.01)
    started = time.monotonic()
    rows = scripted.run(cache="other", **served_job(stub, tmp_path, 64, 1)).read("queries")
    assert 0.64 < rows["latency_ms"].sum() / 1000 < time.monotonic() - started


def test_the_progress_says_when_a_server_is_down(scripted, stub, tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_POLLS", 0.05)
    monkeypatch.setattr(server, "LONGEST_WAIT", 0.1)
    with (tmp_path / "log").open("w") as log:
        stub.fault = lambda path, body: (
            len(stub.requests) > 4 and "paused" not in (tmp_path / "log").read_text() and (503, "down", {})
        )
        plan, where = (
            make_plan(load_job(served_job(stub, tmp_path, 8, 2, set={"reader.max_wait": 60}))),
            opening.Where(in_process=True),
        )
        run = RunFolder(run_plan(plan, tmp_path / "out", Location.of(tmp_path / "cache"), Console(file=log), where))
    assert "calls/s, paused: the server at" in (tmp_path / "log").read_text()
    assert run.record.failed == 0


def test_two_runs_at_once_pay_for_each_reply_once_and_a_killed_run_keeps_its_replies(stub, tmp_path):
    (tmp_path / "job.yaml").write_text(json.dumps(served_job(stub, tmp_path, 60, 4)))
    may_answer = threading.Semaphore(20)
    stub.fault = lambda path, body: "river" in str(body) and not may_answer.acquire(timeout=60)

    def asked():
        return [prompt for prompt in stub.prompts() if "river" in prompt]

    with drivers() as start:
        command = ["run", tmp_path / "job.yaml", "--in-process", "--cache", tmp_path / "cache", "--out"]
        killed = start(*command, tmp_path / "killed")
        killed.wait_for(
            lambda: sum(int(file.name.split("-")[0]) for file in tmp_path.glob("cache/*/reader-*/read/*.calls")) == 20
        )
        killed.close()
        may_answer.release(4)  # those that it left in flight
        wait_until(lambda: len(asked()) == 24)
        stub.requests.clear()
        both = [start(*command, tmp_path / name) for name in ("one", "other")]
        both[0].wait_for(lambda: all((tmp_path / name / "noise").exists() for name in ("one", "other")))
        may_answer.release(1000)
        for driver in both:
            driver.end()
    assert len(asked()) == len(set(asked())) == 40
    assert_same_tables(tmp_path / "one", tmp_path / "other")


def test_a_cold_run_loads_its_models_ahead_and_a_cached_one_loads_none(scripted, monkeypatch):
    def encode_once_all_are_loaded(texts, real=scripted.encode_passages):
        wait_until(lambda: len(scripted.loaded) == 5, seconds=30)
        return real(texts)

    monkeypatch.setattr(scripted, "encode_passages", encode_once_all_are_loaded)
    for _ in range(2):
        scripted.run(systems=["paper"])
        assert sorted(scripted.loaded) == ["encoder", "nli", "nli", "parser", "reader"]


def test_a_large_corpus_goes_around_the_cache_in_pieces_and_gives_the_same_tables(scripted, monkeypatch):
    job = {"systems": ["paper", "hybrid"], "reader": None, "index": {"shard_size": 25}}
    small = scripted.run(cache="small", **job)
    monkeypatch.setattr(building, "MOST_TEXTS_CACHED", 30)
    monkeypatch.setattr(building, "_UNCACHED_PIECE", 7)
    scripted.calls.clear()
    assert_same_tables(scripted.run(cache="large", **job), small)
    assert (len(scripted.inputs("passage_vectors")), scripted.inputs("encode_passages")) == (60, [])
    assert {file.name for file in scripted.folder.glob("large/indices/*/vectors-*/*.arrow")} == {
        f"0000{n}.arrow" for n in range(3)
    }


def test_a_passage_that_a_server_refuses_is_named_blocks_nothing_and_is_tried_again(scripted, stub):
    def fault(path, body):
        return (400, "refused", {}) if any(text.startswith("Paris\n") for text in body.get("input", ())) else None

    job = {"systems": ["naive"], "reader": None, "encoder": {"name": "tiny", "base_url": stub.url}}
    clean = scripted.run(cache="clean", **job)
    stub.fault = fault
    [note] = scripted.run(**job).record.notes
    assert "refused 1 passage(s)" in note and "Paris" in note
    stub.fault, stub.requests = lambda path, body: None, []
    assert_same_tables(scripted.run(**job), clean)
    assert sum(len(body.get("input", ())) for _, body, _ in stub.requests) == 2  # the test, and that passage


def test_an_encoder_that_refuses_many_passages_stops_the_run(scripted, stub):
    stub.fault = lambda path, body: (400, "refused", {}) if "\n" in "".join(body.get("input", ())) else None
    with pytest.raises(InputError, match="failed on the passage"):
        scripted.run(systems=["naive"], reader=None, encoder={"name": "tiny", "base_url": stub.url})


def test_time_is_shared_among_what_runs_at_once():
    now = [0]
    meter = Meter(lambda: now[0])
    with meter.measuring() as long:
        now[0] += 1
        with meter.measuring(threads=3) as short:
            now[0] += 8
    assert (long.seconds, short.seconds) == (3, 6)


def test_search_takes_a_gpu_by_default_where_there_is_room_and_it_is_worth_it():
    default, full = [EncoderSpec()], [EncoderSpec(gpus=1)]
    assert SearchShare.of(None, default, gpus=1).is_worth_it(400_000)
    assert SearchShare.of(0.25, default, gpus=1).is_worth_it(10)
    declined = [(None, default, 1, 5_000), (None, default, 0, 10**7), (None, full, 1, 10**7), (0, default, 1, 10**7)]
    assert not any(SearchShare.of(*case).is_worth_it(passages) for *case, passages in declined)


@pytest.mark.parametrize(
    ("variable", "joined"), [("127.0.0.1:6379", "127.0.0.1:6379"), ("http://127.0.0.1:8265", None)]
)
def test_the_cluster_of_a_ray_job_is_joined(monkeypatch, tmp_path, variable, joined):
    def session(address, cores):
        raise InputError(f"joined {address} with {cores}")

    monkeypatch.setenv("RAY_ADDRESS", variable)
    monkeypatch.setattr(opening, "ray_session", session)
    with (
        pytest.raises(InputError, match=f"joined {joined} with 3"),
        opening.open_executor(Location.of(tmp_path), opening.Where(workers=3)),
    ):
        pass
