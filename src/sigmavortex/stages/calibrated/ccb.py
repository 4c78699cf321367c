"""CCB, the Causal Context Builder, calibrated: drop near-duplicates, and order the window by depth, a passage's hop."""

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.stages.ccb import READS, deduplicate


@step("ccb", READS)
def order_by_hop(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    pool = deduplicate(block, pool, settings)
    return pool.with_marks(slot=pool.scores["depth"]) if settings.ccb.enabled and "depth" in pool.scores else pool
