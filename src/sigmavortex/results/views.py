"""Views of one question's way through the stages, as data frames.

`candidates` is that question's rows of the `candidates` table under one configuration, `query` its row of `queries`,
and `settings` the configuration's parameters by dotted name.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from sigmavortex.errors import InputError
from sigmavortex.results.stored.schemas import DROPPED_BY
from sigmavortex.text import words

Row = Mapping[str, Any]
# Each category's least SDS.
DRIFT_CATEGORIES = {"severe": -np.inf, "significant": 0.46, "moderate": 0.72, "minor": 0.90, "none": 0.99}
# Each condition's least ESR.
ESR_CONDITIONS = {"clean": 5.0, "acceptable": 3.5, "borderline": 2.0, "poisoned": 1.0, "severely poisoned": -np.inf}
_ARMS = {"semantic": ("cos_sem", "tve.alpha"), "syntactic": ("cos_syn", "tve.beta"), "causal": ("cos_cau", "tve.gamma")}


def stage_counts(candidates: pd.DataFrame) -> pd.DataFrame:
    """How many candidates, and how many gold ones, each stage that dropped any left standing."""
    fates = candidates["dropped_by"]
    # Dropped candidates are ranked by how long they lasted. That gives the stages' order, a user's own included.
    stages = list(dict.fromkeys(fates.dropna()[::-1]))
    gold = candidates["is_gold"].eq(True)
    dropped = np.array([[0, 0], *([(fates == stage).sum(), (gold & (fates == stage)).sum()] for stage in stages)])
    left = [len(candidates), gold.sum()] - dropped.cumsum(axis=0)
    counts = pd.DataFrame({"stage": ["pool", *stages], "dropped": dropped[:, 0], "left": left[:, 0]})
    return counts.assign(gold_left=left[:, 1]) if candidates["is_gold"].notna().any() else counts


def score_by_arm(candidates: pd.DataFrame, settings: Row) -> pd.DataFrame:
    """The three terms of tve = α·cos_sem + β·cos_syn + γ·cos_cau, for the candidates that have them."""
    scored = candidates.dropna(subset=[cosine for cosine, _ in _ARMS.values()])
    if scored.empty or not settings["tve.enabled"]:
        return pd.DataFrame(columns=["passage_id", *_ARMS, "tve"])
    terms = {arm: scored[cosine] * settings[weight] for arm, (cosine, weight) in _ARMS.items()}
    return scored[["passage_id"]].assign(**terms, tve=scored["tve"])


def drift_category(sds: pd.Series) -> pd.Series:
    """The published category of each SDS. It is rounded first, as the table's float32 stores 0.9 just under 0.9."""
    edges = [*DRIFT_CATEGORIES.values(), np.inf]
    return pd.cut(sds.astype(float).round(6), edges, right=False, labels=list(DRIFT_CATEGORIES))


def drift_categories(candidates: pd.DataFrame) -> pd.DataFrame:
    """How many candidates, and how many gold ones, fall in each category that has any, least drift first."""
    gold = candidates["is_gold"].eq(True).groupby(drift_category(candidates["sds"]).rename("category"), observed=True)
    counts = gold.agg(passages="size", gold="sum")[::-1].reset_index()
    return counts if candidates["is_gold"].notna().any() else counts.drop(columns="gold")


def _reaching_sdc(candidates: pd.DataFrame, score: str) -> pd.Series:
    dropped_earlier = candidates["dropped_by"].isin(DROPPED_BY[: DROPPED_BY.index("sdc")])
    return candidates.loc[~dropped_earlier, score].dropna().astype(float)


def sds_acceptance(candidates: pd.DataFrame) -> pd.DataFrame:
    """How many of the candidates that reach SDC would pass it, at each δ from 0.05 to 0.95."""
    sds, deltas = _reaching_sdc(candidates, "sds").round(6).to_numpy(), np.arange(1, 20) / 20
    passed = (sds[:, None] >= deltas).sum(axis=0)
    return pd.DataFrame({"delta": deltas, "passed": passed, "share": passed / (len(sds) or np.nan)})


def fit_tau(candidates: pd.DataFrame, acceptance: float, delta: float = 0.72) -> float:
    """The least τ at which this share of the candidates that reach SDC pass δ, for one question or many.

    sds ≥ δ is drift ≤ τ · atanh(1 − δ), so τ is that quantile of the drift over atanh(1 − δ).
    """
    if not (0 < acceptance <= 1 and 0 < delta < 1):
        raise InputError("Fitting τ takes an acceptance over 0 and up to 1, and a δ between 0 and 1.")
    if (drift := _reaching_sdc(candidates, "drift")).empty:
        raise InputError("No candidate with a drift reaches SDC. τ belongs to `paper` and `vortex`.")
    # A little over, so that rounding cannot fail the candidate that lies on the threshold.
    return float((np.quantile(drift, acceptance, method="inverted_cdf") + 1e-6) / np.arctanh(1 - delta))


def esr_condition(esr: float) -> str:
    """The name that the publication gives to the range in which this ESR lies."""
    return next(name for name, least in ESR_CONDITIONS.items() if esr >= least)


def poison(candidates: pd.DataFrame) -> pd.DataFrame:
    """Each context passage's terms of ESR = Σ signal / Σ poison: sds·w and (1 − sds)·w, with w = softmax(tve)."""
    window = candidates.dropna(subset=["position", "tve", "sds"])
    weight, sds = np.exp(window["tve"]) / np.exp(window["tve"]).sum(), window["sds"]
    return window[["passage_id"]].assign(weight=weight, signal=sds * weight, poison=(1 - sds) * weight)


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


def ordering(candidates: pd.DataFrame) -> pd.DataFrame:
    """The context in reading order, with the rank and the depth that CCB ordered it by."""
    context = candidates.dropna(subset="position").sort_values("position", ignore_index=True)
    return context[["position", "passage_id", "rank", "depth"]].astype({"position": int})


def beside_top_k(candidates: pd.DataFrame, top_k: pd.DataFrame) -> pd.DataFrame:
    """Each passage's place in a plain top k and in a system's context, and the stage that dropped it.

    Both frames are candidates, with their `title` and `text`.
    """
    in_top_k, in_context = (rows.dropna(subset="position").set_index("passage_id") for rows in (top_k, candidates))
    both = pd.concat([in_top_k, in_context])[["title", "text", "cos_sem"]]
    both = both[~both.index.duplicated()].assign(top_k=in_top_k["position"], context=in_context["position"])
    fates = candidates.set_index("passage_id")["dropped_by"].reindex(both.index, fill_value="search")
    return both.astype({"top_k": "Int64", "context": "Int64"}).assign(dropped_by=fates).reset_index()


def token_budget(query: Row, settings: Row) -> pd.DataFrame:
    """The tokens used of the reader's budget, and what did not fit. It has no row where no prompt was read."""
    budget, overflow = settings.get("reader.max_input_tokens"), query["overflow_ids"]
    row = {
        "prompt_tokens": query["prompt_tokens"],
        "budget": budget,
        "passages_left_out": 0 if overflow is None else len(overflow),
        "passage_cut": query["context_cut"] is True,
    }
    rows = pd.DataFrame([row]).dropna().astype({"prompt_tokens": int, "budget": int})
    return rows.assign(used=rows["prompt_tokens"] / rows["budget"])


def accepted_delta_r(settings: Row) -> float:
    """Without FV the judge gives ΔR, and an answer passes if it is more likely supported than not."""
    return float(settings["fv.delta"]) if settings["fv.enabled"] else 0.5


def sentence_support(query: Row, settings: Row) -> pd.DataFrame:
    """Each sentence of the answer, the passage that best supports it, and whether FV would accept its ΔR."""
    support = query["support"]
    rows = pd.DataFrame([] if support is None else list(support), columns=["sentence", "passage_id", "delta_r"])
    return rows.assign(supported=rows["delta_r"] <= accepted_delta_r(settings)) if len(rows) else rows


def rouge_n(answer: str, context: str, n: int = 1) -> float:
    """The share of the answer's n-grams that the context has, each counted at most as often as it is there."""
    if n < 1:
        raise InputError("ROUGE-n needs an n of at least 1.")
    in_answer, in_context = _ngrams(answer, n), _ngrams(context, n)
    return (in_answer & in_context).total() / max(in_answer.total(), 1)


def _ngrams(text: str, n: int) -> Counter[tuple[str, ...]]:
    tokens = words(text)
    return Counter(zip(*(tokens[start:] for start in range(n)), strict=False))


def citations(query: Row, passages: pd.DataFrame) -> pd.DataFrame:
    """Each citation that the reader made: whether it names a passage of the context, and its ROUGE-1 against that."""
    cited: Any = query.get("citations")
    rows = pd.DataFrame(list(cited) if np.ndim(cited) else [], columns=["sentence", "number", "passage_id"])
    overlaps = [
        rouge_n(sentence, " ".join(passages.loc[passage_id, ["title", "text"]])) if pd.notna(passage_id) else np.nan
        for sentence, passage_id in zip(rows["sentence"], rows["passage_id"], strict=True)
    ]
    return rows.assign(in_context=rows["passage_id"].notna(), rouge_1=overlaps)
