"""One metric's values, and the rules by which a value that was lost can never flatter a system.

A value is unknown where its row has an `error`: the question failed, an outside system's file lacks it, or a grader, a
judge or a metric failed. An unknown score counts as 0, and an unknown cost or size is left out. A difference is
significant only if it would be so whatever the unknown values were. So it is where a user's metric gives None for one
of two systems, as nothing says why.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sigmavortex.results.statistics import POOLED, Estimate, Stratum, means, medians, paired_p_values
from sigmavortex.results.stored.column_type import Column


class Difference(NamedTuple):
    """Both are by data set, with an entry for each pair of configurations."""

    estimates: dict[str, Estimate]
    p_values: dict[str, np.ndarray]


class Measurement(NamedTuple):
    """The matrices are [questions, configurations]."""

    metric: Column
    # NaN where there is no value to count.
    values: np.ndarray
    # True where the value is unknown. In a mean over seeds, it is the share of the seeds for which it is.
    unknown: np.ndarray
    # How far an unknown value may lie over the one that is counted: 1, or infinity where nothing bounds it.
    reach: float
    # Whether it lies between 0 and 1 by its nature.
    is_share: bool
    # For each question, whether any configuration of the run has a value.
    is_expected: np.ndarray
    is_users: bool

    @classmethod
    def of(cls, metric: Column, stored: np.ndarray, unknown: np.ndarray, is_users: bool) -> "Measurement":
        known = stored[~np.isnan(stored)]
        is_share = metric.is_share or (is_users and bool(np.isin(known, (0, 1)).all()))
        values, reach = stored, np.inf
        if is_users or metric.higher_is_better:
            values = np.where(unknown, 0, stored) if unknown.any() else stored
            if known.min(initial=0) < 0:  # no lowest score is known, so no mean is safe
                values[:, unknown.any(axis=0)] = np.nan
            elif known.max(initial=0) <= 1:
                reach = 1
        return cls(metric, values, unknown, reach, is_share, ~np.isnan(values).all(axis=1), is_users)

    def averaged(self, groups: Sequence[Sequence[int]]) -> "Measurement":
        """A column for each group of columns, such as a system's seeds. An empty group has no values."""
        firsts = [columns[0] if len(columns) else 0 for columns in groups]
        values, unknown = self.values[:, firsts], self.unknown[:, firsts].astype(float)
        for place, columns in enumerate(groups):
            if not len(columns):
                values[:, place], unknown[:, place] = np.nan, 0
            elif len(columns) > 1:
                by_seed, unknown[:, place] = self.values[:, columns], self.unknown[:, columns].mean(axis=1)
                # A seed that has no value at all may be the worst one.
                values[:, place] = np.nan if np.isnan(by_seed).all(axis=0).any() else column_means(by_seed.T)
        return self._replace(values=values, unknown=unknown)

    def estimates(self, strata: Sequence[Stratum]) -> dict[str, Estimate]:
        """The metric's mean or median."""
        if self.metric.statistic == "median":
            return self._of_all_sets(medians(self.values, strata), strata)
        estimates = means(self.values, strata, limits=(0, 1) if self.is_share else None)
        if self.metric.is_amount:
            estimates = {name: each._replace(ci_low=np.maximum(each.ci_low, 0)) for name, each in estimates.items()}
        return self._of_all_sets(estimates, strata)

    def less(self, other: "Measurement", strata: Sequence[Stratum]) -> Difference:
        """The mean paired difference. Its interval and its test allow for all that the unknown values could be."""
        differences, limits = self.values - other.values, (-1, 1) if self.is_share else None
        estimates = self._of_all_sets(means(differences, strata, limits=limits), strata)
        first, second = self._as_paired_with(other), other._as_paired_with(self)
        if not (first.unknown.any() or second.unknown.any()):
            return Difference(estimates, paired_p_values(differences, strata))
        least, most = first.values - second.values - second.unknown, first.values - second.values + first.unknown
        lows, highs = (means(bound, strata, limits=limits) for bound in (least, most))
        low_p, high_p = (paired_p_values(bound, strata) for bound in (least, most))
        unknown = means(first.unknown + second.unknown, strata)
        p_values = {}
        for name, estimate in estimates.items():
            low, high = lows[name], highs[name]
            agrees = (low.value * estimate.value > 0) & (high.value * estimate.value > 0)
            p_value = np.where(agrees, np.maximum(low_p[name], high_p[name]), 1)
            is_withheld = np.isnan(estimate.value) | (np.isinf(self.reach) & (unknown[name].value > 0))
            ci_low, ci_high, p_values[name] = np.where(is_withheld, np.nan, [low.ci_low, high.ci_high, p_value])
            estimates[name] = estimate._replace(ci_low=ci_low, ci_high=ci_high)
        return Difference(estimates, p_values)

    def _as_paired_with(self, other: "Measurement") -> "Measurement":
        if not self.is_users:
            return self
        lacks = np.isnan(self.values) & ~np.isnan(other.values)
        return self._replace(values=np.where(lacks, 0, self.values), unknown=np.where(lacks, 1, self.unknown))

    def _of_all_sets(self, estimates: dict[str, Estimate], strata: Sequence[Stratum]) -> dict[str, Estimate]:
        """A configuration that lacks a data set gets no mean over the sets, which could not be compared with others."""
        expected = [estimates[stratum.name].n for stratum in strata if self.is_expected[stratum.rows].any()]
        if POOLED in estimates and expected:
            is_whole, (*numbers, n) = np.all(expected, axis=0), estimates[POOLED]
            estimates[POOLED] = Estimate._make([*np.where(is_whole, numbers, np.nan), n * is_whole])
        return estimates


def column_means(values: np.ndarray) -> np.ndarray:
    """The mean of each column's known values, or NaN where it has none."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / np.count_nonzero(~np.isnan(values), axis=0)
