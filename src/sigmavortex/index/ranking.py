"""What a question may see, and the one order in which every search returns it."""

from typing import NamedTuple

import numpy as np


class View(NamedTuple):
    """Rows of the whole corpus that are hidden from a question and, if it has a corpus of its own, those rows."""

    hidden: tuple[int, ...] = ()
    only: tuple[int, ...] | None = None

    def within(self, start: int, stop: int) -> "View":
        """The same in a shard's own row numbers."""
        if not self.hidden and self.only is None:
            return self
        hidden, only = (tuple(row - start for row in rows or () if start <= row < stop) for rows in self)
        return View(hidden, None if self.only is None else only)

    def visible(self, rows: np.ndarray) -> np.ndarray:
        if self.only is not None:
            rows = rows[np.isin(rows, self.only)]
        return rows[~np.isin(rows, self.hidden)] if self.hidden else rows


class Hits(NamedTuple):
    """A row per query, best first, ties by corpus row. Row −1 with score −∞ pads."""

    rows: np.ndarray
    scores: np.ndarray

    @classmethod
    def empty(cls, queries: int, k: int) -> "Hits":
        return cls(np.full((queries, k), -1, np.int64), np.full((queries, k), -np.inf, np.float32))

    def put(self, query: int, rows: np.ndarray, scores: np.ndarray) -> None:
        """Keeps the best of these as the query's hits."""
        # Rounded, so that sums which differ only in their order tie.
        scores, k = scores.astype(np.float32), self.rows.shape[1]
        if len(rows) > 2 * k:
            contending = scores >= np.partition(scores, -k)[-k]
            rows, scores = rows[contending], scores[contending]
        best = np.lexsort((rows, -scores))[:k]
        self.rows[query, : len(best)], self.scores[query, : len(best)] = rows[best], scores[best]


def merge(pieces: list[Hits]) -> Hits:
    """The best of the hits in several parts of the corpus."""
    if len(pieces) == 1:
        return pieces[0]
    rows, scores = (np.concatenate(arrays, axis=1) for arrays in zip(*pieces, strict=True))
    best = np.lexsort((rows, -scores), axis=1)[:, : pieces[0].rows.shape[1]]
    return Hits(np.take_along_axis(rows, best, 1), np.take_along_axis(scores, best, 1))
