"""Measuring whether answers follow from their contexts. It is no part of a system, and never changes an answer."""

from collections.abc import Iterator

import numpy as np

from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import fv, reading
from sigmavortex.stages.block import Block
from sigmavortex.stages.pool import Pool
from sigmavortex.stages.step import StepSettings, step


def _is_measured(settings: Settings) -> bool:
    return settings.reader is not None and (settings.fv.enabled or settings.faithfulness)


def _needs(settings: Settings) -> Iterator[str]:
    if _is_measured(settings):
        yield "judge" if settings.judge else "nli"
        if settings.fv.use_nli:
            yield "nli"


@step("faithfulness", ["faithfulness", "fv", "nli", "judge", "reader"], _needs)
def judge_answers(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """Adds the judge's faithfulness of the first and the final answer, and ΔR where FV has not."""
    if not _is_measured(settings):
        return pool
    numbers, judge = np.flatnonzero(reading.answered(pool) & (pool.sizes > 0)), settings.judge or settings.nli
    if "delta_r" not in pool.facts:
        pool = fv.verify(block, pool, settings, numbers)
    errors: dict[int, str] = {}

    def faithfulness(attempt: Pool) -> np.ndarray:
        if judge.key == settings.nli.key and "nli" in attempt.facts:
            return attempt.facts["nli"][numbers]
        measured = fv.entailment(block, judge, fv.claims_of(block, attempt, numbers))
        errors.update(measured.errors)
        return measured.scores["nli"]

    final = faithfulness(pool)
    first = faithfulness(pool.first_attempt) if pool.first_attempt else final
    return fv.with_errors(pool.noted_for(numbers, faithfulness=final, first_faithfulness=first), errors)
