"""Between the arrays of a block and the data frames, one per question, that a user's function takes and gives."""

from typing import Any

import numpy as np
import pandas as pd

from sigmavortex.errors import InputError
from sigmavortex.index.ranking import Hits
from sigmavortex.plugins.loading import opened
from sigmavortex.plugins.query import Query
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.plugins import Plugin
from sigmavortex.stages.block import Block
from sigmavortex.stages.pool import Pool

# Scores that are the pipeline's own bookkeeping.
_UNSEEN = ("slot", "refused")


def retrieve(plugin: Plugin, block: Block, settings: Settings) -> Hits:
    """In the function's order, less repeats and what a question may not see."""
    hits = Hits.empty(len(block), settings.tve.pool)
    with opened(plugin) as function:
        for number in range(len(block)):
            query = Query(block, number, settings)
            found = _checked(function(query, **plugin.parameters))
            rows = query.passages(found.index).index[: settings.tve.pool]
            hits.rows[number, : len(rows)] = rows
            hits.scores[number, : len(rows)] = found["score"][rows] if "score" in found else np.nan
    return hits


def run(plugin: Plugin, block: Block, pool: Pool, settings: Settings) -> Pool:
    """Keeps the rows that the function returns, in its order and with its scores. An empty window is not passed."""
    scores = {name: values.astype(float) for name, values in pool.scores.items() if name not in _UNSEEN}
    shown = list(scores)
    place = np.full(pool.rows.shape, np.nan)
    block.passages(pool.rows[pool.alive])  # one fetch for the whole block
    with opened(plugin) as function:
        for number in np.flatnonzero(pool.sizes).tolist():
            query, columns = Query(block, number, settings), pool.context[number, : pool.sizes[number]]
            passages = query.passages(pool.rows[number, columns])
            own = pd.DataFrame({name: scores[name][number, columns] for name in shown}, passages.index)
            kept = _checked(function(query, pd.concat([passages, own], axis=1), **plugin.parameters))
            if (at := passages.index.get_indexer(kept.index)).min(initial=0) < 0:
                raise InputError("A stage returns rows of its candidates, with their index. Only a retriever adds any.")
            place[number, columns[at]] = np.arange(len(at))
            for name, values in kept.select_dtypes("number").items():
                scores.setdefault(name, np.full(place.shape, np.nan))[number, columns[at]] = values
    # FV's retries never bring back what is refused.
    refused = np.maximum(pool.scores.get("refused", 0), pool.alive & np.isnan(place))
    pool = pool.scored(**scores, refused=refused)
    places = pool.scored(place=place).of_window("place")
    pool = pool.keep(~np.isnan(places), plugin.name)
    if "slot" in pool.scores:  # CCB has parted the reading order from the ranking
        return pool.scored(slot=place)
    return pool.ranked(pool.by(-pool.scored(place=place).of_window("place")))


def _checked(frame: Any) -> pd.DataFrame:
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"It should return a data frame of passages, not {type(frame).__name__}.")
    if len(frame) and frame.index.name != "row":
        raise InputError("The data frame has lost its index, `row`, which says what passages it holds.")
    return frame[~frame.index.duplicated()]
