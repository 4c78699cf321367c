"""CCB, the Causal Context Builder, calibrated: drop near-duplicates, and order the window by depth, a passage's hop."""

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.stages.calibrated.search.chains import BEAMS
from sigmavortex.stages.ccb import READS, deduplicate

# An unlikely passage comes last, or the start of a rival chain would stand between the hops of the likely one.
_UNLIKELY_SDS, _MOST_HOPS = 0.1, len(BEAMS) + 1


@step("ccb", READS)
def order_by_hop(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    pool = deduplicate(block, pool, settings)
    if not (settings.ccb.enabled and "depth" in pool.scores):
        return pool
    is_unlikely = pool.scores["sds"] < _UNLIKELY_SDS if "sds" in pool.scores else False
    return pool.with_marks(slot=pool.scores["depth"] + is_unlikely * _MOST_HOPS)
