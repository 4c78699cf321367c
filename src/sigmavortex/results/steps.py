"""A question's rows of `traces` as the steps that `explain` and the diff page show."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from sigmavortex.results.outcome import Row, as_list


class Step(NamedTuple):
    # `search`, `prompt`, `reasoning` or `reply`.
    kind: str
    heading: str
    text: str
    # What a search found, or what a prompt held.
    passage_ids: tuple[str, ...] = ()
    # The best of the candidates that a search found and a later stage dropped.
    dropped_ids: tuple[str, ...] = ()


def steps_of(query: Row, traces: Iterable[Row]) -> list[Step]:
    """`traces` are in order."""
    steps = []
    for trace in traces:
        passage_ids = tuple(as_list(trace["passage_ids"]))
        if trace["kind"] == "search":
            steps.append(Step("search", "Search", trace["query"], passage_ids, _dropped(query, trace)))
            continue
        steps.append(Step("prompt", "Prompt", trace["prompt"], passage_ids))
        if pd.notna(trace["reasoning"]):
            steps.append(Step("reasoning", "Reasoning", trace["reasoning"]))
        steps.append(Step("reply", "Reply, cut off" if trace["truncated"] is True else "Reply", trace["reply"]))
    return steps


def _dropped(query: Row, search: Row) -> tuple[str, ...]:
    """A system without a method searches once, and its trace has only the passages that the stages left."""
    if pd.isna(query["choosing_ms"]):
        return ()
    kept = set(as_list(search["passage_ids"]))
    return tuple(passage_id for passage_id in as_list(query["ranked_ids"]) if passage_id not in kept)
