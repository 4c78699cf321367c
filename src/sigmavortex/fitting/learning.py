"""Learning trees and a logistic regression from examples."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import lightgbm
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sigmavortex.errors import InputError
from sigmavortex.fitting.batches import FOLDS
from sigmavortex.fitting.examples import Examples

_SHARED = {
    "objective": "binary",
    "learning_rate": 0.08,
    "feature_fraction": 0.5,
    # Random thresholds generalise better from a few hundred questions of each kind.
    "extra_trees": True,
    "lambda_l2": 10,
    "max_delta_step": 2,
    "max_bin": 63,
    "min_data_in_leaf": 30,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "seed": 0,
    "verbose": -1,
}
# Lines that LightGBM writes and does not need to predict.
_UNUSED = re.compile(r"^(tree_sizes|split_gain|leaf_weight|leaf_count|internal_\w+)=.*\n", re.MULTILINE)
_LONG_NUMBER = re.compile(r"-?\d+\.\d{7,}(e[-+]\d+)?")
_RIDGE = 1.0


class TrainingOptions(NamedTuple):
    rounds: int
    leaves: int
    # The share of negative examples that is used, at a weight that makes up for the rest.
    negatives: float = 0.3
    is_monotone: bool = False


FIRST, STEP, FINAL = TrainingOptions(200, 16), TrainingOptions(250, 24), TrainingOptions(120, 10)
EVIDENCE = TrainingOptions(250, 6, negatives=1, is_monotone=True)


class Learned(NamedTuple):
    whole: str
    # For each fold, the model that never saw it.
    held_out: list[str]


def learn_trees(examples: Sequence[Examples], recipe: TrainingOptions) -> Learned:
    if not examples or len(np.unique(np.concatenate([each.labels for each in examples]))) < 2:
        raise InputError("There is nothing to learn from: the search must find both gold and other passages.")
    labels = np.concatenate([each.labels for each in examples]) > 0
    used = labels | (np.random.default_rng(0).random(len(labels)) < recipe.negatives)
    folds = np.concatenate([np.full(len(each.labels), each.fold) for each in examples])[used]
    matrix, names = np.vstack([each.matrix for each in examples])[used], examples[0].names
    labels = labels[used]
    parameters: dict[str, Any] = _SHARED | {"num_leaves": recipe.leaves}
    if recipe.is_monotone:
        parameters["monotone_constraints"] = [1] * len(names)

    def train(chosen: np.ndarray) -> str:
        weights = np.where(labels[chosen], 1, 1 / recipe.negatives)
        data = lightgbm.Dataset(matrix[chosen], labels[chosen], weight=weights, feature_name=names)
        return _shortened(lightgbm.train(parameters, data, recipe.rounds).model_to_string())

    return Learned(train(folds >= 0), [train(folds != fold) for fold in range(FOLDS)])


def _shortened(text: str) -> str:
    trees = _UNUSED.sub("", text.partition("end of trees")[0])
    return (
        _LONG_NUMBER.sub(lambda number: f"{float(number[0]):.5g}", trees) + "end of trees\n\npandas_categorical:null\n"
    )


def learn_logistic(
    described: Sequence[Mapping[str, float]], labels: np.ndarray, weights: np.ndarray | float = 1
) -> dict[str, float]:
    """Coefficients by feature, under a ridge penalty. `labels` and `weights` have a value for each example."""
    names = list(described[0])
    matrix = np.array([[features[name] for name in names] for features in described])

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        scores = matrix @ coefficients
        value = (weights * (np.logaddexp(0, scores) - labels * scores)).sum() + _RIDGE * coefficients @ coefficients / 2
        return value, matrix.T @ (weights * (expit(scores) - labels)) + _RIDGE * coefficients

    return dict(zip(names, minimize(loss, np.zeros(len(names)), jac=True).x.round(4).tolist(), strict=True))
