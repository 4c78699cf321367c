"""VRC: rank the pool along a spiral, and keep its top."""

import math

import numpy as np

from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.block import Block
from sigmavortex.stages.pool import Pool


def spiral(tve: np.ndarray, radius: np.ndarray, cosine: np.ndarray, decay: float, n: int) -> np.ndarray:
    """tve · exp(−λr) · cos(nθ), with θ = arccos(cosine)."""
    return tve * np.exp(-decay * radius) * np.cos(n * np.arccos(np.clip(cosine, -1, 1)))


def adaptive_decay(passages: int) -> float:
    """λ = max(0.05, 0.5 · log10(10000 / N))."""
    return max(0.05, 0.5 * math.log10(10_000 / passages))


def run(block: Block, pool: Pool, settings: Settings) -> Pool:
    if "radius" not in pool.scores:
        return pool
    own, scores = settings.vrc, pool.scores
    decay = adaptive_decay(block.index.size) if own.adaptive else own.decay
    pool = pool.scored(spiral=spiral(scores["tve"], scores["radius"], scores["cos_sem"], decay, own.n))
    if not own.enabled:
        return pool
    pool = pool.ranked(pool.by(pool.of_window("spiral"))).top(own.keep, "vrc")
    return pool.keep(pool.of_window("spiral") >= 0, "vrc") if own.drop_negative else pool
