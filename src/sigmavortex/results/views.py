"""Views of one question's way through the stages, as data frames.

`candidates` is that question's rows of the `candidates` table under one configuration, `query` its row of `queries`,
and `settings` the configuration's parameters by dotted name.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sigmavortex.results.schemas import DROPPED_BY

Row = Mapping[str, Any]
# Each category's least SDS.
DRIFT_CATEGORIES = {"severe": -np.inf, "significant": 0.46, "moderate": 0.72, "minor": 0.90, "none": 0.99}
_ARMS = {"semantic": ("cos_sem", "tve.alpha"), "syntactic": ("cos_syn", "tve.beta"), "causal": ("cos_cau", "tve.gamma")}


def stage_counts(candidates: pd.DataFrame) -> pd.DataFrame:
    """How many candidates, and how many gold ones, each stage that dropped any left standing."""
    fates = candidates["dropped_by"]
    stages = [stage for stage in dict.fromkeys([*DROPPED_BY, *fates.dropna()]) if (fates == stage).any()]
    gold = candidates["is_gold"].eq(True)
    dropped = np.array([[0, 0], *([(fates == stage).sum(), (gold & (fates == stage)).sum()] for stage in stages)])
    left = [len(candidates), gold.sum()] - dropped.cumsum(axis=0)
    return pd.DataFrame(
        {"stage": ["pool", *stages], "dropped": dropped[:, 0], "left": left[:, 0], "gold_left": left[:, 1]}
    )


def score_by_arm(candidates: pd.DataFrame, settings: Row) -> pd.DataFrame:
    """The three terms of tve = α·cos_sem + β·cos_syn + γ·cos_cau, for the candidates that have them."""
    scored = candidates.dropna(subset=[cosine for cosine, _ in _ARMS.values()])
    if scored.empty or not settings["tve.enabled"]:
        return pd.DataFrame(columns=["passage_id", *_ARMS, "tve"])
    terms = {arm: scored[cosine] * settings[weight] for arm, (cosine, weight) in _ARMS.items()}
    return scored[["passage_id"]].assign(**terms, tve=scored["tve"])


def drift_category(sds: pd.Series) -> pd.Series:
    """By the published SDS ranges. Rounded first, as the table's float32 puts 0.9 just under 0.9."""
    edges = [*DRIFT_CATEGORIES.values(), np.inf]
    return pd.cut(sds.astype(float).round(6), edges, right=False, labels=list(DRIFT_CATEGORIES))


def drift_categories(candidates: pd.DataFrame) -> pd.DataFrame:
    """How many candidates, and how many gold ones, fall in each category that has any, least drift first."""
    gold = candidates["is_gold"].eq(True).groupby(drift_category(candidates["sds"]).rename("category"), observed=True)
    return gold.agg(passages="size", gold="sum")[::-1].reset_index()


def purge_history(candidates: pd.DataFrame, query: Row) -> pd.DataFrame:
    """CPG's rounds in order. `esr_before`, then the last `esr_after`, is the ESR curve."""
    # Dropping the lowest SDS never lowers ESR, so ESR orders the rounds.
    purged = candidates.dropna(subset="purged_at_esr").sort_values(["purged_at_esr", "sds"], ignore_index=True)
    before = purged["purged_at_esr"].astype(float)
    rounds = purged[["passage_id", "sds"]].assign(esr_before=before, esr_after=before.shift(-1).fillna(query["esr"]))
    return rounds.set_axis(pd.RangeIndex(1, len(rounds) + 1, name="round")).reset_index()


def phi_breakdown(candidates: pd.DataFrame, settings: Row) -> pd.DataFrame:
    """The factors of Φ ∝ max(tve, 0)^α · sds^β · share^γ, where share is sds·softmax(tve) over RFG's window."""
    window = candidates.dropna(subset=["phi", "tve", "sds"])
    if window.empty:
        return pd.DataFrame(columns=["passage_id", "tve_factor", "sds_factor", "share_factor", "phi"])
    signal = window["sds"] * np.exp(window["tve"])
    return window[["passage_id"]].assign(
        tve_factor=window["tve"].clip(lower=0) ** settings["rfg.alpha"],
        sds_factor=window["sds"] ** settings["rfg.beta"],
        share_factor=(signal / signal.sum()) ** settings["rfg.gamma"],
        phi=window["phi"],
    )


def token_budget(query: Row, settings: Row) -> pd.DataFrame:
    """One row, or none where no prompt was read: the tokens used of the reader's budget, and what did not fit."""
    budget, overflow = settings.get("reader.max_input_tokens"), query["overflow_ids"]
    row = {
        "prompt_tokens": query["prompt_tokens"],
        "budget": budget,
        "passages_left_out": 0 if overflow is None else len(overflow),
        "passage_cut": query["context_cut"] is True,
    }
    rows = pd.DataFrame([row]).dropna().astype({"prompt_tokens": int, "budget": int})
    return rows.assign(used=rows["prompt_tokens"] / rows["budget"])


def sentence_support(query: Row, settings: Row) -> pd.DataFrame:
    """Each sentence of the answer, the passage that best supports it, and whether FV would accept its ΔR."""
    support = query["support"]
    rows = pd.DataFrame([] if support is None else list(support), columns=["sentence", "passage_id", "delta_r"])
    return rows.assign(supported=rows["delta_r"] <= settings["fv.delta"]) if len(rows) else rows
