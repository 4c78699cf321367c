"""The answer check: deciding whether the corpus holds the answer from the question's own passages, without nulls.

p_answerable is a logistic regression on the cross-encoder's best score for a whole passage, the raw evidence, and the
support of the reader's answer. A question that not even full support could save is refused before it is read.
"""

import json
from functools import cache

import numpy as np

from sigmavortex.index.lexical.word_forms import is_in_latin_script, plain_words
from sigmavortex.locations import PACKAGE
from sigmavortex.runtime.block import Block
from sigmavortex.runtime.pool import Pool, gather
from sigmavortex.runtime.step import StepSettings, step
from sigmavortex.settings.configuration import Settings
from sigmavortex.stages import reading
from sigmavortex.stages.logistic import logistic

# `benchmarks/ask_manuals.py --fit` writes it.
COEFFICIENTS = PACKAGE / "stages" / "calibrated" / "answer_check.json"
# A refused question has no answer, and so none of these. Its `reply` stays.
_OF_THE_ANSWER = ("answer", "support", "nli", "rouge_l", "delta_r", "citations", "citations_valid")


@cache
def _coefficients() -> dict[str, dict[str, float]]:
    return json.loads(COEFFICIENTS.read_bytes())


def check_features(relevance: float, evidence: float, support: float) -> tuple[str, dict[str, float]]:
    """The name of the regression, and its features. Outside the Latin script the two English models are only noise."""
    features = {"intercept": 1.0, "evidence": evidence}
    if np.isnan(relevance):
        return "evidence_alone", features
    return "all", features | {"relevance": relevance, "support": support}


def _needs(settings: Settings) -> list[str]:
    return ["relevance"] if settings.answer_check.enabled else []


@step("before_reading", ["answer_check", "relevance"], _needs)
def before_reading(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """Also ranks the window by SDS and the cross-encoder together, so that a small reader's budget holds the best."""
    if not (settings.answer_check.enabled and settings.relevance):
        return pool
    is_latin = np.array([is_in_latin_script(plain_words(text)) for text in block.texts])
    is_scored = pool.filled & is_latin[:, None]
    owners, passages = np.nonzero(is_scored)[0], block.passages(gather(pool.rows, pool.window)[is_scored])
    pairs = [(block.texts[owner], passage.content) for owner, passage in zip(owners, passages, strict=True)]
    logits = np.full(is_scored.shape, np.nan)
    logits[is_scored] = block.ask(settings.relevance, "rerank", pairs, owners)
    merit = np.nan_to_num(logits) + np.log(np.maximum(pool.of_window("sds"), 1e-9))
    pool = pool.ranked(pool.by(merit)).with_facts(relevance=np.fmax.reduce(logits, axis=1))
    return _decided(pool, np.flatnonzero(pool.sizes), np.ones(len(pool)), settings)


@step("after_reading", ["answer_check"])
def after_reading(block: Block, pool: Pool, settings: StepSettings) -> Pool:
    """An answer that the judge did not measure stands."""
    if not settings.answer_check.enabled or "nli" not in pool.facts:
        return pool
    supports = pool.facts["nli"].astype(float)
    pool = _decided(pool, np.flatnonzero(~np.isnan(supports)), supports, settings)
    refused = np.flatnonzero(reading.answered(pool) & (pool.sizes == 0))
    return pool.with_facts_for(
        refused, **{name: [None] * len(refused) for name in _OF_THE_ANSWER if name in pool.facts}
    )


def _decided(pool: Pool, numbers: np.ndarray, supports: np.ndarray, settings: StepSettings) -> Pool:
    described = map(
        check_features, pool.facts["relevance"][numbers], pool.facts["evidence"][numbers], supports[numbers]
    )
    chances = [logistic(features, _coefficients()[name]) for name, features in described]
    pool = pool.with_facts_for(numbers, p_answerable=chances)
    is_refused = pool.facts["p_answerable"].astype(float) < settings.answer_check.least
    return pool.keep(~is_refused[:, None], "answer_check")
