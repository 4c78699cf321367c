"""SDC, the Semantic Drift Corrector: keep the passages whose semantic drift score, SDS, is at least δ.

If fewer than the minimum window pass, the highest few are kept. Each profile has its own SDS.
"""

import numpy as np

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step


@step("sdc", reads=["sdc", "cpg.min_window"])
def gate(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    sdc = settings.sdc
    if "freshness" in pool.scores and "sds" in pool.scores:
        pool = pool.with_scores(sds=pool.scores["sds"] * np.nan_to_num(pool.scores["freshness"], nan=1))
    if not sdc.enabled:
        return pool
    sds = pool.of_window("sds")
    passed = sds >= sdc.threshold
    fallback = passed.sum(axis=1) < settings.cpg.min_window
    highest = np.argsort(pool.by(sds), axis=1) < sdc.fallback
    pool = pool.with_facts(sdc_fallback=np.where(pool.sizes > 0, fallback, np.nan))
    # A passage that a plug-in added may have no score to be judged by.
    return pool.keep(np.where(fallback[:, None], highest, passed) | np.isnan(sds), "sdc")
