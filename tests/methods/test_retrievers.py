"""A retriever class, a retriever behind a URL, and `serve`."""

import json
from concurrent.futures import Future
from contextlib import closing, contextmanager
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pandas as pd
import pytest
from rich.console import Console

from sigmavortex.concurrency.waiting import LoopThread
from sigmavortex.errors import InputError
from sigmavortex.executors.in_process import InProcess
from sigmavortex.jobs.job_file import load_job
from sigmavortex.serving import web
from sigmavortex.serving.searcher import Searcher, plan_search
from sigmavortex.storage import Location

OVERLAP = """
import json

class Overlap:
    def __init__(self, log, suffix=""):
        self.log, self.suffix = log, suffix

    def build(self, passages, folder):
        open(self.log, "a").write("built ")
        words = {row.passage_id: row.text.split() for shard in passages for row in shard.itertuples()}
        (folder / "words.json").write_text(json.dumps(words))

    def load(self, folder):
        self.words = json.loads((folder / "words.json").read_text())

    def search(self, texts, k):
        open(self.log, "a").write("searched ")
        words = self.words.items()
        scored = lambda text: [(key + self.suffix, len(set(held) & set(text.split()))) for key, held in words]
        return [sorted(scored(text), key=lambda hit: -hit[1])[:k] for text in texts]
"""
FEW = [{"name": "demo", "limit": 6}]
COMPARED = ["status", "answer", "em", "ranked_ids", "context_ids", "recall_at_5", "context_recall", "searches"]


def test_a_retriever_class_is_built_once_for_each_corpus_and_its_searches_are_cached(scripted):
    (scripted.folder / "overlap.py").write_text(OVERLAP)
    log, other = scripted.folder / "log", scripted.dataset("red fox", {"A": "blue hen", "B": "red fox"}, gold=["B"])
    job = {"datasets": FEW + other, "systems": ["naive", "ircot"], "variants": ["gold_removed"]}
    plugin = {"retriever": "overlap:Overlap", "log": str(log)}
    rows = scripted.run(**job, plugins={"mine": plugin}).read("queries")
    assert (rows.query("dataset == 'own' and variant == 'original'")["mrr"] == 1).all()
    assert not any(set(row.gold_ids) & set(row.ranked_ids) for row in rows.query("variant != 'original'").itertuples())
    assert (
        log.read_text().count("built"),
        scripted.inputs("passage_vectors") + scripted.inputs("encode_passages"),
    ) == (2, [])
    before = log.read_text()
    scripted.run(**job, plugins={"mine": plugin})
    assert log.read_text() == before
    with pytest.raises(InputError, match="which this corpus lacks"):
        scripted.run(**job, plugins={"mine": plugin | {"suffix": "x"}})


@pytest.fixture
def wiki(stub):
    def retrieve(path, body):
        documents = [{"id": 7 + at, "contents": f'"Page {at}"\nTavrin is number {at}.'} for at in range(body["topk"])]
        return 200, {"result": [[{"document": each, "score": 1.0} for each in documents]] * len(body["queries"])}, {}

    stub.fault = retrieve
    return {"url": stub.url.replace("/v1", "/retrieve")}


def test_baselines_rerankers_and_methods_run_over_a_server_with_no_corpus(scripted, stub, wiki):
    path = scripted.folder / "questions.jsonl"
    path.write_text(
        "\n".join(json.dumps({"question": f"Where {at}?", "golden_answers": ["Tavrin"]}) for at in range(20))
    )
    systems = ["closed_book", "naive", "bm25_rerank", "ircot", "crag", "hyde", "compress", "search_r1"]
    job = {"datasets": [{"name": "own", "path": str(path)}], "systems": systems, "retriever": wiki}
    done = scripted.run(**job)
    rows = done.read("queries").query("system not in ('closed_book', 'search_r1')")
    assert (rows["answer_in_context"] == 1).all() and rows["recall_at_5"].isna().all()
    passages = done.read("passages").set_index("passage_id")
    assert passages.index.is_unique and passages.loc[rows["context_ids"].iloc[0][0], "source_id"] == "7"
    assert max(len(body["queries"]) for _, body, _ in stub.requests) == 20
    stub.requests.clear()
    scripted.run(**job)
    assert len(stub.requests) == 1  # the test of the server


def test_a_servers_passage_is_gold_by_its_title_and_what_it_cannot_do_is_refused(scripted, wiki):
    job = {
        "datasets": scripted.dataset("Where?", {"Page 1": "Cut otherwise.", "Else": "No."}, gold=["Page 1"]),
        "retriever": wiki,
    }
    assert scripted.run(**job, systems=["naive"]).read("queries")["mrr"][0] == 0.5
    for system in ("paper", "calibrated"):
        with pytest.raises(InputError, match="need an index of their own"):
            scripted.run(**job, systems=[system])
    with pytest.raises(InputError, match="cannot hide passages"):
        scripted.run(**job, systems=["naive"], variants=["gold_removed"])


@contextmanager
def serving(scripted, job):
    with closing(InProcess(Location.of(scripted.folder / "cache"))) as executor, closing(LoopThread()) as thread:
        plan = plan_search(load_job(job | {"folder": scripted.folder}), None, None)
        url = Future()
        served = thread.submit(web.serve(Searcher(plan, executor, Console(quiet=True)), "127.0.0.1", 0, url.set_result))
        yield url.result(30)
        served.cancel()


@pytest.mark.parametrize("base", ["bm25", "paper", "calibrated"])
def test_a_run_through_serve_gives_the_rows_of_the_run_without_it(scripted, base):
    (scripted.folder / "null.txt").write_text("\n".join(f"Which {number} is it?" for number in range(20)))
    settings = (
        {"fv": False, "top_k": 4, "sigma.n": -1, "sdc.delta": 0.3} if base == "paper" else {"fv": False, "top_k": 4}
    )
    settings |= {"calibrated.null_from": "null.txt"} if base == "calibrated" else {}

    def rows(base, settings):
        systems = [
            {"name": name, "base": base, "set": settings | {"ircot": name == "method"}} for name in ("plain", "method")
        ]
        table = scripted.run(datasets=FEW, systems=systems).read("queries")[COMPARED]
        return table.assign(**{name: table[name].map(list) for name in ("ranked_ids", "context_ids")})

    with serving(scripted, {"datasets": FEW, "systems": [base], "set": settings}) as url:
        through = rows("naive", {"retriever": {"url": url}, "top_k": 4})
    pd.testing.assert_frame_equal(through, rows(base, settings))
    assert (through["status"] == "answered").any()


def test_serve_speaks_the_protocol_and_refuses_bad_requests_clearly(scripted):
    def post(body, **headers):
        try:
            with urlopen(
                Request(url, body if isinstance(body, bytes) else json.dumps(body).encode(), headers)
            ) as reply:
                return reply.status, json.load(reply)["result"]
        except HTTPError as error:
            return error.code, json.load(error)["error"]["message"]

    with serving(scripted, {"datasets": FEW, "systems": ["naive"]}) as url:
        _, [first, second] = post({"queries": ["river", ""], "topk": 2, "return_scores": True})
        assert (len(first), len(second), first[0].keys()) == (2, 2, {"document", "score"})
        assert post({"queries": ["river"], "topk": 1})[1] == [[first[0]["document"]]]
        assert post({"queries": []}) == (200, [])
        for body, status, cause in [
            (b"{oops", 400, "Invalid JSON"),
            (b'{"queries": ["\\ud800"]}', 400, "Invalid JSON"),
            ({"queries": "river"}, 400, "queries"),
            ({"queries": ["a"], "topk": 0}, 400, "topk"),
            ({"queries": ["a" * 10_000]}, 413, "8192"),
            ({"queries": ["a"] * 1000, "topk": 1000}, 413, "200,000"),
        ]:
            assert (reply := post(body))[0] == status and cause in reply[1]
        assert post({"queries": ["river"]}, Host="example.test")[0] == 403
