"""A run's dialogues as JSON Lines for fine-tuning: OpenAI's `messages`, with each one's own answer and scores."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sigmavortex.results.explain.dialogues import Message, Turn, last_turns, samples_of
from sigmavortex.results.explain.outcome import Row
from sigmavortex.results.stored.run_folder import RunFolder

_ABOUT = ["dataset", "variant", "query_id", "question", "gold_answers"]
_SCORES = ["em", "f1"]


def trajectory_lines(run: RunFolder, dataset: str, config_id: str, variants: list[str]) -> Iterator[str]:
    chosen: dict[str, Any] = {"dataset": dataset, "config_id": config_id, "variant": variants}
    batches = run.batches("queries", [*_ABOUT, "answer", *_SCORES], **chosen)
    queries = {(row["variant"], row["query_id"]): row for batch in batches for row in batch.to_pylist()}
    label = run.configs["label"][config_id]
    for batch in run.batches("traces", **chosen):
        by_question = defaultdict(list)
        for trace in batch.drop_columns("prompt").to_pylist():
            by_question[trace["variant"], trace["query_id"]].append(trace)
        # A live run writes a block's traces before its rows of `queries`.
        for key in (key for key in by_question if key in queries):
            about = {name: queries[key][name] for name in _ABOUT} | {"system": label}
            for trajectory in _trajectories(queries[key], by_question[key]):
                yield json.dumps(about | trajectory, ensure_ascii=False) + "\n"


def _trajectories(query: Row, traces: list[Row]) -> Iterator[dict[str, Any]]:
    samples = samples_of(sorted(traces, key=lambda trace: trace["step"]))
    # The calls that are in no sample go last, so that the samples keep their numbers.
    for number, sample in enumerate(sorted(samples, key=lambda sample: not sample.branch)):
        scored, turns = sample.answer or {**query, "reply": query["answer"]}, last_turns(sample.traces)
        searches = sum(trace["kind"] == "search" for trace in sample.traces)
        outcome = {"sample": number, "searches": searches, "answer": scored["reply"]}
        outcome |= {name: scored[name] for name in _SCORES}
        if given := scored.get("messages"):
            dialogues = [(json.loads(given), turns[-1].trace if turns else {})]
        else:
            dialogues = [([*turn.messages[: turn.reply_place], _reply(turn)], turn.trace) for turn in turns]
        for messages, last_call in dialogues:
            # An agent may take the tools away for its last turn.
            calls = [last_call, *sample.traces] if len(dialogues) == 1 else [last_call]
            tools = next(({"tools": json.loads(call["tools"])} for call in calls if call.get("tools")), {})
            yield outcome | {"truncated": bool(last_call.get("truncated")), "messages": messages} | tools


def _reply(turn: Turn) -> Message:
    reasoning = f"<think>{turn.trace['reasoning']}</think>\n" if turn.trace["reasoning"] else ""
    content = turn.reply_start + reasoning + (turn.trace["reply"] or "")
    return {"role": "assistant", "content": content} | ({"tool_calls": turn.tool_calls} if turn.tool_calls else {})
