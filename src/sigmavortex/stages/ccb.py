"""CCB: drop near-duplicates, and order the window by rank times causal depth."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from sigmavortex.index.parts import parse_part
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.block import Block
from sigmavortex.stages.paper import tve
from sigmavortex.stages.pool import Pool, gather
from sigmavortex.stages.rfg import window_cosines


def run(block: Block, pool: Pool, settings: Settings) -> Pool:
    if not settings.parses:
        return pool
    own = settings.ccb
    pool = deduplicate(block, pool, settings)
    batch, places = block.index.take(parse_part(settings), ["entities", "verbs"], gather(pool.rows, pool.window))
    entities = batch["entities"].take(places[pool.filled])
    holders = np.flatnonzero(pool.filled)[pc.list_parent_indices(entities).to_numpy()]
    asked = tve.question_parses(block, settings).entities
    depth = depths(_links(asked, holders, entities.flatten().to_numpy(), pool.filled.shape), pool.filled)
    depth = np.maximum(depth - own.depth_bonus * (batch["verbs"].to_numpy()[places] >= own.dense_verbs), 0)
    pool = pool.window_scored(depth=depth)
    return pool.window_scored(slot=depth * np.arange(1, depth.shape[1] + 1)) if own.enabled else pool


def deduplicate(block: Block, pool: Pool, settings: Settings) -> Pool:
    """Drops the lower-ranked of any pair at or over the threshold, then all past `max_slots`."""
    own = settings.ccb
    if not own.enabled:
        return pool
    if own.dedup:
        twins = np.triu(window_cosines(block, pool, settings) >= np.float32(own.dedup_threshold), k=1)
        pool = pool.keep(twins.sum(axis=1) == 0, "ccb")
    return pool.top(own.max_slots, "ccb")


def _links(asked: Sequence[list[int]], holders: np.ndarray, keys: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Which two share an entity, of each window's places and, last, its question."""
    questions, width = shape
    owners = np.concatenate([holders // width, np.repeat(np.arange(questions), [len(own) for own in asked])])
    places = np.concatenate([holders % width, np.full(len(owners) - len(holders), width)])
    keys = np.concatenate([keys, np.fromiter((key for own in asked for key in own), np.int64)])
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
    """0 beside the question, else the shortest path to such a passage; the unreachable get the deepest plus one."""
    reached = links[:, -1, :-1] & filled
    depth = np.where(reached, 0, -1)
    for step in range(1, filled.shape[1]):
        frontier = (links[:, :-1, :-1] & reached[:, None, :]).any(axis=2) & ~reached
        if not frontier.any():
            break
        depth[frontier], reached = step, reached | frontier
    return np.where(reached, depth, np.maximum(depth.max(axis=1, keepdims=True), 0) + 1)
