"""BM25 over a field's postings. Weights and the mean length come from the whole corpus."""

from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sigmavortex.index.lexical import max_score
from sigmavortex.index.ranking import Hits, View
from sigmavortex.settings.stages import Bm25


class Queries(NamedTuple):
    """A batch, end to end. Query `n` has the entries from `*_starts[n]` to `*_starts[n + 1]`."""

    # Each query's keys are listed lightest first.
    keys: np.ndarray
    weights: np.ndarray
    key_starts: np.ndarray
    # Rising corpus rows: those that a query sees, or else those that are hidden from it.
    listed: np.ndarray
    listed_starts: np.ndarray
    sees_only_listed: np.ndarray

    @classmethod
    def of(cls, keys: np.ndarray, weights: np.ndarray, sizes: Sequence[int], views: Sequence[View]) -> "Queries":
        numbers = np.arange(len(sizes)).repeat(sizes)
        order = np.lexsort((weights, numbers))
        order = order[weights[order] > 0]
        listed = [sorted(view.hidden if view.only is None else {*view.only} - {*view.hidden}) for view in views]
        return cls(
            keys[order],
            weights[order],
            numbers[order].searchsorted(np.arange(len(sizes) + 1)),
            np.fromiter(chain.from_iterable(listed), np.int64),
            np.fromiter(accumulate(map(len, listed), initial=0), np.int64),
            np.array([view.only is not None for view in views], bool),
        )


class Postings:
    """Those of one shard."""

    def __init__(self, postings: pa.RecordBatch, lengths: np.ndarray, first_row: int) -> None:
        self._keys = postings["key"].to_numpy()
        self._offsets = postings["rows"].offsets.to_numpy()
        self.arrays = (*(postings[name].values.to_numpy() for name in ("rows", "counts")), lengths)
        self.first_row, self.total_length = first_row, int(lengths.sum())

    def spans(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each key's postings start and stop."""
        at = self._keys.searchsorted(keys)
        return self._offsets[at], self._offsets[at + (self._keys[at] == keys)]

    def frequencies(self, keys: np.ndarray) -> np.ndarray:
        starts, stops = self.spans(keys)
        return stops - starts


def best_matches(shards: Sequence[Postings], queries: Queries, k: int, bm25: Bm25, mean: float) -> Hits:
    """The top k by Σ weight · count / (count + k1 · (1 − b + b · length / mean)), of passages that hold any key.

    The shards are in row order. What the earlier ones hold spares the later ones most of their postings.
    """
    heaps = np.zeros((len(queries.sees_only_listed), k), np.int64)
    # Arrays that came from another process are read-only, for which numba would compile a second time.
    queries = Queries(*map(np.array, queries))
    damping = float(bm25.k1 * (1 - bm25.b)), bm25.k1 * bm25.b / mean
    order = queries.keys.argsort()  # rising keys are found soonest
    rising, places = queries.keys[order], order.argsort()
    for shard in shards:
        starts, stops = (bounds[places] for bounds in shard.spans(rising))
        scan = max_score.scanner(int((stops - starts).sum()))
        scan(heaps, queries, starts, stops, shard.arrays, shard.first_row, damping)
    return max_score.as_hits(heaps)
