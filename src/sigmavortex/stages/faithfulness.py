"""Measuring whether answers follow from their contexts. It is no part of a system, and never changes an answer."""

import numpy as np

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import fv, reading
from sigmavortex.stages.support.measuring import JUDGE_READS, judge_role, judged, judged_grounding


def _is_measured(settings: Settings) -> bool:
    return settings.gives_answers and (settings.fv.enabled or settings.faithfulness)


def _needs(settings: Settings) -> list[str]:
    return [judge_role(settings)] if _is_measured(settings) else []


@step("faithfulness", ["faithfulness", "fv", "gives_answers", *JUDGE_READS], _needs)
def judge_answers(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """Adds the judge's support for the first and the final answer, and the judge's ΔR where FV has given none."""
    if not _is_measured(settings):
        return pool
    numbers = np.flatnonzero(reading.answered(pool) & (pool.sizes > 0))
    if "delta_r" not in pool.facts:
        pool = fv.verify(block, pool, settings, numbers, judged_grounding)
    final = first = judged(block, settings, fv.answers_of(block, pool, numbers))
    if pool.first_attempt and (pool.facts["attempts"][numbers] > 1).any():
        first = judged(block, settings, fv.answers_of(block, pool.first_attempt, numbers))
    pool = pool.with_facts_for(numbers, faithfulness=final.scores["nli"], first_faithfulness=first.scores["nli"])
    return fv.with_errors(pool, first.errors | final.errors)
