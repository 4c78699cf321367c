"""The candidates of a block's questions, as arrays of questions by candidates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sigmavortex.index.ranking import Hits
from sigmavortex.records import Passage

ALIVE, PADDING = 0, 1


def gather(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """From each row of the matrix, the columns that the same row of `columns` names."""
    return matrix[np.arange(len(matrix))[:, None], columns]


@dataclass(frozen=True)
class Pool:
    """A value: every method returns a new pool. A candidate keeps its column for good; `order` ranks the columns."""

    # [questions, columns]: each candidate's corpus row, or −1.
    rows: np.ndarray
    # Columns, best first: the window by rank, then the dropped, those that lasted longest first, then padding.
    order: np.ndarray
    # ALIVE, PADDING, or the place in `fate_names` of the stage that dropped the candidate.
    fates: np.ndarray
    fate_names: tuple[str, ...] = ("kept", "search")
    # [questions, columns], under the names of the `candidates` table, or of a plug-in's own.
    scores: Mapping[str, np.ndarray] = field(default_factory=dict)
    plugin_scores: frozenset[str] = frozenset()
    # The same shape, for the steps' own use. `slot`: the window is read in its order. `refused`: 1 where a plug-in
    # dropped the candidate. `overflow_rank`: the place in the window of one that did not fit the reader's budget.
    marks: Mapping[str, np.ndarray] = field(default_factory=dict)
    # A value for each question, under the names of the `queries` table. NaN and None are null.
    facts: Mapping[str, np.ndarray] = field(default_factory=dict)
    # Passages that were cut or rewritten, by question and column.
    rewritten: Mapping[tuple[int, int], Passage] = field(default_factory=dict)
    # The pool as it was after the first answer, where FV may have tried again.
    first_attempt: "Pool | None" = None

    @classmethod
    def of(cls, rows: np.ndarray) -> "Pool":
        """From corpus rows, best first, padded with −1."""
        return cls(
            rows, np.argsort(rows < 0, axis=1, kind="stable"), np.where(rows < 0, PADDING, ALIVE).astype(np.int8)
        )

    @classmethod
    def of_hits(cls, hits: Hits) -> "Pool":
        return cls.of(hits.rows).with_scores(retrieval=np.where(hits.rows < 0, np.nan, hits.scores))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def alive(self) -> np.ndarray:
        return self.fates == ALIVE

    @cached_property
    def sizes(self) -> np.ndarray:
        return self.alive.sum(axis=1)

    @cached_property
    def window(self) -> np.ndarray:
        """The columns still alive by rank, as wide as the largest window. `filled` marks those that count."""
        return self.order[:, : max(self.sizes.max(initial=0), 1)]

    @cached_property
    def filled(self) -> np.ndarray:
        return np.arange(self.window.shape[1]) < self.sizes[:, None]

    @cached_property
    def context(self) -> np.ndarray:
        """The window in reading order."""
        if "slot" not in self.marks:
            return self.window
        return gather(self.window, self.by(np.nan_to_num(-gather(self.marks["slot"], self.window), nan=-1e18)))

    @cached_property
    def ranking(self) -> np.ndarray:
        """`order`, with the passages that did not fit the reader's budget back in their places."""
        if "overflow_rank" not in self.marks:
            return self.order
        ranking, ranks = self.order.copy(), np.where(self.alive, np.nan, self.marks["overflow_rank"])
        for number in np.flatnonzero(~np.isnan(ranks).all(axis=1)):
            overflow = np.flatnonzero(~np.isnan(ranks[number]))
            columns = [column for column in ranking[number].tolist() if column not in overflow]
            for column in overflow[np.argsort(ranks[number, overflow])]:
                columns.insert(int(ranks[number, column]), column)
            ranking[number] = columns
        return ranking

    def window_rows(self, columns: np.ndarray) -> list[list[int]]:
        """Each question's corpus rows. `columns` is the pool's `window` or its `context`."""
        return [rows[:size] for rows, size in zip(gather(self.rows, columns).tolist(), self.sizes, strict=True)]

    def of_window(self, score: str, padding: float = np.nan) -> np.ndarray:
        return np.where(self.filled, gather(self.scores[score], self.window), padding)

    def by(self, values: np.ndarray) -> np.ndarray:
        """Places in the window from the highest value down, ties by rank."""
        return np.argsort(np.where(self.filled, -values, np.nan), axis=1, kind="stable")

    def dropped_by(self, stage: str) -> np.ndarray:
        return self.fates == (self.fate_names.index(stage) if stage in self.fate_names else -1)

    def with_scores(self, **scores: np.ndarray) -> "Pool":
        return replace(self, scores={**self.scores, **scores})

    def with_marks(self, **marks: np.ndarray) -> "Pool":
        return replace(self, marks={**self.marks, **marks})

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From the window's shape to the pool's, with NaN outside the window."""
        spread = np.full(self.rows.shape, np.nan)
        np.put_along_axis(spread, self.window, np.where(self.filled, values, np.nan), axis=1)
        return spread

    def with_window_scores(self, **scores: np.ndarray) -> "Pool":
        """Records scores that are given in the window's shape."""
        return self.with_scores(**{name: self.spread(values) for name, values in scores.items()})

    def with_facts(self, **facts: Any) -> "Pool":
        return replace(self, facts={**self.facts, **facts})

    def with_facts_for(self, numbers: np.ndarray, **facts: Any) -> "Pool":
        """Records facts of some questions; the others' stay as they were, or null."""
        merged = {name: np.array(self.facts.get(name, [None] * len(self)), object) for name in facts}
        for name, values in facts.items():
            for number, value in zip(numbers, values, strict=True):
                merged[name][number] = value
        return self.with_facts(**merged)

    def ranked(self, places: np.ndarray) -> "Pool":
        """Reorders the window, given a permutation of its places such as `by` returns."""
        order = self.order.copy()
        order[:, : places.shape[1]] = gather(self.window, places)
        return replace(self, order=order)

    def keep(self, kept: np.ndarray, stage: str, lasted: np.ndarray | None = None) -> "Pool":
        """Drops from the window all but `kept`. The dropped stay in rank order, or go by how long they `lasted`."""
        dropped = self.filled & ~kept
        if not dropped.any():
            return self
        names = self._with_fate(stage)
        fates = self.fates.copy()
        fates[np.nonzero(dropped)[0], self.window[dropped]] = names.index(stage)
        groups = np.where(self.filled, dropped, 2).astype(np.int8)
        keys = (groups,) if lasted is None else (np.where(dropped, -lasted, 0), groups)
        return replace(self.ranked(np.lexsort(keys, axis=1)), fates=fates, fate_names=names)

    def top(self, count: int | None, stage: str) -> "Pool":
        return self if count is None else self.keep(np.arange(self.window.shape[1]) < count, stage)

    def revived(self, numbers: np.ndarray, columns: np.ndarray) -> "Pool":
        """Puts these dropped candidates of these questions back, at the end of their windows."""
        fates = self.fates.copy()
        fates[numbers, columns] = ALIVE
        places = np.argsort(gather(fates, self.order) != ALIVE, axis=1, kind="stable")
        return replace(self, fates=fates, order=gather(self.order, places))

    def widened(self, rows: np.ndarray) -> "Pool":
        """With further columns for these corpus rows, which have no scores and are in no window until revived."""
        columns = np.broadcast_to(np.arange(rows.shape[1]) + self.rows.shape[1], rows.shape)

        def padded(by_name: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
            return {name: np.hstack([values, np.full(rows.shape, np.nan)]) for name, values in by_name.items()}

        return replace(
            self,
            rows=np.hstack([self.rows, rows]),
            order=np.hstack([self.order, columns]),
            fates=np.hstack([self.fates, np.full(rows.shape, PADDING, np.int8)]),
            scores=padded(self.scores),
            marks=padded(self.marks),
        )

    def emptied(self, numbers: Sequence[int]) -> "Pool":
        """With nothing for these questions, as if they had never been searched."""
        if not numbers:
            return self
        rows, fates = self.rows.copy(), self.fates.copy()
        rows[numbers], fates[numbers] = -1, PADDING
        scores = {name: np.where(rows < 0, np.nan, values) for name, values in self.scores.items()}
        rewritten = {cell: passage for cell, passage in self.rewritten.items() if cell[0] not in numbers}
        pool = replace(self, rows=rows, fates=fates, scores=scores, rewritten=rewritten)
        return pool.with_facts_for(np.array(numbers), **{name: [None] * len(numbers) for name in self.facts})

    def where(self, chosen: np.ndarray, other: "Pool") -> "Pool":
        """The chosen questions as `other` has them. It must stem from this pool, or from the same one."""
        names = self._with_fate(*other.fate_names)
        fates = np.array([names.index(name) for name in other.fate_names], np.int8)[other.fates]
        rewritten = {key: text for key, text in self.rewritten.items() if not chosen[key[0]]}
        return replace(
            self,
            order=np.where(chosen[:, None], other.order, self.order),
            fates=np.where(chosen[:, None], fates, self.fates),
            fate_names=names,
            marks={
                name: np.where(chosen[:, None], other.marks.get(name, np.nan), self.marks.get(name, np.nan))
                for name in {*self.marks, *other.marks}
            },
            facts={name: np.where(chosen, other.facts.get(name, ours), ours) for name, ours in self.facts.items()},
            rewritten=rewritten | {key: text for key, text in other.rewritten.items() if chosen[key[0]]},
        )

    def _with_fate(self, *stages: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.fate_names, *stages]))
