"""VRC, the Vortex Retrieval Cone: rank by spiral = tve · exp(−λr) · cos(nθ), and keep the top of the pool.

r is a passage's distance from the pool's centroid, and θ = arccos(cos_sem).
"""

import math

import numpy as np

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step


def spiral(tve: np.ndarray, radius: np.ndarray, cosine: np.ndarray, decay: float, n: int) -> np.ndarray:
    return tve * np.exp(-decay * radius) * np.cos(n * np.arccos(np.clip(cosine, -1, 1)))


def adaptive_decay(passages: int) -> float:
    """λ = max(0.05, 0.5 · log10(10000 / N))."""
    return max(0.05, 0.5 * math.log10(10_000 / passages))


@step("vrc", reads=["vrc"])
def rank_on_spiral(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    if "radius" not in pool.scores:
        return pool
    vrc, scores = settings.vrc, pool.scores
    decay = adaptive_decay(block.index.size) if vrc.adaptive else vrc.decay
    pool = pool.with_scores(spiral=spiral(scores["tve"], scores["radius"], scores["cos_sem"], decay, vrc.n))
    if not vrc.enabled:
        return pool
    pool = pool.ranked(pool.by(pool.of_window("spiral"))).top(vrc.keep, "vrc")
    return pool.keep(pool.of_window("spiral") >= 0, "vrc") if vrc.drop_negative else pool
