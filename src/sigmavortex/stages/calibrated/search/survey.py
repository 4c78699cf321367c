"""The candidates of a block's questions once the search has ended, with the features that SDS and σ are made from."""

from typing import NamedTuple

import numpy as np

from sigmavortex.runtime.block import Block
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.calibrated.search.arrays import Features
from sigmavortex.stages.calibrated.search.chains import Scorer, chain_features, depths, search_chains
from sigmavortex.stages.calibrated.search.spiral import Spiral
from sigmavortex.stages.calibrated.search.terms import Terms
from sigmavortex.stages.calibrated.search.trees import Trees


class Survey(NamedTuple):
    # [questions, columns]: each candidate's corpus row, or −1.
    rows: np.ndarray
    # How each candidate matches the question, and what the chains say of it.
    matches: Features
    of_chains: Features
    # Columns of the `candidates` table.
    scores: Features
    terms: Terms
    # [questions, columns, terms]: whether the candidate has the term.
    covers: np.ndarray
    # [questions, columns]: the number of the candidate's sentence that has most of the question.
    best_sentences: np.ndarray

    def sds(self, final: str | None) -> np.ndarray:
        """[questions, columns]: the probability that each candidate is on the evidence chain."""
        return Trees(final)(self.of_chains, self.rows >= 0) if final else self.of_chains["first"]


def survey(block: Block, settings: Settings, first: Scorer, step: Scorer, turns: int) -> Survey:
    spiral = Spiral(block, settings)
    searched, candidates = search_chains(spiral, first, step, turns), spiral.candidates
    matches, of_chains = spiral.question_features, chain_features(searched, candidates.is_present)
    cosines = candidates["cosine"].astype(float)
    scores = {"cos_sem": cosines, "tve": tve_score(matches) if settings.tve.enabled else cosines}
    if turns:
        scores |= {"spiral": of_chains["reached"], "depth": depths(searched)}
    return Survey(
        candidates.rows, matches, of_chains, scores, candidates.terms, candidates["covers"], candidates["best_sentence"]
    )


def tve_score(features: Features) -> np.ndarray:
    """Similarity, plus BM25, plus the rarity of a heading that the question has."""
    if "bm25" not in features:
        return features["similarity"]
    return features["similarity"] + 0.7 * features["bm25"] + 0.2 * np.minimum(features["named"], 1.5)
