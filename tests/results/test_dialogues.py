"""An agent's calls as dialogues, in `explain` and in the export."""

import json
from collections import defaultdict
from pathlib import Path

import pytest
from results.dialogue_run import ASKED, CALLED, GIVEN, GROWN, TOOLS, dialogue_run, read
from typer.testing import CliRunner

from sigmavortex.cli import app
from sigmavortex.errors import InputError
from sigmavortex.results.explain.dialogues import last_turns
from sigmavortex.results.explain.outcome import built_in_scores


def invoke(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).output


def exported(folder, system):
    invoke("export", folder, "--trajectories")
    return list(map(json.loads, (folder / f"export/trajectories/hotpotqa.{system}.jsonl").read_text().splitlines()))


def test_explain_shows_each_part_of_a_growing_message_once(tmp_path):
    dialogue_run(tmp_path)
    text = invoke("explain", tmp_path, "q", "--system", "tags").partition("Searches and reader calls")[2]
    headings = [line.partition(":")[0] for line in text.splitlines()[1:] if ":" in line]
    assert headings == ["Prompt", "Reasoning", "Reply", "Search", "  found", "Added to the reply", "Reasoning", "Reply"]
    assert [text.count(part) for part in ("Which river", "I should look", "<search>Paris", "<information>")] == [1] * 4


def test_explain_gives_each_sample_its_own_dialogue(tmp_path):
    dialogue_run(tmp_path)
    _, first, second = invoke("explain", tmp_path, "q", "--system", "tools").split("\nSample ")
    assert first.splitlines() == [
        "1 of 2: the Seine (EM 1)",
        "Prompt: Which river flows through Paris?",
        'Tool call: search({"text": "Paris"})',
        "Search: Paris",
        "  found: Paris",
        "Tool's result: Paris is on the Seine.",
        "Reply: the Seine",
    ]
    assert second.startswith("2 of 2: Seine river") and "Search" not in second


def test_each_sample_is_exported_with_its_tools_and_its_own_scores(tmp_path):
    dialogue_run(tmp_path)
    first, second = exported(tmp_path, "tools")
    assert first["messages"] == [ASKED, *CALLED, {"role": "assistant", "content": "the Seine"}]
    assert (first["tools"], first["em"], first["searches"]) == (TOOLS, 1, 1)
    assert (second["em"], second["f1"], second["searches"], second["messages"]) == (0, 0.5, 0, GIVEN)


def test_a_growing_message_is_exported_whole(tmp_path):
    dialogue_run(tmp_path)
    [line] = exported(tmp_path, "tags")
    whole = f"{GROWN}<think>Found.</think>\n<answer>Seine</answer>"
    assert line["messages"] == [ASKED, {"role": "assistant", "content": whole}]
    assert "tools" not in line and (line["em"], line["sample"]) == (1, 0)


def test_calls_that_do_not_continue_each_other_stay_apart():
    other, reply = {"role": "user", "content": "Another?"}, {"role": "assistant", "content": "a"}
    calls = [[ASKED], [ASKED], [other], [other, ASKED], [ASKED, reply, other]]
    traces = [read(messages, "a", step=step) for step, messages in enumerate(calls, 1)]
    assert [turn.trace["step"] for turn in last_turns(traces)] == [1, 3, 4, 5]


def test_the_two_kinds_of_export_leave_each_other_alone(tmp_path):
    dialogue_run(tmp_path)
    for options in ([], ["--trajectories"], []):
        invoke("export", tmp_path, *options)
    assert len(list(tmp_path.glob("export/*/hotpotqa.*"))) == 4


def test_a_run_without_messages_says_why_it_has_no_trajectories(tmp_path):
    with pytest.raises(InputError, match="before format 3"):
        invoke("export", Path(__file__).parents[1] / "fixtures/0.2.0/run", "--trajectories", "--out", tmp_path)


def test_a_price_is_written_as_one():
    assert built_in_scores(defaultdict(lambda: None, cost_usd=0.0012), {}) == ["cost $0.0012"]
