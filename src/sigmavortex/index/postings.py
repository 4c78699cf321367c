"""BM25 over a field's postings in one shard. Weights and the mean length come from the whole corpus."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.index.ranking import Hits, View

# Sorting a posting costs about as much as passing over this many passages.
_SORTING_COST = 16


class WeightedKeys(NamedTuple):
    keys: np.ndarray
    weights: np.ndarray


def invert(field: pa.RecordBatch) -> pa.Table:
    keys = field["keys"].flatten().to_numpy()
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    offsets = np.append(starts, len(keys))
    rows = pc.list_parent_indices(field["keys"]).to_numpy().astype(np.int32)[order]
    counts = field["counts"].flatten().to_numpy()[order]
    lists = {
        name: pa.LargeListArray.from_arrays(offsets, values) for name, values in (("rows", rows), ("counts", counts))
    }
    # A last key that no word has: a lookup never runs off the end, and the table is never empty.
    end = pa.table(
        {"key": [np.iinfo(np.int64).max]} | {name: pa.array([[]], values.type) for name, values in lists.items()}
    )
    return pa.concat_tables([pa.table({"key": distinct} | lists), end])


class Postings:
    def __init__(self, postings: pa.RecordBatch, lengths: np.ndarray) -> None:
        self._keys = postings["key"].to_numpy()
        self._offsets = postings["rows"].offsets.to_numpy()
        self._rows, self._counts = (postings[name].values.to_numpy() for name in ("rows", "counts"))
        self._lengths, self.total_length = lengths, int(lengths.sum())

    def _spans(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        at = np.searchsorted(self._keys, keys)
        return self._offsets[at], np.where(self._keys[at] == keys, self._offsets[at + 1] - self._offsets[at], 0)

    def frequencies(self, keys: np.ndarray) -> np.ndarray:
        return self._spans(keys)[1]

    def match(
        self, queries: Sequence[WeightedKeys], k: int, views: Sequence[View], k1: float, b: float, mean: float
    ) -> Hits:
        """Σ weight · count / (count + k1 · (1 − b + b · length / mean)), for the passages that hold any key."""
        hits = Hits.empty(len(queries), k)
        for number, (query, view) in enumerate(zip(queries, views, strict=True)):
            starts, sizes = self._spans(query.keys)
            if not sizes.any():
                continue
            at = np.repeat(starts - sizes.cumsum() + sizes, sizes) + np.arange(sizes.sum())
            rows, counts = self._rows[at], self._counts[at]
            damping = k1 * (1 - b + b * self._lengths[rows] / mean)
            rows, scores = self._summed(rows, np.repeat(query.weights, sizes) * counts / (counts + damping))
            visible = view.visible(rows)
            hits.put(number, visible, scores if visible is rows else scores[np.searchsorted(rows, visible)])
        return hits

    def _summed(self, rows: np.ndarray, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rows whose gains sum to more than 0, rising, and those sums. Rare keys cost no pass over the shard."""
        if len(rows) * _SORTING_COST < len(self._lengths):
            distinct, places = np.unique(rows, return_inverse=True)
            sums = np.bincount(places, gains)
            return distinct[sums > 0], sums[sums > 0]
        sums = np.bincount(rows, gains)
        distinct = np.flatnonzero(sums > 0)
        return distinct, sums[distinct]
