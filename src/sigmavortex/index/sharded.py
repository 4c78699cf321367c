"""A corpus as one thing to search and fetch from, however it is sharded and wherever the shards are."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from sigmavortex.hashing import text_key
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.host import MatchRequest, SearchRequest
from sigmavortex.index.lexical.matching import Queries
from sigmavortex.index.parts import PASSAGES, Part, SearchSpace, as_matrix, vectors_part
from sigmavortex.index.ranking import Hits, View
from sigmavortex.index.shard import Lookup
from sigmavortex.model_io import unit_length
from sigmavortex.records import Passage
from sigmavortex.settings.models import EncoderSpec
from sigmavortex.settings.stages import Bm25


class Shards(Protocol):
    """The way to the shards' hosts."""

    @property
    def are_here(self) -> bool:
        """Whether a lookup reads the files itself, and so waits for nothing."""

    def look_up(self, lookups: list[Lookup]) -> list[Any]: ...

    def match(self, request: MatchRequest) -> Hits: ...

    def search(self, request: SearchRequest, queries: np.ndarray, views: Sequence[View]) -> tuple[Hits, float]:
        """The hits in the whole corpus, and the processor seconds that they cost."""


class ShardedIndex:
    def __init__(self, folder: IndexFolder, shards: Shards) -> None:
        self.folder, self.size = folder, folder.size
        self.shards = shards
        self.mean_length = cache(lambda field: max(sum(self._in_all("total_length", field)), 1) / self.size)

    def _in_all(self, method: str, *arguments: Any) -> list[Any]:
        return self.shards.look_up([Lookup(self.folder, shard, method, arguments) for shard in self.folder.shards])

    def search(self, space: SearchSpace, queries: np.ndarray, k: int, views: Sequence[View]) -> tuple[Hits, float]:
        """The top k by inner product for [queries, dimensions], and the processor seconds that they cost."""
        request = SearchRequest(self.folder, space, k)
        return self.shards.search(request, np.ascontiguousarray(queries, np.float32), views)

    def count_over(self, part: Part, queries: np.ndarray, thresholds: np.ndarray, views: Sequence[View]) -> np.ndarray:
        return np.sum(self._in_all("count_over", part, queries, thresholds, views), axis=0)

    def frequencies(self, field: str, keys: np.ndarray) -> np.ndarray:
        """How many passages of the whole corpus hold each key."""
        distinct, places = np.unique(np.asarray(keys, np.int64), return_inverse=True)
        return np.sum(self._in_all("frequencies", field, distinct), axis=0)[places]

    def idf(self, field: str, keys: np.ndarray) -> np.ndarray:
        """Lucene's: log(1 + (N − df + ½) / (df + ½))."""
        return np.log((self.size + 1) / (self.frequencies(field, keys) + 0.5))

    def match(
        self, field: str, queries: Sequence[Mapping[int, float]], k: int, views: Sequence[View], bm25: Bm25
    ) -> Hits:
        """The best passages by BM25. A query gives each of its keys a positive weight, which multiplies the idf."""
        keys = np.fromiter((key for query in queries for key in query), np.int64)
        weights = np.fromiter((weight for query in queries for weight in query.values()), float) * self.idf(field, keys)
        batch = Queries.of(keys, weights, list(map(len, queries)), views)
        return self.shards.match(MatchRequest(self.folder, field, batch, k, bm25, self.mean_length(field)))

    def take(self, part: Part, columns: list[str], rows: np.ndarray) -> tuple[pa.RecordBatch, np.ndarray]:
        """The distinct rows of a part, and where among them each of `rows` is. Padding (−1) gets row 0's values."""
        distinct, places = np.unique(np.maximum(rows, 0).astype(np.int64), return_inverse=True)
        by_shard = np.split(distinct, np.searchsorted(distinct, self.folder.starts[1:-1]))
        wanted = [(shard, held) for shard, held in enumerate(by_shard) if len(held)] or [(0, distinct)]
        lookups = [Lookup(self.folder, shard, "take", (part.name, columns, held)) for shard, held in wanted]
        return pa.concat_batches(self.shards.look_up(lookups)), places.reshape(np.shape(rows))

    def values(self, part: Part, column: str, rows: np.ndarray) -> np.ndarray:
        """One column in the shape of `rows`, with a further axis if it holds vectors."""
        batch, places = self.take(part, [column], rows)
        is_vector = pa.types.is_fixed_size_list(batch[0].type)
        return (as_matrix(batch[0]) if is_vector else batch[0].to_numpy(zero_copy_only=False))[places]

    def unit_vectors(self, encoder: EncoderSpec, rows: np.ndarray) -> np.ndarray:
        """The passages' vectors for cosines: in the shape of `rows`, with a further axis."""
        vectors = self.values(vectors_part(encoder), "vector", rows)
        return vectors if encoder.gives_unit_vectors else unit_length(vectors)

    def passages(self, rows: np.ndarray) -> list[Passage]:
        batch, places = self.take(PASSAGES, ["id", "title", "text"], rows)
        distinct = list(map(Passage, *batch.to_pydict().values()))
        return [distinct[place] for place in places.tolist()]

    def locate(self, ids: Iterable[str]) -> dict[str, int]:
        """The row of each id that the corpus holds."""
        by_key = {text_key(passage_id): passage_id for passage_id in ids}
        keys = np.sort(np.fromiter(by_key, np.int64))
        return {
            by_key[key]: row
            for held, rows in (self._in_all("locate", keys) if by_key else [])
            for key, row in zip(keys[held].tolist(), rows.tolist(), strict=True)
        }
