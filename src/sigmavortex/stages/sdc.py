"""SDC: drop passages whose causal arm has drifted from the question's."""

import numpy as np

from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.block import Block
from sigmavortex.stages.pool import Pool


def drift_score(drift: np.ndarray, tau: float) -> np.ndarray:
    """sds = 1 − tanh(‖q_cau − c_cau‖ / τ)."""
    return 1 - np.tanh(drift / tau)


def run(block: Block, pool: Pool, settings: Settings) -> Pool:
    if "drift" not in pool.scores:
        return pool
    return gate(pool.scored(sds=drift_score(pool.scores["drift"], settings.sdc.tau)), settings)


def gate(pool: Pool, settings: Settings) -> Pool:
    """Keeps sds ≥ δ or, if fewer than the minimum window pass, the highest few."""
    own = settings.sdc
    if "freshness" in pool.scores and "sds" in pool.scores:
        pool = pool.scored(sds=pool.scores["sds"] * np.nan_to_num(pool.scores["freshness"], nan=1))
    if not own.enabled:
        return pool
    sds = pool.of_window("sds")
    passed = sds >= own.threshold
    fallback = passed.sum(axis=1) < settings.cpg.min_window
    highest = np.argsort(pool.by(sds), axis=1) < own.fallback
    pool = pool.noted(sdc_fallback=np.where(pool.sizes > 0, fallback, np.nan))
    return pool.keep(np.where(fallback[:, None], highest, passed), "sdc")
