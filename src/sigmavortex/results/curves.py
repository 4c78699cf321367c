"""Threshold curves and their areas, over plain arrays."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sigmavortex.results.stored.schemas import Z_START, Z_STEP

# For risk and for the AUROC of `confidence`, an answer counts as right if its F1 is at least this.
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

    # The thresholds, and how many passages are at or over each.
    z: np.ndarray
    passages: np.ndarray
    gold_z: np.ndarray
    questions: int

    @classmethod
    def of(cls, rows: pa.Table) -> "Exceedance":
        counts = rows["counts"].combine_chunks()
        row_of_entry = pc.list_parent_indices(counts).to_numpy()
        place_in_row = np.arange(len(row_of_entry)) - np.searchsorted(row_of_entry, row_of_entry)
        passages = np.bincount(place_in_row, counts.flatten().to_numpy())
        return cls(z_grid(len(passages)), passages, pc.list_flatten(rows["gold_z"]).to_numpy(), len(rows))

    def plus(self, other: "Exceedance") -> "Exceedance":
        z = max(self.z, other.z, key=len)
        first, second = (np.pad(totals.passages, (0, len(z) - len(totals.z))) for totals in (self, other))
        return Exceedance(z, first + second, np.append(self.gold_z, other.gold_z), self.questions + other.questions)

    @property
    def gold(self) -> np.ndarray:
        """How many gold passages are at or over each threshold."""
        return np.minimum(total_at_or_over(self.gold_z, self.z), self.passages)


class Counts(NamedTuple):
    """What recall and precision over many questions together are made of. The four arrays have one shape."""

    # These two count judgments.
    gold_found: np.ndarray
    gold_wanted: np.ndarray
    # It exceeds `gold_found` where several passages meet one judgment.
    gold_passages: np.ndarray
    passages: np.ndarray

    def summed_over(self, rows: np.ndarray) -> "Counts":
        """From [questions, points] to [points]."""
        return Counts._make(counts[rows].sum(axis=0) for counts in self)

    def recall_and_precision(self) -> tuple[np.ndarray, np.ndarray]:
        gold_wanted, passages = (np.where(counts > 0, counts, np.nan) for counts in (self.gold_wanted, self.passages))
        return self.gold_found / gold_wanted, self.gold_passages / passages


def risk_coverage(confidence: np.ndarray, wrong: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The share answered and the share of those that are wrong, at each distinct confidence from the highest."""
    thresholds = np.unique(confidence)[::-1]
    answered = total_at_or_over(confidence, thresholds)
    return answered / len(confidence), total_at_or_over(confidence, thresholds, wrong) / answered


# An area is not a mean, so each question gets a pseudo-value: the area plus the question's influence on it. Their mean
# is the area exactly, and bootstrapping that mean gives its interval (for AUROC, DeLong's).


def auroc_terms(scores: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Pseudo-values of P(a positive outscores a negative), ties counting half. NaN without both kinds."""
    terms = np.full(len(scores), np.nan)
    known = ~np.isnan(scores)
    positives, negatives = known & positive, known & ~positive
    if positives.any() and negatives.any():
        terms[positives] = _share_under(scores[positives], scores[negatives])
        terms[negatives] = 1 - _share_under(scores[negatives], scores[positives])
        area = terms[positives].mean()
        for kind in (positives, negatives):
            terms[kind] = area + (terms[kind] - area) * known.sum() / kind.sum()
    return terms


def risk_area_terms(confidence: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    """Pseudo-values of the area under risk against coverage: the mean risk at each question's own confidence."""
    answered = total_at_or_over(confidence, confidence)
    risk = total_at_or_over(confidence, confidence, wrong) / answered
    # A question also counts in the risk of every question that is no more confident.
    weight_in_others = total_at_or_over(-confidence, -confidence, 1 / answered)
    weighted_risk_of_others = total_at_or_over(-confidence, -confidence, risk / answered)
    return risk + wrong * weight_in_others - weighted_risk_of_others


def _share_under(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each score, the share of the others that are under it, with ties counting half."""
    others = np.sort(others)
    return (np.searchsorted(others, scores, "left") + np.searchsorted(others, scores, "right")) / (2 * len(others))
