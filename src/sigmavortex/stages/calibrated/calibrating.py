"""What a `calibrated` configuration needs before its first question: its weights, and its nulls on this corpus."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from sigmavortex.concurrency.waiting import concurrently
from sigmavortex.datasets import variants
from sigmavortex.errors import InputError, QuestionsFailed
from sigmavortex.records import Question
from sigmavortex.runtime.block import Asked
from sigmavortex.runtime.calibrations import Calibrations
from sigmavortex.runtime.corpus import IndexedCorpus
from sigmavortex.settings.calibrated import CORPUS, NULL_VARIANTS
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.calibrated.corpus_null import corpus_null_questions
from sigmavortex.stages.calibrated.files import null_questions_of, weights_of
from sigmavortex.stages.calibrated.findings import find
from sigmavortex.stages.calibrated.null import FEWEST_QUESTIONS, Null, null_key
from sigmavortex.stages.calibrated.search.terms import normalise
from sigmavortex.stages.calibrated.weights import confidence_key, switches, trees_key
from sigmavortex.stages.profile import Questions

_BLOCK_SIZE, _BLOCKS_AT_ONCE = 128, 4


def add_weights(values: Calibrations, settings: Settings) -> None:
    if not settings.sdc.enabled or trees_key(settings) in values:
        return
    weights = weights_of(settings)
    if switches(settings) not in weights.trees:
        raise InputError(
            f"The weights were fitted for {', '.join(weights.trees)}, and this configuration is {switches(settings)}. "
            "Fit them with `sweep: {tve.enabled: [true, false], vrc.enabled: [true, false]}`."
        )
    values[trees_key(settings)] = weights.trees[switches(settings)]
    values[confidence_key(settings)] = weights.confidence


def add_nulls(corpus: IndexedCorpus, settings: Settings, questions: Questions) -> list[str]:
    """Gives notes for the run."""
    if not settings.sigma.enabled:
        return []
    notes: list[str] = []
    if null_key(settings) not in corpus.calibrations:
        try:
            corpus.calibrations[null_key(settings)] = _measure(corpus, settings, questions, notes)
        except QuestionsFailed as error:
            raise InputError(f"The encoder failed on a null question: {min(error.reasons.values())}.") from error
    smallest, n = min(corpus.calibrations[null_key(settings)], key=lambda null: null.size), settings.sigma.threshold
    if n is not None and smallest.is_extrapolated(n):
        notes.append(f"{smallest.size:,} null questions are too few to measure {n:g}σ, so the tail is extrapolated.")
    return notes


def _measure(corpus: IndexedCorpus, settings: Settings, questions: Questions, notes: list[str]) -> list[Null]:
    """Adds to `notes`."""
    if (source := settings.calibrated.null_from) in NULL_VARIANTS:
        if source not in questions:
            raise InputError(f"`calibrated.null_from: {source}` needs `variants: [{source}]` in the job.")
        asked = corpus.asked(questions[source])
        null = Null.in_halves([question.text for question in asked], _evidence(corpus, settings, asked))
        return [_large_enough(null, f"in each half, and calibrated.null_from gives {null.size}.")]

    everything = [question for of_variant in questions.values() for question in of_variant]
    hosts = (questions.get("original") or everything) if corpus.per_question else [Question("", "")]
    # A question that the run asks never sets the threshold that it is measured against.
    texts = {normalise(question.text) for question in everything}
    given = [question for question in null_questions_of(settings) if normalise(question.text) not in texts]
    asked = corpus.asked(variants.foreign(hosts, {"null": given}))
    if unplaced := sum(bool(one.gold_ids) and not seen.view.hidden for one, seen in zip(given, asked, strict=True)):
        notes.append(
            f"The gold passages of {unplaced:,} of the {len(given):,} null questions are not in this corpus, so "
            "nothing is hidden from those. If the corpus does answer them, the gate is too strict."
        )
    null = Null((_evidence(corpus, settings, asked),))
    nulls = [_large_enough(null, f"that the run itself does not ask, and calibrated.null_from gives {null.size}.")]
    if source == CORPUS:
        if len(made := corpus_null_questions(corpus, settings, hosts)) >= FEWEST_QUESTIONS:
            nulls.append(Null((_evidence(corpus, settings, made),)))
        else:
            notes.append("The corpus has too few sentences to make null questions from, so σ rests on the bank alone.")
    return nulls


def _large_enough(null: Null, shortfall: str) -> Null:
    if null.size < FEWEST_QUESTIONS:
        raise InputError(f"σ needs at least {FEWEST_QUESTIONS} null questions {shortfall}")
    return null


def _evidence(corpus: IndexedCorpus, settings: Settings, asked: Sequence[Asked]) -> np.ndarray:
    blocks = [corpus.block_of(asked[start : start + _BLOCK_SIZE]) for start in range(0, len(asked), _BLOCK_SIZE)]
    by_block = concurrently([partial(find, block, settings) for block in blocks], _BLOCKS_AT_ONCE)
    return np.array([finding.evidence for findings in by_block for finding in findings])
