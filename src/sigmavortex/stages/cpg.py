"""CPG, the Context Poison Guard: while ESR < θ, drop the passage with the lowest SDS.

The effective signal ratio is ESR = Σ sds·w / (Σ (1 − sds)·w + ε), with w = softmax(tve) over the window.
"""

import numpy as np

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool, gather
from sigmavortex.runtime.step import StepSettings, step

_EPSILON = 1e-8


def running_esr(tve: np.ndarray, sds: np.ndarray, divide_by_k: bool = False) -> np.ndarray:
    """All are [questions, places]. Place j gets the ESR of the first j + 1 passages."""
    weights = np.exp(tve)
    total = weights.cumsum(axis=1)
    signal, poison = (sds * weights).cumsum(axis=1) / total, ((1 - sds) * weights).cumsum(axis=1) / total
    return signal / (poison / (np.arange(1, tve.shape[1] + 1) if divide_by_k else 1) + _EPSILON)


@step("window_quality", reads=["cpg.divide_by_k"])
def window_quality(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """Records the mean SDS and the ESR of the window as it stands."""
    if "sds" not in pool.scores:
        return pool
    sds, last = pool.of_window("sds"), np.maximum(pool.sizes, 1)[:, None] - 1
    esr = running_esr(pool.of_window("tve"), sds, settings.cpg.divide_by_k)
    return pool.with_facts(sds=(gather(sds.cumsum(axis=1), last) / (last + 1))[:, 0], esr=gather(esr, last)[:, 0])


@step("cpg", reads=["cpg"])
def purge(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    cpg = settings.cpg
    if not cpg.enabled or "sds" not in pool.scores:
        return pool
    # Purging goes up from the lowest SDS, so every window it can reach is a prefix of this order.
    by_sds = pool.by(pool.of_window("sds"))
    esr = running_esr(gather(pool.of_window("tve"), by_sds), gather(pool.of_window("sds"), by_sds), cpg.divide_by_k)
    lengths = np.arange(1, esr.shape[1] + 1)
    least = np.minimum(pool.sizes, np.maximum(cpg.min_window, pool.sizes - cpg.max_rounds))
    size = np.maximum(np.where(esr >= cpg.theta, lengths, 0).max(axis=1), least)
    place = np.argsort(by_sds, axis=1)
    kept = place < size[:, None]
    pool = pool.with_window_scores(purged_at_esr=np.where(kept, np.nan, gather(esr, place)))
    pool = pool.with_facts(purge_rounds=np.where(pool.sizes > 0, pool.sizes - size, np.nan))
    return pool.keep(kept, "cpg", lasted=-place)
