"""The part of CCB, the Causal Context Builder, that both profiles share: dropping near-duplicates."""

import numpy as np

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings
from sigmavortex.stages.rfg import window_cosines

# What `deduplicate` reads.
READS = ("ccb", "encoder")


def deduplicate(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """Drops the lower-ranked of any pair at or over the threshold, and then all past `max_slots`."""
    ccb = settings.ccb
    if not ccb.enabled:
        return pool
    if ccb.dedup:
        twins = np.triu(window_cosines(block, pool, settings.encoder) >= np.float32(ccb.dedup_threshold), k=1)
        pool = pool.keep(twins.sum(axis=1) == 0, "ccb")
    return pool.top(ccb.max_slots, "ccb")
