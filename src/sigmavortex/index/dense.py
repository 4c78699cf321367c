"""Inner-product search of the shards that one process holds.

A scan finds candidates in the precision of its hardware. They are scored again in float64, and enough are fetched that
none within the scan's rounding error of the cut is missed. So the hits do not depend on shards, batches or hardware.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
from threadpoolctl import ThreadpoolController

from sigmavortex.index.ranking import Hits, View

# What is fetched beyond k, to be scored again: from an exact scan, and from an approximate index.
_SPARE_CANDIDATES, _SPARE_APPROXIMATE = 16, 300
# A tile's scores stay in the processor's cache. The first tile is small, as all of its scores must be ranked.
_TILE_ROWS, _FIRST_TILE_ROWS = 8192, 1024
_QUERIES_SCANNED_AT_ONCE = 512
_VECTORS_RESCORED_AT_ONCE = 4096

# Calls a function on each item, perhaps on several threads.
Map = Callable[..., Iterator]


class Span(NamedTuple):
    """Consecutive passages: the corpus row of the first, and their [passages, dimensions] vectors."""

    start: int
    vectors: np.ndarray


class Scan(Protocol):
    @property
    def rounding(self) -> float | None:
        """The most that a score between unit vectors can be off. None for an approximate index."""

    def nearest(self, queries: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        """The highest scores and their corpus rows, both [queries, depth], in any order. Row −1 pads."""


def search(
    spans: Sequence[Span], scan: Scan, queries: np.ndarray, k: int, views: Sequence[View], map_: Map = map
) -> Hits:
    """The top k that each query may see of the spans, which are in row order."""
    hits, errors = Hits.empty(len(queries), k), np.zeros(len(queries))

    def rescore(numbers: np.ndarray, candidates: Sequence[np.ndarray]) -> None:
        visible = [views[number].visible(rows[rows >= 0]) for number, rows in zip(numbers, candidates, strict=True)]
        vectors = np.split(_fetch(spans, np.concatenate(visible)), np.cumsum(list(map(len, visible)))[:-1])
        for number, rows, fetched in zip(numbers.tolist(), visible, vectors, strict=True):
            hits.put(number, rows, np.einsum("pd,d->p", fetched, queries[number].astype(np.float64)))
            longest = np.linalg.norm(fetched[:_SPARE_CANDIDATES], axis=1).max(initial=0)
            errors[number] = (scan.rounding or 0) * longest * np.linalg.norm(queries[number])

    for number, view in enumerate(views):
        if view.only is not None:
            rescore(np.array([number]), [_held(spans, np.array(view.only, np.int64))])

    waiting, size = np.flatnonzero([view.only is None for view in views]), sum(len(span.vectors) for span in spans)
    depth = k + max((len(view.hidden) for view in views), default=0)
    # With these, half precision seldom needs a second scan.
    depth += _SPARE_APPROXIMATE if scan.rounding is None else _SPARE_CANDIDATES + int(k * 500 * scan.rounding)
    while len(waiting):
        depth = min(depth, size)
        scores, rows = scan.nearest(queries[waiting], depth)
        cuts = range(step := max(_VECTORS_RESCORED_AT_ONCE // depth, 1), len(waiting), step)
        list(map_(rescore, np.split(waiting, cuts), np.split(rows, cuts)))
        if scan.rounding is None or depth == size:
            break
        waiting = waiting[scores.min(axis=1) >= hits.scores[waiting, -1] - errors[waiting]]
        depth *= 4
    return hits


def _span_numbers(spans: Sequence[Span], rows: np.ndarray) -> np.ndarray:
    return np.searchsorted([span.start for span in spans], rows, side="right") - 1


def _held(spans: Sequence[Span], rows: np.ndarray) -> np.ndarray:
    ends = np.array([*(span.start + len(span.vectors) for span in spans), 0])
    return rows[rows < ends[_span_numbers(spans, rows)]]


def _fetch(spans: Sequence[Span], rows: np.ndarray) -> np.ndarray:
    if len(spans) == 1:
        return spans[0].vectors[rows - spans[0].start]
    numbers, vectors = _span_numbers(spans, rows), np.empty((len(rows), spans[0].vectors.shape[1]), np.float32)
    for number in np.unique(numbers).tolist():
        vectors[numbers == number] = spans[number].vectors[rows[numbers == number] - spans[number].start]
    return vectors


def best_of(results: Sequence[tuple[np.ndarray, np.ndarray]], depth: int) -> tuple[np.ndarray, np.ndarray]:
    """The highest `depth` of several scans' scores, with their rows."""
    scores, rows = (np.concatenate(arrays, axis=1) for arrays in zip(*results, strict=True))
    if scores.shape[1] <= depth:
        return scores, rows
    best = np.argpartition(scores, -depth, axis=1)[:, -depth:]
    return np.take_along_axis(scores, best, 1), np.take_along_axis(rows, best, 1)


class CpuScan:
    """Matrix products in float32, on a range of rows for each thread."""

    rounding = 2e-5
    # One scan uses every core.
    _turn = threading.Lock()

    def __init__(self, spans: Sequence[Span], threads: int, map_: Map = map) -> None:
        tiles = [
            Span(span.start + start, span.vectors[start : start + _TILE_ROWS])
            for span in spans
            for start in range(0, len(span.vectors), _TILE_ROWS)
        ]
        self._shares = [tiles[number::threads] for number in range(min(threads, len(tiles)))]
        self._map = map_

    def nearest(self, queries: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
        results = []
        with self._turn, _blas().limit(limits=1, user_api="blas"):
            for chunk in np.split(queries, range(_QUERIES_SCANNED_AT_ONCE, len(queries), _QUERIES_SCANNED_AT_ONCE)):
                count = len(self._shares)
                results.append(best_of(list(self._map(_scan, self._shares, [chunk] * count, [depth] * count)), depth))
        scores, rows = zip(*results, strict=True)
        return np.concatenate(scores), np.concatenate(rows)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


def _scan(tiles: list[Span], queries: np.ndarray, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Only the few scores of a tile that beat a query's lowest so far are ranked."""
    (start, vectors), *others = tiles
    head, rest = Span(start, vectors[:_FIRST_TILE_ROWS]), Span(start + _FIRST_TILE_ROWS, vectors[_FIRST_TILE_ROWS:])
    best = np.full((len(queries), depth), -np.inf, np.float32), np.full((len(queries), depth), -1)
    for start, vectors in (head, rest, *others):
        scores = np.inner(queries, vectors)
        cells = np.flatnonzero(scores > best[0].min(axis=1, keepdims=True))
        if not len(cells):
            continue
        numbers, columns = np.divmod(cells, len(vectors))
        counts = np.bincount(numbers, minlength=len(queries))
        places = np.arange(len(cells)) - (counts.cumsum() - counts)[numbers]
        shape = len(queries), counts.max()
        better = np.full(shape, -np.inf, np.float32), np.full(shape, -1)
        better[0][numbers, places], better[1][numbers, places] = scores.ravel()[cells], columns + start
        best = best_of([best, better], depth)
    return best
