"""What every task is given: the models and the shards, behind the cache. It is the same in every executor."""

import gc
import random
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import chain
from typing import Any

import msgpack
import numpy as np

from sigmavortex.cache.segment import Entry
from sigmavortex.cache.shelf import Shelves, key_of
from sigmavortex.concurrency.batcher import Batcher
from sigmavortex.concurrency.waiting import gather, run_strand, wait
from sigmavortex.index.brought import IndexWithBrought
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.host import MatchRequest, SearchRequest, ShardHost
from sigmavortex.index.ranking import Hits, View, merge
from sigmavortex.index.shard import Lookup
from sigmavortex.model_io import Failure, Served
from sigmavortex.runtime import ledger
from sigmavortex.settings.models import ModelSpec
from sigmavortex.storage import Location

# Calls a method of an object that lives on another thread or in another process.
Endpoint = Callable[..., Awaitable[Any]]
# Messages to one local model that are under way at once. What is asked meanwhile joins the next one.
_MESSAGES_AT_ONCE = 64
# One search runs while the next travels.
_SEARCHES_AT_ONCE = 2
# Its own, so that the random numbers of a user's program are left alone.
_RANDOM = random.Random()
# Thousands of questions are under way at once, and Python's own thresholds would have their objects gone through again
# and again, for a sixth of a method's time.
GARBAGE_THRESHOLDS = 50_000, 3, 3


@contextmanager
def collecting_garbage_seldom() -> Iterator[None]:
    before = gc.get_threshold()
    gc.set_threshold(*GARBAGE_THRESHOLDS)
    try:
        yield
    finally:
        gc.set_threshold(*before)


class Services:
    """One for each worker. Its methods are called from strands, and wait for their results."""

    def __init__(self, cache: Location, queues: Endpoint, is_beside_shards: bool) -> None:
        self._shelves, self._queues = Shelves(cache), queues
        self._batchers: dict[tuple[str, str], Batcher[Any, Served]] = {}
        self.shards = ShardRouter(is_beside_shards)

    async def run(self, function: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return await run_strand(partial(function, self, *arguments))
        finally:
            self._shelves.flush()

    def index(self, folder: IndexFolder) -> IndexWithBrought:
        return IndexWithBrought(folder, self.shards)

    def ask(self, model: ModelSpec, method: str, inputs: Sequence[Any], cached: bool = True) -> list[Served]:
        if model.served or not cached:  # a server's replies come one by one, and none should wait for another's
            packed = wait(self._send(model, method, inputs, cached))
        else:
            if (model.key, method) not in self._batchers:
                self._batchers[model.key, method] = Batcher(partial(self._send, model, method), _MESSAGES_AT_ONCE)
            packed = wait(self._batchers[model.key, method].submit(inputs))
        return [
            served if isinstance(served.output, Failure) else served._replace(output=msgpack.unpackb(served.output))
            for served in packed
        ]

    async def _send(
        self, model: ModelSpec, method: str, inputs: Sequence[Any], cached: bool = True
    ) -> Sequence[Served]:
        return await self._queues("ask", model, method, inputs, cached)

    def recall(self, shelf: str, inputs: Sequence[Any]) -> list[Served | None]:
        keys = list(map(key_of, inputs))
        entries = self._shelves[shelf].get(keys)
        return [
            Served(msgpack.unpackb(entry.packed_output), entry.seconds, False) if (entry := entries.get(key)) else None
            for key in keys
        ]

    def keep(self, shelf: str, inputs: Sequence[Any], outputs: Sequence[Served]) -> None:
        entries = (Entry(msgpack.packb(served.output), served.seconds) for served in outputs)
        self._shelves[shelf].put(dict(zip(map(key_of, inputs), entries, strict=True)))


class ShardRouter:
    """Sends each search to the hosts of the shards. On one machine, a worker looks things up in the files itself."""

    def __init__(self, is_beside_shards: bool) -> None:
        # The executor sets these once the index is built.
        self.hosts: Sequence[Endpoint] = ()
        self._is_beside_shards, self._own_host = is_beside_shards, ShardHost()
        self._searches: dict[SearchRequest, Batcher[tuple[np.ndarray, View], tuple[np.ndarray, np.ndarray, float]]] = {}

    @property
    def are_here(self) -> bool:
        return self._is_beside_shards or not self.hosts

    def look_up(self, lookups: list[Lookup]) -> list[Any]:
        if self.are_here:
            return self._own_host.look_up(lookups)[0]
        # One message to a host, however many shards it has: the queries then travel once.
        places = self._by_host(lookups[0].folder, [lookup.shard for lookup in lookups])

        async def send() -> list[Any]:
            return await gather(host("look_up", [lookups[place] for place in held]) for host, held in places.items())

        results, seconds = zip(*wait(send()), strict=True)
        ledger.current_bill().common_seconds += sum(seconds)
        by_place = dict(zip(chain(*places.values()), chain(*results), strict=True))
        return [by_place[place] for place in range(len(lookups))]

    def match(self, request: MatchRequest) -> Hits:
        if self._is_beside_shards or not self.hosts:
            return self._own_host.match(request, request.folder.shards)[0]
        shards = self._by_host(request.folder, request.folder.shards)

        async def send() -> list[Any]:
            return await gather(host("match", request, held) for host, held in shards.items())

        hits, seconds = zip(*wait(send()), strict=True)
        ledger.current_bill().common_seconds += sum(seconds)
        return merge(list(hits))

    def search(self, request: SearchRequest, queries: np.ndarray, views: Sequence[View]) -> tuple[Hits, float]:
        """The searches of many strands go together, since a scan of the corpus costs little more for many queries."""
        if request not in self._searches:
            self._searches[request] = Batcher(partial(self._search_all, request), _SEARCHES_AT_ONCE)
        found = wait(self._searches[request].submit(list(zip(queries, views, strict=True))))
        rows, scores, seconds = zip(*found, strict=True)
        return Hits(np.stack(rows), np.stack(scores)), sum(seconds)

    async def _search_all(
        self, request: SearchRequest, searches: list[tuple[np.ndarray, View]]
    ) -> list[tuple[np.ndarray, np.ndarray, float]]:
        queries, views = np.stack([query for query, _ in searches]), [view for _, view in searches]
        shards = self._by_host(request.folder, request.folder.shards)
        replies = await gather(host("search", request, held, queries, views) for host, held in shards.items())
        hits, seconds = zip(*replies, strict=True)
        return [(rows, scores, sum(seconds) / len(searches)) for rows, scores in zip(*merge(list(hits)), strict=True)]

    def _by_host(self, folder: IndexFolder, shards: Sequence[int]) -> dict[Endpoint, list[int]]:
        """The places in `shards`. A shard always goes to one host or, where hosts outnumber shards, to one of a few."""
        first = len(folder.shards) * _RANDOM.randrange(max(len(self.hosts) // len(folder.shards), 1))
        places = defaultdict(list)
        for place, shard in enumerate(shards):
            places[self.hosts[(first + shard) % len(self.hosts)]].append(place)
        return places
