"""A corpus as one thing to search and fetch from, however it is sharded and wherever the shards are."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import Part, as_matrix
from sigmavortex.index.postings import Query
from sigmavortex.index.ranking import Hits, View, merge
from sigmavortex.index.shard import ShardCall
from sigmavortex.settings.stages import Bm25, Search

# Gives each call's result, and the processor seconds that it took in another process.
Scatter = Callable[[list[ShardCall]], list[tuple[Any, float]]]


class ShardedIndex:
    def __init__(self, folder: IndexFolder, scatter: Scatter) -> None:
        self.folder, self.size = folder, folder.size
        self.seconds_elsewhere = 0.0
        self._scatter = scatter
        self.mean_length = cache(lambda field: max(sum(self._all("total_length", field)), 1) / self.size)

    def _run(self, calls: list[ShardCall]) -> list[Any]:
        results, seconds = zip(*self._scatter(calls), strict=True)
        self.seconds_elsewhere += sum(seconds)
        return list(results)

    def _all(self, method: str, *arguments: Any) -> list[Any]:
        return self._run([ShardCall(self.folder, shard, method, arguments) for shard in self.folder.shards])

    def search(
        self,
        part: Part,
        queries: np.ndarray,
        k: int,
        views: Sequence[View],
        approximate: Part | None = None,
        how: Search | None = None,
    ) -> Hits:
        queries = np.ascontiguousarray(queries, np.float32)
        return merge(self._all("search", part.name, queries, k, views, approximate and approximate.name, how))

    def count_over(self, part: Part, queries: np.ndarray, thresholds: np.ndarray, views: Sequence[View]) -> np.ndarray:
        return np.sum(self._all("count_over", part.name, queries, thresholds, views), axis=0)

    def frequencies(self, field: str, keys: np.ndarray) -> np.ndarray:
        """How many passages of the whole corpus hold each key."""
        return np.sum(self._all("frequencies", field, np.asarray(keys, np.int64)), axis=0)

    def idf(self, field: str, keys: np.ndarray) -> np.ndarray:
        """Lucene's: log(1 + (N − df + ½) / (df + ½))."""
        return np.log((self.size + 1) / (self.frequencies(field, keys) + 0.5))

    def match(
        self, field: str, queries: Sequence[Mapping[int, float]], k: int, views: Sequence[View], bm25: Bm25
    ) -> Hits:
        """The best passages by BM25. A query gives each of its keys a positive weight, which multiplies the idf."""
        keys = np.fromiter((key for query in queries for key in query), np.int64)
        weights = np.fromiter((weight for query in queries for weight in query.values()), float) * self.idf(field, keys)
        ends = np.cumsum([len(query) for query in queries], dtype=int)
        weighted = list(map(Query, np.split(keys, ends)[:-1], np.split(weights, ends)[:-1]))
        return merge(self._all("match", field, weighted, k, views, bm25.k1, bm25.b, self.mean_length(field)))

    def take(self, part: Part, columns: list[str], rows: np.ndarray) -> tuple[pa.RecordBatch, np.ndarray]:
        """The distinct rows of a part, and where among them each of `rows` is. Padding (−1) gets row 0's values."""
        distinct, places = np.unique(np.maximum(rows, 0).astype(np.int64), return_inverse=True)
        pieces = np.split(distinct, np.searchsorted(distinct, self.folder.starts[1:-1]))
        wanted = [(shard, own) for shard, own in enumerate(pieces) if len(own)] or [(0, distinct)]
        calls = [ShardCall(self.folder, shard, "take", (part.name, columns, own)) for shard, own in wanted]
        return pa.concat_batches(self._run(calls)), places.reshape(np.shape(rows))

    def values(self, part: Part, column: str, rows: np.ndarray) -> np.ndarray:
        """One column in the shape of `rows`, with a further axis if it holds vectors."""
        batch, places = self.take(part, [column], rows)
        is_vector = pa.types.is_fixed_size_list(batch[0].type)
        return (as_matrix(batch[0]) if is_vector else batch[0].to_numpy(zero_copy_only=False))[places]

    def locate(self, ids: Iterable[str]) -> dict[str, int]:
        """The row of each id that the corpus holds."""
        wanted = np.array(sorted({key.encode() for key in ids}), bytes)
        shards = self._all("locate", wanted) if len(wanted) else []
        return {key: row for found in shards for key, row in found.items()}
