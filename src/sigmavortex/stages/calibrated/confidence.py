"""`confidence`, the chance that an answer is right.

It is a logistic regression on the evidence, on where in the chain the answer stands, and on whichever of two signals
the question has: the reader's probability, and the judge's support. Each choice of signals has its own coefficients.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import logit

from sigmavortex.index.lexical.names import headings
from sigmavortex.index.lexical.word_forms import has_phrase, plain_words
from sigmavortex.records import Passage
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.stages import fv
from sigmavortex.stages.calibrated.weights import confidence_key
from sigmavortex.stages.logistic import logistic
from sigmavortex.stages.reading import passages_at
from sigmavortex.stages.support.claims import Claim, claims_in

# The features of one answer: those that every answer has under "", and those of each signal under its name.
AnswerFeatures = dict[str, dict[str, float]]

SIGNAL_CHOICES = (("reader", "judge"), ("reader",), ("judge",))
_PHRASE_CHECKS = (
    "repeats_question", "wrong_type", "sentence_covers", "linked_to_named", "apart_from_named",
    "nested_but_in_named",
)  # fmt: skip


@step("confidence", reads=["calibrated.contents"])
def estimate_confidence(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """It is null for an answer with neither signal."""
    if "sds" not in pool.scores or "answer" not in pool.facts:
        return pool
    numbers, by_signals, estimates = np.flatnonzero(pool.sizes), block.calibrations[confidence_key(settings)], []
    for features in answer_features(block, pool, numbers):
        signals = next((choice for choice in SIGNAL_CHOICES if is_fitted(choice, features, by_signals)), None)
        estimates.append(signals and logistic(with_signals(features, signals), by_signals["+".join(signals)]))
    return pool.with_facts_for(numbers, confidence=estimates)


def is_fitted(signals: Sequence[str], features: AnswerFeatures, by_signals: Mapping[str, object]) -> bool:
    return features.keys() >= set(signals) and "+".join(signals) in by_signals


def with_signals(features: AnswerFeatures, signals: Sequence[str]) -> dict[str, float]:
    return {name: value for signal in ("", *signals) for name, value in features[signal].items()}


def answer_features(block: Block, pool: Pool, numbers: np.ndarray) -> list[AnswerFeatures]:
    windows, sds, facts = passages_at(block, pool, pool.window), pool.of_window("sds"), pool.facts
    depths = pool.of_window("depth") if "depth" in pool.scores else np.zeros(sds.shape)
    logprobs, supports = (
        facts.get(name, np.full(len(pool), np.nan)).astype(float) for name in ("answer_logprob", "nli")
    )
    described = []
    for number, passages, text in fv.answers_of(block, pool, numbers):
        claim = next((claim for _, claim in claims_in(block.texts[number], text, tuple(passages))), None)
        own_sds, own_depths = sds[number, : len(passages)], depths[number, : len(passages)]
        # The reader's probability and the judge say little of a yes, a no, or a choice between two names.
        is_open = claim is not None and claim.kind in ("phrase", "statement", "prose")
        placing = _placing(text, windows[number], own_sds, own_depths)
        features = {
            "": {
                "intercept": 1.0,
                "evidence": float(np.clip(facts["evidence"][number], -6, 6) / 6),
                "hops": float(min(own_sds.sum(), 4) / 2),
                "doubt": float((own_sds * (1 - own_sds)).sum()),
                **_wording(claim),
                **{name: value * is_open for name, value in placing.items()},
            }
        }
        if not np.isnan(logprob := logprobs[number]):
            features["reader"] = {
                "probability": float(np.exp(logprob)),
                "open_probability": float(np.exp(logprob)) * is_open,
                "token_probability": float(np.exp(logprob / max(facts["answer_tokens"][number] or 1, 1))),
            }
        if not np.isnan(support := supports[number]):
            log_odds = float(logit(np.clip(support, 0.01, 0.99))) / 4
            features["judge"] = {"support": log_odds, "open_support": log_odds * is_open}
        described.append(features)
    return described


def _wording(claim: Claim | None) -> dict[str, float]:
    kind, checks = (claim.kind, claim.checks) if claim else ("", {})
    kinds = {
        "verdict": kind in ("verdict", "yes", "no"),
        "choice": kind == "choice",
        "statement": kind in ("statement", "prose"),
    }
    return {name: float(is_kind) for name, is_kind in kinds.items()} | {
        name: checks.get(name, 0.0) for name in _PHRASE_CHECKS
    }


def _placing(text: str, window: Sequence[Passage], sds: np.ndarray, depths: np.ndarray) -> dict[str, float]:
    """A reader that stops a hop early answers with the bridge: a name that two passages share, or a title."""
    words = plain_words(text)
    holds = np.array([has_phrase(plain_words(passage.content), words) for passage in window])
    is_title = np.array([tuple(words) in headings(passage) for passage in window])
    last = depths[sds >= min(sds.max(), 0.5)].max()
    return {
        "in_likely_passage": float((holds * sds).max()),
        "in_last_hop": float((holds * sds * (depths >= last)).max()),
        "in_earlier_hop": float((holds * sds * (depths < last)).max()),
        "is_title": float((is_title * sds).max()),
    }
