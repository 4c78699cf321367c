"""What a `calibrated` configuration needs before its first question: its weights, and its null on this corpus."""

from collections.abc import Sequence

import numpy as np

from sigmavortex.datasets import variants
from sigmavortex.errors import InputError
from sigmavortex.records import Question
from sigmavortex.settings.calibrated import NULL_VARIANTS
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.block import QuestionsFailed
from sigmavortex.stages.calibrated.files import null_questions_of, weights_of
from sigmavortex.stages.calibrated.findings import find
from sigmavortex.stages.calibrated.null import FEWEST_QUESTIONS, Null, null_key
from sigmavortex.stages.calibrated.query import normalise
from sigmavortex.stages.calibrated.weights import confidence_key, judges_key, switches
from sigmavortex.stages.calibrations import Calibrations
from sigmavortex.stages.corpus import IndexedCorpus
from sigmavortex.stages.profile import Questions

_BLOCK_SIZE = 128


def add_weights(values: Calibrations, settings: Settings) -> None:
    if not settings.sdc.enabled or judges_key(settings) in values:
        return
    weights = weights_of(settings)
    if switches(settings) not in weights.judges:
        raise InputError(
            f"The weights were fitted for {', '.join(weights.judges)}, and this configuration is {switches(settings)}. "
            "Fit them with `sweep: {tve.enabled: [true, false], vrc.enabled: [true, false]}`."
        )
    values[judges_key(settings)] = weights.judges[switches(settings)]
    values[confidence_key(settings)] = weights.confidence


def add_null(corpus: IndexedCorpus, settings: Settings, questions: Questions) -> list[str]:
    """Gives notes for the run."""
    if not settings.sigma.enabled:
        return []
    values = corpus.calibrations
    if null_key(settings) not in values:
        asked = _null_questions(settings, questions, corpus.per_question)
        blocks = (corpus.block(asked[start : start + _BLOCK_SIZE]) for start in range(0, len(asked), _BLOCK_SIZE))
        try:
            scores = np.array([finding.evidence for block in blocks for finding in find(block, settings)])
        except QuestionsFailed as error:
            raise InputError(f"The encoder failed on a null question: {min(error.reasons.values())}.") from error
        is_own = settings.calibrated.null_from in NULL_VARIANTS
        null = Null.in_halves([each.text for each in asked], scores) if is_own else Null((scores,))
        if null.size < FEWEST_QUESTIONS:
            raise InputError(
                f"σ needs at least {FEWEST_QUESTIONS} null questions{' in each half' * is_own}, and "
                f"calibrated.null_from gives {null.size}."
                + " Those that the run itself asks do not count."
                * (not is_own)
            )
        values[null_key(settings)] = null
    null, n = values[null_key(settings)], settings.sigma.threshold
    if n is None or not null.is_extrapolated(n):
        return []
    return [f"{null.size:,} null questions are too few to measure {n:g}σ, so the tail is extrapolated."]


def _null_questions(settings: Settings, questions: Questions, per_question: bool) -> Sequence[Question]:
    if (source := settings.calibrated.null_from) in NULL_VARIANTS:
        if source not in questions:
            raise InputError(f"`calibrated.null_from: {source}` needs `variants: [{source}]` in the job.")
        return questions[source]
    hosts = questions.get("original") or [each for own in questions.values() for each in own]
    # A question that the run asks never sets the threshold that it is measured against.
    asked = {normalise(each.text) for own in questions.values() for each in own}
    given = [each for each in null_questions_of(settings) if normalise(each.text) not in asked]
    return variants.foreign(hosts if per_question else [Question("", "")], {"null": given})
