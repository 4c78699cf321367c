"""A queue in front of each model.

Callers submit inputs and wait for their outputs. What the cache holds comes back at once, an input that is already
waiting is not added twice, and each of a replica's lanes takes the next inputs as soon as it is free.
"""

import asyncio
import logging
import math
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import msgpack

from sigmavortex.cache.segment import Entry
from sigmavortex.cache.shelf import MODEL_RECORD, Shelves, key_of
from sigmavortex.concurrency.batcher import mark_as_seen
from sigmavortex.concurrency.waiting import NotWanted, is_still_wanted
from sigmavortex.executors.replicas import FIT, Replica, batch_limit, served_replica
from sigmavortex.model_io import Failure, Served
from sigmavortex.settings.models import ModelSpec
from sigmavortex.storage import Location

# Starts a local model's replicas. Each awaitable gives one when it is loaded.
StartReplicas = Callable[[ModelSpec], Sequence[Awaitable[Replica]]]
# Counting a prompt's tokens is quick, so it has lanes of its own and never waits behind the reading.
_FITTING_LANES = 2
_SECONDS_BETWEEN_CLAIMS = 0.25

_log = logging.getLogger(__name__)


class Activity(NamedTuple):
    """What a model is doing, for the progress line."""

    role: str
    computed: int
    in_flight: int
    trouble: str | None
    # What the run's notes should say of it.
    notes: list[str]


class _Waiting(NamedTuple):
    method: str
    given: Any
    # None for what is not cached.
    key: bytes | None
    future: asyncio.Future[Served]


class Queues:
    """All its methods run on one event loop. Outputs stay packed, so that the callers share the unpacking."""

    def __init__(self, cache: Location, start: StartReplicas) -> None:
        self._shelves, self._start = Shelves(cache), start
        self._queues: dict[str, _Queue] = {}
        self._expected: list[ModelSpec] = []

    async def ask(self, model: ModelSpec, method: str, inputs: Sequence[Any], cached: bool = True) -> list[Served]:
        return await self._queue(model).ask(method, inputs, cached)

    async def expect(self, models: Sequence[ModelSpec]) -> None:
        """A run's models load side by side as soon as it is seen to be cold, and not at all if it is cached."""
        self._expected = list(models)
        if not all(self._queue(model).record.exists() for model in models):
            self._start_expected()

    async def activity(self) -> list[Activity]:
        return [queue.activity() for queue in self._queues.values()]

    async def flush(self) -> None:
        await asyncio.to_thread(self._shelves.flush)

    async def close(self) -> None:
        for queue in self._queues.values():
            await queue.close()
        self._shelves.flush()

    def _queue(self, model: ModelSpec) -> "_Queue":
        if model.key not in self._queues:
            self._queues[model.key] = _Queue(model, self._shelves, self._start, self._start_expected)
        return self._queues[model.key]

    def _start_expected(self) -> None:
        while self._expected:
            self._queue(self._expected.pop()).start()


class _Queue:
    def __init__(self, model: ModelSpec, shelves: Shelves, start: StartReplicas, on_miss: Callable[[], None]) -> None:
        self._model, self._shelves, self._start, self._on_miss = model, shelves, start, on_miss
        self._folder = f"{model.kind}-{model.key[:24]}"
        self.record = shelves.folder / self._folder / MODEL_RECORD
        self._main: asyncio.Queue[_Waiting] = asyncio.Queue()
        self._fitting: asyncio.Queue[_Waiting] = asyncio.Queue()
        self._asked: dict[tuple[str, bytes], asyncio.Future[Served]] = {}
        # How many callers wait for each input. One that nobody waits for any more is not sent.
        self._callers: Counter[asyncio.Future[Served]] = Counter()
        self._replicas: list[Replica] = []
        self._tasks: list[asyncio.Task[None]] = []
        self._starting = 0
        # Why replicas did not start, since the last attempt to start them.
        self._failed_starts: list[Exception] = []
        self._idle_lanes: Counter[asyncio.Queue[_Waiting]] = Counter()
        self._computed = self._in_flight = 0

    def activity(self) -> Activity:
        trouble = next(filter(None, (replica.trouble() for replica in self._replicas)), None)
        notes = [note for replica in self._replicas for note in replica.notes()]
        if self._replicas and (failed := self._failed_starts):
            notes.append(
                f"{len(failed)} replica(s) of the {self._model.label} did not start, so the other "
                f"{len(self._replicas)} did all the work: {str(failed[0]).strip()[:300].rstrip('.')}."
            )
        return Activity(self._model.called, self._computed, self._in_flight, trouble, notes)

    async def ask(self, method: str, inputs: Sequence[Any], cached: bool) -> list[Served]:
        keys = [key_of(given) if cached else None for given in inputs]
        futures, new = [], []
        for key, given in zip(keys, inputs, strict=True):
            if not (future := key and self._asked.get((method, key))):
                future = asyncio.get_running_loop().create_future()
                new.append(_Waiting(method, given, key, future))
                if key:
                    self._asked[method, key] = future
            futures.append(future)
        self._callers.update(futures)
        try:
            await asyncio.shield(self._enqueue(new))
            if pending := {future for future in futures if not future.done()}:
                await asyncio.wait(pending, return_when=asyncio.FIRST_EXCEPTION)
        finally:
            for future in futures:
                self._callers[future] -= 1
                if not self._callers[future]:
                    del self._callers[future]
        if failed := next((future for future in futures if future.done() and future.exception()), None):
            failed.result()
        # An output is new to the one caller who queued its input, and only once.
        ours = {waiting.future for waiting in new}
        outputs = []
        for future in futures:
            outputs.append(future.result() if future in ours else future.result()._replace(is_new=False))
            ours.discard(future)
        return outputs

    async def _enqueue(self, new: list[_Waiting]) -> None:
        try:
            missed = await self._answer_from_cache(new)
            if missed:
                self.start()
                self._on_miss()
        except Exception as error:
            self._fail(new, error)
            return
        for waiting in missed:
            (self._fitting if waiting.method == FIT else self._main).put_nowait(waiting)

    async def _answer_from_cache(self, batch: list[_Waiting], look_again: bool = False) -> list[_Waiting]:
        """Gives those that it lacks."""
        if not (keys := [waiting.key for waiting in batch if waiting.key]):
            return batch
        shelf = self._shelves[f"{self._folder}/{batch[0].method}"]
        if self._shelves.folder.is_local:
            entries = shelf.get(keys, look_again)
        else:
            entries = await asyncio.to_thread(shelf.get, keys, look_again)
        shelf.release(entries)
        for waiting in batch:
            if waiting.key in entries:
                self._finish(waiting, Served(*entries[waiting.key], is_new=False))
        return [waiting for waiting in batch if not waiting.future.done()]

    def start(self) -> None:
        if self._replicas or self._starting:
            return
        self.record.write_json(self._model.loaded_identity())
        starts = [served_replica(self._model)] if self._model.served else self._start(self._model)
        self._starting, self._failed_starts = len(starts), []
        self._tasks += [asyncio.ensure_future(self._add_replica(start)) for start in starts]

    async def _add_replica(self, start: Awaitable[Replica]) -> None:
        """Work goes only to replicas that have loaded, so one that waits for a new node holds nothing up."""
        try:
            replica = await start
        except Exception as error:
            _log.info("A replica of the %s did not start: %r", self._model.label, error)
            self._failed_starts.append(error)
            if not self._replicas and self._starting == 1:  # it was the last that could have
                for line in (self._main, self._fitting):
                    self._fail([line.get_nowait() for _ in range(line.qsize())], self._failed_starts[0])
            return
        finally:
            self._starting -= 1
        _log.info("A replica of the %s is ready, for %d call(s) at once.", self._model.label, replica.lanes)
        self._replicas.append(replica)
        lines = [self._main] * replica.lanes + [self._fitting] * _FITTING_LANES
        self._tasks += [asyncio.ensure_future(self._run_lane(replica, line)) for line in lines]

    async def _run_lane(self, replica: Replica, line: asyncio.Queue[_Waiting]) -> None:
        while True:
            self._idle_lanes[line] += 1
            first = await line.get()
            # Cores share what is waiting. A GPU or a server does better with full batches.
            sharers = 1 if self._model.gpus or self._model.served else self._idle_lanes[line]
            self._idle_lanes[line] -= 1
            count = min(batch_limit(self._model, first.method), math.ceil((1 + line.qsize()) / sharers))
            taken = [first, *(line.get_nowait() for _ in range(count - 1))]
            self._fail([waiting for waiting in taken if not self._is_wanted([waiting])], NotWanted())
            taken = [waiting for waiting in taken if not waiting.future.done()]
            is_still_wanted.set(partial(self._is_wanted, taken))
            try:
                for _, batch in groupby(taken, key=lambda waiting: waiting.method):
                    await self._serve(replica, list(batch))
            except Exception as error:
                self._fail(taken, error)

    def _is_wanted(self, batch: list[_Waiting]) -> bool:
        return any(waiting.future in self._callers for waiting in batch)

    async def _serve(self, replica: Replica, batch: list[_Waiting]) -> None:
        method = batch[0].method
        shelf = self._shelves[f"{self._folder}/{method}"]
        while self._model.served and batch:  # replies may be paid for, so two runs on one cache never ask for the same
            # A list, so that every claim is tried.
            holds_all = all([shelf.claim(waiting.key) for waiting in batch if waiting.key])  # noqa: C419
            batch = await self._answer_from_cache(batch, look_again=True)
            if holds_all:
                break
            shelf.release(waiting.key for waiting in batch if waiting.key)
            await asyncio.sleep(_SECONDS_BETWEEN_CLAIMS)
        if not batch:
            return
        unkept = {waiting.key for waiting in batch if waiting.key}
        self._in_flight += len(batch)
        try:
            outputs = [_packed(served) for served in await replica.run(method, [waiting.given for waiting in batch])]
            done = zip(batch, outputs, strict=True)
            entries = {key: Entry(*served[:2]) for (_, _, key, _), served in done if key and _is_kept(served)}
            shelf.put(entries)
            unkept -= entries.keys()
        finally:
            self._in_flight -= len(batch)
            shelf.release(unkept)
        self._computed += 0 if method == FIT else len(batch)
        for waiting, served in zip(batch, outputs, strict=True):
            self._finish(waiting, served)

    def _finish(self, waiting: _Waiting, served: Served) -> None:
        self._asked.pop((waiting.method, waiting.key or b""), None)
        waiting.future.set_result(served)

    def _fail(self, batch: list[_Waiting], error: Exception) -> None:
        for waiting in batch:
            if not waiting.future.done():
                self._asked.pop((waiting.method, waiting.key or b""), None)
                waiting.future.set_exception(error)
                mark_as_seen(waiting.future)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        for replica in self._replicas:
            await replica.close()
        # The local models are freed now, and not when the garbage collector next finds this queue.
        self._tasks, self._replicas = [], []


def _is_kept(served: Served) -> bool:
    return not isinstance(served.output, Failure)


def _packed(served: Served) -> Served:
    return served._replace(output=msgpack.packb(served.output)) if _is_kept(served) else served
