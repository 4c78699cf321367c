"""SDC, the Semantic Drift Corrector, as published: sds = 1 − tanh(‖q_cau − c_cau‖ / τ).

The drift is the distance between the causal arms of the question and the passage. `stages/sdc.py` has the gate.
"""

import numpy as np

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step


def drift_score(drift: np.ndarray, tau: float) -> np.ndarray:
    return 1 - np.tanh(drift / tau)


@step("sds", reads=["sdc.tau"])
def score_drift(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    return pool.with_scores(sds=drift_score(pool.scores["drift"], settings.sdc.tau)) if "drift" in pool.scores else pool
