"""The shards that one process serves."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from sigmavortex.concurrency.metering import PROCESSOR
from sigmavortex.index import dense
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.lexical.matching import Queries, best_matches
from sigmavortex.index.parts import SearchSpace, read_part
from sigmavortex.index.ranking import Hits, View
from sigmavortex.index.shard import Lookup, Shard
from sigmavortex.settings.stages import Bm25

# Makes the spans ready for exact search on other hardware. None leaves them to the CPU.
Accelerate = Callable[[Sequence[dense.Span]], dense.Scan | None]


class SearchRequest(NamedTuple):
    """What the queries of one batch have in common."""

    folder: IndexFolder
    space: SearchSpace
    k: int


class MatchRequest(NamedTuple):
    folder: IndexFolder
    field: str
    queries: Queries
    k: int
    bm25: Bm25
    mean_length: float


class ShardHost:
    """Serves any shard of any index, opening it on first use. It holds no state that a restart could lose."""

    def __init__(self, threads: int = 1, accelerate: Accelerate | None = None) -> None:
        self._threads, self._accelerate = threads, accelerate
        self._map = ThreadPoolExecutor(threads).map if threads > 1 else map
        self._shard = lru_cache(maxsize=4096)(Shard)
        self._exact = lru_cache(maxsize=64)(self._open_exact)
        self._approximate = lru_cache(maxsize=64)(self._open_approximate)
        self._turn = threading.Lock()

    def look_up(self, lookups: Sequence[Lookup]) -> tuple[list[Any], float]:
        """Each lookup's result, and the processor seconds that they took."""
        start = time.thread_time()
        results = [getattr(self._shard(folder, shard), method)(*given) for folder, shard, method, given in lookups]
        return results, time.thread_time() - start

    def match(self, request: MatchRequest, shards: Sequence[int]) -> tuple[Hits, float]:
        """BM25's hits in these shards, and the processor seconds that they took."""
        start = time.thread_time()
        postings = [self._shard(request.folder, shard).postings(request.field) for shard in sorted(shards)]
        hits = best_matches(postings, request.queries, request.k, request.bm25, request.mean_length)
        return hits, time.thread_time() - start

    def search(
        self, request: SearchRequest, shards: Sequence[int], queries: np.ndarray, views: Sequence[View]
    ) -> tuple[Hits, float]:
        """The hits in these shards, and the processor seconds that they took."""
        folder, space, k = request
        if approximate := space.approximate:
            with self._turn, PROCESSOR.measuring(min(self._threads, len(shards))) as usage:
                spans, scan = self._approximate(folder, tuple(shards), space.vectors.name, approximate.name)
                scan.tune(space.how)
                hits = dense.search(spans, scan, queries, k, views, self._map)
        else:
            with self._turn:
                spans, scan = self._exact(folder, tuple(shards), space.vectors.name)
            with PROCESSOR.measuring(self._threads) as usage:
                try:
                    hits = dense.search(spans, scan, queries, k, views, self._map)
                except MemoryError:  # another program has filled the GPU. The CPU finds the same hits
                    on_cpu = dense.CpuScan(spans, self._threads, self._map)
                    hits = dense.search(spans, on_cpu, queries, k, views, self._map)
        return hits, usage.seconds

    def _open_exact(self, folder: IndexFolder, shards: Sequence[int], part: str) -> tuple[list[dense.Span], dense.Scan]:
        spans = [self._shard(folder, shard).span(part) for shard in shards]
        accelerated = self._accelerate(spans) if self._accelerate else None
        return spans, accelerated or dense.CpuScan(spans, self._threads, self._map)

    def _open_approximate(self, folder: IndexFolder, shards: Sequence[int], vectors: str, part: str) -> Any:
        from sigmavortex.index.approximate import ApproximateScan  # FAISS is slow to import

        # FAISS keeps a copy of its own, so the file is not held open.
        indices = ((folder.starts[shard], read_part(folder.file(part, shard))[0].to_numpy()) for shard in shards)
        spans = [self._shard(folder, shard).span(vectors, is_scattered=True) for shard in shards]
        return spans, ApproximateScan(indices, self._map)
