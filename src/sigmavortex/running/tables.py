"""From columns of values to an Arrow table of a declared schema."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa


def as_table(columns: Mapping[str, Any], schema: pa.Schema, rows: int) -> pa.Table:
    """NaN becomes null, a string stands for a whole column of it, and a column that is not given is null.

    A value that the schema has no column for, or that its column cannot hold, is a mistake in the code, and raises.
    """
    if undeclared := columns.keys() - set(schema.names):
        raise LookupError(f"`{min(undeclared)}` is not declared as a column in results/stored/columns.py.")

    def column(values: Any, kind: pa.DataType) -> pa.Array:
        if values is None or isinstance(values, str):
            return pa.repeat(pa.scalar(values, kind), rows)
        if isinstance(values, pa.Array):
            return values
        is_plain = pa.types.is_primitive(kind)
        return pa.array(values, from_pandas=True).cast(kind) if is_plain else pa.array(values, kind, from_pandas=True)

    return pa.Table.from_arrays([column(columns.get(field.name), field.type) for field in schema], schema=schema)


def as_lists(values: pa.Array, counts: np.ndarray) -> pa.Array:
    """The values, cut into lists of these lengths."""
    return pa.ListArray.from_arrays(np.append(0, counts.cumsum()).astype(np.int32), values)
