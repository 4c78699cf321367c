"""σ, the significance gate, as published: keep z = (cos_sem − μ) / s ≥ n, and abstain if no passage is left.

μ and s describe the noise floor, which is the cosines of unrelated passages. A question's σ is the largest z that
reaches the gate.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from sigmavortex.errors import InputError
from sigmavortex.index.parts import PASSAGES
from sigmavortex.index.sharded import ShardedIndex
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.calibrations import CalibrationKey
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.settings.configuration import Settings

MIN_PASSAGES = 10
_MOST_DRAWS = 50
_PAIRS_FETCHED = 20_000


class NoiseFloor(NamedTuple):
    mean: float
    std: float
    # Kolmogorov-Smirnov, from the Gaussian of that mean and deviation.
    ks_distance: float

    @classmethod
    def of(cls, cosines: np.ndarray) -> "NoiseFloor":
        mean, std = float(cosines.mean()), float(cosines.std(ddof=1))
        expected = ndtr((np.sort(cosines) - mean) / std)
        steps = np.arange(len(cosines) + 1) / len(cosines)
        return cls(mean, std, float(max((steps[1:] - expected).max(), (expected - steps[:-1]).max())))


def floor_key(settings: Settings) -> CalibrationKey[NoiseFloor]:
    return CalibrationKey("noise floor", (settings.encoder.key, settings.sigma.pairs, settings.sigma.seed))


def unrelated_cosines(index: ShardedIndex, settings: Settings) -> np.ndarray:
    """The cosines of seeded pairs of passages from different documents."""
    if index.size < MIN_PASSAGES:
        raise InputError(f"The σ gate needs at least {MIN_PASSAGES} passages, and the corpus has {index.size}.")
    random, wanted = np.random.default_rng(settings.sigma.seed), settings.sigma.pairs
    pairs = np.empty((0, 2), int)
    for _ in range(_MOST_DRAWS):
        drawn = random.integers(index.size, size=(wanted, 2))
        documents = index.values(PASSAGES, "document", drawn)
        pairs = np.vstack([pairs, drawn[documents[:, 0] != documents[:, 1]]])[:wanted]
        if len(pairs) == wanted:
            break
    if len(pairs) < 2:
        raise InputError("The σ gate needs passages from at least two documents (titles), and the corpus has one.")
    chunks = np.split(pairs, range(_PAIRS_FETCHED, len(pairs), _PAIRS_FETCHED))
    vectors = (index.unit_vectors(settings.encoder, chunk) for chunk in chunks)
    cosines = np.concatenate([np.einsum("pd,pd->p", pair[:, 0], pair[:, 1], dtype=float) for pair in vectors])
    if cosines.std() < 1e-6:
        raise InputError("The σ gate needs passages that differ, and the encoder gives this corpus's one vector.")
    return cosines


@step("sigma", reads=["sigma", "encoder"])
def gate(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    floor = block.calibrations.get(floor_key(settings))
    if floor is None or "cos_sem" not in pool.scores:
        return pool
    pool = pool.with_scores(z=(pool.scores["cos_sem"] - floor.mean) / floor.std)
    z = pool.of_window("z")
    sigma = np.fmax.reduce(z, axis=1)
    pool = pool.with_facts(sigma=sigma, p_value=ndtr(-sigma))
    return pool if settings.sigma.threshold is None else pool.keep(~(z < settings.sigma.threshold), "sigma")
