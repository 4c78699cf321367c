"""FV, the Faithfulness Verifier, calibrated: the published ΔR, and `confidence`, the chance that the answer is right.

`confidence` is a logistic regression on the reader's probability, the evidence, and where the answer stands.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import expit

from sigmavortex.errors import InputError
from sigmavortex.index.link_fields import plain_words
from sigmavortex.records import Passage
from sigmavortex.stages.block import Block
from sigmavortex.stages.calibrated.digest import digest_of
from sigmavortex.stages.calibrated.query import Query
from sigmavortex.stages.calibrated.weights import confidence_key
from sigmavortex.stages.pool import Pool
from sigmavortex.stages.reading import passages_at
from sigmavortex.stages.step import StepSettings, step


@step("confidence", reads=["calibrated.contents"])
def estimate_confidence(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """It is null where the reader gave no log-probability, which it rests on."""
    if "sds" not in pool.scores or "answer" not in pool.facts:
        return pool
    numbers = np.flatnonzero((pool.sizes > 0) & ~np.isnan(pool.facts["answer_logprob"].astype(float)))
    coefficients = block.calibrations[confidence_key(settings)]
    estimates = [confidence(features, coefficients) for features in answer_features(block, pool, numbers)]
    return pool.noted(confidence=np.full(len(pool), np.nan)).noted_for(numbers, confidence=estimates)


def confidence(features: Mapping[str, float], coefficients: Mapping[str, float]) -> float:
    if unmatched := features.keys() ^ coefficients.keys():
        raise InputError(f"The weights and this release differ in the feature {min(unmatched)!r}. Fit them again.")
    return float(expit(sum(coefficients[name] * value for name, value in features.items())))


def answer_features(block: Block, pool: Pool, numbers: np.ndarray) -> list[dict[str, float]]:
    windows, sds, facts = passages_at(block, pool, pool.window), pool.of_window("sds"), pool.facts
    depths = pool.of_window("depth") if "depth" in pool.scores else np.zeros(sds.shape)
    described = []
    for number in numbers:
        size, logprob = pool.sizes[number], facts["answer_logprob"][number] or 0.0
        own = sds[number, :size]
        described.append(
            {
                "intercept": 1.0,
                "probability": float(np.exp(logprob)),
                "token_probability": float(np.exp(logprob / max(facts["answer_tokens"][number] or 1, 1))),
                "evidence": float(np.clip(facts["evidence"][number], -6, 6) / 6),
                "hops": float(min(own.sum(), 4) / 2),
                "doubt": float((own * (1 - own)).sum()),
            }
            | _placing(Query(block.texts[number]), facts["answer"][number], windows[number], own, depths[number, :size])
        )
    return described


def _placing(
    query: Query, text: str, window: Sequence[Passage], sds: np.ndarray, depths: np.ndarray
) -> dict[str, float]:
    """A reader that stops a hop early answers with the bridge: a name that two passages share, or a title."""
    words = plain_words(text)
    spaced, digests = f" {' '.join(words)} ", [digest_of(passage) for passage in window]
    is_yes_or_no = words in (["yes"], ["no"])
    is_asked = bool(words) and set(words) <= set(query.words)
    is_span = not (is_yes_or_no or is_asked)
    holds = np.array([spaced in digest.spaced for digest in digests]) * is_span
    is_title = np.array([spaced.strip() in digest.headings for digest in digests]) * is_span
    last = depths[sds >= min(sds.max(), 0.5)].max()
    return {
        "yes_or_no": float(is_yes_or_no),
        "choice": float(is_asked and query.compares),
        "echo": float(is_asked and not query.compares),
        "support": float((holds * sds).max()),
        "in_last_hop": float((holds * sds * (depths >= last)).max()),
        "in_earlier_hop": float((holds * sds * (depths < last)).max()),
        "is_title": float((is_title * sds).max()),
    }
