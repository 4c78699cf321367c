"""A user's function runs on a thread of its own, and hands its searches and model calls to the worker's event loop.

Threads take turns while they compute, and overlap while they wait. So the calls of a block's questions reach a model
as one batch, a question is not billed for another's computing, and a model that is loaded on first use loads once.
"""

import asyncio
import inspect
import queue
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from contextvars import Context, ContextVar
from functools import partial
from io import FileIO
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from sigmavortex.concurrency.waiting import run_strand, wait
from sigmavortex.errors import InputError, ModelStopped, QuestionsFailed
from sigmavortex.runtime import ledger

Value = TypeVar("Value")

# A thread that computes for less than this share of a glance is taken to be waiting. Glances grow with its turn.
_BUSY_SHARE, _SHORTEST_GLANCE, _LONGEST_TURN = 0.1, 0.0002, 120

_current: ContextVar["UserThread | None"] = ContextVar("user thread", default=None)
# An item for each thread that runs. A semaphore would go through all who wait for it, each time it is released.
_room: WeakKeyDictionary[asyncio.AbstractEventLoop, dict[Hashable, asyncio.Queue[None]]] = WeakKeyDictionary()
# Starting a thread costs more than all else that it does for a question, so one that is done waits a while for more.
_SECONDS_IDLE = 2
_idle: list[queue.SimpleQueue[Callable[[], None]]] = []


def _on_a_daemon(work: Callable[[], None]) -> None:
    """A `ThreadPoolExecutor` would hold up the process's exit for a thread that is stuck in the user's code."""
    try:
        _idle.pop().put(work)
    except IndexError:
        (inbox := queue.SimpleQueue[Callable[[], None]]()).put(work)
        threading.Thread(target=_work_until_idle, args=(inbox,), daemon=True).start()


def _work_until_idle(inbox: queue.SimpleQueue[Callable[[], None]]) -> None:
    while True:
        try:
            Context().run(inbox.get(timeout=_SECONDS_IDLE))
            _idle.append(inbox)
        except queue.Empty:
            with suppress(ValueError):  # it has just been taken, and its work is on the way
                return _idle.remove(inbox)


class QuestionEnded(BaseException):
    """Unwinds a function whose question has failed or was cancelled. `except Exception` does not catch it."""


class UserThread:
    """One run of a function for one question. `query.map` makes a child for each item."""

    def __init__(self, kind: str, most: int, parent: "UserThread | None" = None, place: int = 0) -> None:
        """At most `most` threads of one kind and depth run at once. None waits for one of its own kind and depth."""
        self.kind, self.most = kind, most
        self.root: UserThread = parent.root if parent else self
        self.branch: tuple[int, ...] = (*parent.branch, place) if parent else ()
        self.bill = ledger.Bill(1)
        # Only the root's is set: why one of the question's calls failed.
        self.failure: BaseException | None = None
        self._has_ended = False
        self._tasks: set[asyncio.Task[None]] = set()
        # It gets an item whenever the thread has stopped to wait for the loop.
        self._turn_ends: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._native_id: int | None = None
        self._clock: int | None = None
        self._used_before = 0.0
        # Its own time is that in which none of its calls is under way, since those are billed by themselves.
        self._lock, self._calls, self._own_since, self._own_seconds = threading.Lock(), 0, 0.0, 0.0

    def current(self) -> "UserThread":
        """The descendant that is calling. A thread that the user's code started counts as this one."""
        thread = _current.get()
        return thread if thread and thread.root is self else self

    # On the event loop

    def run(self, function: Callable[[], Value]) -> Value:
        """Called from a strand. A failed call is raised here, whatever the function made of it."""
        result, error = wait(self._run(function))
        self.bill.charge([0], [self._own_seconds])
        if error := self.root.failure or error:
            raise error
        return result

    async def _run(self, function: Callable[[], Any]) -> tuple[Any, BaseException | None]:
        self._loop = asyncio.get_running_loop()
        rooms, key = _room.setdefault(self._loop, {}), (self.kind, len(self.branch), self.most)
        room = rooms[key] = rooms.get(key) or asyncio.Queue(self.most)
        await room.put(None)
        ended: asyncio.Future[tuple[Any, BaseException | None]] = self._loop.create_future()
        try:
            _on_a_daemon(partial(self._main, function, ended))
            self._wait_for_its_turn_to_end()
            return await ended
        finally:
            self._has_ended = True
            room.get_nowait()
            for task in self._tasks:
                task.cancel()

    def _start(self, work: Callable[[], Any], reply: queue.SimpleQueue[Any]) -> None:
        if self._has_ended or self.root.failure:
            reply.put((None, QuestionEnded()))
            return

        def on_end(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if task.cancelled():
                reply.put((None, QuestionEnded()))

        self._tasks.add(task := self._loop.create_task(self._serve(work, reply)))
        task.add_done_callback(on_end)

    async def _serve(self, work: Callable[[], Any], reply: queue.SimpleQueue[Any]) -> None:
        try:
            outcome: tuple[Any, BaseException | None] = await run_strand(work, [self.bill]), None
        except (Exception, QuestionEnded) as error:
            outcome = None, error
        self._turn_ends = queue.SimpleQueue()
        reply.put(outcome)
        self._wait_for_its_turn_to_end()

    def _wait_for_its_turn_to_end(self) -> None:
        """It holds up the loop for as long as the thread computes."""
        start = used = self._processor_seconds()
        glance = _SHORTEST_GLANCE
        while True:
            with suppress(queue.Empty):
                return self._turn_ends.get(timeout=glance)
            before, used = used, self._processor_seconds()
            is_busy = used - before >= _BUSY_SHARE * glance or self._waits_for_a_core()
            if not is_busy or used - start > _LONGEST_TURN:
                return None
            glance = min(max(glance, (used - start) / 4), 1)

    def _waits_for_a_core(self) -> bool:
        """Or for the disk. Only Linux tells."""
        if self._native_id is None:  # it has yet to start
            return True
        with suppress(OSError), FileIO(f"/proc/self/task/{self._native_id}/stat") as state:
            return state.read(256).rpartition(b") ")[2][:1] in (b"R", b"D")
        return False

    def _processor_seconds(self) -> float:
        with suppress(OSError):  # the thread has ended
            return 0 if self._clock is None else time.clock_gettime(self._clock) - self._used_before
        return 0

    # On the user's threads

    def _main(self, function: Callable[[], Any], ended: asyncio.Future[Any]) -> None:
        if hasattr(time, "pthread_getcpuclockid"):  # macOS has none, and there a turn is one glance
            self._used_before = time.thread_time()
            self._clock = time.pthread_getcpuclockid(threading.get_ident())
        self._native_id = threading.get_native_id()
        _current.set(self)
        self._own_since = time.perf_counter()
        outcome: tuple[Any, BaseException | None]
        try:
            result = function()
            outcome = asyncio.run(result) if inspect.iscoroutine(result) else result, None
        except (Exception, QuestionEnded) as error:
            outcome = None, error
        except BaseException as error:  # such as SystemExit, which would end the event loop
            outcome = None, InputError(f"It raised {error!r}.").with_traceback(error.__traceback__)
        self._count_calls(+1)
        with suppress(RuntimeError):  # the loop has been closed
            self._loop.call_soon_threadsafe(lambda: None if ended.done() else ended.set_result(outcome))
        self._turn_ends.put(None)

    def call(self, work: Callable[[], Value], runs_users_code: bool = False) -> Value:
        """Runs the work as a strand. If it fails the question ends, unless the user's own code raised the error."""
        reply: queue.SimpleQueue[tuple[Any, BaseException | None]] = queue.SimpleQueue()
        self._count_calls(+1)
        try:
            self._loop.call_soon_threadsafe(self._start, work, reply)
        except RuntimeError:
            raise QuestionEnded from None
        self._turn_ends.put(None)
        result, error = reply.get()
        self._count_calls(-1)
        if error is None:
            return result
        is_users = runs_users_code and not isinstance(error, QuestionsFailed | ModelStopped)
        if isinstance(error, QuestionEnded) or (is_users and not self.root.failure):
            raise error
        self.root.failure = self.root.failure or error
        raise QuestionEnded

    def _count_calls(self, change: int) -> None:
        with self._lock:
            now = time.perf_counter()
            if not self._calls:
                self._own_seconds += now - self._own_since
            self._calls, self._own_since = self._calls + change, now
