"""The built-in job `agents`, on files in FlashRAG's layout, against a stub for the reader and the retriever."""

import json

import pytest
from results.report.reading import items_of
from rich.console import Console

from sigmavortex.executors.opening import Where
from sigmavortex.jobs.job_file import load_job
from sigmavortex.jobs.plan import make_plan
from sigmavortex.results.stored.run_folder import RunFolder
from sigmavortex.running.runner import run_plan
from sigmavortex.storage import Location
from stub_server import completion

PASSAGE = {"id": "7", "contents": '"Anselm"\nThe Anselm reaches Veyra.'}
SEARCH = {"id": "1", "type": "function", "function": {"name": "search", "arguments": '{"text": "Anselm"}'}}


def serve(path, body):
    """The reader knows the answer once it has seen the passage."""
    if path == "/retrieve":
        return 200, {"result": [[{"document": PASSAGE, "score": 1.0}]] * len(body["queries"])}, {}
    if "messages" not in body:
        return None
    dialogue, usage = json.dumps(body["messages"]), {"prompt_tokens": 100, "completion_tokens": 10}
    if "reaches Veyra" in dialogue:
        return completion("<answer>Veyra</answer>", usage=usage)
    if body.get("tools"):
        message = {"content": None, "tool_calls": [SEARCH]}
        return 200, {"choices": [{"message": message, "finish_reason": "tool_calls"}], "usage": usage}, {}
    return completion("<search>Anselm</search>" if "<search>" in dialogue else "Oslo", usage=usage)


def test_one_job_gives_the_seven_set_table_with_its_costs_and_the_published_figures(stub, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stub.fault, stub.listed = serve, {"id": "Qwen/Qwen2.5-7B-Instruct"}
    for spec in load_job("agents").datasets:
        spec.path.parent.mkdir(parents=True)
        asked = [{"id": n, "question": f"Where does river {n} end?", "golden_answers": ["Veyra"]} for n in range(2)]
        spec.path.write_text("\n".join(map(json.dumps, asked)))
    changes = {"reader.base_url": stub.url, "retriever.url": stub.url.replace("/v1", "/retrieve"), "report": False}
    plan = make_plan(load_job("agents", changes | {"reader.input_price": 1, "reader.output_price": 10}))
    cache, quiet = Location.of(tmp_path / "cache"), Console(quiet=True)
    run = RunFolder(run_plan(plan, tmp_path / "run", cache, quiet, Where(in_process=True)))
    items = {item.name: item for item in items_of(run)}
    titles = ["NQ", "TriviaQA", "PopQA", "HotpotQA", "2Wiki", "MuSiQue", "Bamboogle", "Mean"]
    assert [heading.value for heading, _ in items["main"].printed_spans()] == titles
    assert items["main"].to_frame()["pooled EM"].tolist() == [0, 1, 1, 1]
    costs = items["costs"].to_frame()
    assert costs["Searches"].tolist() == [0, 1, 1, 1]
    assert costs["Cost, $"].tolist() == pytest.approx([0.0002, 0.0002, 0.0004, 0.0004])
    published = items["published_search_r1"]
    assert published.to_frame().iloc[-1][["Ours", "EM, ours", "EM, published"]].tolist() == ["search_r1", 1, 0.431]
    assert published.note.startswith("Not like for like") and "Ours: a retrieval server, reader" in published.note
