"""How well a system's `confidence` tells its right answers from its wrong ones."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sigmavortex.results.curves import RIGHT_F1, auroc_terms, risk_area_terms, risk_coverage
from sigmavortex.results.report.analysis import OVERALL_AREA_NOTE, Analysis, row_labels
from sigmavortex.results.report.chart import Chart, Line, evenly_spaced, share_axis
from sigmavortex.results.report.render.line_charts import line_chart
from sigmavortex.results.report.table import Table

_MOST_POINTS = 400


class _Answers(NamedTuple):
    """One configuration's scored questions of one data set."""

    # The configuration's position among the featured ones.
    column: int
    dataset: str
    grid_rows: np.ndarray
    # It is −∞ where the system gave none.
    confidence: np.ndarray
    # It is 1 for a wrong answer, and 0 for a right one.
    wrong: np.ndarray


def tables(analysis: Analysis) -> Iterator[Table]:
    configs = analysis.featured
    auroc, risk_area = (np.full((len(analysis.grid.questions), len(configs)), np.nan) for _ in range(2))
    for column, _, rows, confidence, wrong in _answers(analysis):
        auroc[rows, column] = auroc_terms(np.where(np.isinf(confidence), np.nan, confidence), wrong == 0)
        risk_area[rows, column] = risk_area_terms(confidence, wrong)
    columns = {
        "Confidence AUROC": analysis.areas(auroc, analysis.strata, configs),
        "Area under risk-coverage": analysis.areas(risk_area, analysis.strata, configs),
    }
    caption = (
        f"An answer is right from F1 ≥ {RIGHT_F1}. The AUROC is over the answers given. The risk-coverage area, where "
        f"lower is better, is over all questions, with those not answered last and wrong. {OVERALL_AREA_NOTE}"
    )
    yield from analysis.tables("confidence", "Confidence", caption, row_labels(configs), columns)


def charts(analysis: Analysis) -> Iterator[Chart]:
    lines = []
    for answers in _answers(analysis):
        coverage, risk = risk_coverage(answers.confidence, answers.wrong)
        area = np.diff(coverage, prepend=0) @ risk
        # A point's risk holds for all the questions tied at its confidence, so the curve is drawn in steps.
        drawn = evenly_spaced(len(risk), _MOST_POINTS)
        x, y = np.append(0, np.repeat(coverage[drawn], 2))[:-1], np.repeat(risk[drawn], 2)
        label, system = analysis.featured[["shown", "system"]].iloc[answers.column]
        lines.append(Line(answers.dataset, label, system, x, y, remark=f"area {area:.3f}"))
    caption = (
        "Questions in order of falling confidence, with those not answered last. Risk is the share with F1 under "
        f"{RIGHT_F1}; a smaller area is better."
    )
    axes = (
        share_axis("Coverage", "Coverage: share of questions answered"),
        share_axis("Risk", "Risk: share of wrong answers"),
    )
    yield from line_chart("risk_coverage", "Risk against coverage", caption, lines, *axes)


def _answers(analysis: Analysis) -> Iterator[_Answers]:
    """For the featured configurations that state any confidence."""
    config_ids = analysis.featured.index
    confidences, f1 = analysis.values("confidence", config_ids), analysis.values("f1", config_ids)
    for column in range(len(config_ids)):
        for stratum in analysis.strata:
            rows = stratum.rows[~np.isnan(f1[stratum.rows, column])]
            confidence = confidences[rows, column]
            if not np.isnan(confidence).all():
                wrong = (f1[rows, column] < RIGHT_F1).astype(float)
                yield _Answers(column, stratum.name, rows, np.where(np.isnan(confidence), -np.inf, confidence), wrong)
