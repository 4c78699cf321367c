"""CCB, the Causal Context Builder, as published: drop near-duplicates, and order the window by rank × depth.

Depth is 0 for a passage that shares an entity with the question, and otherwise the shortest path to such a passage
through shared entities. A passage that is dense in causal verbs gets a bonus off its depth.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from sigmavortex.index.parts import parse_part
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool, gather
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.stages.ccb import READS, deduplicate
from sigmavortex.stages.retrieval import question_parses


@step("ccb", reads=["parses", "parser", *READS])
def order_by_depth(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    if not settings.parses:
        return pool
    ccb, pool = settings.ccb, deduplicate(block, pool, settings)
    rows = gather(pool.rows, pool.window)
    batch, places = block.index.take(parse_part(settings.parser), ["entities", "verbs"], rows)
    entities = batch["entities"].take(places[pool.filled])
    holders = np.flatnonzero(pool.filled)[pc.list_parent_indices(entities).to_numpy()]
    asked = [parse.entity_keys for parse in question_parses(block, settings.parser)]
    depth = depths(_links(asked, holders, entities.flatten().to_numpy(), pool.filled.shape), pool.filled)
    is_causal = batch["verbs"].to_numpy()[places] >= ccb.dense_verbs
    depth = np.maximum(np.where(is_causal, depth - ccb.depth_bonus, depth), 0)
    pool = pool.with_window_scores(depth=depth)
    return pool.with_marks(slot=pool.spread(depth * np.arange(1, depth.shape[1] + 1))) if ccb.enabled else pool


def _links(asked: Sequence[list[int]], holders: np.ndarray, keys: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """[questions, places + 1, places + 1]: which two share an entity. The last place is the question itself.

    `asked` has each question's entity keys. `holders` has the flat place of the passage that holds each of `keys`.
    """
    questions, width = shape
    owners = np.concatenate([holders // width, np.repeat(np.arange(questions), list(map(len, asked)))])
    places = np.concatenate([holders % width, np.full(len(owners) - len(holders), width)])
    keys = np.concatenate([keys, np.fromiter((key for entities in asked for key in entities), np.int64)])
    order = np.lexsort((keys, owners))
    owners, places, keys = owners[order], places[order], keys[order]
    links = np.zeros((questions, width + 1, width + 1), bool)
    # Holders of one entity are now neighbours in the arrays.
    for gap in range(1, width + 1):
        same = np.flatnonzero((owners[gap:] == owners[:-gap]) & (keys[gap:] == keys[:-gap]))
        if not len(same):
            break
        links[owners[same], places[same], places[same + gap]] = True
    return links | links.transpose(0, 2, 1)


def depths(links: np.ndarray, filled: np.ndarray) -> np.ndarray:
    """[questions, places]. A passage that no path reaches gets the deepest depth plus one."""
    reached = links[:, -1, :-1] & filled
    depth = np.where(reached, 0, -1)
    for distance in range(1, filled.shape[1]):
        frontier = (links[:, :-1, :-1] & reached[:, None, :]).any(axis=2) & ~reached
        if not frontier.any():
            break
        depth[frontier], reached = distance, reached | frontier
    return np.where(reached, depth, np.maximum(depth.max(axis=1, keepdims=True), 0) + 1)
