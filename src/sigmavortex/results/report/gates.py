"""What the sections that draw the σ gate share."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sigmavortex.results.report.analysis import Analysis
from sigmavortex.results.report.chart import DASHES
from sigmavortex.results.schemas import VARIANTS

_SYSTEMS_WITH_A_GATE = ("sigma_rag", "paper", "calibrated")


class QuestionGate(NamedTuple):
    """A configuration whose gate judges whole questions, and its threshold, which is −∞ if it refuses nothing."""

    config_id: str
    system: str
    threshold: float


def gated_configs(analysis: Analysis) -> pd.DataFrame:
    """The featured configurations of systems that have a σ gate, whether this run has it on or off."""
    featured = analysis.featured
    is_on = analysis.setting("sigma.enabled").eq(True)[featured.index]
    return featured[is_on | featured["system"].isin(_SYSTEMS_WITH_A_GATE)]


def loosest_question_gates(analysis: Analysis) -> Iterator[QuestionGate]:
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
            yield QuestionGate(loosest, system, thresholds[loosest])


def sigma_steps(sigma: np.ndarray, lowest: float = -np.inf) -> np.ndarray:
    """Tenths of a σ over the values seen, from just under the least, or from `lowest`, to just over the greatest."""
    seen = sigma[np.isfinite(sigma)].clip(-40, 40)
    if not len(seen):
        return seen
    return np.arange(max(np.floor(seen.min() * 10), np.ceil(lowest * 10)), np.floor(seen.max() * 10) + 2) / 10


def sigma_marks(steps: np.ndarray) -> dict[int, str]:
    """Labels for the whole numbers of σ from 2 up."""
    return {place: f"{step:g}σ" for place, step in enumerate(steps) if step >= 2 and step == round(step)}


def exceedance_label(analysis: Analysis, config_id: str) -> str:
    """A curve from `exceedance` depends on no setting but the encoder, so that is all that its label adds."""
    system, encoders = analysis.configs["system"][config_id], analysis.setting("encoder.name")
    return f"{system} ({encoders[config_id].rpartition('/')[2]})" if encoders.nunique() > 1 else system


def variant_words(variant: str) -> str:
    return variant.replace("_", " ")


def variant_dashes(variant: str) -> Any:
    return DASHES[VARIANTS.index(variant)]
