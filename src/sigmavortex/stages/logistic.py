"""A fitted logistic regression over named features."""

from collections.abc import Collection, Mapping

from scipy.special import expit

from sigmavortex.errors import InputError


def check_names(computed: Collection[str], fitted: Collection[str]) -> None:
    if unmatched := set(computed) ^ set(fitted):
        raise InputError(f"The weights and this release differ in the feature {min(unmatched)!r}. Fit them again.")


def logistic(features: Mapping[str, float], coefficients: Mapping[str, float]) -> float:
    check_names(features, coefficients)
    return float(expit(sum(coefficients[name] * value for name, value in features.items())))
