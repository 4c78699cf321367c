"""The stages that differ from the published ones. SDC's gate, CPG and RFG are the same code, over the new SDS."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import ccb, sdc
from sigmavortex.stages.block import Block
from sigmavortex.stages.calibrated.findings import Finding, find
from sigmavortex.stages.calibrated.null import null_key
from sigmavortex.stages.pool import Pool


def search(block: Block, _: Pool, settings: Settings) -> Pool:
    """TVE, VRC and SDC's score in one step, since each turn of the spiral starts from the likeliest chains."""
    return as_pool(find(block, settings))


def as_pool(findings: Sequence[Finding]) -> Pool:
    shape = len(findings), max(1, *(len(each.rows) for each in findings))
    rows, scores = np.full(shape, -1), {name: np.full(shape, np.nan) for name in findings[0].scores}
    for number, each in enumerate(findings):
        rows[number, : len(each.rows)] = each.rows
        for name, values in each.scores.items():
            scores[name][number, : len(values)] = values
    return Pool.of(rows).scored(**scores).noted(evidence=np.array([each.evidence for each in findings]))


def keep_nearest(block: Block, pool: Pool, settings: Settings) -> Pool:
    return pool.top(settings.vrc.keep, "vrc") if settings.vrc.enabled else pool


def gate_question(block: Block, pool: Pool, settings: Settings) -> Pool:
    """σ judges the whole question, and leaves single passages to SDC."""
    if not settings.sigma.enabled:
        return pool
    sigma = block.calibrations[null_key(settings)].sigmas(block.texts, pool.facts["evidence"])
    pool, threshold = pool.noted(sigma=sigma, p_value=ndtr(-sigma)), settings.sigma.threshold
    return pool if threshold is None else pool.keep(pool.filled & (sigma >= threshold)[:, None], "sigma")


def gate_passages(block: Block, pool: Pool, settings: Settings) -> Pool:
    return sdc.gate(pool, settings)


def order_by_hop(block: Block, pool: Pool, settings: Settings) -> Pool:
    pool = ccb.deduplicate(block, pool, settings)
    return pool.scored(slot=pool.scores["depth"]) if settings.ccb.enabled and "depth" in pool.scores else pool
