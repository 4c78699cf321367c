"""RFG, the Rank Fusion Gate: rank by Φ, and keep the top m of those whose Φ is at least `min_share`.

Φ = max(tve, 0)^α · sds^β · share^γ, normalised to sum 1, where share = sds·w / Σ sds·w and w = softmax(tve).
"""

import numpy as np

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool, gather
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.settings.models import EncoderSpec
from sigmavortex.settings.stages import Rfg


def _shares(values: np.ndarray) -> np.ndarray:
    total = np.nansum(values, axis=1, keepdims=True)
    return values / np.where(total > 0, total, 1)


def phi(tve: np.ndarray, sds: np.ndarray, rfg: Rfg) -> np.ndarray:
    """All are [questions, places], and NaN pads."""
    values = np.maximum(tve, 0) ** rfg.alpha * sds**rfg.beta * _shares(sds * np.exp(tve)) ** rfg.gamma
    return _shares(np.where(np.isnan(tve), np.nan, values))


def window_cosines(block: Block, pool: Pool, encoder: EncoderSpec) -> np.ndarray:
    """[questions, places, places]: between every two passages of each window."""
    vectors = block.index.unit_vectors(encoder, gather(pool.rows, pool.window)).astype(float)
    return (vectors @ vectors.transpose(0, 2, 1)).astype(np.float32)


@step("rfg", reads=["rfg", "cpg.min_window", "encoder"])
def select(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    rfg = settings.rfg
    if "sds" in pool.scores:
        pool = pool.with_window_scores(phi=phi(pool.of_window("tve"), pool.of_window("sds"), rfg))
    if rfg.enabled and "phi" in pool.scores:
        pool = pool.ranked(pool.by(np.nan_to_num(pool.of_window("phi"), nan=-1)))
        is_needed = np.arange(pool.window.shape[1]) < settings.cpg.min_window
        pool = pool.keep(is_needed | ~(pool.of_window("phi") < rfg.min_share), "rfg")
        if rfg.diversity:
            pool = pool.ranked(_diverse(pool, window_cosines(block, pool, settings.encoder), rfg))
    return pool.top(rfg.top_m, "rfg")


def _diverse(pool: Pool, cosines: np.ndarray, rfg: Rfg) -> np.ndarray:
    """MMR: next comes the highest (1 − λ) · Φ / max Φ − λ · (largest cosine to those already chosen)."""
    relevance = np.nan_to_num(pool.of_window("phi"))
    relevance = relevance / np.maximum(relevance.max(axis=1, keepdims=True), 1e-12)
    questions, width = np.arange(len(pool)), relevance.shape[1]
    turn, nearest = np.full(relevance.shape, width), np.zeros(relevance.shape)
    for count in range(min(rfg.top_m or width, width)):
        merit = (1 - rfg.diversity) * relevance - rfg.diversity * nearest
        best = np.where(pool.filled & (turn == width), merit, -np.inf).argmax(axis=1)
        turn[questions, best] = np.minimum(turn[questions, best], count)
        nearest = np.maximum(nearest, cosines[questions, best]) if count else cosines[questions, best]
    return pool.by(-turn)
