"""What each question would cost if nothing were cached or shared: its seconds, its model calls, and their trace."""

import threading
import time
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

import numpy as np

from sigmavortex.chat.messages import Messages, ReadRequest
from sigmavortex.chat.replies import Reply
from sigmavortex.concurrency.waiting import while_running
from sigmavortex.settings.models import ReaderSpec


class Trace(NamedTuple):
    """A search, a call of the reader, or the answer that one sample or dialogue came to."""

    kind: Literal["search", "read", "answer"]
    # What was searched for, or answered.
    text: str
    # The corpus rows that were found, or that the prompt holds.
    rows: Sequence[int]
    reply: Reply | None = None
    request: ReadRequest | None = None
    reader: ReaderSpec | None = None
    # The dialogue that led to an answer.
    messages: Messages = ()
    # Its place in each `query.map` that it was made in, the outermost first.
    branch: tuple[int, ...] = ()


class Bill:
    """The cost of a piece of work on a block. An `owner` is the number of one of its questions."""

    def __init__(self, questions: int) -> None:
        self.seconds = np.zeros(questions)
        # The time of array code, which works on all questions at once.
        self.common_seconds = 0.0
        # By model key, each question's inputs.
        self.asked: dict[str, np.ndarray] = {}
        self.traces: list[tuple[int, Trace]] = []
        # The bills of work that it shares with other configurations. Each counts once, however often it is used.
        self.shares: dict[Hashable, Bill] = {}

    def resume(self) -> None:
        _open.charge()
        _open.bills.append(self)

    def pause(self) -> None:
        _open.charge()
        _open.bills.pop()

    def charge(self, owners: Sequence[int], seconds: Sequence[float] | np.ndarray) -> None:
        np.add.at(self.seconds, owners, seconds)

    def count(self, model_key: str, owners: Sequence[int], inputs: np.ndarray | int = 1) -> None:
        np.add.at(self.asked.setdefault(model_key, np.zeros(len(self.seconds), int)), owners, inputs)

    def total(self) -> "Bill":
        """One bill that shares nothing, with the common time spread over the questions."""
        total = Bill(len(self.seconds))
        for bill in (*self.shares.values(), self):
            total.seconds += bill.seconds + bill.common_seconds / max(len(self.seconds), 1)
            for model_key, inputs in bill.asked.items():
                total.asked[model_key] = total.asked.get(model_key, 0) + inputs
            total.traces += bill.traces
        return total

    def absorb(self, total: "Bill", owners: Sequence[int]) -> None:
        """Adds the total of another block, whose questions belong to these owners."""
        self.charge(owners, total.seconds)
        for model_key, inputs in total.asked.items():
            self.count(model_key, owners, inputs)
        self.traces += [(owners[number], trace) for number, trace in total.traces]

    def by_question(self) -> list["Bill"]:
        """A total, cut into a bill for each question."""
        bills = [Bill(1) for _ in self.seconds]
        for number, bill in enumerate(bills):
            bill.seconds = self.seconds[[number]]
            bill.asked = {model_key: inputs[[number]] for model_key, inputs in self.asked.items()}
        for number, trace in self.traces:
            bills[number].traces.append((0, trace))
        return bills


class _Open(threading.local):
    """The bills of the strand that is running, innermost last, and when the last was charged."""

    def __init__(self) -> None:
        self.bills: list[Bill] = []
        self.charged_at = 0.0

    def charge(self) -> None:
        now = time.thread_time()
        if self.bills:
            self.bills[-1].common_seconds += now - self.charged_at
        self.charged_at = now


_open = _Open()


@contextmanager
def billed(questions: int, bill: Bill | None = None) -> Iterator[Bill]:
    """A new bill, or the given one, for all that the strand does within. Time spent waiting is never on it."""
    bill = bill or Bill(questions)
    with while_running(bill):
        yield bill


def current_bill(questions: int = 0) -> Bill:
    """Work outside any bill, such as calibration, gets one that is thrown away."""
    return _open.bills[-1] if _open.bills else Bill(questions)
