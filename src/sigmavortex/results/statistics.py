"""Intervals and tests over matrices of the shape [questions, quantities], with NaN for no value."""

from collections.abc import Iterator, Sequence
from math import erfc, sqrt
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sigmavortex.hashing import text_key

RESAMPLES = 1000
# What stands for all data sets together in stored tables, and in what is printed.
POOLED, ALL_DATASETS = "pooled", "all data sets"
# More clusters than this are dealt at random into as many groups, which keeps the variance and bounds the work.
_MOST_GROUPS = 4000


class Estimate(NamedTuple):
    """Arrays with an entry per column. The bounds are NaN where fewer than two clusters have a value."""

    value: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray
    n: np.ndarray


class Stratum(NamedTuple):
    """The questions of one data set: their rows in a matrix, and the cluster of each."""

    name: str
    rows: np.ndarray
    clusters: np.ndarray
    # Where a question may be in several data sets, as a foreign one is: for each, a number that it has in them all.
    identities: np.ndarray | None = None

    def only(self, mask: np.ndarray) -> "Stratum":
        identities = None if self.identities is None else self.identities[mask]
        return Stratum(self.name, self.rows[mask], self.clusters[mask], identities)


def gold_clusters(gold_ids: Sequence[Sequence[str] | None]) -> np.ndarray:
    """A label per question, equal for questions that share a gold passage, directly or through others."""
    first_question_with: dict[str, int] = {}
    links = [
        (question, first_question_with.setdefault(passage, question))
        for question, passages in enumerate(gold_ids)
        if passages is not None
        for passage in passages
    ]
    ends = np.array(links, dtype=np.int64).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(len(links)), tuple(ends)), shape=(len(gold_ids), len(gold_ids)))
    return connected_components(graph, directed=False)[1]


def means(values: np.ndarray, strata: Sequence[Stratum], over: np.ndarray | None = None) -> dict[str, Estimate]:
    """Each column's mean with its 95% percentile interval, per stratum and, given several, `pooled` over questions.

    Clusters are drawn with replacement within each stratum, seeded by its name. With `over`, it is Σvalues / Σover.
    """
    over = np.broadcast_to(1.0 if over is None else over, values.shape)
    totals = {stratum.name: _resample(values[stratum.rows], over[stratum.rows], stratum) for stratum in strata}
    if len(totals) > 1:
        members = list(totals.values())
        if _has_repeats(strata):
            (values, distinct), (over, _) = _counted_once(values, strata), _counted_once(over, strata)
            members = [_resample(values[stratum.rows], over[stratum.rows], stratum) for stratum in distinct]
        totals[POOLED] = _Totals._make(map(sum, zip(*members, strict=True)))
    return {name: total.estimate() for name, total in totals.items()}


def medians(values: np.ndarray, strata: Sequence[Stratum]) -> dict[str, Estimate]:
    """Each column's median with Woodruff's interval: bootstrap the share at or under it, and read off quantiles."""
    estimates = {}
    for name, matrix, members in _alone_and_pooled(values, strata):
        ordered = np.sort(matrix[np.concatenate([stratum.rows for stratum in members])], axis=0)
        median = _quantile(ordered, 0.5)
        *_, share = means(np.where(np.isnan(matrix), np.nan, matrix <= median), members).values()
        low, high = (_quantile(ordered, 0.5 + share.value - bound) for bound in (share.ci_high, share.ci_low))
        estimates[name] = Estimate(median, low, high, share.n)
    return estimates


def paired_p_values(differences: np.ndarray, strata: Sequence[Stratum]) -> dict[str, np.ndarray]:
    """Two-sided sign-flip test on the clusters' summed differences d, by its normal form z = Σd / √Σd².

    For right-or-wrong scores without clusters this is McNemar's test. With m clusters that differ, p is never under
    2^(1−m), the least that the exact test can give. It is NaN where nothing is paired.
    """
    by_name = {}
    for name, matrix, members in _alone_and_pooled(differences, strata):
        sums = np.vstack([_membership(stratum.clusters) @ np.nan_to_num(matrix[stratum.rows]) for stratum in members])
        sums[np.abs(sums) < 1e-12] = 0
        z = np.abs(sums.sum(axis=0)) / np.maximum(np.linalg.norm(sums, axis=0), 1e-300)
        normal = np.array([erfc(score / sqrt(2)) for score in z])
        p_values = np.maximum(normal, 2.0 ** (1 - np.count_nonzero(sums, axis=0))).clip(max=1)
        unpaired = np.all([np.isnan(matrix[stratum.rows]).all(axis=0) for stratum in members], axis=0)
        by_name[name] = np.where(unpaired, np.nan, p_values)
    return by_name


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment: the i-th smallest of m becomes max over j ≤ i of (m − j + 1)·p_j."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def _alone_and_pooled(
    values: np.ndarray, strata: Sequence[Stratum]
) -> Iterator[tuple[str, np.ndarray, Sequence[Stratum]]]:
    """Each stratum alone and, given several, all of them as `pooled`, with the values to read for it."""
    for stratum in strata:
        yield stratum.name, values, [stratum]
    if len(strata) > 1:
        yield POOLED, *(_counted_once(values, strata) if _has_repeats(strata) else (values, strata))


def _has_repeats(strata: Sequence[Stratum]) -> bool:
    return all(stratum.identities is not None for stratum in strata)


def _counted_once(values: np.ndarray, strata: Sequence[Stratum]) -> tuple[np.ndarray, list[Stratum]]:
    """A question that several strata hold stays in the first of them, with its mean over them all."""
    rows = np.concatenate([stratum.rows for stratum in strata])
    identities = np.hstack([stratum.identities for stratum in strata if stratum.identities is not None])
    first_rows, membership = rows[np.unique(identities, return_index=True)[1]], _membership(identities)
    averaged = np.full(values.shape, np.nan)
    with np.errstate(invalid="ignore"):
        averaged[first_rows] = (membership @ np.nan_to_num(values[rows])) / (membership @ ~np.isnan(values[rows]))
    distinct = [stratum._replace(identities=None).only(np.isin(stratum.rows, first_rows)) for stratum in strata]
    return averaged, [stratum for stratum in distinct if len(stratum.rows)]


class _Totals(NamedTuple):
    """Sums that can be added over strata. The resampled ones are [resamples, quantities], the others [quantities]."""

    n: np.ndarray
    clusters: np.ndarray
    sums: np.ndarray
    weights: np.ndarray
    resampled_sums: np.ndarray
    resampled_weights: np.ndarray

    def estimate(self) -> Estimate:
        with np.errstate(invalid="ignore", divide="ignore"):
            value = np.where(self.weights > 0, self.sums / self.weights, np.nan)
            resampled = np.where(self.resampled_weights > 0, self.resampled_sums / self.resampled_weights, np.nan)
        resampled.sort(axis=0)
        low, high = (np.where(self.clusters > 1, _quantile(resampled, level), np.nan) for level in (0.025, 0.975))
        return Estimate(value, np.minimum(low, value), np.maximum(high, value), self.n)


def _resample(values: np.ndarray, over: np.ndarray, stratum: Stratum) -> _Totals:
    random = np.random.default_rng(text_key(stratum.name))
    labels = np.unique(stratum.clusters, return_inverse=True)[1]
    membership = _membership(random.permutation(labels.max() + 1)[labels] % _MOST_GROUPS)
    present = np.isfinite(values) & np.isfinite(over)
    sums, weights = (membership @ np.where(present, matrix, 0.0) for matrix in (values, over))
    groups = len(sums)
    # Each resample's draws are shifted into a range of their own, so that one bincount counts them all.
    drawn = random.integers(groups, size=(RESAMPLES, groups)) + groups * np.arange(RESAMPLES)[:, None]
    times_drawn = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape).astype(np.float32)
    # Centred sums keep their precision in float32, which halves the cost of the product.
    centre = sums.sum(axis=0) / np.maximum(weights.sum(axis=0), 1)
    centred, resampled = np.hsplit(times_drawn @ np.hstack([sums - weights * centre, weights], dtype=np.float32), 2)
    totals = (matrix.sum(axis=0) for matrix in (present, weights > 0, sums, weights))
    return _Totals._make([*totals, centred + resampled * centre, resampled])


def _membership(clusters: np.ndarray) -> sparse.csr_array:
    """[clusters, questions], with 1 where the question is in the cluster."""
    labels = np.unique(clusters, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))


def _quantile(ordered: np.ndarray, level: float | np.ndarray) -> np.ndarray:
    """The quantile of each column, which is sorted with NaN last. NumPy's nanquantile would loop in Python."""
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
    position = np.clip(level, 0, 1) * last
    below = np.nan_to_num(position).astype(np.int64)
    columns = np.arange(ordered.shape[1])
    low, high = ordered[below, columns], ordered[np.minimum(below + 1, last), columns]
    return low + (position - below) * (high - low)
