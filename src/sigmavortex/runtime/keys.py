"""Comparing the hashed keys of many questions and passages at once."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_OWNER_STEP = np.uint64(0xD6E8FEB86659FD93)


def flattened(table: pa.RecordBatch, names: Sequence[str]) -> list[np.ndarray]:
    """For list columns of equal lengths: the table row of each entry, and then the entries of each column."""
    return [pc.list_parent_indices(table[names[0]]).to_numpy(), *(table[name].flatten().to_numpy() for name in names)]


def owned(keys: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Keys that are equal only where their owners are too."""
    return keys.astype(np.uint64) + owners.astype(np.uint64) * _OWNER_STEP


def equal_pairs(few: np.ndarray, many: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The places in `few` and in `many` of every two equal keys, in the order of `many`."""
    order = np.argsort(few, kind="stable")
    distinct, starts, sizes = np.unique(few[order], return_index=True, return_counts=True)
    numbers = pc.index_in(many, pa.array(distinct)).fill_null(-1).to_numpy()
    in_many = np.flatnonzero(numbers >= 0)
    starts, sizes = starts[numbers[in_many]], sizes[numbers[in_many]]
    return order[np.repeat(starts, sizes) + counting_within(sizes)], np.repeat(in_many, sizes)


def counting_within(sizes: np.ndarray) -> np.ndarray:
    """0, 1, 0, 1, 2 for the sizes 2 and 3."""
    return np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes)
