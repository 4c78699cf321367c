"""Array operations that the features share. The search works on all questions of a block at once."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

# By name: [groups, candidates], or [groups, 1] for one value a group. A group is a question or a chain.
Features = dict[str, np.ndarray]

# Beyond this, a rank would only tell how many candidates there are.
_LOWEST_RANK = 30


@dataclass(frozen=True)
class Columns:
    """Flat arrays of one length. A subclass names them."""

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(*(getattr(self, column.name)[chosen] for column in fields(self)))

    def followed_by(self, other: Self) -> Self:
        names = (column.name for column in fields(self))
        return type(self)(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in names))


def largest_at(shape: tuple[int, ...], cells: tuple[np.ndarray, ...], values: np.ndarray | float) -> np.ndarray:
    """An array that has in each cell the largest of the values given for it, and is never under 0."""
    largest = np.zeros(np.prod(shape))
    np.maximum.at(largest, np.ravel_multi_index(cells, shape), np.asarray(values, float))
    return largest.reshape(shape)


def sum_at(shape: tuple[int, ...], cells: tuple[np.ndarray, ...], values: np.ndarray | None = None) -> np.ndarray:
    """The same with their sum, or without values their number."""
    return np.bincount(np.ravel_multi_index(cells, shape), values, np.prod(shape)).reshape(shape).astype(float)


def weighted(by_term: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[groups, candidates] sums, from [groups, candidates, terms] values and [groups, terms] weights.

    They are rounded, so that equal sums tie however wide the block's arrays are.
    """
    return (by_term @ weights[:, :, None])[:, :, 0].astype(np.float32)


def rank(scores: np.ndarray, is_present: np.ndarray) -> np.ndarray:
    """[groups, candidates]: how many of the group score higher."""
    highest = np.sort(np.where(is_present, scores, -np.inf), axis=1)[:, -_LOWEST_RANK:]
    return (highest[:, None, :] > scores[:, :, None]).sum(axis=2, dtype=np.int8)


def lead(scores: np.ndarray, is_present: np.ndarray) -> np.ndarray:
    """[groups, candidates]: the margin over the best of the others, or over 0."""
    second, best = np.sort(np.pad(np.where(is_present, scores, 0), ((0, 0), (0, 2))), axis=1)[:, -2:].T[:, :, None]
    return scores - np.where(scores == best, second, best)


def widened(values: np.ndarray, width: int, padding: float = 0) -> np.ndarray:
    """With further columns along the second axis, up to `width`."""
    wider = np.full((len(values), width, *values.shape[2:]), padding, values.dtype)
    wider[:, : values.shape[1]] = values
    return wider
