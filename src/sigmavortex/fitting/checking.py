"""Running the later stages on held-out findings: cross-validated figures, and the answers that teach `confidence`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import mannwhitneyu

from sigmavortex.errors import InputError
from sigmavortex.executors.services import Services
from sigmavortex.fitting.learning import FOLDS, learn_logistic
from sigmavortex.fitting.scorers import HeldOut
from sigmavortex.jobs.configs import Config
from sigmavortex.pipeline.evaluation import Progress, run_steps
from sigmavortex.running.rows import Origin, RowWriter
from sigmavortex.stages import reading
from sigmavortex.stages.block import QuestionsFailed
from sigmavortex.stages.calibrated.fv import answer_features, confidence
from sigmavortex.stages.calibrated.tve import as_pool

_FIGURES = ("recall_at_5", "context_recall", "context_size")
_RIGHT_FROM_F1 = 0.5
_FEWEST_ANSWERS = 30


class Checked(NamedTuple):
    number: int
    dataset: str
    fold: int
    figures: dict[str, list[float]]
    # For each answer that was read and has labels: its features, and whether it is right.
    answers: list[tuple[dict[str, float], bool]]


def check(services: Services, held_out: HeldOut, config: Config, origin: Origin, reads: Sequence[int]) -> Checked:
    """`config` has σ off. `reads` are the numbers of the questions to answer."""
    batch, recipe = held_out.batch, config.recipe
    block, _ = batch.block_and_gold(services)
    pool = run_steps(block, recipe, recipe.choosing[1:], Progress(as_pool(held_out.findings), "held out")).pool
    numbers = np.array([number for number in reads if pool.sizes[number]], int)
    try:
        pool = reading.read(block, pool, recipe.all_settings, numbers)
    except QuestionsFailed as error:
        raise InputError(f"The reader failed: {min(error.reasons.values())}. Run again to resume.") from error
    rows = RowWriter(block, batch.questions, origin).queries(config, pool).to_pydict()
    described = answer_features(block, pool, numbers) if len(numbers) else []
    answers = [(each, rows["f1"][at] >= _RIGHT_FROM_F1) for at, each in zip(numbers, described, strict=True)]
    return Checked(batch.number, batch.dataset, batch.fold, {name: rows[name] for name in _FIGURES}, answers)


def auroc(positives: Sequence[float] | np.ndarray, negatives: Sequence[float] | np.ndarray) -> float | None:
    pairs = len(positives) * len(negatives)
    return round(float(mannwhitneyu(positives, negatives).statistic) / pairs, 4) if pairs else None


def figures(held_out: Sequence[HeldOut], checked: Sequence[Checked]) -> dict[str, dict[str, float | None]]:
    """By data set."""
    evidence: dict[tuple[str, str], list[float]] = defaultdict(list)
    for batch, findings in held_out:
        evidence[batch.dataset, batch.variant] += [each.evidence for each in findings]
    table: dict[str, dict[str, float | None]] = {}
    for dataset in dict.fromkeys(each.dataset for each in checked):
        own = [each.figures for each in checked if each.dataset == dataset]
        table[dataset] = {
            "questions": len(evidence[dataset, "original"]),
            **{name: round(float(np.concatenate([each[name] for each in own]).mean()), 4) for name in _FIGURES},
            "evidence_auroc": auroc(evidence[dataset, "original"], evidence[dataset, "gold_removed"]),
        }
    return table


def fit_confidence(checked: Sequence[Checked]) -> tuple[dict[str, float], float | None]:
    """The coefficients, and their cross-validated AUROC."""
    described = np.array([features for each in checked for features, _ in each.answers])
    right = np.array([is_right for each in checked for _, is_right in each.answers], bool)
    folds = np.array([each.fold for each in checked for _ in each.answers])
    if len(right) < _FEWEST_ANSWERS or len(set(folds)) < 2:
        raise InputError(
            f"Fitting `confidence` needs {_FEWEST_ANSWERS} questions with answers, and there are {len(right)}. "
            "With `reader=null` the shipped one is kept."
        )
    scores = np.zeros(len(right))
    for fold in range(FOLDS):
        coefficients = learn_logistic(described[folds != fold].tolist(), right[folds != fold])
        scores[folds == fold] = [confidence(features, coefficients) for features in described[folds == fold]]
    return learn_logistic(described.tolist(), right), auroc(scores[right], scores[~right])
