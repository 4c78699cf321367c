"""What the search found for each question: its ranked candidates, and the strength of its evidence as a whole."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sigmavortex.settings.configuration import Settings
from sigmavortex.source_code import source_key
from sigmavortex.stages.block import Block
from sigmavortex.stages.calibrated.candidates import Features
from sigmavortex.stages.calibrated.chains import Judge, Search, chain_features, search_chains
from sigmavortex.stages.calibrated.spiral import Spiral
from sigmavortex.stages.calibrated.trees import Trees
from sigmavortex.stages.calibrated.weights import Judges, judges_key, turns

_MOST_KEPT = 100
# Below every score that a question with any candidate can have.
NO_EVIDENCE = -100.0
_LEXICAL_EVIDENCE = ("bm25", "cover", "name_cover", "named", "name_mass", "pair_share", "sentence_cover", "title_cover")


class Survey(NamedTuple):
    """A question's candidates once the search has ended."""

    rows: np.ndarray
    features: Features
    # Columns of the `candidates` table.
    scores: dict[str, np.ndarray]
    # Candidates by question terms; and for each term its share of the question, and how surely it is a rare name.
    covers: np.ndarray
    term_weights: np.ndarray
    term_names: np.ndarray


class Finding(NamedTuple):
    """Plain lists, best first, as the cache holds them."""

    rows: list[int]
    scores: dict[str, list[float]]
    evidence: float


def find(block: Block, settings: Settings) -> list[Finding]:
    judges: Judges | None = block.calibrations[judges_key(settings)] if settings.sdc.enabled else None
    search = settings.search.factory and (settings.search.model_dump(), block.index.folder.starts)
    how = [
        source_key(__name__),
        judges and judges.key,
        settings.tve.enabled,
        turns(settings),
        settings.encoder.key,
        search,
    ]
    found = block.remembered("findings", how, lambda own: _find(own, settings, judges))
    return [Finding(*each) for each in found]


def _find(block: Block, settings: Settings, judges: Judges | None) -> list[Finding]:
    if judges is None:
        surveys = survey(block, settings, _first_by_rule, _step_by_rule, min(turns(settings), 1))
        return [
            conclude(each, each.scores.get("spiral", each.scores["tve"]), each.scores["tve"].max(initial=NO_EVIDENCE))
            for each in surveys
        ]
    surveys = survey(block, settings, Trees(judges.first), Trees(judges.step or ""), turns(settings))
    chances = probabilities(surveys, judges.final)
    described = [evidence_features(each, own) for each, own in zip(surveys, chances, strict=True)]
    evidence = np.concatenate(Trees(judges.evidence or "").log_odds(described))
    return [conclude(*each, learned=True) for each in zip(surveys, chances, evidence, strict=True)]


def survey(block: Block, settings: Settings, first: Judge, step: Judge, hops: int) -> list[Survey]:
    spiral = Spiral(block, settings)
    searches = search_chains(spiral, first, step, hops)
    return [_survey(search, spiral.own_features(owner), hops > 0) for owner, search in enumerate(searches)]


def _survey(search: Search, own: Features, has_chains: bool) -> Survey:
    pool, features = search.pool, chain_features(search) | own
    cosines = (pool.vectors @ pool.vector).astype(float)
    scores = {"cos_sem": cosines, "tve": fused(own) if "bm25" in own else cosines}
    if has_chains:
        scores |= {"spiral": np.asarray(features["reached"]), "depth": search.depths()}
    return Survey(np.array(pool.rows, int), features, scores, pool.covers, pool.query.weights, pool.query.name_rarity)


def probabilities(surveys: Sequence[Survey], final: str | None) -> list[np.ndarray]:
    """SDS: the probability that each candidate is on the evidence chain."""
    described = [each.features for each in surveys]
    return Trees(final)(described) if final else [np.asarray(features["first"]) for features in described]


def evidence_features(found: Survey, sds: np.ndarray) -> Features:
    """All are signed so that more is better evidence. None describes the question alone."""
    best = np.argsort(-sds, kind="stable")[:3]
    top = np.append(sds[best], [0, 0, 0])

    def highest(name: str, places: np.ndarray | slice = slice(None)) -> float:
        return float(np.broadcast_to(found.features[name], len(sds))[places].max(initial=0))

    features = {"best": top[0], "second": top[1], "third": top[2], "total": sds.sum(), "margin": top[:2].sum() - top[2]}
    features |= {name: highest(name) for name in ("first", "best_pair", "reached_2", "similarity", "similarity_lead")}
    features["best_similarity"] = highest("similarity", best[:1])
    if "bm25" in found.features:
        features |= {name: highest(name, best[:2]) for name in (*_LEXICAL_EVIDENCE, "own_cover", "rarest_match")}
        for count in (1, 2, 3):
            covered = found.covers[best[:count]].any(axis=0)
            features[f"covered_by_{count}"] = found.term_weights @ covered
            features[f"names_in_{count}"] = -(found.term_names @ ~covered)
    return {name: float(value) for name, value in features.items()}


def conclude(found: Survey, merit: np.ndarray, evidence: float, learned: bool = False) -> Finding:
    order = np.lexsort((found.rows, -found.scores["tve"], -merit))[:_MOST_KEPT]
    scores = found.scores | ({"sds": merit} if learned else {})
    listed = {name: values[order].tolist() for name, values in scores.items()}
    return Finding(found.rows[order].tolist(), listed, float(evidence) if len(order) else NO_EVIDENCE)


def fused(features: Features) -> np.ndarray:
    """The `tve` score: similarity, plus BM25, plus the rarity of a heading that the question has."""
    named = np.minimum(features.get("named", 0), 1.5)
    return np.asarray(features["similarity"] + 0.7 * features.get("bm25", 0) + 0.2 * named)


def _first_by_rule(described: Sequence[Features]) -> list[np.ndarray]:
    """With SDC off nothing is learned: a fixed rule stands in for each probability."""
    return [np.exp(5 * (scores - scores.max(initial=0))) for scores in map(fused, described)]


def _step_by_rule(described: Sequence[Features]) -> list[np.ndarray]:
    merits = [np.asarray(each["joint"] + 0.2 * each["names_it"] + 0.3 * each["gain"]) for each in described]
    return [0.9 * (merit / max(merit.max(), 0.3)) ** 2 for merit in merits]
