"""RFG: fuse the scores into Φ, and keep the top m."""

import numpy as np

from sigmavortex.index.parts import semantic_part
from sigmavortex.settings.configuration import Settings
from sigmavortex.settings.stages import Rfg
from sigmavortex.stages.block import Block
from sigmavortex.stages.pool import Pool, gather


def _shares(values: np.ndarray) -> np.ndarray:
    total = np.nansum(values, axis=1, keepdims=True)
    return values / np.where(total > 0, total, 1)


def phi(tve: np.ndarray, sds: np.ndarray, own: Rfg) -> np.ndarray:
    """max(tve, 0)^α · sds^β · share^γ, normalised to sum 1, where share = sds·w / Σ sds·w. NaN pads."""
    values = np.maximum(tve, 0) ** own.alpha * sds**own.beta * _shares(sds * np.exp(tve)) ** own.gamma
    return _shares(np.where(np.isnan(tve), np.nan, values))


def window_cosines(block: Block, pool: Pool, settings: Settings) -> np.ndarray:
    """Between every two places of each window."""
    vectors = block.index.values(semantic_part(settings), "vector", gather(pool.rows, pool.window)).astype(float)
    return (vectors @ vectors.transpose(0, 2, 1)).astype(np.float32)


def run(block: Block, pool: Pool, settings: Settings) -> Pool:
    own = settings.rfg
    if "sds" in pool.scores:
        pool = pool.window_scored(phi=phi(pool.of_window("tve"), pool.of_window("sds"), own))
    return select(block, pool, settings)


def select(block: Block, pool: Pool, settings: Settings) -> Pool:
    own = settings.rfg
    if own.enabled and "phi" in pool.scores:
        pool = pool.ranked(pool.by(pool.of_window("phi")))
        if own.diversity:
            pool = pool.ranked(_diverse(pool, window_cosines(block, pool, settings), own))
    return pool.top(own.top_m, "rfg")


def _diverse(pool: Pool, cosines: np.ndarray, own: Rfg) -> np.ndarray:
    """MMR: next comes the highest (1 − λ) · Φ / max Φ − λ · (largest cosine to those already chosen)."""
    relevance = pool.of_window("phi", 0)
    relevance = relevance / np.maximum(relevance.max(axis=1, keepdims=True), 1e-12)
    questions, width = np.arange(len(pool)), relevance.shape[1]
    turn, nearest = np.full(relevance.shape, width), np.zeros(relevance.shape)
    for step in range(min(own.top_m or width, width)):
        merit = (1 - own.diversity) * relevance - own.diversity * nearest
        best = np.where(pool.filled & (turn == width), merit, -np.inf).argmax(axis=1)
        turn[questions, best] = np.minimum(turn[questions, best], step)
        nearest = np.maximum(nearest, cosines[questions, best]) if step else cosines[questions, best]
    return pool.by(-turn)
