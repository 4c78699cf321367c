"""TVE: tve = α·cos_sem + β·cos_syn + γ·cos_cau, over three unit vectors per text."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sigmavortex.index.parts import as_matrix, parse_part, semantic_part
from sigmavortex.records import SYNTACTIC_SIZE, unpack_vectors
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.block import Block, Owners
from sigmavortex.stages.pool import Pool

_CELLS_FETCHED = 32_000


class Parses(NamedTuple):
    arms: np.ndarray
    entities: Sequence[list[int]]


def parse(block: Block, settings: Settings, texts: Sequence[str], owners: Owners = None) -> Parses:
    arms, entities, _ = zip(*block.ask(settings.parser, "parse", texts, owners), strict=True)
    return Parses(unpack_vectors(arms), entities)


def question_vectors(block: Block, settings: Settings) -> np.ndarray:
    return block.shared(("question vectors", settings.encoder), lambda: block.encode(settings, block.texts))


def question_parses(block: Block, settings: Settings) -> Parses:
    return block.shared(("question parses", settings.parser), lambda: parse(block, settings, block.texts))


def search_queries(block: Block, settings: Settings, semantic: np.ndarray) -> np.ndarray:
    """Queries whose inner product with a passage's stored arms is its tve."""
    if not (settings.parses and settings.tve.enabled):
        return semantic
    syntactic, causal = np.hsplit(question_parses(block, settings).arms, [SYNTACTIC_SIZE])
    return np.hstack([settings.tve.alpha * semantic, settings.tve.beta * syntactic, settings.tve.gamma * causal])


def score(block: Block, pool: Pool, settings: Settings) -> Pool:
    """Records all that later stages need of the vectors, so that they are fetched once per pool."""
    if not settings.encodes:
        return pool
    names = ["cos_sem", "radius", *["cos_syn", "cos_cau", "drift"] * settings.parses]
    scores = {name: np.full(pool.rows.shape, np.nan) for name in names}
    questions = question_vectors(block, settings).astype(float)
    step = max(_CELLS_FETCHED // pool.rows.shape[1], 1)
    for start in range(0, len(pool), step):
        batch, places = block.index.take(semantic_part(settings), ["vector"], pool.rows[start : start + step])
        vectors = as_matrix(batch["vector"])
        for number, own_places in enumerate(places, start):
            found = pool.rows[number] >= 0
            own = vectors[own_places[found]].astype(float)
            scores["cos_sem"][number, found] = own @ questions[number]
            own -= own.sum(axis=0) / max(len(own), 1)
            scores["radius"][number, found] = np.sqrt(np.einsum("kd,kd->k", own, own))
        if settings.parses:
            chunk = slice(start, start + step)
            arms = block.index.values(parse_part(settings), "arms", pool.rows[chunk]).astype(float)
            for name, values in _parse_scores(question_parses(block, settings).arms[chunk].astype(float), arms).items():
                scores[name][chunk] = np.where(pool.rows[chunk] >= 0, values, np.nan)
    # Rounded as search rounds, so that passages with equal vectors tie.
    scores = {name: values.astype(np.float32).astype(float) for name, values in scores.items()}
    tve, weights = scores["cos_sem"], settings.tve
    if settings.parses and weights.enabled:
        tve = weights.alpha * tve + weights.beta * scores["cos_syn"] + weights.gamma * scores["cos_cau"]
    return pool.scored(**scores, tve=tve)


def _parse_scores(questions: np.ndarray, passages: np.ndarray) -> dict[str, np.ndarray]:
    syntactic, causal = slice(SYNTACTIC_SIZE), slice(SYNTACTIC_SIZE, None)
    return {
        "cos_syn": np.einsum("qkd,qd->qk", passages[..., syntactic], questions[:, syntactic]),
        "cos_cau": np.einsum("qkd,qd->qk", passages[..., causal], questions[:, causal]),
        "drift": np.linalg.norm(passages[..., causal] - questions[:, None, causal], axis=2),
    }
