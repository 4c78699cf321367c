"""FV, the Faithfulness Verifier: ΔR = 1 − rouge_l · nli.

This is what the profiles share. Each has its own way to measure `nli`, and to change the context of an answer whose ΔR
is over δ. That answer is generated again, and the lowest ΔR wins. Where the NLI model fails, the answer stands without
a ΔR, and `error` says why.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq

from sigmavortex.records import Passage
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import PADDING, Pool, gather
from sigmavortex.runtime.step import StepSettings
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import reading
from sigmavortex.text import words


class AnswerToVerify(NamedTuple):
    """An answer to one of a block's questions, and the passages that should support it."""

    owner: int
    passages: Sequence[Passage]
    text: str


class Measured(NamedTuple):
    # By the name of its column, a value for each answer. NaN where the model failed.
    scores: dict[str, Any]
    # By owner, why it failed.
    errors: dict[int, str]


# Gives `delta_r`, and the scores that it is made from.
Grounding = Callable[[Block, Settings, Sequence[AnswerToVerify]], Measured]


class Verifier(NamedTuple):
    """One way to measure ΔR, and the role of the model that it asks."""

    grounding: Grounding
    role: Callable[[Settings], str]


def rouge_l(answer: str, context: str, f_measure: bool = False) -> float:
    """The longest common subsequence of words over the answer's length, and 1 for yes or no; or the F-measure."""
    said, given = words(answer), words(context)
    if not said:
        return 0.0
    if f_measure:
        return 2 * LCSseq.similarity(said, given) / (len(said) + len(given))
    return 1.0 if said in (["yes"], ["no"]) else LCSseq.similarity(said, given) / len(said)


def with_delta_r(settings: Settings, answers: Sequence[AnswerToVerify], entailment: Measured | None) -> Measured:
    """Without `entailment`, ΔR rests on ROUGE-L alone."""
    rouge = np.array([rouge_l(text, reading.joined(passages), settings.fv.rouge_f) for _, passages, text in answers])
    scores, errors = entailment or ({}, {})
    return Measured({"rouge_l": rouge, "delta_r": 1 - rouge * scores.get("nli", 1), **scores}, errors)


def answers_of(block: Block, pool: Pool, numbers: np.ndarray) -> list[AnswerToVerify]:
    contexts = reading.passages_at(block, pool, pool.context)
    return [AnswerToVerify(number, contexts[number], pool.facts["answer"][number]) for number in numbers.tolist()]


def with_errors(pool: Pool, errors: dict[int, str]) -> Pool:
    return pool.with_facts_for(np.array(list(errors), int), error=list(errors.values()))


def verify(block: Block, pool: Pool, settings: Settings, numbers: np.ndarray, grounding: Grounding) -> Pool:
    scores, errors = grounding(block, settings, answers_of(block, pool, numbers))
    return with_errors(pool.with_facts_for(numbers, **scores), errors)


def verify_and_retry(
    block: Block, pool: Pool, settings: StepSettings, grounding: Grounding, doubted: Callable[[Pool], np.ndarray]
) -> Pool:
    """`doubted` gives the place in each window of the passage that a retry does without."""
    fv, numbers, attempts = settings.fv, np.flatnonzero(pool.sizes), np.ones(len(pool))
    best = first = verify(block, pool, settings, numbers, grounding)
    for retry in range(fv.attempts - 1):
        waiting, changed = np.flatnonzero(best.facts["delta_r"].astype(float) > fv.delta), first
        if fv.change_context:
            changed, waiting = changed_context(first, waiting, doubted(first)[waiting], retry)
        if not len(waiting):
            break
        again = verify(block, reading.read(block, changed, settings, waiting), settings, waiting, grounding)
        attempts[waiting] += 1
        best = best.where(again.facts["delta_r"].astype(float) < best.facts["delta_r"].astype(float), again)
    return replace(best, first_attempt=first).with_facts_for(numbers, attempts=attempts[numbers])


def changed_context(pool: Pool, numbers: np.ndarray, places: np.ndarray, retry: int) -> tuple[Pool, np.ndarray]:
    """Swaps the passage at each place for the next in reserve. Also gives the questions whose context did change.

    The reserve leaves out what σ or a plug-in refused, near-duplicates, and what did not fit the budget. With no
    reserve left the passage is dropped, once.
    """
    barred = pool.alive | (pool.fates == PADDING) | pool.dropped_by("sigma") | pool.dropped_by("ccb")
    barred |= pool.marks.get("refused", 0) > 0
    reserve = gather(~(barred | pool.dropped_by("budget")), pool.order)[numbers]
    swaps = reserve.sum(axis=1) > retry
    changes = swaps | ((reserve.sum(axis=1) == retry) & (pool.sizes[numbers] > 1))
    newcomers = pool.order[numbers, (reserve.cumsum(axis=1) > retry).argmax(axis=1)]
    kept = pool.filled.copy()
    kept[numbers[changes], places[changes]] = False
    return pool.keep(kept, "fv").revived(numbers[swaps], newcomers[swaps]), numbers[changes]
