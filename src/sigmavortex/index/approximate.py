"""A shard's approximate index, with FAISS."""

import math
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any, cast

import faiss
import numpy as np

from sigmavortex.errors import InputError
from sigmavortex.index.dense import Map, best_of
from sigmavortex.settings.stages import COMPACT, Search

_TRAINING_VECTORS = 100_000
# A shard with fewer vectors than this, or than they have dimensions, cannot train every family: some end the process.
_FEWEST_TO_TRAIN = 256
# FAISS sums a byte for each of a vector's codes in 16 bits, which far more of them could overflow.
_MOST_CODES = 512
# Narrower vectors need finer codes to keep their order.
_WIDE = 384
# A shard is first asked for this many times its even share of the hits, and for no fewer than the second.
_TIMES_ITS_SHARE, _FEWEST_HITS = 4, 32


class ApproximateScan:
    """The shards' indices as one. Only their best hits are scored again, so few vectors are read from disk."""

    # Its hits are all that there is to score again.
    rounding = None

    def __init__(self, shards: Iterable[tuple[int, np.ndarray]], map_: Map = map) -> None:
        """Takes each shard's first row and serialised index."""
        self._shards = [(start, faiss.deserialize_index(serialised)) for start, serialised in shards]
        for _, index in self._shards:
            if isinstance(index, faiss.IndexPQFastScan):
                index.qbs = 0x222  # two queries at a time fit AVX2's registers, which saves a tenth
        self._map, self._tuning = map_, cast(Search | None, None)

    def tune(self, how: Search) -> None:
        for _, index in self._shards if how != self._tuning else []:
            for name, value in (("nprobe", how.nprobe), ("efSearch", how.ef_search)):
                with suppress(RuntimeError):  # each applies to one family of indices
                    faiss.ParameterSpace().set_index_parameter(index, name, value)
        self._tuning = how

    def nearest(self, queries: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        """Ranking many hits in each of many shards is slow, so only those that may hold more are asked for all."""
        few = min(depth, max(_TIMES_ITS_SHARE * depth // len(self._shards), _FEWEST_HITS))
        found = list(self._map(partial(_nearest, queries, few), self._shards))
        padding = np.full((len(queries), depth), -np.inf, np.float32), np.full((len(queries), depth), -1)
        scores, rows = best_of([padding, *found], depth)
        if few == depth:
            return scores, rows
        cut = scores.min(axis=1)
        asked = [np.flatnonzero(first[:, -1] > cut) for first, _ in found]
        again = [(numbers, shard) for numbers, shard in zip(asked, self._shards, strict=True) if len(numbers)]
        deeper = self._map(lambda each: _nearest(queries[each[0]], depth, each[1]), again)
        for (numbers, (start, index)), hits in zip(again, deeper, strict=True):
            is_other = (rows[numbers] < start) | (rows[numbers] >= start + index.ntotal)
            others = np.where(is_other, scores[numbers], -np.inf), np.where(is_other, rows[numbers], -1)
            scores[numbers], rows[numbers] = best_of([others, hits], depth)
        return scores, rows


def _nearest(queries: np.ndarray, depth: int, shard: tuple[int, Any]) -> tuple[np.ndarray, np.ndarray]:
    faiss.omp_set_num_threads(1)  # shards run side by side, and torch brings an OpenMP of its own
    start, index = shard
    scores, rows = index.search(queries, min(depth, index.ntotal))
    return np.where(rows >= 0, scores, -np.inf), np.where(rows >= 0, rows + start, -1)


def check_factory(factory: str) -> None:
    """Tries the string on a dimension that most product quantisers divide."""
    _new_index(768 * 5, factory)


def bytes_per_vector(dimension: int, factory: str) -> int:
    """Its code, and its id or its links in a graph."""
    index = _new_index(dimension, factory)
    if hasattr(index, "hnsw"):
        return int(index.storage.sa_code_size() + 4 * index.hnsw.nb_neighbors(0))
    try:
        return int(index.sa_code_size()) + 8 * (factory != COMPACT)
    except RuntimeError:  # a family that does not say
        return 4 * dimension


def train(vectors: np.ndarray, factory: str) -> np.ndarray:
    """The serialised index. A shard too small to train it, such as a corpus's last, is searched exactly."""
    count, dimension = vectors.shape
    index, exact = _new_index(dimension, factory), faiss.IndexFlatIP(dimension)
    needs_many = isinstance(index, faiss.IndexPreTransform) or "NSG" in factory or "NNDescent" in factory
    if needs_many and count < max(_FEWEST_TO_TRAIN, dimension):
        index = exact
    try:
        index.train(vectors[:: -(-count // _TRAINING_VECTORS)])
    except RuntimeError as error:
        if "training points" not in str(error):
            raise _unusable(factory, error) from error
        index = exact
    index.add(vectors)
    return faiss.serialize_index(index)


def _compact_factory(dimension: int) -> str:
    """Four bits for three dimensions, a 24th of float32, in the layout that FAISS scans in registers."""
    group = max(3 if dimension >= _WIDE else 2, math.ceil(dimension / _MOST_CODES))
    codes = math.ceil(dimension / group)
    return f"Pad{codes * group}," * bool(dimension % group) + f"PQ{codes}x4fs"


def _new_index(dimension: int, factory: str) -> Any:
    try:
        return faiss.index_factory(
            dimension, _compact_factory(dimension) if factory == COMPACT else factory, faiss.METRIC_INNER_PRODUCT
        )
    except RuntimeError as error:
        raise _unusable(factory, error) from error


def _unusable(factory: str, error: RuntimeError) -> InputError:
    reason = str(error).rpartition(": ")[2]
    return InputError(f"FAISS cannot use search.factory {factory!r} on these vectors: {reason}")
