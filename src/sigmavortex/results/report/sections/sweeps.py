"""Scores along each swept parameter."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sigmavortex.results.report.analysis import Analysis, cells_of, row_labels, setting_text
from sigmavortex.results.report.chart import DASHES, INTERVALS_CAPTION, Axis, Chart, Line, as_dots, evenly_spaced
from sigmavortex.results.report.gates import variant_words
from sigmavortex.results.report.render.dot_charts import dot_chart
from sigmavortex.results.report.render.line_charts import line_chart
from sigmavortex.results.report.render.text import shortened
from sigmavortex.results.report.table import Table

_METRICS = ("em", "f1", "recall_at_5", "context_precision", "context_recall", "context_size", "abstained")
_MOST_SERIES_OF_A_SYSTEM = 4
_MOST_POINTS_WITH_MARKERS = 15


class SweepSeries(NamedTuple):
    """Configurations that differ in one swept parameter only."""

    name: str
    dashes: Any
    points: pd.DataFrame

    @property
    def system(self) -> str:
        return self.points["system"].iloc[0]


def sweep_series(analysis: Analysis, parameter: str) -> tuple[list[SweepSeries], str]:
    """The series to draw along a parameter, and a sentence for the caption if some are left out."""
    configs = analysis.configs[[parameter in names for names in analysis.configs["swept"]]]
    by_system = defaultdict(list)
    for name, points in analysis.families(configs, along=parameter):
        if pd.api.types.is_numeric_dtype(points[parameter]):
            points = points.sort_values(parameter, na_position="first")
        by_system[points["system"].iloc[0]].append((name, points))
    drawn = []
    for families in by_system.values():
        for place, dashes in zip(evenly_spaced(len(families), _MOST_SERIES_OF_A_SYSTEM), DASHES, strict=False):
            name, points = families[place]
            drawn.append(SweepSeries(name, dashes, points))
    total = sum(map(len, by_system.values()))
    note = f" Showing {len(drawn)} of the grid's {total} series; the table has all." if len(drawn) < total else ""
    return drawn, note


def charts(analysis: Analysis) -> Iterator[Chart]:
    for parameter in dict.fromkeys(name for names in analysis.configs["swept"] for name in names):
        if parameter not in analysis.configs:
            continue
        all_series, left_out_note = sweep_series(analysis, parameter)
        caption = INTERVALS_CAPTION + left_out_note
        for metric in map(analysis.metric, analysis.context_lead_metrics):
            name, title = f"sweep_{parameter}_{metric.name}", f"{metric.summary_title} against {parameter}"
            if analysis.configs[parameter].dtype.kind in "iuf":
                lines = [line for series in all_series for line in _lines(analysis, metric.name, parameter, series)]
                yield from line_chart(name, title, caption, lines, Axis(shortened(parameter)), Axis(metric.heading))
            else:
                points = pd.concat(series.points for series in all_series)
                labels = pd.concat(
                    f"{series.name}, " + series.points[parameter].map(setting_text) for series in all_series
                )
                dots = as_dots(analysis.scores(metric.name, points), labels, points["system"])
                yield from dot_chart(name, title, caption, dots)


def tables(analysis: Analysis) -> Iterator[Table]:
    configs = analysis.configs[analysis.configs["swept"].map(len) > 0]
    if configs.empty:
        return
    columns = analysis.score_columns([*_METRICS, *analysis.run.user_metrics], configs)
    for variant in analysis.grid.variants[1:]:
        columns[f"Abstained, {variant_words(variant)} (%)"] = analysis.variant_scores("abstained", configs, variant)
    labels = row_labels(configs, "Configuration")
    yield from analysis.tables("sweep", "Sweep", analysis.baseline_note(configs), labels, columns)


def _lines(analysis: Analysis, metric: str, parameter: str, series: SweepSeries) -> Iterator[Line]:
    scores, x = analysis.scores(metric, series.points), series.points[parameter].to_numpy(float)
    marker = "o" if len(x) <= _MOST_POINTS_WITH_MARKERS else ""
    for dataset in analysis.datasets:
        cells = cells_of(scores, dataset, series.points.index)
        estimates = [(cell.value, cell.ci_low, cell.ci_high) if cell else (np.nan,) * 3 for cell in cells]
        y, low, high = np.array(estimates).T * analysis.metric(metric).scale
        yield Line(dataset, series.name, series.system, x, y, series.dashes, marker, band=(low, high))
