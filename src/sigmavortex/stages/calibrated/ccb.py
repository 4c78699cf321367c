"""CCB, the Causal Context Builder, calibrated: drop near-duplicates, and order the window by depth, a passage's hop."""

from sigmavortex.stages.block import Block
from sigmavortex.stages.ccb import READS, deduplicate
from sigmavortex.stages.pool import Pool
from sigmavortex.stages.step import StepSettings, step


@step("ccb", READS)
def order_by_hop(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    pool = deduplicate(block, pool, settings)
    return pool.marked(slot=pool.scores["depth"]) if settings.ccb.enabled and "depth" in pool.scores else pool
