"""What the sections that draw the σ gate share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sigmavortex.results.report.analysis import RunAnalysis
from sigmavortex.results.report.chart import DASHES
from sigmavortex.results.stored.schemas import VARIANTS

_SYSTEMS_WITH_A_GATE = ("sigma_rag", "paper", "calibrated")


class QuestionGate(NamedTuple):
    """A configuration whose gate judges whole questions, and its threshold, which is −∞ if it refuses nothing."""

    config_id: str
    system: str
    # What the report calls the system.
    name: str
    threshold: float


def gated_configs(analysis: RunAnalysis) -> pd.DataFrame:
    """The systems that have a σ gate, whether this run has it on or off."""
    systems = analysis.systems
    is_on = analysis.setting("sigma.enabled").eq(True)[systems.index]
    has_sigma = ~np.isnan(analysis.values("sigma", systems.index)).all(axis=0)
    return systems[(is_on | systems["base"].isin(_SYSTEMS_WITH_A_GATE)) & has_sigma].drop_duplicates("system")


def loosest_question_gates(analysis: RunAnalysis) -> Iterator[QuestionGate]:
    """For each system whose gate judges whole questions, the configuration that refused least.

    Any stricter gate follows from its rows. A looser one does not, as refused questions have no context.
    """
    is_on = analysis.setting("sigma.enabled").eq(True)
    thresholds = analysis.setting("sigma.n").astype(float).where(is_on).fillna(-np.inf)
    configs = analysis.configs
    threshold_sweep = configs[configs["swept"].isin([("sigma.n",)]) & configs["ablation"].isna()]
    for config_id, system in gated_configs(analysis)["system"].items():
        if analysis.profiles[config_id].gate_judges_questions:
            loosest = thresholds[[config_id, *threshold_sweep.index[threshold_sweep["system"] == system]]].idxmin()
            yield QuestionGate(loosest, system, analysis.lineup.all["system_shown"][loosest], thresholds[loosest])


def sigma_steps(sigma: np.ndarray, lowest: float = -np.inf) -> np.ndarray:
    """Tenths of a σ over the values seen, from just under the least, or from `lowest`, to just over the greatest."""
    seen = sigma[np.isfinite(sigma)].clip(-40, 40)
    if not len(seen):
        return seen
    return np.arange(max(np.floor(seen.min() * 10), np.ceil(lowest * 10)), np.floor(seen.max() * 10) + 2) / 10


def sigma_marks(steps: np.ndarray) -> dict[int, str]:
    """Labels for the whole numbers of σ from 2 up."""
    return {place: f"{step:g}σ" for place, step in enumerate(steps) if step >= 2 and step == round(step)}


def sigma_meaning(analysis: RunAnalysis, config_id: str) -> str:
    return "the question's" if analysis.profiles[config_id].gate_judges_questions else "the best passage's"


def encoder_suffix(analysis: RunAnalysis, config_id: str) -> str:
    """For a label, where the run has several encoders."""
    encoders = analysis.setting("encoder.name")
    in_use = encoders[~analysis.lineup.all["is_outside"]]
    return f" ({encoders[config_id].rpartition('/')[2]})" if in_use.nunique() > 1 else ""


def exceedance_label(analysis: RunAnalysis, config_id: str) -> str:
    """A curve from `exceedance` depends on the encoder and on no stage, so it carries no system's name."""
    return f"cosine z{encoder_suffix(analysis, config_id)}"


def exceedance_dashes(analysis: RunAnalysis, config_id: str, variant: str = "original") -> Any:
    """Those curves have one colour, so their dashes tell encoders and variants apart."""
    config_ids = list(dict.fromkeys(key[1] for key in analysis.exceedance))
    return DASHES[(config_ids.index(config_id) + len(config_ids) * VARIANTS.index(variant)) % len(DASHES)]


def variant_words(variant: str) -> str:
    return variant.replace("_", " ")


def variant_dashes(variant: str) -> Any:
    return DASHES[VARIANTS.index(variant)]
