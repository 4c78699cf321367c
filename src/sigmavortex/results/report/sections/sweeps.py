"""Scores along each swept parameter."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from sigmavortex.results.report.analysis import RunAnalysis, cells_of, row_labels
from sigmavortex.results.report.chart import INTERVALS_CAPTION, Axis, Chart, Line, as_dots
from sigmavortex.results.report.gates import variant_words
from sigmavortex.results.report.render.dot_charts import dot_chart
from sigmavortex.results.report.render.line_charts import line_chart
from sigmavortex.results.report.render.text import shortened
from sigmavortex.results.report.series import SweepSeries, parameter_words, sweep_series, swept_parameters
from sigmavortex.results.report.table import Table
from sigmavortex.results.stored.configurations import setting_text

_METRICS = (
    *("em", "f1", "accuracy", "judged_correct", "recall_at_5", "context_precision", "context_recall", "context_size"),
    *("abstained", "searches", "reader_calls", "total_prompt_tokens", "total_answer_tokens", "cost_usd"),
)
_MOST_POINTS_WITH_MARKERS = 15


def charts(analysis: RunAnalysis) -> Iterator[Chart]:
    for parameter in swept_parameters(analysis):
        all_series, left_out_note = sweep_series(analysis, parameter)
        caption, words = INTERVALS_CAPTION + left_out_note, parameter_words(parameter)
        for metric in map(analysis.metric, analysis.drawn_metrics if all_series else ()):
            name, title = f"sweep_{parameter}_{metric.name}", f"{metric.summary_title} against {parameter}"
            if analysis.configs[parameter].dtype.kind in "iuf":
                lines = [line for series in all_series for line in _lines(analysis, metric.name, parameter, series)]
                x = Axis(shortened(parameter), words=shortened(words[0].upper() + words[1:], 80))
                yield from line_chart(name, title, caption, lines, x, Axis(metric.heading))
            else:
                points = pd.concat(series.points for series in all_series)
                labels = pd.concat(
                    f"{series.name}, " + series.points[parameter].map(setting_text) for series in all_series
                )
                dots = as_dots(analysis.scores(metric.name, points), labels, points["system"])
                yield from dot_chart(name, title, caption, dots)


def tables(analysis: RunAnalysis) -> Iterator[Table]:
    configs = analysis.configs[analysis.configs["swept"].map(len) > 0]
    if configs.empty:
        return
    columns = analysis.score_columns([*_METRICS, *analysis.options.metrics, *analysis.run.user_metrics], configs)
    for variant in analysis.grid.variants[1:]:
        columns[f"Abstained, {variant_words(variant)} (%)"] = analysis.variant_scores("abstained", configs, variant)
    labels = row_labels(configs, "Configuration")
    yield from analysis.tables("sweep", "Sweep", analysis.baseline_note(configs), labels, columns)


def _lines(analysis: RunAnalysis, metric: str, parameter: str, series: SweepSeries) -> Iterator[Line]:
    scores, x = analysis.scores(metric, series.points), series.points[parameter].to_numpy(float)
    marker = "o" if len(x) <= _MOST_POINTS_WITH_MARKERS else ""
    for dataset in dict.fromkeys([*analysis.datasets, analysis.overall]):
        cells = cells_of(scores, dataset, series.points.index)
        estimates = [(cell.value, cell.ci_low, cell.ci_high) if cell else (np.nan,) * 3 for cell in cells]
        y, low, high = np.array(estimates).T * analysis.metric(metric).scale
        yield Line(dataset, series.name, series.system, x, y, series.dashes, marker, band=(low, high))
