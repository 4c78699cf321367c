"""How each candidate matches its question. Every feature is [questions, columns], or [questions, 1].

One that ends in `_rank` is that score's rank among the candidates, and one in `_lead` its margin over the best other.
"""

import numpy as np

from sigmavortex.runtime.keys import equal_pairs
from sigmavortex.stages.calibrated.search.arrays import Features, lead, rank, sum_at, weighted
from sigmavortex.stages.calibrated.search.candidates import Candidates

_NEAREST = 10


def dense_features(candidates: Candidates) -> Features:
    similarity, is_present = candidates["similarity"].astype(float), candidates.is_present
    nearest = np.ma.masked_invalid(-np.sort(np.where(is_present, -similarity, np.inf), axis=1)[:, :_NEAREST])
    best, mean, spread = (summary(axis=1).filled(0)[:, None] for summary in (nearest.max, nearest.mean, nearest.std))
    return {
        # The cosine with the question, rescaled so that an unrelated question scores 0.
        "similarity": similarity,
        "similarity_rank": rank(similarity, is_present),
        # How far that is under the best candidate's.
        "similarity_gap": similarity - best,
        # Its z-score among the ten nearest candidates.
        "similarity_z": (similarity - mean) / (spread + 0.01),
    }


def lexical_features(candidates: Candidates) -> Features:
    terms, is_present, covers = candidates.terms, candidates.is_present, candidates["covers"].astype(float)
    bm25 = weighted(candidates["saturated"], terms.weights)
    hybrid = candidates["similarity"] + bm25
    return _heading_features(candidates) | {
        # BM25, as a share of the most that the question can score.
        "bm25": bm25,
        "bm25_rank": rank(bm25, is_present),
        # Similarity plus BM25.
        "hybrid_lead": lead(hybrid, is_present),
        "hybrid_rank": rank(hybrid, is_present),
        # The rarity of the question's terms that it has, each divided among the candidates that have it.
        "exclusive_cover": weighted(covers, terms.rarity / np.maximum(covers.sum(axis=1), 1)),
        # The rarity of the rarest of those terms.
        "rarest_match": (covers * terms.rarity[:, None, :]).max(axis=2),
        # The share of the question's weight that its best sentence has.
        "sentence_cover": candidates["sentence_cover"],
        "sentence_cover_lead": lead(candidates["sentence_cover"], is_present),
        # The share of the question's pairs of neighbouring words that it has.
        "pair_share": candidates["pair_share"],
        # The summed rarity of the words of the weightiest name that it shares with the question.
        "name_mass": candidates["name_mass"],
        # Whether the question has a word of comparison, and so probably names all its passages.
        "compares": terms.compares[:, None],
    }


def _heading_features(candidates: Candidates) -> Features:
    start, end, mass = candidates["heading_start"], candidates["heading_end"], candidates["heading_mass"]
    owners, columns = np.nonzero(end)
    one, other = ((owners[places], columns[places]) for places in equal_pairs(owners, owners))
    is_inside = (start[one] >= start[other]) & (end[one] <= end[other])
    is_rival = (start[one] == start[other]) & (end[one] == end[other])
    is_named = (end > 0) & (sum_at(end.shape, one, is_inside & ~is_rival) == 0)
    return {
        # Whether the passage has a title.
        "has_title": candidates["title"] > 0,
        # The share of its heading's stems that the question has.
        "heading_share": candidates["in_heading"].sum(axis=2) / np.maximum(candidates["heading_stems"], 1),
        # The summed rarity of its main heading's words, if the question has that heading.
        "main_heading_mass": np.where(candidates["is_main_heading"], mass, 0),
        # The same for any heading of its, unless the question has it only inside a longer heading.
        "named": np.where(is_named, mass, 0),
        # How many candidates go by those same words.
        "named_rivals": np.where(is_named, sum_at(end.shape, one, is_rival), 0),
        # How often the corpus writes that heading as a name.
        "heading_nameness": candidates["heading_nameness"],
    }
