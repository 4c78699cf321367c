"""One shard's answers, in the corpus's row numbers."""

import time
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sigmavortex.errors import InputError
from sigmavortex.index import dense
from sigmavortex.index.folder import IndexFolder
from sigmavortex.index.parts import PASSAGES, Part, as_matrix, read_part
from sigmavortex.index.postings import Postings, Query
from sigmavortex.index.ranking import Hits, View
from sigmavortex.settings.stages import Search

# Makes a shard's vectors ready for exact search.
Exact = Callable[[np.ndarray], dense.Nearest]


class ShardCall(NamedTuple):
    folder: IndexFolder
    shard: int
    method: str
    arguments: tuple[Any, ...]


class ShardHost:
    """Serves any shard of any index, opening it on first use. It holds no state that a restart could lose."""

    def __init__(self, exact: Exact = dense.flat) -> None:
        self._shard = lru_cache(maxsize=1024)(partial(Shard, exact))

    def run(self, call: ShardCall) -> tuple[Any, float]:
        start = time.thread_time()
        return getattr(self._shard(call.folder, call.shard), call.method)(*call.arguments), time.thread_time() - start


class Shard:
    def __init__(self, exact: Exact, folder: IndexFolder, number: int) -> None:
        self._folder, self._number = folder, number
        self._start, self._stop = folder.starts[number : number + 2]
        self._part, self._postings = cache(self._read), cache(self._open_postings)
        self._exact = cache(lambda name: exact(as_matrix(self._part(name)["vector"])))
        self._approximate = cache(lambda name: dense.faiss.deserialize_index(self._part(name)[0].to_numpy()))

    def _read(self, name: str) -> pa.RecordBatch:
        file = self._folder.file(name, self._number)
        try:
            part = read_part(file)
        except pa.ArrowException as error:
            raise InputError(f"{file} is damaged ({error}). Delete it and run the same command again.") from error
        if len(part) != self._stop - self._start and not name.startswith(("postings", "approximate")):
            raise InputError(f"{file} was made for other shards. Delete {file.parent} and run the same command again.")
        return part

    def _open_postings(self, field: str) -> Postings:
        lengths = self._part(Part("field", field=field).name)["length"].to_numpy()
        return Postings(self._part(Part("postings", field=field).name), lengths)

    def _own(self, views: Sequence[View]) -> list[View]:
        return [view.within(self._start, self._stop) for view in views]

    def search(
        self, part: str, queries: np.ndarray, k: int, views: Sequence[View], approximate: str | None, how: Search
    ) -> Hits:
        if approximate:
            nearest = dense.tuned(self._approximate(approximate), how.nprobe, how.ef_search).search
        else:
            nearest = self._exact(part)
        vectors = as_matrix(self._part(part)["vector"])
        return dense.search(vectors, queries, k, self._own(views), nearest, not approximate).shifted(self._start)

    def count_over(self, part: str, queries: np.ndarray, thresholds: np.ndarray, views: Sequence[View]) -> np.ndarray:
        """For each query, how many of the passages that it may see score at or over each rising threshold."""
        scores = queries @ as_matrix(self._part(part)["vector"]).T
        rows = np.arange(scores.shape[1])
        visible = (np.sort(own[view.visible(rows)]) for own, view in zip(scores, self._own(views), strict=True))
        return np.array([len(own) - np.searchsorted(own, thresholds) for own in visible])

    def match(self, field: str, queries: Sequence[Query], k: int, views: Sequence[View], *bm25: float) -> Hits:
        return self._postings(field).match(queries, k, self._own(views), *bm25).shifted(self._start)

    def frequencies(self, field: str, keys: np.ndarray) -> np.ndarray:
        return self._postings(field).frequencies(keys)

    def total_length(self, field: str) -> int:
        return self._postings(field).total_length

    def take(self, part: str, columns: list[str], rows: np.ndarray) -> pa.RecordBatch:
        return self._part(part).select(columns).take(rows - self._start)

    @cached_property
    def _ids(self) -> tuple[np.ndarray, np.ndarray]:
        """Sorted, and their rows."""
        ids = np.array(self._part(PASSAGES.name)["id"].cast(pa.binary()).to_pylist(), bytes)
        order = np.argsort(ids).astype(np.int32)
        return ids[order], order

    def locate(self, ids: np.ndarray) -> dict[str, int]:
        """`ids` are UTF-8 bytes."""
        own, rows = self._ids
        at = np.minimum(np.searchsorted(own, ids), len(own) - 1)
        held = own[at] == ids
        found = zip(ids[held].tolist(), rows[at[held]].tolist(), strict=True)
        return {key.decode(): row + self._start for key, row in found}
