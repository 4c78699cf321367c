"""What the configurations of a sweep compute once for a block and then share."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sigmavortex.concurrency.waiting import wait
from sigmavortex.runtime import ledger

Value = TypeVar("Value")
_MOST_HELD, _MOST_STEPS_OF_USERS = 256, 64


@dataclass
class _Shared:
    bill: ledger.Bill
    value: Any = None
    error: BaseException | None = None
    is_done: asyncio.Event = field(default_factory=asyncio.Event)


class Memo:
    def __init__(self, questions: int) -> None:
        self._questions = questions
        self._held: OrderedDict[Hashable, _Shared] = OrderedDict()
        self._numbers: dict[Hashable, int] = {}
        # What users' functions gave, by step and by the question's number in the block that this one was cut from.
        self._of_users: OrderedDict[Hashable, dict[int, Any]] = OrderedDict()
        self._origins: Sequence[int] = range(questions)

    def inherit(self, whole: "Memo", numbers: Sequence[int]) -> None:
        """For a block that holds these questions of another."""
        self._numbers, self._of_users = whole._numbers, whole._of_users
        self._origins = [whole._origins[number] for number in numbers]

    def once(self, step: Hashable, number: int, compute: Callable[[], Value]) -> Value:
        """A question's value at a step. It stands when the step is run again because other questions failed."""
        done = self._of_users.setdefault(step, {})
        if len(self._of_users) > _MOST_STEPS_OF_USERS:
            self._of_users.popitem(last=False)
        if (origin := self._origins[number]) not in done:
            done[origin] = compute()
        return done[origin]

    def number_of(self, key: Hashable) -> int:
        """A short stand-in for a long key."""
        return self._numbers.setdefault(key, len(self._numbers))

    def shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """The first configuration computes it and the others wait. Each is billed as if it had run alone."""
        if (shared := self._held.get(key)) is None:
            shared = self._compute(key, compute)
        else:
            self._held.move_to_end(key)
            if not shared.is_done.is_set():
                wait(shared.is_done.wait())
        ledger.current_bill().shares |= shared.bill.shares | {key: shared.bill}
        if shared.error:
            raise shared.error
        return shared.value

    def _compute(self, key: Hashable, compute: Callable[[], Any]) -> _Shared:
        with ledger.billed(self._questions) as bill:
            shared = self._held[key] = _Shared(bill)
            if len(self._held) > _MOST_HELD:
                self._held.popitem(last=False)
            try:
                shared.value = compute()
            except BaseException as error:
                shared.error = error
        shared.is_done.set()
        return shared
