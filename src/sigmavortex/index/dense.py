"""Inner-product search in one shard, with FAISS."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import faiss
import numpy as np

from sigmavortex.errors import InputError
from sigmavortex.index.ranking import Hits, View

# FAISS sums in float32, in an order that depends on the shard's size. Its hits are scored again in float64, and enough
# are fetched that none within its rounding error of the cut is missed.
_ROUNDING = 1e-5
_SPARE = 16
_TRAINING_VECTORS = 100_000

# From queries and a depth to the best scores and their rows.
Nearest = Callable[[np.ndarray, int], tuple[np.ndarray, np.ndarray]]


def flat(vectors: np.ndarray) -> Nearest:
    return lambda queries, depth: faiss.knn(queries, vectors, depth, faiss.METRIC_INNER_PRODUCT)


def search(
    vectors: np.ndarray, queries: np.ndarray, k: int, views: Sequence[View], nearest: Nearest, exact: bool
) -> Hits:
    faiss.omp_set_num_threads(1)  # shards and blocks run side by side, and torch brings an OpenMP of its own
    hits = Hits.empty(len(queries), k)

    def rescore(query: int, rows: np.ndarray) -> None:
        rows = views[query].visible(rows)
        hits.put(query, rows, vectors[rows].astype(np.float64) @ queries[query].astype(np.float64))

    for query, view in enumerate(views):
        if view.only is not None:
            rescore(query, np.array(view.only, np.int64))
    waiting = np.flatnonzero([view.only is None for view in views])
    depth = k + _SPARE + max((len(view.hidden) for view in views), default=0)
    while len(waiting):
        depth = min(depth, len(vectors))
        scores, rows = nearest(queries[waiting], depth)
        for query, found in zip(waiting.tolist(), rows, strict=True):
            rescore(query, found[found >= 0])
        if not exact or depth == len(vectors):
            break
        waiting = waiting[scores[:, -1] >= hits.scores[waiting, -1] - _ROUNDING]
        depth *= 4
    return hits


def check_factory(factory: str) -> None:
    """Tries the string on a dimension that most product quantisers divide."""
    _new_index(768 * 5, factory)


def bytes_per_vector(dimension: int, factory: str) -> int:
    """Its code, and its id or its links in a graph."""
    index = _new_index(dimension, factory)
    if hasattr(index, "hnsw"):
        return int(index.storage.sa_code_size() + 4 * index.hnsw.nb_neighbors(0))
    try:
        return int(index.sa_code_size()) + 8
    except RuntimeError:  # a family that does not say
        return 4 * dimension


def train(vectors: np.ndarray, factory: str) -> np.ndarray:
    """The serialised index. A shard too small to train it, such as a corpus's last, is searched exactly."""
    index = _new_index(vectors.shape[1], factory)
    step = -(-len(vectors) // _TRAINING_VECTORS)
    try:
        index.train(vectors[::step])
    except RuntimeError as error:
        if "training points" not in str(error):
            raise
        index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    return faiss.serialize_index(index)


def tuned(index: Any, nprobe: int, ef_search: int) -> Any:
    for name, value in (("nprobe", nprobe), ("efSearch", ef_search)):
        with suppress(RuntimeError):  # each applies to one family of indices
            faiss.ParameterSpace().set_index_parameter(index, name, value)
    return index


def _new_index(dimension: int, factory: str) -> Any:
    try:
        return faiss.index_factory(dimension, factory, faiss.METRIC_INNER_PRODUCT)
    except RuntimeError as error:
        reason = str(error).rpartition(": ")[2]
        raise InputError(f"FAISS cannot use search.factory {factory!r} on these vectors: {reason}") from error
