"""How well a system's `confidence` tells its right answers from its wrong ones."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from sigmavortex.results.curves import RIGHT_F1, auroc_terms, risk_area_terms, risk_coverage
from sigmavortex.results.report.analysis import RunAnalysis, row_labels
from sigmavortex.results.report.chart import Chart, Line, evenly_spaced, share_axis
from sigmavortex.results.report.render.line_charts import line_chart
from sigmavortex.results.report.table import Table

_MOST_POINTS = 400


def tables(analysis: RunAnalysis) -> Iterator[Table]:
    configs = analysis.systems

    def terms(of_area: Callable[[np.ndarray, np.ndarray], np.ndarray], seed_id: str) -> np.ndarray:
        values = np.full(len(analysis.grid.questions), np.nan)
        for rows, confidence, wrong in _answers(analysis, seed_id).values():
            values[rows] = of_area(confidence, wrong)
        return values

    auroc, risk_area = (analysis.mean_over_seeds(configs.index, partial(terms, of)) for of in (_auroc, risk_area_terms))
    columns = {
        "Confidence AUROC": analysis.areas(auroc, analysis.strata, configs),
        "Area under risk-coverage": analysis.areas(risk_area, analysis.strata, configs),
    }
    caption = (
        f"An answer is right from F1 ≥ {RIGHT_F1}. The AUROC is over the answers given. The risk-coverage area, where "
        "lower is better, is over all questions, with those not answered last and wrong."
    )
    yield from analysis.tables("confidence", "Confidence", caption, row_labels(configs), columns)


def charts(analysis: RunAnalysis) -> Iterator[Chart]:
    lines = []
    for config_id, (label, system) in analysis.systems[["short", "system"]].iterrows():
        by_seed = [_answers(analysis, seed_id) for seed_id in analysis.seeds_of(config_id)]
        for dataset in analysis.datasets:
            if curves := [risk_coverage(*answers[dataset][1:]) for answers in by_seed if dataset in answers]:
                # A point's risk holds for all the questions tied at its confidence, so a curve is made of steps.
                coverage = np.unique(np.concatenate([ends for ends, _ in curves]))
                risk = np.mean([risks[np.searchsorted(ends, coverage)] for ends, risks in curves], axis=0)
                area, drawn = np.diff(coverage, prepend=0) @ risk, evenly_spaced(len(risk), _MOST_POINTS)
                x, y = np.append(0, np.repeat(coverage[drawn], 2))[:-1], np.repeat(risk[drawn], 2)
                lines.append(Line(dataset, label, system, x, y, remark=f"area {area:.3f}"))
    caption = (
        "Questions in order of falling confidence, with those not answered last. Risk is the share with F1 under "
        f"{RIGHT_F1}; a smaller area is better."
    )
    axes = (
        share_axis("Coverage", "Coverage: share of questions answered"),
        share_axis("Risk", "Risk: share of wrong answers"),
    )
    yield from line_chart("risk_coverage", "Risk against coverage", caption, lines, *axes)


def _auroc(confidence: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    return auroc_terms(np.where(np.isinf(confidence), np.nan, confidence), wrong == 0)


def _answers(analysis: RunAnalysis, seed_id: str) -> dict[str, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each data set in which the configuration states any confidence, three arrays over its scored questions.

    They are the grid's rows, the confidence, which is −∞ where none was given, and 1 for a wrong answer or else 0.
    """
    confidences, f1 = (analysis.values(name, [seed_id])[:, 0] for name in ("confidence", "f1"))
    scored = {stratum.name: stratum.rows[~np.isnan(f1[stratum.rows])] for stratum in analysis.strata}
    return {
        dataset: (rows, np.nan_to_num(confidences[rows], nan=-np.inf), (f1[rows] < RIGHT_F1).astype(float))
        for dataset, rows in scored.items()
        if not np.isnan(confidences[rows]).all()
    }
