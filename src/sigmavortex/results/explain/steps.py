"""A question's rows of `traces` as the steps that `explain` and the diff page show. A dialogue's text is shown once."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from sigmavortex.results.explain.dialogues import Turn, samples_of, turns_of
from sigmavortex.results.explain.outcome import Row, as_list, as_text

_ROLES = {"system": "System", "user": "User", "assistant": "Assistant", "tool": "Tool's result"}


class TracedStep(NamedTuple):
    # `sample`, `search`, `prompt`, `message` (what a dialogue's reader is told next), `reasoning` or `reply`.
    kind: str
    heading: str
    text: str = ""
    # What a search found, or what a prompt held.
    passage_ids: tuple[str, ...] = ()
    # The best of the candidates that a search found and a later stage dropped.
    dropped_ids: tuple[str, ...] = ()


def steps_of(query: Row, traces: Iterable[Row]) -> list[TracedStep]:
    """`traces` are in order, with None for null. Each of several samples starts with a step that gives its answer."""
    steps, samples = [], samples_of(traces)
    count = sum(bool(sample.branch) for sample in samples)
    for number, sample in enumerate(samples, 1 + count - len(samples)):
        if sample.branch and count > 1 and (answer := sample.answer):
            score = "" if answer["em"] is None else f" (EM {as_text(answer['em'])})"
            steps.append(TracedStep("sample", f"Sample {number} of {count}", (answer["reply"] or "no answer") + score))
        turns = turns_of(sample.traces)
        for trace in sample.traces:
            if trace["kind"] == "search":
                found = tuple(as_list(trace["passage_ids"]))
                steps.append(TracedStep("search", "Search", trace["query"], found, _dropped(query, found)))
            elif trace["kind"] == "read":
                steps += _call(trace, turns.get(trace["step"]))
    return steps


def _call(trace: Row, turn: Turn | None) -> Iterator[TracedStep]:
    if turn and turn.earlier:
        yield from _added(turn, turn.earlier)
    else:
        yield TracedStep("prompt", "Prompt", trace["prompt"], tuple(as_list(trace["passage_ids"])))
    if trace["reasoning"]:
        yield TracedStep("reasoning", "Reasoning", trace["reasoning"])
    calls = [call["function"] for call in turn.tool_calls] if turn else []
    if trace["reply"] or not calls:
        yield TracedStep("reply", "Reply, cut off" if trace["truncated"] else "Reply", trace["reply"] or "")
    yield from (TracedStep("reply", "Tool call", f"{call['name']}({call['arguments']})") for call in calls)


def _added(turn: Turn, earlier: Turn) -> Iterator[TracedStep]:
    """What the reader is sent beyond the earlier call's messages and its own reply to them."""
    own, *later = turn.messages[earlier.reply_place :]
    text = own["content"].removeprefix(earlier.reply_start)
    for said in (earlier.trace["reasoning"], earlier.trace["reply"]):
        text = text.split(said, 1)[-1] if said else text
    if text.strip():
        yield TracedStep("message", "Added to the reply", text.strip())
    yield from (TracedStep("message", _ROLES[message["role"]], message["content"]) for message in later)


def _dropped(query: Row, kept: tuple[str, ...]) -> tuple[str, ...]:
    """A system without a method searches once, and its trace has only the passages that the stages left."""
    if pd.isna(query["choosing_ms"]):
        return ()
    return tuple(passage_id for passage_id in as_list(query["ranked_ids"]) if passage_id not in kept)
