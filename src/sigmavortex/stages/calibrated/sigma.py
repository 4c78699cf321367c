"""σ, the significance gate, calibrated: σ = −Φ⁻¹(p), where p is the share of null questions with as much evidence.

It judges the whole question, and leaves single passages to SDC. Under n the question is abstained.
"""

import numpy as np
from scipy.special import ndtr

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.stages.calibrated.null import null_key
from sigmavortex.stages.calibrated.weights import SEARCH_READS


@step("sigma", reads=["sigma", "calibrated.null_from", *SEARCH_READS])
def gate(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    if not settings.sigma.enabled:
        return pool
    nulls = block.calibrations[null_key(settings)]
    sigma = np.min([null.sigmas(block.texts, pool.facts["evidence"]) for null in nulls], axis=0)
    pool, threshold = pool.with_facts(sigma=sigma, p_value=ndtr(-sigma)), settings.sigma.threshold
    return pool if threshold is None else pool.keep(pool.filled & (sigma >= threshold)[:, None], "sigma")
