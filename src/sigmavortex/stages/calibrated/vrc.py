"""VRC, the Vortex Retrieval Cone, calibrated: spiral = the probability of the likeliest chain that ends in a passage.

The search has followed the chains already (see `search/chains.py`), so only the cap on the pool is left to apply.
"""

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step


@step("vrc", reads=["vrc.enabled", "vrc.keep"])
def keep_nearest(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    return pool.top(settings.vrc.keep, "vrc") if settings.vrc.enabled else pool
