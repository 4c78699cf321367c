"""Threshold curves and their areas, over plain arrays."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.results.schemas import Z_START, Z_STEP

# An answer is right, for risk and for the AUROC of `confidence`, from this F1 up.
RIGHT_F1 = 0.5


def z_grid(length: int) -> np.ndarray:
    return np.round(Z_START + Z_STEP * np.arange(length), 6)


def total_at_or_over(scores: np.ndarray, thresholds: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """For each threshold, how many scores reach it, or the sum of their weights. NaN reaches none."""
    order = np.argsort(-scores)
    running = np.arange(1, len(scores) + 1) if weights is None else np.nancumsum(weights[order])
    return np.append(0, running)[np.searchsorted(-scores[order], -thresholds, side="right")]


class Exceedance(NamedTuple):
    """Totals over questions, from rows of the `exceedance` table."""

    z: np.ndarray
    passages: np.ndarray
    gold_z: np.ndarray
    questions: int

    @classmethod
    def of(cls, rows: pa.Table) -> "Exceedance":
        counts = rows["counts"].combine_chunks()
        owners = pc.list_parent_indices(counts).to_numpy()
        steps = np.arange(len(owners)) - np.searchsorted(owners, owners)
        passages = np.bincount(steps, counts.flatten().to_numpy())
        return cls(z_grid(len(passages)), passages, pc.list_flatten(rows["gold_z"]).to_numpy(), len(rows))

    def plus(self, other: "Exceedance") -> "Exceedance":
        z = max(self.z, other.z, key=len)
        mine, theirs = (np.pad(each.passages, (0, len(z) - len(each.z))) for each in (self, other))
        return Exceedance(z, mine + theirs, np.append(self.gold_z, other.gold_z), self.questions + other.questions)

    @property
    def gold(self) -> np.ndarray:
        return np.minimum(total_at_or_over(self.gold_z, self.z), self.passages)


def risk_coverage(confidence: np.ndarray, wrong: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share answered and the share of those that are wrong, at each distinct confidence from the highest."""
    thresholds = np.unique(confidence)[::-1]
    answered = total_at_or_over(confidence, thresholds)
    return answered / len(confidence), total_at_or_over(confidence, thresholds, wrong) / answered


# An area is no mean, so each question gets a pseudo-value: the area plus the question's influence on it. Their mean
# is the area exactly, and bootstrapping that mean gives its interval (for AUROC, DeLong's).


def auroc_terms(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Pseudo-values of P(a positive outscores a negative), ties counting half. NaN without both kinds."""
    terms = np.full(len(scores), np.nan)
    known = ~np.isnan(scores)
    high, low = known & positive, known & ~positive
    if high.any() and low.any():
        terms[high], terms[low] = _share_under(scores[high], scores[low]), 1 - _share_under(scores[low], scores[high])
        area = terms[high].mean()
        for kind in (high, low):
            terms[kind] = area + (terms[kind] - area) * known.sum() / kind.sum()
    return terms


def risk_area_terms(confidence: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Pseudo-values of the area under risk against coverage: the mean risk at each question's own confidence."""
    answered = total_at_or_over(confidence, confidence)
    risk = total_at_or_over(confidence, confidence, wrong) / answered
    share, shared_risk = (total_at_or_over(-confidence, -confidence, each / answered) for each in (1, risk))
    return risk + wrong * share - shared_risk


def _share_under(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    others = np.sort(others)
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / (2 * len(others))
