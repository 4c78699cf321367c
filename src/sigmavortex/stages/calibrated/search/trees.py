"""Boosted trees over named features, kept as LightGBM's text."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import expit

from sigmavortex.stages.calibrated.search.arrays import Features
from sigmavortex.stages.logistic import check_names

# Most candidates are soon seen to be hopeless. Once log-odds pass ±7, the remaining trees are skipped.
_PREDICTING: dict[str, Any] = {
    "raw_score": True,
    "num_threads": 1,
    "pred_early_stop": True,
    "pred_early_stop_margin": 14,
}


def as_matrix(features: Features, names: Sequence[str], is_scored: np.ndarray) -> np.ndarray:
    """[scored candidates, names]. `is_scored` is [groups, columns]."""
    cells = np.flatnonzero(is_scored)
    groups, matrix = cells // is_scored.shape[1], np.empty((len(names), len(cells)), np.float32)
    for row, name in zip(matrix, names, strict=True):
        row[:] = features[name].ravel()[cells if features[name].shape[1] > 1 else groups]
    return matrix.T


@lru_cache(maxsize=64)
def _booster(text: str) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=text)


@dataclass(frozen=True)
class Trees:
    text: str

    def log_odds(self, features: Features, is_scored: np.ndarray) -> np.ndarray:
        """[groups, columns], with −∞ for candidates that are not scored."""
        booster = _booster(self.text)
        check_names(features, names := booster.feature_name())
        scores = np.full(is_scored.shape, -np.inf)
        if is_scored.any():
            scores[is_scored] = booster.predict(as_matrix(features, names, is_scored), **_PREDICTING)
        return scores

    def __call__(self, features: Features, is_scored: np.ndarray) -> np.ndarray:
        return expit(self.log_odds(features, is_scored))
