"""σ, the significance gate, calibrated: σ = −Φ⁻¹(p), where p is the share of null questions with as much evidence.

It judges the whole question, and leaves single passages to SDC. Under n the question is abstained.
"""

import numpy as np
from scipy.special import ndtr

from sigmavortex.stages.block import Block
from sigmavortex.stages.calibrated.null import null_key
from sigmavortex.stages.calibrated.weights import SEARCH_READS
from sigmavortex.stages.pool import Pool
from sigmavortex.stages.step import StepSettings, step


@step("sigma", reads=["sigma", "calibrated.null_from", *SEARCH_READS])
def gate(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    if not settings.sigma.enabled:
        return pool
    nulls = block.calibrations[null_key(settings)]
    sigma = np.min([null.sigmas(block.texts, pool.facts["evidence"]) for null in nulls], axis=0)
    pool, threshold = pool.noted(sigma=sigma, p_value=ndtr(-sigma)), settings.sigma.threshold
    return pool if threshold is None else pool.keep(pool.filled & (sigma >= threshold)[:, None], "sigma")
