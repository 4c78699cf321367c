"""A field's postings in one shard: for each key, the rows that hold it and how often."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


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
