"""Running the later stages on held-out findings: cross-validated figures, and the answers that teach `confidence`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import mannwhitneyu

from sigmavortex.errors import InputError, QuestionsFailed
from sigmavortex.executors.services import Services
from sigmavortex.fitting.batches import FOLDS
from sigmavortex.fitting.learning import learn_logistic
from sigmavortex.fitting.search_trees import HeldOut
from sigmavortex.jobs.configs import Config
from sigmavortex.recipes.stepping import Progress, run_steps
from sigmavortex.running.rows import Origin, RowWriter
from sigmavortex.stages import fv, reading
from sigmavortex.stages.calibrated.confidence import SIGNAL_CHOICES, AnswerFeatures, answer_features, with_signals
from sigmavortex.stages.calibrated.tve import as_pool
from sigmavortex.stages.logistic import logistic
from sigmavortex.stages.support.measuring import judged_grounding

_FIGURES = ("recall_at_5", "context_recall", "context_size")
_RIGHT_FROM_F1 = 0.5
_FEWEST_ANSWERS = 30


class Checked(NamedTuple):
    number: int
    dataset: str
    fold: int
    figures: dict[str, list[float]]
    # For each answer that was read and has labels: its features, and whether it is right.
    answers: list[tuple[AnswerFeatures, bool]]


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
    if len(numbers) and config.settings.fv.enabled:
        pool = fv.verify(block, pool, recipe.all_settings, numbers, judged_grounding)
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
            "evidence_auroc": auroc(evidence[dataset, "original"], evidence[dataset, "unanswerable"]),
        }
    return table


def fit_confidence(checked: Sequence[Checked]) -> tuple[dict[str, dict[str, float]], dict[str, float | None]]:
    """For each choice of signals that enough answers have: the coefficients, and their cross-validated AUROC."""
    coefficients, aurocs = {}, {}
    for signals in SIGNAL_CHOICES:
        examples = [
            (with_signals(features, signals), is_right, each.fold)
            for each in checked
            for features, is_right in each.answers
            if features.keys() >= set(signals)
        ]
        if len(examples) >= _FEWEST_ANSWERS and len({fold for _, _, fold in examples}) > 1:
            name = "+".join(signals)
            coefficients[name], aurocs[name] = _cross_validated(*map(np.array, zip(*examples, strict=True)))
    if not coefficients:
        raise InputError(
            f"Fitting `confidence` needs {_FEWEST_ANSWERS} questions with answers, and either FV or a reader that "
            "gives log-probabilities. With `reader=null` the shipped one is kept."
        )
    return coefficients, aurocs


def _cross_validated(
    described: np.ndarray, right: np.ndarray, folds: np.ndarray
) -> tuple[dict[str, float], float | None]:
    scores = np.zeros(len(right))
    for fold in range(FOLDS):
        coefficients = learn_logistic(described[folds != fold].tolist(), right[folds != fold])
        scores[folds == fold] = [logistic(features, coefficients) for features in described[folds == fold]]
    return learn_logistic(described.tolist(), right), auroc(scores[right], scores[~right])
