"""Joining the small requests of many strands into few large ones."""

import asyncio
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

    async def submit(self, items: Sequence[Item]) -> Sequence[Result]:
        if self._next is None:
            batch: list[Item] = []
            self._next = batch, asyncio.ensure_future(self._serve_when_free(batch))
            self._next[1].add_done_callback(mark_as_seen)
        batch, served = self._next
        start = len(batch)
        batch += items
        # One caller's cancellation must not end the call that the others wait for.
        return (await asyncio.shield(served))[start : start + len(items)]

    async def _serve_when_free(self, batch: list[Item]) -> Sequence[Result]:
        async with self._lanes:
            self._next = None
            return await self._serve(batch)


def mark_as_seen(future: asyncio.Future[Any]) -> None:
    """Keeps asyncio from logging the exception of a call whose callers have all gone."""
    if not future.cancelled():
        future.exception()
