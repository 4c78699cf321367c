"""σ from an evidence score, through the scores of questions that the corpus cannot answer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri_exp

from sigmavortex.hashing import text_key
from sigmavortex.runtime.calibrations import CalibrationKey
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.calibrated.search.terms import normalise
from sigmavortex.stages.calibrated.weights import search_key

FEWEST_QUESTIONS = 20
_TAIL_SHARE, _LEAST_TAIL = 0.1, 10
_LEAST_SCALE = 0.01


def fold_of(question: str, folds: int) -> int:
    """Copies of a question, in any style or variant, fall in one fold."""
    return text_key(normalise(question)) % folds


def log_p_values(null: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The conformal p = (1 + null scores at or over the score) / (n + 1), and an exponential tail past the highest.

    Between two null scores p falls smoothly from one's value to the next's, which only ever makes it larger.
    """
    ordered, count = np.sort(null), len(null)
    distinct, firsts = np.unique(ordered, return_index=True)
    inside = np.interp(scores, distinct, np.minimum(count - firsts + 1, count + 0.5) / (count + 1))
    tail = ordered[-max(int(count * _TAIL_SHARE), _LEAST_TAIL) - 1 :]
    scale = max((tail[1:] - tail[0]).mean(), _LEAST_SCALE)
    return np.log(inside) - np.maximum(scores - ordered[-1], 0) / scale


class Null(NamedTuple):
    # One sample for every question, or two halves: then a question is judged against the half that it is not in.
    samples: tuple[np.ndarray, ...]

    @classmethod
    def in_halves(cls, questions: Sequence[str], scores: np.ndarray) -> "Null":
        halves = np.array([fold_of(question, 2) for question in questions])
        return cls((scores[halves == 1], scores[halves == 0]))

    @property
    def size(self) -> int:
        return min(map(len, self.samples))

    def is_extrapolated(self, n: float) -> bool:
        """Whether Φ(−n) is under 1 / (size + 1), the smallest conformal p-value."""
        return bool(ndtr(-n) * (self.size + 1) < 1)

    def sigmas(self, questions: Sequence[str], scores: np.ndarray) -> np.ndarray:
        """The n for which Φ(−n) is each question's p-value."""
        chosen = [fold_of(question, len(self.samples)) for question in questions]
        return -ndtri_exp(np.choose(chosen, [log_p_values(sample, scores) for sample in self.samples]))


def null_key(settings: Settings) -> CalibrationKey[list[Null]]:
    """A question must stand out from each of the nulls."""
    return CalibrationKey("null", (search_key(settings), settings.calibrated.null_from))
