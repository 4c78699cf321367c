"""The best passages by BM25, without the postings that cannot matter (MaxScore, by Turtle and Flood, 1995).

A key adds at most its weight to a score. So once k passages are known, light keys, whose weights together stay under
the k-th score, cannot bring in another. They are looked up only for the passages that the heavy keys bring near it.

This is plain Python that numba can compile. It is interpreted until a process has enough work to repay the compiler.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from sigmavortex.index.ranking import Hits

# Rows are scored a window at a time. Early windows are small, so that the k-th score rises soon, and the largest
# still fits the processor's cache.
_SMALLEST_WINDOW, _LARGEST_WINDOW = 1024, 16_384
# The light keys' share of the k-th score. Any up to 1 gives the same hits, but more leaves too many to look up.
_LIGHT_SHARE = 0.3
# Interpreting these takes about as long as loading numba and the code that it has compiled before.
_MOST_POSTINGS_INTERPRETED = 40_000
_LAST_ROW = (1 << 32) - 1
_postings_so_far = 0


def scanner(postings: int) -> Callable[..., None]:
    """`scan`, for a call with this many postings."""
    global _postings_so_far
    _postings_so_far += postings
    return scan if _postings_so_far <= _MOST_POSTINGS_INTERPRETED else _compiled()


@cache
def _compiled() -> Any:
    import numba  # slow to import

    for helper in (_add, _gain, _first_from, _keep):
        numba.extending.register_jitable(error_model="numpy", forceinline=True, _nrt=False)(helper)
    return numba.njit(scan, cache=True, nogil=True, error_model="numpy")


def as_hits(heaps: np.ndarray) -> Hits:
    """An entry of a heap is the bits of a float32 score and then those of its row, inverted. It is 0 while empty."""
    entries = np.sort(heaps)[:, ::-1]
    hits = Hits(~entries & _LAST_ROW, (entries >> 32).astype(np.int32).view(np.float32))
    hits.rows[entries == 0], hits.scores[entries == 0] = -1, -np.inf
    return hits


def scan(heaps: Any, queries: Any, starts: Any, stops: Any, shard: Any, first_row: int, damping: Any) -> None:
    """Adds a shard's passages to each query's heap. Shards must come in the order of their rows.

    `queries` is a `Queries`. Each of its keys has the postings from `starts`, which is used up, to `stops`. `shard` is
    the postings' rows and counts, and the passages' lengths.
    """
    (rows, counts, lengths), weights = shard, queries.weights
    sums, found = np.zeros(_LARGEST_WINDOW), np.empty(_LARGEST_WINDOW, np.int64)
    # A key's postings in the window are those from `opened` to `starts`.
    opened = starts.copy()
    for query in range(len(heaps)):
        heap, first_key, end_key = heaps[query], queries.key_starts[query], queries.key_starts[query + 1]
        listed = queries.listed[queries.listed_starts[query] : queries.listed_starts[query + 1]]
        while True:
            # A later row loses a tie, so it has to beat this.
            least = np.float64(np.int32(heap[0] >> 32).view(np.float32))
            first_heavy, light_weight = first_key, 0.0
            while first_heavy < end_key and light_weight + weights[first_heavy] <= _LIGHT_SHARE * least:
                first_heavy, light_weight = first_heavy + 1, light_weight + weights[first_heavy]
            low, most = len(lengths), light_weight
            for key in range(first_heavy, end_key):
                if starts[key] < stops[key]:
                    low, most = min(low, rows[starts[key]]), most + weights[key]
            if np.float32(most) <= least:
                break
            high = low + min(max(first_row + low, _SMALLEST_WINDOW), _LARGEST_WINDOW)

            count, postings = 0, 0
            for key in range(first_key, end_key):
                opened[key], starts[key] = starts[key], _first_from(rows, starts[key], stops[key], high)
                if key >= first_heavy:
                    held = rows[opened[key] : starts[key]], counts[opened[key] : starts[key]], lengths
                    count = _add(sums, found, count, least - light_weight, low, held, weights[key], damping)
                    postings += starts[key] - opened[key]

            for row in found[:count]:
                score, rest = sums[row - low], light_weight
                for key in range(first_heavy - 1, first_key - 1, -1):
                    if score + rest <= least:
                        break
                    at, rest = _first_from(rows, opened[key], starts[key], row), rest - weights[key]
                    if at < starts[key] and rows[at] == row:
                        score += _gain(weights[key], counts[at], lengths[row], damping)
                entry = np.int64(np.float32(score).view(np.int32)) << 32 | _LAST_ROW - first_row - row
                if entry > heap[0]:
                    at = _first_from(listed, 0, len(listed), first_row + row)
                    if (at < len(listed) and listed[at] == first_row + row) == queries.sees_only_listed[query]:
                        _keep(heap, entry)

            if 8 * postings > high - low:
                sums[: high - low] = 0
            else:
                for key in range(first_heavy, end_key):
                    for row in rows[opened[key] : starts[key]]:
                        sums[np.uint32(row - low)] = 0


def _gain(weight: float, count: int, length: int, damping: tuple[float, float]) -> float:
    return weight * count / (count + damping[0] + damping[1] * length)


def _add(sums: Any, found: Any, count: int, cut: float, low: int, held: Any, weight: float, damping: Any) -> int:
    """Adds a key's gains to the sums of the rows from `low` on. Rows that pass `cut` join the `count` in `found`."""
    rows, counts, lengths = held
    for at in range(len(rows)):
        # An unsigned index spares the test for a negative one.
        row, place = np.uint32(rows[at]), np.uint32(rows[at] - low)
        before = sums[place]
        after = before + _gain(weight, counts[at], lengths[row], damping)
        sums[place] = after
        if after > cut and before <= cut:
            found[count] = row
            count += 1
    return count


def _first_from(rising: Any, start: int, stop: int, value: int) -> int:
    """The first place from `start` to `stop` whose value is at least this, or else `stop`. It has no branches."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * int(rising[np.uint64(start + half - 1)] < value)
        size -= half
    return start + int(size > 0 and rising[start] < value)


def _keep(heap: Any, entry: int) -> None:
    """Puts the entry in the place of the lowest, which is the first."""
    parent, last = 0, len(heap) - 1
    while 2 * parent < last:
        child = 2 * parent + 1
        child += int(heap[np.uint64(min(child + 1, last))] < heap[np.uint64(child)])
        if heap[np.uint64(child)] >= entry:
            break
        heap[np.uint64(parent)], parent = heap[np.uint64(child)], child
    heap[parent] = entry
