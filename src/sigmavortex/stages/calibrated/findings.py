"""What the search found for each question: its ranked candidates, and the strength of its evidence as a whole."""

from typing import NamedTuple

import numpy as np

from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import gather
from sigmavortex.settings.configuration import Settings
from sigmavortex.source_code import source_key
from sigmavortex.stages.calibrated.evidence import evidence_features
from sigmavortex.stages.calibrated.search.arrays import Features
from sigmavortex.stages.calibrated.search.survey import Survey, survey, tve_score
from sigmavortex.stages.calibrated.search.trees import Trees
from sigmavortex.stages.calibrated.weights import SearchTrees, trees_key, turns

_MOST_KEPT = 100
# Below every score that a question with any candidate can have.
NO_EVIDENCE = -100.0


class Finding(NamedTuple):
    """Plain lists, best first, as the cache holds them."""

    rows: list[int]
    scores: dict[str, list[float]]
    evidence: float


def find(block: Block, settings: Settings) -> list[Finding]:
    trees = block.calibrations[trees_key(settings)] if settings.sdc.enabled else None
    search = settings.search.factory and (settings.search.model_dump(), block.index.folder.starts)
    learned = trees and (trees.key, settings.relevance and settings.relevance.key)
    how = [source_key(__name__), learned, settings.tve.enabled, turns(settings), settings.encoder.key, search]

    def compute(missed: Block) -> list[Finding]:
        return _by_trees(missed, settings, trees) if trees else _by_rules(missed, settings)

    return [Finding(*stored) for stored in block.remembered("findings", how, compute)]


def _by_trees(block: Block, settings: Settings, trees: SearchTrees) -> list[Finding]:
    surveyed = survey(block, settings, Trees(trees.first), Trees(trees.step or ""), turns(settings))
    sds = surveyed.sds(trees.final)
    return learned_findings(surveyed, sds, evidence_features(block, settings.relevance, surveyed, sds), trees.evidence)


def learned_findings(surveyed: Survey, sds: np.ndarray, of_evidence: Features, evidence_trees: str) -> list[Finding]:
    evidence = Trees(evidence_trees).log_odds(of_evidence, np.ones((len(sds), 1), bool))
    return _findings(surveyed.rows, surveyed.scores | {"sds": sds}, sds, evidence[:, 0])


def _by_rules(block: Block, settings: Settings) -> list[Finding]:
    """With SDC off nothing is learned: a fixed rule stands in for each probability."""
    surveyed = survey(block, settings, _first_by_rule, _step_by_rule, min(turns(settings), 1))
    rows, scores = surveyed.rows, surveyed.scores
    evidence = np.where(rows >= 0, scores["tve"], NO_EVIDENCE).max(axis=1)
    return _findings(rows, scores, scores.get("spiral", scores["tve"]), evidence)


def _first_by_rule(features: Features, is_scored: np.ndarray) -> np.ndarray:
    scores = np.where(is_scored, tve_score(features), -np.inf)
    return np.exp(5 * (scores - scores.max(axis=1, keepdims=True, initial=0)))


def _step_by_rule(features: Features, is_scored: np.ndarray) -> np.ndarray:
    merit = np.where(is_scored, features["joint"] + 0.2 * features["names_it"] + 0.3 * features["gain"], 0)
    return 0.9 * (merit / merit.max(axis=1, keepdims=True, initial=0.3)) ** 2


def _findings(rows: np.ndarray, scores: Features, merit: np.ndarray, evidence: np.ndarray) -> list[Finding]:
    """`evidence` is [questions], and the others are [questions, columns]. Candidates are ranked by `merit`."""
    order = np.lexsort((rows, -scores["tve"], -merit, rows < 0), axis=1)[:, :_MOST_KEPT]
    rows, scores = gather(rows, order), {name: gather(values, order) for name, values in scores.items()}
    return [
        Finding(
            rows[number, :size].tolist(),
            {name: values[number, :size].tolist() for name, values in scores.items()},
            float(evidence[number]) if size else NO_EVIDENCE,
        )
        for number, size in enumerate((rows >= 0).sum(axis=1).tolist())
    ]
