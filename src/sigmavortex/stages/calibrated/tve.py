"""TVE, the Tri-Vector Encoder, calibrated: tve = similarity + 0.7·BM25 + 0.2·(rarity of a title in the question).

Each turn of VRC's spiral starts from the likeliest chains, so this one step also follows the links and gives the SDS.
"""

from collections.abc import Sequence

import numpy as np

from sigmavortex.index.lexical.link_fields import LINK_FIELDS
from sigmavortex.index.parts import postings_part
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import Need, StepSettings, step
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.calibrated.findings import Finding, find
from sigmavortex.stages.calibrated.weights import SEARCH_READS
from sigmavortex.stages.retrieval import vector_needs


def _needs(settings: Settings) -> list[Need]:
    needs: list[Need] = [*vector_needs(settings), *map(postings_part, LINK_FIELDS)]
    return [*needs, "relevance"] if settings.sdc.enabled else needs


@step("tve", SEARCH_READS, _needs)
def search(block: Block, _: Pool, settings: StepSettings) -> Pool:
    return as_pool(find(block, settings))


def as_pool(findings: Sequence[Finding]) -> Pool:
    shape = len(findings), max(1, *(len(finding.rows) for finding in findings))
    rows, scores = np.full(shape, -1), {name: np.full(shape, np.nan) for name in findings[0].scores}
    for number, finding in enumerate(findings):
        rows[number, : len(finding.rows)] = finding.rows
        for name, values in finding.scores.items():
            scores[name][number, : len(values)] = values
    return Pool.of(rows).with_scores(**scores).with_facts(evidence=np.array([finding.evidence for finding in findings]))
