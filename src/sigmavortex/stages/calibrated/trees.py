"""Boosted trees over named features, kept as LightGBM's text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from sigmavortex.errors import InputError


def as_matrix(features: Mapping[str, np.ndarray | float], names: Sequence[str]) -> np.ndarray:
    """A row per candidate, or one row where every feature is a single value."""
    size = next((len(values) for values in features.values() if isinstance(values, np.ndarray)), 1)
    matrix = np.empty((size, len(names)), np.float32)
    for column, name in enumerate(names):
        matrix[:, column] = features[name]
    return matrix


@lru_cache(maxsize=64)
def _booster(text: str) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=text)


@dataclass(frozen=True)
class Trees:
    text: str

    def log_odds(self, described: Sequence[Mapping[str, np.ndarray | float]]) -> list[np.ndarray]:
        booster = _booster(self.text)
        names = booster.feature_name()
        if missing := set(names).difference(described[0]):
            raise InputError(f"The weights need features that this release lacks ({min(missing)}). Fit them again.")
        matrices = [as_matrix(features, names) for features in described]
        stacked = np.vstack(matrices)
        scores = booster.predict(stacked, raw_score=True, num_threads=1) if len(stacked) else np.zeros(0)
        return np.split(scores, np.cumsum([len(matrix) for matrix in matrices])[:-1])

    def __call__(self, described: Sequence[Mapping[str, np.ndarray | float]]) -> list[np.ndarray]:
        return [1 / (1 + np.exp(-scores)) for scores in self.log_odds(described)]
