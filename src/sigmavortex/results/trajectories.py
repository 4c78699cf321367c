"""A run's dialogues as JSON Lines for fine-tuning: OpenAI's `messages`, with each one's own answer and scores."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sigmavortex.datasets.scorers import SCORERS, holds_answer, score_answer
from sigmavortex.results.dialogues import Message, Turn, last_turns, samples_of
from sigmavortex.results.outcome import Row
from sigmavortex.results.run_folder import RunFolder

_ABOUT = ["dataset", "variant", "query_id", "question", "gold_answers"]
_SCORES = ["em", "f1", "accuracy"]
# An agent stops the reader at one of these closing tags, and a reply never holds its stop string.
_UNCLOSED_TAG = re.compile(r"<(search|answer)>[^<]*$")


def trajectory_lines(run: RunFolder, dataset: str, config_id: str, variants: list[str]) -> Iterator[str]:
    chosen: dict[str, Any] = {"dataset": dataset, "config_id": config_id, "variant": variants}
    batches = run.batches("queries", [*_ABOUT, "answer", *_SCORES], **chosen)
    queries = {(row["variant"], row["query_id"]): row for batch in batches for row in batch.to_pylist()}
    label, scorer = run.configs["label"][config_id], run.record.datasets[dataset].scorer
    for batch in run.batches("traces", **chosen):
        by_question = defaultdict(list)
        for trace in batch.drop_columns("prompt").to_pylist():
            by_question[trace["variant"], trace["query_id"]].append(trace)
        # A live run writes a block's traces before its rows of `queries`.
        for key in (key for key in by_question if key in queries):
            about = {name: queries[key][name] for name in _ABOUT} | {"system": label}
            for trajectory in _trajectories(queries[key], by_question[key], scorer):
                yield json.dumps(about | trajectory, ensure_ascii=False) + "\n"


def _trajectories(query: Row, traces: list[Row], scorer: str) -> Iterator[dict[str, Any]]:
    for sample in samples_of(sorted(traces, key=lambda trace: trace["step"])):
        answer = next((trace["reply"] for trace in sample.traces if trace["kind"] == "answer"), query["answer"])
        searches = sum(trace["kind"] == "search" for trace in sample.traces)
        outcome = {"sample": sample.branch, "answer": answer, **_scores(query, answer, scorer), "searches": searches}
        for turn in last_turns(sample.traces):
            messages = [*turn.messages[: turn.reply_place], _reply(turn)]
            tools = {"tools": json.loads(turn.trace["tools"])} if turn.trace.get("tools") else {}
            yield outcome | {"truncated": bool(turn.trace["truncated"]), "messages": messages} | tools


def _reply(turn: Turn) -> Message:
    reasoning, text = turn.trace["reasoning"], turn.trace["reply"] or ""
    if not turn.trace["truncated"] and (tag := _UNCLOSED_TAG.search(text)):
        text += f"</{tag[1]}>"
    content = turn.reply_start + (f"<think>{reasoning}</think>\n" if reasoning else "") + text
    return {"role": "assistant", "content": content} | ({"tool_calls": turn.tool_calls} if turn.tool_calls else {})


def _scores(query: Row, answer: str | None, scorer: str) -> dict[str, float | None]:
    """A run does not hold a user's own scorer, so there only the answer that the run scored has scores."""
    golds = query["gold_answers"]
    if answer == query["answer"] or query["em"] is None:
        return {name: query[name] for name in _SCORES}
    if query["variant"] == "unanswerable" or answer is None:
        return dict.fromkeys(_SCORES, float(query["variant"] == "unanswerable" and not answer))
    if scorer not in SCORERS:
        return dict.fromkeys(_SCORES)
    scores = *score_answer(scorer, answer, golds), float(holds_answer(scorer, answer, golds))
    return dict(zip(_SCORES, scores, strict=True))
