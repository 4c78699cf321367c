"""Intervals and tests over matrices of the shape [questions, quantities], with NaN for no value."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import betaincinv, ndtr, stdtrit

# What stands for all data sets together in stored tables, and in what is printed.
POOLED, ALL_DATASETS = "pooled", "all data sets"
# Each end of a 95% interval holds with this chance.
_ONE_SIDED = 0.975
# One stratum's clusters, and then its rows of some matrices.
_Part = list[np.ndarray]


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


def means(
    values: np.ndarray,
    strata: Sequence[Stratum],
    over: np.ndarray | None = None,
    limits: tuple[float, float] | None = None,
) -> dict[str, Estimate]:
    """Each column's mean with its 95% interval, per stratum and, given several, their own mean as `pooled`.

    With `over`, it is Σvalues / Σover. `limits` are the least and the most that a value can be.
    """
    weights = np.broadcast_to(1.0 if over is None else over, values.shape)
    return {name: _mean(parts, limits) for name, parts in _alone_and_pooled(strata, values, weights)}


def medians(values: np.ndarray, strata: Sequence[Stratum]) -> dict[str, Estimate]:
    """Each column's median with Woodruff's interval: that of the share at or under it, read back as quantiles.

    `pooled` is the median over all the questions.
    """
    estimates = {}
    for name, parts in _alone_and_pooled(strata, values):
        clusters, matrix = _joined(parts)
        ordered = np.sort(matrix, axis=0)
        median = _quantile(ordered, 0.5)
        share = _mean([[clusters, np.where(np.isnan(matrix), np.nan, matrix <= median), np.ones(matrix.shape)]], (0, 1))
        low, high = (_quantile(ordered, 0.5 + share.value - bound) for bound in (share.ci_high, share.ci_low))
        estimates[name] = Estimate(median, low, high, share.n)
    return estimates


def paired_p_values(differences: np.ndarray, strata: Sequence[Stratum]) -> dict[str, np.ndarray]:
    """Two-sided sign-flip test on the clusters' summed differences d, by its normal form z = Σd / √Σd².

    For right-or-wrong scores without clusters this is McNemar's test. With m clusters that differ, p is never under
    2^(1−m), the least that the exact test can give. It is NaN where nothing is paired. Each d is divided by its
    stratum's size, so that `pooled` tests the mean of the strata.
    """
    p_values = {}
    for name, parts in _alone_and_pooled(strata, differences):
        sizes = [np.count_nonzero(~np.isnan(matrix), axis=0) for _, matrix in parts]
        sums = [np.round(_membership(clusters) @ np.nan_to_num(matrix), 12) for clusters, matrix in parts]
        terms = np.vstack([each / np.maximum(size, 1) for each, size in zip(sums, sizes, strict=True)])
        z = np.abs(terms.sum(axis=0)) / np.maximum(np.linalg.norm(terms, axis=0), 1e-300)
        p_value = np.maximum(2 * ndtr(-z), 2.0 ** (1 - np.count_nonzero(terms, axis=0))).clip(max=1)
        p_values[name] = np.where(np.any(sizes, axis=0), p_value, np.nan)
    return p_values


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down adjustment: the i-th smallest of m becomes max over j ≤ i of (m − j + 1)·p_j."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def _alone_and_pooled(strata: Sequence[Stratum], *matrices: np.ndarray) -> Iterator[tuple[str, list[_Part]]]:
    """Each stratum alone and, given several, all of them as `pooled`."""
    parts = [[stratum.clusters, *(matrix[stratum.rows] for matrix in matrices)] for stratum in strata]
    yield from ((stratum.name, [part]) for stratum, part in zip(strata, parts, strict=True))
    identities = [stratum.identities for stratum in strata if stratum.identities is not None]
    if len(strata) > 1:
        yield POOLED, [_counted_once(_joined(parts), np.concatenate(identities))] if identities else parts


def _joined(parts: list[_Part]) -> _Part:
    distinct = [[clusters * len(parts) + place, *matrices] for place, (clusters, *matrices) in enumerate(parts)]
    return list(map(np.concatenate, zip(*distinct, strict=True)))


@np.errstate(invalid="ignore")
def _counted_once(part: _Part, identities: np.ndarray) -> _Part:
    """A question that several strata hold gets one row, with its mean over them."""
    (clusters, *matrices), membership = part, _membership(identities)
    averaged = [(membership @ np.nan_to_num(matrix)) / (membership @ ~np.isnan(matrix)) for matrix in matrices]
    return [clusters[np.unique(identities, return_index=True)[1]], *averaged]


def _moments(clusters: np.ndarray, values: np.ndarray, over: np.ndarray) -> list[np.ndarray]:
    """The number of values and of clusters, the mean, its variance, and the least and greatest mean of a cluster."""
    present, membership = np.isfinite(values) & np.isfinite(over), _membership(clusters)
    sums, weights = (membership @ np.where(present, matrix, 0.0) for matrix in (values, over))
    total = np.where(weights.any(axis=0), weights.sum(axis=0), np.nan)
    mean = sums.sum(axis=0) / total
    variance = np.square(sums - mean * weights).sum(axis=0) / total**2
    extremes = (extreme.reduce(sums / weights, axis=0) for extreme in (np.fmin, np.fmax))
    return [present.sum(axis=0), np.count_nonzero(weights, axis=0), mean, variance, *extremes]


@np.errstate(invalid="ignore", divide="ignore")
def _mean(parts: list[_Part], limits: tuple[float, float] | None) -> Estimate:
    """The mean of the strata's means. Without limits its interval is Student's, with Welch's degrees of freedom."""
    # Each is [strata, columns]. A stratum without a value is NaN, and is left out.
    n, clusters, by_stratum, variances, least, greatest = np.stack([_moments(*part) for part in parts], axis=1)
    clusters, count = np.where(clusters > 0, clusters, np.nan), np.count_nonzero(clusters, axis=0)
    mean, fewest = np.nansum(by_stratum, axis=0) / count, np.fmin.reduce(clusters, axis=0)
    if limits:
        # Each further stratum's own mean costs a degree of freedom.
        variance = np.nansum(variances * (1 + (1 - 1 / count) / (clusters - 1)), axis=0) / count**2
        spread = _Spread(mean, variance, np.nansum(1 / clusters, axis=0) / count**2, 1 / (count * fewest))
        low = spread.end_towards(limits[0], np.fmax.reduce(greatest, axis=0))
        high = spread.end_towards(limits[1], np.fmin.reduce(least, axis=0))
    else:
        variances = variances * clusters / (clusters - 1)
        variance = np.nansum(variances, axis=0)
        freedom = np.fmax(variance**2 / np.nansum(variances**2 / (clusters - 1), axis=0), 1)
        low, high = (mean + side * stdtrit(freedom, _ONE_SIDED) * np.sqrt(variance) / count for side in (-1, 1))
    low, high = np.where(fewest > 1, [np.minimum(low, mean), np.maximum(high, mean)], np.nan)
    return Estimate(mean, low, high, n.sum(axis=0).astype(int))


class _Spread(NamedTuple):
    """A mean of bounded values, in which the clusters' weights add up to 1."""

    mean: np.ndarray
    variance: np.ndarray
    sum_of_squared_weights: np.ndarray
    # That of an average cluster of the smallest stratum.
    weight: np.ndarray

    def end_towards(self, limit: float, furthest: np.ndarray) -> np.ndarray:
        """One end of its interval. For independent values of 0 and 1 it is exactly Clopper and Pearson's.

        One more cluster is put at the limit, for what the sample may have missed. A beta distribution between the
        limit and the value `furthest` from it is given the mean and variance of the Bayesian bootstrap, and its
        quantile is the end. So 0 of 6 ends at 1 − 0.025^(1/6) = 0.459.
        """
        mean, span = (self.mean + self.weight * limit) / (1 + self.weight), limit - furthest
        added = self.sum_of_squared_weights * (self.mean - mean) ** 2 + (self.weight * (limit - mean)) ** 2
        variance = (self.variance + added) / ((1 + self.weight) * (1 + 2 * self.weight))
        share = (mean - furthest) / span
        size = share * (1 - share) * span**2 / variance - 1
        end = furthest + span * betaincinv(share * size, (1 - share) * size, _ONE_SIDED)
        return np.where(np.isnan(end), limit, end)


def _membership(clusters: np.ndarray) -> sparse.csc_array:
    """[clusters, questions], with 1 where the question is in the cluster."""
    labels = np.unique(clusters, return_inverse=True)[1]
    return sparse.csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))


def _quantile(ordered: np.ndarray, level: float | np.ndarray) -> np.ndarray:
    """The quantile of each column, which is sorted with NaN last. NumPy's nanquantile would loop in Python."""
    last = np.maximum(np.count_nonzero(~np.isnan(ordered), axis=0) - 1, 0)
    position = np.clip(level, 0, 1) * last
    below = np.nan_to_num(position).astype(np.int64)
    columns = np.arange(ordered.shape[1])
    low, high = ordered[below, columns], ordered[np.minimum(below + 1, last), columns]
    return low + (position - below) * (high - low)
