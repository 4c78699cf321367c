"""The two agents and the manual's own, against a server whose replies are dictated."""

import io
import json
import re
from pathlib import Path

import pytest
import yaml
from rich.console import Console

from sigmavortex.chat import tool_calls
from sigmavortex.results.explain.explanation import explain_question
from sigmavortex.results.export import export_run
from stub_server import completion

PASSAGES = {"Orsk Weir": "The Orsk Weir was designed by Mara Lindt.", "Mara Lindt": "Mara Lindt was born in Tavrin."}
USAGE = {"usage": {"prompt_tokens": 100, "completion_tokens": 10}}


@pytest.fixture
def run(scripted, stub):
    def run(agent, reply, reader=(), **settings):
        def fault(path, body):
            return reply(body) if "messages" in body and "snow" not in body["messages"][0]["content"] else None

        stub.fault = fault
        return scripted.run(
            datasets=scripted.dataset("Where was the weir's designer born", PASSAGES, "Tavrin", PASSAGES),
            reader={"name": "tiny", "base_url": stub.url, "input_price": 1, "output_price": 10, **dict(reader)},
            systems=[{"name": "agent", "base": "bm25", "set": {agent: {"enabled": True, "k": 1, **settings}}}],
        )

    return run


def calling(arguments, name="search"):
    call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}}
    message = {"content": "Let me search.", "tool_calls": [call]}
    return 200, {"choices": [{"message": message, "finish_reason": "tool_calls"}], **USAGE}, {}


def test_search_r1_grows_one_message_as_it_was_trained(run, stub, scripted):
    turns = iter(
        ["<think>Who?</think>\n<search> Orsk Weir ", "Hm.", "<search>born</search> made up", "<answer> Tavrin "]
    )
    (scripted.folder / "prompt.txt").write_text("Ask: {question}\n")
    done = run(
        "search_r1", lambda body: completion(next(turns), **USAGE), prompt={"file": "prompt.txt"}, reminder="\nAgain.\n"
    )
    said = (
        "<think>Who?</think>\n<search> Orsk Weir </search>"
        '\n\n<information>Doc 1(Title: "Orsk Weir") The Orsk Weir was designed by Mara Lindt.</information>\n\n'
        "Hm.\nAgain.\n<search>born</search>"
        '\n\n<information>Doc 1(Title: "Mara Lindt") Mara Lindt was born in Tavrin.</information>\n\n'
    )
    last = stub.requests[-1][1]
    assert [message["content"] for message in last["messages"]] == ["Ask: Where was the weir's designer born?\n", said]
    assert (last["continue_final_message"], last["max_tokens"]) == (True, 500)
    row = done.read("queries").iloc[0]
    assert (row["em"], row["searches"], row["turns"], row["context_recall"]) == (1, 2, 4, 1)
    assert row["cost_usd"] == pytest.approx(4 * (100 * 1 + 10 * 10) / 1e6)
    assert json.loads(done.read("traces").iloc[-1]["messages"])[1]["content"] == f"{said}<answer> Tavrin </answer>"


def test_search_agent_runs_the_calls_and_tells_the_model_its_mistakes(run, stub):
    turns = iter([calling("{oops"), calling("{}", "browse"), calling('{"text": "born"}'), completion("Answer: Tavrin")])
    row = run("search_agent", lambda body: next(turns)).read("queries").iloc[0]
    last = stub.requests[-1][1]
    results = [message["content"] for message in last["messages"] if message["role"] == "tool"]
    assert [result[:6] for result in results] == ["Error:", "Error:", "Mara L"]
    assert last["tools"][0]["function"]["parameters"]["required"] == ["text"]
    assert (row["answer"], row["searches"], row["reader_calls"]) == ("Tavrin", 1, 4)


def test_an_agent_that_never_stops_calling_is_abstained(run):
    row = run("search_agent", lambda body: calling('{"text": "weir"}'), turns=2).read("queries").iloc[0]
    assert (row["status"], row["em"], row["searches"], row["reader_calls"]) == ("abstained", 0, 2, 3)


def test_the_most_frequent_of_the_samples_wins_and_each_is_traced(run):
    answers = iter(["Orsk", "tavrin.", "I don't know", "Tavrin", "I don't know"])
    done = run("search_agent", lambda body: completion(next(answers)) if body["temperature"] else None, samples=5)
    row, samples = done.read("queries").iloc[0], done.read("traces").query("kind == 'answer'")
    assert (row["em"], row["agreement"], row["reader_calls"], len(row["ranked_ids"])) == (1, 0.4, 5, 0)
    assert (samples["branch"].tolist(), samples["em"].sum()) == (list("01234"), 2)


def test_each_sample_of_search_r1_is_explained_and_exported_as_one_dialogue(run):
    def reply(body):
        has_searched = len(body["messages"]) > 1
        return completion(
            "<think>So.</think> <answer> Tavrin " if has_searched else "<think>Who?</think>\n<search>born"
        )

    done = run("search_r1", reply, samples=2)
    explain_question(done, "q", console := Console(file=io.StringIO(), width=200))
    samples = console.file.getvalue().split("\nSample ")[1:]
    assert [sample.splitlines()[0] for sample in samples] == ["1 of 2: Tavrin (EM 1)", "2 of 2: Tavrin (EM 1)"]
    assert [samples[0].count(text) for text in ("Prompt: ", "Who?", "<search>born", "born in Tavrin")] == [1] * 4
    [file] = export_run(done, done.location / "export", trajectories=True)
    lines = list(map(json.loads, file.read_bytes().splitlines()))
    assert [(line["sample"], line["em"], line["searches"]) for line in lines] == [(0, 1, 1), (1, 1, 1)]
    assert lines[0]["messages"][1]["content"].endswith("<think>So.</think> <answer> Tavrin </answer>")


def test_search_agents_dialogue_is_exported_with_its_tool(run):
    turns = iter([calling('{"text": "born"}'), completion("Answer: Tavrin")])
    done = run("search_agent", lambda body: next(turns))
    [file] = export_run(done, done.location / "export", trajectories=True)
    line = file.read_json()
    assert [message["role"] for message in line["messages"]] == ["user", "assistant", "tool", "assistant"]
    assert (line["tools"][0]["function"]["name"], line["answer"], line["em"]) == ("search", "Tavrin", 1)


def test_tools_as_text_are_cached_under_their_very_words(run, stub, monkeypatch):
    def reply(body):
        call = '<tool_call>{"name": "search", "arguments": {"text": "born"}}</tool_call>'
        return completion("Tavrin" if "<tool_response>" in body["messages"][-1]["content"] else call)

    for wording in ("One: {tools}", "Another: {tools}"):
        monkeypatch.setattr(tool_calls, "_INSTRUCTION", wording)
        assert run("search_agent", reply, {"tools": "prompt"}).read("queries")["em"][0] == 1
        last = stub.requests[-1][1]
        assert "tools" not in last and last["messages"][0]["content"].startswith(wording[:4])


def test_a_model_is_told_that_its_call_is_broken_and_tries_again(run, stub):
    call = '<tool_call>{"name": "search", "arguments": {"text": "born"}%s</tool_call>'
    replies = iter([call % "", call % "}", "Tavrin"])
    row = run("search_agent", lambda body: completion(next(replies))).read("queries").iloc[0]
    assert (row["em"], row["turns"], row["searches"]) == (1, 3, 1)
    _, broken, told, *_ = stub.requests[-1][1]["messages"]
    assert "not valid JSON" in told["content"]
    assert isinstance(json.loads(broken["tool_calls"][0]["function"]["arguments"]), dict)


def test_a_parameter_of_an_agent_that_is_off_is_noted(scripted):
    done = scripted.run(systems=[{"name": "voted", "base": "bm25", "set": {"search_agent.samples": 3}}])
    assert any("add `search_agent: true`" in note for note in done.record.notes)


def test_the_manuals_agent_searches_as_often_as_it_may_and_then_answers(scripted, stub):
    section = (Path(__file__).parents[2] / "docs" / "agents.md").read_text().partition("## An agent of your own")[2]
    source, job = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)[:2]
    (scripted.folder / "my_file.py").write_text(source)

    def reply(path, body):
        may_search = body.get("tools") and "Answer now" not in body["messages"][-1]["content"]
        return calling('{"text": "born"}') if may_search else completion("Tavrin") if "messages" in body else None

    stub.fault = reply
    datasets = scripted.dataset("Where was the weir's designer born", PASSAGES, "Tavrin", PASSAGES)
    done = scripted.run(datasets=datasets, reader={"name": "tiny", "base_url": stub.url}, **yaml.safe_load(job))
    rows = done.read("queries").join(done.configs["ablation_step"], "config_id")
    assert set(zip(rows["ablation_step"], rows["searches"], rows["em"], strict=True)) == {
        ("full", 3, 1),
        ("one search", 1, 1),
    }
