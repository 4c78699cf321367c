"""Joining the small requests of many strands into few large ones."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Generic, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


class Batcher(Generic[Item, Result]):
    """`serve` gives a result for each item. What is submitted while `lanes` calls are under way joins the next one."""

    def __init__(self, serve: Callable[[list[Item]], Awaitable[Sequence[Result]]], lanes: int) -> None:
        self._serve = serve
        self._lanes = asyncio.Semaphore(lanes)
        self._next: tuple[list[Item], asyncio.Task[Sequence[Result]]] | None = None
        self._callers: Counter[asyncio.Task[Sequence[Result]]] = Counter()

    async def submit(self, items: Sequence[Item]) -> Sequence[Result]:
        if self._next is None:
            batch: list[Item] = []
            self._next = batch, asyncio.ensure_future(self._serve_when_free(batch))
            self._next[1].add_done_callback(mark_as_seen)
        batch, served = self._next
        start = len(batch)
        batch += items
        self._callers[served] += 1
        try:
            return (await asyncio.shield(served))[start : start + len(items)]
        finally:
            self._leave(served)

    def _leave(self, served: asyncio.Task[Sequence[Result]]) -> None:
        """A call is cancelled only when the last of its callers has been."""
        self._callers[served] -= 1
        if not self._callers[served]:
            del self._callers[served]
            served.cancel()
            if self._next and self._next[1] is served:
                self._next = None

    async def _serve_when_free(self, batch: list[Item]) -> Sequence[Result]:
        async with self._lanes:
            self._next = None
            return await self._serve(batch)


def mark_as_seen(future: asyncio.Future[Any]) -> None:
    """Keeps asyncio from logging the exception of a call whose callers have all gone."""
    if not future.cancelled():
        future.exception()
