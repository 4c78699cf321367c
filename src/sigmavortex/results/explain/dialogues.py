"""A question's rows of `traces`, sorted into samples and joined into dialogues.

An agent sends its whole dialogue with every call. A call continues an earlier one if its messages start with that
one's, and go on with the assistant's. Rows are mappings in the order of `step`, with None for null.
"""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from sigmavortex.results.explain.outcome import Row

Message = dict[str, Any]


class Sample(NamedTuple):
    """One attempt at a question. The rows that are in no sample are gathered under the branch ""."""

    branch: str
    traces: list[Row]

    @property
    def answer(self) -> Row | None:
        return next((trace for trace in self.traces if trace["kind"] == "answer"), None)


class Turn(NamedTuple):
    """A call of the reader."""

    trace: Row
    messages: list[Message]
    # The call whose dialogue it continues.
    earlier: "Turn | None"

    @property
    def reply_place(self) -> int:
        """The place of its reply among the messages. A last message of the assistant is the reply's start."""
        return len(self.messages) - (self.messages[-1]["role"] == "assistant")

    @property
    def reply_start(self) -> str:
        return "".join(message["content"] for message in self.messages[self.reply_place :])

    @property
    def tool_calls(self) -> list[dict[str, Any]]:
        return list(json.loads(self.trace.get("tool_calls") or "[]"))

    def leads_to(self, messages: list[Message]) -> bool:
        place = self.reply_place
        if messages == self.messages or len(messages) <= place or messages[:place] != self.messages[:place]:
            return False
        return bool(messages[place]["role"] == "assistant" and messages[place]["content"].startswith(self.reply_start))


def samples_of(traces: Iterable[Row]) -> list[Sample]:
    """A sample is a branch that has an answer, with the branches that stem from it."""
    traces = list(traces)
    answered = [_branch(trace) for trace in traces if trace["kind"] == "answer"]
    by_sample: dict[str, list[Row]] = {branch: [] for branch in ("", *answered)}
    for trace in traces:
        owners = (branch for branch in by_sample if _stems_from(_branch(trace), branch))
        by_sample[max(owners, key=len)].append(trace)
    return [Sample(branch, rows) for branch, rows in by_sample.items() if rows]


def turns_of(traces: Iterable[Row]) -> dict[int, Turn]:
    """By `step`. Runs before format 3 have no messages, and so no turns."""
    turns: dict[int, Turn] = {}
    for trace in traces:
        if trace["kind"] == "read" and trace.get("messages"):
            messages = json.loads(trace["messages"])
            before = (turn for turn in reversed(turns.values()) if _stems_from(_branch(trace), _branch(turn.trace)))
            turns[trace["step"]] = Turn(
                trace, messages, next((turn for turn in before if turn.leads_to(messages)), None)
            )
    return turns


def last_turns(traces: Iterable[Row]) -> list[Turn]:
    """The call that ends each dialogue."""
    turns = turns_of(traces)
    continued = {turn.earlier.trace["step"] for turn in turns.values() if turn.earlier}
    return [turn for step, turn in turns.items() if step not in continued]


def _branch(trace: Row) -> str:
    return trace.get("branch") or ""


def _stems_from(branch: str, other: str) -> bool:
    return not other or f"{branch}.".startswith(f"{other}.")
