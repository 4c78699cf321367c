"""A stored row's gold, in one form whether or not the row lists its judgments."""

from collections.abc import Iterable, Mapping
from typing import Any

from sigmavortex.records import Judgment

# The columns of `queries` that these functions read.
GOLD_COLUMNS = ["gold_match", "gold_ids", "judgments"]


def judgments_of(row: Mapping[Any, Any]) -> list[Judgment]:
    """For a row of `queries`, in the order of its `gold_dropped_by`."""
    if row["judgments"] is not None:
        return [Judgment(stored["name"], tuple(stored["passage_ids"]), stored["grade"]) for stored in row["judgments"]]
    return [] if row["gold_ids"] is None else [Judgment(gold_id, (gold_id,)) for gold_id in row["gold_ids"]]


def judgments_met(row: Mapping[Any, Any], passage_ids: Iterable[str], titles: Mapping[str, str]) -> list[set[int]]:
    """For each passage, the places of the row's judgments that it meets. A passage that meets any is gold."""
    places: dict[str, set[int]] = {}
    for place, judgment in enumerate(judgments_of(row)):
        for passage_id in judgment.passage_ids:
            places.setdefault(passage_id, set()).add(place)
    # Release 0.1.0 stored a gold document's title, and not its passages.
    is_by_title = row["gold_match"] == "document" and row["judgments"] is None
    return [places.get(titles.get(key, key) if is_by_title else key, set()) for key in passage_ids]
