"""FV, the Faithfulness Verifier, calibrated: ΔR = 1 − rouge_l · nli, where `nli` is the judge's support for the answer.

An answer whose ΔR is over δ counts as unsupported. A retry does without the passage that the answer came from, so the
next likeliest end of a chain takes its place.
"""

import numpy as np

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import fv, reading
from sigmavortex.stages.support.claims import claims_in
from sigmavortex.stages.support.measuring import JUDGE_READS, judge_role, judged_grounding


def _needs(settings: Settings) -> list[str]:
    return [judge_role(settings)] if settings.reader and settings.fv.enabled and settings.fv.use_nli else []


@step("fv", ["fv", *JUDGE_READS, *reading.READS], _needs)
def verify_and_retry(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    if not (settings.fv.enabled and settings.reader):
        return pool
    return fv.verify_and_retry(block, pool, settings, judged_grounding, lambda first: _answering_places(block, first))


def _answering_places(block: Block, pool: Pool) -> np.ndarray:
    """The place in each window of the passage that holds the answer. For an empty answer it is the last."""
    places, windows = pool.sizes - 1, reading.passages_at(block, pool, pool.window)
    for number, passages, text in fv.answers_of(block, pool, np.flatnonzero(pool.sizes)):
        for _, claim in claims_in(block.texts[number], text, tuple(passages))[:1]:
            places[number] = windows[number].index(claim.evidence[0].passage)
    return places
