"""A user's own metrics, as further columns of `queries`."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
import pyarrow as pa

from sigmavortex.errors import InputError
from sigmavortex.plugins.loading import opened
from sigmavortex.records import Passage
from sigmavortex.settings.configuration import Settings


def with_own_metrics(table: pa.Table, settings: Settings, contexts: Sequence[list[Passage]] | None) -> pa.Table:
    """Without `contexts` the rows have failed, and the columns are null."""
    rows = table.to_pylist()
    for plugin in settings.own_metrics:
        values: list[float | None] = [None] * len(table)
        if plugin.enabled and contexts is not None:
            with opened(plugin) as function:
                values = [
                    _number(function(row | {"context": context}, **plugin.parameters))
                    for row, context in zip(rows, contexts, strict=True)
                ]
        table = table.append_column(plugin.name, pa.array(values, pa.float64(), from_pandas=True))
    return table


def _number(value: Any) -> float | None:
    if value is not None and not isinstance(value, Real | np.bool_):
        raise InputError(f"A metric returns a number or None, not {type(value).__name__}.")
    return None if value is None else float(value)
