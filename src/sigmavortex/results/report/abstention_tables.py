"""How well systems know when to refuse, and when they are right."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtr

from sigmavortex.results.curves import RIGHT_F1, auroc_terms, risk_area_terms
from sigmavortex.results.metrics import Metric, metric
from sigmavortex.results.report.analysis import Analysis, Cells, cells
from sigmavortex.results.report.score_tables import labelled
from sigmavortex.results.report.table import Table
from sigmavortex.results.statistics import Stratum, gold_clusters, means

_AREA = Metric("Area", digits=3)
_MEAN_AREA = "A pooled area is the mean of the data sets' areas, weighted by questions."


def words(variant: str) -> str:
    return variant.replace("_", " ")


def null_variants(analysis: Analysis) -> list[str]:
    return [variant for variant in analysis.grid.variants if variant != "original"]


def gated(analysis: Analysis) -> pd.DataFrame:
    """The featured configurations of systems that have a σ gate, whether this run has it on or off."""
    featured = analysis.featured
    has_gate = analysis.setting("sigma.enabled").eq(True)[featured.index]
    return featured[has_gate | featured["system"].isin(["sigma_rag", "paper", "calibrated"])]


def abstention(analysis: Analysis) -> Iterator[Table]:
    if not (variants := null_variants(analysis)):
        return
    configs = analysis.featured.assign(baseline_id=None)
    columns = {
        f"Passed, {words(variant)} (%)": analysis.variant_scores("passed", configs, variant)
        for variant in analysis.grid.variants
    }
    columns |= {f"σ AUROC, {words(variant)}": _sigma_auroc(analysis, configs, variant) for variant in variants}
    caption = (
        "Passed is the share of questions that the system did not refuse. The AUROC is of the question's σ, for "
        f"original questions against each unanswerable kind. {_MEAN_AREA}"
    )
    yield from analysis.tables("abstention", "Abstention", caption, labelled(configs), columns)

    configs = gated(analysis)
    sigma = analysis.values("sigma", configs.index)
    levels = [(key, n) for key in configs.index for n in (1, 2, 3)]
    if not levels:
        return
    passed = np.column_stack([np.where(np.isnan(own), np.nan, own >= n) for own in sigma.T for n in (1, 2, 3)])
    labels = pd.DataFrame(
        [(configs.loc[key, "shown"], f"{n}σ", f"{100 * ndtr(-n):.2f}") for key, n in levels],
        index=[f"{key} {n}" for key, n in levels],
        columns=["System", "Gate", "Nominal (%)"],
    )
    columns = {
        f"Passed, {words(variant)} (%)": analysis.with_overall(
            cells(metric("passed"), means(passed, analysis.grid.strata(variant)), labels.index)
        )
        for variant in analysis.grid.variants
    }
    caption = "The share of questions whose σ reaches the gate, beside the nominal false-alarm rate Φ(−n)."
    yield from analysis.tables("false_alarms", "False alarms", caption, labels, columns)


def confidence(analysis: Analysis) -> Iterator[Table]:
    configs = analysis.featured
    auroc, area = (np.full((len(analysis.grid.questions), len(configs)), np.nan) for _ in range(2))
    for column, _, rows, score, wrong in confidences(analysis, configs):
        auroc[rows, column] = auroc_terms(np.where(np.isinf(score), np.nan, score), wrong == 0)
        area[rows, column] = risk_area_terms(score, wrong)
    columns = {
        "Confidence AUROC": _areas(analysis, auroc, analysis.strata, configs),
        "Area under risk-coverage": _areas(analysis, area, analysis.strata, configs),
    }
    caption = (
        f"An answer is right from F1 ≥ {RIGHT_F1}. The AUROC is over the answers given. The risk-coverage area, where "
        f"lower is better, is over all questions, with those not answered last and wrong. {_MEAN_AREA}"
    )
    yield from analysis.tables("confidence", "Confidence", caption, labelled(configs), columns)


def confidences(
    analysis: Analysis, configs: pd.DataFrame
) -> Iterator[tuple[int, str, np.ndarray, np.ndarray, np.ndarray]]:
    """Per configuration's position and data set: the scored rows, their confidence (−∞ if none), and 1 if wrong."""
    scores, f1 = analysis.values("confidence", configs.index), analysis.values("f1", configs.index)
    for column in range(len(configs)):
        for stratum in analysis.strata:
            rows = stratum.rows[~np.isnan(f1[stratum.rows, column])]
            if not np.isnan(score := scores[rows, column]).all():
                wrong = (f1[rows, column] < RIGHT_F1).astype(float)
                yield column, stratum.name, rows, np.where(np.isnan(score), -np.inf, score), wrong


def _sigma_auroc(analysis: Analysis, configs: pd.DataFrame, variant: str) -> Cells:
    sigma = analysis.values("sigma", configs.index)
    terms = np.full(sigma.shape, np.nan)
    originals = {stratum.name: stratum.rows for stratum in analysis.strata}
    strata = []
    for nulls in analysis.grid.strata(variant):
        if nulls.name in originals:
            rows = np.concatenate([originals[nulls.name], nulls.rows])
            # A question and its gold-removed copy share their gold, and so a cluster.
            strata.append(Stratum(nulls.name, rows, gold_clusters(analysis.grid.questions["gold_ids"][rows].tolist())))
            for column in range(len(configs)):
                terms[rows, column] = auroc_terms(
                    sigma[rows, column], np.arange(len(rows)) < len(originals[nulls.name])
                )
    return _areas(analysis, terms, strata, configs)


def _areas(analysis: Analysis, terms: np.ndarray, strata: list[Stratum], configs: pd.DataFrame) -> Cells:
    found = analysis.with_overall(cells(_AREA, means(terms, strata), configs.index))
    return {
        key: replace(cell, ci_low=np.clip(cell.ci_low, 0, 1), ci_high=np.clip(cell.ci_high, 0, 1))
        for key, cell in found.items()
    }
