"""How each candidate matches its question. Every feature is [questions, columns], or [questions, 1]."""

import numpy as np

from sigmavortex.runtime.keys import equal_pairs
from sigmavortex.stages.calibrated.arrays import Features, lead, rank, sum_at, weighted
from sigmavortex.stages.calibrated.candidates import Candidates

_NEAREST = 10


def dense_features(candidates: Candidates) -> Features:
    similarity, is_present = candidates["similarity"].astype(float), candidates.is_present
    nearest = np.ma.masked_invalid(-np.sort(np.where(is_present, -similarity, np.inf), axis=1)[:, :_NEAREST])
    best, mean, spread = (summary(axis=1).filled(0)[:, None] for summary in (nearest.max, nearest.mean, nearest.std))
    return {
        "similarity": similarity,
        "similarity_gap": similarity - best,
        "similarity_rank": rank(similarity, is_present),
        "similarity_z": (similarity - mean) / (spread + 0.01),
        "similarity_lead": lead(similarity, is_present),
    }


def lexical_features(candidates: Candidates) -> Features:
    terms, is_present, covers = candidates.terms, candidates.is_present, candidates["covers"].astype(float)
    bm25 = weighted(candidates["saturated"], terms.weights)
    cover, name_cover = weighted(covers, terms.weights), weighted(covers, terms.name_weights)
    hybrid = candidates["similarity"] + bm25
    in_heading, in_title = candidates["in_heading"].sum(axis=2), candidates["in_title"].sum(axis=2)
    return _heading_features(candidates) | {
        "length": candidates["length"],
        "has_title": candidates["title"] > 0,
        "heading_share": in_heading / np.maximum(candidates["heading_stems"], 1),
        "suffix_hits": in_title - in_heading,
        "title_cover": weighted(candidates["in_title"], terms.weights),
        "name_mass": candidates["name_mass"],
        "name_mass_lead": lead(candidates["name_mass"], is_present),
        "pair_share": candidates["pair_share"],
        "pair_share_lead": lead(candidates["pair_share"], is_present),
        "sentence_cover": candidates["sentence_cover"],
        "sentence_cover_lead": lead(candidates["sentence_cover"], is_present),
        "two_sentence_cover": candidates["two_sentence_cover"],
        "bm25": bm25,
        "bm25_lead": lead(bm25, is_present),
        "bm25_rank": rank(bm25, is_present),
        "cover": cover,
        "cover_lead": lead(cover, is_present),
        "name_cover": name_cover,
        "name_cover_lead": lead(name_cover, is_present),
        "plain_cover": weighted(covers, terms.plain_weights),
        "exclusive_cover": weighted(covers, terms.rarity / np.maximum(covers.sum(axis=1), 1)),
        "rarest_match": (covers * terms.rarity[:, None, :]).max(axis=2),
        "missing_names": weighted(1 - covers, terms.name_rarity),
        "hybrid_lead": lead(hybrid, is_present),
        "hybrid_rank": rank(hybrid, is_present),
        "terms": terms.is_term.sum(axis=1, keepdims=True),
        "compares": terms.compares[:, None],
    }


def _heading_features(candidates: Candidates) -> Features:
    """A candidate is `named` if the question has its heading, and not merely inside a longer heading."""
    start, end, mass = candidates["heading_start"], candidates["heading_end"], candidates["heading_mass"]
    owners, columns = np.nonzero(end)
    one, other = ((owners[places], columns[places]) for places in equal_pairs(owners, owners))
    is_inside = (start[one] >= start[other]) & (end[one] <= end[other])
    is_rival = (start[one] == start[other]) & (end[one] == end[other])
    is_named = (end > 0) & (sum_at(end.shape, one, is_inside & ~is_rival) == 0)
    is_beaten = is_rival & (candidates["similarity"][one] < candidates["similarity"][other])
    rivals, beaten = (np.where(is_named, sum_at(end.shape, one, counted), 0) for counted in (is_rival, is_beaten))
    return {
        "heading_mass": mass,
        "main_heading_mass": np.where(candidates["is_main_heading"], mass, 0),
        "heading_words": end - start,
        "heading_nameness": candidates["heading_nameness"],
        "named": np.where(is_named, mass, 0),
        "named_rivals": rivals,
        "named_rank": beaten,
        "named_count": np.where(is_named & (mass > 0.9), 1 / np.maximum(rivals, 1), 0).sum(axis=1, keepdims=True),
    }
