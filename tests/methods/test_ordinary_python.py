"""What any Python program may do works in a plug-in."""

import threading
import time

import pytest

from sigmavortex.errors import InputError
from sigmavortex.jobs.job_file import load_job
from sigmavortex.model_io import Failure

SOURCE = """
import asyncio, functools, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import pandas as pd
from sigmavortex import Answer

LOCK, LOCAL, TOGETHER, LOADS = threading.Lock(), threading.local(), threading.Barrier(8, timeout=30), []

def locked(query):
    LOCAL.id = query.id
    with LOCK:
        query.read(query.text)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(query.search, ["one", "two"]))
    return Answer(LOCAL.id, query.found)

async def asynchronous(query):
    await asyncio.gather(asyncio.to_thread(query.search, "one"), asyncio.to_thread(query.search, "two"))
    return Answer(query.id, query.found)

def waits(query):
    TOGETHER.wait()
    time.sleep(0.25)
    return Answer("done")

def exits(query):
    sys.exit(3)

def swallows(query, log):
    with open(log, "a") as file:
        file.write(query.id + "\\n")
    try:
        return Answer(query.read(query.id))
    except BaseException:
        return Answer("made up")

def loops(query):
    while True:
        query.read("again")

def samples(query):
    draw = lambda _=None: query.generate(query.text, temperature=0.7)
    draw(), draw(), query.map(draw, range(3)), query.generate(query.text, temperature=0.7, seed=5)
    return Answer(str(query.rng.integers(10**9)))

def leaks(query, key):
    def look_up():
        "Asks a service."
        return f"401 for https://service.test/?key={key}"
    reply = query.generate(query.text, tools=[look_up])
    return Answer(query.run_tools(reply)[0]["content"])

def counts_files(query, data):
    import os
    return Answer(str(len(os.listdir(data))))

def relabelled(query):
    return pd.DataFrame({"title": ["Elsewhere"], "text": ["Not of this corpus."]}).rename_axis("row")

def shuffled_index(query):
    return query.bm25(k=5).reset_index(drop=True).rename_axis("row")

KEPT = []
def stale(query):
    KEPT or KEPT.append(query.passages())
    return query.passages(KEPT[0].index[:1])
"""
EIGHT = [{"name": "demo", "limit": 8}]


@pytest.fixture
def run(scripted):
    (scripted.folder / "mine.py").write_text(SOURCE)

    def run(function, kind="method", parameters=(), **job):
        plugins = {"mine": {kind: f"mine:{function}", **dict(parameters)}}
        return scripted.run(**{"datasets": EIGHT, "systems": ["bm25"], "plugins": plugins} | job).read("queries")

    return run


@pytest.mark.parametrize("function", ["locked", "asynchronous"])
def test_locks_thread_locals_pools_and_coroutines(run, function):
    rows = run(function)
    assert (rows["answer"] == rows["query_id"]).all() and (rows["searches"] == 2).all()


def test_its_own_waiting_overlaps_and_is_timed(run):
    assert (run("waits", block_size=2)["latency_ms"] >= 250).all()


def test_an_exit_ends_the_run_with_its_line(run):
    with pytest.raises(InputError, match=r"mine\.py, line \d+: It raised SystemExit\(3\)"):
        run("exits")


def test_a_models_failure_cannot_be_swallowed_and_no_function_runs_twice(run, scripted):
    log = scripted.folder / "log"
    bad = scripted.run(datasets=EIGHT, systems=["bm25"]).read("queries")["query_id"][3]
    scripted.reply = lambda prompt: Failure("down") if prompt == bad else "fine"
    rows = run("swallows", parameters={"log": str(log)}, out="out").set_index("query_id")
    assert (rows["status"][bad], set(rows["answer"].drop(bad))) == ("failed", {"fine"})
    assert sorted(log.read_text().split()) == sorted(rows.index)
    scripted.reply = lambda prompt: "later"
    assert run("swallows", parameters={"log": str(log)}, out="out")["answer"].tolist().count("later") == 1
    assert log.read_text().split()[8:] == [bad]


def test_a_method_that_loops_is_capped_and_leaves_no_thread(run):
    rows = run("loops", set={"max_calls": 3})
    assert rows["error"].str.contains("max_calls").all()
    time.sleep(0.2)
    assert not [thread for thread in threading.enumerate() if "_main" in thread.name]


def test_each_repeat_is_a_sample_of_its_own_and_a_rerun_draws_the_same(run, scripted):
    first = run("samples")
    seeds = [request.seed for request in scripted.inputs("read")]
    assert (len(seeds), len(set(seeds)), seeds.count(5), first["answer"].nunique()) == (48, 6, 8, 8)
    assert run("samples", block_size=3)["answer"].equals(first["answer"]) and len(scripted.inputs("read")) == 48


def test_a_declared_folder_is_part_of_the_run(run, scripted):
    (data := scripted.folder / "data").mkdir()
    before = run("counts_files", parameters={"data": {"folder": "data"}})
    (data / "new").write_text("x")
    after = run("counts_files", parameters={"data": {"folder": "data"}})
    assert (before["answer"][0], after["answer"][0]) == ("0", "1") and before["config_id"][0] != after["config_id"][0]


@pytest.mark.parametrize("parameters", [{"api_key": "hunter2"}, {"headers": {"x": "sk-" + "A1" * 12}}])
def test_a_secret_in_a_job_is_refused_and_not_quoted(run, parameters):
    with pytest.raises(InputError, match="looks like a secret") as caught:
        run("waits", parameters=parameters)
    assert "hunter2" not in str(caught.value) and "A1A1" not in str(caught.value)


def test_passages_are_known_by_their_ids_and_never_by_the_index(run, scripted):
    own = scripted.run(datasets=EIGHT, systems=["bm25"]).read("queries")
    assert run("shuffled_index", "retriever")["context_ids"].map(list).equals(own["context_ids"].map(list))
    with pytest.raises(InputError, match="that this corpus lacks"):
        run("relabelled", "retriever")


def test_an_index_of_one_corpus_is_not_used_for_another(run, scripted):
    other = scripted.dataset("Who?", {"A": "First.", "B": "Second."})
    with pytest.raises(InputError, match=r"wrong one|rows 0 to"):
        run("stale", "retriever", datasets=[*EIGHT, *other])


def test_a_secret_from_the_environment_is_masked_in_a_tools_result(run, scripted, monkeypatch):
    monkeypatch.setenv("MY_KEY", "zebra98765")
    scripted.reply = lambda prompt: '{"name": "look_up", "arguments": {}}'
    assert run("leaks", parameters={"key": {"env": "MY_KEY"}})["answer"].str.endswith("key=[secret]").all()


def test_the_command_line_sets_a_parameter_where_its_plugin_is():
    mine = {"name": "mine", "base": "bm25", "set": {"plugins.mine": {"method": "mine:loops"}}}
    job = load_job({"datasets": ["demo"], "systems": ["bm25", mine]}, {"plugins.mine.turns": 2})
    assert (job.set, job.systems[0].set, job.systems[1].set["plugins.mine.turns"]) == ({}, {}, 2)
