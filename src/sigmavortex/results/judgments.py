"""A stored row's gold, in one form whether or not the row lists its judgments."""

from collections.abc import Mapping
from typing import Any

from sigmavortex.records import Judgment


def judgments_of(row: Mapping[Any, Any]) -> list[Judgment]:
    """For a row of `queries`, in the order of its `gold_dropped_by`."""
    if row["judgments"] is not None:
        return [Judgment(stored["name"], tuple(stored["passage_ids"]), stored["grade"]) for stored in row["judgments"]]
    return [] if row["gold_ids"] is None else [Judgment(gold_id, (gold_id,)) for gold_id in row["gold_ids"]]
