"""A shard's approximate index, with FAISS."""

from contextlib import suppress
from typing import Any

import faiss
import numpy as np

from sigmavortex.errors import InputError
from sigmavortex.settings.stages import Search

_TRAINING_VECTORS = 100_000
# A shard with fewer vectors than this, or than they have dimensions, cannot train every family: some end the process.
_FEWEST_TO_TRAIN = 256


class ApproximateIndex:
    """Finds the neighbours in a shard that starts at row `start`."""

    # Its hits are all that there is to score again.
    rounding = None

    def __init__(self, serialised: np.ndarray, start: int) -> None:
        self._index, self._start = faiss.deserialize_index(serialised), start

    def tune(self, how: Search) -> None:
        for name, value in (("nprobe", how.nprobe), ("efSearch", how.ef_search)):
            with suppress(RuntimeError):  # each applies to one family of indices
                faiss.ParameterSpace().set_index_parameter(self._index, name, value)

    def nearest(self, queries: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        faiss.omp_set_num_threads(1)  # shards run side by side, and torch brings an OpenMP of its own
        scores, rows = self._index.search(queries, depth)
        return scores, np.where(rows >= 0, rows + self._start, -1)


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


def _new_index(dimension: int, factory: str) -> Any:
    try:
        return faiss.index_factory(dimension, factory, faiss.METRIC_INNER_PRODUCT)
    except RuntimeError as error:
        raise _unusable(factory, error) from error


def _unusable(factory: str, error: RuntimeError) -> InputError:
    reason = str(error).rpartition(": ")[2]
    return InputError(f"FAISS cannot use search.factory {factory!r} on these vectors: {reason}")
