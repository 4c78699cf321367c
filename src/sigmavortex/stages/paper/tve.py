"""TVE, the Tri-Vector Encoder: tve = α·cos_sem + β·cos_syn + γ·cos_cau.

Each text has three unit vectors, its arms: the encoder's semantic one, and a syntactic and a causal one from a parse.
"""

from collections.abc import Iterator

import numpy as np

from sigmavortex.index.parts import as_matrix, parse_part, vectors_part
from sigmavortex.model_io import SYNTACTIC_SIZE, unit_length
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import Need, StepSettings, step
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages.retrieval import question_arms, question_directions, vector_needs

_CANDIDATES_FETCHED = 32_000


def needs_parses(settings: Settings) -> bool:
    """These stages use the parsed arms, or the SDS that comes from them."""
    stages = (settings.tve, settings.sdc, settings.cpg, settings.rfg, settings.ccb)
    return settings.all_scores or any(stage.enabled for stage in stages)


def _needs(settings: Settings) -> Iterator[Need]:
    if needs_parses(settings) or settings.vrc.enabled or settings.sigma.enabled:
        yield from vector_needs(settings, with_arms=settings.tve.enabled)
    if needs_parses(settings):
        yield from ("parser", parse_part(settings.parser))


@step("tve", ["encodes", "parses", "encoder", "parser", "tve"], _needs)
def score(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """Records all that later stages need of the vectors, so that they are fetched once for a pool."""
    if not settings.encodes:
        return pool
    step_size = max(_CANDIDATES_FETCHED // pool.rows.shape[1], 1)
    chunks = [
        _scores(block, pool, settings, slice(start, start + step_size)) for start in range(0, len(pool), step_size)
    ]
    # Rounded as search rounds, so that passages with equal vectors tie.
    scores = {name: np.vstack([chunk[name] for chunk in chunks]).astype(np.float32).astype(float) for name in chunks[0]}
    tve, weights = scores["cos_sem"], settings.tve
    if settings.parses and weights.enabled:
        tve = weights.alpha * tve + weights.beta * scores["cos_syn"] + weights.gamma * scores["cos_cau"]
    return pool.with_scores(**scores, tve=tve)


def _scores(block: Block, pool: Pool, settings: StepSettings, chunk: slice) -> dict[str, np.ndarray]:
    """Each is [questions of the chunk, columns]. `radius` is a passage's distance from the centroid of its pool."""
    rows, questions = pool.rows[chunk], question_directions(block, settings.encoder)[chunk].astype(float)
    scores = {name: np.full(rows.shape, np.nan) for name in ("cos_sem", "radius")}
    batch, places = block.index.take(vectors_part(settings.encoder), ["vector"], rows)
    distinct = as_matrix(batch["vector"])
    distinct = distinct if settings.encoder.gives_unit_vectors else unit_length(distinct)
    for number, is_candidate in enumerate(rows >= 0):
        vectors = distinct[places[number, is_candidate]].astype(float)
        scores["cos_sem"][number, is_candidate] = vectors @ questions[number]
        vectors -= vectors.sum(axis=0) / max(len(vectors), 1)
        scores["radius"][number, is_candidate] = np.sqrt(np.einsum("kd,kd->k", vectors, vectors))
    if settings.parses:
        arms = block.index.values(parse_part(settings.parser), "arms", rows).astype(float)
        parsed = _parse_scores(question_arms(block, settings.parser)[chunk].astype(float), arms)
        scores |= {name: np.where(rows >= 0, values, np.nan) for name, values in parsed.items()}
    return scores


def _parse_scores(questions: np.ndarray, passages: np.ndarray) -> dict[str, np.ndarray]:
    """From the arms of [questions, dimensions] and [questions, columns, dimensions]."""
    syntactic, causal = slice(SYNTACTIC_SIZE), slice(SYNTACTIC_SIZE, None)
    return {
        "cos_syn": np.einsum("qkd,qd->qk", passages[..., syntactic], questions[:, syntactic]),
        "cos_cau": np.einsum("qkd,qd->qk", passages[..., causal], questions[:, causal]),
        "drift": np.linalg.norm(passages[..., causal] - questions[:, None, causal], axis=2),
    }
