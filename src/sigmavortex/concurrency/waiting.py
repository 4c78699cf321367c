"""Plain sequential code that waits for models without holding up its thread.

Stages and users' methods are ordinary functions. Each runs as a *strand*: an asyncio task in which `wait` hands the
thread to the other strands until a reply is there. Only one strand of a thread runs at a time, so none needs a lock.
"""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

import greenback

from sigmavortex.concurrency.metering import PROCESSOR, Usage

Value = TypeVar("Value")


class Held(Protocol):
    """What is in force only while a strand runs, such as a stopwatch."""

    def resume(self) -> None: ...

    def pause(self) -> None: ...


# What the current strand holds, the outermost first.
_held: ContextVar[list[Held]] = ContextVar("held")

# Tells whether anybody still waits for what the current task is working on.
is_still_wanted: ContextVar[Callable[[], bool]] = ContextVar("is_still_wanted", default=lambda: True)


class NotWanted(Exception):
    """Everybody who waited for a request has gone, so it is not sent."""


def check_still_wanted() -> None:
    if not is_still_wanted.get()():
        raise NotWanted


async def run_strand(function: Callable[[], Value], inherited: Iterable[Held] = ()) -> Value:
    """Runs a function that may call `wait`, with each of `inherited` held as by `while_running`."""

    def run() -> Value:
        _held.set(held := [_Running(), *inherited])
        _resume(held)
        try:
            return function()
        finally:
            _pause(held)

    return await greenback.with_portal_run_sync(run)


def wait(awaitable: Awaitable[Value]) -> Value:
    """The awaitable's result. Other strands run meanwhile."""
    _pause(held := _held.get())
    try:
        return greenback.await_(awaitable)
    finally:
        _resume(held)


@contextmanager
def while_running(holding: Held) -> Iterator[None]:
    """It is paused whenever this strand waits. Outside a strand nothing waits."""
    (held := _held.get([])).append(holding)
    holding.resume()
    try:
        yield
    finally:
        held.pop().pause()


def concurrently(functions: Iterable[Callable[[], Value]], at_once: int | None = None) -> list[Value]:
    """Runs each function as a strand that holds what this one holds. The first exception ends them all."""
    functions = list(functions)
    if len(functions) <= 1 or at_once == 1:
        return [function() for function in functions]
    inherited, room = _held.get()[1:], asyncio.Semaphore(at_once or len(functions))

    async def run(function: Callable[[], Value]) -> Value:
        async with room:
            return await run_strand(function, inherited)

    return wait(gather(map(run, functions)))


async def gather(awaitables: Iterable[Awaitable[Value]]) -> list[Value]:
    """Unlike asyncio's own, this cancels the rest when one fails, and raises that one's exception as it is."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in awaitables]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()


def _resume(held: list[Held]) -> None:
    for holding in held:
        holding.resume()


def _pause(held: list[Held]) -> None:
    for holding in reversed(held):
        holding.pause()


class _Running:
    """Every strand holds one. It is metered so that its time is not put down to a model that runs beside it.

    It hides the loop, since a user's function may call `asyncio.run`, which refuses to start where it sees one.
    """

    def __init__(self) -> None:
        self._loop, self._usage = asyncio.get_running_loop(), Usage(1, is_read=False)

    def resume(self) -> None:
        asyncio._set_running_loop(None)
        PROCESSOR.start(self._usage)

    def pause(self) -> None:
        PROCESSOR.stop(self._usage)
        asyncio._set_running_loop(self._loop)


def _unless_only_dropped(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Idle tasks go with a `Pipeline` that was never closed, and asyncio would report each of them."""
    if "exception" in context or "task" not in context:
        loop.default_exception_handler(context)


class LoopThread:
    """An event loop on a thread of its own, since the caller's thread may run one already, as a notebook's does."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(_unless_only_dropped)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _serve(self) -> None:
        self._loop.run_forever()
        self._loop.close()

    def submit(self, coroutine: Coroutine[Any, Any, Value]) -> Future[Value]:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop)

    def close(self, seconds: float = 0) -> None:
        """Cancels what is still running, and waits this long at most for it to end."""

        async def end() -> None:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            self._loop.stop()

        self.submit(end())
        self._thread.join(seconds)


def run_to_end(coroutine: Coroutine[Any, Any, Value]) -> Value:
    """As `asyncio.run`, on any thread."""
    thread = LoopThread()
    try:
        return thread.submit(coroutine).result()
    finally:
        thread.close()
